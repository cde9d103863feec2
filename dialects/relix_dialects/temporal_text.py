"""The language's text for dates and times: its regular expressions, and reading and showing it in Python.

The expressions are in the syntax that Python, RE2, Java and PCRE share. Few have groups, and they say so.
"""

from __future__ import annotations

import re
from datetime import UTC, date, datetime, time, timedelta, timezone
from fractions import Fraction

from relix_dialects.temporal_values import (
    NANOSECOND_RANGE,
    NANOSECOND_YEARS,
    CalendarDuration,
    nanosecond_of,
    with_nanoseconds,
)

DATE = "[0-9]{4}-[0-9]{2}-[0-9]{2}"
SIXTY = "[0-5][0-9]"
MINUTE = f"(?:[01][0-9]|2[0-3]):{SIXTY}"
TIME = rf"{MINUTE}(?::{SIXTY}(?:\.[0-9]{{1,9}})?)?"
OFFSET = f"(?:Z|[+-]{MINUTE})"
TIMESTAMP = f"{DATE}T{TIME}{OFFSET}?"
# The start of a fraction of a second that microseconds cannot hold.
NANOSECONDS = "[0-9]{6}0{0,2}[1-9]"
AMOUNT = "[+-]?[0-9]+"
# Its groups are the offset's sign, hours and minutes. It takes the forms that databases print, and no nanoseconds.
TIMESTAMPTZ = (
    rf"{DATE}[T ]{MINUTE}(?::{SIXTY}(?:\.[0-9]{{1,6}}0{{0,3}})?)? ?(?:Z|([+-])([01][0-9]|2[0-3])(?::?({SIXTY}))?)?"
)
# In the error for a value with months, where none was expected. A second attempt then reads the column with them.
HAS_MONTHS = "has calendar months"


def iso_duration(months: str = "(?:0+Y)?(?:0+M)?") -> str:
    """An ISO duration, to be matched ignoring case. It also matches one that ends in `P` or `T`, which is none.

    Its groups are the sign, those of `months`, the weeks, days, hours and minutes, and the seconds to six places.
    """
    seconds = rf"({AMOUNT}(?:\.[0-9]{{1,6}})?)0{{0,3}}"
    return f"([+-]?)P{months}(?:({AMOUNT})W)?(?:({AMOUNT})D)?(?:T(?:({AMOUNT})H)?(?:({AMOUNT})M)?(?:{seconds}S)?)?"


_DURATION = re.compile(iso_duration(f"(?:({AMOUNT})Y)?(?:({AMOUNT})M)?") + "(?<![PT])", re.IGNORECASE)


def _check_form(text: str, pattern: str, form: str) -> str:
    if not re.fullmatch(pattern, text):
        raise ValueError(f"write it as {form}")
    return text


def read_date(text: str) -> date:
    return date.fromisoformat(_check_form(text, DATE, "yyyy-mm-dd"))


def nanosecond_in(text: str) -> int:
    """The seventh to ninth digits of a time's fraction."""
    found = re.search(r"[.,][0-9]{6}([0-9]{1,3})", text)
    return int(found[1].ljust(3, "0")) if found else 0


def read_time(text: str) -> time:
    clock = time.fromisoformat(_check_form(text, TIME, "hh:mm or hh:mm:ss"))
    return with_nanoseconds(clock, nanosecond_in(text))


def read_timestamp(text: str) -> datetime:
    moment = datetime.fromisoformat(_check_form(text, TIMESTAMP, "yyyy-mm-ddThh:mm:ssZ"))
    return in_utc(with_nanoseconds(moment, nanosecond_in(text)))


def in_utc(moment: datetime) -> datetime:
    """A TIMESTAMP's value. A moment without a zone is in UTC. Raises ValueError with the reason if there is none."""
    try:
        moment = moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except OverflowError:
        raise ValueError("it is out of range") from None
    if nanosecond_of(moment) and not NANOSECOND_RANGE[0] <= moment <= NANOSECOND_RANGE[1]:
        raise ValueError(NANOSECOND_YEARS)
    return moment


