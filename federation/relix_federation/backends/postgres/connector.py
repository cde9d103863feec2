"""The connector for a Postgres database."""

from __future__ import annotations

import copy
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from typing import Any, TypeVar

from relix_dialects.failures import message_in
from relix_dialects.stored import StoredTable
from relix_dialects.types import ValueType
from relix_federation.backends.postgres import catalog, to_arrow
from relix_federation.backends.postgres.address import address_of
from relix_federation.backends.postgres.pool import CONFIGURE, DRIVER_ERRORS, Pool, Reader
from relix_federation.backends.postgres.raw_sql import describe_query
from relix_federation.backends.postgres.snapshots import ExportedSnapshot
from relix_federation.core.arrow_types import to_arrow_schema
from relix_federation.core.connector import Batches
from relix_federation.core.errors import SourceError, Unreachable
from relix_federation.core.secrecy import redact
from relix_federation.core.shared_connections import SharedConnections
from relix_federation.core.stopping import on_stop, run_detached
from relix_federation.core.transactions import SharedSnapshot, Snapshot, Transaction
from relix_federation.core.writing.writer import Writer

T = TypeVar("T")

# The driver puts its own words before the server's, and the query after them.
_PREAMBLE = re.compile(r"\A.*?(?:\b(?:ERROR|FATAL):  |Failed to connect: )", re.DOTALL)
_ECHO = re.compile(r"\n(?:LINE \d+:|Query was:).*", re.DOTALL)


class PostgresConnector:
    def __init__(self, options: Mapping[str, str]) -> None:
        self._address = address_of(options)
        self._pool = Pool(self._address)
        self.database = self._address
        # In a snapshot or a transaction, a copy of the connector has others.
        self._lend_reader: Callable[[], AbstractContextManager[Reader]] = self._pool.read
        self._lend_psycopg: Callable[[], AbstractContextManager[Any]] = self._connect_psycopg

    def describe(self, table: str) -> StoredTable:
        return self._read(lambda transaction: catalog.describe(transaction, table))

    def tables(self) -> list[str]:
        return self._read(catalog.tables)

    def describe_query(self, query: str) -> StoredTable:
        with self._borrow_psycopg() as connection, connection.transaction():
            return describe_query(connection.execute("SET TRANSACTION READ ONLY"), query)

    def writer(self) -> Writer:
        from relix_federation.backends.postgres.writer import PostgresWriter

        return PostgresWriter(self._borrow_psycopg)

    def open_query(self, native: str, types: Sequence[ValueType]) -> Batches:
        schema, query = to_arrow_schema(types), to_arrow.wrap_query(native, types)
        try:
            with self._lend_reader() as transaction, closing(transaction.batches(query)) as batches:
                for batch in batches:
                    yield to_arrow.to_wire_batch(batch, types, schema)
            return
        except (to_arrow.InvalidValue, *DRIVER_ERRORS) as error:
            invalid = error if isinstance(error, to_arrow.InvalidValue) else to_arrow.find_invalid_value(str(error))
            failure = self._translate_error(error)
        if invalid:
            names = self._read(lambda transaction: transaction.column_names(native))
            raise invalid.error(f"column '{names[invalid.position]}' holds {invalid.what}")
        raise failure

    def snapshot(self, tables: Sequence[StoredTable]) -> Snapshot:
        pinned, snapshot = copy.copy(self), ExportedSnapshot(self._pool, tables)
        pinned._lend_reader = snapshot.read
        return SharedSnapshot(pinned, snapshot.connections)

    def begin(self) -> Transaction:
        pinned, shared = copy.copy(self), SharedConnections(self._connect_psycopg)
        pinned._lend_psycopg, pinned._lend_reader = shared.lend, pinned._read_in_transaction
        with ExitStack() as stack:
            stack.callback(shared.close)
            with pinned._borrow_psycopg() as connection:
                connection.execute(f"BEGIN ISOLATION LEVEL REPEATABLE READ; {CONFIGURE}")
            stack.pop_all()
        return Transaction(pinned, shared, pinned._commit)

    def close(self) -> None:
        self._pool.close()

    def _commit(self) -> None:
        with self._borrow_psycopg() as connection:
            connection.execute("SELECT; COMMIT")  # alone, the COMMIT of a failed transaction rolls back in silence

    @contextmanager
    def _read_in_transaction(self) -> Iterator[Reader]:
        from relix_federation.backends.postgres.psycopg_reader import PsycopgReader

        with self._borrow_psycopg(writing=False) as connection, connection.transaction(force_rollback=True):
            connection.execute("SET TRANSACTION READ ONLY")
            yield PsycopgReader(connection)

    def _connect_psycopg(self) -> AbstractContextManager[Any]:
        import psycopg

        return closing(
            run_detached(lambda: psycopg.connect(self._address.uri, autocommit=True, prepare_threshold=None))
        )

    @contextmanager
    def _borrow_psycopg(self, writing: bool = True) -> Iterator[Any]:
        """Lends a psycopg connection, for work that the Arrow driver cannot do."""
        import psycopg

        try:
            with self._lend_psycopg() as connection, on_stop(connection.cancel_safe, writing):
                yield connection
            return
        except psycopg.Error as error:
            failure = self._translate_error(error)
        raise failure

    def _read(self, read: Callable[[Reader], T]) -> T:
        try:
            with self._lend_reader() as transaction:
                return read(transaction)
        except DRIVER_ERRORS as error:
            failure = self._translate_error(error)
        raise failure

    def _translate_error(self, error: BaseException) -> SourceError:
        """Translates a driver's error. Raise the result outside the `except`, so that an error that holds a secret is
        not even its context.
        """
        message = _PREAMBLE.sub("", _ECHO.sub("", str(error)))
        kind = Unreachable if "[libpq] Failed to connect" in str(error) else SourceError
        failure = kind(redact(message_in(message) or " ".join(message.split()), self._address.secrets))
        if redact(str(error), self._address.secrets) == str(error):
            failure.__cause__ = error
        return failure
