"""The aggregates that pick values by their place among a group's: the percentiles and MODE."""

from __future__ import annotations

from collections.abc import Sequence
from decimal import Decimal
from functools import partial

from sqlglot import exp

from relix.algebra.relations import SortKey
from relix.algebra.types import NUMBER
from relix.lowering.context import Context
from relix.lowering.relations.aggregation.aggregate_input import AggregateInput, AggregateLowering, ValueRef, only_where
from relix.lowering.relations.aggregation.grouping import LoweredAggregate, count_of, max_of, min_of
from relix.lowering.scalars import numbers
from relix.lowering.scalars.comparison import UNORDERED, compare, kinds_of
from relix.lowering.scalars.display import display
from relix.lowering.scalars.expressions import check_type
from relix.lowering.scalars.guards import fail_if, not_true
from relix.lowering.scalars.mixed import convert
from relix.lowering.select_builder import OrderKey
from relix_dialects import portable as sql
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, type_of
from relix_dialects.types import COUNT, Exact, Plain, exact


def half() -> Expr:
    return sql.literal(Decimal("0.5"))


def as_number(context: Context, value: Expr, what: str) -> Expr:
    """`value`; an error where it is something else."""
    number = check_type(context, value, NUMBER, what)
    return convert(number, exact(1)) if type_of(number) is Plain.NULL else number


def percentile(work: AggregateInput, function: str, fraction: ValueRef, value: ValueRef) -> AggregateLowering:
    context, picks = work.context, function == "PERCENTILE_DISC"
    fixed = sql.is_literal(fraction()) and type(p := sql.constant_of(fraction())) is Decimal and 0 <= p <= 1
    if not fixed:
        fraction = work.keep(_check_fraction(context, function, fraction(), value()))
    given = value() if picks else as_number(context, value(), f"a value of {function}")
    (sortable,) = work.sortable([given], function)
    value = work.keep(sortable)
    place = work.keep(work.over(sql.call(Op.ROW_NUMBER, COUNT), [OrderKey(sortable)]))
    size = work.keep(work.over(count_of(sortable)))
    yield

    def discrete() -> LoweredAggregate:
        wanted = numbers.arithmetic(context, fraction(), "*", size())
        return LoweredAggregate([min_of(only_where(compare(context, place(), "≥", wanted), value()))])

    def continuous() -> LoweredAggregate:
        before, last = (sql.binary(exp.Sub, COUNT, each(), sql.literal(1)) for each in (place, size))
        wanted = numbers.arithmetic(context, fraction(), "*", last)
        low = max_of(only_where(compare(context, before, "≤", wanted), value()))
        high = min_of(only_where(compare(context, before, "≥", wanted), value()))
        return LoweredAggregate([low, high, min_of(wanted)], partial(_interpolate, context))

    def summary() -> LoweredAggregate:
        found = discrete() if picks else continuous()
        if fixed:
            return found

        def check_one_fraction(lowest: Expr, highest: Expr, *parts: Expr) -> Expr:
            differs = sql.binary_predicate(exp.NEQ, lowest, highest)
            return fail_if(found.finish(*parts), [], differs, f"the fraction of {function} differs within a group")

        return LoweredAggregate([min_of(fraction()), max_of(fraction()), *found.parts], check_one_fraction)

    return summary


def _interpolate(context: Context, low: Expr, high: Expr, position: Expr) -> Expr:
    past = numbers.arithmetic(context, position, "-", numbers.to_whole(Op.FLOOR, position))
    own = type_of(past)
    past = convert(past, exact(1, own.scale)) if isinstance(own, Exact) else past
    increment = numbers.arithmetic(context, past, "*", numbers.arithmetic(context, high, "-", low))
    result = numbers.arithmetic(context, low, "+", increment)
    # An infinite value is its own percentile, though it has no distance from itself.
    return (
        sql.case(Plain.FLOAT, [(sql.binary_predicate(exp.EQ, low, high), low)], result)
        if type_of(low) is Plain.FLOAT
        else result
    )


def _check_fraction(context: Context, function: str, fraction: Expr, value: Expr) -> Expr:
    """The fraction on the rows that have a value."""
    number = as_number(context, fraction, f"the fraction of {function}")
    inside = [compare(context, number, sign, sql.literal(limit)) for sign, limit in (("≥", 0), ("≤", 1))]
    text = sql.coalesce(Plain.STRING, display(number), sql.literal("NULL"))
    shown = [sql.literal(", not "), text] if context.local else []
    message = f"the fraction of {function} must be from 0 to 1"
    return only_where(sql.is_not_null(value), fail_if(number, [], not_true(sql.all_of(inside)), message, *shown))


def mode(
    work: AggregateInput, value: ValueRef, keys: Sequence[SortKey], sort_values: Sequence[ValueRef]
) -> AggregateLowering:
    """A window gives each row its group's answer."""
    frequency = work.keep(work.over(count_of(value()), alike=[value()]))
    yield
    kinds = kinds_of(value())
    if keys:
        order = work.sort_keys(keys, [each() for each in sort_values], "MODE")
    elif len(kinds) < 2 and not kinds.intersection(UNORDERED):
        order = [OrderKey(value())]
    else:
        # Values need an order only where they tie.
        most = work.keep(work.over(max_of(frequency())))
        yield
        candidate = work.keep(only_where(sql.binary_predicate(exp.EQ, frequency(), most()), value()))
        candidates = work.keep(work.over(count_of(candidate())))
        yield
        tied = only_where(sql.binary_predicate(exp.GT, candidates(), most()), candidate())
        order = list(map(OrderKey, work.sortable([tied], "MODE")))
    first = sql.call(Op.FIRST_VALUE, type_of(value()), value())
    answer = work.keep(work.over(first, [OrderKey(frequency(), descending=True), *order]))
    yield
    return lambda: LoweredAggregate([min_of(answer())])
