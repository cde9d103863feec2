"""Keeps a join here when its result would be far more to fetch than its two sides."""

from __future__ import annotations

from relix.algebra.relations import Join, JoinKind, NaturalJoin, Project
from relix.planning.plan.cardinality import equated_columns
from relix.planning.plan.column_demands import Demands
from relix.planning.plan.nodes import PlanNode, only_renames
from relix.planning.techniques.context import TechniqueContext

_LEAST_GROWTH = 10
_LEAST_ROWS = 50_000


def down_to_multiplying_join(plan_node: PlanNode, demands: Demands, choices: TechniqueContext) -> list[PlanNode]:
    """The plan nodes from one that would be fetched down to such a join, if nothing between them drops a row."""
    forced = choices.catalog.forced("split_joins")
    path = [plan_node]
    while plan_node.inputs and (only_renames(plan_node.node) or isinstance(plan_node.node, Project)):
        plan_node = plan_node.inputs[0]
        path.append(plan_node)
    pairs = isinstance(plan_node.node, NaturalJoin) or (
        isinstance(plan_node.node, Join) and not plan_node.node.kind.filters
    )
    # A shared plan node may be part of another pushed query too.
    if forced is False or not pairs or any(demands[each].readers > 1 for each in path):
        return []
    if forced:
        return path
    # The estimate for a condition without an equality is only a guess.
    known = bool(equated_columns(plan_node)) or (
        isinstance(plan_node.node, Join) and plan_node.node.kind is JoinKind.PRODUCT
    )
    sides, joined = choices.sizes.total(plan_node.inputs), choices.sizes.rows(plan_node)
    return path if known and sides and joined and joined > max(_LEAST_ROWS, _LEAST_GROWTH * sides) else []
