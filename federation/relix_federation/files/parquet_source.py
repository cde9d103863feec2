"""Parquet files."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from pathlib import Path

import duckdb
import pyarrow as pa
from sqlglot import exp

from relix_dialects.duckdb.nanoseconds import add_nanoseconds, has_nanoseconds
from relix_dialects.duckdb.templates import cast_to, column, reader_call, select, union_all
from relix_dialects.portable import Expr, identifier
from relix_dialects.sql import function
from relix_dialects.stored import StoredColumn, StoredTable
from relix_dialects.templates import fill
from relix_dialects.types import IN_MICROSECONDS, MAX_DIGITS, Exact, Plain, ValueType, exact, kind_of
from relix_federation.core.errors import SourceError
from relix_federation.core.local_tables import POSITION, Declared, LocalTable, Workspace
from relix_federation.core.stored_types import declared_as, describe_arrow_type
from relix_federation.decoding.conversions import build_decoder, default_type
from relix_federation.decoding.decoders import Decoder, failing_decoder
from relix_federation.decoding.duckdb_types import UnsupportedType, as_declared, column_decoder, number_cast
from relix_federation.decoding.failures import is_unexplained, source_error, source_errors
from relix_federation.decoding.scalars import too_wide_message
from relix_federation.decoding.utf8 import utf8_decoder
from relix_federation.files.parquet_checksums import check_pages
from relix_federation.files.partitions import check_partitions, partition_folders
from relix_federation.files.paths import file_errors, find_files, read_cached

_IN_DATE_RANGE = re.compile(r"\d{4}-\d\d-\d\d(?: [\d:.+]+)?")


class ParquetSource:
    def __init__(self, path: Path, heading: Declared | None) -> None:
        self._path = path
        self._heading = heading

    def heading(self, workspace: Workspace) -> Declared:
        with source_errors(f"{self._path}: "):
            first, *others = find_files(self._path)
            check_partitions(partition_folders(self._path, [first, *others]), schema_of(first).names)
            known = {tuple(map(str.lower, path)) for path in _field_paths(schema_of(first))}
            untyped = {each.name.lower() for each in schema_of(first) if pa.types.is_null(each.type)}
            for file in others:
                for path in _field_paths(schema_of(file)):
                    if tuple(map(str.lower, path)) not in known and path[0].lower() not in untyped:
                        raise SourceError(
                            f"{file} has a {'field' if path[1:] else 'column'} '{'.'.join(path)}' that {first} lacks; "
                            f"declare a schema that names the {'fields' if path[1:] else 'columns'} to read"
                        )
            return _FileGroup(workspace, [first], schema_of(first)).heading()

    def describe(self) -> StoredTable:
        first, *others = map(schema_of, find_files(self._path))
        common = set.intersection(*({(each.name, each.type) for each in schema} for schema in (first, *others)))
        columns = [
            StoredColumn(each.name, declared_as(each.type), stored_type=describe_arrow_type(each.type))
            for each in first
            if (each.name, each.type) in common
        ]
        return StoredTable((), tuple(columns))

    def row_count(self) -> int | None:
        try:
            return sum(_read_footer(file)[1] for file in find_files(self._path))
        except SourceError:
            return None

    def open(self, workspace: Workspace, columns: Declared | None, *, profile: bool) -> LocalTable:
        columns = self.heading(workspace) if columns is None else columns
        with source_errors(f"{self._path}: "):
            alike = groupby(find_files(self._path), schema_of)
            runs = [_FileGroup(workspace, list(files), schema) for schema, files in alike]
            for run in runs:
                for name, _ in self._heading or ():
                    run.index_of(name)
                stored = [run.schema.names[run.index_of(name)] for name, _ in columns]
                for file in run.files:
                    check_pages(file, stored)
            found = [[run.read(name, declared) for name, declared in columns] for run in runs]
        names = tuple(name for name, _ in columns)
        types = tuple(
            _common_type([row[i][0] for row in found], f"{self._path}: the column {name}")
            for i, name in enumerate(names)
        )
        positioned = len(runs) == 1 and runs[0].has_positions
        queries = []
        for run, row in zip(runs, found, strict=True):
            results = {f"c{i}": _widen(value, own, types[i]) for i, (own, value) in enumerate(row)}
            if positioned:
                results[POSITION] = run.position()
            queries.append(select(results, run.scan))
        return LocalTable(union_all(queries), names, types, positioned=positioned)

    def diagnose(self, workspace: Workspace, error: duckdb.Error) -> None:
        """Finds out whether a file's pages are damaged, by reading them all."""
        if not is_unexplained(error) or isinstance(error, duckdb.ConversionException):
            return
        for file in find_files(self._path):
            try:
                workspace.run(
                    fill("SELECT max(hash(t)) FROM (SELECT * FROM $scan) AS t", scan=_reader([file]))
                ).fetchall()
            except duckdb.Error as again:
                if type(again) is type(error):
                    raise source_error(again, f"{file} cannot be read: ") from again


