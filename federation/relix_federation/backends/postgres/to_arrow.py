"""Transfer from Postgres to Arrow: the cast for each type, and the checks for invalid values."""

from __future__ import annotations

import re
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from relix_dialects.types import MAX_DIGITS, Exact, Plain, ValueType
from relix_federation.core.arrow.arrow_types import to_arrow_type, transferred_as
from relix_federation.core.arrow.infinities import as_counts
from relix_federation.core.arrow.temporal_ranges import is_in_range
from relix_federation.core.errors import SourceError, TooWide

_CASTS: dict[ValueType, str] = {
    # The column is read, as it may fail instead.
    Plain.NULL: "CASE WHEN {} IS NULL THEN CAST(NULL AS BOOLEAN) END",
    Plain.FLOAT: "CAST({} AS DOUBLE PRECISION)",
    Plain.STRING: "CAST({} AS TEXT)",
    Plain.BINARY: "CAST({} AS BYTEA)",
    Plain.ANY: "CAST({} AS TEXT)",
    # Unlike a cast, this refuses a column that has become a number.
    Plain.BOOLEAN: "({} AND TRUE)",
    Plain.DATE: "{}",
    Plain.TIME: "{}",
    Plain.TIMESTAMP: "CAST({} AS TIMESTAMP)",
    # The driver counts an interval in nanoseconds, which ends at 292 years.
    Plain.DURATION: "CAST(EXTRACT(EPOCH FROM {}) * 1000000 AS BIGINT)",
    Plain.NUMBER: "CAST(TRIM_SCALE({}) AS TEXT)",
}
# An integer that was computed from NaN or infinity would fail the cast without a word of where;
# and a fraction, in a column that was altered after its type was read, would be rounded.
_REFUSAL = "CAST('{} is no integer: ' || {} AS BIGINT)"
_INTEGER = (
    f"CASE WHEN {{}} NOT BETWEEN {-(2**63)} AND {2**63 - 1} THEN {_REFUSAL} "
    f"WHEN {{}} <> CAST({{}} AS BIGINT) THEN {_REFUSAL} ELSE CAST({{}} AS BIGINT) END"
)
_NO_INTEGER = re.compile(r'(?:ERROR: |\A)[^\n]*"c(\d+) is no integer: ([^"]*)"')

# Postgres counts from 2000.
DAYS_TO_2000 = 10_957
_OUT_OF_RANGE: dict[ValueType, str] = {
    Plain.DATE: "a date outside the years 1 to 9999",
    Plain.TIMESTAMP: "a timestamp outside the years 1 to 9999",
    Plain.TIME: "the time 24:00",
}


class InvalidValue(Exception):
    """An invalid value, described by `what`. The connector knows the column's name, and raises `error`."""

    def __init__(self, position: int, what: str, error: type[SourceError] = SourceError) -> None:
        self.position, self.what, self.error = position, what, error


def wrap_query(native: str, types: Sequence[ValueType]) -> str:
    """Wraps a query to cast each column to the type that the driver reads best. Postgres keeps the inner order."""
    names = [f"c{position}" for position in range(len(types))]
    columns = [_cast(transferred_as(type_)).replace("{}", name) for name, type_ in zip(names, types, strict=True)]
    return f"SELECT {', '.join(columns)} FROM ({native}) AS pushed" + (f" ({', '.join(names)})" if names else "")


def to_wire_batch(batch: pa.RecordBatch, types: Sequence[ValueType], schema: pa.Schema) -> pa.RecordBatch:
    """Converts a batch of the wrapped query to the wire schema."""
    if not types:
        return batch
    columns = [_convert_column(batch.column(i), transferred_as(type_), i) for i, type_ in enumerate(types)]
    return pa.RecordBatch.from_arrays(columns, schema=schema)


def find_invalid_value(server_error: str) -> InvalidValue | None:
    """The invalid value that the wrapping query refused, if the server's error reports one."""
    found = _NO_INTEGER.search(server_error)
    return InvalidValue(int(found[1]), f"{found[2]}, where an integer is needed") if found else None


def _cast(type_: ValueType) -> str:
    if not isinstance(type_, Exact):
        return _CASTS[type_]
    if type_.integer:
        return _INTEGER
    # The server prints a NUMERIC faster than the driver does.
    return _CASTS[Plain.NUMBER if type_.precision > MAX_DIGITS else Plain.STRING]


def _convert_column(values: pa.Array, type_: ValueType, position: int) -> pa.Array:
    if isinstance(type_, Exact) and not type_.integer:
        return _to_decimals(values, type_, position)
    if type_ is Plain.NUMBER:
        _refuse_special_numbers(values, position)
    elif type_ in _OUT_OF_RANGE and not is_in_range(values):
        restored = None if type_ is Plain.TIME else _restore_infinities(values)
        if restored is None:
            raise InvalidValue(position, _OUT_OF_RANGE[type_])
        values = restored
    return values.cast(to_arrow_type(type_))


def _restore_infinities(values: pa.Array) -> pa.Array | None:
    """Postgres's infinities are the ends of an integer's range, which the driver moves to count from 1970, wrapping
    round. None if another value is out of range.
    """
    counts, infinite = as_counts(values)
    shift = DAYS_TO_2000 * (1 if pa.types.is_date(values.type) else 86_400_000_000)
    below, above = (pc.equal(counts, shift - infinite - each) for each in (1, 2))
    if not is_in_range(pc.if_else(pc.or_(above, below), None, values)):
        return None
    return pc.if_else(above, infinite, pc.if_else(below, -infinite, counts)).cast(counts.type).view(values.type)


def _to_decimals(texts: pa.Array, type_: Exact, position: int) -> pa.Array:
    # Arrow refuses to round, but its parser may wrap on digits that 128 bits cannot hold.
    room = MAX_DIGITS - type_.scale
    overflows = type_.precision > MAX_DIGITS and (room < 0 or _any_match(texts, rf"^-?[1-9]\d{{{room}}}"))
    if not overflows:
        try:
            return texts.cast(to_arrow_type(type_))
        except pa.ArrowInvalid:
            _refuse_special_numbers(texts, position)
    if type_.precision > MAX_DIGITS:
        raise InvalidValue(position, f"a number of more than {MAX_DIGITS} digits", TooWide)
    raise InvalidValue(position, "a number too long for the type that the column had when its table was first read")


def _refuse_special_numbers(texts: pa.Array, position: int) -> None:
    if _any_match(texts, "[NI]"):
        raise InvalidValue(position, "NaN or an infinity, which is not an exact number")


def _any_match(texts: pa.Array, pattern: str) -> bool:
    return bool(pc.match_substring_regex(texts, pattern).true_count)
