"""Grouping, the aggregates that SQL has, and δ and ∀."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from sqlglot import exp

from relix.algebra.heading import Column, Heading
from relix.algebra.relations import ForAll
from relix.algebra.types import ANY, BOOLEAN, DURATION
from relix.lowering.context import Context
from relix.lowering.relations.rows import add_filter, check_one_kind, check_orderable, is_fallible_or_volatile
from relix.lowering.representation import require_computable
from relix.lowering.scalars import json_values, nested, numbers
from relix.lowering.scalars.comparison import equality_key
from relix.lowering.scalars.expressions import check_type
from relix.lowering.scalars.guards import not_true
from relix.lowering.scalars.mixed import convert, kind_number, narrow_to_kind
from relix.lowering.scalars.times import intervals, temporal
from relix.lowering.select_builder import (
    OrderKey,
    SelectBuilder,
    count_rows,
    ensure_plain,
    extend,
    is_null_literal,
    number_rows,
    wrap,
)
from relix_dialects import portable as sql
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, facts, type_of
from relix_dialects.types import COUNT, INT64, ListOf, Mixed, Plain, exact, kind_of


@dataclass(frozen=True)
class LoweredAggregate:
    """A lowered aggregate: the backend's own aggregates, and the function that computes its value from theirs."""

    parts: Sequence[Expr]
    finish: Callable[..., Expr] = lambda value: value


def count_of(value: Expr) -> Expr:
    return sql.unary(exp.Count, COUNT, value, constant=False)


def min_of(value: Expr) -> Expr:
    return sql.unary(exp.Min, type_of(value), value, constant=False)


def max_of(value: Expr) -> Expr:
    return sql.unary(exp.Max, type_of(value), value, constant=False)


def sum_of(context: Context, value: Expr) -> Expr:
    (value,), type_ = numbers.coerce_operands(context, [value], lambda own: (own.whole + COUNT.whole, own.scale))
    return sql.unary(exp.Sum, type_, value, constant=False)


def lower_aggregate(
    context: Context, function: str, arguments: Sequence[Expr], position: Expr | None = None
) -> LoweredAggregate:
    """Lowers one aggregate function. `position` is each row's place in input order, if it has one."""
    if function in ("MIN", "MAX") and json_values.is_json(arguments[0]):
        return LoweredAggregate(*json_values.extreme(context, arguments[0], min_of if function == "MIN" else max_of))
    for argument in arguments:
        require_computable(type_of(argument))
    if function == "COUNT":
        return LoweredAggregate([count_of(arguments[0]) if arguments else count_rows()])
    value = arguments[0]
    if function in ("BOOL_AND", "BOOL_OR"):
        truth = convert(check_type(context, value, BOOLEAN, f"the argument of {function}"), Plain.BOOLEAN)
        return LoweredAggregate([min_of(truth) if function == "BOOL_AND" else max_of(truth)])
    if function in ("SUM", "AVG") and kind_of(type_of(value)) == "duration":
        return _total_duration(context, value, is_mean=function == "AVG")
    if function in ("SUM", "AVG"):
        value = narrow_to_kind(value, "number")
        value = convert(value, exact(1)) if type_of(value) is Plain.NULL else value
        if function == "AVG":
            return LoweredAggregate(
                [sum_of(context, value), count_of(value)], lambda s, n: numbers.average(context, s, n, type_of(value))
            )
        if type_of(value) is Plain.FLOAT and context.local:
            # DuckDB's sum overflows to infinity in silence; an addition is checked.
            return LoweredAggregate(
                [sum_of(context, value)], lambda s: numbers.arithmetic(context, s, "+", sql.literal(0))
            )
        return LoweredAggregate([sum_of(context, value)])
    if function == "COLLECT":
        type_ = ListOf(type_of(value))
        collected = sql.call(Op.COLLECT, type_, value, *([position] if position else []), constant=False)
        return LoweredAggregate([collected], lambda found: sql.coalesce(type_, found, sql.call(Op.ARRAY, type_)))
    rank = check_orderable(value, function)
    if function in ("MIN", "MAX"):
        best = min_of(rank) if function == "MIN" else max_of(rank)
    else:
        best = _arg_extreme(function == "ARGMAX", rank, arguments[1], position)
    if not isinstance(type_of(rank), Mixed):
        return LoweredAggregate([best])
    kind = kind_number(value)
    return LoweredAggregate(
        [best, min_of(kind), max_of(kind)], lambda found, a, b: check_one_kind(found, a, b, function)
    )


def _total_duration(context: Context, value: Expr, is_mean: bool) -> LoweredAggregate:
    """The SUM or AVG of durations: the total of each of their parts, divided as `/` divides a duration."""
    parts = [temporal.exact_part(value), *[intervals.months_of(value)] * intervals.has_months(value)]

    def finish(count: Expr, *totals: Expr) -> Expr:
        exactly, *months = (sql.call(Op.CONVERT, INT64, each) for each in totals)
        total = (
            intervals.with_months(months[0], exactly) if months else temporal.from_microseconds(exactly, Plain.DURATION)
        )
        return temporal.arithmetic(context, total, "/", count, DURATION) if is_mean else total

    return LoweredAggregate([count_of(value), *(sum_of(context, each) for each in parts)], finish)