def _read_metadata(file: Path) -> pa.parquet.FileMetaData:
    import pyarrow.parquet

    with file_errors(file), file.open("rb") as stream:
        try:
            return pyarrow.parquet.read_metadata(stream)
        except (pa.ArrowException, OSError) as error:
            raise SourceError(f"{file} is not a Parquet file, or is damaged: {error}") from error


def _read_footer(file: Path) -> tuple[pa.Schema, int]:
    def read() -> tuple[pa.Schema, int]:
        metadata = _read_metadata(file)
        return metadata.schema.to_arrow_schema(), metadata.num_rows

    return read_cached("footer", [file], read)


def schema_of(file: Path) -> pa.Schema:
    return _read_footer(file)[0]


def _field_paths(schema: pa.Schema) -> Iterator[tuple[str, ...]]:
    """The names that lead to each column, and to each field of a struct, in arrays too. A map is read as it is."""
    pending: list[tuple[tuple[str, ...], pa.DataType]] = [((each.name,), each.type) for each in schema]
    for path, type_ in pending:
        yield path
        if pa.types.is_struct(type_):
            pending += [((*path, each.name), each.type) for each in type_]
        elif type_.num_fields and not pa.types.is_map(type_):
            pending.append((path, type_.field(0).type))


def _reader(files: Sequence[Path], **options: str) -> Expr:
    # Statistics leave NaN out, so a filter would skip row groups that hold one.
    return reader_call("read_parquet", files, can_have_nan=True, **options)


