"""The connector for a DuckDB file."""

from __future__ import annotations

import copy
import re
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path

import duckdb
import pyarrow as pa
from sqlglot import exp

from relix_dialects.duckdb.dialect import DUCKDB
from relix_dialects.duckdb.nanoseconds import calls_for_measuring
from relix_dialects.duckdb.templates import cast_to, field, list_transform, struct
from relix_dialects.portable import Expr, identifier
from relix_dialects.sql import string
from relix_dialects.stored import StoredTable
from relix_dialects.templates import fill
from relix_dialects.types import ValueType
from relix_federation.backends.duckdb import catalog
from relix_federation.backends.duckdb.writer import DuckDbWriter
from relix_federation.core.arrow.arrow_types import to_arrow_schema, to_arrow_type
from relix_federation.core.connector import Batches
from relix_federation.core.duckdb_instances import Instance, is_overflow, is_too_wide
from relix_federation.core.duckdb_statements import read_query, readable_errors
from relix_federation.core.errors import SourceError, TooWide
from relix_federation.core.process.stopping import on_stop
from relix_federation.core.shared_connections import SharedConnections
from relix_federation.core.transactions import Snapshot, Transaction
from relix_federation.core.writing.writer import Writer
from relix_federation.decoding.failures import source_error

_BATCH_ROWS = 65_536
_URL = re.compile(r"(?:jdbc:duckdb:|duckdb:///)(?P<path>[^?]+)(?:\?.*)?", re.IGNORECASE)

_Describer = Callable[[duckdb.DuckDBPyConnection, str, bool], StoredTable]


