"""Temporal arithmetic, done in whole microseconds, and parsing of temporal and BOOLEAN text."""

from __future__ import annotations

import contextlib
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

from sqlglot import exp

from relix.algebra.types import BOOLEAN, DURATION, NUMBER, TIME, ScalarType
from relix.algebra.values import parse_value
from relix.lowering.representation import default_physical_type, language_type
from relix.lowering.scalar_context import ScalarContext
from relix.lowering.scalars import numbers
from relix.lowering.scalars.display import quote_value
from relix.lowering.scalars.guards import fail_if
from relix_dialects import portable as sql
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, constant_of, is_literal, type_of
from relix_dialects.types import INT64, Exact, Plain, ValueType

SECOND = 1_000_000
DAY = 86_400 * SECOND
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def try_parse(text: Expr, type_: ScalarType) -> Expr:
    """Parses text as a BOOLEAN, or a type with a text form; NULL where it is none."""
    if not is_literal(text):
        return sql.call(Op.PARSE_TEXT, default_physical_type(type_), text)
    if type_ is BOOLEAN:
        truth = {"true": True, "false": False}.get(constant_of(text).strip(" ").lower())
        return sql.null(Plain.BOOLEAN) if truth is None else sql.literal(truth)
    with contextlib.suppress(ValueError):
        return sql.literal(parse_value(type_, constant_of(text)))
    return sql.null(default_physical_type(type_))


def require_parsed(value: Expr, text: Expr, problem: str) -> Expr:
    """`value`, which was read from `text`; an error where it could not be."""
    if is_literal(value):
        return value
    type_ = type_of(value)
    return sql.coalesce(type_, value, fail_if(sql.null(type_), [text], True, f"{problem}: ", quote_value(text)))


def parse_as(text: Expr, type_: ScalarType, problem: str) -> Expr:
    return sql.let(text, lambda bound: require_parsed(try_parse(bound, type_), bound, problem))


def microseconds(value: Expr) -> Expr:
    if not is_literal(value):
        return sql.call(Op.MICROSECONDS, INT64, value)
    constant = constant_of(value)
    if isinstance(constant, time):
        constant = datetime.combine(_EPOCH, constant, UTC)
    elif type(constant) is date:
        constant = datetime.combine(constant, time(), UTC)
    length = constant if isinstance(constant, timedelta) else constant - _EPOCH
    return sql.literal(length // timedelta(microseconds=1))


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
        return from_microseconds(sql.call(Op.CONVERT, Exact(19, integer=True), count), Plain.DURATION)
    count = microsecond_arithmetic(exp.Add if operator == "+" else exp.Sub, a, b)
    return from_microseconds(floor_mod(count, DAY) if result is TIME else count, default_physical_type(result))
