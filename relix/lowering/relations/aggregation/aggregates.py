"""γ: each aggregate with its FILTER, DISTINCT and ORDER BY."""

from __future__ import annotations

from collections.abc import Collection, Generator, Sequence

from sqlglot import exp

from relix.algebra.heading import Heading
from relix.algebra.operators.aggregates import SPREADS
from relix.algebra.relations import Aggregate, AggregateItem
from relix.algebra.scalars import Scalar
from relix.lowering.context import Context
from relix.lowering.relations.aggregation import ordered_set_aggregates, variance
from relix.lowering.relations.aggregation.aggregate_input import AggregateInput, AggregateLowering, ValueRef, only_where
from relix.lowering.relations.aggregation.grouping import (
    LoweredAggregate,
    count_of,
    group_by,
    lower_aggregate,
    min_of,
    project_keys,
)
from relix.lowering.relations.rows import check_orderable, is_fallible_or_volatile
from relix.lowering.representation import require_computable
from relix.lowering.scalars import json_values
from relix.lowering.scalars.comparison import equality_key
from relix.lowering.scalars.display import concat, display
from relix.lowering.scalars.mixed import convert
from relix.lowering.select_builder import OrderKey, SelectBuilder, ensure_plain, number_rows, order_by
from relix_dialects import portable as sql
from relix_dialects.dialect import Declined
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, facts, type_of
from relix_dialects.types import COUNT, Plain

# These are the backend's own, or nearly.
_PLAIN = ("COUNT", "SUM", "AVG", "MIN", "MAX", "COLLECT", "ARGMAX", "ARGMIN")
_IGNORE_DUPLICATES = ("MIN", "MAX", "BOOL_AND", "BOOL_OR")


def aggregate(
    context: Context, node: Aggregate, builder: SelectBuilder, heading: Heading, needed: Collection[int]
) -> SelectBuilder:
    wanted = [item if index in needed else None for index, item in enumerate(node.aggregates, len(node.keys))]
    builder = prepare_input(context, builder, wanted)
    return build_aggregation(
        context, builder, [json_values.as_key(builder.lower(context, key.value)) for key in node.keys], wanted, heading
    )


def prepare_input(context: Context, builder: SelectBuilder, items: Sequence[AggregateItem | None]) -> SelectBuilder:
    """Makes a SELECT plain, with each row's position as its only sort key if it has one."""
    if not any(item and item.reads_order for item in items):
        return ensure_plain(context, builder).unordered()
    # A window would shuffle what comes in some order by chance, such as the elements of a table's arrays.
    is_shuffled = context.local and not builder.order and not all(map(_needs_no_window, filter(None, items)))
    return number_rows(context, builder.but(natural=True) if is_shuffled else builder)[0]


def _needs_no_window(item: AggregateItem) -> bool:
    is_native = item.function in (*_PLAIN, *_IGNORE_DUPLICATES, "STRING_AGG", "GROUPING", *SPREADS) and not item.order
    return is_native and (not item.distinct or item.function in ("COUNT", *_IGNORE_DUPLICATES))


def build_aggregation(
    context: Context,
    builder: SelectBuilder,
    keys: Sequence[Expr],
    items: Sequence[AggregateItem | None],
    heading: Heading,
) -> SelectBuilder:
    """Selects the keys, then the aggregates, over the result of `prepare_input`. An item that nothing reads is None."""
    work = AggregateInput(context, *project_keys(context, builder, keys))
    summaries = work.summaries([(item, _lower_item(work, item)) for item in items])
    return group_by(context, work.result, work.keys, summaries, heading)


def _lower_item(work: AggregateInput, item: AggregateItem | None) -> AggregateLowering:
    if item is None or item.function == "GROUPING":
        return lambda: LoweredAggregate([], lambda: sql.literal(0) if item else sql.null())
    context, function = work.context, item.function
    arguments, sort_values, passes = yield from _lower_operands(work, item)
    if function == "MODE":
        return (yield from ordered_set_aggregates.mode(work, arguments[0], item.order, sort_values))
    if function.startswith("PERCENTILE"):
        return (yield from ordered_set_aggregates.percentile(work, function, *arguments))

    value = arguments[0] if arguments else None
    position = work.keep(work.builder.order[0].value) if work.builder.order and item.reads_order else None
    varies = function == "STRING_AGG" and not sql.is_literal(arguments[1]())
    if item.order or (varies and not position):
        order = work.sort_keys(item.order, [each() for each in sort_values], function)
        position = work.keep(work.over(sql.call(Op.ROW_NUMBER, COUNT), order))
        yield
    # COLLECT keeps NULLs, so it is told which rows to read.
    first = passes
    if value and item.distinct and function not in (*_IGNORE_DUPLICATES, "COUNT"):
        order = [OrderKey(position())] if position else []
        repeat = work.keep(
            work.over(sql.call(Op.ROW_NUMBER, COUNT), order, alike=[value(), *_if_collected(item, passes)])
        )
        yield
        first = work.keep(
            sql.all_of([sql.binary_predicate(exp.EQ, repeat(), sql.literal(1)), *_if_collected(item, passes)])
        )
        if function != "COLLECT":
            arguments[0] = value = work.keep(only_where(first(), value()))

    if value is None:
        return lambda: lower_aggregate(context, function, [])
    if function in SPREADS:
        return (yield from variance.lower_variance(work, function, value))
    if function == "MEDIAN":
        return (yield from ordered_set_aggregates.percentile(work, function, ordered_set_aggregates.half, value))
    if function in ("ARGMAX", "ARGMIN") and not context.local:
        return (yield from _arg_extreme_by_window(work, function, *arguments))

    def summary() -> LoweredAggregate:
        values, place = [each() for each in arguments], position() if position else None
        if function == "STRING_AGG":
            return _string_agg(values[0], values[1], place)
        if function == "COUNT" and item.distinct:
            key = equality_key(values[0])
            return LoweredAggregate([count_of(sql.typed(exp.Distinct(expressions=[key]), type_of(key), [key]))])
        found = lower_aggregate(context, function, values, place)
        if first and function == "COLLECT":
            (collected,), kept = found.parts, first()
            only_first = exp.Filter(this=collected, expression=exp.Where(this=kept))
            return LoweredAggregate([sql.typed(only_first, type_of(collected), [collected, kept])], found.finish)
        return found

    return summary


