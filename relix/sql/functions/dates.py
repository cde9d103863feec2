"""SQL's functions of dates, times and intervals. The session's time zone is UTC."""

from __future__ import annotations

import re
from datetime import date, timedelta
from decimal import Decimal
from functools import partial

from relix.algebra.scalars import Arithmetic, Call, Literal, Scalar, constant
from relix.algebra.types import ANY, DATE, DURATION, NUMBER, TIME, TIMESTAMP, TIMESTAMPTZ
from relix.sql.functions.family import Family
from relix.sql.parsing import unsupported
from relix.sql.scalars.casts import cast_to, coerce, interval_of, without_offset
from relix.sql.scalars.operators import arithmetic
from relix.sql.scalars.typed import (
    as_double,
    call,
    repeatable,
    require_text,
    text_of,
    type_of,
    value_of,
    whole_number_of,
)

FAMILY = Family()

_SPELLINGS = {
    "year": "years yr yrs y",
    "quarter": "quarters",
    "month": "months mon mons",
    "week": "weeks w weekofyear",
    "day": "days d dayofmonth",
    "hour": "hours hr hrs h",
    "minute": "minutes min mins m",
    "second": "seconds sec secs s",
    "millisecond": "milliseconds ms msec msecs",
    "microsecond": "microseconds us usec usecs",
    "dow": "dayofweek weekday",
    "doy": "dayofyear",
    "decade": "decades",
    **dict.fromkeys(("isodow", "isoyear", "epoch", "yearweek"), ""),
}
_PARTS = {spelling: part for part, others in _SPELLINGS.items() for spelling in (part, *others.split())}
_CALENDAR_UNITS = ("year", "quarter", "month", "week", "day")
_CLOCK_UNITS = ("hour", "minute", "second")
_MICROSECONDS_IN = {"millisecond": 1000, "microsecond": 1}
_SECONDS_IN = {"day": 86_400, "hour": 3600, "minute": 60, "second": 1}

FAMILY.define("now", "current_timestamp", "get_current_timestamp", "transaction_timestamp")(lambda: call("NOW"))
FAMILY.define("current_date", "today")(lambda: call("CURRENT_DATE"))
FAMILY.define("date")(lambda value: cast_to(value, DATE))
FAMILY.define("last_day")(lambda value: call("LAST_DAY", _moment(value)))
FAMILY.define("date_add")(lambda value, by: arithmetic(value, "+", by))
FAMILY.define("dayname")(lambda value: call("TO_CHAR", _moment(value), "FMDay"))
FAMILY.define("monthname")(lambda value: call("TO_CHAR", _moment(value), "FMMonth"))
FAMILY.define("to_timestamp")(lambda seconds: call("to_timestamp", call("Round", seconds, 6)))
FAMILY.same_as("MAKE_DATE", "make_date", arity=3)


def _moment(value: Scalar) -> Scalar:
    """A constant text is a timestamp, as is one that a schema-on-read source holds."""
    if text_of(value) is not None:
        return cast_to(value, TIMESTAMP)
    return cast_to(value, TIMESTAMP) if type_of(value) is ANY else without_offset(value)


def _part_named(name: Scalar, function: str, legal: tuple[str, ...] = tuple(_SPELLINGS)) -> str:
    written = require_text(name, f"a part in {function}")
    if (part := _PARTS.get(written.lower())) not in legal:
        raise unsupported(f"the part '{written}' in {function}", hint=f"it takes {', '.join(legal)}")
    return str(part)


