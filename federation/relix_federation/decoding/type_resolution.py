"""Type resolution for rows that came from a database and are stored in DuckDB."""

from __future__ import annotations

from collections.abc import Sequence

from sqlglot import exp

from relix_dialects.duckdb.templates import column, fail, select
from relix_dialects.types import Plain, ValueType, is_final
from relix_federation.core.local_tables import POSITION, LocalTable, Workspace
from relix_federation.decoding import tagged_json
from relix_federation.decoding.conversions import build_decoder
from relix_federation.decoding.decoders import Decoder
from relix_federation.decoding.failures import source_errors
from relix_federation.decoding.records import records_table


def resolve_types(
    workspace: Workspace, table: exp.Table, types: Sequence[ValueType], labels: Sequence[str]
) -> LocalTable:
    """Resolves every type of a table whose columns c0, c1, … were transferred as `to_arrow_schema(types)`.

    A value that does not fit raises a SourceError that holds its column's label.
    """
    columns = {f"c{i}": column(f"c{i}") for i in range(len(types))}
    resolved = tuple(types)
    if not all(map(is_final, types)):
        with source_errors():
            decoders = build_decoders(workspace, table, types, labels)
            table, _ = workspace.store(select({name: decoders[name].read(v) for name, v in columns.items()}, table))
        resolved = tuple(decoder.type for decoder in decoders.values())
    return LocalTable(select({**columns, POSITION: column("rowid")}, table), tuple(labels), resolved, positioned=True)


def build_decoders(
    workspace: Workspace, table: exp.Table, types: Sequence[ValueType], labels: Sequence[str]
) -> dict[str, Decoder]:
    """Builds the decoder from each column to its resolved type."""
    return {
        f"c{i}": build_decoder(workspace, select({"v": column(f"c{i}")}, table), type_, Plain.ANY, label)
        for i, (type_, label) in enumerate(zip(types, labels, strict=True))
    }


def resolve_documents(workspace: Workspace, table: exp.Table) -> LocalTable:
    """Expands column c0, which holds objects as tagged JSON, into a column for every field met."""
    records = select(
        {"v": tagged_json.to_tagged_json(column("c0"), fail("a document holds a value that cannot be read"))}, table
    )
    with source_errors():
        return records_table(workspace, records, None)
