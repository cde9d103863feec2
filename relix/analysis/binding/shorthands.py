"""Expands the short forms that wait for binding: `*`, CURRENT_DATE, expressions over aggregates and `λ $n`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from relix.algebra.desugar.shorthands import (
    CLOCK_WORDS,
    AggregateValue,
    AllColumns,
    ColumnOrClock,
    ComputingAggregate,
    ParameterLimit,
    aggregates_in,
)
from relix.algebra.heading import Column, Heading
from relix.algebra.node import Node, derive_cached, postorder, transform
from relix.algebra.operators.aggregates import build_aggregate
from relix.algebra.operators.analytics import TiedLimit
from relix.algebra.relations import Item, Limit, Project, Rel, Sort, clause_children
from relix.algebra.scalars import Call, Parameter, Ref, Scalar, number_of
from relix.analysis.schema.column_names import concat_headings
from relix.analysis.schema.grouping_keys import expand_grouping_sets, normalize_names
from relix.analysis.schema.headings import heading_of
from relix.errors import AnalysisError


def mark_clock_word(ref: Ref, bind: Callable[[Call], Any], has_row: bool) -> Scalar:
    """A bare CURRENT_DATE or the like, with its call bound. In backticks it is always a column."""
    word, span = ".".join(ref.parts).upper(), ref.span
    if word not in CLOCK_WORDS or span is None or span.end - span.start != len(word):
        return ref
    call: Call = bind(Call((CLOCK_WORDS[word],), (), span=span))
    return ColumnOrClock(ref, call, span=span) if has_row else call


def has_shorthands(relation: Rel) -> bool:
    def derive(part: Node) -> bool:
        below = (each.__dict__["_has_shorthands"] for each in clause_children(part))
        return isinstance(part, AllColumns | ColumnOrClock | ComputingAggregate | ParameterLimit) or any(below)

    return derive_cached(relation, "_has_shorthands", derive, clause_children)  # type: ignore[arg-type]


def expand_shorthands(relation: Rel) -> Rel:
    if isinstance(relation, ParameterLimit):
        return _expand_limit(relation)
    row = Heading()
    for each in relation.inputs:
        row = concat_headings(row, heading_of(each))
    relation = transform(relation, lambda part: _column_or_clock(part, row), clause_children)
    if isinstance(relation, ComputingAggregate):
        return _expand_aggregate(relation, row)
    if isinstance(relation, Project) and any(isinstance(each.value, AllColumns) for each in relation.items):
        if row.open and relation.items == (Item(AllColumns()),):
            return relation.input
        return relation.replace(items=tuple(found for each in relation.items for found in _expand_star(each, row)))
    return relation


def _column_or_clock(part: Node, row: Heading) -> Node:
    """A schema-on-read row may have any field, so there only the word in capitals is the clock."""
    if not isinstance(part, ColumnOrClock):
        return part
    (name,) = part.column.parts
    return part.column if row.position(name) is not None or (row.open and not name.isupper()) else part.call


def _expand_star(item: Item, row: Heading) -> list[Item]:
    if not isinstance(star := item.value, AllColumns):
        return [item]
    if row.open:
        raise AnalysisError(
            "* needs a fixed heading here, but the input is schema-on-read", star.span, "name its columns"
        )
    if not star.qualifier:
        return [Item(Ref((name,), span=star.span)) for name in row.names]
    owner = ".".join(star.qualifier)
    names = [_own_name(each) for each in row.columns if each.origin and each.origin[0] == owner.lower()]
    if not names:
        raise AnalysisError(f"no column here comes from '{owner}'", star.span)
    return [Item(Ref((*star.qualifier, name), span=star.span)) for name in names]


def _own_name(column: Column) -> str:
    """A column's name before a join gave it another."""
    assert column.origin
    return (
        column.name[: len(column.origin[1])] if column.name.lower().startswith(column.origin[1]) else column.origin[1]
    )


def _expand_limit(limit: ParameterLimit) -> Rel:
    """It stays as it is until its parameters have values."""
    numbers = []
    for each in (limit.count, limit.offset):
        if isinstance(each, Parameter) and each.value is None:
            return limit
        number = number_of(each)
        if number is None or number != number.to_integral_value() or not 0 <= number < 2**63:
            raise AnalysisError("λ needs a whole number of 0 or more", each.span)
        numbers.append(int(number))
    if limit.with_ties and isinstance(limit.input, Sort):
        return TiedLimit(limit.input.input, numbers[0], numbers[1], limit.input.keys, span=limit.span)
    return Limit(limit.input, numbers[0], numbers[1], span=limit.span)


def _expand_aggregate(group: ComputingAggregate, row: Heading) -> Rel:
    plain = [each for each in group.keys if isinstance(each, Item)]
    keys = plain if len(plain) == len(group.keys) else expand_grouping_sets(group.keys, row).columns
    aggregates = list(dict.fromkeys(each.aggregate for result in group.results for each in aggregates_in(result)))
    key_names = heading_of(build_aggregate(group.input, group.keys, (), group.span)).names if keys else ()
    below = build_aggregate(group.input, group.keys, aggregates, group.span)
    aggregate_names = dict(zip(aggregates, heading_of(below).names[len(keys) :], strict=True))
    columns = {normalize_names(key.value, row): name for key, name in zip(keys, key_names, strict=True)}

    def over_groups(part: Node) -> Node:
        if isinstance(part, AggregateValue):
            return Ref((aggregate_names[part.aggregate],), span=part.span)
        reads_row = not aggregates_in(part) and _has_ref(part)
        if reads_row and (name := _key_named(part, row, columns)):
            return Ref((name,), span=part.span)
        if isinstance(part, Ref) and part.parts[0].lower() not in map(str.lower, key_names):
            raise AnalysisError(f"'{'.'.join(part.parts)}' is neither a key of this γ nor in an aggregate", part.span)
        return part if isinstance(part, Rel) else part.map_children(over_groups)

    results = (each.map_children(over_groups) for each in group.results)
    return Project(below, (*(Item(Ref((name,))) for name in key_names), *results), span=group.span)


def _has_ref(part: Node) -> bool:
    return any(isinstance(each, Ref) for each in postorder(part, clause_children))


def _key_named(part: Node, row: Heading, columns: dict[Scalar, str]) -> str | None:
    """The key that an expression repeats. One that names a key's column is no expression over the input."""
    try:
        return columns.get(normalize_names(part, row)) if isinstance(part, Scalar) else None
    except AnalysisError:
        return None
