"""Snapshots and transactions: a connector's reads, or its reads and writes, as one."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any, Protocol, runtime_checkable

from relix_dialects.stored import StoredTable
from relix_dialects.types import ValueType
from relix_federation.core.connector import Batches, Connector
from relix_federation.core.shared_connections import SharedConnections


class Snapshot(Protocol):
    """Reads of one database as it was at one moment. A scan that is open when it closes still runs to its end."""

    def open_query(self, native: str, types: Sequence[ValueType]) -> Batches: ...

    def close(self) -> None: ...


@runtime_checkable
class HasSnapshots(Protocol):
    @property
    def database(self) -> Hashable:
        """Equal for connectors that reach one database as one user, so that one can read for the other."""

    def snapshot(self, tables: Sequence[StoredTable]) -> Snapshot:
        """A snapshot in which `tables`, and maybe others, will be read. It contacts nothing until its first scan."""


@runtime_checkable
class HasTransactions(HasSnapshots, Protocol):
    def begin(self) -> Transaction:
        """Starts a transaction now, or raises if the server has none."""


class SharedSnapshot:
    """A Snapshot over a `connector` that borrows each of its connections from `shared`."""

    def __init__(self, connector: Connector, shared: SharedConnections[Any]) -> None:
        self._connector, self._shared = connector, shared

    def open_query(self, native: str, types: Sequence[ValueType]) -> Batches:
        return self._shared.scan(self._connector.open_query(native, types))

    def close(self) -> None:
        self._shared.close()


class Transaction:
    """A connector whose reads and writes are in one transaction, that of `shared`. Closing it rolls that back.

    It needs a `snapshot` only if its own reads may see different moments.
    """

    def __init__(
        self,
        connector: Any,
        shared: SharedConnections[Any],
        commit: Callable[[], None],
        snapshot: Callable[[Sequence[StoredTable]], Snapshot] | None = None,
    ) -> None:
        self.open_query, self.close = SharedSnapshot(connector, shared).open_query, shared.close
        self.describe, self.tables, self.writer = connector.describe, connector.tables, connector.writer
        self.commit, self.database = commit, self
        if describe_query := getattr(connector, "describe_query", None):
            self.describe_query = describe_query
        if snapshot:
            self.snapshot = snapshot
