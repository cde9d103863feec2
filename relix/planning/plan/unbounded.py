"""Unbounded inputs: marks the plan nodes that never end, bounds generators by a σ, and rejects blocking operators."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal

from relix.algebra.operators.analytics import Rolling, Sample, Top
from relix.algebra.relations import (
    EVERY_ROW,
    Limit,
    Name,
    Project,
    Rename,
    Select,
    SortKey,
    TableCall,
)
from relix.algebra.scalars import MIRRORED, Compare, Ref, Scalar, conjuncts
from relix.algebra.symbols import GeneratorTable
from relix.analysis.labels import label_of
from relix.analysis.schema.column_resolution import resolve
from relix.errors import UnboundedRelationError
from relix.planning.plan.column_demands import copied_from
from relix.planning.plan.nodes import PlanNode
from relix.rewrite.rules.arithmetic import constant_number


def mark_unbounded(plan_node: PlanNode) -> PlanNode:
    """Marks a new plan node as its inputs are. A λ above an unbounded input stays, and is driven by chunks."""
    table, node = plan_node.table, plan_node.node
    sides = [index for index, each in enumerate(plan_node.inputs) if each.unbounded]
    if not sides:
        unbounded = node.is_unbounded or (isinstance(table, GeneratorTable) and table.unbounded)
        return replace(plan_node, unbounded=True) if unbounded else plan_node
    if isinstance(node, Top) and not node.per and _follows_generator(plan_node.inputs[0], node.order):
        node = Limit(node.input, node.count, node.offset)
    if isinstance(node, Limit):
        return replace(plan_node, node=node, unbounded=node.count == EVERY_ROW)
    if isinstance(node, Select) and (bounded := _cut_generator(plan_node, node)):
        return bounded
    if len(sides) > 1 or not _streams(plan_node, sides[0]):
        raise unbounded_error(plan_node.inputs[sides[0]], f"{label_of(node)} needs all of its input")
    return replace(plan_node, unbounded=True)


def unbounded_source(plan_node: PlanNode) -> PlanNode:
    """The generator or ROLL that an unbounded plan node is driven by."""
    while below := [each for each in plan_node.inputs if each.unbounded]:
        plan_node = below[0]
    return plan_node


def unbounded_error(plan_node: PlanNode, need: str, otherwise: str = "") -> UnboundedRelationError:
    """The error for a `need` that an unbounded plan node cannot meet."""
    source = unbounded_source(plan_node)
    name = source.table.name if source.table else label_of(source.node)
    bounds = "λ, or with a σ such as n < 1000" if source.table else "λ"
    return UnboundedRelationError(f"{need}, but {name} never ends; bound it first with {bounds}{otherwise}")


def _streams(plan_node: PlanNode, side: int) -> bool:
    node = plan_node.node
    if isinstance(node, Rolling):
        return node.frame.last_rows is not None and _follows_generator(plan_node.inputs[0], node.order)
    return side in node.streamed_inputs


def _path_to_generator(plan_node: PlanNode, value: Scalar, through: tuple[type, ...]) -> list[PlanNode] | None:
    """The plan nodes down to the generator, if `value` is its `n` and only such operators lie between."""
    if not isinstance(value, Ref) or (found := resolve(value, plan_node.heading)).path:
        return None
    path, position = [plan_node], found.position
    while plan_node.inputs and position is not None and isinstance(plan_node.node, through):
        position, plan_node = copied_from(plan_node)[position], plan_node.inputs[0]
        path.append(plan_node)
    return None if plan_node.inputs or position is None else path


def _follows_generator(plan_node: PlanNode, order: Sequence[SortKey]) -> bool:
    through = (Name, TableCall, Select, Project, Rename, Sample, Rolling)
    return len(order) == 1 and not order[0].descending and bool(_path_to_generator(plan_node, order[0].value, through))


def _cut_generator(plan_node: PlanNode, select: Select) -> PlanNode | None:
    bounds: list[tuple[Decimal, str, list[PlanNode]]] = []
    for conjunct in conjuncts(select.where):
        if isinstance(conjunct, Compare):
            for column, sign, limit in (
                (conjunct.left, conjunct.operator, conjunct.right),
                (conjunct.right, MIRRORED[conjunct.operator], conjunct.left),
            ):
                path = _path_to_generator(plan_node.inputs[0], column, (Name, TableCall, Select, Project, Rename))
                if path and sign in "<≤=" and (number := constant_number(limit)) is not None:
                    bounds.append((number, "<" if sign == "<" else "≤", path))
    if not bounds:
        return None
    number, sign, path = min(bounds, key=lambda bound: bound[:2])
    cut = replace(path.pop(), unbounded=False, stop=(sign, number))
    for each in reversed([plan_node, *path]):
        cut = replace(each, inputs=(cut,), unbounded=False)
    return cut
