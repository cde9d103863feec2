"""Table metadata from Postgres's catalog."""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import Any, Protocol

from relix_dialects.postgres.columns import value_type
from relix_dialects.stored import NOT_UTF8, StoredColumn, StoredTable
from relix_dialects.types import ListOf
from relix_federation.backends.postgres.stored_types import DEFINITION, stored_type
from relix_federation.core.catalogs import unknown_table

_READABLE = """
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f')
"""

_TABLES = f"""
    SELECT CASE WHEN pg_table_is_visible(c.oid) THEN c.relname::text ELSE n.nspname || '.' || c.relname END AS name
    {_READABLE} AND n.nspname !~ '^(pg_|information_schema$)' AND NOT c.relispartition
"""

# It changes with a table's columns and keys, as each catalog row has the transaction that last wrote it. It is NULL
# where other tables or the users' types have a say too.
_VERSION = """(SELECT concat_ws(' ', c.xmin, string_agg(xmin::text, ' ' ORDER BY attnum),
        (SELECT string_agg(xmin::text, ' ' ORDER BY oid) FROM pg_constraint WHERE conrelid = c.oid))
    FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 HAVING max(atttypid) < 16384 AND NOT c.relhassubclass)"""

# A parent's key does not hold over the tables that inherit from it, nor over partitions that lack its index.
_TABLE = f"""
    SELECT c.oid::bigint::text AS oid, n.nspname::text AS schema, c.relname::text AS name, c.relname = $1 AS bare,
        c.reltuples::float8 AS row_count, {_VERSION} AS version,
        c.relkind IN ('r', 'p', 'v') AND has_table_privilege(c.oid, 'SELECT') AS is_lockable,
        (SELECT to_json(conkey)::text FROM pg_constraint JOIN pg_index ON indexrelid = conindid AND indisvalid
         WHERE conrelid = c.oid AND contype = 'p' AND (c.relkind = 'p' OR NOT c.relhassubclass)) AS key,
        (SELECT json_agg(indkey[0] ORDER BY indexrelid)::text FROM pg_index
         WHERE indrelid = c.oid AND indisvalid AND indpred IS NULL) AS indexed,
        pg_stat_get_analyze_count(c.oid) + pg_stat_get_autoanalyze_count(c.oid) AS analyses
    {_READABLE} AND c.relname = ANY (ARRAY[$1, substr($1, strpos($1, '.') + 1), substring($1 FROM '[^.]*$')]::name[])
        AND (c.relname = $1 AND pg_table_is_visible(c.oid) OR n.nspname || '.' || c.relname = $1)
    ORDER BY bare
"""

# `layers` peels domains and arrays off each column's type, down to the type that they are made of.
TYPE_LAYERS = """
    WITH RECURSIVE layers (attnum, type, modifier, is_array, depth) AS (
        SELECT attnum, atttypid, atttypmod, false, 0
        FROM pg_attribute WHERE attrelid = $1::oid AND attnum > 0 AND NOT attisdropped
        UNION ALL
        SELECT l.attnum, CASE WHEN t.typtype = 'd' THEN t.typbasetype ELSE t.typelem END,
            CASE WHEN t.typtype = 'd' THEN t.typtypmod ELSE l.modifier END,
            l.is_array OR t.typtype <> 'd', l.depth + 1
        FROM layers l JOIN pg_type t ON t.oid = l.type
        WHERE t.typtype = 'd' OR t.typcategory = 'A'
    )
"""

