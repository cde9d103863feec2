"""One scan of neighbouring Parquet files that have the same schema."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypeVar, cast

import duckdb
import pyarrow as pa
from sqlglot import exp

from relix_dialects.duckdb.nanoseconds import has_nanoseconds
from relix_dialects.duckdb.templates import column, file_number, reader_call, select
from relix_dialects.portable import Expr, identifier
from relix_dialects.sql import function
from relix_dialects.templates import fill
from relix_dialects.types import Exact, Plain, ValueType
from relix_federation.core.local_tables import Declared, Workspace
from relix_federation.decoding.conversions import build_decoder, default_type
from relix_federation.decoding.decoders import Decoder, failing_decoder
from relix_federation.decoding.duckdb_types import UnsupportedType, as_declared, column_decoder, number_cast
from relix_federation.decoding.utf8 import utf8_decoder
from relix_federation.files.parquet.footers import Footer
from relix_federation.files.source_files import DataFile

T = TypeVar("T")

_MANY_FILES, _FEW_ROWS = 100, 10_000
_IN_DATE_RANGE = re.compile(r"\d{4}-\d\d-\d\d(?: [\d:.+]+)?")


def parquet_call(files: Sequence[Path | str], **options: str) -> Expr:
    # Statistics leave NaN out, so a filter would skip row groups that hold one.
    return reader_call("read_parquet", files, can_have_nan=True, **options)


@dataclass
class FileGroup:
    """The scan calls the columns s0, s1, …"""

    workspace: Workspace
    files: Sequence[DataFile]
    paths: Sequence[Path | str]  # at which DuckDB finds them
    footer: Footer  # the first one's
    first_number: int

    @property
    def schema(self) -> pa.Schema:
        return self.footer.schema

    def _read_once(self, fact: str, read: Callable[[], T]) -> T:
        """A fact about these files, kept for as long as they stay unchanged and are read together."""
        known: dict[str, tuple[Sequence[DataFile], object]] = self.files[0].read_once("group", dict)
        files, found = known.get(fact, ((), None))
        if files != self.files:
            known[fact] = self.files, (found := read())
        return cast(T, found)

    @cached_property
    def scan(self) -> exp.Table:
        names = [identifier(f"s{i}") for i in range(len(self.schema))]
        return exp.Table(this=self._call(self.paths), alias=exp.TableAlias(this=identifier("file"), columns=names))

    def _call(self, paths: Sequence[Path | str]) -> Expr:
        """INT96 spans all years in nanoseconds, and no type of ours does. So it is read in them if a value has some."""
        return parquet_call(paths, **({"int96_as": "timestamp_ns"} if self._has_int96_nanoseconds else {}))

    @cached_property
    def _has_int96_nanoseconds(self) -> bool:
        def read() -> bool:
            paths = self.footer.int96_paths
            names = [name for name in self.schema.names if any(f"{path}.".startswith(f"{name}.") for path in paths)]
            if not names:
                return False
            text = fill("CAST($values AS VARCHAR)", values=function("row", *map(column, names)))
            scan = parquet_call(self.paths, int96_as="struct")
            query = fill("SELECT 1 FROM $scan WHERE $fine LIMIT 1", scan=scan, fine=has_nanoseconds(text))
            return bool(self.workspace.run(query).fetchall())

        return self._read_once("int96", read)

    @property
    def has_positions(self) -> bool:
        return not {"file_index", "file_row_number"} & {name.lower() for name in self.schema.names}

    def position(self) -> Expr:
        if len(self.files) == 1:
            return column("file_row_number")
        return fill("CAST(file_index AS BIGINT) * $most + file_row_number", most=2**40)

    def file_number(self) -> Expr:
        if len(self.files) == 1:
            return fill("CAST($number AS BIGINT)", number=self.first_number)
        return file_number(range(self.first_number, self.first_number + len(self.files)))

    def heading(self) -> Declared:
        heading = []
        for index, name in enumerate(self.schema.names):
            try:
                heading.append((name, as_declared(self._build_decoder(index, bounds=None).type)))
            except UnsupportedType:
                heading.append((name, Plain.ANY))
        return heading

    def read(self, index: int, declared: ValueType) -> tuple[ValueType, Expr]:
        label, stored = self._label(index), column(f"s{index}")
        arrow = self.schema.field(index).type
        narrows = pa.types.is_integer(arrow) and not self.workspace.needs_stable_types
        bounds = self._bounds.get(self.schema.names[index]) if narrows or pa.types.is_temporal(arrow) else None
        try:
            decoder = self._build_decoder(index, bounds)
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
        if bounds and pa.types.is_integer(arrow):
            digits = max(len(bound.lstrip("-")) for bound in bounds)
            return number_cast(Exact(digits, integer=all(int(bound) < 2**63 for bound in bounds)))
        in_range = bounds is not None and all(map(_IN_DATE_RANGE.fullmatch, bounds))
        return column_decoder(self._native_types[index], arrow, self._label(index), in_range=in_range)

    @cached_property
    def _native_types(self) -> list[duckdb.sqltypes.DuckDBPyType]:
        def read() -> list[duckdb.sqltypes.DuckDBPyType]:
            result = self.workspace.run(fill("SELECT * FROM $scan LIMIT 0", scan=self._call(self.paths[:1])))
            return [entry[1] for entry in result.description]

        return self._read_once("types", read)

    @cached_property
    def _bounds(self) -> dict[str, list[str]]:
        """None are read of many small files, where that would cost as much as their rows."""
        if len(self.files) > _MANY_FILES and self.footer.rows < _FEW_ROWS:
            return {}
        return self._read_once("bounds", self._read_bounds)

    def _read_bounds(self) -> dict[str, list[str]]:
        """The least and the greatest value of every row group, as text, for the columns where all are known."""
        query = fill(
            """SELECT path_in_schema, list_distinct(flatten(list([stats_min_value, stats_max_value])))
               FROM parquet_metadata($files) GROUP BY path_in_schema
               HAVING count(DISTINCT column_id) = 1 AND bool_and(COALESCE(stats_null_count = num_values, FALSE)
                   OR (stats_min_value IS NOT NULL AND stats_max_value IS NOT NULL))""",
            files=parquet_call(self.paths).expressions[0],
        )
        return dict(self.workspace.run(query).fetchall())
