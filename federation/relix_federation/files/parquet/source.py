"""Parquet files, united by the names of their columns and of their structs' fields."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from itertools import chain, groupby
from pathlib import Path

import duckdb
import pyarrow as pa
from sqlglot import exp

from relix_dialects.duckdb.templates import cast_to, column, select, union_all
from relix_dialects.stored import StoredColumn, StoredTable
from relix_dialects.templates import fill
from relix_dialects.types import MAX_DIGITS, ListOf, Plain, StructOf, ValueType, exact
from relix_federation.core.arrow.stored_types import declared_as, describe_arrow_type
from relix_federation.core.errors import SourceError
from relix_federation.core.local_tables import FILE_NUMBER, POSITION, Declared, LocalTable, Workspace
from relix_federation.decoding.common_types import common_type, widen
from relix_federation.decoding.conversions import default_type
from relix_federation.decoding.failures import is_unexplained, source_error, source_errors
from relix_federation.files.parquet.checksums import check_pages
from relix_federation.files.parquet.file_group import FileGroup, parquet_call
from relix_federation.files.parquet.footers import DamagedFile, Footer, FooterReader
from relix_federation.files.paths import file_errors
from relix_federation.files.source_files import DataFile, SourceFiles
from relix_federation.files.stores.objects import RemoteObject, open_objects
from relix_federation.files.stores.store import ObjectStore, map_concurrently
from relix_federation.files.versions import record_versions


class ParquetSource:
    """`heading` is the declared one, each of whose columns some file must have. `store` holds the files, if remote."""

    def __init__(self, files: SourceFiles, heading: Declared | None, store: ObjectStore | None = None) -> None:
        self._files = files
        self._heading = heading
        self._store = store
        self._footers = FooterReader(store)
        self._objects: list[RemoteObject] = []
        self._groups: list[FileGroup] = []

    def _read_footers(self) -> list[tuple[DataFile, Footer]]:
        """A damaged file in a partition fails only the queries that do not prune it."""
        return self._footers.read_all(self._files.files, skip_damaged=bool(self._files.optional))

    def heading(self, workspace: Workspace) -> Declared:
        firsts: dict[int, tuple[DataFile, Footer]] = {}
        for file, footer in self._read_footers():
            firsts.setdefault(id(footer.schema), (file, footer))
        seen: list[pa.Schema] = []
        united: ValueType = Plain.NULL
        for file, footer in firsts.values():
            if footer.schema not in seen:
                seen.append(footer.schema)
                with self._naming_objects(), source_errors(f"{self._files}: "):
                    group = FileGroup(workspace, [file], self._paths_of(workspace, [file]), footer, 0)
                    own = file.read_once("heading", group.heading)
                untyped = {each.name for each in footer.schema if pa.types.is_null(each.type)}
                united = _unite(
                    united, StructOf(tuple((name, Plain.NULL if name in untyped else t) for name, t in own))
                )
        assert isinstance(united, StructOf)
        return [(name, Plain.ANY if type_ is Plain.NULL else type_) for name, type_ in united.fields]

    def describe(self) -> StoredTable:
        return describe_footers(footer for _, footer in self._read_footers())

    @property
    def opened_footers(self) -> list[Footer]:
        """One for each run of like files that `open` was given."""
        return [each.footer for each in self._groups]

    def partition_types(self) -> Mapping[str, pa.DataType]:
        """The types that the newest of our writes recorded for the partition columns, by name in lower case."""
        written = (footer for _, footer in reversed(self._read_footers()) if footer.partition_schema)
        return next(map(Footer.partition_types, written), {})

    def row_count(self) -> int | None:
        with suppress(SourceError):
            return sum(footer.rows for _, footer in self._read_footers())
        return None

    def open(self, workspace: Workspace, columns: Declared | None, *, profile: bool) -> LocalTable:
        columns = self.heading(workspace) if columns is None else columns
        with self._naming_objects(), source_errors(f"{self._files}: "):
            self._groups = groups = self._group_files(workspace)
            self._check_declared_names()
            workspace.note_row_bytes(max((each.footer.row_bytes for each in groups), default=0))
            places = [[_index_of(group.schema, name) for name, _ in columns] for group in groups]
            found = []
            for group, indexes in zip(groups, places, strict=True):
                for file in group.files if self._store is None else ():
                    check_pages(file, [group.schema.names[at] for at in indexes if at is not None])
                pairs = zip(indexes, columns, strict=True)
                found.append([None if at is None else group.read(at, declared) for at, (_, declared) in pairs])
        types = [
            self._column_type(name, declared, [cell[0] for row in found if (cell := row[i])])
            for i, (name, declared) in enumerate(columns)
        ]
        positioned = len(groups) == 1 and groups[0].has_positions
        queries = []
        for group, row in zip(groups, found, strict=True):
            cells = (cell or (Plain.NULL, cast_to(exp.Null(), Plain.NULL)) for cell in row)
            results = {f"c{i}": widen(value, own, types[i]) for i, (own, value) in enumerate(cells)}
            if positioned:
                results[POSITION] = group.position()
            if self._files.numbered:
                results[FILE_NUMBER] = group.file_number()
            queries.append(select(results, group.scan))
        if not queries:
            nulls = {f"c{i}": cast_to(exp.Null(), type_) for i, type_ in enumerate(types)}
            queries.append(select({**nulls, FILE_NUMBER: column("range")}, fill("range(0)")))
        return LocalTable(union_all(queries), tuple(name for name, _ in columns), tuple(types), positioned=positioned)

    def _paths_of(self, workspace: Workspace, files: Sequence[DataFile]) -> Sequence[Path | str]:
        if self._store is None:
            return [each.path for each in files]
        from relix_federation.files.stores.duckdb_file_system import register_file_system

        register_file_system(workspace.connection)
        self._objects = open_objects(workspace, self._store, [each.name for each in files])
        return [each.alias for each in self._objects]

    def _group_files(self, workspace: Workspace) -> list[FileGroup]:
        """The footers are those of the files as they are now, since the scan takes their columns by position."""
        paths = self._paths_of(workspace, self._files.files)
        if self._store is None:
            record_versions(each for each in paths if isinstance(each, Path))
            files = list(map(_current_version, self._files.files))
            footers = list(map(self._footers.read, files))
        else:
            files = [DataFile(each.name, None, False) for each in self._files.files]
            footers = map_concurrently(lambda pair: self._footers.read(*pair), zip(files, self._objects, strict=True))
        groups = []
        for _, alike in groupby(range(len(files)), lambda at: (footers[at].schema, footers[at].int96_paths)):
            first, *others = alike
            end = first + 1 + len(others)
            group = FileGroup(workspace, files[first:end], paths[first:end], footers[first], first)
            if group.has_positions or not self._files.numbered:
                groups.append(group)
            else:
                # A column has the name under which DuckDB tells a row's file.
                groups += (
                    replace(group, files=[files[n]], paths=[paths[n]], first_number=n) for n in range(first, end)
                )
        return groups

    def _check_declared_names(self) -> None:
        """Refuses a declared column that no file has, which is likely to be misspelt."""
        missing, schemas = [name for name, _ in self._heading or ()], [each.schema for each in self._groups]
        # A column that was added is in the last files, and one that was dropped in the first.
        pruned = [*self._files.pruned[-1:], *self._files.pruned[:-1]] if schemas else []
        others = (footer.schema for file in pruned for footer in self._footer_unless_damaged(file))
        for schema in chain(schemas, others):
            if not (missing := [name for name in missing if _index_of(schema, name) is None]):
                return
        if schemas:
            close = difflib.get_close_matches(missing[0], schemas[0].names, 1)
            hint = f"did you mean '{close[0]}'?" if close else f"it has {', '.join(schemas[0].names)}"
            raise SourceError(f"{self._files} has no column '{missing[0]}'; {hint}")

    def _footer_unless_damaged(self, file: DataFile) -> list[Footer]:
        with suppress(DamagedFile):
            return [self._footers.read(file)]
        return []

    @cached_property
    def _pruned_schemas(self) -> list[pa.Schema]:
        """Those of the pruned files, if the heading was inferred from them."""
        known = (each for each in self._files.pruned if self._heading is None and each.knows("footer"))
        return _distinct_schemas(footer for file in known for footer in self._footer_unless_damaged(file))

    def _column_type(self, name: str, declared: ValueType, read: Sequence[ValueType]) -> ValueType:
        """A column's type. Pruning does not change whether numbers are exact, nor their scale."""
        types = list(read)
        if declared is Plain.NUMBER and name.lower() not in self._files.optional:
            stored = (s.field(at).type for s in self._pruned_schemas if (at := _index_of(s, name)) is not None)
            types += filter(None, map(_narrowest_number, stored))
        if not types and name.lower() not in self._files.optional:
            return default_type(declared)
        return common_type(types, f"{self._files}: the column {name}")

    @contextmanager
    def _naming_objects(self) -> Iterator[None]:
        """Raises what a request failed with, in place of DuckDB's report of it; and names objects by their URLs."""
        try:
            yield
        except SourceError as error:
            for each in self._objects:
                if each.failure:
                    raise each.failure from None
                error.args = (str(error).replace(each.alias, each.url),)
            raise

    def diagnose(self, workspace: Workspace, error: duckdb.Error) -> None:
        """Finds out whether a local file's pages are damaged, by reading them all."""
        if any(each.failure or each.alias in str(error) for each in self._objects):
            with self._naming_objects():
                raise source_error(error)
        if self._store or not is_unexplained(error) or isinstance(error, duckdb.ConversionException):
            return
        for file in self._files.paths:
            try:
                scan = parquet_call([file])
                workspace.run(fill("SELECT max(hash(t)) FROM (SELECT * FROM $scan) AS t", scan=scan)).fetchall()
            except duckdb.Error as again:
                if type(again) is type(error):
                    raise source_error(again, f"{file} cannot be read: ") from again


