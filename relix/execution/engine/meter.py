"""The meter: counts one execution's processed rows and the bytes of its computed values, and stops it at a limit."""

from __future__ import annotations

import threading
from collections.abc import Hashable
from typing import NoReturn

from relix.errors import QueryExecutionError
from relix.execution.engine.budgets import Budgets
from relix_federation.core.process.stopping import current_stop

MAX_TEXT_BYTES = 1_000_000
MAX_ARRAY_BYTES = 16_000_000


class Meter:
    """DuckDB's threads call it too. As DuckDB may swallow an exception, a limit also stops the execution."""

    def __init__(self, budgets: Budgets) -> None:
        self._most_rows, self._most_bytes = budgets.max_processed_rows, budgets.max_value_bytes
        self._stop = current_stop()
        self._lock = threading.Lock()
        self.rows = 0
        self._bytes: dict[Hashable, float] = {}

    def add_rows(self, count: int) -> None:
        with self._lock:
            self.rows += count
        self.check_rows(self.rows)

    def check_rows(self, count: int) -> None:
        """Raises if so many rows pass the limit. An operator that knows its size calls it before it makes them."""
        if self._most_rows is not None and count > self._most_rows:
            self._fail(f"the query processes more than {self._most_rows:,} row(s): the max_processed_rows limit")

    def hold(self, owner: Hashable, size: float, adding: bool = False) -> None:
        """Notes the bytes that an expression holds, in place of its last vector's unless it is `adding` to them."""
        self._stop.check()
        with self._lock:
            self._bytes[owner] = size + (self._bytes.get(owner, 0) if adding else 0)
            total = sum(self._bytes.values())
        self.check_bytes(total)

    def release(self) -> None:
        """Forgets the bytes of a statement that has ended."""
        with self._lock:
            self._bytes.clear()

    def check_bytes(self, size: float) -> None:
        if self._most_bytes is not None and size > self._most_bytes:
            self._fail(
                f"the query's values need more than {self._most_bytes:,} bytes at once: a quarter of its memory limit"
            )

    def check_value(self, size: float, is_array: bool) -> None:
        if size > (most := MAX_ARRAY_BYTES if is_array else MAX_TEXT_BYTES):
            self._fail(
                f"the sandbox does not allow building {'an array' if is_array else 'a text'} of over {most:,} bytes"
            )

    def _fail(self, message: str) -> NoReturn:
        error = QueryExecutionError(message)
        self._stop.request(error)
        raise self._stop.reason or error
