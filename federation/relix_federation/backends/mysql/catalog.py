"""Table metadata from MySQL's catalog."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any

from sqlalchemy import Connection, text

from relix_dialects.mysql.columns import SHAPES, value_type
from relix_dialects.stored import StoredColumn, StoredTable
from relix_federation.backends.mysql.adapter import is_mariadb, server_name
from relix_federation.backends.mysql.stored_types import describe_type
from relix_federation.core.catalogs import candidate_paths, unknown_table
from relix_federation.core.errors import SourceError

# The versions that the dialect's SQL needs: INTERSECT and EXCEPT came last.
_MIN_VERSIONS = {"mysql": (8, 0, 31), "mariadb": (10, 6)}

# The invisible primary key of a table that Relix made on a server that requires one.
ROW_ID = "relix_row"

_TABLES = """
    SELECT IF(table_schema = DATABASE(), table_name, CONCAT(table_schema, '.', table_name))
    FROM information_schema.tables
    WHERE table_schema = DATABASE()
        OR DATABASE() IS NULL AND table_schema NOT IN ('information_schema', 'mysql', 'performance_schema', 'sys')
"""
_OF_TABLE = "WHERE table_schema = :schema AND table_name = :name"
_TABLE = f"SELECT table_schema, table_name, table_rows, table_type, engine FROM information_schema.tables {_OF_TABLE}"
_COLUMNS = f"""
    SELECT table_name, column_name, column_type, is_nullable, collation_name
    FROM information_schema.columns {_OF_TABLE} AND NOT (column_name = '{ROW_ID}' AND INSTR(LOWER(extra), 'invisible'))
    ORDER BY ordinal_position
"""
_INDEXES = f"""
    SELECT table_name, index_name, seq_in_index, column_name FROM information_schema.statistics {_OF_TABLE}
    ORDER BY seq_in_index
"""
_SRIDS = f"SELECT table_name, column_name, srs_id FROM information_schema.columns {_OF_TABLE} AND srs_id > 0"
_UNIQUE = f"SELECT table_name, column_name FROM information_schema.statistics {_OF_TABLE} AND non_unique = 0"
_DEFINITION = f"SELECT view_definition FROM information_schema.views {_OF_TABLE}"
# A table in a view's definition, as the server prints it.
_VIEW_SOURCE = re.compile(r"(?:from|join) \(*`((?:[^`]|``)+)`\.`((?:[^`]|``)+)`")
# The engines whose rows are stored elsewhere, so that nothing holds them to the table's keys.
_UNENFORCING = ("MRG_MYISAM", "FEDERATED", "CONNECT", "SPIDER")
# MariaDB's JSON is LONGTEXT with a check.
_CHECKS = """
    SELECT table_name, check_clause FROM information_schema.check_constraints
    WHERE constraint_schema = :schema AND table_name = :name
"""


def tables(connection: Connection) -> list[str]:
    return sorted(connection.execute(text(_TABLES)).scalars())


def describe(connection: Connection, written: str) -> StoredTable:
    server = server_name(connection)
    if (connection.dialect.server_version_info or ()) < _MIN_VERSIONS["mariadb" if is_mariadb(connection) else "mysql"]:
        raise SourceError("MySQL 8.0.31 or MariaDB 10.6 is needed; an older server can be read with `dialect: generic`")
    current = connection.execute(text("SELECT DATABASE()")).scalar()
    schema, name, row_count, kind, engine = _find(connection, written, current)

    def fetch(query: str) -> list[tuple[Any, ...]]:
        # The catalog may match a name in any case, where the server tells two such tables apart.
        found = connection.execute(text(query), {"schema": schema, "name": name})
        return [tuple(row[1:]) for row in found if row[0] == name]

    checks = {clause for (clause,) in fetch(_CHECKS)} if server == "mariadb" else set()
    unenforced = {column for (column,) in fetch(_UNIQUE)} if (engine or "").upper() in _UNENFORCING else set()
    over_unenforced = kind == "VIEW" and _reads_unenforced_keys(connection, schema, name)
    columns = []
    for column, native, nullable, collation in fetch(_COLUMNS):
        native = "json" if f"json_valid(`{column.replace('`', '``')}`)" in checks else native
        if server != "mariadb" and SHAPES.fullmatch(native):
            native += "".join(f" SRID {srid}" for each, srid in fetch(_SRIDS) if each == column)
        stored = StoredColumn(column, value_type(native), native, nullable == "YES" or kind == "VIEW", collation)
        described = describe_type(native, collation, server == "mariadb")
        columns.append(
            replace(stored, in_unenforced_key=over_unenforced or column in unenforced, stored_type=described)
        )
    if not columns:
        raise SourceError(f"the columns of '{written}' cannot be listed: it is a broken view, or may not be read")
    indexes = fetch(_INDEXES)
    key = tuple(column for index, _, column in indexes if index == "PRIMARY")
    indexed = frozenset(column for _, place, column in indexes if place == 1 and column)
    keys = (key,) if key and not unenforced and set(key) <= {column.name for column in columns} else ()
    return StoredTable(
        (name,) if schema == current else (schema, name), tuple(columns), keys, row_count, server, indexed=indexed
    )


def _reads_unenforced_keys(connection: Connection, schema: str, view: str) -> bool:
    """Whether a view reads a table of one of those engines, at any depth and as far as the user may see."""
    pending, seen = [(schema, view)], {(schema, view)}
    while pending:
        asked = dict(zip(("schema", "name"), pending.pop(), strict=True))
        for *_, kind, engine in connection.execute(text(_TABLE), asked).all():
            if (engine or "").upper() in _UNENFORCING:
                return True
            definition = connection.execute(text(_DEFINITION), asked).scalar() if kind == "VIEW" else None
            sources = {(a.replace("``", "`"), b.replace("``", "`")) for a, b in _VIEW_SOURCE.findall(definition or "")}
            pending += sources - seen
            seen |= sources
    return False


def _find(connection: Connection, written: str, current: str | None) -> tuple[str, str, int | None, str, str | None]:
    for schema, name in candidate_paths(written):
        # No name holds such a character, and the catalog would refuse to compare one.
        if all("\0" < each <= "\uffff" for each in written) and (schema or current):
            found = connection.execute(text(_TABLE), {"schema": schema or current, "name": name}).all()
            if alike := [row for row in found if row[1].lower() == name.lower()]:
                row = min(alike, key=lambda each: each[1] != name)
                return row[0], row[1], row[2], row[3], row[4]
    raise unknown_table(written, tables(connection))
