"""Table metadata from SQLite's catalog."""

from __future__ import annotations

import re
import sqlite3

from relix_dialects.sqlite.columns import ENFORCED, MAYBE_COLLATED, value_type
from relix_dialects.stored import NOT_UTF8, StoredColumn, StoredTable, StoredType
from relix_dialects.types import Plain, is_number
from relix_federation.core.catalogs import unknown_table
from relix_federation.core.raw_sql import build_stored_table

_READABLE = "FROM sqlite_master WHERE type IN ('table', 'view')"
# A virtual table's hidden columns are marked 1; generated columns, which are wanted, 2 and 3.
_COLUMNS = 'SELECT name, type, "notnull", pk FROM pragma_table_xinfo(?) WHERE hidden <> 1 ORDER BY cid'
_INDEXED = """
SELECT c.name FROM pragma_index_list(?) AS i, pragma_index_info(i.name) AS c WHERE c.seqno = 0 AND NOT i.partial
"""
# No pragma gives a column's collation, and a view's columns take theirs from elsewhere.
# A declared type that can be written into a CREATE TABLE as it is.
_PLAIN_TYPE = re.compile(r"[A-Za-z0-9_ ]*(?:\([0-9, ]+\))?")
_MAY_COLLATE = re.compile(r"\ACREATE (?!TABLE)|COLLATE", re.IGNORECASE)


def tables(connection: sqlite3.Connection) -> list[str]:
    return sorted(name for (name,) in connection.execute(f"SELECT name {_READABLE} AND name NOT GLOB 'sqlite_*'"))


def describe(connection: sqlite3.Connection, written: str) -> StoredTable:
    name, definition = _find(connection, written)
    rows = connection.execute(_COLUMNS, [name]).fetchall()
    key = tuple(column for column, *_, place in sorted(rows, key=lambda row: row[-1]) if place)
    # Only a key that is the rowid needs no index, and it alone is sure to hold integers.
    key_indexes = connection.execute("SELECT 1 FROM pragma_index_list(?) WHERE origin = 'pk'", [name]).fetchall()
    rowid = key[0] if key and not key_indexes and not definition.startswith("CREATE VIRTUAL") else None
    collation = MAYBE_COLLATED if _MAY_COLLATE.search(definition) else None
    if connection.execute("PRAGMA encoding").fetchone() != ("UTF-8",):
        collation = NOT_UTF8
    strict = _is_strict(connection, name)
    columns = tuple(
        StoredColumn(
            column,
            value_type(declared),
            native=ENFORCED if column == rowid or strict else declared.upper(),
            nullable=not (not_null or column == rowid),
            collation=collation,
            stored_type=StoredType("sqlite", declared) if _PLAIN_TYPE.fullmatch(declared) else None,
        )
        for column, declared, not_null, _ in rows
    )
    is_key = key and all(_preserves_uniqueness(column) for column in columns if column.name in key)
    indexed = frozenset(filter(None, [rowid, *(column for (column,) in connection.execute(_INDEXED, [name]))]))
    keys = (key,) if is_key else ()
    return StoredTable((name,), columns, keys, _row_count(connection, name), server="sqlite", indexed=indexed)


def _preserves_uniqueness(column: StoredColumn) -> bool:
    """A primary key may hold NULL in many rows, and texts that differ may spell one time, boolean or JSON value."""
    is_untyped = column.type is Plain.ANY and "JSON" not in (column.native or "")
    return not column.nullable and (is_untyped or column.type is Plain.STRING or is_number(column.type))


def describe_query(connection: sqlite3.Connection, query: str) -> StoredTable:
    """Only a view tells its columns' declared types. A computed column has none, and is ANY."""
    connection.execute(f"CREATE TEMP VIEW relix_own_query AS SELECT * FROM ({query})")
    try:
        rows = connection.execute(_COLUMNS, ["relix_own_query"]).fetchall()
    finally:
        connection.execute("DROP VIEW temp.relix_own_query")
    collation = MAYBE_COLLATED if connection.execute("PRAGMA encoding").fetchone() == ("UTF-8",) else NOT_UTF8
    columns = [StoredColumn(name, value_type(type_), type_.upper(), collation=collation) for name, type_, *_ in rows]
    return build_stored_table(columns, "sqlite")


def _find(connection: sqlite3.Connection, name: str) -> tuple[str, str]:
    """A table's own name and the statement that made it."""
    for spelling in (name, name.upper(), name.lower(), name.removeprefix("main.")):
        found = connection.execute(f"SELECT name, sql {_READABLE} AND name = ? COLLATE NOCASE", [spelling]).fetchone()
        if found:
            return found[0], found[1]
    raise unknown_table(name, tables(connection))


def _is_strict(connection: sqlite3.Connection, name: str) -> bool:
    query = "SELECT 1 FROM pragma_table_list(?) WHERE strict"
    return sqlite3.sqlite_version_info >= (3, 37) and bool(connection.execute(query, [name]).fetchall())


def _row_count(connection: sqlite3.Connection, name: str) -> int | None:
    """As of the last ANALYZE. Each index's figures start with its rows, which are fewer if it is partial."""
    if not connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'sqlite_stat1'").fetchall():
        return None
    query = "SELECT MAX(CAST(stat AS INTEGER)) FROM sqlite_stat1 WHERE tbl = ?"
    count: int | None = connection.execute(query, [name]).fetchone()[0]
    return count
