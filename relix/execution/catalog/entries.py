"""A catalog's entry for a table, in the language's terms."""

from __future__ import annotations

from relix.algebra.heading import Column, Heading
from relix.algebra.symbols import ConnectionTable, Statistics
from relix.algebra.types import ANY
from relix.errors import QueryExecutionError, did_you_mean
from relix.lowering.representation import language_type
from relix_dialects.stored import StoredTable, StoredType


def layout_of(stored: StoredTable) -> list[object]:
    return [(c.name, c.type, c.native, c.nullable, c.collation, c.stored_type) for c in stored.columns or ()]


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


def stored_types_in(stored: StoredTable, heading: Heading) -> list[StoredType | None]:
    """The stored type of each column of a heading. One that is declared as another type is converted, and has none."""
    catalog, found = heading_in(stored) or Heading(), []
    for column in heading.columns:
        at = catalog.position(column.name)
        is_kept = (
            at is not None and not column.sized and not column.parsed and column.type in (catalog.columns[at].type, ANY)
        )
        found.append(stored.columns[at].stored_type if is_kept and stored.columns and at is not None else None)
    return found
