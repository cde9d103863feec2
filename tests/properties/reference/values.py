"""Values as the reference evaluator holds them: numbers are Fractions, the rest plain Python."""

import re
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from fractions import Fraction

NUMBER, STRING, BOOLEAN, ANY = "NUMBER", "STRING", "BOOLEAN", "ANY"
DATE, TIME, TIMESTAMP, DURATION = TEMPORAL = "DATE", "TIME", "TIMESTAMP", "DURATION"
BINARY = "BINARY"
SCALARS = (NUMBER, STRING, BINARY, BOOLEAN, *TEMPORAL)
ARRAY, STRUCT = "ARRAY", "STRUCT"

MICROSECOND = timedelta(microseconds=1)
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class ArrayOf:
    element: object


@dataclass(frozen=True)
class StructOf:
    fields: tuple


class RunError(Exception):
    """An expression failed on a row."""


class UndeterminedError(Exception):
    """The language allows several answers, or the operator does not suit its input."""


_KINDS = {
    Fraction: NUMBER,
    float: NUMBER,
    str: STRING,
    bytes: BINARY,
    bool: BOOLEAN,
    date: DATE,
    time: TIME,
    datetime: TIMESTAMP,
    timedelta: DURATION,
    list: ARRAY,
    dict: STRUCT,
}


def kind(value):
    return _KINDS[type(value)]


def shared_type(types):
    types = set(types)
    return types.pop() if len(types) == 1 else ANY


@dataclass
class Digits:
    """The most digits met before and after the point. Up to 38 together, nothing can overflow."""

    whole: int = 0
    places: int = 0

    def include(self, whole, places):
        self.whole, self.places = max(self.whole, whole), max(self.places, places)

    @property
    def may_overflow(self):
        return self.whole + self.places > 38


_digits = ContextVar("digits")


@contextmanager
def measuring():
    """What a subquery meets also counts for the operator around it."""
    token = _digits.set(found := Digits())
    try:
        yield found
    finally:
        _digits.reset(token)
        _digits.get(Digits()).include(found.whole, found.places)


def measured(value):
    if isinstance(value, Fraction):
        _digits.get(Digits()).include(len(str(abs(int(value)))), places_of(value))
    return value


def places_of(number):
    places = 0
    while 10**places % number.denominator:
        places += 1
    return places


def decimal_of(number):
    places = places_of(number)
    return Decimal(f"{int(number * 10**places)}e-{places}")


def rounded(number, places):
    """Halves go away from zero."""
    unit = Fraction(10) ** -places
    size = int(abs(number) / unit + Fraction(1, 2)) * unit
    return size if number >= 0 else -size


def identity(value):
    """Equal for values that δ and γ take to be the same."""
    match value:
        case None:
            return None
        case list():
            return ARRAY, tuple(map(identity, value))
        case dict():
            return STRUCT, frozenset((name, identity(field)) for name, field in value.items())
    return kind(value), value


def equal(left, right):
    if left is None or right is None:
        return None
    left, right = _as_spelled(left, right), _as_spelled(right, left)
    return identity(left) == identity(right)


def less(left, right):
    if left is None or right is None:
        return None
    left, right = _as_spelled(left, right), _as_spelled(right, left)
    require_order([left, right])
    return left < right


def require_order(values):
    kinds = {kind(value) for value in values if value is not None}
    if len(kinds) > 1 or kinds & {ARRAY, STRUCT}:
        raise RunError(f"no order among {kinds}")


def from_hex(text):
    """The bytes that a text spells, if any."""
    digits = re.sub(r"^[0\\]x", "", text)
    return bytes.fromhex(digits) if re.fullmatch("([0-9a-fA-F]{2})*", digits) else None


def _as_spelled(value, other):
    if (kind(value), kind(other)) == (STRING, BINARY) and from_hex(value) is not None:
        return from_hex(value)
    if kind(value) == STRING and kind(other) in (BOOLEAN, *TEMPORAL):
        reading = spelled(value)
        if reading is not None and kind(reading) == kind(other):
            return reading
    return value


_DATE, _TIME = r"\d{4}-\d\d-\d\d", r"([01]\d|2[0-3]):\d\d(:\d\d(\.\d{1,9})?)?"
_DURATION = r"([-+]?)P(?=.)(?:([-+]?\d+)D)?(?:T(?=.)(?:([-+]?\d+)H)?(?:([-+]?\d+)M)?(?:([-+]?\d+(?:\.\d+)?)S)?)?"


def spelled(text):
    """The boolean or temporal value that a text spells, if any."""
    if text.strip().lower() in ("true", "false"):
        return text.strip().lower() == "true"
    if match := re.fullmatch(_DURATION, text, re.IGNORECASE):
        sign, *parts = match.groups()
        seconds = sum(Fraction(part or 0) * unit for part, unit in zip(parts, (86400, 3600, 60, 1), strict=True))
        return int(seconds * 10**6) * (-MICROSECOND if sign == "-" else MICROSECOND)
    try:
        if re.fullmatch(_DATE, text):
            return date.fromisoformat(text)
        if re.fullmatch(_TIME, text):
            return time.fromisoformat(text)
        if re.fullmatch(rf"{_DATE}T{_TIME}(Z|[-+]\d\d:\d\d)?", text):
            instant = datetime.fromisoformat(text)
            return instant.astimezone(UTC) if instant.tzinfo else instant.replace(tzinfo=UTC)
    except ValueError:
        pass
    return None


def display(value):
    match value:
        case None:
            return "NULL"
        case bool():
            return str(value).lower()
        case bytes():
            return value.hex()
        case Fraction():
            return f"{decimal_of(value):f}"
        case datetime():
            return value.replace(tzinfo=None).isoformat(timespec=_precision(value)) + "Z"
        case time():
            return value.isoformat(_precision(value) if value.second or value.microsecond else "minutes")
        case timedelta():
            return _duration_text(value)
        case list():
            return "[" + ", ".join(map(display, value)) + "]"
        case dict():
            return "{" + ", ".join(f"{name}: {display(field)}" for name, field in value.items()) + "}"
    return str(value)


def _precision(moment):
    return "microseconds" if moment.microsecond % 1000 else "milliseconds" if moment.microsecond else "seconds"


def _duration_text(span):
    minutes, seconds = divmod(abs(seconds_of(span)), 60)
    sign = "-" if span < timedelta(0) else ""
    parts = zip((Fraction(minutes // 60), Fraction(minutes % 60), seconds), "HMS", strict=True)
    return "PT" + ("".join(f"{sign}{display(amount)}{unit}" for amount, unit in parts if amount) or "0S")


def seconds_of(span):
    return Fraction(span // MICROSECOND, 10**6)


def instant_of(value):
    """A TIMESTAMP for a DATE (its midnight) or a TIME (on the first day of 1970)."""
    if kind(value) == DATE:
        return datetime.combine(value, time(), UTC)
    return datetime.combine(EPOCH, value, UTC) if kind(value) == TIME else value
