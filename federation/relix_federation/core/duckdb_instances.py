"""The engine's in-memory DuckDB databases, and the classification of their errors."""

from __future__ import annotations

import os
import shutil
import tempfile
import threading
import weakref
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import duckdb
from sqlglot import exp

from relix_dialects.duckdb.dialect import DUCKDB
from relix_dialects.sql import string

_SETTINGS: dict[str, str | bool] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    # DuckDB 2.0 fails in it with an internal error, on an outer join onto an aggregate whose columns are not read.
    "disabled_optimizers": "join_elimination",
}
# Its default of 1,000 is less than a long sum needs.
_DEEPEST_EXPRESSION = 20_000


class Instance:
    """A DuckDB database, started on first use. It downloads nothing, and spills into a temporary folder of its own."""

    def __init__(self, limits: Mapping[str, str | int]) -> None:
        self._limits = limits
        self._lock = threading.RLock()  # collecting an abandoned run ends its connection, at any moment
        self._database: duckdb.DuckDBPyConnection | None = None
        self._cleanup: weakref.finalize[..., Instance] | None = None
        self._connections: set[duckdb.DuckDBPyConnection] = set()
        self._closed = False
        self.folder: str | None = None  # for its temporary files, once it has started

    def start(self) -> duckdb.DuckDBPyConnection:
        if self._database is None:
            self.folder = folder = tempfile.mkdtemp(prefix="relix-")
            self._cleanup = weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
            self._database = duckdb.connect(config={**_SETTINGS, **self._limits, "temp_directory": folder})
            self._database.execute("SET GLOBAL TimeZone = 'UTC'")
        return self._database

    def restrict(self, memory: int, spill: int) -> int:
        """Bounds its memory, unless it was given less, and its spill files, in bytes. Gives the memory that it has."""
        database = self.start()
        if own := self._limits.get("memory_limit"):
            # `-1` and `80%` are limits too, but no sizes.
            (size,) = database.execute("SELECT TRY(parse_formatted_bytes(?))", [own]).fetchall()[0]
            memory = min(memory, size or memory)
        database.execute(f"SET memory_limit = '{memory:d}B'; SET max_temp_directory_size = '{spill:d}B'")
        return memory

    def confine(self, folders: Iterable[Path]) -> None:
        """Closes all other folders to it. DuckDB lets nothing open them again."""
        database = self.start()
        allowed = [string(os.path.join(each, "")) for each in (*folders, self.folder) if each]
        database.execute(f"SET allowed_directories = {DUCKDB.print(exp.Array(expressions=allowed))}")
        database.execute("SET enable_external_access = false")

    @contextmanager
    def connection(self) -> Iterator[duckdb.DuckDBPyConnection]:
        with self._lock:
            connection = self.start().cursor()
            self._connections.add(connection)
        try:
            connection.execute(f"SET enable_progress_bar = false; SET max_expression_depth = {_DEEPEST_EXPRESSION}")
            yield connection
        finally:
            with self._lock:
                self._connections.discard(connection)
                connection.close()
                self._release()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for connection in list(self._connections):
                connection.interrupt()
            self._release()

    def _release(self) -> None:
        """Closes the database after its last connection: DuckDB refuses while another thread's query runs."""
        if self._closed and not self._connections:
            if self._database is not None:
                self._database.close()
            if self._cleanup:
                self._cleanup()


def is_overflow(error: duckdb.Error) -> bool:
    start = str(error)[:80]
    return "'relix: " not in start and any(kind in start for kind in ("Out of Range Error", "Conversion Error"))


def is_too_wide(overflow: duckdb.Error) -> bool:
    """Whether the overflow was of a number, and not of a time."""
    return any(name in str(overflow).partition("\n")[0] for name in ("DECIMAL", "INT128", "HUGEINT"))