def _arg_extreme(highest: bool, rank: Expr, value: Expr, position: Expr | None) -> Expr:
    if position is not None:
        earliest = numbers.negate(position) if highest else position
        rank = nested.unless_null(rank, lambda bound: nested.struct([("rank", bound), ("position", earliest)]))
    return sql.call(Op.ARG_MAX if highest else Op.ARG_MIN, type_of(value), value, rank, constant=False)


def finish_aggregates(summaries: Sequence[LoweredAggregate], parts: Sequence[Expr]) -> list[Expr]:
    """Computes each aggregate's value, given all their parts in a row."""
    remaining = iter(parts)
    return [summary.finish(*(next(remaining) for _ in summary.parts)) for summary in summaries]


def project_keys(context: Context, builder: SelectBuilder, keys: Sequence[Expr]) -> tuple[SelectBuilder, list[Expr]]:
    """Projects keys for GROUP BY, since SQL reads a constant as a position and matches other keys by their text."""
    awkward = is_fallible_or_volatile(keys) or any(facts(key).constant for key in keys)
    if not awkward and not (context.local and any(facts(key).size > 1 for key in keys)):
        return builder, list(keys)
    return extend(context, builder, [convert(key, Plain.BOOLEAN) if is_null_literal(key) else key for key in keys])


def group_by(
    context: Context,
    builder: SelectBuilder,
    keys: Sequence[Expr],
    summaries: Sequence[LoweredAggregate],
    heading: Heading,
) -> SelectBuilder:
    """Groups by the keys, which must come from `project_keys`. Selects them, then the aggregates."""
    same = [equality_key(key) for key in keys]
    shown = [
        k if k is normalised else sql.call(Op.ANY_VALUE, type_of(k), k, constant=False)
        for k, normalised in zip(keys, same, strict=True)
    ]
    parts = [part for summary in summaries for part in summary.parts]
    builder = builder.but(group=tuple(same), order=(), natural=False, hidden={})
    if context.local:
        # What is computed from aggregates may have to be measured, and DuckDB takes no aggregate in a lambda.
        builder, outside = extend(context, builder.but(heading=Heading(), values=()), [*shown, *parts])
        shown, parts = outside[: len(keys)], outside[len(keys) :]
    return builder.but(heading=heading, values=(*shown, *finish_aggregates(summaries, parts)))


def group_by_with_hidden(
    context: Context,
    builder: SelectBuilder,
    keys: Sequence[Expr],
    summaries: Sequence[LoweredAggregate],
    heading: Heading,
    rank: Expr | None,
) -> SelectBuilder:
    """`group_by`, keeping the hidden values of each group's row of least `rank`, or of any of its rows."""
    operation, ranks = (Op.ANY_VALUE, []) if rank is None else (Op.ARG_MIN, [rank])
    kept = [
        LoweredAggregate([sql.call(operation, type_of(v), v, *ranks, constant=False)]) for v in builder.hidden.values()
    ]
    result = group_by(context, builder, keys, [*summaries, *kept], heading)
    width = len(keys) + len(summaries)
    return result.but(
        values=result.values[:width], hidden=dict(zip(builder.hidden, result.values[width:], strict=True))
    )


def unnamed_heading(count: int, *, after: Heading | None = None) -> Heading:
    """A heading for working columns."""
    return Heading((*(after.columns if after else ()), *(Column(f"c{index}", ANY) for index in range(count))))


def distinct(context: Context, builder: SelectBuilder) -> SelectBuilder:
    if builder.distinct:
        return builder
    builder, position = number_rows(context, builder)
    if position is None and not builder.hidden and all(equality_key(value) is value for value in builder.values):
        builder = wrap(context, builder) if is_fallible_or_volatile(builder.values) else builder
        return builder.but(distinct=True)
    heading = builder.heading
    builder, keys = project_keys(context, builder, builder.values or [sql.literal(1)])
    position = None if position is None else builder.order[0].value
    first = [] if position is None else [LoweredAggregate([min_of(position)])]
    result = group_by_with_hidden(context, builder, keys, first, heading, position)
    order = (OrderKey(result.values[-1], position=True),) if first else ()
    return result.but(values=result.values[: len(heading.columns)], order=order)


def for_all(context: Context, node: ForAll, builder: SelectBuilder, heading: Heading) -> SelectBuilder:
    builder = ensure_plain(context, builder)
    builder, keys = project_keys(context, builder, [builder.named(name) for name in node.keys])
    failing = sql.case(exact(1), [(not_true(builder.lower(context, node.where)), sql.literal(1))])
    counted = group_by(
        context, builder, keys, [LoweredAggregate([count_of(failing)])], unnamed_heading(1, after=heading)
    )
    result = add_filter(
        context, counted, lambda source: [sql.binary_predicate(exp.EQ, source.values[-1], sql.literal(0))]
    )
    return result.but(heading=heading, values=result.values[:-1])
