"""Shared connections: those of one snapshot or transaction, at which scans and writes take turns."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from queue import Empty, SimpleQueue
from typing import Generic, TypeVar

import pyarrow as pa

from relix_federation.core.arrow.batch_spool import BatchSpool
from relix_federation.core.connector import Batches
from relix_federation.core.errors import SourceError
from relix_federation.core.process.stopping import current_stop, start_background

C = TypeVar("C")
Connect = Callable[[], AbstractContextManager[C]]

_SECONDS_BETWEEN_CHECKS = 0.02
# How long a further connection is waited for. A pooler may have none to give while the first is in use.
_SECONDS_FOR_ANOTHER = 1.0


class SharedConnections(Generic[C]):
    """`connect` begins the transaction, at the first use. `join` makes a further connection that sees the same rows.

    A scan holds its connection until its last row. If another use needs that, the scan's rows go to a spool.
    """

    def __init__(self, connect: Connect[C], join: Connect[C] | None = None) -> None:
        self._connect, self._join = connect, join
        self._lock = threading.RLock()
        self._connecting = threading.Lock()
        self._is_begun = self._is_closed = False
        self._free: SimpleQueue[tuple[C, ExitStack]] = SimpleQueue()
        self._scans: set[_Scan] = set()

    @contextmanager
    def lend(self) -> Iterator[C]:
        connection, ending = self._begin() or self._wait()
        try:
            yield connection
        finally:
            self._take_back(connection, ending)

    def scan(self, batches: Batches) -> Batches:
        """Wraps a scan that borrows its connection by `lend`."""
        with closing(_Scan(batches)) as scan:
            try:
                while (batch := scan.take()) is not None:
                    self._scans.add(scan)
                    yield batch
            finally:
                self._scans.discard(scan)

    def close(self) -> None:
        """Ends each connection's transaction: now, or when its scan ends."""
        with ExitStack() as stack, self._lock, suppress(Empty):
            self._is_closed = True
            while True:
                stack.enter_context(self._free.get_nowait()[1])

    def _begin(self) -> tuple[C, ExitStack] | None:
        with self._connecting:
            if self._is_begun or self._is_closed:
                return None
            ending = ExitStack()
            connection = ending.enter_context(self._connect())
            self._is_begun = True
            return connection, ending

    def _wait(self) -> tuple[C, ExitStack]:
        spools_from = time.monotonic()
        if self._join and self._free.empty():
            start_background("relix-connect", self._add_connection)
            spools_from += _SECONDS_FOR_ANOTHER
        while not self._is_closed:
            current_stop().check()
            has_spooled = (
                self._free.empty()
                and time.monotonic() >= spools_from
                and any(scan.spool_batch() for scan in list(self._scans))
            )
            with suppress(Empty):
                return self._free.get(timeout=0 if has_spooled else _SECONDS_BETWEEN_CHECKS)
        raise SourceError("its transaction has ended")

    def _add_connection(self) -> None:
        assert self._join
        ending = ExitStack()
        with suppress(SourceError):  # the first one serves
            self._take_back(ending.enter_context(self._join()), ending)

    def _take_back(self, connection: C, ending: ExitStack) -> None:
        with self._lock:
            if not self._is_closed:
                self._free.put((connection, ending))
                return
        ending.close()


class _Scan:
    """A stream whose later batches another thread may move to a spool."""

    def __init__(self, batches: Batches) -> None:
        self._batches = batches
        self._lock = threading.Lock()
        self._spool = BatchSpool()
        self._has_ended = False
        self._error: Exception | None = None

    def take(self) -> pa.RecordBatch | None:
        with self._lock:
            if self._spool:
                return self._spool.pop()
            if self._error:
                raise self._error
            return next(self._batches, None)

    def spool_batch(self) -> bool:
        """Gives whether there was a batch to move. There is none while its own reader is at work."""
        if self._has_ended or not self._lock.acquire(blocking=False):
            return False
        try:
            self._spool.append(next(self._batches))
        except StopIteration:
            self._has_ended = True
        except BaseException as error:
            self._has_ended = True
            self._error = error if isinstance(error, Exception) else SourceError("the read was interrupted")
            self._batches.close()
            if self._error is not error:
                raise
        finally:
            self._lock.release()
        return True

    def close(self) -> None:
        with self._lock, closing(self._spool):
            self._has_ended = True
            self._batches.close()
