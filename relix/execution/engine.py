"""A session's DuckDB."""

from __future__ import annotations

import shutil
import tempfile
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager

import duckdb

from relix.errors import RelixError
from relix.execution.budgets import Budgets
from relix_federation.local import Workspace

_SETTINGS = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
}
# Its default of 1,000 is less than a long sum needs.
_DEEPEST_EXPRESSION = 20_000


def closed_error() -> RelixError:
    return RelixError("the session is closed")


class Engine:
    """One in-memory database, started on first use, that spills into a temporary folder of its own."""

    def __init__(self, memory_limit: str | None, threads: int | None, budgets: Budgets) -> None:
        self.budgets = budgets
        limits = {"memory_limit": memory_limit, "threads": threads}
        self._limits = {name: value for name, value in limits.items() if value is not None}
        self._lock = threading.RLock()  # collecting an abandoned run ends its workspace, at any moment
        self._database: duckdb.DuckDBPyConnection | None = None
        self._cleanup: weakref.finalize[..., Engine] | None = None
        self._connections: set[duckdb.DuckDBPyConnection] = set()
        self.closed = False
        if self._limits:
            self._start()

    def check_open(self) -> None:
        if self.closed:
            raise closed_error()

    def _start(self) -> duckdb.DuckDBPyConnection:
        self.check_open()
        if self._database is None:
            folder = tempfile.mkdtemp(prefix="relix-")
            self._cleanup = weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
            try:
                self._database = duckdb.connect(config={**_SETTINGS, **self._limits, "temp_directory": folder})
            except duckdb.Error as error:
                self._cleanup()
                raise RelixError(f"cannot use {self._limits}: {error}") from None
            self._database.execute("SET GLOBAL TimeZone = 'UTC'")
        return self._database

    @contextmanager
    def workspace(self) -> Iterator[Workspace]:
        with self._lock:
            connection = self._start().cursor()
            self._connections.add(connection)
        try:
            connection.execute(f"SET enable_progress_bar = false; SET max_expression_depth = {_DEEPEST_EXPRESSION}")
            yield Workspace(connection)
        finally:
            with self._lock:
                self._connections.discard(connection)
            connection.close()

    def close(self) -> None:
        with self._lock:
            self.closed = True
            for connection in list(self._connections):
                connection.interrupt()
            if self._database is not None:
                self._database.close()
            if self._cleanup:
                self._cleanup()
