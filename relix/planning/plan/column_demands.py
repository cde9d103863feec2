"""Column demands: the columns and the order that each plan node must supply. Nothing else is read or transferred."""

from __future__ import annotations

from collections.abc import Mapping, Set
from typing import NamedTuple

from relix.algebra.heading import Heading
from relix.analysis.column_pruning import all_columns, columns_needed, scope_over, source_positions
from relix.lowering.relations.operators import reads_order
from relix.planning.plan.nodes import PlanNode, top_down


class Demand(NamedTuple):
    """The columns and the order that a plan node's readers need."""

    needed: Set[int]
    ordered: bool
    readers: int = 1


Demands = Mapping[PlanNode, Demand]


def find_demands(root: PlanNode) -> Demands:
    demands = {root: Demand(set(range(len(root.heading.columns))), ordered=True)}
    for plan_node in top_down(root):
        demand = demands[plan_node]
        for index, (each, needed) in enumerate(zip(plan_node.inputs, demanded_of(plan_node, demand), strict=True)):
            ordered = each.traced or reads_order(plan_node.node, index, demand.ordered)
            if other := demands.get(each):
                demands[each] = Demand(other.needed | needed, other.ordered or ordered, other.readers + 1)
            else:
                demands[each] = Demand(needed, ordered)
    return demands


def demanded_of(plan_node: PlanNode, demand: Demand) -> list[set[int]]:
    """The columns that a plan node reads of each input, to meet a demand."""
    inputs = [each.heading for each in plan_node.inputs]
    if plan_node.traced or not inputs:
        return all_columns(inputs)
    return columns_needed(plan_node.node, plan_node.heading, inputs, demand.needed, demand.ordered)


def row_heading(plan_node: PlanNode) -> Heading:
    """The heading that a plan node's expressions are resolved against."""
    return scope_over([each.heading for each in plan_node.inputs])


def copied_from(plan_node: PlanNode) -> list[int | None]:
    """For each of a plan node's columns, the input column that it is a copy of. Inputs are counted side by side."""
    return source_positions(plan_node.node, plan_node.heading, [each.heading for each in plan_node.inputs])
