"""The connector for a SQLite file."""

from __future__ import annotations

import copy
import re
import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from pathlib import Path

import pyarrow as pa

from relix_dialects.stored import StoredTable
from relix_dialects.translations.failures import message_in
from relix_dialects.types import ValueType
from relix_federation.backends.sqlite import catalog, to_arrow
from relix_federation.backends.sqlite.open_files import open_file
from relix_federation.backends.sqlite.side_effects import commit_checked, enforce_foreign_keys
from relix_federation.backends.sqlite.writer import SqliteWriter, begin
from relix_federation.core.arrow.arrow_types import to_arrow_schema
from relix_federation.core.arrow.batch_sizes import fetch_rows
from relix_federation.core.connector import Batches
from relix_federation.core.errors import ServerLimit, SourceError, TooWide
from relix_federation.core.process.stopping import on_stop
from relix_federation.core.shared_connections import SharedConnections
from relix_federation.core.transactions import SharedSnapshot, Snapshot, Transaction
from relix_federation.core.writing.writer import Writer

_FIRST_FETCH, _LARGEST_FETCH = 4, 256
# SQLite gives these no code of their own. A build, or the caller's connection, may have lower limits than is usual.
_LIMIT = re.compile(
    r"too many (?:columns|terms|arguments|references|FROM clause|levels)|at most \d+ tables|parser stack overflow"
    r"|Expression tree is too large|pattern too complex|string or blob too big|query string is too large"
    r"|Recursion limit"
)
_URL = re.compile(r"(?:jdbc:sqlite:(?:file:)?|sqlite(?:\+\w+)?:///)(?P<path>[^?]+)(?:\?.*)?", re.IGNORECASE)


class SqliteReader(ABC):
    """The base of the SQLite connectors. `label` names the database in an error."""

    def __init__(self, label: str, database: Hashable) -> None:
        self._label, self.database = label, database
        # In a snapshot or a transaction, a copy of the connector has its connection, and the tables written so far.
        self._shared: SharedConnections[sqlite3.Connection] | None = None
        self._written: list[str] | None = None

    def describe(self, table: str) -> StoredTable:
        with self._connection() as connection:
            return catalog.describe(connection, table)

    def tables(self) -> list[str]:
        with self._connection() as connection:
            return catalog.tables(connection)

    def describe_query(self, query: str) -> StoredTable:
        with self._connection() as connection:
            return catalog.describe_query(connection, query)

    def writer(self) -> Writer:
        return SqliteWriter(lambda: self._connection(writing=True), self._written)

    def snapshot(self, tables: Sequence[StoredTable]) -> Snapshot:
        pinned = copy.copy(self)
        pinned._shared = SharedConnections(lambda: self._connect_in_transaction(writing=False))
        return SharedSnapshot(pinned, pinned._shared)

    def begin(self) -> Transaction:
        pinned = copy.copy(self)
        pinned._shared, pinned._written = SharedConnections(lambda: self._connect_in_transaction(writing=True)), []
        with pinned._connection(writing=True):
            return Transaction(pinned, pinned._shared, pinned._commit)

    def _commit(self) -> None:
        with self._connection(writing=True) as connection:
            if not connection.in_transaction:
                raise SourceError("SQLite has rolled the transaction back after an error")
            commit_checked(connection, self._written or ())

    @contextmanager
    def _connect_in_transaction(self, writing: bool) -> Iterator[sqlite3.Connection]:
        with self._connect(writing) as connection, enforce_foreign_keys(connection) if writing else nullcontext():
            begin(connection, "IMMEDIATE" if writing else "DEFERRED")
            try:
                yield connection
            finally:
                connection.rollback()

    def open_query(self, native: str, types: Sequence[ValueType]) -> Batches:
        schema = to_arrow_schema(types)
        with self._connection() as connection, closing(connection.execute(native)) as cursor:
            names = [name for name, *_ in cursor.description]
            for rows, _ in fetch_rows(cursor.fetchmany, schema.types, _FIRST_FETCH, _LARGEST_FETCH):
                if rows:
                    columns = map(to_arrow.to_arrow, zip(*rows, strict=True), types, names)
                    yield pa.RecordBatch.from_arrays(list(columns), schema=schema)

    def close(self) -> None:  # noqa: B027
        """Does nothing: no connection stays open between reads."""

    @abstractmethod
    def _connect(self, writing: bool) -> AbstractContextManager[sqlite3.Connection]: ...

    @contextmanager
    def _connection(self, writing: bool = False) -> Iterator[sqlite3.Connection]:
        try:
            lent = self._shared.lend() if self._shared else self._connect(writing)
            with lent as connection, on_stop(connection.interrupt, writing):
                yield connection
        except sqlite3.Error as error:
            raise self._translate_error(str(error)) from error

    def _translate_error(self, text: str) -> SourceError:
        if text == "integer overflow":
            return TooWide("a number passes SQLite's 64-bit integers")
        if message := message_in(text):
            return SourceError(message.replace("''", "'"))  # SQLite quotes the text that it rejects
        return (ServerLimit if _LIMIT.search(text) else SourceError)(f"{self._label}: {text}")


class SqliteConnector(SqliteReader):
    """Opening a file costs next to nothing, so each read has a connection of its own."""

    def __init__(self, options: Mapping[str, str], base_dir: Path) -> None:
        url = _URL.fullmatch(options.get("url", ""))
        if url is None or url["path"] == ":memory:":
            raise SourceError("the URL must name a file, as sqlite:///relative.db or sqlite:////absolute/path.db")
        self._path = (base_dir / url["path"]).absolute()
        super().__init__(self._path.name, self._path)

    def _connect(self, writing: bool) -> AbstractContextManager[sqlite3.Connection]:
        return open_file(self._path, writing)
