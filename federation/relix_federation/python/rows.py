"""Checks the rows that a program gives as dicts, tuples or record batches, and converts them to Arrow."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, date, datetime, time
from decimal import Decimal
from itertools import groupby, islice
from operator import length_hint
from typing import Any

import pyarrow as pa

from relix_dialects.temporal_text import nanosecond_in
from relix_dialects.temporal_values import nanosecond_of
from relix_dialects.type_records import plain_type_of
from relix_dialects.types import IN_NANOSECONDS, Converted, Exact, Plain, ValueType, kind_of
from relix_federation.core.arrow.arrow_types import to_arrow_schema, to_arrow_type, transferred_as
from relix_federation.core.arrow.batch_sizes import PYTHON_BATCH_BYTES, PYTHON_BATCH_ROWS
from relix_federation.core.connector import Batches
from relix_federation.core.errors import SourceError, TooWide
from relix_federation.core.process.stopping import current_stop
from relix_federation.python.json_encoding import encode
from relix_federation.python.python_values import to_python_values

# A slow source delivers its first rows early, and a fast one soon fills whole batches.
_FIRST_BATCH_ROWS = 256

_OTHER_KINDS = {(int, Decimal): "number", (list, tuple): "array", (Mapping,): "struct"}
_FROM_TEXT = {Plain.DATE: date.fromisoformat, Plain.TIME: time.fromisoformat, Plain.TIMESTAMP: datetime.fromisoformat}


def transfer_type(declared: ValueType, label: str) -> ValueType:
    """The transfer type for Python values of a declared type. Nested values are JSON text until all are transferred."""
    return Converted(Plain.ANY, declared, label) if kind_of(declared) in ("array", "struct") else declared


def to_batches(
    rows: Iterable[Any],
    names: Sequence[str],
    wanted: Mapping[int, ValueType],
    *,
    by_name: bool = True,
    most: int | None = None,
) -> Batches:
    """The `wanted` columns, by their positions in `names`. With none, a column of NULLs to count the rows by.

    Dicts and record batches are matched `by_name`, ignoring case, or else by position. No more than `most` are read.
    """
    for chunk in _split_chunks(rows, most):
        if isinstance(chunk, pa.RecordBatch):
            found = [_batch_column(chunk, names, position, by_name) for position in wanted]
        else:
            found = _row_columns(chunk, names, list(wanted), by_name)
        arrays = [
            to_arrow_array(values, type_, f"column '{names[position]}'")
            for values, (position, type_) in zip(found, wanted.items(), strict=True)
        ]
        schema = to_arrow_schema(list(wanted.values()) or [Plain.NULL])
        yield pa.record_batch(arrays or [pa.nulls(len(chunk), pa.bool_())], schema=schema)


def document_batches(rows: Iterable[Any], most: int | None = None) -> Batches:
    """Batches for schema-on-read: each row whole, in one column."""
    for chunk in _split_chunks(rows, most):
        documents = chunk.to_pylist() if isinstance(chunk, pa.RecordBatch) else chunk
        if not all(isinstance(each, Mapping) for each in documents):
            raise SourceError("its rows do not name their columns; give dicts, or declare a schema")
        yield pa.record_batch([to_arrow_array(documents, Plain.ANY, "a row")], schema=to_arrow_schema([Plain.ANY]))


def _split_chunks(rows: Iterable[Any], most: int | None) -> Iterator[pa.RecordBatch | list[Any]]:
    size = _FIRST_BATCH_ROWS
    items = rows.to_batches() if isinstance(rows, pa.Table) else [rows] if isinstance(rows, pa.RecordBatch) else rows
    stop = current_stop()

    def kind(item: object) -> bool:
        stop.check()  # rows may come slowly
        return isinstance(item, pa.RecordBatch)

    for is_batch, run in groupby(items if most != 0 else (), kind):
        while (
            chunk := next(run, None) if is_batch else _take_rows(islice(run, min(size, most or size))) or None
        ) is not None:
            yield chunk
            size = min(2 * size, PYTHON_BATCH_ROWS)
            if most is not None and (most := most - len(chunk)) <= 0:
                return


def _take_rows(rows: Iterator[Any]) -> list[Any]:
    """The rows, or the first that fill a batch with their texts and bytes."""
    taken, size = [], 0
    for row in rows:
        taken.append(row)
        if isinstance(row, dict | tuple | list):
            size += sum(map(length_hint, row.values() if isinstance(row, dict) else row))
        if size >= PYTHON_BATCH_BYTES:
            break
    return taken


def _batch_column(batch: pa.RecordBatch, names: Sequence[str], position: int, by_name: bool) -> pa.Array:
    if not by_name:
        _require_width(batch.num_columns, names)
        return batch.column(position)
    name = _match_name(names[position], batch.schema.names)
    if name not in batch.schema.names:
        raise SourceError(f"a record batch has no column '{name}'; it has {', '.join(batch.schema.names)}")
    return batch.column(name)


def _row_columns(rows: list[Any], names: Sequence[str], positions: list[int], by_name: bool) -> list[Sequence[Any]]:
    def values(row: Any) -> Sequence[Any]:
        if isinstance(row, Mapping):
            if by_name:
                return [row.get(_match_name(names[position], row)) for position in positions]
            row = list(row.values())
        if isinstance(row, str | bytes) or not isinstance(row, Sequence):
            raise SourceError(f"a row must be a dict, a tuple or a record batch, not {type(row).__name__}")
        _require_width(len(row), names)
        return [row[position] for position in positions]

    return list(zip(*map(values, rows), strict=True))


def _match_name(name: str, given: Iterable[Any]) -> str:
    return name if name in given else next((each for each in given if str(each).lower() == name.lower()), name)


def _require_width(width: int, names: Sequence[str]) -> None:
    if width != len(names):
        raise SourceError(f"a row has {width} value{'s' * (width != 1)} for the columns {', '.join(names)}")


def to_arrow_array(values: Sequence[Any] | pa.Array, type_: ValueType, label: str) -> pa.Array:
    """Values as `to_arrow_type(type_)`. One that does not fit raises a SourceError that holds `label`."""
    if isinstance(values, pa.Array):
        if (ready := _from_arrow(values, type_)) is not None:
            return ready
        if pa.types.is_time64(values.type) and values.type.unit == "ns":
            values = values.cast(pa.string())  # as Python's times they would be cut
        values = values.to_pylist()
    converted = [None if value is None else to_arrow_value(value, type_, label) for value in to_python_values(values)]
    try:
        return pa.array(converted, to_arrow_type(type_))
    except (pa.ArrowException, OverflowError, UnicodeError) as error:
        failure = TooWide if isinstance(type_, Exact) else SourceError
        raise failure(f"{label} holds a value that does not fit its type: {error}") from None


def _from_arrow(values: pa.Array, type_: ValueType) -> pa.Array | None:
    """Casts an Arrow array in the common cases, with no Python for each value; otherwise None."""
    own, wire = values.type, to_arrow_type(type_)
    if type_ is Plain.NUMBER:
        return values.cast(wire) if pa.types.is_integer(own) or pa.types.is_decimal(own) else None
    if isinstance(type_, Converted) or type_ is Plain.ANY:
        return None
    is_text = type_ is Plain.STRING and own in (pa.large_string(), pa.string_view())
    is_moment = type_ is Plain.TIMESTAMP and pa.types.is_timestamp(own) and own.unit != "ns"
    return values.cast(wire) if own == wire or is_text or is_moment else None


def to_arrow_value(value: Any, type_: ValueType, label: str) -> Any:
    """Converts a value that is not None to the Python value that Arrow takes for its type."""
    own = plain_type_of(value)
    kind = kind_of(own) if own else next((name for cls, name in _OTHER_KINDS.items() if isinstance(value, cls)), None)
    stored = transferred_as(type_)
    if stored in IN_NANOSECONDS and (nanosecond_in(value) if kind == "string" else nanosecond_of(value)):
        raise SourceError(f"{label} holds {value}, whose nanoseconds would be cut; declare it as ANY or as STRING")
    try:
        if stored is Plain.ANY:
            # A SQL driver gives a nested value as its JSON text.
            is_json = kind == "string" and kind_of(type_) in ("array", "struct")
            return value if is_json else encode(value)
        if isinstance(type_, Converted) and stored is Plain.STRING and kind not in ("string", "array", "struct"):
            return encode(value).removesuffix("d").split(":", 1)[-1]
        if kind == "string" and stored in _FROM_TEXT:
            return to_arrow_value(_FROM_TEXT[stored](value), stored, label)
        if kind == "number" and stored is Plain.BOOLEAN and value in (0, 1):
            return bool(value)
        if kind == kind_of(stored):
            return _convert_scalar(value, stored)
    except (TypeError, ValueError, ArithmeticError) as error:
        if stored is Plain.ANY:
            raise SourceError(f"{label}: {error}") from None
    raise SourceError(f"{label} holds {value!r:.80}, which is not a {kind_of(type_).upper()}")


def _convert_scalar(value: Any, type_: ValueType) -> Any:
    if isinstance(value, Decimal) and not value.is_finite():
        raise ValueError(value)
    if type_ is Plain.NUMBER:
        return encode(value)
    if type_ is Plain.FLOAT:
        return float(value)
    if isinstance(type_, Exact):
        number = Decimal(repr(value) if isinstance(value, float) else value)
        if type_.integer and number != int(number):
            raise ValueError(value)
        return int(number) if type_.integer else number
    if type_ is Plain.TIME and value.tzinfo:
        raise ValueError(value)
    return value.astimezone(UTC).replace(tzinfo=None) if type_ is Plain.TIMESTAMP and value.tzinfo else value
