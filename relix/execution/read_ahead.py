"""Reads a source in a thread of its own, so that independent sources work at the same time."""

from __future__ import annotations

import queue
import threading
from contextlib import closing, suppress

import pyarrow as pa

from relix_federation.connector import Batches

# A batch is a few megabytes.
_MOST_WAITING = 16
_SECONDS_TO_STOP = 1


class ReadAhead:
    def __init__(self, batches: Batches) -> None:
        self._waiting: queue.Queue[pa.RecordBatch | BaseException] = queue.Queue(_MOST_WAITING)
        self._stopped = False
        self._thread = threading.Thread(target=self._read, args=(batches,), name="relix-read-ahead", daemon=True)
        self._thread.start()

    def _read(self, batches: Batches) -> None:
        end: BaseException = StopIteration()
        try:
            with closing(batches):
                for batch in batches:
                    self._waiting.put(batch)
                    if self._stopped:
                        return
        except BaseException as error:
            end = error
        self._waiting.put(end)

    def __iter__(self) -> ReadAhead:
        return self

    def __next__(self) -> pa.RecordBatch:
        found = self._waiting.get()
        if isinstance(found, BaseException):
            raise found
        return found

    def close(self) -> None:
        """A source that is still computing its next batch is closed once it has."""
        self._stopped = True
        with suppress(queue.Empty):
            while True:
                self._waiting.get_nowait()
        self._thread.join(_SECONDS_TO_STOP)
