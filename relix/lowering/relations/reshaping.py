"""DOWNSAMPLE, PIVOT and UNPIVOT."""

from __future__ import annotations

from decimal import Decimal

from sqlglot import exp

from relix.algebra.heading import Column, Heading
from relix.algebra.operators.analytics import Downsample, Pivot, Unpivot
from relix.algebra.relations import SetKind
from relix.algebra.types import ANY, TIMESTAMP
from relix.analysis.schema.analytic_headings import bucket_seconds, downsampled_positions
from relix.errors import QueryExecutionError
from relix.lowering.context import Context
from relix.lowering.relations.aggregation.grouping import (
    LoweredAggregate,
    distinct,
    group_by,
    lower_aggregate,
    min_of,
    project_keys,
    unnamed_heading,
)
from relix.lowering.relations.registry import lowers
from relix.lowering.relations.rows import add_filter, explode, limit
from relix.lowering.relations.sets import build_compound
from relix.lowering.scalars import nanoseconds
from relix.lowering.scalars.display import display
from relix.lowering.scalars.guards import describe_value, fail_unless_null
from relix.lowering.scalars.mixed import convert, dispatch, to_common_type
from relix.lowering.scalars.times import temporal
from relix.lowering.select_builder import (
    OrderKey,
    SelectBuilder,
    build_statement,
    count_rows,
    ensure_plain,
    number_rows,
)
from relix_dialects import portable as sql
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, type_of
from relix_dialects.types import Exact, ListOf, Plain

MOST_PIVOT_COLUMNS = 10_000
# An aggregate with a FILTER for each key costs DuckDB time and memory by the square of the keys.
_MOST_FILTERED_KEYS = 20


def _to_timestamp(value: Expr) -> Expr:
    value = temporal.as_instant(value)
    if type_of(value) is Plain.STRING:
        return nanoseconds.floor(temporal.parse_as(value, TIMESTAMP, "DOWNSAMPLE cannot read a timestamp"))
    return (
        nanoseconds.floor(value)
        if type_of(value) in (Plain.TIMESTAMP, Plain.TIMESTAMP_NS)
        else fail_unless_null([value], "DOWNSAMPLE needs a timestamp, not ", *describe_value(value))
    )


@lowers(Downsample)
def downsample(context: Context, node: Downsample, builder: SelectBuilder, heading: Heading) -> SelectBuilder:
    builder = number_rows(context, builder)[0] if node.max_rows else ensure_plain(context, builder.unordered())
    builder = add_filter(context, builder, lambda source: [sql.is_not_null(source.named(node.column))])
    count = temporal.microseconds(
        convert(dispatch(context, [builder.named(node.column)], _to_timestamp), Plain.TIMESTAMP)
    )
    width = bucket_seconds(node) * temporal.SECOND
    start = sql.let(
        count, lambda bound: temporal.microsecond_arithmetic(exp.Sub, bound, temporal.floor_mod(bound, width))
    )
    bucket = temporal.from_microseconds(start, Plain.TIMESTAMP)
    builder, keys = project_keys(context, builder, [*map(builder.named, node.per), bucket])
    measured = [[builder.values[position]] for position in downsampled_positions(node, builder.heading)]
    summaries = [
        lower_aggregate(context, node.function, each) for each in ([[]] if node.function == "COUNT" else measured)
    ]
    earliest = [LoweredAggregate([min_of(key.value)]) for key in builder.order]
    result = group_by(context, builder, keys, [*summaries, *earliest], heading)
    shown = len(heading.columns)
    order = (OrderKey(result.values[len(node.per)], descending=True), *map(OrderKey, result.values[shown:]))
    result = result.but(values=result.values[:shown])
    return limit(context, result.but(order=order), node.max_rows, 0).unordered() if node.max_rows else result


@lowers(Pivot)
def pivot(context: Context, node: Pivot, builder: SelectBuilder, heading: Heading) -> SelectBuilder:
    builder, position = number_rows(context, context.materialize(builder))
    if position is None:
        builder, position = number_rows(context, builder, from_one=True)
    assert position is not None
    builder = builder.but(order=(OrderKey(position, position=True),))
    names = _pivot_names(context, node, builder)
    heading = heading.with_columns([*heading.columns, *(Column(name, ANY) for name in names)])
    if len(names) > _MOST_FILTERED_KEYS:
        return _pivot_by_arrays(context, node, builder, names, heading)
    builder, keys = project_keys(context, builder, [builder.named(name) for name in node.per])
    value, key, position = builder.named(node.value), builder.named(node.key), builder.order[0].value

    def cell(name: str) -> LoweredAggregate:
        if isinstance(type_of(key), Exact):
            predicate = sql.binary_predicate(exp.EQ, key, sql.literal(Decimal(name)))
        else:
            predicate = sql.binary_predicate(exp.EQ, display(key), sql.literal(name))
        last = sql.call(Op.ARG_MAX, type_of(value), value, position)
        return LoweredAggregate(
            [sql.typed(exp.Filter(this=last, expression=exp.Where(this=predicate)), type_of(value), constant=False)]
        )

    result = group_by(context, builder, keys, [*map(cell, names), LoweredAggregate([count_rows()])], heading)
    return result.but(
        values=result.values[:-1], where=(sql.binary_predicate(exp.GT, result.values[-1], sql.literal(0)),)
    )


