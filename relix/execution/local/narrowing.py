"""Measuring stored numbers, so that the types of a loop's rows grow only as their values do."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from decimal import Decimal
from itertools import zip_longest
from typing import Any, Protocol

from relix.execution.local.temporary_tables import StoredRows
from relix.lowering.relations.aggregation.grouping import max_of, min_of, unnamed_heading
from relix.lowering.select_builder import build_statement
from relix_dialects import portable as sql
from relix_dialects.operations import Op
from relix_dialects.portable import Expr
from relix_dialects.types import MAX_DIGITS, Exact, Plain, ValueType, exact

_NO_DIGITS = exact(1)


class Measurer(Protocol):
    """The context of whatever holds the rows."""

    def remembered(self, key: Hashable, query: Callable[[], Expr]) -> str: ...

    def run(self, text: str) -> list[tuple[Any, ...]]: ...


def scales_of(types: Sequence[ValueType]) -> list[ValueType]:
    """Lower bounds for `narrow_numbers` that keep each number's scale, so that only its whole digits are measured."""
    return [exact(1, each.scale) if isinstance(each, Exact) else each for each in types]


def narrow_numbers(context: Measurer, stored: StoredRows, at_least: Sequence[ValueType]) -> StoredRows:
    types = list(stored.types)
    # For each column to measure: the digits that it keeps in any case, and whether it has more places than those.
    floors: dict[int, tuple[Exact, bool]] = {}
    for position, (own, given) in enumerate(zip_longest(types, at_least[: len(types)])):
        floor = given if isinstance(given, Exact) else _NO_DIGITS
        if isinstance(own, Exact) and (own.whole > floor.whole or own.scale > floor.scale):
            floors[position] = floor, own.scale > floor.scale
    if not floors:
        return stored

    def extremes() -> Expr:
        builder = stored.read().unordered()
        found = [each for at, (_, places) in floors.items() for each in _measures(builder.values[at], places)]
        return build_statement(
            stored.context, builder.but(heading=unnamed_heading(len(found)), values=tuple(found), group=())
        )

    (row,) = context.run(context.remembered(("extremes", stored.signature, *floors.items()), extremes))
    for index, (position, (floor, places)) in enumerate(floors.items()):
        own = types[position]
        assert isinstance(own, Exact)
        low, high, scale = (each or 0 for each in row[3 * index : 3 * index + 3])
        whole = max(Decimal(each).adjusted() + 1 for each in (low, high))
        scale = int(scale) if places else own.scale
        whole = max(min(whole, own.whole), 0 if scale else 1)
        roomy = exact(max(whole, floor.whole), max(scale, floor.scale))
        found = roomy if roomy.precision <= MAX_DIGITS else exact(whole, scale)
        types[position] = own if (found.whole, found.scale) == (own.whole, own.scale) else found
    return replace(stored, layout=replace(stored.layout, types=tuple(types)))


def _measures(value: Expr, places: bool) -> list[Expr]:
    """Only the places are counted through text."""
    after_point = sql.call(Op.SCALE_DIGITS, Plain.FLOAT, sql.call(Op.DISPLAY, Plain.STRING, value))
    return [min_of(value), max_of(value), max_of(after_point) if places else sql.null()]
