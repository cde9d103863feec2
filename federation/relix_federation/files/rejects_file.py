"""A rejects file: a CSV of the rows that a source could not read."""

from __future__ import annotations

import os
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

import pyarrow as pa

from relix_federation.core.errors import SourceError
from relix_federation.core.process import forks
from relix_federation.files.compression import open_bytes

_NAMES = ("file", "line", "column", "reason", "text")
_BATCH_ROWS = 1000
_LONGEST_ROW = 2**26


class RejectsFiles:
    """The rejects files that one session writes. Each holds the latest rejects of all the sources that name it."""

    def __init__(self) -> None:
        self._lock = forks.Lock()
        self._inputs: dict[Path, dict[Hashable, set[str]]] = {}

    def write(self, path: Path, source: Hashable, files: set[str], rows: Iterable[Sequence[str | None]]) -> None:
        """Replaces the rejects of one source, which has read `files`."""
        from relix_federation.files.writing.csv_file import CsvFile

        with self._lock:
            inputs = self._inputs.setdefault(Path(os.path.realpath(path)), {})
            others = set().union(*(each for key, each in inputs.items() if key != source)) - files
            kept = (row for row in _read_rows(path) if row[0] in others) if others and path.exists() else ()
            try:
                CsvFile(_NAMES, [True] * len(_NAMES), "", "escape").write(path, _to_batches(chain(kept, rows)))
            except SourceError as error:
                raise SourceError(f"the rejects cannot be written to {path}: {error}") from error
            inputs[source] = files


def holds_rejects(path: Path) -> bool:
    with open_bytes(path) as stream:
        return stream.readline(100).rstrip() in (",".join(_NAMES).encode(), b"")


def _read_rows(path: Path) -> Iterator[tuple[str | None, ...]]:
    from pyarrow import csv

    texts = csv.ConvertOptions(
        column_types=dict.fromkeys(_NAMES, pa.string()), null_values=[""], strings_can_be_null=True
    )
    blocks, lines = csv.ReadOptions(block_size=_LONGEST_ROW), csv.ParseOptions(newlines_in_values=True)
    try:
        with csv.open_csv(path, blocks, lines, texts) as batches:
            for batch in batches:
                yield from zip(*(each.to_pylist() for each in batch.columns), strict=True)
    except pa.ArrowInvalid as error:
        raise SourceError("it holds other sources' rejects, and has been changed since; delete it") from error


def _to_batches(rows: Iterator[Sequence[str | None]]) -> Iterator[pa.RecordBatch]:
    while some := list(islice(rows, _BATCH_ROWS)):
        yield pa.record_batch([pa.array(each, pa.string()) for each in zip(*some, strict=True)], names=_NAMES)
