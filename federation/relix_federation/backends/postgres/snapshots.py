"""One snapshot of a Postgres database, on as many connections as its scans can use at once."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from relix_dialects.sql import string
from relix_dialects.stored import StoredTable
from relix_federation.backends.postgres.pool import CONFIGURE, DRIVER_ERRORS, Pool, PooledConnection, Reader
from relix_federation.core.errors import SourceError
from relix_federation.core.process.stopping import on_stop
from relix_federation.core.shared_connections import SharedConnections
from relix_federation.core.writing.statements import table_at

# It waits while the engine works between two scans.
PATIENT = "SET LOCAL idle_in_transaction_session_timeout = 0"
_BEGIN = f"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; {PATIENT}"


def lock_statement(tables: Sequence[StoredTable]) -> str:
    """A table that is truncated or rewritten looks empty to older snapshots. So they lock it before they start."""
    names = sorted({table_at(each.path).sql("postgres") for each in tables if each.is_lockable})
    return f"LOCK TABLE {', '.join(names)} IN ACCESS SHARE MODE" if names else ""


class ExportedSnapshot:
    def __init__(self, pool: Pool, tables: Sequence[StoredTable]) -> None:
        self._pool, self._lock, self._name = pool, lock_statement(tables), ""
        self.connections = SharedConnections(self._export, self._import)

    @contextmanager
    def read(self) -> Iterator[Reader]:
        with self.connections.lend() as pooled:
            try:
                with on_stop(pooled.connection.cancel):
                    yield pooled.reader
            except BaseException:
                pooled.has_failed = True
                with suppress(*DRIVER_ERRORS):  # a lost connection fails its next scan too
                    pooled.reader.execute("ROLLBACK TO relix")
                raise

    @contextmanager
    def _export(self) -> Iterator[PooledConnection]:
        with self._pool.connection(_BEGIN) as pooled:
            with on_stop(pooled.connection.cancel):
                pooled.reader.execute(f"{self._lock}; {CONFIGURE}")
            (batch,) = pooled.reader.batches("SELECT pg_export_snapshot()")
            self._name = string(batch[0][0].as_py()).sql("postgres")
            pooled.reader.execute("SAVEPOINT relix")
            yield pooled

    @contextmanager
    def _import(self) -> Iterator[PooledConnection]:
        # If a TRUNCATE waits for the first connection, this one would wait behind it for ever.
        lock = self._lock and f"{self._lock} NOWAIT"
        begin = f"{_BEGIN}; SET TRANSACTION SNAPSHOT {self._name}; {lock}; {CONFIGURE}; SAVEPOINT relix"
        try:
            with self._pool.connection(begin) as pooled:
                yield pooled
        except DRIVER_ERRORS as error:
            raise SourceError("no further connection can share the snapshot") from error
