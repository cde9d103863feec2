"""The connector for a Postgres database."""

from __future__ import annotations

import copy
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from dataclasses import replace
from typing import Any

import psycopg

from relix_dialects.stored import StoredTable
from relix_dialects.translations.failures import message_in
from relix_dialects.types import ValueType
from relix_federation.backends.postgres import catalog, psycopg_reader, to_arrow
from relix_federation.backends.postgres.address import address_of
from relix_federation.backends.postgres.errors import kind_of_failure
from relix_federation.backends.postgres.pool import CONFIGURE, DRIVER_ERRORS, IdleConnections, Pool, Reader
from relix_federation.backends.postgres.psycopg_reader import PipelinedReader, TransactionReader
from relix_federation.backends.postgres.raw_sql import describe_query
from relix_federation.backends.postgres.snapshots import ExportedSnapshot
from relix_federation.backends.postgres.transaction import SplitSnapshot
from relix_federation.core.arrow.arrow_types import to_arrow_schema
from relix_federation.core.connector import Batches
from relix_federation.core.errors import SourceError, Unreachable
from relix_federation.core.process.stopping import on_stop, run_detached
from relix_federation.core.secrecy import redact
from relix_federation.core.shared_connections import SharedConnections
from relix_federation.core.transactions import SharedSnapshot, Snapshot, Transaction
from relix_federation.core.writing.writer import Writer

_ERRORS = (psycopg.Error, *DRIVER_ERRORS)
_NOT_CONNECTED = re.compile(
    r"\[libpq] Failed to connect|\Aconnection (?:failed|timeout expired|is bad)|\Afailed to resolve"
)
# The rows from which a table's plans depend on how far its server is.
_LARGE_TABLE = 500_000
_MOST_PIPELINED = 1000

# The driver puts its own words before the server's, and the query after them.
_PREAMBLE = re.compile(r"\A.*?(?:\b(?:ERROR|FATAL):  |Failed to connect: )", re.DOTALL)
_ECHO = re.compile(r"\n(?:LINE \d+:|Query was:).*", re.DOTALL)


