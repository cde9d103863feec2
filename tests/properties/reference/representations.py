"""Expressions that pass through a sized number, months, an offset, nanoseconds, an infinity or a collation.

Each takes and gives values of the ordinary types, which every backend can store.
"""

import re
from datetime import datetime, timedelta, timezone
from fractions import Fraction
from zoneinfo import ZoneInfo

from tests.properties.reference.calendar import months_later
from tests.properties.reference.expressions import Expression
from tests.properties.reference.values import (
    BOOLEAN,
    NUMBER,
    TIMESTAMP,
    RunError,
    UndeterminedError,
    display,
    instant_of,
    rounded,
)


def _of(operand, text, type_, function):
    def compute(row):
        try:
            return None if (value := operand(row)) is None else function(value)
        except OverflowError:
            raise UndeterminedError("beyond the calendar") from None

    called = re.match(r"(\w+)\(", text) if type_ == NUMBER else None
    return Expression(text, type_, compute, called and called[1], is_test=type_ == BOOLEAN)


def cast_to_decimal(number, precision, scale, strict):
    def cast(value):
        if isinstance(value, float):
            raise UndeterminedError("a double's last digit")
        if abs(result := rounded(value, scale)) < 10 ** (precision - scale):
            return result
        if strict:
            raise RunError("it does not fit")
        return None

    return _of(number, f"{'CAST' if strict else 'TRY_CAST'}({number} AS DECIMAL({precision}, {scale}))", NUMBER, cast)


def plus_months(day, months, hours):
    text = f"({day} + DURATION 'P{months}MT{hours}H')"
    return _of(day, text, TIMESTAMP, lambda value: months_later(instant_of(value), months) + timedelta(hours=hours))


def hour_in_zone(moment, zone):
    def hour(value):
        if not 1970 <= value.year < 2037:
            raise UndeterminedError("the two sets of rules may differ")
        return Fraction(value.astimezone(ZoneInfo(zone)).hour)

    return _of(moment, f"HOUR(to_timestamptz({moment}) AT TIME ZONE '{zone}')", NUMBER, hour)


def before_offset_constant(moment, bound: datetime):
    text = bound.astimezone(timezone(-timedelta(hours=3, minutes=30))).isoformat()
    return _of(moment, f"{moment} < TIMESTAMPTZ '{text}'", BOOLEAN, lambda value: value < bound)


def before_next_nanosecond(moment, bound: datetime):
    text = bound.replace(tzinfo=None).isoformat(timespec="microseconds")
    return _of(moment, f"{moment} < TIMESTAMP '{text}001Z'", BOOLEAN, lambda value: value <= bound)


def before_infinity(day):
    return _of(day, f"{day} < {day.type} 'infinity'", BOOLEAN, lambda value: True)


def equal_ignoring_case(text, word):
    def is_equal(value):
        if not value.isascii():
            raise UndeterminedError("only ASCII's cases are modelled")
        return value.lower() == word.lower()

    return _of(text, f"{text} COLLATE NOCASE = '{display(word)}'", BOOLEAN, is_equal)
