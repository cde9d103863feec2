"""Temporal arithmetic, done in whole microseconds, and parsing of temporal and BOOLEAN text."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from functools import partial

from sqlglot import exp

from relix.algebra.types import BOOLEAN, DATE, DURATION, NUMBER, TIME, TIMESTAMP, TIMESTAMPTZ, ScalarType
from relix.algebra.values import parse_value
from relix.lowering.representation import default_physical_type, language_type
from relix.lowering.scalar_context import ScalarContext
from relix.lowering.scalars import nanoseconds, numbers
from relix.lowering.scalars.display import quote_value
from relix.lowering.scalars.guards import fail_if
from relix.lowering.scalars.times import intervals
from relix.lowering.scalars.times.calendar import shift_date
from relix_dialects import portable as sql
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, constant_of, is_literal, type_of
from relix_dialects.temporal_text import read_calendar_duration, read_timestamptz
from relix_dialects.temporal_values import Infinity
from relix_dialects.types import IN_NANOSECONDS, INT64, Exact, Plain, ValueType

SECOND = 1_000_000
DAY = 86_400 * SECOND
MONTH = 30 * DAY  # where one has to have a length
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def try_parse(text: Expr, type_: ScalarType, context: ScalarContext | None = None) -> Expr:
    """Parses text as a BOOLEAN, or a type with a text form; NULL where it is none.

    A column's nanoseconds are an error, after which the `context` of a second attempt finds them.
    """
    physical = default_physical_type(type_)
    if not is_literal(text):
        is_fine = context and physical in IN_NANOSECONDS and nanoseconds.occur_in_text(context, text)
        return sql.call(Op.PARSE_TEXT, IN_NANOSECONDS[physical] if is_fine else physical, text)
    if type_ in (DATE, TIMESTAMP) and constant_of(text) in map(str, Infinity):
        return sql.call(Op.INFINITE_TIME, physical, text)
    if type_ is BOOLEAN:
        truth = {"true": True, "false": False}.get(constant_of(text).strip(" ").lower())
        return sql.null(Plain.BOOLEAN) if truth is None else sql.literal(truth)
    with contextlib.suppress(ValueError):
        if type_ is TIMESTAMPTZ:
            return intervals.constant(read_timestamptz(constant_of(text)))
        if type_ is DURATION:
            return intervals.constant(read_calendar_duration(constant_of(text)))
        return sql.literal(parse_value(type_, constant_of(text)))
    return sql.null(default_physical_type(type_))


def is_parsed(value: Expr) -> bool:
    """Whether `try_parse` is known to have read its text, which was a constant."""
    return sql.operation(value) in (exp.Literal, Op.INFINITE_TIME) or intervals.is_constant(value)


def require_parsed(value: Expr, text: Expr, problem: str) -> Expr:
    """`value`, which was read from `text`; an error where it could not be."""
    if is_parsed(value):
        return value
    type_ = type_of(value)
    return sql.coalesce(type_, value, fail_if(sql.null(type_), [text], True, f"{problem}: ", quote_value(text)))


def parse_as(text: Expr, type_: ScalarType, problem: str) -> Expr:
    return sql.let(text, lambda bound: require_parsed(try_parse(bound, type_), bound, problem))


def exact_microseconds(context: ScalarContext, value: Expr) -> Expr:
    """As `microseconds`, with any nanoseconds as a fraction."""
    if not nanoseconds.is_in_nanoseconds(value):
        return microseconds(value)

    def with_fraction(bound: Expr) -> Expr:
        fraction = numbers.arithmetic(context, nanoseconds.nanosecond(bound), "*", sql.literal(Decimal("0.001")))
        return numbers.arithmetic(context, microseconds(nanoseconds.floor(bound)), "+", fraction)

    return sql.let(value, with_fraction)


def microseconds(value: Expr) -> Expr:
    """The count since 1970 or midnight, or a duration's length. Nanoseconds and an infinity are errors."""
    if intervals.has_offset(value):
        return intervals.instant_of(value)
    if intervals.has_months(value):
        return sql.let(value, _length_with_months)
    if not is_literal(value) or nanoseconds.is_in_nanoseconds(value):
        return sql.call(Op.MICROSECONDS, INT64, value)
    constant = constant_of(value)
    if isinstance(constant, time):
        constant = datetime.combine(_EPOCH, constant, UTC)
    elif type(constant) is date:
        constant = datetime.combine(constant, time(), UTC)
    length = constant if isinstance(constant, timedelta) else constant - _EPOCH
    return sql.literal(length // timedelta(microseconds=1))


def _length_with_months(duration: Expr) -> Expr:
    return microsecond_arithmetic(
        exp.Add, _times(intervals.months_of(duration), MONTH), intervals.microseconds_part(duration)
    )


def _times(count: Expr, factor: int) -> Expr:
    if is_literal(count):
        return sql.literal(int(constant_of(count)) * factor)
    return sql.binary(exp.Mul, INT64, sql.call(Op.CONVERT, INT64, count), sql.literal(factor))


def exact_part(duration: Expr) -> Expr:
    """A duration's microseconds, without its months."""
    return intervals.microseconds_part(duration) if intervals.has_months(duration) else microseconds(duration)


def as_instant(value: Expr) -> Expr:
    """A TIMESTAMPTZ as the TIMESTAMP that it equals. Any other value is unchanged."""
    return from_microseconds(microseconds(value), Plain.TIMESTAMP) if intervals.has_offset(value) else value


def clock_of(moment: Expr) -> Expr:
    """What a clock shows at a TIMESTAMPTZ's offset, as a TIMESTAMP. `moment` is used twice."""
    count = microsecond_arithmetic(exp.Add, microseconds(moment), _times(intervals.offset_of(moment), SECOND))
    return from_microseconds(count, Plain.TIMESTAMP)


def at_offset(clock: Expr, seconds: Expr) -> Expr:
    """The reverse of `clock_of`. `seconds` is used twice."""
    return intervals.with_offset(microsecond_arithmetic(exp.Sub, microseconds(clock), _times(seconds, SECOND)), seconds)


def on_clock(moment: Expr, move: Callable[[Expr], Expr]) -> Expr:
    """A TIMESTAMPTZ after a function of its clock reading."""
    return sql.let(moment, lambda bound: at_offset(move(clock_of(bound)), intervals.offset_of(bound)))


def from_microseconds(count: Expr, type_: ValueType) -> Expr:
    if is_literal(count):
        with contextlib.suppress(OverflowError):
            length = timedelta(microseconds=int(constant_of(count)))
            if type_ is Plain.DURATION:
                return sql.literal(length)
            moment = _EPOCH + length
            if type_ is Plain.TIME:
                return sql.literal(moment.time())
            return sql.literal(moment.date() if type_ is Plain.DATE else moment)
    return sql.call(Op.FROM_MICROSECONDS, type_, count)


def microsecond_arithmetic(operator: type[Expr], left: Expr, right: Expr) -> Expr:
    """The sum or difference of two counts of microseconds. Past 64 bits it would be no time anyway."""
    if is_literal(left) and is_literal(right):
        a, b = int(constant_of(left)), int(constant_of(right))
        return sql.literal(a + b if operator is exp.Add else a - b)
    return sql.binary(operator, INT64, left, right)


def floor_mod(count: Expr, period: int) -> Expr:
    """A count modulo `period`, which is not negative before 1970 either."""
    if is_literal(count):
        return sql.literal(int(constant_of(count)) % period)
    length = sql.literal(period)
    rest = sql.call(Op.REMAINDER, INT64, count, length)
    return sql.call(Op.REMAINDER, INT64, microsecond_arithmetic(exp.Add, rest, length), length)


def arithmetic(context: ScalarContext, left: Expr, operator: str, right: Expr, result: ScalarType) -> Expr:
    """One of the legal pairings that involve time."""
    if result is not DURATION and operator == "+" and language_type(type_of(left)) is DURATION:
        left, right = (right, left) if result is TIMESTAMPTZ or intervals.has_months(left) else (left, right)
    if result is TIMESTAMPTZ:
        return on_clock(left, lambda clock: arithmetic(context, clock, operator, right, TIMESTAMP))
    if result is not NUMBER and (intervals.has_months(left) or intervals.has_months(right)):
        return sql.let(left, lambda a: sql.let(right, lambda b: _month_arithmetic(context, a, operator, b, result)))
    if result in (TIME, TIMESTAMP) and nanoseconds.is_in_nanoseconds(left):
        return nanoseconds.keep(context, left, lambda start: arithmetic(context, start, operator, right, result))
    if result in (TIME, TIMESTAMP) and nanoseconds.is_in_nanoseconds(right):
        return arithmetic(context, right, operator, left, result)
    if nanoseconds.is_in_nanoseconds(left) or nanoseconds.is_in_nanoseconds(right):
        return sql.let_all([left, right], partial(_difference_of_nanoseconds, context))
    a, b = (each if language_type(type_of(each)) is NUMBER else microseconds(each) for each in (left, right))
    if result is NUMBER:
        return numbers.divide(context, a, b)
    if operator in "*/":
        assert result is DURATION
        if operator == "/" and type_of(b) is not Plain.FLOAT:
            # A quotient is rounded at its tenth place. Scaled so, that place is the microsecond, and rounds only once.
            unit = sql.literal(10**numbers.QUOTIENT_PLACES)
            scaled = numbers.arithmetic(context, a, "*", sql.literal(Decimal(1).scaleb(-numbers.QUOTIENT_PLACES)))
            a, operator, b = numbers.divide(context, scaled, b), "*", unit
        count = numbers.round_number(numbers.arithmetic(context, a, operator, b), 0)
        may_overflow = not sql.facts(count).constant and not (
            isinstance(own := type_of(count), Exact) and own.whole < 19
        )
        within = sql.call(Op.CONVERT, Exact(19, integer=True), count, **({"can_fail": True} if may_overflow else {}))
        return from_microseconds(within, Plain.DURATION)
    count = microsecond_arithmetic(exp.Add if operator == "+" else exp.Sub, a, b)
    return from_microseconds(floor_mod(count, DAY) if result is TIME else count, default_physical_type(result))


def _month_arithmetic(context: ScalarContext, left: Expr, operator: str, right: Expr, result: ScalarType) -> Expr:
    """Months are applied first and by themselves. A fraction of one becomes 30 times as many days."""
    if operator in "*/":
        length, factor = (left, right) if intervals.has_months(left) else (right, left)
        scaled = arithmetic(context, from_microseconds(microseconds(length), Plain.DURATION), operator, factor, result)
        months = intervals.months_of(length)
        count = (
            numbers.divide(context, months, factor)
            if operator == "/"
            else numbers.arithmetic(context, months, "*", factor)
        )
        return sql.let(
            sql.call(Op.CONVERT, INT64, numbers.to_whole(Op.TRUNC, count)),
            lambda n: intervals.with_months(n, microsecond_arithmetic(exp.Sub, microseconds(scaled), _times(n, MONTH))),
        )
    combine = partial(microsecond_arithmetic, exp.Add if operator == "+" else exp.Sub)
    if result is DURATION:
        months = combine(intervals.months_of(left), intervals.months_of(right))
        return intervals.with_months(months, combine(exact_part(left), exact_part(right)))
    if result is TIMESTAMP:
        months = combine(sql.literal(0), intervals.months_of(right))
        left = nanoseconds.keep(context, left, lambda start: shift_date(context, context.quote(), start, months, True))
    return arithmetic(context, left, operator, from_microseconds(exact_part(right), Plain.DURATION), result)


def _difference_of_nanoseconds(context: ScalarContext, end: Expr, start: Expr) -> Expr:
    ends = [each for each in (end, start) if nanoseconds.is_in_nanoseconds(each)]
    first, second, *_ = *map(nanoseconds.nanosecond, ends), sql.literal(0)
    whole = arithmetic(context, nanoseconds.floor(end), "-", nanoseconds.floor(start), DURATION)
    problem = f"{context.quote()} has nanoseconds, which a DURATION cannot hold; EPOCH(a) - EPOCH(b) is exact"
    return fail_if(whole, [end, start], sql.binary_predicate(exp.NEQ, first, second), problem)
