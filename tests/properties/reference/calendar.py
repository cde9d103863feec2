"""The calendar's functions, and dates and numbers written in a pattern."""

import re
from calendar import day_name, month_name, monthrange
from datetime import UTC, date, timedelta
from fractions import Fraction
from zoneinfo import ZoneInfo

from tests.properties.reference.signatures import COUNT, Function, require
from tests.properties.reference.values import (
    DATE,
    DURATION,
    EPOCH,
    NUMBER,
    STRING,
    TIME,
    TIMESTAMP,
    UndeterminedError,
    instant_of,
    kind,
    rounded,
    seconds_of,
)

MONTHS = {"year": 12, "yy": 12, "quarter": 3, "q": 3, "month": 1, "m": 1}
SECONDS = {"week": 604800, "day": 86400, "d": 86400, "hour": 3600, "minute": 60, "n": 60, "second": 1}
UNITS = [*MONTHS, *SECONDS, "DAY", "days"]
ZONES = ["Asia/Tokyo", "America/New_York", "Australia/Lord_Howe", "UTC"]
DATE_PATTERNS = [
    "YYYY-MM",
    'Dy FMDD Mon YY "at" HH12:MI:SS am',
    "DAY month|FMDay FMMONTH|dy",
    "IYYY IW ID D DDD WW Q YYY Y FMYYYY FMYY",
    "HH24 FMHH MS US P.M.",
    "x",
]
NUMBER_PATTERNS = ["999", "9,999.99", "FM990.909", "0G000D0", "fm9,999", ".99"]

# The constants that the generator gives as these arguments.
ARGUMENTS = {
    **{(name, 0): UNITS for name in ("DATEDIFF", "DATEADD")},
    ("TIMEZONE", 0): [*ZONES, "+02:00"],
    ("TO_CHAR", 1): DATE_PATTERNS + NUMBER_PATTERNS,
}


def _last_day(day):
    return date(day.year, day.month, monthrange(day.year, day.month)[1])


def _made(year, month, day):
    require(1 <= year <= 9999 and 1 <= month <= 12 and 1 <= day <= monthrange(year, month)[1])
    return date(year, month, day)


def months_later(day, count):
    year, month = divmod(day.year * 12 + day.month - 1 + count, 12)
    first = _made(year, month + 1, 1)
    return day.replace(year=first.year, month=first.month, day=min(day.day, _last_day(first).day))


def _add_months(day, count):
    moved = months_later(day, count)
    return moved.replace(day=_last_day(moved).day) if day.day == _last_day(day).day else moved


def _later(day, span):
    require(kind(day) == TIMESTAMP or not span % timedelta(days=1))
    try:
        return day + span
    except OverflowError:
        raise UndeterminedError("beyond the calendar") from None


def _add(unit, count, day):
    require(unit.lower() in MONTHS | SECONDS)
    if unit.lower() in MONTHS:
        return months_later(day, count * MONTHS[unit.lower()])
    if abs(count) > 10**8:
        raise UndeterminedError("beyond the calendar")
    return _later(day, timedelta(seconds=count * SECONDS[unit.lower()]))


def _difference(unit, start, end):
    def number(day):
        if unit.lower() in MONTHS:
            return (day.year * 12 + day.month - 1) // MONTHS[unit.lower()]
        # The first day of the year 1 is a Monday.
        return (instant_of(day) - instant_of(date.min)) // timedelta(seconds=SECONDS[unit.lower()])

    require(unit.lower() in MONTHS | SECONDS)
    return number(end) - number(start)


def _in_zone(zone, instant):
    require(zone in ZONES)
    if not 1970 <= instant.year < 9999:
        raise UndeterminedError("copies of the zones' rules differ there")
    return instant.astimezone(ZoneInfo(zone)).replace(tzinfo=UTC)


