"""The catalog cache: what a session knows of its tables, for analysis and for the planner."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, cast
from weakref import WeakValueDictionary

from relix.algebra.heading import Column, Heading
from relix.algebra.http_tables import HttpTable
from relix.algebra.symbols import (
    FUNCTION_KIND,
    Connection,
    ConnectionTable,
    FileTable,
    InMemoryTable,
    SparkFile,
    Statistics,
    Table,
)
from relix.algebra.types import ANY
from relix.analysis.declarations.fixtures import Fixtures
from relix.errors import AnalysisError, QueryExecutionError, RelixError
from relix.execution.catalog.connections import Address, Connections, OpenTransaction, RawSql
from relix.execution.catalog.entries import heading_in, layout_of, position_in_catalog, statistics_in, stored_types_in
from relix.execution.catalog.placeholders import Placeholders
from relix.execution.catalog.readers import Readers
from relix.execution.catalog.snapshots import CatalogSnapshot, TableEntry
from relix.execution.catalog.source_errors import SourceErrors, SourceUnavailable
from relix.execution.catalog.user_connectors import UserConnector
from relix.execution.engine.duckdb_engine import Engine
from relix.lowering.representation import default_physical_type, language_type
from relix.planning.plan.catalog import RemoteTable
from relix.syntax.secrets import mask_passwords_of
from relix_dialects.stored import (
    CLAIMED_EXACT,
    INFERRED,
    SOURCE_TEXT,
    SourceDocument,
    StoredColumn,
    StoredTable,
    StoredType,
)
from relix_dialects.types import Plain, ValueType
from relix_federation.core.connector import Connector
from relix_federation.core.errors import SourceError, Unreachable
from relix_federation.core.local_tables import HasStoredTypes
from relix_federation.core.process import forks
from relix_federation.core.process.caches import MOST_CACHED_SOURCES, BoundedCache
from relix_federation.core.raw_sql import DescribesQueries
from relix_federation.core.registry import BUILT_IN_KINDS, is_schema_on_read
from relix_federation.files.datasets.dataset import Dataset
from relix_federation.files.stores.locations import is_store_url
from relix_federation.python.rows import transfer_type

if TYPE_CHECKING:
    from relix_federation.backends.spark.connector import SparkConnector
    from relix_federation.backends.spark.files import Files


# A transaction sees tables of its own.
_Key = tuple[Address, OpenTransaction | None, "str | Files"]

_SWEEP_EVERY = 128  # new entries

_DOCUMENT = StoredColumn("", Plain.ANY)


class SessionCatalog:
    """The Catalog for analysis and the PlannerCatalog for planning."""

    def __init__(
        self,
        engine: Engine,
        placeholders: Placeholders,
        errors: SourceErrors,
        connections: Connections,
        readers: Readers,
        snapshot: CatalogSnapshot | None,
        techniques: Mapping[str, bool],
    ) -> None:
        self._engine = engine
        self._placeholders = placeholders
        self._errors = errors
        self._connections = connections
        self._readers = readers
        self._snapshot = snapshot
        self._techniques = techniques
        self._stored: dict[_Key, StoredTable] = {}
        self._versions: dict[_Key, Hashable] = {}
        self._generation = 0  # a catalog entry that was read in an earlier one has expired
        self._file_headings: dict[FileTable, tuple[Hashable, Heading]] = BoundedCache(MOST_CACHED_SOURCES)
        self._listings: dict[Hashable, list[str]] = BoundedCache(MOST_CACHED_SOURCES)
        # By each one's id and key, the tables whose entries are in use.
        self._users: WeakValueDictionary[tuple[int, _Key], ConnectionTable] = WeakValueDictionary()
        self._lock = forks.Lock()
        self._sweep_at = _SWEEP_EVERY
        self.fixtures = Fixtures()
        self.spark: Connection | None = None  # that reads the session's Parquet

    def on_cluster(self, table: FileTable) -> SparkFile | None:
        options = dict(table.options)
        # The cluster has credentials of its own.
        if self.spark is None or table.format != "parquet" or "storage_options" in options:
            return None
        declared, filename = bool(table.heading.columns), cast("str | None", options.get("filename"))
        moved = SparkFile(
            table.name, table.heading, self.spark, table.path, declared, base_dir=table.base_dir, filename=filename
        )
        with suppress(AnalysisError):  # a placeholder may only be set by the time of a run
            files = self._files(moved)
            if is_store_url(files.written) and not self._readers.datasets.stores.allowed:
                return None
            if not files.is_readable_by_spark() or (not declared and self._is_beyond_cluster(moved, files)):
                return None
            return moved.replace(ordered=not files.is_folder)
        return moved

    def _is_beyond_cluster(self, table: SparkFile, files: Files) -> bool:
        """Whether files are in an object store that the cluster cannot read, and that may be read from here."""
        if not is_store_url(files.written):
            return False
        try:
            self._catalog_entry(table.connection, files)
        except Unreachable:
            return False
        except SourceError:
            return True
        return False

    def _files(self, table: SparkFile) -> Files:
        from relix_federation.backends.spark.files import Files

        path = self._placeholders.fill(table.table, f"source '{table.name}'")
        columns = table.heading.columns if table.declared else ()
        declared = tuple((each.name, default_physical_type(each.type)) for each in columns)
        return Files(Path(table.base_dir), path, table.filename, declared)

    def _subject(self, table: ConnectionTable) -> str | Files:
        """The table name, query or files that the connection is asked to describe."""
        return self._files(table) if isinstance(table, SparkFile) else self._connections.table_name(table)

    def _key(self, connection: Connection, name: str | Files) -> _Key:
        return self._connections.address(connection), self._connections.transaction_of(connection), name

    def forget(self, transaction: OpenTransaction) -> None:
        """Drops the entries that were read in a transaction, and expires those that it may have changed."""
        for key in [each for each in list(self._stored) if each[1] is transaction]:
            self._stored.pop(key, None)
            self._versions.pop(key, None)
        self.expire()

    def _catalog_entry(self, connection: Connection, name: str | Files, again: bool = False) -> StoredTable:
        key = self._key(connection, name)
        version = (self._generation, self._connections.epoch) if isinstance(name, str) else name.version()
        if again or key not in self._stored or self._versions.get(key) != version:
            self._stored[key] = self._connections.ask(
                connection, partial(_describe, self._connections.connector(connection), name)
            )
            self._versions[key] = version
        return self._stored[key]

    def _entry_for(self, table: ConnectionTable, again: bool) -> StoredTable:
        """A table's entry, which stays cached at least while the table exists."""
        subject = self._subject(table)
        with self._lock:
            self._users[id(table), self._key(table.connection, subject)] = table
            if len(self._stored) >= self._sweep_at:
                self._sweep()
        return self._catalog_entry(table.connection, subject, again)

    def _sweep(self) -> None:
        """Drops the unused entries of queries, files and a program's sources, of which there is no end."""
        used, queries = {key for _, key in self._users}, set()
        for key in set(self._stored) - used:
            address, _, name = key
            if type(name) is not str or address[0].kind == FUNCTION_KIND:
                self._stored.pop(key, None)
                self._versions.pop(key, None)
                queries.add((address, name))
        # Connections of several names may share a connector, and so what it keeps for a query.
        kept = {name for *_, name in (*used, *list(self._stored))}
        for address, name in queries:
            if isinstance(name, RawSql) and name not in kept:
                self._connections.forget_query(address, name)
        self._sweep_at = len(self._stored) + _SWEEP_EVERY

    def cached_entry(self, table: ConnectionTable) -> StoredTable | None:
        with suppress(AnalysisError):
            return self._stored.get(self._key(table.connection, self._subject(table)))
        return None

    def load_catalog_entry(self, table: ConnectionTable, again: bool) -> bool:
        """Reads how a table is stored, unless that is known. Gives whether reading it `again` showed other columns."""
        before = self.cached_entry(table)
        with self._errors.attribute(table):
            now = self._entry_for(table, again)
        return before is not None and layout_of(before) != layout_of(now)

    def describe(self, connection: Connection, table: str) -> tuple[Heading, Statistics]:
        if self._snapshot and self._snapshot.has(connection.name, table):
            heading = self._snapshot.heading(connection.name, table)
            if heading or is_schema_on_read(connection.kind):
                return heading or Heading(open=True), self._snapshot.statistics(connection.name, table) or Statistics()
        if is_schema_on_read(connection.kind):
            return Heading(open=True), Statistics()
        with self._errors.attribute(connection, SourceUnavailable):
            stored = self._catalog_entry(connection, table)
        return heading_in(stored) or Heading(open=True), statistics_in(stored)

    def tables(self, connection: Connection) -> list[str]:
        with self._errors.attribute(connection, SourceUnavailable):
            if (found := self._listings.get(key := self._key(connection, ""))) is None:
                connector = self._connections.connector(connection)
                if not hasattr(connector, "tables"):
                    raise SourceError("its connector cannot list its tables")
                found = self._listings[key] = self._connections.ask(connection, connector.tables)
        return self.fixtures.as_written(connection, list(found))

    def expire(self) -> None:
        self._generation += 1
        self._listings = {}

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
            with self._errors.attribute(table, SourceUnavailable):
                found = heading_in(self._entry_for(table, again))
        if found is None:
            hint = f'declare it as source S from {connection.name} {{ query: "…", schema: {{ … }} }};'
            raise AnalysisError(f"connection '{connection.name}' cannot tell the columns of a query", hint=hint)
        return found

    def file_heading(self, table: FileTable) -> Heading:
        key = table.replace(heading=Heading())
        read_at, heading = self._file_headings.get(key, (None, Heading()))
        with self._errors.attribute(table, SourceUnavailable), self._engine.supervisor.stoppable():
            self._engine.check_open()
            source, version = self._readers.open_file(key), None
            if isinstance(source, Dataset):
                source.refresh()
                version = source.version()
            if version is None or version != read_at:
                with self._engine.workspace() as workspace:
                    found = source.heading(workspace)
                heading = Heading(tuple(Column(name, language_type(each)) for name, each in found))
                self._file_headings[key] = version, heading
        return heading

    def list_files(self, table: Table, *, may_contact: bool) -> None:
        """Lists a source's files anew, for a plan or a run. Its scan reports a failure."""
        with suppress(AnalysisError, SourceError):
            if (dataset := self._readers.open_dataset(table)) and (may_contact or dataset.is_at_hand):
                dataset.refresh()

    def path_columns(self, table: Table) -> frozenset[str] | None:
        with suppress(AnalysisError, SourceError):
            if (dataset := self._readers.open_dataset(table)) and dataset.is_at_hand and dataset.can_prune:
                return dataset.path_columns()
        return None

    def remote(self, table: ConnectionTable) -> RemoteTable:
        found = self._remote(table)
        return found if self._engine.budgets.max_value_bytes is None else replace(found, is_sandboxed=True)

    def _remote(self, table: ConnectionTable) -> RemoteTable:
        with self._errors.attribute(table):
            dialect = self._connections.dialect(table.connection)
            path, in_order = self._locate(table)
        if table.heading.open and table.connection.kind not in BUILT_IN_KINDS:
            dialect = None  # SQL cannot ask for whole documents
        stored = self.cached_entry(table)
        dialect = dialect.for_server(stored.server) if dialect and stored else dialect
        path = stored.path if stored else path
        indexed = stored.indexed if stored else frozenset()
        if table.heading.open:
            sources = [SourceDocument(Plain.ANY, Plain.ANY, name) for name, _ in table.text_columns]
            return RemoteTable(dialect, path, ((_DOCUMENT, sources[0] if sources else Plain.ANY),), indexed=indexed)
        catalog = heading_in(stored) if stored else None
        columns: list[tuple[StoredColumn, ValueType]] = []
        gone = {}
        texts = dict(table.text_columns)
        for position, column in enumerate(table.heading.columns):
            if texts.get(column.name) == _DOCUMENT.name:
                columns.append((_DOCUMENT, SourceDocument(Plain.STRING, Plain.STRING, column.name)))
                continue
            if column.name in texts and stored and stored.columns and catalog:
                name = stored.columns[position_in_catalog(table, Column(texts[column.name], ANY), catalog)].name
                columns.append((StoredColumn(name, Plain.STRING, SOURCE_TEXT), Plain.STRING))
                continue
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
            if type_ is Plain.STRING and self._connections.claims_exact_collation(table.connection):
                found = replace(found, collation=CLAIMED_EXACT)
            columns.append((found, type_))
        # A connector that describes a query may also keep it under a name.
        raw_sql = self._connections.table_name(table) if table.is_query and not (stored and stored.path) else None
        if stored and stored.queries:
            raw_sql, in_order = stored.queries[0], in_order and (stored.queries[1], in_order[1])
        return RemoteTable(
            dialect, path, tuple(columns), raw_sql, in_order, gone, stored.round_trip if stored else None, indexed
        )

    def _locate(self, table: ConnectionTable) -> tuple[tuple[str, ...], tuple[str, tuple[StoredColumn, ...]] | None]:
        """A table's path as far as its name tells, and the query and the keys that give the order of files."""
        subject = self._subject(table)
        if isinstance(subject, str):
            return tuple(subject.split(".")), None
        query = subject.in_order
        return subject.path, (query, subject.order_keys) if query else None

    def statistics(self, table: Table) -> Statistics:
        if isinstance(table, FileTable) and not isinstance(table, HttpTable):
            with suppress(AnalysisError, SourceError):
                return Statistics(self._readers.open_file(table).row_count())
        if isinstance(table, ConnectionTable):
            if stored := self.cached_entry(table):
                return statistics_in(stored)
            if self._snapshot:
                return self._snapshot.statistics(table.connection.name, table.table) or table.statistics
        return table.statistics

    def stored_types(self, table: Table) -> Sequence[StoredType | None]:
        """The stored type of each column, as far as it is known. No server is contacted."""
        if isinstance(table, InMemoryTable):
            return cast("Sequence[StoredType | None]", table.rows.stored_types)
        if isinstance(table, FileTable) and table.format == "csv" and not table.declared:
            from_paths = self.path_columns(table) or ()
            return [None if name.lower() in from_paths else INFERRED for name in table.heading.names]
        stored = self.cached_entry(table) if isinstance(table, ConnectionTable) else None
        if isinstance(table, FileTable) and not isinstance(table, HttpTable) and not table.connection:
            with suppress(AnalysisError, SourceError):  # the scan reports it, if there is one
                source = self._readers.open_file(table)
                stored = source.describe() if isinstance(source, HasStoredTypes) else None
        return stored_types_in(stored, table.heading) if stored else ()

    def forced(self, technique: str) -> bool | None:
        return self._techniques.get(technique)

    def hide(self, text: str, tables: list[ConnectionTable]) -> str:
        for table in (each for each in tables if each.is_query):
            text = mask_passwords_of(table.table, text)
        return self._placeholders.hide(text, [table.table for table in tables])

    def capture(self, tables: Iterable[ConnectionTable], now: datetime) -> CatalogSnapshot:
        entries = {}
        for table in tables:
            if (table.connection.name, table.table) not in entries:
                self.load_catalog_entry(table, again=True)
                stored = self.cached_entry(table)
                assert stored is not None
                entry = TableEntry(table.connection.name, table.table, now, heading_in(stored), statistics_in(stored))
                entries[table.connection.name, table.table] = entry
        return CatalogSnapshot(now, tuple(entries.values()))


def _describe(connector: Connector | UserConnector, name: str | Files) -> StoredTable:
    if not isinstance(name, str):
        return cast("SparkConnector", connector).describe_files(name)
    if not isinstance(name, RawSql):
        return connector.describe(name)
    return connector.describe_query(name) if isinstance(connector, DescribesQueries) else StoredTable((), None)
