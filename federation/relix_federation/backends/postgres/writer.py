"""Writing to Postgres: COPY, in one transaction that also makes the table."""

from __future__ import annotations

import binascii
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from typing import Any

import psycopg
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from psycopg.rows import tuple_row
from sqlglot import exp

from relix_dialects.portable import Expr, identifier
from relix_dialects.sql import cast
from relix_dialects.stored import StoredTable, StoredType
from relix_dialects.types import Exact, Plain, ValueType
from relix_federation.backends.postgres.nested_text import check_unique_keys, encode_nested
from relix_federation.backends.postgres.pool import CONFIGURE
from relix_federation.backends.postgres.side_effects import SideEffects
from relix_federation.backends.postgres.stored_types import Details
from relix_federation.backends.postgres.target_types import (
    LONGEST_NAME,
    PostgresColumn,
    nearest_column,
    own_column,
    read_columns,
)
from relix_federation.core.errors import SourceError
from relix_federation.core.infinities import convert_finite, has_infinity
from relix_federation.core.writing.statements import Statements, table_at
from relix_federation.core.writing.target_columns import TargetColumn, new_column_kind, new_native_type
from relix_federation.core.writing.writer import Load, Mode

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
_CSV = pyarrow.csv.WriteOptions(include_header=False, batch_size=8192)


class PostgresWriter:
    """`connect` lends a psycopg connection, and turns its errors into ours."""

    supports_nested = False
    supports_infinity = True

    def __init__(self, connect: Callable[[], AbstractContextManager[Any]]) -> None:
        self._connect = connect
        self._answers: dict[tuple[str, ...], list[Any]] = {}

    def target_columns(self, table: StoredTable, mode: Mode) -> Sequence[TargetColumn]:
        named = {"table": table_at(table.path).sql("postgres")}
        with self._connect() as connection, _cursor(connection) as cursor:
            SideEffects(cursor, named["table"]).check_catalog(mode)
            return read_columns(named["table"], lambda query, given: cursor.execute(query, given).fetchall())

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

    def write(self, load: Load) -> None:
        _check_name(load.path[-1])
        statements = Statements(load, "postgres", _by_code_point)
        with self._connect() as connection, _cursor(connection) as cursor, connection.transaction():
            cursor.execute(CONFIGURE)
            effects = SideEffects(cursor, statements.target)
            if not load.exists:
                cursor.execute(statements.create_table())
            elif load.mode is not Mode.APPEND:
                # Other writers wait. Readers go on, and the query itself may be one, so TRUNCATE will not do.
                cursor.execute(f"LOCK TABLE {statements.target} IN SHARE ROW EXCLUSIVE MODE")
                effects.check_catalog(load.mode)  # again, now that no foreign key can be added
            if load.mode is Mode.UPSERT:
                _upsert(cursor, statements, load, effects)
            elif load.mode is Mode.REPLACE and load.exists:
                _replace(cursor, statements, load, effects)
            else:
                _copy(cursor, statements.target_with_columns, load)


def _replace(cursor: psycopg.Cursor[Any], statements: Statements, load: Load, effects: SideEffects) -> None:
    with effects.guard_deletion():
        cursor.execute(statements.deletion)
    statements.check_emptied(lambda query: cursor.execute(query).fetchall())
    _copy(cursor, statements.target_with_columns, load)
    with effects.guard_deletion():
        cursor.execute("SET CONSTRAINTS ALL IMMEDIATE")  # runs the deferred triggers


def _upsert(cursor: psycopg.Cursor[Any], statements: Statements, load: Load, effects: SideEffects) -> None:
    cursor.execute(statements.create_stage(like_target=True))
    _copy(cursor, statements.stage, load)
    cursor.execute(f"ANALYZE {statements.stage}")
    statements.check_keys(lambda query: cursor.execute(query).fetchall())
    effects.check_inherited_rows(statements)
    *updates, insert = statements.moves()
    for update in updates:
        with effects.guard_update():
            cursor.execute(update)
    cursor.execute(insert)
    cursor.execute(statements.drop_stage())


def _cursor(connection: Any) -> psycopg.Cursor[Any]:
    if not isinstance(connection, psycopg.Connection):
        raise SourceError("writing needs the driver psycopg 3: make the Engine with postgresql+psycopg://")
    return connection.cursor(row_factory=tuple_row)


def _check_name(name: str) -> None:
    if len(name.encode()) > LONGEST_NAME:
        raise SourceError(f"Postgres would cut the name '{name}' to {LONGEST_NAME} bytes")


def _by_code_point(text: Expr) -> Expr:
    return exp.Collate(this=cast(text, "TEXT"), expression=identifier("C"))


def _copy(cursor: psycopg.Cursor[Any], table: str, load: Load) -> None:
    """Arrow quotes every text and no NULL, as COPY needs. One batch is sent while the next is made."""
    with cursor.copy(f"COPY {table} FROM STDIN (FORMAT csv)") as copy, ThreadPoolExecutor(1) as sender:
        sending = sender.submit(lambda: None)
        for batch in load.batches:
            columns = list(map(_encode_for_copy, batch.columns, load.target_columns))
            text = pa.BufferOutputStream()
            pyarrow.csv.write_csv(pa.record_batch(columns, names=batch.schema.names), text, _CSV)
            sending.result()
            sending = sender.submit(copy.write, memoryview(text.getvalue()).cast("B"))
        sending.result()


def _encode_for_copy(values: pa.Array, column: TargetColumn) -> pa.Array:
    if pa.types.is_duration(values.type):
        return pc.replace_substring_regex(values.view(pa.int64()).cast(pa.string()), r"(.+)", r"\1 microseconds")
    if has_infinity(values):
        return convert_finite(values, lambda finite: finite.cast(pa.string()))
    if pa.types.is_binary(values.type):
        return _to_hex(values)
    if isinstance(column, PostgresColumn):
        if column.kind in ("array", "struct"):
            return encode_nested(values, column)
        if column.base == "bit" and pa.types.is_boolean(values.type):
            return values.cast(pa.int8())
        if column.loses_repeated_keys:
            check_unique_keys(values, column)
    return values


def _to_hex(values: pa.Array) -> pa.Array:
    """Bytes as a bytea's text. The whole buffer is converted at once, which doubles each offset."""
    validity, offsets, data = pa.concat_arrays([values.cast(pa.large_binary())]).buffers()
    doubled = pc.multiply(pa.Array.from_buffers(pa.int64(), len(values) + 1, [None, offsets]), 2)
    buffers = [validity, doubled.buffers()[1], pa.py_buffer(binascii.hexlify(data))]
    return pc.binary_replace_slice(pa.Array.from_buffers(pa.large_string(), len(values), buffers), 0, 0, "\\x")
