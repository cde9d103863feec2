"""Table metadata from an attached file's catalog, and the view that queries read each table through."""

from __future__ import annotations

import hashlib
from dataclasses import replace
from typing import Any

from duckdb import DuckDBPyConnection
from sqlglot import exp

from relix_dialects.duckdb.dialect import DUCKDB
from relix_dialects.duckdb.file import source_text_name
from relix_dialects.duckdb.templates import column, select
from relix_dialects.portable import Expr, identifier
from relix_dialects.stored import StoredColumn, StoredTable
from relix_dialects.templates import fill
from relix_dialects.types import Plain
from relix_federation.core.arrow.stored_types import describe_arrow_type
from relix_federation.core.catalogs import unknown_table
from relix_federation.decoding.decoders import failing_decoder
from relix_federation.decoding.duckdb_types import UnsupportedType, column_decoder

_TABLES = """SELECT database_name, schema_name, table_name, estimated_size FROM duckdb_tables()
    WHERE database_name <> current_database() AND NOT temporary
    UNION ALL SELECT database_name, schema_name, view_name, NULL FROM duckdb_views()
    WHERE database_name <> current_database() AND NOT temporary AND NOT internal"""
_CONSTRAINTS = """SELECT constraint_type, constraint_column_names FROM duckdb_constraints()
    WHERE database_name = ? AND schema_name = ? AND table_name = ?"""
# The types that have values which none of ours holds.
_NEED_TEXT = ("interval", "time with time zone", "hugeint", "uhugeint", "bignum")
_DATE_TYPES = ("date", "timestamp", "timestamp with time zone")

# A table's database, schema and name, and about how many rows it has. A view has no such figure.
_Entry = tuple[str, str, str, int | None]


def tables(connection: DuckDBPyConnection) -> dict[str, _Entry]:
    entries = connection.execute(_TABLES).fetchall()
    return {each[2] if each[1] == "main" else f"{each[1]}.{each[2]}": each for each in entries}


def describe(connection: DuckDBPyConnection, written: str, temporary: bool) -> StoredTable:
    """Describes a table, and creates a view at its `path` whose columns have the local engine's physical types.

    The view is `temporary` in a transaction, which may change only one database.
    """
    name, (*place, rows) = _find(connection, written)
    source = exp.Table(
        **{key: identifier(str(part)) for key, part in zip(("catalog", "db", "this"), place, strict=True)}
    )
    constraints = connection.execute(_CONSTRAINTS, place).fetchall()
    return _create_view(connection, name, source, constraints, rows if isinstance(rows, int) else None, temporary)


def describe_query(connection: DuckDBPyConnection, query: str, temporary: bool) -> StoredTable:
    """Describes raw SQL. The file's tables are bound as CTEs, since our views would otherwise shadow them."""
    subquery = exp.Subquery(this=exp.Var(this=query))
    source = exp.Select(expressions=[exp.Star()], from_=exp.From(this=subquery))
    for database, schema, name, _ in tables(connection).values():
        if schema == "main" and name.lower() in query.lower():
            table = exp.Table(this=identifier(name), db=identifier(schema), catalog=identifier(database))
            rows = fill("SELECT * FROM $table", table=table)
            source = source.with_(exp.TableAlias(this=identifier(name)), rows, materialized=False)
    return _create_view(
        connection, f"sql_{hashlib.sha256(query.encode()).hexdigest()[:12]}", source, [], None, temporary
    )


def place_of(connection: DuckDBPyConnection, name: str) -> tuple[str, str, str] | None:
    """The database, schema and name of a table. None for a view."""
    _, (database, schema, table, rows) = _find(connection, name)
    return None if rows is None else (database, schema, table)


def _create_view(
    connection: DuckDBPyConnection,
    name: str,
    source: Expr,
    constraints: list[tuple[Any, ...]],
    rows: int | None,
    temporary: bool,
) -> StoredTable:
    empty = connection.sql(DUCKDB.print(fill("SELECT * FROM $source LIMIT 0", source=source)))
    natives = dict(zip(empty.columns, empty.types, strict=True))
    dated = [each for each, native in natives.items() if native.id in _DATE_TYPES and rows is not None]
    in_range = _find_columns_in_range(connection, source, dated)
    required = {names[0] for kind, names in constraints if kind == "NOT NULL"}
    values, columns = {}, []
    for (each, native), field in zip(natives.items(), empty.to_arrow_table().schema, strict=True):
        label = f"column '{each}'"
        try:
            decoder = column_decoder(native, field.type, label, in_range=each in in_range, collated=True)
        except UnsupportedType as reason:
            decoder = failing_decoder(f"{label} holds {reason}, which Relix cannot read", Plain.ANY)
        values[each] = decoder.read(column(each))
        described = replace(describe_arrow_type(field.type, "duckdb", str(native)), is_uuid=native.id == "uuid")
        if native.id in _NEED_TEXT:
            values[source_text_name(each)] = fill("CAST($v AS VARCHAR)", v=column(each))
            described = replace(described, needs_text=True)
        columns.append(StoredColumn(each, decoder.type, str(native), each not in required, stored_type=described))
    view = exp.Table(this=identifier(name))
    properties = exp.Properties(expressions=[exp.TemporaryProperty()]) if temporary else None
    create = exp.Create(this=view, kind="VIEW", replace=True, expression=select(values, source), properties=properties)
    connection.execute(DUCKDB.print(create))
    keys = tuple(tuple(names) for kind, names in constraints if kind == "PRIMARY KEY")
    return StoredTable((name,), tuple(columns), keys, rows)


def _find(connection: DuckDBPyConnection, written: str) -> tuple[str, _Entry]:
    entries = tables(connection)
    folded = {name.lower(): name for name in entries}
    for name in (written, folded.get(written.lower()), folded.get(written.lower().removeprefix("main."))):
        if name in entries:
            return name, entries[name]
    raise unknown_table(written, list(entries))


def _find_columns_in_range(connection: DuckDBPyConnection, table: Expr, names: list[str]) -> set[str]:
    """The columns that need no check on each date, which would keep a filter from skipping row groups."""
    if not names:
        return set()
    template = "COALESCE(year(min($v)) >= 1 AND year(max($v)) <= 9999, count($v) = 0)"
    query = select({name: fill(template, v=column(name)) for name in names}, table)
    (found,) = connection.execute(DUCKDB.print(query)).fetchall()
    return {name for name, is_within in zip(names, found, strict=True) if is_within}
