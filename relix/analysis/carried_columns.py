"""Carried columns: those of a result that are only copies of a table's, and so keep what is known of that column."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

from relix.algebra.node import postorder
from relix.algebra.relations import Distinct, Divide, ForAll, Lateral, Name, Rel, SetKind, SetOperation, TableCall
from relix.algebra.symbols import Table
from relix.analysis.column_pruning import source_positions
from relix.analysis.schema.headings import heading_of
from relix.analysis.schema.properties import reads

T = TypeVar("T")


def trace_carried(root: Rel, describe: Callable[[Table], Sequence[T | None]]) -> dict[str, T]:
    """For each carried column, by name: what `describe` gives for the table's column that it copies.

    A column that copies several, as a union's does, has an entry only if they are all described alike.
    """
    found: dict[Rel, Sequence[T | None]] = {}
    for relation in postorder(root, _inputs):
        if isinstance(relation, Name) and isinstance(relation.symbol, Table):
            own = describe(relation.symbol)
        else:
            own = _trace_operator(relation, [found[each] for each in _inputs(relation)])
        width = len(heading_of(relation).columns)
        found[relation] = [*own, *[None] * width][:width]
    return {name: each for name, each in zip(heading_of(root).names, found[root], strict=True) if each is not None}


def _inputs(relation: Rel) -> Sequence[Rel]:
    return reads(relation) if isinstance(relation, Name | TableCall) else relation.inputs


def _trace_operator(operator: Rel, given: Sequence[Sequence[T | None]]) -> Sequence[T | None]:
    heading, inputs = heading_of(operator), [heading_of(each) for each in _inputs(operator)]
    if not inputs or any(each.open for each in inputs):
        return ()
    kind = operator.kind if isinstance(operator, SetOperation) else None
    if (
        isinstance(operator, Name | TableCall | Lateral | Distinct)
        or operator.gives_subset
        or kind is SetKind.DIFFERENCE
    ):
        return given[0]
    if isinstance(operator, Divide | ForAll) or kind is SetKind.OUTER_UNION:
        sides = list(zip(inputs, given, strict=True))
        return [
            _common([columns[at] for side, columns in sides if (at := side.position(name)) is not None])
            for name in heading.names
        ]
    if kind:
        return [_common(each) for each in zip(*given, strict=True)]
    columns = [each for side in given for each in side]
    return [None if at is None else columns[at] for at in source_positions(operator, heading, inputs)]


def _common(candidates: Sequence[T | None]) -> T | None:
    return candidates[0] if candidates and all(each == candidates[0] for each in candidates) else None