def read_timestamptz(text: str) -> datetime:
    if not (found := re.fullmatch(TIMESTAMPTZ, text)):
        raise ValueError("write it as yyyy-mm-ddThh:mm:ss+hh:mm, to the microsecond at most")
    offset = timedelta(hours=int(found[2] or 0), minutes=int(found[3] or 0)) * (-1 if found[1] == "-" else 1)
    clock = text[: found.start(1)] if found[1] else text
    return datetime.fromisoformat(clock.rstrip(" Z")).replace(tzinfo=fixed_offset(offset))


def fixed_offset(offset: timedelta) -> timezone:
    """The zone of a TIMESTAMPTZ. It has a name, so that even at offset 0 it is not `UTC`, which marks a TIMESTAMP."""
    return timezone(offset, str(timezone(offset)))


def split_region(text: str) -> tuple[str, str | None]:
    """The clock reading and the region of `2024-03-01T09:00:00[Asia/Tokyo]`. Any other text has no region."""
    found = re.fullmatch(rf"({DATE}T{TIME})\[(.+)\]", text)
    return (found[1], found[2]) if found else (text, None)


def read_calendar_duration(text: str) -> timedelta | CalendarDuration:
    parts = _DURATION.fullmatch(text)
    if not parts:
        raise ValueError("write it like PT90M or P1DT2H, to the microsecond at most")
    years, months, weeks, days, hours, minutes, seconds = (Fraction(part or 0) for part in parts.groups()[1:])
    seconds += (((weeks * 7 + days) * 24 + hours) * 60 + minutes) * 60
    sign = -1 if parts[1] == "-" else 1
    return make_duration(sign * int(years * 12 + months), sign * seconds)


def read_duration(text: str) -> timedelta:
    if isinstance(length := read_calendar_duration(text), CalendarDuration):
        raise ValueError(f"it {HAS_MONTHS}, and an exact length is needed")
    return length


def make_duration(months: int, seconds: Fraction) -> timedelta | CalendarDuration:
    """The duration of these parts. Raises ValueError with the reason if there is none."""
    if (seconds * 1_000_000).denominator > 1:
        raise ValueError("a duration goes down to the microsecond")
    try:
        exact = timedelta(microseconds=int(seconds * 1_000_000))
    except OverflowError:
        raise ValueError("it is out of range") from None
    if abs(months) >= 2**31:
        raise ValueError("it is out of range")
    return CalendarDuration(months, exact) if months else exact


def _show_clock(value: time) -> str:
    if nanosecond_of(value):
        return value.isoformat()
    if not value.microsecond:
        return value.isoformat("seconds")
    return value.isoformat("microseconds" if value.microsecond % 1000 else "milliseconds")


def show_time(value: time) -> str:
    has_seconds = value.second or value.microsecond or nanosecond_of(value)
    return _show_clock(value) if has_seconds else value.isoformat("minutes")


def show_timestamptz(value: datetime) -> str:
    clock = value.replace(tzinfo=None).isoformat()
    offset = value.isoformat().removeprefix(clock) if value.utcoffset() else "Z"
    return (clock.rstrip("0") if value.microsecond else clock) + offset


def show_timestamp(value: datetime) -> str:
    if isinstance(value.tzinfo, timezone) and value.tzinfo is not UTC:
        return show_timestamptz(value)
    return f"{value.date().isoformat()}T{_show_clock(value.time())}Z"


def show_duration(value: timedelta | CalendarDuration) -> str:
    if isinstance(value, CalendarDuration):
        counts = zip(divmod(abs(value.months), 12), "YM", strict=True)
        months = "".join(f"{'-' * (value.months < 0)}{count}{unit}" for count, unit in counts if count)
        return f"P{months}" + (show_duration(value.exact)[1:] if value.exact or not months else "")
    total = value // timedelta(microseconds=1)
    minutes, microseconds = divmod(abs(total), 60_000_000)
    seconds = "{}.{:06}".format(*divmod(microseconds, 1_000_000)).rstrip("0").rstrip(".")
    amounts, sign = (*map(str, divmod(minutes, 60)), seconds), "-" if total < 0 else ""
    parts = [f"{sign}{amount}{unit}" for amount, unit in zip(amounts, "HMS", strict=True) if amount != "0"]
    return "PT" + ("".join(parts) or "0S")
