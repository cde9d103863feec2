"""Stored types in Arrow's terms: the description of an Arrow type, and the Arrow type for a description."""

from __future__ import annotations

import pyarrow as pa

from relix_dialects.stored import StoredType
from relix_dialects.types import MAX_DIGITS, ListOf, Plain, StructOf, ValueType

_MOST_ARROW_DIGITS = 76
_UNIT_PLACES = {"s": 0, "ms": 3, "us": 6, "ns": 9}
_SIGNED = {8: pa.int8(), 16: pa.int16(), 32: pa.int32(), 64: pa.int64()}
_UNSIGNED = {8: pa.uint8(), 16: pa.uint16(), 32: pa.uint32(), 64: pa.uint64()}


def describe_arrow_type(type_: pa.DataType, backend: str = "arrow", native: str | None = None) -> StoredType:
    """The stored type of a column of Parquet or Arrow, or of a backend whose types map to Arrow's."""
    # A nested type's text has the name of its elements, which Parquet changes.
    types, native = pa.types, native or str(type_).partition("<")[0]
    if types.is_integer(type_):
        return StoredType(backend, native, integer_bits=type_.bit_width, unsigned=types.is_unsigned_integer(type_))
    if types.is_floating(type_):
        return StoredType(backend, native, float_bits=max(32, type_.bit_width))
    if types.is_decimal(type_) and 0 <= type_.scale <= type_.precision:
        return StoredType(backend, native, digits=(type_.precision, type_.scale))
    if types.is_timestamp(type_):
        return StoredType(backend, native, places=_UNIT_PLACES[type_.unit], zoned=type_.tz is not None)
    if types.is_time(type_):
        return StoredType(backend, native, places=_UNIT_PLACES[type_.unit])
    if types.is_list(type_) or types.is_large_list(type_) or types.is_fixed_size_list(type_):
        return StoredType(backend, native, element=describe_arrow_type(type_.value_type, backend))
    if types.is_struct(type_):
        fields = tuple((each.name, describe_arrow_type(each.type, backend)) for each in type_)
        return StoredType(backend, native, fields=fields)
    return StoredType(backend, native, is_uuid=type_ == pa.uuid())


def declared_as(type_: pa.DataType) -> ValueType:
    """The type that a heading has for an Arrow type. ANY stands for those that gain nothing by a stored type."""
    types = pa.types
    if types.is_integer(type_) or types.is_floating(type_) or types.is_decimal(type_):
        return Plain.NUMBER
    if types.is_list(type_) or types.is_large_list(type_) or types.is_fixed_size_list(type_):
        return ListOf(declared_as(type_.value_type))
    if types.is_struct(type_):
        return StructOf(tuple((each.name, declared_as(each.type)) for each in type_))
    kinds = {
        Plain.TIMESTAMP: types.is_timestamp(type_),
        Plain.TIME: types.is_time(type_),
        Plain.DATE: types.is_date(type_),
        Plain.BOOLEAN: types.is_boolean(type_),
        Plain.STRING: type_ in (pa.uuid(), pa.string(), pa.large_string()),
    }
    return next((kind for kind, matches in kinds.items() if matches), Plain.ANY)


def nearest_arrow_type(own: pa.DataType, stored: StoredType | None) -> pa.DataType:
    """The Arrow type in which a carried column leaves. `own` is that of its physical type."""
    types = pa.types
    if stored is None:
        return own
    if types.is_list(own):
        # An array may be deeper than its stored type says.
        deeper = types.is_list(own.value_type) and stored.element and not stored.element.element
        return pa.list_(nearest_arrow_type(own.value_type, stored if deeper else stored.element))
    if types.is_struct(own):
        fields = dict(stored.fields)
        return pa.struct([(each.name, nearest_arrow_type(each.type, fields.get(each.name))) for each in own])
    if stored.is_text and stored.digits and stored.digits[0] <= _MOST_ARROW_DIGITS:
        return pa.decimal256(*stored.digits)
    if types.is_floating(own):
        return pa.float32() if stored.float_bits == 32 else own
    if types.is_integer(own) or types.is_decimal(own):
        if stored.float_bits:
            return pa.float32() if stored.float_bits == 32 else pa.float64()
        if stored.integer_bits:
            widths = _UNSIGNED if stored.unsigned else _SIGNED
            return widths[min(bits for bits in widths if bits >= stored.integer_bits)]
        if stored.digits and stored.digits[0] <= MAX_DIGITS:
            return pa.decimal128(*stored.digits)
    return own


def cast_carried(values: pa.Array, type_: pa.DataType) -> pa.Array:
    """Casts to a `nearest_arrow_type`. Raises ArrowInvalid if a value does not fit."""
    return values if values.type == type_ else values.cast(_intermediate_type(values.type, type_)).cast(type_)


def _intermediate_type(own: pa.DataType, wanted: pa.DataType) -> pa.DataType:
    types = pa.types
    if own == wanted:
        return own
    if types.is_list(own):
        return pa.list_(_intermediate_type(own.value_type, wanted.value_type))
    if types.is_struct(own):
        return pa.struct([(a.name, _intermediate_type(a.type, b.type)) for a, b in zip(own, wanted, strict=True)])
    if types.is_floating(wanted):
        return pa.string()  # a float stands for its shortest text, and a direct cast would round twice
    # Arrow judges this cast by the integer's width, not by its value.
    return pa.decimal128(MAX_DIGITS, 0) if types.is_integer(own) and types.is_decimal(wanted) else own
