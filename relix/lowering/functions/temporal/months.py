"""Functions that make a DURATION with calendar months."""

from __future__ import annotations

from functools import partial

from sqlglot import exp

from relix.algebra.intervals import read_interval
from relix.algebra.types import DATE, DURATION, STRING, TIMESTAMP
from relix.lowering.functions.family import Family
from relix.lowering.scalar_context import ScalarContext
from relix.lowering.scalars.times import calendar, intervals, temporal
from relix.lowering.scalars.times.calendar import field, integer_arithmetic
from relix.lowering.scalars.times.temporal import DAY, floor_mod, microsecond_arithmetic, microseconds
from relix_dialects import portable as sql
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, constant_of, is_literal, type_of
from relix_dialects.types import INT64, Plain

FAMILY = Family("datetime")


def try_duration(text: Expr) -> Expr:
    """Text in the ISO form or an INTERVAL's as a DURATION, which may have months; NULL where it is neither."""
    if not is_literal(text):
        return sql.call(Op.PARSE_TEXT, Plain.DURATION_MONTHS, text)
    try:
        return intervals.constant(read_interval(constant_of(text)))
    except ValueError:
        return sql.null(Plain.DURATION)


@FAMILY.define("to_duration", [(STRING, DURATION)], returns=DURATION, can_fail=True)
def _to_duration(context: ScalarContext, value: Expr) -> Expr:
    if type_of(value) is not Plain.STRING:
        return value
    return sql.let(value, lambda text: temporal.require_parsed(try_duration(text), text, "to_duration cannot read"))


@FAMILY.define("AGE", [(DATE, TIMESTAMP), (DATE, TIMESTAMP)], returns=DURATION, can_fail=True)
def _age(context: ScalarContext, *ends: Expr) -> Expr:
    def signed(end: Expr, start: Expr) -> Expr:
        is_earlier = sql.binary_predicate(exp.LT, microseconds(end), microseconds(start))
        backwards = _subtract_fields(context, start, end, -1)
        return sql.case(Plain.DURATION_MONTHS, [(is_earlier, backwards)], _subtract_fields(context, end, start, 1))

    return sql.let_all(ends, signed)


def _subtract_fields(context: ScalarContext, later: Expr, earlier: Expr, sign: int) -> Expr:
    """`sign` times the difference. A borrowed month has the days of the earlier one's month."""
    whole = partial(integer_arithmetic, context)
    months = whole(calendar.month_number(context, later), "-", calendar.month_number(context, earlier))
    clocks = microsecond_arithmetic(exp.Sub, *(floor_mod(microseconds(each), DAY) for each in (later, earlier)))
    days = whole(field(Op.DAY, later), "-", field(Op.DAY, earlier), "*", DAY)

    def borrow(rest: Expr) -> Expr:
        month = whole(field(Op.DAY, calendar.last_day(earlier)), "*", DAY)
        borrowed = intervals.with_months(whole(months, "-", 1, "*", sign), whole(rest, "+", month, "*", sign))
        plain = intervals.with_months(whole(months, "*", sign), whole(rest, "*", sign))
        is_short = sql.binary_predicate(exp.LT, rest, sql.literal(0))
        return sql.case(Plain.DURATION_MONTHS, [(is_short, borrowed)], plain)

    return sql.let(sql.binary(exp.Add, INT64, days, clocks), borrow)
