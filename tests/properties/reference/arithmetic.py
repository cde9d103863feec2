"""`+ - * /` by the kinds of the operands."""

import operator
from fractions import Fraction

from tests.properties.reference.values import (
    BINARY,
    DATE,
    DURATION,
    MICROSECOND,
    NUMBER,
    STRING,
    TEMPORAL,
    TIME,
    TIMESTAMP,
    RunError,
    UndeterminedError,
    instant_of,
    kind,
    rounded,
    seconds_of,
    spelled,
)


def quotient(dividend, divisor):
    if not divisor:
        raise RunError("division by zero")
    return rounded(Fraction(dividend) / divisor, 10)


def _scaled(span, factor):
    microseconds = span // MICROSECOND * factor
    if microseconds.denominator == 2:
        raise UndeterminedError("two microseconds are equally near")
    return round(microseconds) * MICROSECOND


def _divided(span, divisor):
    if not divisor:
        raise RunError("division by zero")
    return _scaled(span, 1 / divisor)


# (left, operator, right) → the result's type, and how to compute it
OPERATIONS = {
    (NUMBER, "+", NUMBER): (NUMBER, operator.add),
    (NUMBER, "-", NUMBER): (NUMBER, operator.sub),
    (NUMBER, "*", NUMBER): (NUMBER, operator.mul),
    (NUMBER, "/", NUMBER): (NUMBER, quotient),
    (BINARY, "+", BINARY): (BINARY, operator.add),
    (STRING, "+", STRING): (STRING, operator.add),
    (TIMESTAMP, "-", TIMESTAMP): (DURATION, operator.sub),
    (DATE, "-", DATE): (DURATION, operator.sub),
    (TIMESTAMP, "+", DURATION): (TIMESTAMP, operator.add),
    (DURATION, "+", TIMESTAMP): (TIMESTAMP, operator.add),
    (TIMESTAMP, "-", DURATION): (TIMESTAMP, operator.sub),
    (DATE, "+", DURATION): (TIMESTAMP, lambda day, span: instant_of(day) + span),
    (DURATION, "+", DATE): (TIMESTAMP, lambda span, day: instant_of(day) + span),
    (DATE, "-", DURATION): (TIMESTAMP, lambda day, span: instant_of(day) - span),
    (TIME, "+", DURATION): (TIME, lambda clock, span: (instant_of(clock) + span).time()),
    (DURATION, "+", TIME): (TIME, lambda span, clock: (instant_of(clock) + span).time()),
    (TIME, "-", DURATION): (TIME, lambda clock, span: (instant_of(clock) - span).time()),
    (DURATION, "+", DURATION): (DURATION, operator.add),
    (DURATION, "-", DURATION): (DURATION, operator.sub),
    (DURATION, "*", NUMBER): (DURATION, _scaled),
    (NUMBER, "*", DURATION): (DURATION, lambda factor, span: _scaled(span, factor)),
    (DURATION, "/", NUMBER): (DURATION, _divided),
    (DURATION, "/", DURATION): (NUMBER, lambda left, right: quotient(seconds_of(left), seconds_of(right))),
}


def calculate(symbol, left, right):
    if left is None or right is None:
        return None
    if (kind(left), symbol, kind(right)) not in OPERATIONS:
        left, right = _as_temporal(left), _as_temporal(right)
    if (kind(left), symbol, kind(right)) not in OPERATIONS:
        raise RunError(f"{kind(left)} {symbol} {kind(right)}")
    try:
        result = OPERATIONS[kind(left), symbol, kind(right)][1](left, right)
    except OverflowError:
        raise UndeterminedError("beyond the calendar") from None
    if kind(result) == DURATION and abs(result.days) > 100_000:
        raise UndeterminedError("longer than a DURATION need be")
    return result


def _as_temporal(value):
    if kind(value) != STRING:
        return value
    reading = spelled(value)
    if reading is None or kind(reading) not in TEMPORAL:
        raise RunError(f"{value!r} spells no temporal value")
    return reading
