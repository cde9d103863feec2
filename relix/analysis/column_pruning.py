"""Column pruning: the input columns that an operator needs, given those that are wanted of it.

The rewriter (PROJ-004) applies the answer to a tree, and the planner to its scans. A position counts the columns of all
the inputs side by side. An operator is given with its heading and its inputs', as a plan's may differ from a tree's.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence, Set

from relix.algebra.heading import Heading
from relix.algebra.node import Node, postorder
from relix.algebra.operators.analytics import IntervalJoin
from relix.algebra.operators.subqueries import Restored, Widened
from relix.algebra.relations import (
    Aggregate,
    ColumnUse,
    Compose,
    Grouped,
    NaturalJoin,
    Project,
    Rel,
    SetKind,
    SetOperation,
    Unnest,
    clause_children,
)
from relix.algebra.scalars import Ref
from relix.algebra.table_functions import passed_column
from relix.analysis.schema.column_names import concat_headings
from relix.analysis.schema.column_resolution import resolve
from relix.analysis.schema.join_headings import common_columns


def scope_over(inputs: Sequence[Heading]) -> Heading:
    """The heading that an operator's expressions are resolved against."""
    return concat_headings(*inputs) if len(inputs) == 2 else inputs[0]


def positions_read(parts: Iterable[Node], heading: Heading) -> Iterator[int]:
    for part in parts:
        for ref in postorder(part):
            if isinstance(ref, Ref) and (position := resolve(ref, heading).position) is not None:
                yield position


def source_positions(operator: Rel, heading: Heading, inputs: Sequence[Heading]) -> list[int | None]:
    """For each of an operator's columns, the input column that it is a copy of, where that is plain to see."""
    width = len(heading.columns)
    if not inputs or any(each.open for each in inputs):
        return [None] * width
    if operator.column_use is ColumnUse.COPIED or isinstance(operator, Restored | Unnest | IntervalJoin):
        given = sum(len(each.columns) for each in inputs)
        changed = inputs[0].position(operator.column) if isinstance(operator, Unnest) else None
        return [position if position < given and position != changed else None for position in range(width)]
    if isinstance(operator, NaturalJoin | Compose):
        left, right = inputs
        common = common_columns(left, right)
        gone = {len(left.columns) + j for _, j in common} | {i for i, _ in common if isinstance(operator, Compose)}
        return [i for i in range(len(left.columns) + len(right.columns)) if i not in gone]
    items = (
        operator.items if isinstance(operator, Project) else operator.keys if isinstance(operator, Aggregate) else ()
    )
    values = (passed_column(item.value) for item in items)
    found = [resolve(value, inputs[0]) if isinstance(value, Ref) else None for value in values]
    return [each.position if each and not each.path else None for each in found] + [None] * (width - len(items))


def clause_evaluated(operator: Rel, heading: Heading, wanted: Set[int], ordered: bool = True) -> Sequence[Node]:
    """The parts of an operator's clause that its `wanted` columns, and its order if that is wanted, depend on."""
    width = len(heading.columns)
    match operator:
        case Project(items=items):
            return [items[position] for position in wanted]
        case Grouped(keys=keys, aggregates=aggregates):
            return [*keys, *(each for i, each in enumerate(aggregates, width - len(aggregates)) if i in wanted)]
        case Widened() if width - 1 not in wanted:
            return []
        case Restored(number=number):
            return [Ref((number,))] if number and ordered else []
    return [*clause_children(operator), *(Ref((name,)) for name in operator.named_columns)]


def columns_needed(
    operator: Rel, heading: Heading, inputs: Sequence[Heading], wanted: Set[int], ordered: bool = True
) -> list[set[int]]:
    """The columns that an operator reads of each input, to give its `wanted` ones."""
    if any(each.open for each in inputs):
        return all_columns(inputs)
    if isinstance(operator, SetOperation):
        return [set(wanted) for _ in inputs] if operator.kind is SetKind.UNION_ALL else all_columns(inputs)
    sources = source_positions(operator, heading, inputs)
    needed = {source for position in wanted if (source := sources[position]) is not None}
    width = len(inputs[0].columns)
    if isinstance(operator, NaturalJoin | Compose):
        needed.update(position for i, j in common_columns(*inputs) for position in (i, width + j))
    elif isinstance(operator, IntervalJoin):
        needed.update(positions_read([operator.left_start, operator.left_end], inputs[0]))
        needed.update(width + j for j in positions_read([operator.right_start, operator.right_end], inputs[1]))
    elif operator.column_use is ColumnUse.OPAQUE and not isinstance(operator, Restored | Unnest):
        return all_columns(inputs)
    elif clause := clause_evaluated(operator, heading, wanted, ordered):
        needed.update(positions_read(clause, scope_over(inputs)))
    return by_input(needed, inputs)


def all_columns(inputs: Sequence[Heading]) -> list[set[int]]:
    return [set(range(len(each.columns))) for each in inputs]


def by_input(positions: Set[int], inputs: Sequence[Heading]) -> list[set[int]]:
    """Splits positions into each input's own."""
    found, start = [], 0
    for each in inputs:
        found.append({position - start for position in positions if 0 <= position - start < len(each.columns)})
        start += len(each.columns)
    return found
