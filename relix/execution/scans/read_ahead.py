"""Reads a source in a thread of its own: independent sources work at the same time, and a silent one can be left."""

from __future__ import annotations

import atexit
import os
import weakref
from contextlib import closing
from queue import SimpleQueue

import pyarrow as pa

from relix.errors import QueryExecutionError
from relix_federation.core.connector import Batches
from relix_federation.core.process.stopping import Stop, current_stop, start_background, wait_for

_open: weakref.WeakSet[ReadAhead] = weakref.WeakSet()


class ReadAhead:
    """A prefetching stream. A finalizer may use its queues, since collecting an abandoned run closes it."""

    def __init__(self, batches: Batches, most_waiting: int) -> None:
        self._run_stop, self._stop = current_stop(), Stop()
        self._waiting: SimpleQueue[pa.RecordBatch | BaseException] = SimpleQueue()
        self._room: SimpleQueue[None] = SimpleQueue()
        for _ in range(most_waiting - 1):
            self._room.put(None)
        self._thread = start_background("relix-read-ahead", lambda: self._read(batches))
        self.process = os.getpid()
        _open.add(self)

    def _read(self, batches: Batches) -> None:
        end: BaseException = StopIteration()
        try:
            with self._run_stop.calling(self._give_up), self._stop.active(), closing(batches):
                for batch in batches:
                    self._waiting.put(batch)
                    self._room.get()
                    self._stop.check()
        except BaseException as error:
            end = error
        self._waiting.put(end)

    def __iter__(self) -> ReadAhead:
        return self

    def __next__(self) -> pa.RecordBatch:
        found = self._run_stop.take(self._waiting)
        if isinstance(found, BaseException):
            self._waiting.put(found)
            raise found
        self._room.put(None)
        return found

    def _give_up(self) -> None:
        self._stop.request(QueryExecutionError("the rows are no longer needed"))
        self._room.put(None)

    def close(self) -> None:
        """Cancels the query, if it still runs."""
        self._give_up()
        wait_for(self._thread)


@atexit.register
def _close_all() -> None:
    """A query must not outlive the program."""
    for each in list(_open):
        if each.process == os.getpid():
            each.close()