@dataclass
class _FileGroup:
    """Neighbouring files with the same schema, which one scan reads. It calls their columns s0, s1, …"""

    workspace: Workspace
    files: Sequence[Path]
    schema: pa.Schema

    @cached_property
    def scan(self) -> exp.Table:
        names = [identifier(f"s{i}") for i in range(len(self.schema))]
        return exp.Table(this=self._reader, alias=exp.TableAlias(this=identifier("file"), columns=names))

    @cached_property
    def _reader(self) -> Expr:
        """INT96 spans all years in nanoseconds, and no type of ours does. So it is read in them if a value has some."""
        return _reader(self.files, int96_as="timestamp_ns") if self._has_int96_nanoseconds else _reader(self.files)

    @cached_property
    def _has_int96_nanoseconds(self) -> bool:
        def read() -> bool:
            leaves = _read_metadata(self.files[0]).schema
            paths = [leaves.column(i).path for i in range(len(leaves)) if leaves.column(i).physical_type == "INT96"]
            names = [name for name in self.schema.names if any(f"{path}.".startswith(f"{name}.") for path in paths)]
            if not names:
                return False
            text = fill("CAST($values AS VARCHAR)", values=function("row", *map(column, names)))
            scan = _reader(self.files, int96_as="struct")
            query = fill("SELECT 1 FROM $scan WHERE $fine LIMIT 1", scan=scan, fine=has_nanoseconds(text))
            return bool(self.workspace.run(query).fetchall())

        return read_cached("int96", self.files, read)

    @property
    def has_positions(self) -> bool:
        return not {"file_index", "file_row_number"} & {name.lower() for name in self.schema.names}

    def position(self) -> Expr:
        if len(self.files) == 1:
            return column("file_row_number")
        return fill("CAST(file_index AS BIGINT) * $most + file_row_number", most=2**40)

    def heading(self) -> Declared:
        heading = []
        for index, name in enumerate(self.schema.names):
            try:
                heading.append((name, as_declared(self._build_decoder(index, bounds=None).type)))
            except UnsupportedType:
                heading.append((name, Plain.ANY))
        return heading

    def index_of(self, name: str) -> int:
        names: list[str] = self.schema.names
        if name in names:
            return names.index(name)
        folded = [other.lower() for other in names]
        if name.lower() in folded:
            return folded.index(name.lower())
        close = difflib.get_close_matches(name, names, 1)
        hint = f"did you mean '{close[0]}'?" if close else f"it has {', '.join(names)}"
        raise SourceError(f"{self.files[0]} has no column '{name}'; {hint}")

    def read(self, name: str, declared: ValueType) -> tuple[ValueType, Expr]:
        index = self.index_of(name)
        label, stored = self._label(index), column(f"s{index}")
        try:
            decoder = self._build_decoder(index, self._bounds.get(self.schema.names[index]))
        except UnsupportedType as reason:
            refused = failing_decoder(f"{label} holds {reason}, which Relix cannot read", default_type(declared))
            return refused.type, refused.read(stored)
        if as_text := utf8_decoder(decoder.type, declared, label):
            decoder = as_text.after(decoder.read)
        values = select({"v": decoder.read(stored)}, self.scan)
        converted = build_decoder(self.workspace, values, decoder.type, declared, label)
        return converted.type, converted.read(decoder.read(stored))

    def _label(self, index: int) -> str:
        return f"{self.files[0]}{' or a file after it' * (len(self.files) > 1)}: the column {self.schema.names[index]}"

    def _build_decoder(self, index: int, bounds: list[str] | None) -> Decoder:
        arrow = self.schema.field(index).type
        if bounds and pa.types.is_integer(arrow) and not self.workspace.needs_stable_types:
            digits = max(len(bound.lstrip("-")) for bound in bounds)
            return number_cast(Exact(digits, integer=all(int(bound) < 2**63 for bound in bounds)))
        in_range = bounds is not None and all(map(_IN_DATE_RANGE.fullmatch, bounds))
        return column_decoder(self._native_types[index], arrow, self._label(index), in_range=in_range)

    @cached_property
    def _native_types(self) -> list[duckdb.sqltypes.DuckDBPyType]:
        def read() -> list[duckdb.sqltypes.DuckDBPyType]:
            result = self.workspace.run(fill("SELECT * FROM $scan LIMIT 0", scan=self._reader))
            return [entry[1] for entry in result.description]

        return read_cached("types", self.files, read)

    @cached_property
    def _bounds(self) -> dict[str, list[str]]:
        return read_cached("bounds", self.files, self._read_bounds)

    def _read_bounds(self) -> dict[str, list[str]]:
        """The least and the greatest value of every row group, as text, for the columns where all are known."""
        query = fill(
            """SELECT path_in_schema, list_distinct(flatten(list([stats_min_value, stats_max_value])))
               FROM parquet_metadata($files) GROUP BY path_in_schema
               HAVING count(DISTINCT column_id) = 1 AND bool_and(COALESCE(stats_null_count = num_values, FALSE)
                   OR (stats_min_value IS NOT NULL AND stats_max_value IS NOT NULL))""",
            files=_reader(self.files).expressions[0],
        )
        return dict(self.workspace.run(query).fetchall())


def _common_type(types: Sequence[ValueType], label: str) -> ValueType:
    """The type that holds one column of several files."""
    distinct = set(types) - {Plain.NULL}
    if len(distinct) <= 1:
        return distinct.pop() if distinct else Plain.NULL
    if fine := [each for each in distinct if distinct == {each, IN_MICROSECONDS.get(each)}]:
        return fine[0]
    if {kind_of(type_) for type_ in distinct} != {"number"}:
        raise SourceError(f"{label} does not have the same type in all the files")
    numbers = [type_ for type_ in distinct if isinstance(type_, Exact)]
    if len(numbers) < len(distinct):
        return Plain.FLOAT
    whole, scale = max(type_.whole for type_ in numbers), max(type_.scale for type_ in numbers)
    if whole + scale > MAX_DIGITS:
        raise SourceError(too_wide_message(label, whole, scale))
    return Exact(whole, integer=True) if all(type_.integer for type_ in numbers) else exact(whole, scale)


def _widen(value: Expr, own: ValueType, common: ValueType) -> Expr:
    if own == common:
        return value
    if own is Plain.TIMESTAMP:
        return add_nanoseconds(value, 0, common)
    return cast_to(exp.Null() if own is Plain.NULL else value, common)
