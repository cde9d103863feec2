"""Settling the types of rows that came from a database and are stored in DuckDB."""

from __future__ import annotations

from collections.abc import Sequence

from sqlglot import exp

from relix_dialects.types import Plain, ValueType, is_final
from relix_federation.local import POSITION, LocalTable, Workspace
from relix_federation.reading import marks
from relix_federation.reading.conversions import conversion
from relix_federation.reading.failures import source_errors
from relix_federation.reading.readings import Reading
from relix_federation.reading.records import records_table
from relix_federation.reading.templates import column, fail, select


def settle(workspace: Workspace, table: exp.Table, types: Sequence[ValueType], labels: Sequence[str]) -> LocalTable:
    """A table with columns c0, c1, … that arrived as `wire_schema(types)`, with every type settled.

    A value that does not fit raises a SourceError that holds its column's label.
    """
    columns = {f"c{i}": column(f"c{i}") for i in range(len(types))}
    settled = tuple(types)
    if not all(map(is_final, types)):
        with source_errors():
            readings = readings_of(workspace, table, types, labels)
            table, _ = workspace.store(select({name: readings[name].read(v) for name, v in columns.items()}, table))
        settled = tuple(reading.type for reading in readings.values())
    return LocalTable(select({**columns, POSITION: column("rowid")}, table), tuple(labels), settled, positioned=True)


def readings_of(
    workspace: Workspace, table: exp.Table, types: Sequence[ValueType], labels: Sequence[str]
) -> dict[str, Reading]:
    """How to read each column as its settled type."""
    return {
        f"c{i}": conversion(workspace, select({"v": column(f"c{i}")}, table), type_, Plain.ANY, label)
        for i, (type_, label) in enumerate(zip(types, labels, strict=True))
    }


def settle_documents(workspace: Workspace, table: exp.Table) -> LocalTable:
    """A table whose column c0 holds objects as `documents.encode` writes them, with a column for every field met."""
    records = select({"v": marks.marked(column("c0"), fail("a document holds a value that cannot be read"))}, table)
    with source_errors():
        return records_table(workspace, records, None)
