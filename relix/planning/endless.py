"""Which steps never end, where a σ cuts a generator short, and what cannot stand above one that it does not."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal

from relix.algebra.analytics import AsOfJoin, IntervalJoin, Rolling, Sample, Top, Unpivot
from relix.algebra.in_engine import Roll, Solve
from relix.algebra.relations import (
    EVERY_ROW,
    Compose,
    Join,
    JoinKind,
    Lateral,
    Limit,
    Name,
    NaturalJoin,
    Project,
    Rename,
    Select,
    SortKey,
    TableCall,
    Unnest,
)
from relix.algebra.scalars import MIRRORED, Compare, Ref, Scalar, conjuncts
from relix.algebra.subqueries import Restored, Widened
from relix.algebra.symbols import GeneratorTable
from relix.analysis.labels import label_of
from relix.analysis.resolution import resolve
from relix.errors import UnboundedRelationError
from relix.planning.columns import copied_from
from relix.planning.steps import Step
from relix.rewrite.arithmetic import constant_number

_ROW_BY_ROW = (Name, TableCall, Select, Project, Rename, Unnest, Unpivot, Sample, Widened, Restored)
# The inputs that a join can take a part at a time, by position.
_STREAMED_SIDES = {
    JoinKind.PRODUCT: (0, 1),
    JoinKind.INNER: (0, 1),
    JoinKind.RIGHT_OUTER: (1,),
    JoinKind.FULL_OUTER: (),
}


def settle_endlessness(step: Step) -> Step:
    """A new step, marked as its inputs are. A λ above an endless input stays, and is driven a batch at a time."""
    table, node = step.table, step.node
    sides = [index for index, each in enumerate(step.inputs) if each.endless]
    if not sides:
        endless = isinstance(node, Roll) or (isinstance(table, GeneratorTable) and table.endless)
        return replace(step, endless=True) if endless else step
    if isinstance(node, Top) and not node.per and _follows_generator(step.inputs[0], node.order):
        node = Limit(node.input, node.count, node.offset)
    if isinstance(node, Limit):
        return replace(step, node=node, endless=node.count == EVERY_ROW)
    if isinstance(node, Select) and (bounded := _cut_generator(step, node)):
        return bounded
    if len(sides) > 1 or not _streams(step, sides[0]):
        raise never_ends(step.inputs[sides[0]], f"{label_of(node)} needs all of its input")
    return replace(step, endless=True)


def endless_source(step: Step) -> Step:
    """The generator or ROLL that an endless step is driven by."""
    while below := [each for each in step.inputs if each.endless]:
        step = below[0]
    return step


def never_ends(step: Step, need: str, otherwise: str = "") -> UnboundedRelationError:
    """The error for a `need` that an endless step cannot meet."""
    source = endless_source(step)
    name = source.table.name if source.table else label_of(source.node)
    bounds = "λ, or with a σ such as n < 1000" if source.table else "λ"
    return UnboundedRelationError(f"{need}, but {name} never ends; bound it first with {bounds}{otherwise}")


def _streams(step: Step, side: int) -> bool:
    node = step.node
    if isinstance(node, Join):
        return side in _STREAMED_SIDES.get(node.kind, (0,))
    if isinstance(node, Rolling):
        return node.frame.last_rows is not None and _follows_generator(step.inputs[0], node.order)
    if isinstance(node, Solve):
        return not node.per
    if isinstance(node, AsOfJoin | Lateral):
        return side == 0
    return isinstance(node, (*_ROW_BY_ROW, NaturalJoin, Compose, IntervalJoin))


def _path_to_generator(step: Step, value: Scalar, through: tuple[type, ...]) -> list[Step] | None:
    """The steps down to the generator, if `value` is its `n` and only such operators lie between."""
    if not isinstance(value, Ref) or (found := resolve(value, step.heading)).path:
        return None
    path, position = [step], found.position
    while step.inputs and position is not None and isinstance(step.node, through):
        position, step = copied_from(step)[position], step.inputs[0]
        path.append(step)
    return None if step.inputs or position is None else path


def _follows_generator(step: Step, order: Sequence[SortKey]) -> bool:
    through = (Name, TableCall, Select, Project, Rename, Sample, Rolling)
    return len(order) == 1 and not order[0].descending and bool(_path_to_generator(step, order[0].value, through))


def _cut_generator(step: Step, select: Select) -> Step | None:
    bounds: list[tuple[Decimal, str, list[Step]]] = []
    for term in conjuncts(select.where):
        if isinstance(term, Compare):
            for column, sign, limit in (
                (term.left, term.operator, term.right),
                (term.right, MIRRORED[term.operator], term.left),
            ):
                path = _path_to_generator(step.inputs[0], column, (Name, TableCall, Select, Project, Rename))
                if path and sign in "<≤=" and (number := constant_number(limit)) is not None:
                    bounds.append((number, "<" if sign == "<" else "≤", path))
    if not bounds:
        return None
    number, sign, path = min(bounds, key=lambda bound: bound[:2])
    cut = replace(path.pop(), endless=False, stop=(sign, number))
    for each in reversed([step, *path]):
        cut = replace(each, inputs=(cut,), endless=False)
    return cut