def describe_footers(footers: Iterable[Footer]) -> StoredTable:
    """The columns that have one type in all these files."""
    types: dict[str, set[tuple[str, pa.DataType]]] = {}
    for schema in _distinct_schemas(footers):
        for each in schema:
            types.setdefault(each.name.lower(), set()).add((each.name, each.type))
    common = (found.pop() for found in types.values() if len(found) == 1)
    columns = (StoredColumn(name, declared_as(t), stored_type=describe_arrow_type(t)) for name, t in common)
    return StoredTable((), tuple(columns))


def _current_version(file: DataFile) -> DataFile:
    with file_errors(file.name):
        now = DataFile.of_path(str(file.local), file.partition)
    return file if file.is_stable and file.version == now.version else replace(now, name=file.name)


def _distinct_schemas(footers: Iterable[Footer]) -> list[pa.Schema]:
    return list({id(each.schema): each.schema for each in footers}.values())


def _index_of(schema: pa.Schema, name: str) -> int | None:
    """A column's place, by its name as it is or in another case."""
    names: list[str] = schema.names
    if name in names:
        return names.index(name)
    return next((at for at, other in enumerate(names) if other.lower() == name.lower()), None)


def _narrowest_number(type_: pa.DataType) -> ValueType | None:
    if pa.types.is_floating(type_):
        return Plain.FLOAT
    if pa.types.is_decimal(type_) and type_.precision <= MAX_DIGITS:
        return exact(type_.precision - type_.scale, type_.scale)
    return exact(1) if pa.types.is_integer(type_) else None


def _unite(first: ValueType, later: ValueType) -> ValueType:
    """The declared type of a column of two files. Where they differ in kind, the later one's values are converted."""
    match first, later:
        case Plain.NULL, _:
            return later
        case Plain.DATE, Plain.TIMESTAMP:
            return later
        case ListOf(a), ListOf(b):
            return ListOf(_unite(a, b))
        case StructOf(own), StructOf(others):
            exact_names, folded = dict(others), {name.lower(): type_ for name, type_ in others}
            known = {name.lower() for name, _ in own}
            united = [(n, _unite(t, exact_names.get(n) or folded.get(n.lower(), t))) for n, t in own]
            return StructOf((*united, *(each for each in others if each[0].lower() not in known)))
    return first
