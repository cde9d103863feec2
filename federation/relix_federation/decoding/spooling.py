"""Spools rows to disk while their types are resolved, so that a stream of them needs little memory."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from sqlglot import exp

from relix_dialects.duckdb.templates import column, reader_call, select
from relix_dialects.templates import fill
from relix_dialects.types import Exact, Plain, ValueType
from relix_federation.core.arrow.arrow_types import to_arrow_schema
from relix_federation.core.local_tables import POSITION, LocalTable, Workspace
from relix_federation.decoding.failures import source_errors
from relix_federation.decoding.type_resolution import build_decoders

# The types that DuckDB reads from Parquet just as it does from Arrow.
_SPOOLABLE = (
    Plain.NUMBER,
    Plain.FLOAT,
    Plain.STRING,
    Plain.BINARY,
    Plain.BOOLEAN,
    Plain.DATE,
    Plain.TIME,
    Plain.TIMESTAMP,
    Plain.DURATION,  # but as its microseconds
)


def can_spool(types: Sequence[ValueType]) -> bool:
    return all(isinstance(each, Exact) or each in _SPOOLABLE for each in types)


def spool(file: Path, batches: Iterable[pa.RecordBatch], types: Sequence[ValueType]) -> None:
    schema = to_arrow_schema(types)
    with pq.ParquetWriter(file, schema, use_dictionary=False, write_statistics=False) as writer:
        for batch in batches:
            writer.write_batch(pa.RecordBatch.from_arrays(batch.columns, schema=schema))


def resolve_spooled(workspace: Workspace, file: Path, types: Sequence[ValueType], labels: Sequence[str]) -> LocalTable:
    """Type resolution for a spooled file. Its values are converted as they are read."""
    table = exp.Table(this=reader_call("read_parquet", [file], file_row_number=True))
    with source_errors():
        decoders = build_decoders(workspace, table, types, labels)
        values = {
            name: fill("to_microseconds($v)", v=column(name)) if type_ is Plain.DURATION else decoder.read(column(name))
            for (name, decoder), type_ in zip(decoders.items(), types, strict=True)
        }
        # So that a value that does not fit fails now, as the source's error.
        workspace.run(select({name: exp.Max(this=value) for name, value in values.items()}, table)).fetchall()
    query = select({**values, POSITION: column("file_row_number")}, table)
    return LocalTable(query, tuple(labels), tuple(each.type for each in decoders.values()), positioned=True)
