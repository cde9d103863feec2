"""Connections to one Postgres database, lent for one read-only transaction at a time."""

from __future__ import annotations

import struct
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Protocol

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


class Reader(Protocol):
    """Runs queries in one read-only transaction."""

    def batches(self, sql: str, parameter: str | None = None) -> Batches:
        """The result, which streams unless `$1` is given."""

    def column_names(self, sql: str) -> list[str]: ...


class AdbcReader:
    def __init__(self, connection: AdbcConnection) -> None:
        self._connection = connection

    def execute(self, sql: str) -> None:
        with self._statement(sql) as statement:
            statement.execute_update()

    def batches(self, sql: str, parameter: str | None = None) -> Batches:
        with self._statement(sql) as statement:
            statement.set_options(**{"adbc.postgresql.batch_size_hint_bytes": str(_BATCH_BYTES)})
            if parameter is not None:
                statement.bind(pa.record_batch([_to_array(parameter)], names=["parameter"]))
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
        self._idle: list[PooledConnection] = []
        self._closed = False

    @contextmanager
    def connection(self, begin: str) -> Iterator[PooledConnection]:
        """Lends a connection in the transaction that the statements `begin` start."""
        pooled = self._begin(begin)
        reusable = False
        try:
            if self._closed:
                raise SourceError("the connection is closed")
            yield pooled
            # After an error or a cancel the connection is dropped: a late cancel would stop its next query.
            with suppress(*DRIVER_ERRORS):
                pooled.reader.execute("ROLLBACK")
                reusable = not pooled.has_failed
        finally:
            self._take_back(pooled, reusable)

    @contextmanager
    def read(self) -> Iterator[Reader]:
        with self.connection(f"BEGIN READ ONLY; {CONFIGURE}") as pooled, on_stop(pooled.connection.cancel):
            yield pooled.reader

    def close(self) -> None:
        """A connection that is lent closes when its reader lets go."""
        with self._lock:
            self._closed = True
            while self._idle:
                self._idle.pop().close()

    def _begin(self, statements: str) -> PooledConnection:
        while pooled := self._next_idle():
            with suppress(*DRIVER_ERRORS):  # the server may have dropped it since
                return pooled.begin(statements)
        return PooledConnection(self._address).begin(statements)

    def _next_idle(self) -> PooledConnection | None:
        with self._lock:
            return self._idle.pop() if self._idle else None

    def _take_back(self, pooled: PooledConnection, reusable: bool) -> None:
        with self._lock:
            if reusable and not self._closed and len(self._idle) < _MAX_IDLE:
                self._idle.append(pooled)
                return
        pooled.close()


class PooledConnection:
    """One connection, with the driver's handle that must outlive it."""

    def __init__(self, address: Address) -> None:
        self._database: AdbcDatabase = adbc_driver_postgresql.connect(address.uri)
        try:
            self.connection = AdbcConnection(self._database)
        except BaseException:
            self._database.close()
            raise
        self.reader = AdbcReader(self.connection)
        self.has_failed = False

    def begin(self, statements: str) -> PooledConnection:
        """Starts a transaction, or else closes the connection."""
        try:
            self.reader.execute(statements)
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


def _to_array(text: str) -> pa.Array:
    """From buffers, because `pa.array` imports pandas."""
    data = text.encode()
    return pa.StringArray.from_buffers(1, pa.py_buffer(struct.pack("=ii", 0, len(data))), pa.py_buffer(data))
