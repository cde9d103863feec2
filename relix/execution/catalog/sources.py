"""A session's connections and files: opening them, and what is known about their tables."""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar, cast

from relix.algebra.heading import Column, Heading
from relix.algebra.symbols import Connection, ConnectionTable, FileTable, HttpTable, SparkFile, Statistics, Table
from relix.errors import AnalysisError, EnvironmentFault, QueryExecutionError, RelixError
from relix.execution.catalog.entries import heading_in, layout_of, position_in_catalog, statistics_in
from relix.execution.catalog.placeholders import Placeholders
from relix.execution.catalog.snapshots import CatalogSnapshot, TableEntry
from relix.execution.catalog.user_connectors import Factory, UserConnector, installed_factory
from relix.execution.engine.duckdb_engine import Engine, closed_error
from relix.lowering.representation import default_physical_type, language_type
from relix.planning.plan.catalog import RemoteTable
from relix.planning.plan.executable import PushedScan, TableScan
from relix_dialects.dialect import Dialect
from relix_dialects.stored import CLAIMED_EXACT, StoredColumn, StoredTable
from relix_dialects.types import Plain
from relix_federation.backends.spark.files import ORDER, Files
from relix_federation.core.connector import Batches, Connector
from relix_federation.core.errors import SourceError, UnknownTable, Unreachable
from relix_federation.core.local_tables import FileSource
from relix_federation.core.raw_sql import DescribesQueries, prepare_query
from relix_federation.core.registry import BUILT_IN_KINDS, SQL_KIND, Backend, backend_for, is_schema_on_read
from relix_federation.core.stopping import run_detached
from relix_federation.files import open_file
from relix_federation.files.paths import find_files
from relix_federation.http.downloads import Downloads
from relix_federation.python.rows import transfer_type

if TYPE_CHECKING:
    from relix_federation.backends.spark.connector import SparkConnector

T = TypeVar("T")

_DOCUMENT = StoredColumn("", Plain.ANY)

# A connection as it is reached now: its placeholders may have other values next time.
_Address = tuple[Connection, tuple[tuple[str, str], ...]]


class _RawSql(str):
    """SQL that stands where a table's name does."""


class SourceUnavailable(AnalysisError, QueryExecutionError):
    """A source that analysis had to ask for a heading did not answer. Whoever handles a failed run handles this too."""


class _Unreachable(SourceUnavailable, EnvironmentFault):
    pass


