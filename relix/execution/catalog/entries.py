"""A catalog's entry for a table, in the language's terms."""

from __future__ import annotations

from relix.algebra.heading import Column, Heading
from relix.algebra.symbols import ConnectionTable, Statistics
from relix.algebra.types import ANY
from relix.errors import QueryExecutionError, did_you_mean
from relix.lowering.representation import language_type
from relix_dialects.stored import StoredTable


def layout_of(stored: StoredTable) -> list[object]:
    return [(each.name, each.type, each.native, each.nullable, each.collation) for each in stored.columns or ()]


def heading_in(stored: StoredTable) -> Heading | None:
    return (
        None
        if stored.columns is None
        else Heading(tuple(Column(c.name, language_type(c.type)) for c in stored.columns))
    )


def statistics_in(stored: StoredTable) -> Statistics:
    columns = stored.columns or ()
    distinct = {each.name: each.distinct_count for each in columns if each.distinct_count is not None}
    nulls = {each.name: each.null_count for each in columns if each.null_count is not None}
    return Statistics(stored.row_count, stored.keys, distinct, nulls)


def position_in_catalog(table: ConnectionTable, column: Column, catalog: Heading) -> int:
    position = catalog.position(column.name)
    stale = "" if table.declared else "; its heading has changed since it was analysed or captured"
    if position is None:
        hint = did_you_mean(column.name, catalog.names)
        raise QueryExecutionError(
            f"source '{table.name}': the table has no column '{column.name}'{f'; {hint}' if hint else stale}"
        )
    now = catalog.columns[position].type
    if stale and column.type not in (now, ANY):
        raise QueryExecutionError(
            f"source '{table.name}': column '{column.name}' is a {now}, not a {column.type}{stale}"
        )
    return position
