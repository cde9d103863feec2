"""A spool: record batches that wait on disk, so that memory stays level."""

from __future__ import annotations

import tempfile
from collections import deque
from collections.abc import Iterator
from typing import IO

import pyarrow as pa

from relix_federation.core.errors import SourceError


class BatchSpool:
    """A first-in, first-out queue in a temporary file. Iterating over it empties it."""

    def __init__(self) -> None:
        self._file: IO[bytes] | None = None
        self._waiting: deque[tuple[int, int, pa.Schema]] = deque()

    def __bool__(self) -> bool:
        return bool(self._waiting)

    def append(self, batch: pa.RecordBatch) -> None:
        try:
            self._file = self._file or tempfile.TemporaryFile(prefix="relix-")  # noqa: SIM115
            self._waiting.append((self._file.seek(0, 2), self._file.write(batch.serialize()), batch.schema))
            self._file.flush()
        except OSError as error:
            raise SourceError(f"cannot keep rows in {tempfile.gettempdir()}: {error.strerror}") from error

    def pop(self) -> pa.RecordBatch:
        start, size, schema = self._waiting.popleft()
        assert self._file
        self._file.seek(start)
        self._file.readinto(buffer := pa.allocate_buffer(size))  # type: ignore[attr-defined]
        return pa.ipc.read_record_batch(buffer, schema)

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        while self:
            yield self.pop()

    def close(self) -> None:
        if self._file:
            self._file.close()
