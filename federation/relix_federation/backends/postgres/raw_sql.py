"""Describes the result columns of raw SQL in Postgres."""

from __future__ import annotations

from typing import Any

from relix_dialects.postgres.columns import value_type
from relix_dialects.stored import NOT_UTF8, StoredColumn, StoredTable
from relix_dialects.types import MAX_DIGITS, Exact, ListOf
from relix_federation.backends.postgres.catalog import server_name
from relix_federation.core.raw_sql import build_stored_table, fetch_description

# The server has already put its base type in place of a domain.
_TYPES = """
    SELECT t.oid::bigint, e.oid IS NOT NULL, current_setting('server_encoding'),
        CASE WHEN b.typtype = 'e' THEN 'enum' WHEN b.typtype = 'c' THEN 'record'
            WHEN b.typnamespace = 'pg_catalog'::regnamespace OR b.typname = 'citext' THEN b.typname::text
            ELSE 'user-defined' END
    FROM pg_type t LEFT JOIN pg_type e ON e.oid = t.typelem AND t.typcategory = 'A'
    JOIN pg_type b ON b.oid = COALESCE(e.oid, t.oid)
    WHERE t.oid::bigint = ANY (%s)
"""


def describe_query(cursor: Any, query: str) -> StoredTable:
    found = fetch_description(cursor, query)
    cursor.execute(_TYPES, [[each.type_code for each in found]])
    types = {oid: rest for oid, *rest in cursor.fetchall()}
    columns = []
    for each in found:
        is_array, encoding, native = types[each.type_code]
        type_ = value_type(native, -1)
        if native == "numeric" and each.precision and 0 <= (each.scale or 0) <= each.precision <= MAX_DIGITS:
            type_ = Exact(each.precision - (each.scale or 0), each.scale or 0)
        if is_array:
            type_, native = ListOf(type_), f"{native}[]"
        # A result does not tell its collation, so none is trusted.
        columns.append(StoredColumn(each.name, type_, native, collation="unknown" if encoding == "UTF8" else NOT_UTF8))
    return build_stored_table(columns, server_name(columns))
