"""Batches that are bounded in bytes as well as in rows."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from operator import itemgetter, length_hint
from typing import Any

import pyarrow as pa

BATCH_BYTES = 16 << 20
# Python's own rows are copied several times on their way to Arrow.
PYTHON_BATCH_ROWS, PYTHON_BATCH_BYTES = 16_384, 4 << 20


def can_be_long(type_: pa.DataType) -> bool:
    return not (pa.types.is_primitive(type_) or pa.types.is_decimal(type_))


def rows_in_a_batch(row_bytes: float, most: int) -> int:
    """How many rows of about this size a batch may have."""
    return max(1, min(most, int(BATCH_BYTES / max(1, row_bytes))))


def fetch_rows(
    fetch: Callable[[int], Sequence[Any]], types: Iterable[pa.DataType], first: int, most: int
) -> Iterator[tuple[list[Any], bool]]:
    """A cursor's rows in batches, each with whether it is the last. Only that one may be empty.

    `fetch` is asked for the `first` few, and then for up to `most` at a time, as the rows so far allow.
    """
    getters = [itemgetter(position) for position, type_ in enumerate(types) if can_be_long(type_)]
    rows: list[Any] = []
    size, wanted = 0, first if getters else PYTHON_BATCH_ROWS
    while True:
        rows += (more := fetch(wanted))
        if len(more) < wanted:
            yield rows, True
            return
        added = sum(sum(map(length_hint, map(getter, more))) for getter in getters)
        size += added
        if getters:
            wanted = max(1, min(most, 8 * wanted, wanted * PYTHON_BATCH_BYTES // (added + 1)))
        if size >= PYTHON_BATCH_BYTES or len(rows) >= PYTHON_BATCH_ROWS:
            yield rows, False
            rows, size = [], 0
        wanted = min(wanted, PYTHON_BATCH_ROWS - len(rows))


def rebatch(batches: Iterable[pa.RecordBatch], most_rows: int) -> Iterator[pa.RecordBatch]:
    """Joins small batches up to `most_rows` or `BATCH_BYTES`, and splits those that are far larger."""
    waiting: list[pa.RecordBatch] = []
    rows = size = 0
    for whole in batches:
        for batch in _split(whole):
            more = batch.get_total_buffer_size()
            if waiting and size + more > BATCH_BYTES:
                yield _join(waiting)
                rows = size = 0
            waiting.append(batch)
            rows, size = rows + batch.num_rows, size + more
            if rows >= most_rows or size >= BATCH_BYTES:
                yield _join(waiting)
                rows = size = 0
    if waiting:
        yield _join(waiting)


def _join(waiting: list[pa.RecordBatch]) -> pa.RecordBatch:
    """Empties the list into one batch."""
    joined = waiting[0] if len(waiting) == 1 else _copy(waiting)
    waiting.clear()
    return joined


def _copy(batches: Sequence[pa.RecordBatch]) -> pa.RecordBatch:
    columns = zip(*(each.columns for each in batches), strict=True)
    return pa.RecordBatch.from_arrays([pa.concat_arrays(each) for each in columns], schema=batches[0].schema)


def _split(batch: pa.RecordBatch) -> Iterator[pa.RecordBatch]:
    """The parts are copies, so that none keeps the whole in memory."""
    if batch.get_total_buffer_size() <= 2 * BATCH_BYTES:
        yield batch
        return
    pending = [batch]
    while pending:
        part = pending.pop()
        if part.num_rows > 1 and part.nbytes > BATCH_BYTES:
            pending += part.slice(part.num_rows // 2), part.slice(0, part.num_rows // 2)
        else:
            yield _copy([part])
