"""The names that operators give to their result's columns."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from relix.algebra.heading import Column, Heading
from relix.algebra.operators.aggregates import PERCENTILES
from relix.algebra.relations import AggregateItem, Item
from relix.algebra.scalars import Argument, Call, Ref, Scalar


def default_name(scalar: Scalar) -> str | None:
    """The default column name of an expression that has no alias."""
    if isinstance(scalar, Ref | Call):
        return scalar.parts[-1]
    return scalar.name if isinstance(scalar, Argument) else None


def item_name(item: Item, otherwise: str) -> str:
    return item.alias or default_name(item.value) or otherwise


def aggregate_name(item: AggregateItem) -> str:
    subject = default_name(item.arguments[-1 if item.function in PERCENTILES else 0]) if item.arguments else None
    return item.alias or f"{item.function.lower()}_{subject or 'expr'}"


def deduplicate_names(columns: Iterable[Column]) -> tuple[Column, ...]:
    """Makes repeated column names unique with `_1`, `_2`, …"""
    return _make_unique((), columns, lambda attempt: f"_{attempt + 1}")


def concat_headings(left: Heading, right: Heading) -> Heading:
    """The heading of a product: a right column whose name is taken gets `_r`, `_r1`, …"""
    columns = _make_unique(left.columns, right.columns, lambda attempt: f"_r{attempt or ''}")
    return Heading(columns, left.open or right.open, left.open_origins | right.open_origins)


def _make_unique(
    placed: tuple[Column, ...], columns: Iterable[Column], suffix: Callable[[int], str]
) -> tuple[Column, ...]:
    taken = {column.name.lower() for column in placed}
    result = list(placed)
    for column in columns:
        name, attempt = column.name, 0
        while name.lower() in taken:
            name, attempt = column.name + suffix(attempt), attempt + 1
        taken.add(name.lower())
        result.append(column if attempt == 0 else Column(name, column.type, column.origin))
    return tuple(result)
