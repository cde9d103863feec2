"""One declared connection to a SQLite file."""

from __future__ import annotations

import re
import sqlite3
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path

import pyarrow as pa

from relix_dialects.failures import message_in
from relix_dialects.stored import StoredTable
from relix_dialects.types import ValueType
from relix_federation.arrow import wire_schema
from relix_federation.connector import Batches
from relix_federation.errors import SourceError, TooWide
from relix_federation.sqlite import catalog, crossing

_BATCH_ROWS = 16_384
_URL = re.compile(r"(?:jdbc:sqlite:(?:file:)?|sqlite(?:\+\w+)?:///)(?P<path>[^?]+)(?:\?.*)?", re.IGNORECASE)


class SqliteReader(ABC):
    """`label` names the database in an error."""

    def __init__(self, label: str) -> None:
        self._label = label
        self._lock = threading.Lock()
        self._open: set[sqlite3.Connection] = set()

    def describe(self, table: str) -> StoredTable:
        with self._connection() as connection:
            return catalog.describe(connection, table)

    def tables(self) -> list[str]:
        with self._connection() as connection:
            return catalog.tables(connection)

    def open_query(self, native: str, types: Sequence[ValueType]) -> Batches:
        schema = wire_schema(types)
        with self._connection() as connection, closing(connection.execute(native)) as cursor:
            names = [name for name, *_ in cursor.description]
            while rows := cursor.fetchmany(_BATCH_ROWS):
                columns = map(crossing.column, zip(*rows, strict=True), types, names)
                yield pa.RecordBatch.from_arrays(list(columns), schema=schema)

    def close(self) -> None:
        with self._lock:
            for connection in self._open:
                connection.interrupt()

    @abstractmethod
    def _connect(self) -> AbstractContextManager[sqlite3.Connection]: ...

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._connect() as connection:
                with self._lock:
                    self._open.add(connection)
                try:
                    yield connection
                finally:
                    with self._lock:
                        self._open.remove(connection)
        except sqlite3.Error as error:
            raise self._failure(str(error)) from error

    def _failure(self, said: str) -> SourceError:
        if said == "integer overflow":
            return TooWide("a number passes SQLite's 64-bit integers")
        if message := message_in(said):
            return SourceError(message.replace("''", "'"))  # SQLite quotes the text that it rejects
        return SourceError(f"{self._label}: {said}")


class SqliteConnector(SqliteReader):
    """Opening a file costs next to nothing, so each read has a connection of its own."""

    def __init__(self, options: Mapping[str, str], base_dir: Path) -> None:
        url = _URL.fullmatch(options.get("url", ""))
        if url is None or url["path"] == ":memory:":
            raise SourceError("the URL must name a file, as sqlite:///relative.db or sqlite:////absolute/path.db")
        self._path = (base_dir / url["path"]).absolute()
        super().__init__(self._path.name)

    def _connect(self) -> AbstractContextManager[sqlite3.Connection]:
        if not self._path.is_file():
            raise SourceError(f"there is no SQLite file {self._path}")
        return closing(sqlite3.connect(f"{self._path.as_uri()}?mode=ro", uri=True, check_same_thread=False))
