"""Writing to MySQL and MariaDB. Rows wait in a temporary table, which goes with its connection."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from relix_dialects.mysql.columns import TEXTS, parsed
from relix_dialects.sql import cast
from relix_dialects.stored import StoredColumn, StoredTable
from relix_dialects.types import MAX_DIGITS, Exact, Plain, ValueType, kind_of
from relix_federation.errors import SourceError
from relix_federation.writing.load import Load, Mode, new_scale
from relix_federation.writing.slots import Slot, slot_kind
from relix_federation.writing.statements import Statements, cascade_refusal

# Without the last, a 0 in an AUTO_INCREMENT column would become the next number.
_SETTINGS = (
    "SET SESSION time_zone = '+00:00', sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION,NO_AUTO_VALUE_ON_ZERO',"
    " default_storage_engine = InnoDB, default_tmp_storage_engine = InnoDB"
)
_IS_TRANSACTIONAL = """SELECT 1 FROM information_schema.tables t JOIN information_schema.engines e USING (engine)
    WHERE t.table_schema = COALESCE(%s, DATABASE()) AND t.table_name = %s AND e.transactions = 'YES'"""
_CASCADES = """SELECT table_name FROM information_schema.referential_constraints
    WHERE unique_constraint_schema = COALESCE(%s, DATABASE()) AND referenced_table_name = %s
        AND table_name <> referenced_table_name AND delete_rule NOT IN ('RESTRICT', 'NO ACTION')"""
_NEW_TYPES = {
    "boolean": "bit(1)",
    "date": "date",
    "time": "time(6)",
    "duration": "time(6)",
    "timestamp": "datetime(6)",
    "json": "json",
}
_TEXT_LENGTHS = {"tinytext": 2**8 - 1, "text": 2**16 - 1, "mediumtext": 2**24 - 1}
_LONGEST_KEY = 255
_CHOICE = re.compile(r"'((?:[^']|'')*)'")


class MySqlWriter:
    """`connect` lends a connection that is not used again, and turns its errors into ours."""

    holds_nested = False

    def __init__(self, connect: Callable[[], AbstractContextManager[Any]], is_mariadb: bool) -> None:
        self._connect = connect
        self._collation = "utf8mb4_nopad_bin" if is_mariadb else "utf8mb4_0900_bin"

    def slots(self, table: StoredTable, mode: Mode) -> Sequence[Slot]:
        place = (None, *table.path)[-2:]
        with self._connect() as connection, connection.cursor() as cursor:
            if not _ask(cursor, _IS_TRANSACTIONAL, place):
                raise SourceError("it is a view or has no transactions, so it cannot be written all or nothing")
            for (referrer,) in _ask(cursor, _CASCADES, place) if mode is Mode.REPLACE else ():
                raise cascade_refusal(referrer)
        return [_slot(each) for each in table.columns or ()]

    def new_slot(self, name: str, type_: ValueType, is_key: bool) -> Slot:
        kind = slot_kind(type_)
        if kind == "string":
            native = f"varchar({_LONGEST_KEY})" if is_key else "longtext"
            return Slot(name, kind, f"{native} COLLATE {self._collation}", length=_LONGEST_KEY if is_key else None)
        if isinstance(type_, Exact):
            return Slot(name, kind, "bigint" if type_.integer else f"decimal({MAX_DIGITS},{new_scale(type_)})")
        return Slot(name, kind, "double" if type_ is Plain.FLOAT else _NEW_TYPES[kind])

    def write(self, load: Load) -> None:
        statements = Statements(load, "mysql", lambda text: cast(text, "BINARY"))
        with self._connect() as connection, connection.cursor() as cursor:
            cursor.execute(_SETTINGS)
            cursor.execute(statements.create_stage(like_target=load.exists))
            insert = f"INSERT INTO {statements.stage} VALUES ({', '.join(['%s'] * len(load.slots))})"
            for batch in load.batches:
                cursor.executemany(insert, list(zip(*map(_bound, batch.columns, load.slots), strict=True)))
            statements.check_keys(lambda query: _ask(cursor, query))
            if not load.exists:
                # CREATE TABLE ends a transaction, but together with its SELECT it is all or nothing.
                cursor.execute(f"{statements.create_table()} {statements.text(statements.staged_rows())}")
                return
            for statement in ("START TRANSACTION", *statements.moves(), "COMMIT"):
                cursor.execute(statement)


def _ask(cursor: Any, query: str, parameters: Sequence[object] | None = None) -> Sequence[Sequence[Any]]:
    cursor.execute(query, parameters)
    return list(cursor.fetchall())


def _slot(column: StoredColumn) -> Slot:
    native, name = column.native or "", column.name
    base, size, scale = parsed(native)
    if base in TEXTS:
        padded = (" $", "would lose the spaces at its end") if base == "char" else None
        return Slot(name, "string", native, length=size or _TEXT_LENGTHS.get(base), refused=padded)
    match base:
        case "enum":
            choices = (each.replace("''", "'").replace("\\\\", "\\") for each in _CHOICE.findall(native))
            return Slot(name, "string", native, choices=tuple(choices))
        case "json":
            return Slot(name, "json", native)
        case "float" | "double":
            return Slot(name, "number", native, scale if size else None, float_bits=32 if base == "float" else 64)
        case "time":
            return Slot(name, "time", native, places=size, second_kind="duration")
        case "datetime" | "timestamp":
            return Slot(name, kind_of(column.type), native, places=size)
        case "uuid" | "inet4" | "inet6":
            return Slot(name, "string", native)
    if column.type is Plain.STRING or base == "year":
        return Slot(name, "unwritable", native)
    return Slot(name, kind_of(column.type), native, places=scale)


def _bound(values: pa.Array, slot: Slot) -> list[Any]:
    if pa.types.is_floating(values.type) and (wrong := pc.invert(pc.is_finite(values))).true_count:
        slot.refuse(values.filter(wrong)[0].as_py(), "cannot be stored")
    if pa.types.is_duration(values.type):
        return [None if each is None else _as_time(each) for each in values.view(pa.int64()).to_pylist()]
    return list((values.cast(pa.string()) if pa.types.is_temporal(values.type) else values).to_pylist())


def _as_time(microseconds: int) -> str:
    seconds, fraction = divmod(abs(microseconds), 1_000_000)
    return f"{'-' * (microseconds < 0)}{seconds // 3600}:{seconds // 60 % 60:02}:{seconds % 60:02}.{fraction:06}"