def _date_text(day, pattern):
    at = instant_of(day)
    iso, ordinal = at.isocalendar(), at.timetuple().tm_yday
    numbers = {"Y" * width: (at.year % 10**width, width) for width in (1, 2, 3, 4)}
    numbers |= {"IYYY": (iso.year, 4), "IW": (iso.week, 2), "ID": (iso.weekday, 1), "D": (iso.weekday % 7 + 1, 1)}
    numbers |= {"Q": ((at.month + 2) // 3, 1), "MM": (at.month, 2), "DD": (at.day, 2), "DDD": (ordinal, 3)}
    numbers |= {"WW": ((ordinal + 6) // 7, 2), "HH24": (at.hour, 2), "MI": (at.minute, 2), "SS": (at.second, 2)}
    numbers |= dict.fromkeys(("HH", "HH12"), (at.hour % 12 or 12, 2))
    numbers |= {"MS": (at.microsecond // 1000, 3), "US": (at.microsecond, 6)}
    month, weekday, half = month_name[at.month], day_name[at.weekday()], "AP"[at.hour // 12]
    words = {"MONTH": (month, 9), "MON": (month[:3], 3), "DAY": (weekday, 9), "DY": (weekday[:3], 3)}
    words |= dict.fromkeys(("AM", "PM"), (f"{half}M", 2)) | dict.fromkeys(("A.M.", "P.M."), (f"{half}.M.", 4))

    def written(found):
        quoted, bare, code = found.groups()
        if not code:
            return quoted
        if code.upper() in numbers:
            number, width = numbers[code.upper()]
            return str(number).zfill(0 if bare else width)
        word, width = words[code.upper()]
        return (word.upper() if code.isupper() else word.lower() if code.islower() else word).ljust(
            0 if bare else width
        )

    codes = "|".join(map(re.escape, sorted(numbers | words, key=len, reverse=True)))
    return re.sub(f'(?i)"([^"]*)"?|(FM)?({codes})', written, pattern)


def _digits(number, places):
    """The sign, and the digits before and after the point, once rounded."""
    if isinstance(number, float) or abs(places) > 100:
        raise UndeterminedError("too many digits to compute")
    number, shown = rounded(number, places), max(places, 0)
    whole, fraction = divmod(int(abs(number) * 10**shown), 10**shown)
    return "-" * (number < 0), whole, str(fraction).zfill(shown) if shown else ""


def _format(number, places):
    sign, whole, fraction = _digits(number, places)
    return f"{sign}{whole:,}" + (f".{fraction}" if fraction else "")


def _number_text(number, pattern):
    require(pattern in NUMBER_PATTERNS)
    bare = pattern.upper().startswith("FM")
    picture = pattern.upper().removeprefix("FM").replace("G", ",").replace("D", ".")
    before, point, after = picture.replace(",", "").partition(".")
    sign, whole, fraction = _digits(number, len(after))
    whole = (str(whole) if whole or not point else "").zfill(len(before.lstrip("9")))
    if bare:
        fraction = fraction.rstrip("0").ljust(len(after.rstrip("9")), "0")
    digits = list(whole.rjust(len(before)) + fraction if len(whole) <= len(before) else "#" * len(before + after))
    text = sign + "".join(c if c in ".," else digits.pop(0) if digits else "" for c in picture).lstrip(" ,")
    return text if bare else text.rjust(len(picture) + 1)


def _to_char(value, pattern):
    return _number_text(value, pattern) if kind(value) == NUMBER else _date_text(value, pattern)


def _truncated(number, places=0):
    if abs(places) > 100:
        raise UndeterminedError("too many places to compute")
    unit = Fraction(10) ** -places
    return int(number / unit) * unit


def _epoch(value):
    return seconds_of(value if kind(value) == DURATION else instant_of(value) - EPOCH)


_DAYS = DATE, TIMESTAMP
_ONE_DAY = [(each,) for each in _DAYS]

CALENDAR = {
    "DOW": Function(_ONE_DAY, NUMBER, lambda day: day.isoweekday() % 7),
    "ISODOW": Function(_ONE_DAY, NUMBER, lambda day: day.isoweekday()),
    "DOY": Function(_ONE_DAY, NUMBER, lambda day: day.timetuple().tm_yday),
    "QUARTER": Function(_ONE_DAY, NUMBER, lambda day: (day.month + 2) // 3),
    "WEEK": Function(_ONE_DAY, NUMBER, lambda day: day.isocalendar().week),
    "ISOYEAR": Function(_ONE_DAY, NUMBER, lambda day: day.isocalendar().year),
    "EPOCH": Function([*_ONE_DAY, (TIME,), (DURATION,)], NUMBER, _epoch),
    "LAST_DAY": Function(_ONE_DAY, DATE, _last_day),
    "MAKE_DATE": Function([(COUNT,) * 3], DATE, _made),
    "DATEDIFF": Function([(STRING, a, b) for a in _DAYS for b in _DAYS], NUMBER, _difference),
    "DATEADD": Function([(STRING, COUNT, each) for each in _DAYS], 2, _add),
    "DATE_ADD": Function([(each, DURATION) for each in _DAYS], 0, _later),
    "DATE_SUB": Function([(each, DURATION) for each in _DAYS], 0, lambda day, span: _later(day, -span)),
    "ADD_MONTHS": Function([(each, COUNT) for each in _DAYS], 0, _add_months),
    "TIMEZONE": Function([(STRING, TIMESTAMP)], TIMESTAMP, _in_zone),
    "TO_CHAR": Function([(each, STRING) for each in (NUMBER, *_DAYS)], STRING, _to_char),
    "FORMAT": Function([(NUMBER, COUNT)], STRING, _format),
    "TRUNC": Function([(NUMBER,), (NUMBER, COUNT)], NUMBER, _truncated),
}
