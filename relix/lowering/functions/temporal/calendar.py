"""Functions that make a date, move one, or count the units between two."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from datetime import date
from functools import partial

from sqlglot import exp

from relix.algebra.intervals import MONTHS_IN, SECONDS_IN, UNITS
from relix.algebra.types import ANY, DATE, DURATION, NUMBER, STRING, TIMESTAMP, Type
from relix.lowering.functions.family import Family
from relix.lowering.functions.temporal.dates import dispatch_on_unit
from relix.lowering.scalar_context import ScalarContext
from relix.lowering.scalars import nanoseconds
from relix.lowering.scalars.display import display
from relix.lowering.scalars.guards import fail_if
from relix.lowering.scalars.numbers import whole_argument
from relix.lowering.scalars.times import calendar, intervals, temporal
from relix.lowering.scalars.times.calendar import field, integer_arithmetic
from relix_dialects import portable as sql
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, constant_of, is_literal, type_of
from relix_dialects.types import INT64, Plain

FAMILY = Family("datetime")
define = FAMILY.define

_DAY_OR_MOMENT = (DATE, TIMESTAMP)
_FIRST_YEAR = 1970


def _type_of_argument(index: int) -> Callable[[Sequence[Type | None]], Type]:
    return lambda types: types[index] or ANY


def _differs(a: Expr, b: Expr) -> Expr | bool:
    return (
        bool(constant_of(a) != constant_of(b))
        if is_literal(a) and is_literal(b)
        else sql.binary_predicate(exp.NEQ, a, b)
    )


define("LAST_DAY", [_DAY_OR_MOMENT], returns=DATE)(lambda context, value: calendar.last_day(value))


@define("MAKE_DATE", [NUMBER, NUMBER, NUMBER], counts_from=0, returns=DATE, can_fail=True)
def _make_date(context: ScalarContext, *fields: Expr) -> Expr:
    def make(year: Expr, month: Expr, day: Expr) -> Expr:
        shown = display(year), ", month ", display(month), ", day ", display(day)
        problem = "MAKE_DATE: there is no date of year ", *shown
        predicates = [calendar.out_of_range(each, 1, most) for each, most in ((year, 9999), (month, 12), (day, 31))]
        if any(each is True for each in predicates):
            return fail_if(sql.null(Plain.DATE), [year, month, day], True, *problem)
        months = integer_arithmetic(context, year, "-", _FIRST_YEAR, "*", 12, "+", month, "-", 1)
        first = calendar.add_months(sql.literal(date(_FIRST_YEAR, 1, 1)), months)
        result = sql.let(
            calendar.add_days(first, integer_arithmetic(context, day, "-", 1)),
            lambda found: fail_if(found, [], _differs(field(Op.DAY, found), day), *problem),
        )
        unknown = [each for each in predicates if isinstance(each, Expr)]
        return fail_if(result, [year, month, day], bool(unknown) and sql.any_of(unknown), *problem)

    return sql.let_all([whole_argument("MAKE_DATE", each) for each in fields], make)


@define("DATEDIFF", [STRING, _DAY_OR_MOMENT, _DAY_OR_MOMENT], returns=NUMBER, can_fail=True)
def _difference(context: ScalarContext, unit: Expr, *ends: Expr) -> Expr:
    def count_boundaries(name: str, start: Expr, end: Expr) -> Expr:
        def change(of: Op) -> Expr:
            return integer_arithmetic(context, field(of, end), "-", field(of, start))

        if name == "year":
            return change(Op.YEAR)
        if name in MONTHS_IN:
            return integer_arithmetic(context, change(Op.YEAR), "*", 12 // MONTHS_IN[name], "+", change(Op(name)))
        count = calendar.days_between(start, end)
        if name == "week":
            return calendar.quotient(context, integer_arithmetic(context, count, "-", change(Op.ISO_WEEKDAY)), 7)
        for finer, factor in ((Op.HOUR, 24), (Op.MINUTE, 60), (Op.SECOND, 60)):
            if SECONDS_IN[finer] >= SECONDS_IN[name]:
                count = integer_arithmetic(context, count, "*", factor, "+", change(finer))
        return count

    return sql.let_all(ends, lambda *bound: dispatch_on_unit(context, "DATEDIFF", UNITS, unit, bound, count_boundaries))


def _add_microseconds(context: ScalarContext, function: str, value: Expr, microseconds: Expr) -> Expr:
    """`value` moved by an exact span. A DATE stays one."""
    if nanoseconds.is_in_nanoseconds(value):
        return nanoseconds.keep(context, value, lambda start: _add_microseconds(context, function, start, microseconds))
    if type_of(value) is Plain.TIMESTAMP:
        count = temporal.microsecond_arithmetic(exp.Add, temporal.microseconds(value), microseconds)
        return temporal.from_microseconds(count, Plain.TIMESTAMP)

    def by_whole_days(day: Expr, span: Expr) -> Expr:
        result = calendar.shift_date(context, function, day, calendar.quotient(context, span, temporal.DAY), False)
        partial = _differs(temporal.floor_mod(span, temporal.DAY), sql.literal(0))
        return fail_if(result, [day], partial, f"{function} cannot move a DATE by part of a day; use to_timestamp")

    return sql.let_all([value, microseconds], by_whole_days)


@define("DATEADD", [STRING, NUMBER, _DAY_OR_MOMENT], counts_from=1, returns=_type_of_argument(2), can_fail=True)
def _add(context: ScalarContext, unit: Expr, count: Expr, value: Expr) -> Expr:
    def add(name: str, amount: Expr, start: Expr) -> Expr:
        if name in MONTHS_IN:
            return calendar.shift_date(
                context, "DATEADD", start, integer_arithmetic(context, amount, "*", MONTHS_IN[name]), True
            )
        if days := SECONDS_IN[name] // SECONDS_IN["day"]:
            return calendar.shift_date(context, "DATEADD", start, integer_arithmetic(context, amount, "*", days), False)
        # 2³¹ hours are within 64 bits of microseconds.
        span = integer_arithmetic(context, amount, "*", SECONDS_IN[name] * temporal.SECOND)
        return _add_microseconds(
            context, "DATEADD", start, span if is_literal(span) else sql.call(Op.CONVERT, INT64, span)
        )

    amount = whole_argument("DATEADD", count)
    return nanoseconds.keep(
        context, value, lambda start: dispatch_on_unit(context, "DATEADD", UNITS, unit, [amount, start], add)
    )


def _define_move(name: str, operator: type[Expr]) -> None:
    signed = partial(temporal.microsecond_arithmetic, operator, sql.literal(0))

    def move(context: ScalarContext, value: Expr, length: Expr) -> Expr:
        if intervals.has_months(length):
            months = signed(intervals.months_of(length))
            value = nanoseconds.keep(context, value, lambda day: calendar.shift_date(context, name, day, months, True))
        exact = temporal.exact_part(length)
        return _add_microseconds(context, name, value, exact if operator is exp.Add else signed(exact))

    @define(name, [_DAY_OR_MOMENT, DURATION], returns=_type_of_argument(0), can_fail=True)
    def lower(context: ScalarContext, value: Expr, length: Expr) -> Expr:
        by = partial(move, context, value)
        return sql.let(length, by) if intervals.has_months(length) else by(length)


_define_move("DATE_ADD", exp.Add)
_define_move("DATE_SUB", exp.Sub)


@define("ADD_MONTHS", [_DAY_OR_MOMENT, NUMBER], counts_from=1, returns=_type_of_argument(0), can_fail=True)
def _add_months(context: ScalarContext, value: Expr, count: Expr) -> Expr:
    def keep_month_end(start: Expr, result: Expr) -> Expr:
        at_end = calendar.add_days(result, calendar.days_between(result, calendar.last_day(result)))
        is_inside = _differs(calendar.days_between(start, calendar.last_day(start)), sql.literal(0))
        if isinstance(is_inside, bool):
            return result if is_inside else at_end
        return sql.case(type_of(result), [(is_inside, result)], at_end)

    def add(start: Expr) -> Expr:
        result = calendar.shift_date(context, "ADD_MONTHS", start, whole_argument("ADD_MONTHS", count), True)
        return sql.let(result, lambda bound: keep_month_end(start, bound))

    return nanoseconds.keep(context, value, lambda start: sql.let(start, add))


FAMILY.alias("LAST_DAY", "EOMONTH")
FAMILY.alias("MAKE_DATE", "DATEFROMPARTS")
FAMILY.alias("DATEADD", "TIMESTAMPADD")