class Sources:
    """A session's sources: the Catalog for analysis and the PlannerCatalog for planning."""

    def __init__(
        self, engine: Engine, env: Mapping[str, str], snapshot: CatalogSnapshot | None, techniques: Mapping[str, bool]
    ) -> None:
        self._engine = engine
        self.placeholders = Placeholders(env)
        self.downloads = Downloads()
        self._snapshot = snapshot
        self._techniques = techniques
        self._lock = threading.Lock()
        self._connectors: dict[_Address, Connector | UserConnector] = {}
        self._factories: dict[str, Factory] = {}
        self._adopted: set[Connection] = set()
        self._stored: dict[tuple[_Address, str | Files], StoredTable] = {}
        self._versions: dict[tuple[_Address, str | Files], Hashable] = {}
        self._generation = 0  # a catalog entry that was read in an earlier one has expired
        self._file_headings: dict[FileTable, tuple[Hashable, Heading]] = {}
        self.cluster: Connection | None = None  # that reads the session's Parquet

    @contextmanager
    def attribute_errors(
        self, source: Connection | Table, kind: type[RelixError] = QueryExecutionError
    ) -> Iterator[None]:
        """Raises a SourceError as our own, with the source's name and without its placeholders' values."""
        try:
            yield
            return
        except SourceError as error:
            failure = self.failure(source, error, kind)
        raise failure

    def failure(
        self, source: Connection | Table, error: SourceError, kind: type[RelixError], reading: Iterable[Table] = ()
    ) -> RelixError:
        texts = [text for each in (source, *reading) for text in _texts(each)]
        name = f"connection '{source.name}'" if isinstance(source, Connection) else f"source '{source.name}'"
        if isinstance(source, ConnectionTable) and source.declared and source.connection.name != source.name:
            name += f" on connection '{source.connection.name}'"
        if names := ", ".join(each.name for each in reading):
            name += f", reading {names}"
        if kind is SourceUnavailable and isinstance(error, UnknownTable):
            kind = AnalysisError
        if isinstance(error, Unreachable):
            kind = _Unreachable if kind is SourceUnavailable else EnvironmentFault
        failure, cause = kind(f"{name}: {self.placeholders.hide(str(error), texts)}"), error.__cause__
        failure.__cause__ = cause if self.placeholders.hide(str(cause), texts) == str(cause) else None
        # The source's own error stays behind ours as its context, so it may not hold the values either.
        error.args, error.__cause__, error.__context__ = failure.args, failure.__cause__, None
        return failure

    def adopt(self, connection: Connection, connector: Connector | UserConnector) -> None:
        """Serves a connection through a connector for the caller's own handle, whatever its declaration says."""
        with self._lock:
            self._connectors[connection, ()] = connector
            self._adopted.add(connection)

    def _address(self, connection: Connection) -> _Address:
        if connection in self._adopted:
            return connection, ()
        owner = f"connection '{connection.name}'"
        return connection, tuple((key, self.placeholders.fill(str(value), owner)) for key, value in connection.options)

    def _backend(self, connection: Connection) -> Backend:
        # A declaration that names its dialect can be planned for without its placeholders.
        written = {key: str(value) for key, value in connection.options}
        with suppress(SourceError):
            return backend_for(connection.kind, written)
        return backend_for(connection.kind, dict(self._address(connection)[1]))

    def serve(self, kind: str, factory: Factory) -> None:
        self._factories[kind] = factory

    def dialect(self, connection: Connection) -> Dialect | None:
        own = None if connection.kind in BUILT_IN_KINDS else self.connector(connection)
        return own.dialect if isinstance(own, UserConnector) else self._backend(connection).dialect

    def _connect(self, connection: Connection, options: dict[str, str]) -> Connector | UserConnector:
        if connection.kind in BUILT_IN_KINDS:
            return self._backend(connection).connect(options, Path(connection.base_dir))
        factory = self._factories.get(connection.kind) or installed_factory(connection.kind)
        return UserConnector(factory, connection.name, options)

    def batches(self, scan: PushedScan) -> Batches:
        connector = self.connector(scan.connection)
        if not isinstance(connector, UserConnector):
            return connector.open_query(scan.native, scan.types)
        if not isinstance(scan, TableScan):
            return connector.read_query(scan.native, scan.columns, scan.types)
        (table,) = scan.tables
        wanted = dict(zip(scan.positions or (), scan.types, strict=False))
        return connector.read_table(self._table_name(table), table.heading, wanted, scan.most_rows)

    def connector(self, connection: Connection) -> Connector | UserConnector:
        address = self._address(connection)
        with self._lock:
            if self._engine.closed:
                raise closed_error()
            if address not in self._connectors:
                self._connectors[address] = self._connect(connection, dict(address[1]))
            return self._connectors[address]

    def file(self, table: FileTable) -> FileSource:
        owner = f"source '{table.name}'"
        options = {k: self.placeholders.fill(v, owner) if isinstance(v, str) else v for k, v in table.options}
        declared = [(column.name, default_physical_type(column.type)) for column in table.heading.columns]
        heading = declared if table.declared and declared else None
        path, base_dir = self.placeholders.fill(table.path, owner), Path(table.base_dir)
        if isinstance(table, HttpTable):
            from relix.execution.catalog.http_requests import request_of
            from relix_federation.http.source import HttpSource

            return HttpSource(request_of(table, self.placeholders), heading)
        if table.connection:
            from relix_federation.files.connections import open_connection_table

            written = {key: str(value) for key, value in table.connection.options}
            filled = dict(self._address(table.connection)[1])
            return open_connection_table(table.format, filled, written, path, heading, base_dir, self.downloads)
        return open_file(table.format, base_dir / path, options, heading)

    def on_cluster(self, table: FileTable) -> SparkFile | None:
        if self.cluster is None or table.format != "parquet":
            return None
        declared = bool(table.heading.columns)
        moved = SparkFile(table.name, table.heading, self.cluster, table.path, declared, base_dir=table.base_dir)
        with suppress(AnalysisError):  # a placeholder may only be set by the time of a run
            files = self._files(table, table.path)
            return moved.replace(ordered=not files.is_folder) if files.is_readable_by_spark() else None
        return moved

    def _files(self, table: FileTable | SparkFile, path: str) -> Files:
        return Files(Path(table.base_dir), self.placeholders.fill(path, f"source '{table.name}'"))

    def _subject(self, table: ConnectionTable) -> str | Files:
        """The table name, query or files that the connection is asked to describe."""
        return self._files(table, table.table) if isinstance(table, SparkFile) else self._table_name(table)

    def _table_name(self, table: ConnectionTable) -> str:
        if table.is_query:
            text = self.placeholders.fill(table.table, f"source '{table.name}'")
            with self.attribute_errors(table, AnalysisError):
                return _RawSql(prepare_query(text, self.dialect(table.connection)))
        return self.placeholders.fill(table.table, f"source '{table.name}'") if table.declared else table.table

    def _catalog_entry(self, connection: Connection, name: str | Files, again: bool = False) -> StoredTable:
        key = self._address(connection), name
        version = name.version() if isinstance(name, Files) else self._generation
        if again or key not in self._stored or self._versions.get(key) != version:
            self._stored[key] = self.ask(connection, partial(_describe, self.connector(connection), name))
            self._versions[key] = version
        return self._stored[key]

    def ask(self, connection: Connection, question: Callable[[], T]) -> T:
        """Reads from a connection's catalog, in a way that can be stopped."""
        with self._engine.supervisor.stoppable():
            # What the caller made may belong to this thread.
            is_ours = connection.kind in BUILT_IN_KINDS and connection not in self._adopted
            return run_detached(question) if is_ours else question()

    def _known(self, table: ConnectionTable) -> StoredTable | None:
        with suppress(AnalysisError):
            return self._stored.get((self._address(table.connection), self._subject(table)))
        return None

    def load_catalog_entry(self, table: ConnectionTable, again: bool) -> bool:
        """Reads how a table is stored, unless that is known. Gives whether reading it `again` showed other columns."""
        before = self._known(table)
        with self.attribute_errors(table):
            now = self._catalog_entry(table.connection, self._subject(table), again)
        return before is not None and layout_of(before) != layout_of(now)

    def describe(self, connection: Connection, table: str) -> tuple[Heading, Statistics]:
        if self._snapshot and self._snapshot.has(connection.name, table):
            heading = self._snapshot.heading(connection.name, table)
            if heading or is_schema_on_read(connection.kind):
                return heading or Heading(open=True), self._snapshot.statistics(connection.name, table) or Statistics()
        if is_schema_on_read(connection.kind):
            return Heading(open=True), Statistics()
        with self.attribute_errors(connection, SourceUnavailable):
            stored = self._catalog_entry(connection, table)
        return heading_in(stored) or Heading(open=True), statistics_in(stored)

    def expire(self) -> None:
        self._generation += 1

    def has_changed(self, table: ConnectionTable | FileTable) -> bool:
        # If the source does not answer, the run will say so.
        with suppress(RelixError):
            if isinstance(table, FileTable):
                return self.file_heading(table) != table.heading
            if table.is_query or isinstance(table, SparkFile):
                return self.query_heading(table, again=False) != table.heading
            heading, statistics = self.describe(table.connection, table.table)
            return heading != table.heading or statistics.keys != table.statistics.keys
        return False

    def query_heading(self, table: ConnectionTable, again: bool = True) -> Heading:
        connection = table.connection
        if self._snapshot and self._snapshot.has(connection.name, table.table):
            found = self._snapshot.heading(connection.name, table.table)
        else:
            with self.attribute_errors(table, SourceUnavailable):
                found = heading_in(self._catalog_entry(connection, self._subject(table), again))
        if found is None:
            hint = f'declare it as source S from {connection.name} {{ query: "…", schema: {{ … }} }};'
            raise AnalysisError(f"connection '{connection.name}' cannot tell the columns of a query", hint=hint)
        return found

    def file_heading(self, table: FileTable) -> Heading:
        key, version = table.replace(heading=Heading()), self._csv_version(table)
        read_at, heading = self._file_headings.get(key, (None, Heading()))
        if version is None or version != read_at:
            with self.attribute_errors(table, SourceUnavailable), self._engine.workspace() as workspace:
                found = self.file(key).heading(workspace)
            heading = Heading(tuple(Column(name, language_type(each)) for name, each in found))
            self._file_headings[key] = version, heading
        return heading

    def _csv_version(self, table: FileTable) -> Hashable:
        """A value that changes when a CSV source does, if there is one: inferring its heading reads all of it."""
        if table.format == "csv" and not table.connection:
            path, *options = (self.placeholders.fill(str(each), f"source '{table.name}'") for each in _texts(table))
            with suppress(SourceError, OSError):
                files = ((each, each.stat()) for each in find_files(Path(table.base_dir, path)))
                return *options, *((file, s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for file, s in files)
        return None

    def remote(self, table: ConnectionTable) -> RemoteTable:
        with self.attribute_errors(table):
            dialect = self.dialect(table.connection)
            path, in_order = self._place(table)
        if table.heading.open and table.connection.kind not in BUILT_IN_KINDS:
            dialect = None  # SQL cannot ask for whole documents
        stored = self._known(table)
        dialect = dialect.for_server(stored.server) if dialect and stored else dialect
        path = stored.path if stored else path
        if table.heading.open:
            return RemoteTable(dialect, path, ((_DOCUMENT, Plain.ANY),))
        catalog = heading_in(stored) if stored else None
        columns, gone = [], {}
        for position, column in enumerate(table.heading.columns):
            declared = default_physical_type(column.type)
            found = StoredColumn(column.name, declared)
            if stored and stored.columns and catalog:
                try:
                    found = stored.columns[position_in_catalog(table, column, catalog)]
                except QueryExecutionError as error:
                    if table.declared:
                        raise
                    gone[position] = str(error)
            given = declared if table.declared or not catalog else None
            label = f"column '{column.name}' of {table.name}"
            type_ = dialect.reads_as(found, given, label) if dialect else transfer_type(declared, label)
            if type_ is Plain.STRING and self._claims_exact_collation(table.connection):
                found = replace(found, collation=CLAIMED_EXACT)
            columns.append((found, type_))
        # A connector that describes a query may also keep it under a name.
        raw_sql = self._table_name(table) if table.is_query and not (stored and stored.path) else None
        return RemoteTable(dialect, path, tuple(columns), raw_sql, (in_order, ORDER) if in_order else None, gone)

    def _place(self, table: ConnectionTable) -> tuple[tuple[str, ...], str | None]:
        """A table's path as far as its name tells, and the query that gives the order of files."""
        subject = self._subject(table)
        return (subject.path, subject.in_order) if isinstance(subject, Files) else (tuple(subject.split(".")), None)

    def _claims_exact_collation(self, connection: Connection) -> bool:
        """`collation: database` asks for nothing more, since no dialect trusts a collation that it has not checked."""
        written = str(dict(connection.options).get("collation", "")) if connection.kind == SQL_KIND else ""
        return self.placeholders.fill(written, f"connection '{connection.name}'").lower() == "exact"

    def statistics(self, table: Table) -> Statistics:
        if isinstance(table, FileTable) and not isinstance(table, HttpTable):
            with suppress(AnalysisError, SourceError):
                return Statistics(self.file(table).row_count())
        if isinstance(table, ConnectionTable):
            if stored := self._known(table):
                return statistics_in(stored)
            if self._snapshot:
                return self._snapshot.statistics(table.connection.name, table.table) or table.statistics
        return table.statistics

    def forced(self, technique: str) -> bool | None:
        return self._techniques.get(technique)

    def hide(self, text: str, tables: list[ConnectionTable]) -> str:
        return self.placeholders.hide(text, [table.table for table in tables])

    def capture(self, tables: Iterable[ConnectionTable], now: datetime) -> CatalogSnapshot:
        entries = {}
        for table in tables:
            if (table.connection.name, table.table) not in entries:
                self.load_catalog_entry(table, again=True)
                stored = self._known(table)
                assert stored is not None
                entry = TableEntry(table.connection.name, table.table, now, heading_in(stored), statistics_in(stored))
                entries[table.connection.name, table.table] = entry
        return CatalogSnapshot(now, tuple(entries.values()))

    def close(self) -> None:
        with self._lock:
            connectors, self._connectors = self._connectors, {}
        with ExitStack() as stack:
            for connector in connectors.values():
                stack.callback(connector.close)


def _describe(connector: Connector | UserConnector, name: str | Files) -> StoredTable:
    if isinstance(name, Files):
        return cast("SparkConnector", connector).describe_files(name)
    if not isinstance(name, _RawSql):
        return connector.describe(name)
    return connector.describe_query(name) if isinstance(connector, DescribesQueries) else StoredTable((), None)


def _texts(source: Connection | Table) -> list[object]:
    """The parts of a declaration that may contain a placeholder."""
    if isinstance(source, ConnectionTable):
        return [source.table, source.connection.options]
    if isinstance(source, FileTable):
        return [source.path, source.options, source.connection and source.connection.options]
    return [getattr(source, "options", ())]
