"""A driver's Python values as Arrow columns. What a type cannot hold is refused by the column's name."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

import pyarrow as pa

from relix_dialects.mysql.columns import Single
from relix_dialects.types import MAX_DIGITS, Converted, Exact, Plain, ValueType, kind_of
from relix_federation.arrow import wire_type
from relix_federation.errors import SourceError, TooWide

# By a value's Python type: how it becomes what Arrow takes, or None if it is that. A ValueError refuses it.
_Readings = dict[type, Callable[[Any], Any] | None]


def _whole(value: Decimal) -> int:
    if not value.is_finite() or value != int(value):
        raise ValueError
    return int(value)


def _finite(value: Decimal | float) -> Decimal:
    number = Decimal(str(value))
    if not number.is_finite():
        raise ValueError
    return number


def _digits(value: Decimal | float) -> str:
    text = format(_finite(value), "f")
    return text.rstrip("0").removesuffix(".") if "." in text else text


def _time_of_day(value: timedelta) -> time:
    if value.days:
        raise ValueError
    return (datetime.min + value).time()


def _hexadecimal(value: bytes | memoryview) -> str:
    return f"\\x{value.hex()}"


_NUMBERS = (int, float, Decimal)
_READINGS: dict[ValueType, _Readings] = {
    Plain.FLOAT: {float: None, int: float, Decimal: float},
    Plain.NUMBER: dict.fromkeys(_NUMBERS, _digits),
    Plain.STRING: {str: None, UUID: str, bytes: _hexadecimal, memoryview: _hexadecimal},
    Plain.ANY: {str: None},
    Plain.BOOLEAN: {bool: None, int: bool, Decimal: bool, bytes: any},
    Plain.DATE: {date: None},
    Plain.TIME: {time: None, timedelta: _time_of_day},
    Plain.TIMESTAMP: {datetime: None},  # Arrow takes one with a zone as its instant
    Plain.DURATION: {timedelta: None, int: None, Decimal: _whole},
    Plain.NULL: {},
}
_BITS: _Readings = {bytes: int.from_bytes}
_INTEGERS: _Readings = {int: None, Decimal: _whole, **_BITS}
_DECIMALS: _Readings = {int: None, Decimal: None, float: _finite, **_BITS}


def column(values: Sequence[Any], type_: ValueType, name: str) -> pa.Array:
    held = type_.stored if isinstance(type_, Converted) else type_
    readings = (_INTEGERS if held.integer else _DECIMALS) if isinstance(held, Exact) else _READINGS[held]
    if any(readings.get(kind, True) for kind in set(map(type, values)) - {type(None)}):
        values = [None if value is None else _read(value, readings, held, name) for value in values]
    try:
        array = pa.array(values, wire_type(held))
    except (pa.ArrowException, OverflowError):
        if isinstance(held, Exact):
            for value in filter(None, values):
                _read(value, dict.fromkeys(_NUMBERS, _finite), held, name)
            if held.precision >= MAX_DIGITS:
                raise TooWide(f"column '{name}' holds a number of more than {MAX_DIGITS} digits") from None
        raise SourceError(f"column '{name}' holds a value that does not fit its type") from None
    return array.cast(pa.float32()).cast(pa.string()).cast(pa.float64()) if isinstance(type_, Single) else array


def _read(value: object, readings: _Readings, type_: ValueType, name: str) -> object:
    try:
        reading = readings[type(value)]
        return reading(value) if reading else value
    except (KeyError, ValueError):
        raise SourceError(f"column '{name}' holds {str(value)[:60]}, which is not a {kind_of(type_).upper()}") from None
