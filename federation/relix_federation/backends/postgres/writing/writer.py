"""The writer for Postgres: the columns that it writes, and the transaction of a write."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any

import psycopg
from psycopg.rows import tuple_row

from relix_dialects.stored import StoredTable, StoredType
from relix_dialects.types import Exact, Plain, ValueType
from relix_federation.backends.postgres.pool import CONFIGURE
from relix_federation.backends.postgres.stored_types import Details
from relix_federation.backends.postgres.writing.loader import Loader
from relix_federation.backends.postgres.writing.sequences import mark_filled_in
from relix_federation.backends.postgres.writing.side_effects import SideEffects
from relix_federation.backends.postgres.writing.target_types import (
    LONGEST_NAME,
    PostgresColumn,
    nearest_column,
    own_column,
    read_columns,
)
from relix_federation.core.errors import SourceError
from relix_federation.core.writing.statements import table_at
from relix_federation.core.writing.target_columns import TargetColumn, new_column_kind, new_native_type
from relix_federation.core.writing.writer import Changes, Load, Mode

_NEW_TYPES = {
    "string": "text",
    "binary": "bytea",
    "boolean": "boolean",
    "date": "date",
    "time": "time",
    "timestamp": "timestamptz",
    "duration": "interval",
    "json": "jsonb",
}
_WIDENED = (
    "int2",
    "int4",
    "int8",
    "numeric",
    "float4",
    "varchar",
    "bpchar",
    "date",
    "time",
    "timestamp",
    "timestamptz",
)


class PostgresWriter:
    """`connect` lends a psycopg connection, and turns its errors into ours."""

    supports_nested = False
    supports_infinity = True
    supports_transactional_ddl = True

    def __init__(self, connect: Callable[[], AbstractContextManager[Any]]) -> None:
        self._connect = connect
        self._answers: dict[tuple[str, ...], list[Any]] = {}

    def target_columns(self, table: StoredTable, mode: Mode) -> Sequence[TargetColumn]:
        name = table_at(table.path).sql("postgres")
        with self._connect() as connection, _cursor(connection) as cursor:
            SideEffects(cursor, name).check_catalog(mode)
            columns = read_columns(name, lambda query, given: cursor.execute(query, given).fetchall())
            return mark_filled_in(cursor, name, columns)

    def can_widen(self, column: TargetColumn, stored: StoredType) -> bool:
        source = stored.details
        return isinstance(source, Details) and source.base in _WIDENED and stored.native == source.base_name

    def new_column(self, name: str, type_: ValueType, is_key: bool, stored: StoredType | None) -> TargetColumn:
        _check_name(name)
        if stored and (column := self._carried_column(name, type_, stored)):
            return column
        if type_ is Plain.FLOAT:
            return TargetColumn(name, "number", "double precision")
        if isinstance(type_, Exact):
            return TargetColumn(name, "number", "bigint" if type_.integer else "numeric")
        kind = new_column_kind(type_)
        return TargetColumn(name, kind, new_native_type(_NEW_TYPES, kind, name))

    def takes_source_text(self, stored: StoredType, existing: TargetColumn | None) -> bool:
        target = existing or self._carried_column("", Plain.NULL, stored)
        return isinstance(target, PostgresColumn) and target.holds_text_of(stored)

    def _carried_column(self, name: str, type_: ValueType, stored: StoredType) -> TargetColumn | None:
        if not isinstance(stored.details, Details):
            return nearest_column(name, type_, stored)
        return own_column(name, stored, self._fetch)

    def _fetch(self, query: str, parameters: dict[str, str]) -> list[Any]:
        """Queries the catalog. A table's columns share few types, so the answers are kept."""
        key = (query, *parameters.values())
        if key not in self._answers:
            with self._connect() as connection, _cursor(connection) as cursor:
                self._answers[key] = cursor.execute(query, parameters).fetchall()
        return self._answers[key]

    def write(self, load: Load) -> Changes:
        _check_name(load.path[-1])
        with self._connect() as connection, _cursor(connection) as cursor, connection.transaction():
            cursor.execute(CONFIGURE)
            return Loader(cursor, load).run()


def _cursor(connection: Any) -> psycopg.Cursor[Any]:
    if not isinstance(connection, psycopg.Connection):
        raise SourceError("writing needs the driver psycopg 3: make the Engine with postgresql+psycopg://")
    return connection.cursor(row_factory=tuple_row)


def _check_name(name: str) -> None:
    if len(name.encode()) > LONGEST_NAME:
        raise SourceError(f"Postgres would cut the name '{name}' to {LONGEST_NAME} bytes")
