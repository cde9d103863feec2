"""A workbook source."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial

import duckdb
import pyarrow as pa

from relix_dialects.duckdb.templates import column, select
from relix_federation.core.errors import SourceError
from relix_federation.core.local_tables import FILE_NUMBER, POSITION, Declared, LocalTable, Workspace
from relix_federation.decoding.failures import source_errors
from relix_federation.files.csv.options import CsvOptions
from relix_federation.files.paths import file_errors
from relix_federation.files.source_files import SourceFiles
from relix_federation.files.workbooks.columns import SheetColumn, store_arrow
from relix_federation.files.workbooks.tables import SheetTable, read_table

_UNITE = "to read NULL where a file lacks a column, say union_by_name: true"


class WorkbookSource:
    def __init__(self, files: SourceFiles, options: Mapping[str, object], heading: Declared | None) -> None:
        self._files = files
        self._given = options
        self._heading = heading

    def heading(self, workspace: Workspace) -> Declared:
        options = CsvOptions.read(self._given)
        tables = list(self._read_tables(workspace, options).values())
        if not tables:
            raise SourceError(f"{self._files}: the sheet is empty, so it names no columns; choose another with sheet")
        found: dict[str, SheetColumn] = {}
        for table in tables:
            _check_distinct(table, table.names)
            for index, given in enumerate(table.names):
                each = SheetColumn(workspace, tables, table.name_at(index), options)
                if given or not (options.columns or each.is_empty):
                    found.setdefault(each.name.casefold(), each)
        self._check_columns(tables, [each.name for each in found.values()], options)
        with source_errors(f"{self._files}: "):
            heading = [(each.name, each.infer_type()) for each in found.values()]
        for table in tables if options.footer is None else ():
            table.check_sums()
        return heading

    def row_count(self) -> int | None:
        return None

    def open(self, workspace: Workspace, columns: Declared | None, *, profile: bool) -> LocalTable:
        if columns is None:
            columns = self._heading or self.heading(workspace)
        options = CsvOptions.read(self._given)
        numbered = self._read_tables(workspace, options)
        tables = list(numbered.values())
        absent = {name for name in self._files.optional if any(each.index_of(name) is None for each in tables)}
        columns = [each for each in columns if each[0].lower() not in absent]
        names = tuple(name for name, _ in columns)
        self._check_columns(tables, names, options)
        numbers = [pa.repeat(number, len(table.row_numbers)) for number, table in numbered.items()]
        with source_errors(f"{self._files}: "):
            typed = [SheetColumn(workspace, tables, name, options).read_as(type_) for name, type_ in columns]
            arrays = {f"c{i}": each.values for i, each in enumerate(typed)}
            stored = store_arrow(workspace, pa.table({**arrays, FILE_NUMBER: pa.chunked_array(numbers, pa.int64())}))
        results = {f"c{i}": each.decoder.read(column(f"c{i}")) for i, each in enumerate(typed)}
        query = select({**results, POSITION: column("rowid"), FILE_NUMBER: column(FILE_NUMBER)}, stored)
        return LocalTable(query, names, tuple(each.decoder.type for each in typed), positioned=True)

    def diagnose(self, workspace: Workspace, error: duckdb.Error) -> None:
        """`open` has checked every cell that is read."""

    def _read_tables(self, workspace: Workspace, options: CsvOptions) -> dict[int, SheetTable]:
        """The table of each file whose sheet is not empty, by the file's number."""
        sheet = self._given.get("sheet")
        assert isinstance(sheet, str | int | None)
        declared = tuple(name for name, _ in self._heading) if self._heading else None
        key, tables = ("sheet", sheet, options, declared), {}
        for number, file in enumerate(self._files.files):
            read = partial(read_table, file.path, file.name, sheet, options, declared)
            # Analysis reads the sheet for its heading, and the run finds it still there.
            with file_errors(file.path):
                table = workspace.once((file.name, *key), partial(file.read_once_for_content, key, read))
            if table:
                tables[number] = table
        return tables

    def _check_columns(self, tables: Sequence[SheetTable], names: Sequence[str], options: CsvOptions) -> None:
        for table in tables:
            _check_distinct(table, names)
        for name in names:
            lacking = [table.place for table in tables if table.index_of(name) is None]
            if lacking and len(lacking) == len(tables) and not (options.union_by_name and self._files.pruned):
                raise SourceError(f"{lacking[0]} has no column '{name}'")
            if lacking and not options.union_by_name:
                raise SourceError(f"{lacking[0]} has no column '{name}'; {_UNITE}")


def _check_distinct(table: SheetTable, wanted: Sequence[str]) -> None:
    counts = Counter(name.casefold() for name in table.names)
    if twice := next((name for name in wanted if name and counts[name.casefold()] > 1), None):
        raise SourceError(f"{table.place} has two columns called '{twice}'; name them all with columns: [a, b, …]")