# A read includes the partitions and the inheriting tables, so NOT NULL must hold in each. Nothing enforces a foreign
# table's, and from version 18 one that is NOT VALID says nothing of older rows.
_COLUMNS = f"""{TYPE_LAYERS}, family (oid) AS (
        SELECT $1::oid UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = family.oid
    ), nullable (name) AS MATERIALIZED (
        SELECT DISTINCT a.attname
        FROM family JOIN pg_class c USING (oid) JOIN pg_attribute a ON a.attrelid = c.oid
        WHERE NOT a.attnotnull OR c.relkind = 'f' OR EXISTS (
            SELECT FROM pg_constraint
            WHERE conrelid = c.oid AND contype = 'n' AND NOT convalidated AND a.attnum = ANY (conkey)
        )
    )
    SELECT DISTINCT ON (a.attnum) a.attnum, a.attname::text AS name, l.modifier, l.is_array, a.attndims::int AS depth,
        format_type(a.atttypid, a.atttypmod) AS full_name, format_type(l.type, l.modifier) AS base_name,
        {DEFINITION.format("a.atttypid")} AS definition, {DEFINITION.format("l.type")} AS base_definition,
        CASE WHEN t.typtype = 'e' THEN 'enum' WHEN t.typtype = 'c' THEN 'record'
            WHEN t.typnamespace = 'pg_catalog'::regnamespace OR t.typname = 'citext' THEN t.typname::text
            ELSE 'user-defined' END AS type,
        a.attname IN (TABLE nullable) AS nullable,
        NULLIF(k.collname::text, 'default') AS collation,
        current_setting('server_encoding') AS encoding,
        s.n_distinct::float8, s.null_frac::float8
    FROM layers l
    JOIN pg_type t ON t.oid = l.type
    JOIN pg_attribute a ON a.attrelid = $1::oid AND a.attnum = l.attnum
    JOIN pg_class c ON c.oid = a.attrelid
    JOIN pg_namespace n ON n.oid = c.relnamespace
    LEFT JOIN pg_collation k ON k.oid = a.attcollation
    LEFT JOIN LATERAL (
        SELECT n_distinct, null_frac FROM pg_stats
        WHERE schemaname = n.nspname AND tablename = c.relname AND attname = a.attname
        ORDER BY inherited DESC LIMIT 1
    ) s ON true
    ORDER BY a.attnum, l.depth DESC
"""


class Fetch(Protocol):
    def __call__(self, sql: str, parameter: str | None = None) -> list[dict[str, Any]]: ...


class Catalog:
    """Describes tables. One that has not changed since it was last described costs a single, light query."""

    def __init__(self) -> None:
        self._known: dict[str, tuple[dict[str, Any], StoredTable]] = {}

    def describe(self, fetch: Fetch, name: str) -> StoredTable:
        table = _find(fetch, name)
        before, stored = self._known.get(name, (None, None))
        if stored is None or table != before or table["version"] is None:
            stored = _describe(fetch, table)
            self._known[name] = table, stored
        return stored


def tables(fetch: Fetch) -> list[str]:
    return sorted(row["name"] for row in fetch(_TABLES))


def _describe(fetch: Fetch, table: dict[str, Any]) -> StoredTable:
    # Postgres says -1 until the table has been analysed.
    row_count = round(table["row_count"]) if table["row_count"] >= 0 else None
    columns = {row["attnum"]: _column(row, row_count) for row in fetch(_as_text(_COLUMNS), table["oid"])}
    keys = (tuple(columns[number].name for number in json.loads(table["key"])),) if table["key"] else ()
    path = (table["name"],) if table["bare"] else (table["schema"], table["name"])
    indexed = frozenset(columns[number].name for number in json.loads(table["indexed"] or "[]") if number in columns)
    stored = tuple(columns.values())
    return StoredTable(
        path, stored, keys, row_count, server=server_name(stored), indexed=indexed, is_lockable=table["is_lockable"]
    )


def server_name(columns: Iterable[StoredColumn]) -> str:
    """The kind of database that these columns are in, for `Dialect.for_server`."""
    return NOT_UTF8 if any(each.collation == NOT_UTF8 for each in columns) else ""


def _find(fetch: Fetch, name: str) -> dict[str, Any]:
    for spelling in dict.fromkeys((name, name.upper(), name.lower())):
        if "\0" not in spelling and (found := fetch(_as_text(_TABLE), spelling)):
            return found[0]
    raise unknown_table(name, tables(fetch))


def _column(row: dict[str, Any], row_count: int | None) -> StoredColumn:
    type_, native = value_type(row["type"], row["modifier"]), row["type"]
    if row["is_array"]:
        native = f"{native}[]"
        for _ in range(max(1, row["depth"])):
            type_ = ListOf(type_)
    distinct = nulls = None
    if row_count is not None and row["null_frac"] is not None:
        # A negative count is a fraction of the rows, and 0 is unknown.
        distinct = round(row["n_distinct"] if row["n_distinct"] >= 0 else -row["n_distinct"] * row_count) or None
        nulls = round(row["null_frac"] * row_count)
    collation = row["collation"] if row["encoding"] == "UTF8" else NOT_UTF8
    return StoredColumn(
        row["name"], type_, native, row["nullable"], collation, distinct, nulls, stored_type=stored_type(row)
    )


def _as_text(sql: str) -> str:
    return sql.replace("$1", "CAST($1 AS text)")
