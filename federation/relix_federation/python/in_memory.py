"""In-memory Arrow tables, which DuckDB scans in place."""

from __future__ import annotations

from collections.abc import Sequence

import pyarrow as pa
from sqlglot import exp

from relix_dialects.duckdb.templates import column, select
from relix_dialects.portable import Expr, identifier
from relix_dialects.stored import StoredType
from relix_dialects.templates import fill
from relix_dialects.types import MAX_DIGITS, Plain, ValueType
from relix_federation.core.errors import SourceError
from relix_federation.core.local_tables import LocalTable, Workspace
from relix_federation.decoding.conversions import build_decoder
from relix_federation.decoding.decoders import Decoder, failing_decoder, identity_decoder
from relix_federation.decoding.duckdb_types import UnsupportedType, column_decoder
from relix_federation.decoding.failures import source_errors
from relix_federation.python.frames import ENCODED


class _Scannable:
    """A new stream for each scan. Given the table itself, DuckDB would have pyarrow apply its filters."""

    def __init__(self, table: pa.Table) -> None:
        self._table = table

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._table.to_reader().__arrow_c_stream__()


class InMemoryRows:
    """An in-memory table. With `resolved` types, it has their Arrow types; otherwise it is as a program gave it."""

    def __init__(
        self,
        table: pa.Table,
        resolved: Sequence[ValueType] | None = None,
        stored_types: Sequence[StoredType | None] = (),
        declared: Sequence[ValueType] = (),
    ) -> None:
        self._declared = declared or [Plain.ANY] * table.num_columns
        self.stored_types = stored_types
        self.count: int = table.num_rows
        self._resolved = resolved
        self._fields = [field.with_type(_scannable_type(field.type)) for field in table.schema]
        try:
            self._columns = [
                values if resolved else values.cast(field.type).cast(_scannable_type(field.type, counted=True))
                for values, field in zip(table.columns, self._fields, strict=True)
            ]
        except pa.ArrowException as error:
            raise SourceError(f"a column has a type that Relix cannot read: {error}") from error

    def __getstate__(self) -> dict[str, object]:
        # A slice would be pickled with all the rows that it was cut from.
        chunks = [[pa.concat_arrays([chunk]) for chunk in each.chunks] for each in self._columns]
        columns = [pa.chunked_array(own, each.type) for own, each in zip(chunks, self._columns, strict=True)]
        return {**vars(self), "_columns": columns}

    def open(self, workspace: Workspace, positions: Sequence[int]) -> LocalTable:
        chosen = {f"s{position}": self._columns[position] for position in positions}
        name = workspace.fresh_name()
        scan = exp.Table(this=identifier(name))
        with source_errors():
            workspace.connection.register(name, _Scannable(pa.table(chosen or {"none": pa.nulls(self.count)})))
            if self._resolved:
                decoders = [identity_decoder(self._resolved[position]) for position in positions]
            else:
                described = workspace.run(fill("SELECT * FROM $scan LIMIT 0", scan=scan)).description
                decoders = [self._build_decoder(workspace, scan, at, described[i][1]) for i, at in enumerate(positions)]
        values = {
            f"c{i}": each.read(column(scanned)) for i, (each, scanned) in enumerate(zip(decoders, chosen, strict=True))
        }
        names = tuple(self._fields[position].name for position in positions)
        return LocalTable(select(values, scan), names, tuple(each.type for each in decoders))

    def _build_decoder(self, workspace: Workspace, scan: Expr, position: int, native: object) -> Decoder:
        field = self._fields[position]
        label = f"column '{field.name}'"
        if pa.types.is_null(field.type):
            return Decoder(Plain.NULL, lambda value: fill("CAST(NULL AS BOOLEAN)"))
        try:
            own = (
                identity_decoder(Plain.ANY)
                if field.metadata == ENCODED
                else column_decoder(native, field.type, label, in_range=False)  # type: ignore[arg-type]
            )
        except UnsupportedType as reason:
            return failing_decoder(f"{label} holds {reason}, which Relix cannot read")
        values = select({"v": own.read(column(f"s{position}"))}, scan)
        typed = build_decoder(workspace, values, own.type, self._declared[position], label)
        return Decoder(typed.type, lambda value: typed.read(own.read(value)))


def _scannable_type(type_: pa.DataType, counted: bool = False) -> pa.DataType:
    """The nearest type that DuckDB scans. If `counted`, a duration is its integer, as it is in Parquet."""
    types = pa.types
    if types.is_duration(type_) and counted:
        return pa.int64()
    if types.is_float16(type_):
        return pa.float32()
    if types.is_decimal256(type_) and type_.precision <= MAX_DIGITS:
        return pa.decimal128(type_.precision, type_.scale)
    if types.is_dictionary(type_):
        is_text = type_.value_type in (pa.string(), pa.large_string(), pa.string_view())
        return type_ if is_text else _scannable_type(type_.value_type, counted)
    if types.is_struct(type_):
        return pa.struct([field.with_type(_scannable_type(field.type, counted)) for field in type_])
    if types.is_map(type_):
        items = _scannable_type(type_.item_type, counted)
        return type_ if items == type_.item_type else pa.map_(type_.key_type, items)
    if types.is_list(type_) or types.is_large_list(type_) or types.is_fixed_size_list(type_):
        element = _scannable_type(type_.value_type, counted)
        return type_ if element == type_.value_type else pa.large_list(element)
    return type_
