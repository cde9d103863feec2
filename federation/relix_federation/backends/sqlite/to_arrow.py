"""Converts SQLite's values to Arrow columns. Any column may hold any kind of value, so each is checked."""

from __future__ import annotations

from collections.abc import Sequence
from decimal import Decimal
from math import isfinite
from typing import Any

import pyarrow as pa

from relix_dialects.types import MAX_DIGITS, Exact, Plain, ValueType
from relix_federation.core.arrow.arrow_types import to_arrow_type, transferred_as
from relix_federation.core.errors import SourceError, TooWide

_NULL = type(None)


def to_arrow(values: Sequence[Any], type_: ValueType, name: str) -> pa.Array:
    physical = transferred_as(type_)
    kinds = set(map(type, values)) - {_NULL}
    allowed, wanted = _allowed_types(physical)
    if not kinds <= allowed:
        raise _invalid_value_error(
            name, next(value for value in values if type(value) not in {_NULL, *allowed}), wanted
        )
    if float in kinds and physical is not Plain.FLOAT:
        for value in values:
            if type(value) is float and not isfinite(value):
                raise _invalid_value_error(name, value, "an exact number")
    if physical is Plain.BOOLEAN:
        return pa.array(values, pa.int64()).cast(pa.bool_())
    if physical is Plain.FLOAT and int in kinds:
        values = [None if value is None else float(value) for value in values]
    if isinstance(physical, Exact) and not physical.integer:
        return _to_decimals(values, physical, name)
    wire = to_arrow_type(physical)
    return _to_texts(values, kinds) if wire == pa.string() else pa.array(values, wire)


def _allowed_types(type_: ValueType) -> tuple[set[type], str]:
    """The Python types that such a column's values may have, and what a user would call one."""
    if type_ in (Plain.STRING, Plain.ANY):
        return {str, int, float}, "text"
    if type_ is Plain.BINARY:
        return {bytes}, "a blob; declare the column as ANY"
    if type_ in (Plain.FLOAT, Plain.NUMBER) or (isinstance(type_, Exact) and not type_.integer):
        return {int, float}, "a number"
    return {int}, "an integer"


def _to_texts(values: Sequence[Any], kinds: set[type]) -> pa.Array:
    if kinds == {int}:
        return pa.array(values, pa.int64()).cast(pa.string())
    if not kinds <= {str}:
        values = [_to_text(value) for value in values]
    return pa.array(values, pa.string())


def _to_text(value: str | float | None) -> str | None:
    """A double is the shortest decimal that names it."""
    if value is None or isinstance(value, str):
        return value
    shortest = repr(value)
    return format(Decimal(shortest), "f") if "e" in shortest else shortest.removesuffix(".0")


def _to_decimals(values: Sequence[Any], type_: Exact, name: str) -> pa.Array:
    if type_.scale <= MAX_DIGITS:
        try:
            return pa.array([None if value is None else Decimal(repr(value)) for value in values], to_arrow_type(type_))
        except pa.ArrowInvalid:
            pass
    error = TooWide if type_.precision > MAX_DIGITS else SourceError
    raise error(f"column '{name}' holds a number that does not fit its type")


def _invalid_value_error(name: str, value: object, wanted: str) -> SourceError:
    shown = "a blob" if isinstance(value, bytes) else repr(value[:60] if isinstance(value, str) else value)
    return SourceError(f"column '{name}' holds {shown}, which is not {wanted}")