def _if_collected(item: AggregateItem, passes: ValueRef | None) -> list[Expr]:
    return [passes()] if passes and item.function == "COLLECT" else []


def _lower_operands(
    work: AggregateInput, item: AggregateItem
) -> Generator[None, None, tuple[list[ValueRef], list[ValueRef], ValueRef | None]]:
    """The arguments, the sort keys' values and FILTER's test. On a row that fails it, those are NULL, unevaluated."""
    context = work.context
    passes = work.keep(work.builder.lower(context, item.where)) if item.where else None
    if passes and not sql.may_repeat(passes()):
        yield

    def lower_operand(scalar: Scalar, is_setting: bool = False) -> ValueRef:
        value = work.builder.lower(context, scalar)
        if scalar in item.arguments:
            value = json_values.as_aggregated(value, item.function, item.distinct)
        if not (json_values.is_json(value) and item.function in ("MIN", "MAX") and not item.order):
            require_computable(type_of(value))
        is_constant = is_setting and facts(value).constant and not is_fallible_or_volatile([value])
        return work.keep(only_where(passes(), value) if passes and not is_constant else value)

    # A percentile's fraction and a separator say how to aggregate, and are only read beside a value.
    setting = 0 if item.function.startswith("PERCENTILE") else 1 if item.function == "STRING_AGG" else None
    arguments = [lower_operand(each, index == setting) for index, each in enumerate(item.arguments)]
    if passes and not arguments:
        arguments = [work.keep(only_where(passes(), sql.literal(1)))]
    sort_values = [lower_operand(key.value) for key in item.order]
    values = [each() for each in (*arguments, *sort_values)]
    # The backend's own aggregates write an operand once or twice; the others may do so many times.
    if item.function in (*_PLAIN, *_IGNORE_DUPLICATES) and _needs_no_window(item):
        if passes and any(facts(each).volatile for each in values):
            yield
    elif is_fallible_or_volatile(values) or not all(map(sql.may_repeat, values)):
        yield
    context.subject = item
    return arguments, sort_values, passes


def _arg_extreme_by_window(work: AggregateInput, function: str, rank: ValueRef, value: ValueRef) -> AggregateLowering:
    """Standard SQL has no ARGMAX or ARGMIN. A window gives the group's answer to each of its rows that has a rank."""
    if facts(rank()).volatile:
        raise Declined(f"{function} would draw its rank twice")
    order = [OrderKey(check_orderable(rank(), function), function == "ARGMAX"), *work.builder.order]
    best = work.over(sql.call(Op.FIRST_VALUE, type_of(value()), value()), order)
    ranked = work.keep(only_where(sql.is_not_null(rank()), best))
    yield
    return lambda: LoweredAggregate([min_of(ranked())])


def _string_agg(value: Expr, separator: Expr, position: Expr | None) -> LoweredAggregate:
    """STRING_AGG: each text but the first has its own row's separator before it."""
    text, nothing = convert(display(value), Plain.STRING), sql.literal("")

    def concatenate(texts: Expr, between: Expr) -> Expr:
        order = order_by([OrderKey(position)] if position else [])
        ordered = exp.Order(this=texts, expressions=order.expressions) if order else texts
        return sql.typed(exp.GroupConcat(this=ordered, separator=between), Plain.STRING, [texts], constant=False)

    if sql.is_literal(separator) and type_of(separator) in (Plain.STRING, Plain.NULL):
        return LoweredAggregate([concatenate(text, separator if type_of(separator) is Plain.STRING else nothing)])
    before = sql.coalesce(Plain.STRING, convert(display(separator), Plain.STRING), nothing)
    length = sql.call(Op.LENGTH, COUNT, before)
    if position is None:
        unwanted = min_of(length)
    else:
        unwanted = sql.call(Op.ARG_MIN, COUNT, length, only_where(sql.is_not_null(value), position), constant=False)

    def without_first(whole: Expr, skipped: Expr) -> Expr:
        return sql.call(Op.SUBSTRING, Plain.STRING, whole, sql.binary(exp.Add, COUNT, skipped, sql.literal(1)))

    return LoweredAggregate([concatenate(concat([before, text]), nothing), unwanted], without_first)
