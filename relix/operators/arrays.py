"""Numbers between Arrow and numpy. `pyarrow.array` is not used, as it imports pandas."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from relix.errors import QueryExecutionError
from relix.lowering.scalars.widths import TOO_WIDE
from relix.operators.host import Columns
from relix_dialects.types import COUNT, MAX_DIGITS, Exact, Plain, ValueType, exact
from relix_federation.core.arrow.arrow_types import to_arrow_type

# Exact numbers are integers in units of their last decimal place: of 64 bits if all fit, else Python's own.
Array = NDArray[Any]
Column = tuple[pa.Array, ValueType]


def numbers_in(array: pa.Array) -> Array:
    """A column of doubles or of exact numbers, as a numpy array. The value at a NULL is undefined."""
    first, last = array.offset, array.offset + len(array)
    data = array.buffers()[1] or b""
    if not pa.types.is_decimal(array.type):
        return np.frombuffer(data, np.float64 if pa.types.is_floating(array.type) else np.int64, last)[first:]
    low, high = np.frombuffer(data, np.int64, 2 * last).reshape(-1, 2)[first:].T
    wide: Array = low if np.array_equal(high, low >> 63) else (high.astype(object) << 64) + low.astype("u8").astype("O")
    return wide


def is_present(array: pa.Array) -> Array:
    return numbers_in(array.is_valid().cast(pa.int64())).astype(bool)


def _array(type_: pa.DataType, values: Array) -> pa.Array:
    return pa.Array.from_buffers(type_, len(values), [None, pa.py_buffer(np.ascontiguousarray(values))])


def counts(values: Array) -> Column:
    return _array(pa.int64(), values.astype(np.int64, copy=False)), COUNT


def doubles(values: Array) -> Column:
    return _array(pa.float64(), values.astype(np.float64)), Plain.FLOAT


def decimals(units: Array, scale: int, what: str) -> Column:
    """Exact numbers in the least type that holds them."""
    digits = len(str(max(int(units.max(initial=0)), -int(units.min(initial=0)))))
    if digits > MAX_DIGITS:
        raise QueryExecutionError(f"overflow: {what} {TOO_WIDE}")
    type_ = exact(max(0, digits - scale), scale)
    if type_.integer:
        return counts(units)[0], type_
    low, high = (units & (2**64 - 1), units >> 64) if units.dtype == object else (units, units >> 63)
    halves = np.column_stack([low.astype(np.uint64).view(np.int64), high.astype(np.int64)])
    return _array(to_arrow_type(type_), halves), type_


def scale_of(type_: ValueType) -> int:
    return type_.scale if isinstance(type_, Exact) else 0


def columns_of(*columns: Column) -> Columns:
    return Columns([array for array, _ in columns], [type_ for _, type_ in columns], len(columns[0][0]))


def concatenate(parts: list[Array]) -> Array:
    return np.concatenate(parts) if parts else np.zeros(0, np.int64)


def run_starts(values: Array) -> Array:
    """The index at which each run of equal values begins."""
    return np.flatnonzero(np.r_[True, values[1:] != values[:-1]][: len(values)])


def ranges(starts: Array, lengths: Array) -> Array:
    """The ranges of these starts and lengths, concatenated."""
    found: Array = np.arange(lengths.sum()) + np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
    return found
