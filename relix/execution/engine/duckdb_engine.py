"""A session's DuckDB."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

import duckdb

from relix.errors import RelixError
from relix.execution.engine.budgets import Budgets
from relix.execution.engine.progress import Progress
from relix.execution.engine.supervisor import Supervisor
from relix_federation.core.duckdb_instances import Instance
from relix_federation.core.local_tables import Workspace
from relix_federation.core.process.stopping import on_stop


def closed_error() -> RelixError:
    return RelixError("the session is closed")


class Engine:
    """One in-memory database, started on first use, and the limits that it works under."""

    def __init__(
        self, memory_limit: str | None, threads: int | None, budgets: Budgets, timeout: float | None, progress: Progress
    ) -> None:
        self.budgets = budgets
        self.progress = progress
        self.supervisor = Supervisor(timeout, progress)
        if threads is not None and (type(threads) is not int or threads < 1):
            raise RelixError(f"threads must be a whole number of 1 or more, not {threads!r}")
        given = {"memory_limit": memory_limit, "threads": threads}
        limits = {name: value for name, value in given.items() if value is not None}
        self._instance = Instance(limits)
        self.closed = False
        try:
            if limits:
                self._instance.start()
            if budgets.max_memory_bytes and budgets.max_spill_bytes:
                memory = self._instance.restrict(budgets.max_memory_bytes, budgets.max_spill_bytes)
                self.budgets = replace(budgets, max_memory_bytes=memory)
        except duckdb.Error as error:
            self._instance.close()
            wanted = f'memory_limit must be a size such as "2GB", not {memory_limit!r}'
            raise RelixError(wanted if memory_limit is not None else f"cannot start {threads} threads") from error

    def confine(self, folders: Iterable[Path]) -> None:
        """Closes every file to DuckDB but those in these folders and its own temporary ones, for good."""
        self._instance.confine(folders)

    def check_open(self) -> None:
        if self.closed:
            raise closed_error()

    @contextmanager
    def workspace(self) -> Iterator[Workspace]:
        self.check_open()
        with (
            self.supervisor.stoppable(),
            self._instance.connection() as connection,
            on_stop(connection.interrupt),
            self.progress.following(connection),
            closing(Workspace(connection, self._instance.folder)) as workspace,
        ):
            yield workspace

    def close(self) -> None:
        self.closed = True
        self._instance.close()
