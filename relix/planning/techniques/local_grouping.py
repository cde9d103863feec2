"""Keeps a γ here when its rows are quicker to copy out of a nearby server than its many groups are to make there."""

from __future__ import annotations

from relix.algebra.relations import Aggregate
from relix.planning.plan.column_demands import Demands
from relix.planning.plan.nodes import PlanNode
from relix.planning.techniques.context import TechniqueContext

# In seconds, as measured on Postgres 15. A group costs much once the groups outgrow the server's memory for them.
_TO_GROUP_A_ROW, _TO_MAKE_A_GROUP = 0.1e-6, 2e-6
_TO_COPY_A_ROW, _TO_COPY_A_VALUE, _BYTES_OF_A_VALUE = 0.15e-6, 0.08e-6, 12
_LEAST_GAIN = 0.25
# A link's rate is taken to be that of one TCP stream with a window of this size, which the round trip then bounds.
_WINDOW_BYTES = 64 << 10


def is_grouped_faster_here(plan_node: PlanNode, demands: Demands, choices: TechniqueContext) -> bool:
    if not isinstance(plan_node.node, Aggregate) or not plan_node.node.keys:
        return False
    if (forced := choices.catalog.forced("local_grouping")) is not None:
        return forced
    (source,), round_trip = plan_node.inputs, choices.round_trip_to(plan_node)
    rows, groups = choices.sizes.rows(source), choices.sizes.rows(plan_node)
    if round_trip is None or rows is None or groups is None:
        return False
    values = len(demands[source].needed)
    to_copy = _TO_COPY_A_ROW + values * max(_TO_COPY_A_VALUE, _BYTES_OF_A_VALUE * round_trip / _WINDOW_BYTES)
    return rows * to_copy + _LEAST_GAIN < rows * _TO_GROUP_A_ROW + groups * _TO_MAKE_A_GROUP
