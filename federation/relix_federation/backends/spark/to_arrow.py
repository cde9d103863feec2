"""Converts Arrow batches between the wire types and Spark's types, and checks for invalid values."""

from __future__ import annotations

import pyarrow as pa

from relix_dialects.types import MAX_DIGITS
from relix_federation.core.arrow.temporal_ranges import is_in_range
from relix_federation.core.errors import SourceError, TooWide


def to_wire_batch(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    """Converts a batch from Spark to a wire schema. Columns and fields are matched by position."""
    columns = zip(batch.columns, schema.types, batch.schema.names, strict=True)
    return pa.record_batch([_convert_column(*each) for each in columns], schema=schema)


def _convert_column(values: pa.Array, wire: pa.DataType, name: str) -> pa.Array:
    if pa.types.is_null(values.type):
        return pa.nulls(len(values), wire)
    if pa.types.is_list(wire) and pa.types.is_list(values.type):
        elements = _convert_column(values.values, wire.value_type, name)
        return pa.ListArray.from_arrays(values.offsets, elements, wire, mask=values.is_null())
    if pa.types.is_struct(wire) and pa.types.is_struct(values.type) and len(wire) == len(values.type):
        parts = [_convert_column(part, field.type, name) for part, field in zip(values.flatten(), wire, strict=True)]
        return pa.StructArray.from_arrays(parts, fields=list(wire), mask=values.is_null())
    if _family(values.type) not in _sources_of(wire):
        raise SourceError(f"column '{name}' no longer has the type that it had when its table was first read")
    if (pa.types.is_date(wire) or pa.types.is_timestamp(wire)) and not is_in_range(values):
        raise SourceError(f"column '{name}' holds a date outside the years 1 to 9999")
    if pa.types.is_string(values.type):
        _require_utf8(values, name)
    if pa.types.is_decimal(wire) and pa.types.is_integer(values.type):
        values = values.cast(pa.decimal128(MAX_DIGITS))
    try:
        return values.cast(pa.int64()).view(wire) if pa.types.is_time(wire) else values.cast(wire)
    except pa.ArrowInvalid:
        raise TooWide(f"overflow: column '{name}' holds a number that its type cannot") from None


def _family(type_: pa.DataType) -> str:
    """Types between which a checked cast changes no value."""
    if pa.types.is_integer(type_) or pa.types.is_decimal(type_) or pa.types.is_time(type_):
        return "exact"
    return str(type_).partition("[")[0].removeprefix("large_")


def _sources_of(wire: pa.DataType) -> tuple[str, ...]:
    # A number of unknown width is transferred as text.
    return ("string", "exact") if pa.types.is_string(wire) else (_family(wire),)


def _require_utf8(texts: pa.Array, name: str) -> None:
    """Spark's strings may hold any bytes."""
    try:
        texts.validate(full=True)
    except pa.ArrowInvalid:
        raise SourceError(f"column '{name}' holds text that is not UTF-8") from None


def to_spark_table(batch: pa.RecordBatch) -> pa.Table:
    """Converts rows from the wire types to their representation in Spark."""
    schema = pa.schema([field.with_type(_without_times(field.type)) for field in batch.schema])
    return pa.table([each.view(type_) for each, type_ in zip(batch.columns, schema.types, strict=True)], schema=schema)


def _without_times(type_: pa.DataType) -> pa.DataType:
    if pa.types.is_list(type_):
        return pa.list_(_without_times(type_.value_type))
    if pa.types.is_struct(type_):
        return pa.struct([field.with_type(_without_times(field.type)) for field in type_])
    return pa.int64() if pa.types.is_time(type_) else type_