class DuckDbConnector:
    """The file is attached only while it is being read, since that locks writers out."""

    def __init__(self, options: Mapping[str, str], base_dir: Path) -> None:
        url = _URL.fullmatch(options.get("url", ""))
        if url is None or url["path"].startswith(":memory:"):
            raise SourceError("the URL must name a file, as duckdb:///relative.duckdb or duckdb:////absolute.duckdb")
        self._path = (base_dir / url["path"]).absolute()
        self._instance = Instance({})
        self._lock = threading.RLock()
        self._readers = 0
        self._is_writing = False
        self.database = self  # the views that queries read are its own
        self._shared: SharedConnections[duckdb.DuckDBPyConnection] | None = None  # in a transaction
        self._described: dict[tuple[_Describer, str], StoredTable] = {}
        # The file's size and time when each was described.
        self._versions: dict[tuple[_Describer, str], object] = {}

    def describe(self, table: str) -> StoredTable:
        return self._describe(catalog.describe, table)

    def describe_query(self, query: str) -> StoredTable:
        return self._describe(catalog.describe_query, query)

    def forget_query(self, query: str) -> None:
        """Drops the view that describing a query made."""
        self._versions.pop((catalog.describe_query, query), None)
        if described := self._described.pop((catalog.describe_query, query), None):
            with self._connect_unattached() as connection:
                connection.execute(f"DROP VIEW IF EXISTS {identifier(described.path[0]).sql('duckdb')}")

    def _describe(self, describe: _Describer, subject: str) -> StoredTable:
        with self._connection() as connection, self._lock:
            self._versions[describe, subject] = self._current_version()
            self._described[describe, subject] = describe(connection, subject, self._shared is not None)
            return self._described[describe, subject]

    def writer(self) -> Writer:
        if self._shared:
            return DuckDbWriter(self._connection, self._connection, self._use_file)
        return DuckDbWriter(self._connection, self._connect_unattached, self._write_alone)

    def snapshot(self, tables: Sequence[StoredTable]) -> Snapshot:
        return _Attachment(self, self._connect_attached())

    def begin(self) -> Transaction:
        pinned = copy.copy(self)
        pinned._shared = SharedConnections(self._connect_in_transaction)
        pinned._lock, pinned._described, pinned._versions = threading.RLock(), {}, {}
        with pinned._connection():
            return Transaction(pinned, pinned._shared, pinned._commit)

    def _commit(self) -> None:
        with self._connection() as connection:
            connection.execute("SELECT 1; COMMIT")  # alone, the COMMIT of a failed transaction rolls back in silence

    def tables(self) -> list[str]:
        with self._connection() as connection:
            return sorted(catalog.tables(connection))

    def open_query(self, native: str, types: Sequence[ValueType]) -> Batches:
        schema = to_arrow_schema(types)
        results = [
            _encode_intervals(cast_to(exp.Var(this=f"#{n}"), t), to_arrow_type(t)) for n, t in enumerate(types, 1)
        ]
        query = exp.Select(expressions=results, from_=exp.From(this=exp.Subquery(this=exp.Var(this=native))))
        with self._connection() as connection:
            self._require_same_columns(connection, native)
            with read_query(connection, DUCKDB.print(query), _BATCH_ROWS) as (_, reader):
                for batch in reader:
                    pairs = zip(batch.columns, schema.types, strict=True)
                    yield pa.record_batch([c if c.type == t else c.view(t) for c, t in pairs], schema=schema)

    def close(self) -> None:
        self._instance.close()

    def _current_version(self) -> object:
        files = (self._path, self._path.with_name(f"{self._path.name}.wal"))
        return [(file.stat().st_mtime_ns, file.stat().st_size) for file in files if file.exists()]

    def _require_same_columns(self, connection: duckdb.DuckDBPyConnection, native: str) -> None:
        """A query that was written for other types could round in silence. The engine asks again, and plans anew."""
        with self._lock:
            for (describe, table), before in list(self._described.items()):
                is_read = identifier(before.path[0]).sql("duckdb") in native
                is_stale = self._versions.get((describe, table)) != self._current_version()
                if is_read and is_stale and describe(connection, table, bool(self._shared)).columns != before.columns:
                    raise SourceError(f"the columns of '{table}' have changed")

    @contextmanager
    def _connection(self) -> Iterator[duckdb.DuckDBPyConnection]:
        with self._translate_errors():
            if self._shared:
                with self._shared.lend() as connection:  # an interrupt would end the transaction
                    yield connection
            else:
                with self._connect_attached() as connection, on_stop(connection.interrupt):
                    yield connection

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            with readable_errors():
                yield
        except (duckdb.Error, OSError, pa.ArrowException) as error:
            raise self._translate_error(duckdb.Error(str(error))) from error

    @contextmanager
    def _connect_attached(self) -> Iterator[duckdb.DuckDBPyConnection]:
        with self._translate_errors(), self._instance.connection() as connection:
            with self._lock:
                if self._is_writing:
                    raise SourceError("a transaction of another thread has the file")
                if not self._readers:
                    self._attach(connection, "TYPE duckdb, READ_ONLY")
                self._readers += 1
            try:
                yield connection
            finally:
                self._release(connection)

    def _attach(self, connection: duckdb.DuckDBPyConnection, options: str) -> None:
        if not self._path.is_file():
            raise SourceError(f"there is no DuckDB file {self._path}")
        connection.execute(f"ATTACH {DUCKDB.print(string(str(self._path)))} AS {self._alias} ({options})")

    @contextmanager
    def _connect_unattached(self) -> Iterator[duckdb.DuckDBPyConnection]:
        try:
            with self._instance.connection() as connection:
                yield connection
        except duckdb.Error as error:
            raise source_error(error) from error

    @contextmanager
    def _connect_in_transaction(self) -> Iterator[duckdb.DuckDBPyConnection]:
        with self._instance.connection() as connection, self._attach_in_transaction(connection):
            yield connection

    @contextmanager
    def _write_alone(self, connection: duckdb.DuckDBPyConnection) -> Iterator[str]:
        """A write's own transaction. It is short, so other threads wait for it."""
        with self._lock, self._attach_in_transaction(connection), self._use_file(connection) as database:
            yield database
            connection.commit()

    @contextmanager
    def _attach_in_transaction(self, connection: duckdb.DuckDBPyConnection) -> Iterator[None]:
        with self._lock:
            if self._readers or self._is_writing:
                raise SourceError("another query is still using the file, and DuckDB cannot write it meanwhile")
            self._attach(connection, "TYPE duckdb")
            self._is_writing = True
        try:
            connection.begin()
            yield
        finally:
            with suppress(duckdb.TransactionException):  # it was committed
                connection.rollback()
            with self._lock:
                self._is_writing = False
                connection.execute(f"USE memory; DETACH {self._alias}")

    @contextmanager
    def _use_file(self, connection: duckdb.DuckDBPyConnection) -> Iterator[str]:
        """Triggers and defaults look for their tables and sequences in the current database."""
        connection.execute(f"USE {self._alias}")
        yield self._alias[1:-1].replace('""', '"')
        connection.execute("USE memory")

    @property
    def _alias(self) -> str:
        """DuckDB's own name for the file, which its views may use; unless that name is taken."""
        name = self._path.name.lstrip(".").partition(".")[0]
        return identifier(f"{name}_db" if name.lower() in ("memory", "main", "temp", "system") else name).sql("duckdb")

    def _release(self, connection: duckdb.DuckDBPyConnection) -> None:
        with self._lock:
            self._readers -= 1
            if not self._readers:
                connection.execute(f"DETACH {self._alias}")

    def _translate_error(self, error: duckdb.Error) -> SourceError:
        if calls_for_measuring(str(error)):
            return TooWide(str(source_error(error)))
        if not is_overflow(error):
            return source_error(error, f"{self._path.name}: ")
        if is_too_wide(error):
            return TooWide("a number needs more than 38 digits; use Round to drop decimal places")
        return source_error(error, "a time or a duration is out of range: ")


class _Attachment:
    """A Snapshot that keeps the file attached from its first scan on, which locks writers out."""

    def __init__(self, connector: DuckDbConnector, attached: AbstractContextManager[object]) -> None:
        self._connector, self._attached = connector, attached
        self._stack: ExitStack | None = None

    def open_query(self, native: str, types: Sequence[ValueType]) -> Batches:
        if self._stack is None:
            self._stack = ExitStack()
            self._stack.enter_context(self._attached)
        return self._connector.open_query(native, types)

    def close(self) -> None:
        if self._stack:
            self._stack.close()


def _encode_intervals(value: Expr, wire: pa.DataType) -> Expr:
    """Converts each interval in a value to its microseconds."""
    if pa.types.is_duration(wire):
        return fill("epoch_us($v)", v=value)
    if "duration[" not in str(wire):
        return value
    if pa.types.is_list(wire):
        return list_transform(value, lambda element: _encode_intervals(element, wire.value_type))
    fields = struct(**{part.name: _encode_intervals(field(value, part.name), part.type) for part in wire})
    return fill("CASE WHEN $v IS NOT NULL THEN $fields END", v=value, fields=fields)
