"""The two types that DuckDB holds as an INTERVAL of several parts: a TIMESTAMPTZ, and a DURATION with months.

The parts of a value that is built in the same expression are taken from there, so a source that has neither type is
still sent `t + DURATION 'P1M'`, or a comparison with a TIMESTAMPTZ constant.
"""

from __future__ import annotations

from datetime import UTC, datetime, timedelta

from relix.lowering.representation import contains
from relix_dialects import portable as sql
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, is_literal, operation, type_of
from relix_dialects.temporal_values import CalendarDuration
from relix_dialects.types import INT32, INT64, Plain, exact

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_BUILDERS = (Op.WITH_MONTHS, Op.WITH_OFFSET)


def has_months(value: Expr) -> bool:
    return type_of(value) is Plain.DURATION_MONTHS


def has_offset(value: Expr) -> bool:
    return type_of(value) is Plain.TIMESTAMPTZ


def has_several_forms(value: Expr) -> bool:
    """Whether it is or holds either type, whose equal values may still differ."""
    return any(contains(type_of(value), each) for each in (Plain.TIMESTAMPTZ, Plain.DURATION_MONTHS))


def with_months(months: Expr, microseconds: Expr) -> Expr:
    return sql.call(Op.WITH_MONTHS, Plain.DURATION_MONTHS, months, microseconds)


def with_offset(microseconds: Expr, seconds: Expr) -> Expr:
    """The TIMESTAMPTZ of an instant and an offset."""
    return sql.call(Op.WITH_OFFSET, Plain.TIMESTAMPTZ, microseconds, seconds)


def constant(value: datetime | timedelta | CalendarDuration) -> Expr:
    """A TIMESTAMPTZ or a DURATION. Months and offsets are in no literal, as Python compares those by other rules."""
    if isinstance(value, CalendarDuration):
        return with_months(sql.literal(value.months), sql.literal(value.exact // _MICROSECOND))
    if isinstance(value, timedelta):
        return sql.literal(value)
    offset = (value.utcoffset() or timedelta()) // timedelta(seconds=1)
    return with_offset(sql.literal((value - _EPOCH) // _MICROSECOND), sql.literal(offset))


def is_constant(value: Expr) -> bool:
    return operation(value) in _BUILDERS and all(map(is_literal, value.expressions))


def months_of(duration: Expr) -> Expr:
    if not has_months(duration):
        return sql.literal(0)
    return _part(duration, 0) or sql.call(Op.MONTHS_PART, INT32, duration)


def microseconds_part(duration: Expr) -> Expr:
    """The microseconds that a duration with months has besides them."""
    return _part(duration, 1) or sql.call(Op.EXACT_PART, INT64, duration)


def instant_of(moment: Expr) -> Expr:
    """A TIMESTAMPTZ's microseconds since 1970."""
    return _part(moment, 0) or sql.call(Op.MICROSECONDS, INT64, moment)


def offset_of(moment: Expr) -> Expr:
    """A TIMESTAMPTZ's offset, in seconds."""
    return _part(moment, 1) or sql.call(Op.OFFSET_PART, exact(5), moment)


def _part(value: Expr, index: int) -> Expr | None:
    return value.expressions[index] if is_constant(value) else None
