"""The connector for a DuckDB file."""

from __future__ import annotations

import re
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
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
from relix_federation.core.arrow_types import to_arrow_schema, to_arrow_type
from relix_federation.core.connector import Batches
from relix_federation.core.duckdb_instances import Instance, is_overflow, is_too_wide
from relix_federation.core.errors import SourceError, TooWide
from relix_federation.core.stopping import on_stop
from relix_federation.core.writing.writer import Writer
from relix_federation.decoding.failures import source_error

_BATCH_ROWS = 65_536
_URL = re.compile(r"(?:jdbc:duckdb:|duckdb:///)(?P<path>[^?]+)(?:\?.*)?", re.IGNORECASE)

_Describer = Callable[[duckdb.DuckDBPyConnection, str], StoredTable]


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
        self._described: dict[tuple[_Describer, str], StoredTable] = {}
        # The file's size and time when each was described.
        self._versions: dict[tuple[_Describer, str], object] = {}

    def describe(self, table: str) -> StoredTable:
        return self._describe(catalog.describe, table)

    def describe_query(self, query: str) -> StoredTable:
        return self._describe(catalog.describe_query, query)

    def _describe(self, describe: _Describer, subject: str) -> StoredTable:
        with self._connection() as connection, self._lock:
            self._versions[describe, subject] = self._current_version()
            self._described[describe, subject] = describe(connection, subject)
            return self._described[describe, subject]

    def writer(self) -> Writer:
        return DuckDbWriter(self._connection, self._connect_unattached, self._attach_for_writing)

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
            with closing(connection.sql(DUCKDB.print(query)).to_arrow_reader(_BATCH_ROWS)) as reader:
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
            for (describe, table), before in self._described.items():
                is_read = identifier(before.path[0]).sql("duckdb") in native
                is_stale = self._versions[describe, table] != self._current_version()
                if is_read and is_stale and describe(connection, table).columns != before.columns:
                    raise SourceError(f"the columns of '{table}' have changed")

    @contextmanager
    def _connection(self) -> Iterator[duckdb.DuckDBPyConnection]:
        if not self._path.is_file():
            raise SourceError(f"there is no DuckDB file {self._path}")
        try:
            with self._instance.connection() as connection:
                with self._lock:
                    if not self._readers:
                        path = DUCKDB.print(string(str(self._path)))
                        connection.execute(f"ATTACH {path} AS {self._alias} (TYPE duckdb, READ_ONLY)")
                    self._readers += 1
                try:
                    with on_stop(connection.interrupt):
                        yield connection
                finally:
                    self._release(connection)
        except (duckdb.Error, OSError, pa.ArrowException) as error:
            raise self._translate_error(duckdb.Error(str(error))) from error

    @contextmanager
    def _connect_unattached(self) -> Iterator[duckdb.DuckDBPyConnection]:
        try:
            with self._instance.connection() as connection:
                yield connection
        except duckdb.Error as error:
            raise source_error(error) from error

    @contextmanager
    def _attach_for_writing(self, connection: duckdb.DuckDBPyConnection) -> Iterator[str]:
        with self._lock:
            if self._readers:
                raise SourceError("another query is still reading the file, and DuckDB cannot write it meanwhile")
            connection.execute(f"ATTACH {DUCKDB.print(string(str(self._path)))} AS {self._alias} (TYPE duckdb)")
            ((home,),) = connection.execute("SELECT current_database()").fetchall()
            try:
                connection.execute(f"USE {self._alias}")  # where triggers look for their tables
                yield self._alias[1:-1].replace('""', '"')
            finally:
                connection.execute(f"USE {identifier(home).sql('duckdb')}")
                connection.execute(f"DETACH {self._alias}")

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
