"""Table metadata from SQLAlchemy's reflection, for the generic dialect."""

from __future__ import annotations

import warnings
from contextlib import suppress
from typing import Any

from sqlalchemy import Connection, Inspector, inspect, types
from sqlalchemy.exc import SAWarning

from relix_dialects.generic import BACKTICKS, COMPARABLE, OPAQUE
from relix_dialects.stored import StoredColumn, StoredTable
from relix_dialects.types import INT64, MAX_DIGITS, Exact, Plain, ValueType
from relix_federation.alchemy.adapter import ConnectionAdapter
from relix_federation.core.catalogs import candidate_paths, unknown_table

# The first that fits decides.
_TYPES: tuple[tuple[Any, ValueType, str], ...] = (
    (types.Boolean, Plain.BOOLEAN, OPAQUE),
    (types.Float, Plain.FLOAT, OPAQUE),
    (types.Numeric, Plain.NUMBER, COMPARABLE),  # Oracle's NUMBER is an Integer too, whatever its scale
    (types.Integer, INT64, COMPARABLE),
    (types.LargeBinary | types.BINARY | types.VARBINARY, Plain.BINARY, OPAQUE),
    (types.Enum | types.Uuid, Plain.STRING, OPAQUE),
    (types.VARCHAR | types.NVARCHAR, Plain.STRING, COMPARABLE),
    (types.String, Plain.STRING, OPAQUE),  # CHAR is padded, and some servers cannot compare a TEXT
    (types.DateTime, Plain.TIMESTAMP, OPAQUE),
    (types.Date, Plain.DATE, OPAQUE),
    (types.Time, Plain.TIME, OPAQUE),
    (types.JSON, Plain.ANY, OPAQUE),
)
# Those that derive from none of the above, by SQLAlchemy's names for the server and the type.
_OWN_TYPES: dict[tuple[str, str], tuple[ValueType, str]] = {
    ("mssql", "MONEY"): (Exact(15, 4), COMPARABLE),
    ("mssql", "SMALLMONEY"): (Exact(6, 4), COMPARABLE),
    ("mssql", "TIMESTAMP"): (Plain.BINARY, OPAQUE),  # a row's version
    ("oracle", "RAW"): (Plain.BINARY, OPAQUE),
    ("oracle", "ROWID"): (Plain.STRING, OPAQUE),
    ("oracle", "INTERVAL"): (Plain.DURATION, OPAQUE),  # DAY TO SECOND
}


def tables(connection: Connection) -> list[str]:
    return sorted(_table_names(inspect(connection), None))


def describe(adapter: ConnectionAdapter, written: str) -> StoredTable:
    connection = adapter.connection
    inspector, dialect = inspect(connection), connection.dialect
    for schema, name in candidate_paths(written):
        if (schema is None or schema in inspector.get_schema_names()) and name in _table_names(inspector, schema):
            with warnings.catch_warnings(action="ignore", category=SAWarning):  # of a type that it does not know
                found = inspector.get_columns(name, schema)

            def stored_name(each: str) -> str:
                # SQLAlchemy gives in lower case what Oracle and its like hold in upper case.
                return (dialect.denormalize_name(each) or each) if dialect.requires_name_normalize else each

            columns = tuple(StoredColumn(stored_name(c["name"]), *_map_type(c["type"], adapter)) for c in found)
            server = BACKTICKS if dialect.identifier_preparer.initial_quote == "`" else ""
            return StoredTable(tuple(map(stored_name, filter(None, (schema, name)))), columns, server=server)
    raise unknown_table(written, tables(connection))


def _table_names(inspector: Inspector, schema: str | None) -> set[str]:
    names = set(inspector.get_table_names(schema))
    for more in (inspector.get_view_names, inspector.get_materialized_view_names):
        with suppress(NotImplementedError):
            names.update(more(schema))
    return names


def _map_type(reflected: types.TypeEngine[Any], adapter: ConnectionAdapter) -> tuple[ValueType, str]:
    if known := adapter.map_reflected_type(reflected):
        return known
    name, server = type(reflected).__name__, adapter.connection.dialect.name
    if (server, name) in _OWN_TYPES:
        return _OWN_TYPES[server, name]
    unknown = Plain.ANY, "that SQLAlchemy calls unknown" if name == "NullType" else name
    type_, native = next(((ours, native) for cls, ours, native in _TYPES if isinstance(reflected, cls)), unknown)
    if type_ is Plain.TIME and getattr(reflected, "timezone", False):
        return Plain.ANY, "TIME WITH TIME ZONE"
    precision, scale = getattr(reflected, "precision", None), getattr(reflected, "scale", None)
    if type_ is Plain.NUMBER and precision and scale is not None and 0 <= scale <= precision <= MAX_DIGITS:
        return Exact(precision - scale, scale), native
    # Oracle's INTEGER has 38 digits.
    if type_ == INT64 and (server == "oracle" or (name == "BIGINT" and getattr(reflected, "unsigned", False))):
        return Exact(MAX_DIGITS if server == "oracle" else 20), native
    return type_, native
