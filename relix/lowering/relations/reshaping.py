"""DOWNSAMPLE, PIVOT and UNPIVOT."""

from __future__ import annotations

from decimal import Decimal

from sqlglot import exp

from relix.algebra.analytics import Downsample, Pivot, Unpivot
from relix.algebra.heading import Column, Heading
from relix.algebra.types import ANY, TIMESTAMP
from relix.analysis.analytic_headings import bucket_seconds, downsampled_positions
from relix.errors import QueryExecutionError
from relix.lowering.block import Block, Key, count_rows, numbered, plain, statement
from relix.lowering.context import Context
from relix.lowering.relations.grouping import Summary, as_columns, grouped, least, summarise, unnamed
from relix.lowering.relations.rows import filtered, limit, spread
from relix.lowering.scalars import temporal
from relix.lowering.scalars.display import display
from relix.lowering.scalars.guards import described, refused
from relix.lowering.scalars.mixed import common, convert, dispatch
from relix_dialects import portable as sql
from relix_dialects.portable import Expr, type_of
from relix_dialects.types import Exact, ListOf, Plain

MOST_PIVOT_COLUMNS = 10_000


def _to_timestamp(value: Expr) -> Expr:
    if type_of(value) is Plain.STRING:
        return temporal.read_as(value, TIMESTAMP, "DOWNSAMPLE cannot read a timestamp")
    return (
        value
        if type_of(value) is Plain.TIMESTAMP
        else refused([value], "DOWNSAMPLE needs a timestamp, not ", *described(value))
    )


def downsample(context: Context, node: Downsample, builder: Block, heading: Heading) -> Block:
    builder = numbered(context, builder)[0] if node.max_rows else plain(context, builder.unordered())
    builder = filtered(context, builder, lambda source: [sql.is_not_null(source.named(node.column))])
    count = temporal.microseconds(
        convert(dispatch(context, [builder.named(node.column)], _to_timestamp), Plain.TIMESTAMP)
    )
    width = bucket_seconds(node) * temporal.SECOND
    start = sql.let(count, lambda bound: temporal.counted(exp.Sub, bound, temporal.past(bound, width)))
    bucket = temporal.from_microseconds(start, Plain.TIMESTAMP)
    builder, keys = as_columns(context, builder, [*map(builder.named, node.per), bucket])
    measured = [[builder.values[position]] for position in downsampled_positions(node, builder.heading)]
    summaries = [summarise(context, node.function, each) for each in ([[]] if node.function == "COUNT" else measured)]
    earliest = [Summary([least(key.value)]) for key in builder.order]
    result = grouped(context, builder, keys, [*summaries, *earliest], heading)
    shown = len(heading.columns)
    order = (Key(result.values[len(node.per)], descending=True), *map(Key, result.values[shown:]))
    result = result.but(values=result.values[:shown])
    return limit(context, result.but(order=order), node.max_rows, 0).unordered() if node.max_rows else result


def pivot(context: Context, node: Pivot, builder: Block, heading: Heading) -> Block:
    builder, position = numbered(context, context.settled(builder))
    if position is None:
        builder, position = numbered(context, builder, from_one=True)
    assert position is not None
    builder = builder.but(order=(Key(position, position=True),))
    names = _pivot_names(context, node, builder)
    builder, keys = as_columns(context, builder, [builder.named(name) for name in node.per])
    value, key, position = builder.named(node.value), builder.named(node.key), builder.order[0].value

    def cell(name: str) -> Summary:
        if isinstance(type_of(key), Exact):
            predicate = sql.test(exp.EQ, key, sql.literal(Decimal(name)))
        else:
            predicate = sql.test(exp.EQ, display(key), sql.literal(name))
        last = sql.call("at_greatest", type_of(value), value, position)
        return Summary(
            [sql.typed(exp.Filter(this=last, expression=exp.Where(this=predicate)), type_of(value), constant=False)]
        )

    heading = heading.with_columns([*heading.columns, *(Column(name, ANY) for name in names)])
    result = grouped(context, builder, keys, [*map(cell, names), Summary([count_rows()])], heading)
    return result.but(values=result.values[:-1], where=(sql.test(exp.GT, result.values[-1], sql.literal(0)),))


def _pivot_names(context: Context, node: Pivot, builder: Block) -> list[str]:
    """The display text of each key, in order of first appearance."""
    builder, keys = as_columns(context, builder, [builder.named(node.key)])
    found = grouped(context, builder, keys, [Summary([least(builder.order[0].value)])], unnamed(2))
    key, first = found.values
    found = found.but(values=(display(key), first), where=(sql.is_not_null(key),), order=(Key(first),))
    rows = context.rows(statement(context, limit(context, found, MOST_PIVOT_COLUMNS + 1, 0), [0]))
    names = list(dict.fromkeys(name for (name,) in rows))
    if len(rows) > MOST_PIVOT_COLUMNS:
        raise QueryExecutionError(f"PIVOT BY {node.key} would make more than {MOST_PIVOT_COLUMNS:,} columns")
    if taken := next((name for name in names if name.lower() in {key.lower() for key in node.per}), None):
        raise QueryExecutionError(f"PIVOT BY {node.key} has the key '{taken}', which is the name of a PER column")
    return names


def unpivot(context: Context, node: Unpivot, builder: Block, heading: Heading) -> Block:
    builder = numbered(context, builder)[0] if builder.order and not builder.natural else plain(context, builder)
    values, type_ = common(context, [builder.named(name) for name in node.columns])
    names = sql.call("array", ListOf(Plain.STRING), *map(sql.literal, node.columns))
    kept = [builder.named(name) for name in heading.names[:-2]]
    rest = builder.but(heading=Heading(heading.columns[:-2]), values=tuple(kept), hidden={})
    rest, elements, _ = spread(context, rest, [names, sql.call("array", ListOf(type_), *values)])
    return rest.but(heading=heading, values=(*rest.values, *elements))
