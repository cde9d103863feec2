"""A load's values as MySQL literals, made by Arrow. What the server would change without a warning is refused."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from relix_dialects.mysql.columns import SHAPES, parse_native_type
from relix_federation.backends.mysql.stored_types import srid_of, unquote_choices
from relix_federation.core.writing.sending import quote_texts, to_hex
from relix_federation.core.writing.target_columns import TargetColumn

_STATEMENT_BYTES = 512 << 10


def to_rows(batch: pa.RecordBatch, columns: Sequence[TargetColumn]) -> pa.Array:
    """Each row's literals, with commas between them."""
    literals = [_to_literals(*each).fill_null("NULL") for each in zip(batch.columns, columns, strict=True)]
    return pc.binary_join_element_wise(*literals, ",")


def split_rows(rows: pa.Array, most_rows: int = _STATEMENT_BYTES) -> Iterator[pa.Array]:
    """Parts that each fit one statement."""
    ends, start = np.cumsum(pc.binary_length(rows).to_numpy(), dtype=np.int64), 0
    while start < len(rows):
        fitting = int(np.searchsorted(ends, (ends[start - 1] if start else 0) + _STATEMENT_BYTES)) - start
        count = max(1, min(fitting, most_rows))
        yield rows.slice(start, count)
        start += count


def _to_literals(values: pa.Array, column: TargetColumn) -> pa.Array:
    type_ = values.type
    if values.null_count == len(values):
        return pa.nulls(len(values), pa.string())
    if column.kind == "number" and column.native.startswith("bit") and (least := pc.min(values).as_py()) < 0:
        column.refuse(least, "does not fit")  # the server would take its two's complement
    if column.native.startswith(("year", "set(")):
        _check_members(values, column)
    if pa.types.is_floating(type_):
        return _to_doubles(values, column)
    if pa.types.is_decimal(type_):
        return _to_decimals(values)
    if pa.types.is_integer(type_) or pa.types.is_boolean(type_):
        return (values.cast(pa.int8()) if pa.types.is_boolean(type_) else values).cast(pa.string())
    if pa.types.is_binary(type_):
        return pc.binary_join_element_wise("X'", to_hex(_to_stored_bytes(values, column)).cast(pa.string()), "'", "")
    if pa.types.is_duration(type_):
        values = pa.array([None if each is None else _as_time(each) for each in values.view(pa.int64()).to_pylist()])
    return quote_texts(values, "'")


def _to_doubles(values: pa.Array, column: TargetColumn) -> pa.Array:
    if (wrong := pc.invert(pc.is_finite(values))).true_count:
        column.refuse(values.filter(wrong)[0].as_py(), "cannot be stored")
    if column.float_bits == 32:  # the shortest text of the greatest is out of range
        values = values.cast(pa.string()).cast(pa.float32()).cast(pa.float64())
    texts = values.cast(pa.string())
    return pc.if_else(pc.match_substring(texts, "e"), texts, pc.binary_join_element_wise(texts, "e0", ""))


def _to_decimals(values: pa.Array) -> pa.Array:
    """Arrow gives an exponent to a number that is less than a millionth, and that would make it a double."""
    texts = values.cast(pa.string())
    if values.type.scale > 6:
        texts = pc.replace_substring_regex(texts, "^0E.*", "0")
        if pc.match_substring(texts, "E").true_count:
            return pa.array([None if each is None else format(each, "f") for each in values.to_pylist()])
    return texts


def _check_members(values: pa.Array, column: TargetColumn) -> None:
    """The server takes 24 for the year 2024, and puts a SET's members in its own order and case."""
    choices = unquote_choices(column.native)
    for value in values.drop_null().unique().to_pylist():
        if not choices and not (value == 0 or 1901 <= value <= 2155):
            column.refuse(value, "is not one of its years")
        if choices and value != ",".join(each for each in choices if each in value.split(",")):
            column.refuse(value, "is not some of its members in their order")


def _to_stored_bytes(values: pa.Array, column: TargetColumn) -> pa.Array:
    base, size, _ = parse_native_type(column.native)
    if base == "binary" and (short := pc.less(pc.binary_length(values), size)).true_count:
        column.refuse(values.filter(short)[0].as_py(), "would be padded with zero bytes")
    # A geometry is stored as its SRID and its WKB.
    srid = srid_of(column.native).to_bytes(4, "little")
    return pc.binary_replace_slice(values, 0, 0, srid) if SHAPES.fullmatch(base) else values


def _as_time(microseconds: int) -> str:
    seconds, fraction = divmod(abs(microseconds), 1_000_000)
    return f"{'-' * (microseconds < 0)}{seconds // 3600}:{seconds // 60 % 60:02}:{seconds % 60:02}.{fraction:06}"
