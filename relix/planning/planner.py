"""Plans a tree."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace
from datetime import datetime

from relix.algebra.node import postorder
from relix.algebra.operators.in_engine import Search
from relix.algebra.relations import Rel
from relix.algebra.symbols import ConnectionTable
from relix.planning.expansion import expand
from relix.planning.explain.actuals import Measured
from relix.planning.explain.description import Description
from relix.planning.explain.plan_tree import Plan
from relix.planning.file_pruning import plan_file_pruning
from relix.planning.plan.cardinality import Estimator
from relix.planning.plan.catalog import PlannerCatalog
from relix.planning.plan.column_demands import find_demands
from relix.planning.plan.executable import ExecutablePlan, Note, RemoteTempTables
from relix.planning.plan.nodes import PlanNode, inputs_of


def place(
    tree: Rel,
    catalog: PlannerCatalog,
    now: datetime,
    measured: bool = False,
    temp_tables: RemoteTempTables | None = None,
    with_months: Collection[str] = (),
) -> ExecutablePlan:
    """Plans a tree, deciding what each source is sent. A run gives the `temp_tables` that it has made so far."""
    root = expand(tree, with_months)
    demands = find_demands(root)
    if not any(isinstance(plan_node.table, ConnectionTable) for plan_node in demands):
        return _plan_locally(ExecutablePlan(root, demands), catalog)
    from relix.planning.pushdown.driver import push_down  # a query over files alone starts sooner without it

    return push_down(root, demands, catalog, now, measured, temp_tables)


def _plan_locally(plan: ExecutablePlan, catalog: PlannerCatalog) -> ExecutablePlan:
    plan = plan_file_pruning(plan, catalog)
    if not plan.file_filters and not any(isinstance(each.node, Search) for each in plan.demands):
        return plan
    from relix.planning.techniques.context import TechniqueContext
    from relix.planning.techniques.dynamic_filters import plan_dynamic_filters

    return replace(plan, dynamic_filters=plan_dynamic_filters(plan, TechniqueContext(catalog)))


def describe(
    plan: ExecutablePlan, catalog: PlannerCatalog, target: str, notes: Mapping[PlanNode, Note] | None = None
) -> Plan:
    """The plan as it is shown, with these further `notes`. `target` is the query's name in events."""
    if notes:
        plan = replace(plan, pushdown=replace(plan.pushdown, notes={**plan.pushdown.notes, **notes}))
    return Description(plan, Estimator(catalog), target, {}).of(plan.root)


def describe_run(
    plan: ExecutablePlan, catalog: PlannerCatalog, target: str, measured: Mapping[PlanNode, Measured]
) -> Plan:
    """The plan that ran, as it is shown. What was `measured` says which keys were sent, in place of which might be."""
    plan = replace(plan, dynamic_filters=replace(plan.dynamic_filters, notes={}))
    return Description(plan, Estimator(catalog), target, measured).of(plan.root)


def placements(tree: Rel, catalog: PlannerCatalog, now: datetime) -> dict[Rel, str]:
    """The name of the connection for each node that would be pushed."""
    plan = place(tree, catalog, now)
    connections = plan.pushdown.connections
    return {
        plan_node.node: connections[plan_node].name
        for plan_node in postorder(plan.root, inputs_of)
        if plan_node in connections
    }
