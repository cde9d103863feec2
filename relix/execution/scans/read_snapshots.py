"""Read snapshots: a run that sends several queries to one database reads it as it was at one moment."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from contextlib import ExitStack

from relix.algebra.symbols import Connection
from relix.execution.catalog.sources import Sources
from relix.planning.plan.executable import PushedScan
from relix_federation.core.transactions import HasSnapshots, Snapshot


class ReadSnapshots:
    """The snapshots of one run. They outlive a failed attempt, so that rows which it fetched still hold."""

    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self._open: dict[Hashable, Snapshot] = {}

    def take(self, scans: Iterable[PushedScan], least: int) -> set[Connection]:
        """Takes a snapshot of each database that gets `least` scans or more. Gives the connections that had none."""
        by_database: dict[Hashable, list[PushedScan]] = {}
        for scan in dict.fromkeys(scans) if self._sources.catalog.forced("snapshot") is not False else ():
            if (connector := self._connector(scan.connection)) and connector.database not in self._open:
                by_database.setdefault(connector.database, []).append(scan)
        pinned = set()
        for database, own in by_database.items():
            if len(own) >= least and (connector := self._connector(own[0].connection)):
                entries = (self._sources.catalog.cached_entry(table) for scan in own for table in scan.tables)
                with self._sources.errors.attribute(own[0].connection):
                    self._open[database] = connector.snapshot(list(filter(None, entries)))
                pinned |= {scan.connection for scan in own}
        return pinned

    def of(self, connection: Connection) -> Snapshot | None:
        connector = self._connector(connection) if self._open else None
        return self._open.get(connector.database) if connector else None

    def close(self) -> None:
        with ExitStack() as stack:
            while self._open:
                stack.callback(self._open.popitem()[1].close)

    def _connector(self, connection: Connection) -> HasSnapshots | None:
        with self._sources.errors.attribute(connection):
            connector = self._sources.connections.connector(connection)
        return connector if isinstance(connector, HasSnapshots) else None