class PostgresConnector:
    def __init__(self, options: Mapping[str, str]) -> None:
        self._address = address_of(options)
        self._pool = Pool(self._address)
        self._idle = IdleConnections[psycopg_reader.Connection]()
        self._pipelined = PipelinedReader(self._address, self._idle)
        self._catalog = catalog.Catalog()
        self._round_trip: float | None = None
        self.database = self._address
        # In a snapshot or a transaction, a copy of the connector has others.
        self._lend_reader: Callable[[], AbstractContextManager[Reader]] = self._pool.read
        self._lend_psycopg: Callable[[], AbstractContextManager[Any]] = self._connect_psycopg
        self._fetch: catalog.Fetch = self._pipelined.fetch

    def describe(self, table: str) -> StoredTable:
        with self._translate_errors():
            stored = self._catalog.describe(self._fetch, table)
            if (stored.row_count or 0) < _LARGE_TABLE:
                return stored
            self._round_trip = self._round_trip or self._pipelined.measure_round_trip()
            return replace(stored, round_trip=self._round_trip)

    def tables(self) -> list[str]:
        with self._translate_errors():
            return catalog.tables(self._fetch)

    def describe_query(self, query: str) -> StoredTable:
        with self._borrow_psycopg() as connection, connection.transaction():
            return describe_query(connection.execute("SET TRANSACTION READ ONLY"), query)

    def writer(self) -> Writer:
        from relix_federation.backends.postgres.writing.writer import PostgresWriter

        return PostgresWriter(self._borrow_psycopg)

    def open_query(self, native: str, types: Sequence[ValueType]) -> Batches:
        def read(query: str) -> Batches:
            with self._lend_reader() as reader:
                yield from reader.batches(query)

        return self._convert(native, types, read)

    def open_small_query(self, native: str, types: Sequence[ValueType]) -> Batches:
        """One round trip, where the Arrow driver takes five."""

        def read(query: str) -> Batches:
            batches = self._pipelined.read_few(query, _MOST_PIPELINED)
            if batches is None:
                with self._lend_reader() as reader:
                    yield from reader.batches(query)
            yield from batches or ()

        return self._convert(native, types, read)

    def _convert(self, native: str, types: Sequence[ValueType], read: Callable[[str], Batches]) -> Batches:
        schema = to_arrow_schema(types)
        try:
            with closing(read(to_arrow.wrap_query(native, types))) as batches:
                for batch in batches:
                    yield to_arrow.to_wire_batch(batch, types, schema)
            return
        except (to_arrow.InvalidValue, *_ERRORS) as error:
            invalid = error if isinstance(error, to_arrow.InvalidValue) else to_arrow.find_invalid_value(str(error))
            failure = self._translate_error(error)
        if invalid:
            with self._translate_errors(), self._lend_reader() as reader:
                name = reader.column_names(native)[invalid.position]
            raise invalid.error(f"column '{name}' holds {invalid.what}")
        raise failure

    def snapshot(self, tables: Sequence[StoredTable]) -> Snapshot:
        pinned, snapshot = copy.copy(self), ExportedSnapshot(self._pool, tables)
        pinned._lend_reader = snapshot.read
        return SharedSnapshot(pinned, snapshot.connections)

    def begin(self) -> Transaction:
        pinned, shared = copy.copy(self), SharedConnections(self._connect_psycopg)
        pinned._lend_psycopg, pinned._lend_reader = shared.lend, pinned._read_in_transaction
        pinned._fetch, pinned._catalog = pinned._fetch_in_transaction, catalog.Catalog()
        with ExitStack() as stack:
            stack.callback(shared.close)
            with pinned._borrow_psycopg() as connection:
                connection.execute(f"BEGIN ISOLATION LEVEL READ COMMITTED; {CONFIGURE}")
            stack.pop_all()

        def snapshot(tables: Sequence[StoredTable]) -> Snapshot:
            with self._translate_errors():
                return SplitSnapshot(SharedSnapshot(pinned, shared), self, pinned._fetch, tables)

        return Transaction(pinned, shared, pinned._commit, snapshot)

    def close(self) -> None:
        with closing(self._idle):
            self._pool.close()

    def _commit(self) -> None:
        with self._borrow_psycopg() as connection:
            connection.execute("SELECT; COMMIT")  # alone, the COMMIT of a failed transaction rolls back in silence

    @contextmanager
    def _read_in_transaction(self) -> Iterator[TransactionReader]:
        with (
            self._lend_psycopg() as connection,
            connection.transaction(force_rollback=True),
            on_stop(connection.cancel_safe),
        ):
            connection.execute("SET TRANSACTION READ ONLY")
            yield TransactionReader(connection)

    def _fetch_in_transaction(self, sql: str, parameter: str | None = None) -> list[dict[str, Any]]:
        with self._read_in_transaction() as reader:
            return reader.fetch(sql, parameter)

    def _connect_psycopg(self) -> AbstractContextManager[Any]:
        return closing(run_detached(lambda: psycopg_reader.connect(self._address)))

    @contextmanager
    def _borrow_psycopg(self) -> Iterator[Any]:
        """Lends a psycopg connection, for work that the Arrow driver cannot do."""
        with self._translate_errors(), self._lend_psycopg() as connection, on_stop(connection.cancel_safe, True):
            yield connection

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
            return
        except _ERRORS as error:
            failure = self._translate_error(error)
        raise failure

    def _translate_error(self, error: BaseException) -> SourceError:
        """Translates a driver's error. Raise the result outside the `except`, so that an error that holds a secret is
        not even its context.
        """
        message = _PREAMBLE.sub("", _ECHO.sub("", str(error)))
        kind = Unreachable if _NOT_CONNECTED.search(str(error)) else kind_of_failure(error, message)
        failure = kind(redact(message_in(message) or " ".join(message.split()), self._address.secrets))
        if redact(str(error), self._address.secrets) == str(error):
            failure.__cause__ = error
        return failure
