"""Delta's column types, and conversions to them that change no value."""

from __future__ import annotations

import pyarrow as pa
import pyarrow.compute as pc

from relix_dialects.types import MAX_DIGITS, Plain
from relix_federation.core.arrow.stored_types import declared_as
from relix_federation.core.errors import SourceError

_WIDER_THAN_UNSIGNED = {8: pa.int16(), 16: pa.int32(), 32: pa.int64(), 64: pa.decimal128(20, 0)}


def delta_type(type_: pa.DataType, name: str) -> pa.DataType:
    """The type that a new table has for a column."""
    types = pa.types
    if isinstance(type_, pa.BaseExtensionType):
        raise _mixed_error(name)
    if types.is_unsigned_integer(type_):
        return _WIDER_THAN_UNSIGNED[type_.bit_width]
    if types.is_timestamp(type_):
        return pa.timestamp("us", "UTC" if type_.tz else None)
    if types.is_list(type_):
        return pa.list_(delta_type(type_.value_type, name))
    if types.is_struct(type_) and type_.num_fields:
        return pa.struct([(each.name, delta_type(each.type, name)) for each in type_])
    if types.is_null(type_):
        return pa.string()
    is_wide = types.is_decimal(type_) and type_.precision > MAX_DIGITS
    if is_wide or any(test(type_) for test in (types.is_time, types.is_duration, types.is_interval, types.is_struct)):
        raise SourceError(f"Delta has no type for the column '{name}', which holds {type_}; cast it to STRING")
    return type_


def convert(values: pa.Array, type_: pa.DataType, name: str) -> pa.Array:
    """The same values in a table's type, or an error."""
    types, own = pa.types, values.type
    if own == type_:
        return values
    if values.null_count == len(values):
        return pa.nulls(len(values), type_)
    if types.is_map(type_):
        raise SourceError(f"the table's column '{name}' is a map, which cannot be written; leave it out of the rows")
    if isinstance(own, pa.BaseExtensionType):
        raise _mixed_error(name)
    if types.is_list(own) and types.is_list(type_):
        offsets = pc.cumulative_sum(pa.concat_arrays([pa.array([0], pa.int32()), values.value_lengths().fill_null(0)]))
        elements = convert(values.flatten(), type_.value_type, name)
        return pa.ListArray.from_arrays(offsets, elements, type_, mask=values.is_null())
    if types.is_struct(own) and types.is_struct(type_):
        parts = {field.name.lower(): part for field, part in zip(own, values.flatten(), strict=True)}
        if extra := parts.keys() - {field.name.lower() for field in type_}:
            raise SourceError(f"the table's column '{name}' has no field '{min(extra)}'")
        nulls = pa.nulls(len(values))
        fields = [convert(parts.get(each.name.lower(), nulls), each.type, f"{name}.{each.name}") for each in type_]
        return pa.StructArray.from_arrays(fields, fields=list(type_), mask=values.is_null())
    kind = declared_as(own)
    if kind != declared_as(type_) or (kind is Plain.ANY and not all(map(_is_binary, (own, type_)))):
        raise SourceError(f"the column '{name}' holds {own}, but the table has {type_}; cast it")
    try:
        return _convert_numbers(values, type_) if kind is Plain.NUMBER else values.cast(type_)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        raise SourceError(
            f"the column '{name}' holds a value that the table's {type_} would round or cut; round it first"
        ) from None


def _mixed_error(name: str) -> SourceError:
    """For Parquet's JSON type, which a Delta table would give back as text."""
    return SourceError(f"Delta has no type for the column '{name}', whose values differ in kind; make it a STRING")


def _is_binary(type_: pa.DataType) -> bool:
    return bool(pa.types.is_binary(type_) or pa.types.is_large_binary(type_))


def _convert_numbers(values: pa.Array, type_: pa.DataType) -> pa.Array:
    """By way of their text, since a float stands for its shortest one. Raises ArrowInvalid if a value would change."""
    types, texts = pa.types, values.cast(pa.string())
    if types.is_integer(type_):
        return texts.cast(pa.decimal128(MAX_DIGITS, 0)).cast(type_)
    converted = texts.cast(type_)
    if types.is_floating(type_):
        exact = pa.decimal128(MAX_DIGITS, 0) if types.is_integer(values.type) else values.type
        changed = pc.not_equal(converted.cast(pa.string()).cast(exact), texts.cast(exact))
        if pc.and_(changed, pc.invert(pc.is_nan(converted))).true_count:
            raise pa.ArrowInvalid
    return converted
