"""Connections to one Postgres database, lent for one read-only transaction at a time."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Generic, Protocol, TypeVar

import adbc_driver_postgresql  # type: ignore[import-untyped]
import pyarrow as pa
from adbc_driver_manager import AdbcConnection, AdbcDatabase, AdbcStatement, Error

from relix_federation.backends.postgres.address import Address
from relix_federation.core.connector import Batches
from relix_federation.core.errors import SourceError
from relix_federation.core.process.stopping import on_stop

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


# The server would take longer to compile the catalog's queries than to run them.
WITHOUT_JIT = "set_config('jit', 'off', true)"
# Compiling cannot be cancelled, and takes seconds for a query with more quoted names than this.
_MOST_NAMES_COMPILED = 200

C = TypeVar("C", bound="Closeable")


class Closeable(Protocol):
    def close(self) -> None: ...


class Reader(Protocol):
    """Runs queries in one read-only transaction."""

    def batches(self, sql: str) -> Batches: ...

    def column_names(self, sql: str) -> list[str]: ...


def is_too_large_to_compile(sql: str) -> bool:
    return sql.count('"') > 2 * _MOST_NAMES_COMPILED


class IdleConnections(Generic[C]):
    """The connections that wait for their next use. Taking one never blocks: a query may need any number at once."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._idle: list[C] = []
        self.closed = False

    def take(self) -> C | None:
        with self._lock:
            if self.closed:
                raise SourceError("the connection is closed")
            return self._idle.pop() if self._idle else None

    def take_back(self, connection: C, reusable: bool) -> None:
        with self._lock:
            if reusable and not self.closed and len(self._idle) < _MAX_IDLE:
                self._idle.append(connection)
                return
        connection.close()

    def close(self) -> None:
        """A connection that is lent closes when its reader lets go."""
        with self._lock:
            self.closed = True
            while self._idle:
                self._idle.pop().close()


class AdbcReader:
    def __init__(self, connection: AdbcConnection) -> None:
        self._connection = connection

    def execute(self, sql: str) -> None:
        with self._statement(sql) as statement:
            statement.execute_update()

    def batches(self, sql: str) -> Batches:
        if is_too_large_to_compile(sql):
            self.execute("SET LOCAL jit = off")
        with self._statement(sql) as statement:
            statement.set_options(**{"adbc.postgresql.batch_size_hint_bytes": str(_BATCH_BYTES)})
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
    """The Arrow driver's connections."""

    def __init__(self, address: Address) -> None:
        self._address = address
        self._idle = IdleConnections[PooledConnection]()

    @contextmanager
    def connection(self, begin: str) -> Iterator[PooledConnection]:
        """Lends a connection in the transaction that the statements `begin` start."""
        pooled = self._begin(begin)
        reusable = False
        try:
            if self._idle.closed:
                raise SourceError("the connection is closed")
            yield pooled
            # After an error or a cancel the connection is dropped: a late cancel would stop its next query.
            with suppress(*DRIVER_ERRORS):
                pooled.reader.execute("ROLLBACK")
                reusable = not pooled.has_failed
        finally:
            self._idle.take_back(pooled, reusable)

    @contextmanager
    def read(self) -> Iterator[Reader]:
        with self.connection(f"BEGIN READ ONLY; {CONFIGURE}") as pooled, on_stop(pooled.connection.cancel):
            yield pooled.reader

    def close(self) -> None:
        self._idle.close()

    def _begin(self, statements: str) -> PooledConnection:
        while pooled := self._idle.take():
            with suppress(*DRIVER_ERRORS):  # the server may have dropped it since
                return pooled.begin(statements)
        return PooledConnection(self._address).begin(statements)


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
