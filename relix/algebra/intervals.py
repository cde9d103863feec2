"""The units of time that the language names, and the text of an INTERVAL."""

from __future__ import annotations

import re
from datetime import timedelta
from fractions import Fraction

from relix_dialects.temporal_text import make_duration, read_calendar_duration
from relix_dialects.temporal_values import CalendarDuration

# The fields of EXTRACT. Each is also a function.
FIELDS = (
    *("YEAR", "MONTH", "DAY", "HOUR", "MINUTE", "SECOND"),
    *("DOW", "ISODOW", "DOY", "QUARTER", "WEEK", "ISOYEAR", "EPOCH"),
)

# The units of DATEDIFF and DATEADD, each with all its spellings.
UNITS = {
    "year": ("year", "yy", "yyyy"),
    "quarter": ("quarter", "qq", "q"),
    "month": ("month", "mm", "m"),
    "week": ("week", "wk", "ww"),
    "day": ("day", "dd", "d"),
    "hour": ("hour", "hh"),
    "minute": ("minute", "mi", "n"),
    "second": ("second", "ss", "s"),
}
MONTHS_IN = {"year": 12, "quarter": 3, "month": 1}
SECONDS_IN = {"week": 604_800, "day": 86_400, "hour": 3600, "minute": 60, "second": 1}

# INTERVAL has its own short forms: there, `m` is a minute.
_SHORT = {"yr": "year", "y": "year", "mon": "month", "w": "week", "d": "day", "hr": "hour", "h": "hour"}
_SHORT |= {"min": "minute", "m": "minute", "sec": "second", "s": "second"}
_SINGULAR = {unit: unit for unit in UNITS} | _SHORT
# No lone letter has a plural, so `ms` is never taken for minutes.
INTERVAL_UNITS = _SINGULAR | {f"{word}s": unit for word, unit in _SINGULAR.items() if len(word) > 1}

AMOUNT = re.compile(r"\s*([+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+))\s*")
_PART = re.compile(rf"{AMOUNT.pattern}([a-z]+)")
_END = re.compile(r"\s*(?:([+-]?)([0-9]+):([0-5][0-9])(?::([0-5][0-9](?:\.[0-9]+)?))?\s*)?(\bago)?")


def takes_bare_unit(parts: tuple[str, ...], count: int, word: str) -> bool:
    """Whether `word`, as the first of `count` arguments of the function so called, is a unit and no column."""
    is_unit = any(word.lower() in spellings for spellings in UNITS.values())
    return is_unit and count == 3 and ".".join(parts).upper() in ("DATEDIFF", "DATEADD", "TIMESTAMPADD")


def read_interval(text: str) -> timedelta | CalendarDuration:
    """A duration in its ISO form, or like `2 weeks 1 day 03:30 ago`. Raises ValueError with the reason."""
    text = text.strip().lower()
    if text.lstrip("+-").startswith("p"):
        return read_calendar_duration(text)
    months, seconds, position = 0, Fraction(), 0
    while part := _PART.match(text, position):
        amount, unit, position = Fraction(part[1]), INTERVAL_UNITS.get(part[2]), part.end()
        if unit is None:
            raise ValueError(f"'{part[2]}' is none of the units {', '.join(UNITS)}")
        if unit in SECONDS_IN:
            seconds += amount * SECONDS_IN[unit]
            continue
        amount *= MONTHS_IN[unit]
        months += int(amount)
        if unit != "year":
            seconds += (amount - int(amount)) * 30 * SECONDS_IN["day"]
    end = _END.fullmatch(text, position)
    if not end or not (position or end[2]):
        raise ValueError("write it like '2 days', '1 week 03:30' or 'PT90M'")
    hours, minutes, rest = (Fraction(each or 0) for each in end.group(2, 3, 4))
    seconds += ((hours * 60 + minutes) * 60 + rest) * (-1 if end[1] == "-" else 1)
    return make_duration(-months, -seconds) if end[5] else make_duration(months, seconds)
