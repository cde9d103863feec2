"""Splits a stream of rows by partition, in level memory: what does not fit waits on disk, sorted."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from relix_federation.core.errors import SourceError

# The text of each partition column's value.
Partition = tuple[str | None, ...]

_BYTES_IN_MEMORY = 64 << 20
_MOST_PARTITIONS = 100_000


def check_partition_type(field: pa.Field) -> None:
    types = pa.types
    tests = (types.is_string, types.is_integer, types.is_decimal, types.is_boolean, types.is_date, types.is_timestamp)
    if not any(test(field.type) for test in (*tests, types.is_null, types.is_large_string)):
        raise SourceError(
            f"the column '{field.name}' holds {field.type}, which a folder's name cannot give back; "
            "partition by text, an exact number, a boolean, a date or a timestamp"
        )


def _as_text(values: pa.Array) -> pa.Array:
    """A timestamp loses its zone first: on Windows, Arrow may have no database of zones."""
    plain = values.cast(pa.timestamp(values.type.unit)) if pa.types.is_timestamp(values.type) else values
    return plain.cast(pa.string())


def partition_texts(values: pa.Array) -> list[str | None]:
    """Values as folders name them. A timestamp is in UTC and has no zone, as Spark and DuckDB write it."""
    if pa.types.is_timestamp(values.type):
        texts = _as_text(values)
        return [text and text.rstrip("0").rstrip(".") if text and "." in text else text for text in texts.to_pylist()]
    if pa.types.is_decimal(values.type):
        return [None if each is None else format(each, "f") for each in values.to_pylist()]
    return list(values.cast(pa.string()).to_pylist())


class Partitioner:
    """Each partition's rows keep their order. `spill` is a path for those that wait."""

    def __init__(self, schema: pa.Schema, keys: Sequence[str], spill: Path) -> None:
        self._keys = list(keys)
        self._spill = spill
        self.schema = pa.schema([each for each in schema if each.name not in keys])
        # A batch is in memory, or given by its number in the spill file.
        self._batches: dict[Partition, list[pa.RecordBatch | int]] = {}

    def consume(self, batches: Iterable[pa.RecordBatch]) -> list[Partition]:
        waiting: list[pa.RecordBatch] = []
        size = spilled = 0
        with pa.ipc.new_file(self._spill, self.schema, options=pa.ipc.IpcWriteOptions(compression="lz4")) as spill:
            for batch in batches:
                waiting.append(batch)
                if (size := size + batch.nbytes) >= _BYTES_IN_MEMORY:
                    for partition, rows in self._split(waiting):
                        spill.write_batch(rows)
                        self._add(partition, spilled)
                        spilled += 1
                    waiting, size = [], 0
        for partition, rows in self._split(waiting) if waiting else ():
            self._add(partition, rows)
        return list(self._batches)

    def _add(self, partition: Partition, rows: pa.RecordBatch | int) -> None:
        self._batches.setdefault(partition, []).append(rows)

    def _split(self, batches: Sequence[pa.RecordBatch]) -> Iterator[tuple[Partition, pa.RecordBatch]]:
        rows = pa.concat_batches(batches)
        # Each value's number, with one for NULL too.
        codes = [pc.dictionary_encode(_as_text(rows[key]), "encode").indices for key in self._keys]
        names = [str(place) for place in range(len(codes))]
        order = pc.sort_indices(pa.record_batch(codes, names=names), [(name, "ascending") for name in names])
        ends = sorted({end for each in codes for end in pc.run_end_encode(each.take(order)).run_ends.to_pylist()})
        if max(len(ends), len(self._batches)) > _MOST_PARTITIONS:
            raise SourceError(f"there are more than {_MOST_PARTITIONS:,} partitions; choose columns with fewer values")
        starts = [0, *ends[:-1]]
        firsts = order.take(starts)
        partitions = zip(*(partition_texts(rows[key].take(firsts)) for key in self._keys), strict=True)
        values = rows.select(self.schema.names).take(order)
        for partition, start, end in zip(partitions, starts, ends, strict=True):
            yield partition, values.slice(start, end - start)

    def rows_of(self, partition: Partition) -> Iterator[pa.RecordBatch]:
        batches = self._batches[partition]
        if not any(isinstance(each, int) for each in batches):
            yield from batches
            return
        with pa.ipc.open_file(pa.OSFile(str(self._spill))) as spill:
            for each in batches:
                yield spill.get_batch(each) if isinstance(each, int) else each
