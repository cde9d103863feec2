"""Column pruning: the columns and the order that each plan node must supply. Nothing else is read or transferred."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Set
from typing import NamedTuple

from relix.algebra.heading import Heading
from relix.algebra.node import Node, postorder
from relix.algebra.operators.subqueries import Restored, Widened
from relix.algebra.relations import (
    Aggregate,
    ColumnUse,
    Compose,
    Grouped,
    NaturalJoin,
    Project,
    SetKind,
    SetOperation,
    clause_children,
)
from relix.algebra.scalars import Ref
from relix.algebra.table_functions import passed_column
from relix.analysis.schema.column_names import concat_headings
from relix.analysis.schema.column_resolution import resolve
from relix.analysis.schema.join_headings import common_columns
from relix.lowering.relations.operators import reads_order
from relix.planning.plan.nodes import PlanNode, top_down

# A column of a plan node's inputs, which are counted side by side.
Position = int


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
    demanded = None if plan_node.traced or not plan_node.inputs else _demanded(plan_node, demand)
    found, start = [], 0
    for each in plan_node.inputs:
        width = len(each.heading.columns)
        found.append({i for i in range(width) if demanded is None or start + i in demanded})
        start += width
    return found


def row_heading(plan_node: PlanNode) -> Heading:
    """The heading that a plan node's expressions are resolved against."""
    headings = [each.heading for each in plan_node.inputs]
    return concat_headings(*headings) if len(headings) == 2 else headings[0]


def positions_read(parts: Iterable[Node], heading: Heading) -> Iterator[Position]:
    for part in parts:
        for ref in postorder(part):
            if isinstance(ref, Ref) and (position := resolve(ref, heading).position) is not None:
                yield position


def copied_from(plan_node: PlanNode) -> list[Position | None]:
    """For each of a plan node's columns, the input column that it is a copy of, where that is plain to see."""
    node, width = plan_node.node, len(plan_node.heading.columns)
    if not plan_node.inputs or any(each.heading.open for each in plan_node.inputs):
        return [None] * width
    if node.column_use is ColumnUse.COPIED or isinstance(node, Restored):
        given = sum(len(each.heading.columns) for each in plan_node.inputs)
        return [position if position < given else None for position in range(width)]
    if isinstance(node, NaturalJoin | Compose):
        left, right = (each.heading for each in plan_node.inputs)
        common = common_columns(left, right)
        gone = {len(left.columns) + j for _, j in common} | {i for i, _ in common if isinstance(node, Compose)}
        return [i for i in range(len(left.columns) + len(right.columns)) if i not in gone]
    items = node.items if isinstance(node, Project) else node.keys if isinstance(node, Aggregate) else ()
    values = (passed_column(item.value) for item in items)
    found = [resolve(value, plan_node.inputs[0].heading) if isinstance(value, Ref) else None for value in values]
    return [each.position if each and not each.path else None for each in found] + [None] * (width - len(items))


def _demanded(plan_node: PlanNode, demand: Demand) -> set[Position] | None:
    """The input columns that a plan node reads; None for all."""
    node = plan_node.node
    if any(each.heading.open for each in plan_node.inputs):
        return None
    if isinstance(node, SetOperation):
        width = len(plan_node.heading.columns)
        repeated = {side * width + i for side in range(len(plan_node.inputs)) for i in demand.needed}
        return repeated if node.kind is SetKind.UNION_ALL else None
    clause = [*clause_children(node), *(Ref((name,)) for name in node.named_columns)]
    copies = copied_from(plan_node)
    kept = {copy for position in demand.needed if (copy := copies[position]) is not None}
    match node:
        case Project():
            clause = [node.items[position] for position in demand.needed]
        case Grouped():
            first = len(plan_node.heading.columns) - len(node.aggregates)
            clause = [*node.keys, *(each for i, each in enumerate(node.aggregates, first) if i in demand.needed)]
        case Widened():
            clause = clause if len(copies) - 1 in demand.needed else []
        case Restored(number=number):
            clause = [Ref((number,))] if number and demand.ordered else []
        case NaturalJoin() | Compose():
            left, right = (each.heading for each in plan_node.inputs)
            kept |= {position for i, j in common_columns(left, right) for position in (i, len(left.columns) + j)}
        case _ if node.column_use is ColumnUse.OPAQUE:
            return None
    return kept.union(positions_read(clause, row_heading(plan_node))) if clause else kept
