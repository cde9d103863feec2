"""Connections to one Postgres database, lent for one read-only transaction at a time."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import adbc_driver_postgresql  # type: ignore[import-untyped]
import pyarrow as pa
from adbc_driver_manager import AdbcConnection, AdbcDatabase, AdbcStatement, Error

from relix_federation.backends.postgres.address import Address
from relix_federation.core.connector import Batches
from relix_federation.core.errors import SourceError
from relix_federation.core.stopping import on_stop

# An error during the transfer of rows reaches us through Arrow.
DRIVER_ERRORS = (Error, pa.ArrowException, OSError)

_MAX_IDLE = 4
_BATCH_BYTES = 2 << 20

# Settings that the dialect's SQL assumes. They last one transaction, so nothing stays behind in a shared pooler.
_SETTINGS = {
    "TimeZone": "UTC",
    "DateStyle": "ISO",
    "IntervalStyle": "iso_8601",
    "bytea_output": "hex",
    "extra_float_digits": "1",
    "standard_conforming_strings": "on",
}
CONFIGURE = "SELECT " + ", ".join(f"set_config('{name}', '{value}', true)" for name, value in _SETTINGS.items())


class Transaction:
    def __init__(self, connection: AdbcConnection) -> None:
        self._connection = connection

    def execute(self, sql: str) -> None:
        with self._statement(sql) as statement:
            statement.execute_update()

    def batches(self, sql: str, parameters: pa.RecordBatch | None = None) -> Batches:
        """The result, which streams unless there are parameters."""
        with self._statement(sql) as statement:
            statement.set_options(**{"adbc.postgresql.batch_size_hint_bytes": str(_BATCH_BYTES)})
            if parameters is not None:
                statement.bind(parameters)
            stream, _ = statement.execute_query()
            with pa.RecordBatchReader.from_stream(stream) as reader:
                try:
                    for batch in reader:  # noqa: UP028 (`yield from` would close the reader before the cancel)
                        yield batch
                except GeneratorExit:
                    _cancel(self._connection)
                    raise

    def column_names(self, sql: str) -> list[str]:
        with self._statement(sql) as statement:
            return list(pa.schema(statement.execute_schema()).names)

    @contextmanager
    def _statement(self, sql: str) -> Iterator[AdbcStatement]:
        with AdbcStatement(self._connection) as statement:
            statement.set_sql_query(sql)
            yield statement


class Pool:
    """A connection pool that never blocks: a join may keep any number of scans open at once."""

    def __init__(self, address: Address) -> None:
        self._address = address
        self._lock = threading.Lock()
        self._idle: list[_PooledConnection] = []
        self._closed = False

    @contextmanager
    def transaction(self) -> Iterator[Transaction]:
        pooled = self._begin()
        reusable = False
        try:
            if self._closed:
                raise SourceError("the connection is closed")
            with on_stop(pooled.connection.cancel):
                yield pooled.transaction
            # After an error or a cancel the connection is dropped: a late cancel would stop its next query.
            with suppress(*DRIVER_ERRORS):
                pooled.transaction.execute("ROLLBACK")
                reusable = True
        finally:
            self._take_back(pooled, reusable)

    def close(self) -> None:
        """A connection that is lent closes when its reader lets go."""
        with self._lock:
            self._closed = True
            while self._idle:
                self._idle.pop().close()

    def _begin(self) -> _PooledConnection:
        while pooled := self._next_idle():
            with suppress(*DRIVER_ERRORS):  # the server may have dropped it since
                return pooled.begin()
        return _PooledConnection(self._address).begin()

    def _next_idle(self) -> _PooledConnection | None:
        with self._lock:
            return self._idle.pop() if self._idle else None

    def _take_back(self, pooled: _PooledConnection, reusable: bool) -> None:
        with self._lock:
            if reusable and not self._closed and len(self._idle) < _MAX_IDLE:
                self._idle.append(pooled)
                return
        pooled.close()


class _PooledConnection:
    """One connection, with the driver's handle that must outlive it."""

    def __init__(self, address: Address) -> None:
        self._database: AdbcDatabase = adbc_driver_postgresql.connect(address.uri)
        try:
            self.connection = AdbcConnection(self._database)
        except BaseException:
            self._database.close()
            raise
        self.transaction = Transaction(self.connection)

    def begin(self) -> _PooledConnection:
        """Starts a transaction, or else closes the connection."""
        try:
            self.transaction.execute("BEGIN READ ONLY")
            self.transaction.execute(CONFIGURE)
        except BaseException:
            self.close()
            raise
        return self

    def close(self) -> None:
        self.connection.close()
        self._database.close()


def _cancel(connection: AdbcConnection) -> None:
    with suppress(*DRIVER_ERRORS):  # a server that cannot be reached has nothing to stop
        connection.cancel()