@FAMILY.define("date_part", "datepart")
def date_part(name: Scalar, value: Scalar) -> Scalar:
    part, value = _part_named(name, "date_part"), _moment(value)
    if type_of(value) is DURATION:
        return _interval_part(part, value)
    if part == "epoch":
        return as_double(call("EPOCH", value))
    if part in _MICROSECONDS_IN:
        seconds = Arithmetic(call("EPOCH", repeatable(value)), "-", call("FLOOR", call("EPOCH", value)))
        whole = Arithmetic(seconds, "+", date_part(Literal("second"), value))
        return call("FLOOR", Arithmetic(whole, "*", constant(10**6 // _MICROSECONDS_IN[part])))
    if part == "decade":
        return call("QUOTIENT", call("YEAR", value), 10)
    if part == "yearweek":
        return Arithmetic(Arithmetic(call("ISOYEAR", repeatable(value)), "*", constant(100)), "+", call("WEEK", value))
    return call(part.upper(), coerce(value, TIMESTAMP) if part in _CLOCK_UNITS else value)


def _interval_part(part: str, value: Scalar) -> Scalar:
    """SQL keeps an interval's days apart from its hours, and Relix does not. They agree for a difference or an age."""
    is_age = isinstance(value, Call) and value.parts == ("AGE",)
    is_difference = isinstance(value, Arithmetic) and type_of(value.left) is type_of(value.right) is TIMESTAMP
    months = call("SQL_MONTHS", repeatable(value))
    if part in ("year", "month"):
        return call("QUOTIENT" if part == "year" else "Mod", months, 12)
    if part == "epoch":
        # SQL's year has a quarter of a day more than its 365, and Relix's has 12 months of 30.
        more = Arithmetic(call("QUOTIENT", months, 12), "*", constant(int(5.25 * 86_400)))
        return as_double(call("EPOCH", value) if is_difference else Arithmetic(call("EPOCH", value), "+", more))
    if part not in _SECONDS_IN or not (is_age or is_difference or part in ("minute", "second")):
        raise unsupported(f"the {part} of an interval that is not a difference of timestamps", hint="use its epoch")
    seconds = Arithmetic(call("EPOCH", value), "-", Arithmetic(months, "*", constant(30 * 86_400)))
    count = call("QUOTIENT", call("TRUNC", seconds), _SECONDS_IN[part])
    return count if part == "day" else call("Mod", count, 24 if part == "hour" else 60)


for _name in (
    *(*_CALENDAR_UNITS, *_CLOCK_UNITS, *_MICROSECONDS_IN, "decade", "epoch", "isodow", "isoyear", "yearweek"),
    *("dayofmonth", "dayofweek", "dayofyear", "weekday", "weekofyear"),
):
    FAMILY.define(_name)(partial(date_part, Literal(_name)))


@FAMILY.define("date_trunc", "datetrunc")
def _truncate(name: Scalar, value: Scalar) -> Scalar:
    unit = _part_named(name, "date_trunc", (*_CALENDAR_UNITS, *_CLOCK_UNITS, "microsecond"))
    return call("DATE_TRUNC", unit, coerce(_moment(value), TIMESTAMP))


@FAMILY.define("date_diff", "datediff")
def _difference(name: Scalar, start: Scalar, end: Scalar) -> Scalar:
    unit = _part_named(name, "date_diff", (*_CALENDAR_UNITS, *_CLOCK_UNITS, *_MICROSECONDS_IN))
    start, end = _moment(start), _moment(end)
    if unit == "week":
        return call("QUOTIENT", call("DATEDIFF", "day", start, end), 7)
    if unit in _MICROSECONDS_IN:
        return Arithmetic(_count_since_1970(unit, end), "-", _count_since_1970(unit, start))
    return call("DATEDIFF", unit, start, end)


def _count_since_1970(unit: str, value: Scalar) -> Scalar:
    return call("FLOOR", Arithmetic(call("EPOCH", value), "*", constant(10**6 // _MICROSECONDS_IN[unit])))


@FAMILY.define("epoch_ms")
def _milliseconds(value: Scalar) -> Scalar:
    if type_of(value) is NUMBER:
        return call("to_timestamp", Arithmetic(value, "*", constant(Decimal("0.001"))))
    if type_of(value) not in (DATE, TIMESTAMP, TIMESTAMPTZ):
        raise unsupported("epoch_ms of this type", hint="cast it to BIGINT or TIMESTAMP")
    return _count_since_1970("millisecond", value)


@FAMILY.define("make_timestamp")
def _make_timestamp(year: Scalar, month: Scalar, day: Scalar, hour: Scalar, minute: Scalar, second: Scalar) -> Scalar:
    result: Scalar = call("MAKE_DATE", year, month, day)
    for count, length in ((hour, 3600), (minute, 60), (second, 1)):
        result = Arithmetic(result, "+", Arithmetic(Literal(timedelta(seconds=length)), "*", count))
    return result


@FAMILY.define("age")
def _age(first: Scalar, second: Scalar | None = None) -> Scalar:
    ends = (first, second) if second else (call("CURRENT_DATE"), first)
    return call("AGE", *(coerce(_moment(each), TIMESTAMP) for each in ends))


def interval(unit: str, count: Scalar) -> Scalar:
    """`INTERVAL count unit`. Only seconds keep a fraction."""
    part = _part_named(Literal(unit), "INTERVAL", (*_CALENDAR_UNITS, *_CLOCK_UNITS, *_MICROSECONDS_IN))
    count = coerce(count, NUMBER)
    if part in _MICROSECONDS_IN:
        one: Scalar = Literal(timedelta(microseconds=_MICROSECONDS_IN[part]))
    elif (known := whole_number_of(count)) is not None:
        return interval_of(f"{known} {part}")
    else:
        one = interval_of(f"1 {part}")
    return Arithmetic(one, "*", count if part in ("second", "millisecond") else call("TRUNC", count))


for _name in (*_CALENDAR_UNITS, *_CLOCK_UNITS, *_MICROSECONDS_IN):
    FAMILY.define(f"to_{_name}s")(partial(interval, _name))


@FAMILY.define("time_bucket")
def _bucket(width: Scalar, value: Scalar) -> Scalar:
    """Buckets are counted from a Monday."""
    length, value = value_of(coerce(width, DURATION)), _moment(value)
    if not (isinstance(length, Literal) and isinstance(length.value, timedelta) and length.value > timedelta()):
        raise unsupported("this width in time_bucket", hint="give a constant without months, or use date_trunc")
    size = constant(Decimal(length.value // timedelta(microseconds=1)) / 10**6)
    since = Arithmetic(
        call("EPOCH", repeatable(value)), "-", constant((date(2000, 1, 3) - date(1970, 1, 1)).days * 86_400)
    )
    past = call("Mod", Arithmetic(call("Mod", since, size), "+", size), size)
    start = call("to_timestamp", Arithmetic(call("EPOCH", value), "-", past))
    return cast_to(start, DATE) if type_of(value) is DATE else start


def _format(written: Scalar, function: str) -> str:
    text = require_text(written, f"a format in {function}")
    if wrong := next((each for each in re.findall("%-?.?", text) if each[-1] in "zZn"), None):
        raise unsupported(f"{wrong} in the format of {function}")
    return text


@FAMILY.define("strftime")
def _format_moment(value: Scalar, format: Scalar) -> Scalar:
    if "%" in (text_of(value) or "") and type_of(format) in (DATE, TIMESTAMP):
        value, format = format, value
    return call("STRFTIME", coerce(_moment(value), TIMESTAMP), _format(format, "strftime"))


FAMILY.define("strptime")(lambda text, format: call("STRPTIME", text, _format(format, "strptime")))
FAMILY.define("try_strptime")(lambda text, format: call("TRY_STRPTIME", text, _format(format, "try_strptime")))


def at_time_zone(value: Scalar, zone: Scalar, is_instant: bool) -> Scalar:
    """An instant gives what a clock in the zone shows, and a clock's reading gives its instant."""
    if type_of(value) is TIME:
        raise unsupported("AT TIME ZONE of a time")
    value = coerce(_moment(value), TIMESTAMP)
    return call("TIMEZONE", zone, value) if is_instant else call("to_timestamp", call("FROM_TZ", value, zone))
