"""Writes a Delta table in one commit. The rows are spooled and checked first, as the library converts in silence."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, get_args

import pyarrow as pa
import pyarrow.compute as pc
from sqlglot import exp

from relix_dialects.portable import identifier
from relix_federation.core.errors import SourceError
from relix_federation.core.local_tables import Workspace
from relix_federation.core.process.stopping import current_stop
from relix_federation.core.process.temporary_folders import TemporaryFolder
from relix_federation.core.writing.statements import column_of
from relix_federation.files.datasets.listing import is_data_file, list_names
from relix_federation.files.lake_writing.delta_types import convert, delta_type
from relix_federation.files.stores.locations import Location
from relix_federation.files.tables.delta import library_arguments, load_table
from relix_federation.files.tables.table_dataset import call_library, can_prune_by, require_library

DeltaMode = Literal["create", "append", "replace", "upsert"]
DELTA_MODES: tuple[DeltaMode, ...] = get_args(DeltaMode)


@dataclass(frozen=True)
class DeltaWrite:
    location: Location
    mode: DeltaMode
    keys: Sequence[str]
    partition_by: Sequence[str]

    def write(self, workspace: Workspace, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> None:
        deltalake = require_library("deltalake", "a Delta table")
        table = call_library(self.location, lambda: load_table(self.location))
        target, partition_by = self._plan_new_table(schema) if table is None else self._plan_rows_of(table, schema)
        with TemporaryFolder() as folder:
            file = Path(folder, "rows")
            with pa.ipc.new_stream(file, target, options=pa.ipc.IpcWriteOptions(compression="lz4")) as writer:
                for batch in batches:
                    writer.write_batch(_convert_batch(batch, target, partition_by))
            keys = [_find_field(target, name).name for name in self.keys]
            if keys:
                _check_keys(workspace, file, keys)
            current_stop().check()
            uri, options = library_arguments(self.location)

            def commit() -> None:
                with pa.ipc.open_stream(file) as rows:
                    if table is None:
                        deltalake.write_deltalake(uri, rows, partition_by=partition_by or None, storage_options=options)
                    elif keys:
                        _merge(table, rows, keys)
                    else:
                        mode = "append" if self.mode == "append" else "overwrite"
                        deltalake.write_deltalake(table, _with_all_columns(rows, table), mode=mode)

            call_library(self.location, commit, writing=True)

    def _plan_new_table(self, schema: pa.Schema) -> tuple[pa.Schema, list[str]]:
        if other := next((name for name in list_names(self.location) if is_data_file(name, "parquet")), None):
            raise SourceError(f"it holds files such as {other} but is no Delta table; choose an empty folder")
        target = pa.schema([(each.name, delta_type(each.type, each.name)) for each in schema])
        if len(self.partition_by) == len(schema):
            raise SourceError("partition_by names every column, which leaves none for the files")
        for name in self.partition_by:
            if not can_prune_by(type_ := target.field(name).type):
                raise SourceError(f"the column '{name}' holds {type_}, which cannot name a partition")
        return target, list(self.partition_by)

    def _plan_rows_of(self, table: Any, schema: pa.Schema) -> tuple[pa.Schema, list[str]]:
        if self.mode == "create":
            raise SourceError('the table exists; say mode="append", "replace" or "upsert"')
        stored, partition_by = pa.schema(table.schema().to_arrow()), table.metadata().partition_columns
        if self.partition_by and list(map(str.lower, self.partition_by)) != list(map(str.lower, partition_by)):
            how = f"partitioned by {', '.join(partition_by)}" if partition_by else "not partitioned"
            raise SourceError(f"the table is {how}; leave out partition_by")
        return pa.schema([_find_field(stored, name) for name in schema.names]), partition_by


def _find_field(schema: pa.Schema, name: str) -> pa.Field:
    for each in schema:
        if each.name.lower() == name.lower():
            return each
    raise SourceError(f"the table has no column '{name}'; it has {', '.join(schema.names)}")


def _convert_batch(batch: pa.RecordBatch, target: pa.Schema, partition_by: Sequence[str]) -> pa.RecordBatch:
    columns = [convert(values, field.type, field.name) for values, field in zip(batch.columns, target, strict=True)]
    for values, field in zip(columns, target, strict=True):
        if values.null_count and not field.nullable:
            raise SourceError(f"the column '{field.name}' holds NULL, which the table does not allow")
        if field.name in partition_by and pa.types.is_string(field.type) and pc.equal(values, "").true_count:
            raise SourceError(f"the column '{field.name}' holds the empty string, which a partition would make NULL")
    return pa.record_batch(columns, schema=target)


def _with_all_columns(rows: pa.RecordBatchReader, table: Any) -> pa.RecordBatchReader:
    """The rows with NULL for each column that they omit, unless the table computes it."""
    stored = pa.schema(table.schema().to_arrow())
    given = set(rows.schema.names)
    schema = pa.schema(
        [f for f in stored if f.name in given or b"delta.generationExpression" not in (f.metadata or {})]
    )
    if required := next((each.name for each in schema if each.name not in given and not each.nullable), None):
        raise SourceError(f"the rows lack the column '{required}', in which the table allows no NULL")

    def batches() -> Iterator[pa.RecordBatch]:
        for batch in rows:
            columns = [batch[f.name] if f.name in given else pa.nulls(len(batch), f.type) for f in schema]
            yield pa.record_batch(columns, schema=schema)

    return pa.RecordBatchReader.from_batches(schema, batches())


def _check_keys(workspace: Workspace, file: Path, keys: Sequence[str]) -> None:
    """Refuses a key that is repeated, or has a NULL and so would match no row."""
    with pa.ipc.open_stream(file) as rows:
        names = [f"k{index}" for index in range(len(keys))]
        schema = pa.schema([(name, rows.schema.field(key).type) for name, key in zip(names, keys, strict=True)])
        stream = pa.RecordBatchReader.from_batches(schema, (each.select(keys).rename_columns(names) for each in rows))
        workspace.connection.register(name := workspace.fresh_name(), stream.__arrow_c_stream__())
        columns = [exp.column(each) for each in names]
        has_null = exp.or_(*(each.is_(exp.Null()) for each in columns))
        is_repeated = exp.Count(this=exp.Star()) > 1
        query = exp.select(*(exp.cast(each, "VARCHAR") for each in columns)).from_(name).group_by(*columns)
        for key in workspace.run(query.having(exp.or_(is_repeated, has_null)).limit(1)).fetchall():
            shown = ", ".join(f"{k} = {'NULL' if v is None else v}" for k, v in zip(keys, key, strict=True))
            raise SourceError(f"a key cannot be NULL: {shown}" if None in key else f"the key {shown} is repeated")


def _merge(table: Any, rows: pa.RecordBatchReader, keys: Sequence[str]) -> None:
    predicate = exp.and_(*(column_of("old", key).eq(column_of("new", key)) for key in keys)).sql(identify=True)
    values = {identifier(n).sql(identify=True): column_of("new", n).sql(identify=True) for n in rows.schema.names}
    merge = table.merge(rows, predicate, source_alias="new", target_alias="old")
    merge.when_matched_update(values).when_not_matched_insert(values).execute()
