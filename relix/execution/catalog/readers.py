"""Opens the scans that are pushed to connections, and the sources that are files."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, cast

from relix.algebra.http_tables import HttpTable
from relix.algebra.symbols import FileTable, Setting, SettingMap, Table
from relix.algebra.types import STRING, TIMESTAMPTZ, with_scalars_as
from relix.execution.catalog.connections import Connections
from relix.execution.catalog.placeholders import Placeholders
from relix.execution.catalog.user_connectors import UserConnector
from relix.lowering.representation import default_physical_type
from relix.planning.plan.executable import PushedScan, TableScan
from relix_federation.core.connector import Batches
from relix_federation.core.local_tables import FileSource
from relix_federation.files.datasets.dataset import Dataset
from relix_federation.files.opening import Datasets
from relix_federation.files.rejects_file import RejectsFiles
from relix_federation.http.downloads import Downloads

if TYPE_CHECKING:
    from relix_federation.files.rejects import Rejects


class Readers:
    def __init__(self, connections: Connections, placeholders: Placeholders) -> None:
        self._connections = connections
        self._placeholders = placeholders
        self.is_sandboxed = False
        self.downloads = Downloads()
        self.datasets = Datasets(placeholders.values)
        self._rejects_files = RejectsFiles()

    def open_scan(self, scan: PushedScan) -> Batches:
        connector = self._connections.connector(scan.connection)
        if not isinstance(connector, UserConnector):
            if scan.has_few_rows and (open_small := getattr(connector, "open_small_query", None)):
                return cast("Batches", open_small(scan.native, scan.types))
            return connector.open_query(scan.native, scan.types)
        if not isinstance(scan, TableScan):
            return connector.read_query(scan.native, scan.columns, scan.types)
        (table,) = scan.tables
        wanted = dict(zip(scan.positions or (), scan.types, strict=False))
        return connector.read_table(self._connections.table_name(table), table.heading, wanted, scan.most_rows)

    def open_file(self, table: FileTable) -> FileSource:
        owner = f"source '{table.name}'"
        options = {key: self._fill(value, owner) for key, value in table.options if not isinstance(table, HttpTable)}
        declared = [
            (column.name, default_physical_type(with_scalars_as(column.sized or column.type, TIMESTAMPTZ, STRING)))
            for column in (table.heading.columns if table.declared else ())
        ]
        heading = declared or None
        path, base_dir = self._placeholders.fill(table.path, owner), Path(table.base_dir)
        if isinstance(table, HttpTable):
            from relix.execution.catalog.http_requests import request_of
            from relix_federation.http.source import HttpSource

            return HttpSource(request_of(table, self._placeholders, self.is_sandboxed), heading)
        if table.connection:
            from relix_federation.file_connections import open_connection_table

            written = {key: str(value) for key, value in table.connection.options}
            filled = dict(self._connections.address(table.connection)[1])
            rejects = self._rejects_of(table, filled)
            return open_connection_table(
                table.format, filled, written, path, heading, base_dir, self.downloads, rejects
            )
        return self.datasets.open(table.format, path, base_dir, options, heading, self._rejects_of(table, options))

    def open_dataset(self, table: Table) -> Dataset | None:
        """The dataset of a source that names files or a lake's table. Nothing is read yet."""
        has_path = isinstance(table, FileTable) and not isinstance(table, HttpTable) and not table.connection
        return cast(Dataset, self.open_file(cast(FileTable, table))) if has_path else None

    def _fill(self, value: Setting, owner: str) -> object:
        if isinstance(value, SettingMap):
            return {key: self._fill(each, owner) for key, each, _ in value.entries}
        return self._placeholders.fill(value, owner) if isinstance(value, str) else value

    def _rejects_of(self, table: FileTable, options: Mapping[str, object]) -> Rejects | None:
        if options.keys().isdisjoint(("rejects", "max_rejects")):
            return None
        from relix.execution.catalog.rejects import rejects_of

        return rejects_of(table, options, self._rejects_files)