def _pivot_by_arrays(
    context: Context, node: Pivot, builder: SelectBuilder, names: list[str], heading: Heading
) -> SelectBuilder:
    """Collects each group's cells, with a NULL for every key that it lacks, in an array in the order of the keys."""
    width, value, position = len(node.per), builder.named(node.value), builder.order[0].value
    per, working = [builder.named(name) for name in node.per], unnamed_heading(width + 3)
    given = builder.unordered().but(
        heading=working, values=(*per, display(builder.named(node.key)), value, position), hidden={}
    )

    groups = distinct(context, given.but(heading=unnamed_heading(width + 1), values=(*per, sql.literal(1))))
    every_key = sql.call(Op.ARRAY, ListOf(Plain.STRING), *map(sql.literal, names))
    groups, (key,), _ = explode(context, ensure_plain(context, groups), [every_key])
    blanks = groups.but(heading=working, values=(*groups.values[:width], key, sql.null(), sql.literal(-1)))
    cells = build_compound(context, SetKind.UNION_ALL, [given, blanks], working)

    cells = add_filter(context, cells, lambda source: [sql.is_not_null(source.values[width])])
    cells, keys = project_keys(context, cells, cells.values[: width + 1])
    value, position = cells.values[-2:]
    last = LoweredAggregate([sql.call(Op.ARG_MAX, type_of(value), value, position, constant=False)])
    cells = group_by(context, cells, keys, [last], unnamed_heading(width + 2))

    cells, keys = project_keys(context, cells, cells.values[:width])
    key, value = cells.values[-2:]
    collected = LoweredAggregate([sql.call(Op.COLLECT, ListOf(type_of(value)), value, key, constant=False)])
    result = group_by(context, cells, keys, [collected], unnamed_heading(width + 1))
    places = {name: place for place, name in enumerate(sorted(names), 1)}
    found = (sql.call(Op.ELEMENT, type_of(value), result.values[-1], sql.literal(places[name])) for name in names)
    return result.but(heading=heading, values=(*result.values[:width], *found))


def _pivot_names(context: Context, node: Pivot, builder: SelectBuilder) -> list[str]:
    """The display text of each key, in order of first appearance."""
    builder, keys = project_keys(context, builder, [builder.named(node.key)])
    found = group_by(context, builder, keys, [LoweredAggregate([min_of(builder.order[0].value)])], unnamed_heading(2))
    key, first = found.values
    found = found.but(values=(display(key), first), where=(sql.is_not_null(key),), order=(OrderKey(first),))
    rows = context.rows(build_statement(context, limit(context, found, MOST_PIVOT_COLUMNS + 1, 0), [0]))
    names = list(dict.fromkeys(name for (name,) in rows))
    if len(rows) > MOST_PIVOT_COLUMNS:
        raise QueryExecutionError(f"PIVOT BY {node.key} would make more than {MOST_PIVOT_COLUMNS:,} columns")
    if taken := next((name for name in names if name.lower() in {key.lower() for key in node.per}), None):
        raise QueryExecutionError(f"PIVOT BY {node.key} has the key '{taken}', which is the name of a PER column")
    return names


@lowers(Unpivot)
def unpivot(context: Context, node: Unpivot, builder: SelectBuilder, heading: Heading) -> SelectBuilder:
    builder = (
        number_rows(context, builder)[0] if builder.order and not builder.natural else ensure_plain(context, builder)
    )
    columns = node.columns or builder.heading.names
    values, type_ = to_common_type(context, [builder.named(name) for name in columns])
    names = sql.call(Op.ARRAY, ListOf(Plain.STRING), *map(sql.literal, columns))
    kept = [builder.named(name) for name in heading.names[:-2]]
    rest = builder.but(heading=Heading(heading.columns[:-2]), values=tuple(kept), hidden={})
    rest, elements, _ = explode(context, rest, [names, sql.call(Op.ARRAY, ListOf(type_), *values)])
    return rest.but(heading=heading, values=(*rest.values, *elements))
