"""The repeatable built-in functions that evaluate all their arguments."""

import math
import re
import unicodedata
from fractions import Fraction

from tests.properties.reference.binary import BYTES
from tests.properties.reference.calendar import CALENDAR
from tests.properties.reference.signatures import COUNT, Function, require
from tests.properties.reference.texts import TEXTS
from tests.properties.reference.values import (
    ANY,
    BINARY,
    BOOLEAN,
    DATE,
    DURATION,
    NUMBER,
    STRING,
    STRUCT,
    TIME,
    TIMESTAMP,
    RunError,
    UndeterminedError,
    display,
    instant_of,
    kind,
    rounded,
    seconds_of,
    spelled,
)

WHITE_SPACE = "".join(
    character
    for character in map(chr, range(0x3001))
    if character in "\t\n\v\f\r\x1c\x1d\x1e\x1f"
    or (unicodedata.category(character).startswith("Z") and character not in "\u00a0\u2007\u202f")
)
TRUNCATION_UNITS = ("year", "month", "day", "hour", "minute", "second")


def _mid(text, start, length=2**31):
    require(start >= 1 and length >= 0)
    return text[start - 1 : start - 1 + length]


def _right(text, length):
    require(length >= 0)
    return text[max(len(text) - length, 0) :]


def _find(*arguments):
    start, text, sought = (1, *arguments)[-3:]
    return text.find(sought, min(max(start - 1, 0), len(text))) + 1


def _character(code):
    require(0 <= code <= 0x10FFFF and not 0xD800 <= code <= 0xDFFF)
    if code == 0:
        raise UndeterminedError("not every database can hold U+0000")
    return chr(code)


def _code_point(text):
    require(text)
    return ord(text[0])


def _round(number, places=0):
    if abs(places) > 100:
        raise UndeterminedError("too many places to compute")
    return rounded(number, places)


def _remainder(dividend, divisor):
    require(divisor)
    return dividend - divisor * int(dividend / divisor)


def _truncate(unit, instant):
    require(unit.lower() in TRUNCATION_UNITS)
    starts = [("month", 1), ("day", 1), ("hour", 0), ("minute", 0), ("second", 0), ("microsecond", 0)]
    return instant.replace(**dict(starts[TRUNCATION_UNITS.index(unit.lower()) :]))


def _reading(wanted):
    def read(text):
        value = spelled(text)
        if value is not None and {kind(value), wanted} == {DATE, TIMESTAMP}:
            return value.date() if wanted == DATE else instant_of(value)
        require(value is not None and kind(value) == wanted)
        return value

    return read


