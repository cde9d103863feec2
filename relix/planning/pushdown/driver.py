"""The pushdown driver: rearranges the plan to move less data, and then places it."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import replace
from datetime import datetime

from relix.algebra.symbols import ConnectionTable
from relix.planning.file_pruning import plan_file_pruning
from relix.planning.plan.catalog import PlannerCatalog
from relix.planning.plan.column_demands import Demands
from relix.planning.plan.executable import ExecutablePlan, RemoteTempTables
from relix.planning.plan.nodes import PlanNode, top_down
from relix.planning.pushdown.placement import Placement
from relix.planning.pushdown.spark_placement import SparkPlacement
from relix.planning.techniques.context import LogicalPlan, TechniqueContext
from relix.planning.techniques.dynamic_filters import plan_dynamic_filters
from relix.planning.techniques.join_reordering import regroup
from relix.planning.techniques.partial_aggregates import aggregate_early
from relix.planning.techniques.top_n import limit_early
from relix_federation.core.registry import SPARK_KIND


def push_down(
    root: PlanNode,
    demands: Demands,
    catalog: PlannerCatalog,
    now: datetime,
    measured: bool,
    temp_tables: RemoteTempTables | None,
) -> ExecutablePlan:
    """If a source declines what a rearrangement was made for, this starts again without that one."""
    declined: frozenset[Hashable] = frozenset()
    tables = (each.table for each in top_down(root))
    uses_spark = any(isinstance(each, ConnectionTable) and each.connection.kind == SPARK_KIND for each in tables)
    while True:
        choices, logical = TechniqueContext(catalog, declined), LogicalPlan(root, demands)
        spans_connections = not choices.connection_of(root)
        for technique in (regroup, aggregate_early, limit_early) if spans_connections else [regroup]:
            logical = logical.apply(list(technique(logical.root, logical.demands, choices)))
        if uses_spark:
            plan, useless = SparkPlacement(logical, choices, now, measured, temp_tables or RemoteTempTables()).place()
        else:
            plan, useless = Placement(logical, choices, now, measured).place()
        if not useless:
            plan = plan_file_pruning(plan, catalog)
            first = (temp_tables and plan.temporary_tables.next_to_make) or plan.root
            return replace(plan, dynamic_filters=plan_dynamic_filters(replace(plan, root=first), choices))
        declined |= useless
        temp_tables = temp_tables and plan.temporary_tables
