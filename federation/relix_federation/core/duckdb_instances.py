"""The engine's in-memory DuckDB databases, and the classification of their errors."""

from __future__ import annotations

import glob
import os
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import duckdb
from sqlglot import exp

from relix_dialects.duckdb.dialect import DUCKDB
from relix_dialects.sql import string
from relix_federation.core.duckdb_statements import when_idle
from relix_federation.core.process.forks import delaying_forks, renew_after_fork
from relix_federation.core.process.temporary_folders import TemporaryFolder

_SETTINGS: dict[str, str | bool] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    # In DuckDB 2.0, the first fails with an internal error on an outer join onto an aggregate whose columns are not
    # read. The second makes a join for each distinct aggregate, and takes cubic time to plan them.
    "disabled_optimizers": "join_elimination,distinct_aggregate_rewrite",
}
# Its default of 1,000 is less than a long sum needs.
_DEEPEST_EXPRESSION = 20_000


class Instance:
    """A DuckDB database, started on first use. It downloads nothing, and spills into a temporary folder of its own."""

    def __init__(self, limits: Mapping[str, str | int]) -> None:
        self._limits = limits
        self._closed = False
        # A forked child starts a database of its own, under the same restrictions.
        self._bounds: tuple[int, int] | None = None
        self._allowed: list[Path] | None = None
        self.after_fork()
        renew_after_fork(self)

    def after_fork(self) -> None:
        self._lock = threading.RLock()  # collecting an abandoned run ends its connection, at any moment
        self._database: duckdb.DuckDBPyConnection | None = None
        self._folder: TemporaryFolder | None = None
        self._has_folder = False
        self._connections: set[duckdb.DuckDBPyConnection] = set()

    @property
    def folder(self) -> Path | None:
        """The folder for its temporary files, once it has started. It exists while a connection is open."""
        return self._folder.path if self._folder else None

    def start(self) -> duckdb.DuckDBPyConnection:
        if self._database is None:
            self._folder, self._has_folder = TemporaryFolder(), True
            config: dict[str, Any] = {**_SETTINGS, **self._limits, "temp_directory": str(self._folder.path)}
            with delaying_forks():
                self._database = duckdb.connect(config=config)
                self._database.execute("SET GLOBAL TimeZone = 'UTC'")
            if self._bounds:
                self.restrict(*self._bounds)
            if self._allowed is not None:
                self.confine(self._allowed)
            self._remove_empty_folder()
        return self._database

    def restrict(self, memory: int, spill: int) -> int:
        """Bounds its memory, unless it was given less, and its spill files, in bytes. Gives the memory that it has."""
        database = self.start()
        if own := self._limits.get("memory_limit"):
            # `-1` and `80%` are limits too, but no sizes.
            (size,) = database.execute("SELECT TRY(parse_formatted_bytes(?))", [own]).fetchall()[0]
            memory = min(memory, size or memory)
        database.execute(f"SET memory_limit = '{memory:d}B'; SET max_temp_directory_size = '{spill:d}B'")
        self._bounds = memory, spill
        return memory

    def confine(self, folders: Iterable[Path]) -> None:
        """Closes all other folders to it. DuckDB lets nothing open them again."""
        database = self.start()
        self._allowed = list(folders)
        paths = [os.path.join(each, "") for each in (*self._allowed, self.folder) if each]
        # Its readers take a path for a pattern, and check both that and the files that it matches.
        allowed = [string(form) for each in paths for form in {each, glob.escape(each)}]
        database.execute(f"SET allowed_directories = {DUCKDB.print(exp.Array(expressions=allowed))}")
        database.execute("SET enable_external_access = false")

    @contextmanager
    def connection(self) -> Iterator[duckdb.DuckDBPyConnection]:
        with self._lock:
            connection = self.start().cursor()
            if self._folder and not self._has_folder:
                self._folder.path.mkdir(0o700)
                self._has_folder = True
            self._connections.add(connection)
        try:
            connection.execute(f"SET enable_progress_bar = false; SET max_expression_depth = {_DEEPEST_EXPRESSION}")
            yield connection
        finally:
            when_idle(connection, lambda: self._end(connection))

    def _end(self, connection: duckdb.DuckDBPyConnection) -> None:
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
            if self._folder:
                self._folder.close()
        elif not self._connections:
            self._remove_empty_folder()

    def _remove_empty_folder(self) -> None:
        """An idle database has no folder, since a pool ends its workers without letting them clean up."""
        if self._folder and self._has_folder:
            with suppress(OSError):
                self._folder.path.rmdir()
            self._has_folder = self._folder.path.exists()


def is_overflow(error: duckdb.Error) -> bool:
    start = str(error)[:80]
    return "'relix: " not in start and any(kind in start for kind in ("Out of Range Error", "Conversion Error"))


def is_too_wide(overflow: duckdb.Error) -> bool:
    """Whether the overflow was of a number, and not of a time."""
    return any(name in str(overflow).partition("\n")[0] for name in ("DECIMAL", "INT128", "HUGEINT"))