def _is_numeric(value):
    if isinstance(value, str):
        return bool(re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", value, re.ASCII))
    return isinstance(value, Fraction)


def _to_number(value):
    require(isinstance(value, bool) or _is_numeric(value))
    if isinstance(value, str) and re.search(r"[eE][-+]?\d{3}", value):
        raise UndeterminedError("too many digits to compute")
    return Fraction(value)


def _to_truth(value):
    require(value is not None)
    if not isinstance(value, str):
        return bool(value)
    word = value.strip(WHITE_SPACE).lower()
    require(word in ("t", "true", "y", "yes", "on", "1", "f", "false", "n", "no", "off", "0"))
    return word in ("t", "true", "y", "yes", "on", "1")


def _to_text(value):
    require(value is not None)
    return display(value)


def _entries(value):
    return [{"key": name, "value": field} for name, field in value.items()] if kind(value) == STRUCT else None


def _floating(compute, arity=1):
    def checked(*arguments):
        try:
            return compute(*map(float, arguments))
        except (ValueError, OverflowError):
            raise RunError("no finite result") from None

    return Function([(NUMBER,) * arity], NUMBER, checked)


_TEXT, _NUMBER, _SPAN, _ANYTHING = [(STRING,)], [(NUMBER,)], [(DURATION,)], [(ANY,)]
_CALENDAR, _CLOCK = [(DATE,), (TIMESTAMP,)], [(TIME,), (TIMESTAMP,)]
_CONVERTIBLE = [(NUMBER,), (STRING,), (BOOLEAN,)]

EXACT = {
    "Len": Function([(STRING,), (BINARY,)], NUMBER, len),
    "UCase": Function(_TEXT, STRING, str.upper),
    "LCase": Function(_TEXT, STRING, str.lower),
    "Trim": Function(_TEXT, STRING, lambda text: text.strip(WHITE_SPACE)),
    "LTrim": Function(_TEXT, STRING, lambda text: text.lstrip(WHITE_SPACE)),
    "RTrim": Function(_TEXT, STRING, lambda text: text.rstrip(WHITE_SPACE)),
    "Left": Function([(STRING, COUNT)], STRING, lambda text, length: _mid(text, 1, length)),
    "Right": Function([(STRING, COUNT)], STRING, _right),
    "Mid": Function([(STRING, COUNT), (STRING, COUNT, COUNT)], STRING, _mid),
    "InStr": Function([(STRING, STRING), (COUNT, STRING, STRING)], NUMBER, _find),
    "Chr": Function([(COUNT,)], STRING, _character),
    "Asc": Function(_TEXT, NUMBER, _code_point),
    "Replace": Function([(STRING,) * 3], STRING, lambda text, old, new: text.replace(old, new) if old else text),
    "Abs": Function(_NUMBER, NUMBER, abs),
    "Sgn": Function(_NUMBER, NUMBER, lambda number: (number > 0) - (number < 0)),
    "Int": Function(_NUMBER, NUMBER, math.floor),
    "Fix": Function(_NUMBER, NUMBER, math.trunc),
    "Ceil": Function(_NUMBER, NUMBER, math.ceil),
    "Round": Function([(NUMBER,), (NUMBER, COUNT)], NUMBER, _round),
    "Mod": Function([(NUMBER, NUMBER)], NUMBER, _remainder),
    "YEAR": Function(_CALENDAR, NUMBER, lambda day: day.year),
    "MONTH": Function(_CALENDAR, NUMBER, lambda day: day.month),
    "DAY": Function(_CALENDAR, NUMBER, lambda day: day.day),
    "HOUR": Function(_CLOCK, NUMBER, lambda clock: clock.hour),
    "MINUTE": Function(_CLOCK, NUMBER, lambda clock: clock.minute),
    "SECOND": Function(_CLOCK, NUMBER, lambda clock: clock.second),
    "DATE_TRUNC": Function([(STRING, TIMESTAMP)], TIMESTAMP, _truncate),
    "DAYS": Function(_SPAN, NUMBER, lambda span: int(seconds_of(span) / 86400)),
    "MINUTES": Function(_SPAN, NUMBER, lambda span: int(seconds_of(span) / 60)),
    "SECONDS": Function(_SPAN, NUMBER, lambda span: math.floor(seconds_of(span))),
    "to_date": Function(_TEXT, DATE, _reading(DATE)),
    "to_time": Function(_TEXT, TIME, _reading(TIME)),
    "to_timestamp": Function(_TEXT, TIMESTAMP, _reading(TIMESTAMP)),
    "IsNull": Function(_ANYTHING, BOOLEAN, lambda value: value is None, sees_null=True),
    "IsNumeric": Function(_ANYTHING, BOOLEAN, _is_numeric, sees_null=True),
    "CStr": Function(_ANYTHING, STRING, _to_text, sees_null=True),
    "CDbl": Function(_CONVERTIBLE, NUMBER, _to_number, sees_null=True),
    "CInt": Function(
        _CONVERTIBLE, NUMBER, lambda v: rounded(v, 0) if isinstance(v, Fraction) else _to_number(v), sees_null=True
    ),
    "Entries": Function(_ANYTHING, ANY, _entries),
    "CBool": Function(_CONVERTIBLE, BOOLEAN, _to_truth, sees_null=True),
    **TEXTS,
    **BYTES,
    **CALENDAR,
}

FLOATING = {
    "Sqr": _floating(math.sqrt),
    "Log": _floating(math.log),
    "Exp": _floating(math.exp),
    "Power": _floating(math.pow, 2),
    "Sin": _floating(math.sin),
    "Cos": _floating(math.cos),
    "Tan": _floating(math.tan),
    "Atn": _floating(math.atan),
    "Log10": _floating(math.log10),
    "Asin": _floating(math.asin),
    "Acos": _floating(math.acos),
    "Atan2": _floating(math.atan2, 2),
    "Degrees": _floating(math.degrees),
    "Radians": _floating(math.radians),
}
