"""Python representations of values: their types, their display text, and the parsing of temporal text."""

from __future__ import annotations

import re
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from fractions import Fraction

from relix.algebra.types import BOOLEAN, DATE, DURATION, NUMBER, STRING, TIME, TIMESTAMP, ScalarType
from relix_dialects import temporal_patterns as patterns

# A NUMBER is a Decimal and a TIMESTAMP is in UTC.
Value = Decimal | str | bool | date | time | datetime | timedelta | None

_MONTHS = f"(?:({patterns.AMOUNT})Y)?(?:({patterns.AMOUNT})M)?"
_DURATION = re.compile(f"{patterns.iso_duration(_MONTHS)}(?<![PT])", re.IGNORECASE)
_FORMATS = {
    DATE: (patterns.DATE, "yyyy-mm-dd"),
    TIME: (patterns.TIME, "hh:mm or hh:mm:ss"),
    TIMESTAMP: (patterns.TIMESTAMP, "yyyy-mm-ddThh:mm:ssZ"),
}


def type_of_value(value: Value) -> ScalarType:
    match value:
        case bool():
            return BOOLEAN
        case Decimal():
            return NUMBER
        case str():
            return STRING
        case datetime():
            return TIMESTAMP
        case date():
            return DATE
        case time():
            return TIME
        case timedelta():
            return DURATION
    return ScalarType.ANY


def read_temporal(type_: ScalarType, text: str) -> date | time | datetime | timedelta:
    """The value that `text` spells. Raises ValueError with the reason. Digits below a microsecond are dropped."""
    try:
        if type_ is DURATION:
            return _read_duration(text)
        pattern, form = _FORMATS[type_]
        if not re.fullmatch(pattern, text):
            raise ValueError(f"write it as {form}")
        if type_ is TIMESTAMP:
            moment = datetime.fromisoformat(text)
            return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
        return date.fromisoformat(text) if type_ is DATE else time.fromisoformat(text)
    except OverflowError:
        raise ValueError("it is out of range") from None


def _read_duration(text: str) -> timedelta:
    parts = _DURATION.fullmatch(text)
    if not parts:
        raise ValueError("write it like PT90M or P1DT2H")
    years, months, weeks, days, hours, minutes, seconds = (Fraction(part or 0) for part in parts.groups()[1:])
    seconds += (((weeks * 7 + days) * 24 + hours) * 60 + minutes) * 60
    return exact_duration(int(years * 12 + months), -seconds if parts[1] == "-" else seconds)


def exact_duration(months: int, seconds: Fraction) -> timedelta:
    """The duration of these parts. Raises ValueError with the reason if there is none."""
    if months:
        raise ValueError("calendar months and years are not supported yet; use days, or DATEADD(month, n, d)")
    try:
        return timedelta(microseconds=int(seconds * 1_000_000))
    except OverflowError:
        raise ValueError("it is out of range") from None


def display(value: object) -> str:
    """The language's display text of a value."""
    match value:
        case None:
            return "NULL"
        case bool():
            return "true" if value else "false"
        case float():
            return display(Decimal(repr(value)))
        case Decimal():
            text = format(value, "f")
            return "0" if value == 0 else text.rstrip("0").rstrip(".") if "." in text else text
        case datetime():
            return f"{value.date().isoformat()}T{_display_time(value.time())}Z"
        case time():
            return _display_time(value) if value.second or value.microsecond else value.isoformat("minutes")
        case timedelta():
            return _display_duration(value)
        case list() | dict():
            return _display_nested(value)
    return str(value)


def _display_nested(root: object) -> str:
    """Displays an array or struct in a loop, as a TREE has any depth. A string displays as itself, so brackets can wait
    among the values.
    """
    texts, pending = [], [root]
    while pending:
        value = pending.pop()
        if isinstance(value, list):
            parts = [each for part in value for each in (", ", part)]
            pending += ["]", *reversed(parts[1:]), "["]
        elif isinstance(value, dict):
            parts = [each for name, part in value.items() for each in (", ", f"{name}: ", part)]
            pending += ["}", *reversed(parts[1:]), "{"]
        else:
            texts.append(display(value))
    return "".join(texts)


def _display_time(value: time) -> str:
    if not value.microsecond:
        return value.isoformat("seconds")
    return value.isoformat("microseconds" if value.microsecond % 1000 else "milliseconds")


def _display_duration(value: timedelta) -> str:
    total = value // timedelta(microseconds=1)
    minutes, microseconds = divmod(abs(total), 60_000_000)
    amounts = (*divmod(minutes, 60), Decimal(microseconds).scaleb(-6))
    sign = "-" if total < 0 else ""
    parts = [f"{sign}{display(amount)}{unit}" for amount, unit in zip(amounts, "HMS", strict=True) if amount]
    return "PT" + ("".join(parts) or "0S")


def find_lone_surrogate(text: str) -> re.Match[str] | None:
    """The first lone surrogate. A Python string can hold one, but no encoding can."""
    return None if text.isascii() else re.search(r"[\ud800-\udfff]", text)
