"""Converts a driver's Python values to Arrow columns. An invalid value raises an error that names its column."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

import pyarrow as pa

from relix_dialects.stored import Single
from relix_dialects.types import MAX_DIGITS, Exact, Plain, ValueType, kind_of
from relix_federation.core.arrow.arrow_types import to_arrow_type, transferred_as
from relix_federation.core.errors import SourceError, TooWide

# The decoder for each Python type, or None if Arrow takes it as it is. A ValueError refuses it.
_Decoders = dict[type, Callable[[Any], Any] | None]


def _to_integer(value: Decimal) -> int:
    if not value.is_finite() or value != int(value):
        raise ValueError
    return int(value)


def _to_decimal(value: Decimal | float) -> Decimal:
    number = Decimal(str(value))
    if not number.is_finite():
        raise ValueError
    return number


def _to_number_text(value: Decimal | float) -> str:
    text = format(_to_decimal(value), "f")
    return text.rstrip("0").removesuffix(".") if "." in text else text


def _to_time(value: timedelta) -> time:
    if value.days:
        raise ValueError
    return (datetime.min + value).time()


def _to_hex(value: bytes | memoryview) -> str:
    return f"\\x{value.hex()}"


_NUMBERS = (int, float, Decimal)
_DECODERS: dict[ValueType, _Decoders] = {
    Plain.FLOAT: {float: None, int: float, Decimal: float},
    Plain.NUMBER: dict.fromkeys(_NUMBERS, _to_number_text),
    Plain.STRING: {str: None, UUID: str, bytes: _to_hex, memoryview: _to_hex},
    Plain.BINARY: {bytes: None, bytearray: bytes, memoryview: bytes},
    Plain.ANY: {str: None},
    Plain.BOOLEAN: {bool: None, int: bool, Decimal: bool, bytes: any},
    Plain.DATE: {date: None},
    Plain.TIME: {time: None, timedelta: _to_time},
    Plain.TIMESTAMP: {datetime: None},  # Arrow takes one with a zone as its instant
    Plain.DURATION: {timedelta: None, int: None, Decimal: _to_integer},
    Plain.NULL: {},
}
_BITS: _Decoders = {bytes: int.from_bytes}
_INTEGERS: _Decoders = {int: None, Decimal: _to_integer, **_BITS}
_DECIMALS: _Decoders = {int: None, Decimal: None, float: _to_decimal, **_BITS}


def to_arrow(values: Sequence[Any], type_: ValueType, name: str) -> pa.Array:
    physical = transferred_as(type_)
    decoders = (_INTEGERS if physical.integer else _DECIMALS) if isinstance(physical, Exact) else _DECODERS[physical]
    if any(decoders.get(kind, True) for kind in set(map(type, values)) - {type(None)}):
        values = [None if value is None else _decode(value, decoders, physical, name) for value in values]
    try:
        array = pa.array(values, to_arrow_type(physical))
    except (pa.ArrowException, OverflowError):
        if isinstance(physical, Exact):
            for value in filter(None, values):
                _decode(value, dict.fromkeys(_NUMBERS, _to_decimal), physical, name)
            if physical.precision >= MAX_DIGITS:
                raise TooWide(f"column '{name}' holds a number of more than {MAX_DIGITS} digits") from None
        raise SourceError(f"column '{name}' holds a value that does not fit its type") from None
    return array.cast(pa.float32()).cast(pa.string()).cast(pa.float64()) if isinstance(type_, Single) else array


def _decode(value: object, decoders: _Decoders, type_: ValueType, name: str) -> object:
    try:
        decoder = decoders[type(value)]
        return decoder(value) if decoder else value
    except (KeyError, ValueError):
        raise SourceError(f"column '{name}' holds {str(value)[:60]}, which is not a {kind_of(type_).upper()}") from None
