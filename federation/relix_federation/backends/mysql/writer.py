"""Writing to MySQL and MariaDB. Rows wait in a temporary table, which goes with its connection."""

from __future__ import annotations

import itertools
import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from decimal import Decimal
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from sqlglot import exp

from relix_dialects.mysql.columns import SHAPES, parse_native_type
from relix_dialects.portable import Expr
from relix_dialects.sql import cast
from relix_dialects.stored import StoredTable, StoredType
from relix_dialects.types import MAX_DIGITS, Exact, ValueType
from relix_federation.backends.mysql.adapter import MIN_ERROR_COUNT
from relix_federation.backends.mysql.side_effects import move_guarded
from relix_federation.backends.mysql.stored_types import new_target_column, srid_of, target_column, unquote_choices
from relix_federation.core.errors import SourceError
from relix_federation.core.writing.statements import Statements
from relix_federation.core.writing.target_columns import TargetColumn
from relix_federation.core.writing.writer import Load, Mode

# Without the last, a 0 in an AUTO_INCREMENT column would become the next number.
_SETTINGS = (
    "SET SESSION time_zone = '+00:00', sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION,NO_AUTO_VALUE_ON_ZERO',"
    " default_storage_engine = InnoDB, default_tmp_storage_engine = InnoDB,"
    " foreign_key_checks = 1, unique_checks = 1, sql_safe_updates = 0, sql_notes = 1"
)
_AUTO_INCREMENT = """SELECT column_name FROM information_schema.columns
    WHERE table_schema = COALESCE(%s, DATABASE()) AND table_name = %s AND INSTR(extra, 'auto_increment')"""
_IS_TRANSACTIONAL = """SELECT 1 FROM information_schema.tables t JOIN information_schema.engines e USING (engine)
    WHERE t.table_schema = COALESCE(%s, DATABASE()) AND t.table_name = %s AND e.transactions = 'YES'"""
_STATEMENT_BYTES = 512 << 10
_STAGED_COLUMN = re.compile(r"(?<=column )(?:'c(\d+)'|`[^`]*`\.`relix_\w+`\.`c(\d+)`|'relix_\w+\.c(\d+)')")
_LONG_NUMBER = r"[\d.]{16}|\d[eE]"  # a double keeps any other


class _Statements(Statements):
    def _build_update(
        self, target: Expr, stage: Expr, match: exp.Condition, values: Sequence[tuple[Expr, Expr]]
    ) -> Expr:
        """MySQL has no UPDATE … FROM."""
        target.set("joins", [exp.Join(this=stage, on=match)])
        return exp.Update(this=target, expressions=[column.eq(value) for column, value in values])


class MySqlWriter:
    """`connect` lends a connection that is not used again, and turns its errors into ours."""

    supports_nested = False
    supports_infinity = False

    def __init__(self, connect: Callable[[], AbstractContextManager[Any]], is_mariadb: bool) -> None:
        self._connect, self._is_mariadb = connect, is_mariadb

    def target_columns(self, table: StoredTable, mode: Mode) -> Sequence[TargetColumn]:
        place = (None, *table.path)[-2:]
        with self._connect() as connection, connection.cursor() as cursor:
            if not _fetch(cursor, _IS_TRANSACTIONAL, place):
                raise SourceError("it is a view or has no transactions, so it cannot be written all or nothing")
            numbered = {name for (name,) in _fetch(cursor, _AUTO_INCREMENT, place)}
        # The server may put the next number or the current time in place of a NULL.
        return [
            replace(target_column(each.name, each.native or ""), nullable=each.nullable and each.name not in numbered)
            for each in table.columns or ()
        ]

    def new_column(self, name: str, type_: ValueType, is_key: bool, stored: StoredType | None) -> TargetColumn:
        is_wide_number = stored and stored.is_text and stored.digits
        return new_target_column(name, Exact(MAX_DIGITS) if is_wide_number else type_, is_key, stored, self._is_mariadb)

    def takes_source_text(self, stored: StoredType, existing: TargetColumn | None) -> bool:
        if stored.digits and stored.backend != "mysql":
            target = existing or new_target_column("", Exact(MAX_DIGITS), False, stored, self._is_mariadb)
            base, precision, scale = parse_native_type(target.native)
            return base == "decimal" and precision > MAX_DIGITS and scale >= stored.digits[1]
        return stored.backend == "mysql" and (existing is None or existing.native == stored.native)

    def write(self, load: Load) -> None:
        statements = _Statements(load, "mysql", lambda text: cast(text, "BINARY"))
        with self._connect() as connection, connection.cursor() as cursor:
            cursor.execute(_SETTINGS)
            if _fetch(cursor, "SELECT @@max_error_count")[0][0] < MIN_ERROR_COUNT:
                cursor.execute("SET SESSION max_error_count = %s", [MIN_ERROR_COUNT])
            cursor.execute(statements.create_stage(like_target=load.exists))
            for batch in itertools.chain.from_iterable(map(_split, load.batches)):
                for values, column in zip(batch.columns, load.target_columns, strict=True):
                    if column.kind == "json" and not self._is_mariadb:
                        _check_json_numbers(cursor, values, column)
                _stage(cursor, statements.stage, batch, load.target_columns)
            statements.check_keys(lambda query: _fetch(cursor, query))
            if not load.exists:
                # CREATE TABLE ends a transaction, but together with its SELECT it is all or nothing.
                cursor.execute(f"{statements.create_table()} {statements.text(statements.staged_rows())}")
                return
            cursor.execute("START TRANSACTION")
            move_guarded(cursor, statements, load)
            cursor.execute("COMMIT")


def _fetch(cursor: Any, query: str, parameters: Sequence[object] | None = None) -> Sequence[Sequence[Any]]:
    cursor.execute(query, parameters)
    return list(cursor.fetchall())


def _split(batch: pa.RecordBatch) -> Iterator[pa.RecordBatch]:
    """Splits a batch into parts that each fit one statement."""
    if batch.nbytes <= _STATEMENT_BYTES or batch.num_rows == 1:
        yield batch
    else:
        yield from _split(batch.slice(0, batch.num_rows // 2))
        yield from _split(batch.slice(batch.num_rows // 2))


def _stage(cursor: Any, stage: str, batch: pa.RecordBatch, columns: Sequence[TargetColumn]) -> None:
    """One statement, as the next would clear its warnings. Even a strict server only notes that it cut spaces."""
    row = f"({', '.join(['%s'] * len(columns))})"
    values = itertools.chain.from_iterable(zip(*map(_to_parameters, batch.columns, columns), strict=True))
    try:
        cursor.execute(f"INSERT INTO {stage} VALUES {', '.join([row] * batch.num_rows)}", list(values))
    except cursor.connection.DatabaseError as error:
        if not _STAGED_COLUMN.search(str(error.args[-1])):
            raise
        messages = [error.args[-1]]
    else:
        messages = [message for _, _, message in _fetch(cursor, "SHOW WARNINGS")]
    for message in messages:
        if found := _STAGED_COLUMN.search(message):
            column = columns[int(found[found.lastindex or 0])]
            reason = message[: found.start()].removesuffix(" for column ")
            raise SourceError(
                f"column '{column.name}' is {column.native}, which cannot hold a value as it is: {reason}"
            )


def _check_json_numbers(cursor: Any, texts: pa.Array, column: TargetColumn) -> None:
    """MySQL keeps a number in JSON as a 64-bit integer or a double, and does not always find the nearest double."""
    numbers: list[str] = []
    for text in texts.filter(pc.match_substring_regex(texts, _LONG_NUMBER)).to_pylist():
        json.loads(text, parse_int=numbers.append, parse_float=numbers.append)
    if numbers:
        ((kept,),) = _fetch(cursor, "SELECT CAST(%s AS JSON)", [f"[{','.join(numbers)}]"])
        for given, stored in zip(numbers, json.loads(kept, parse_float=Decimal), strict=True):
            if Decimal(given) != stored:
                column.refuse(Decimal(given), "would be rounded; round it, or write it as text")


def _to_parameters(values: pa.Array, column: TargetColumn) -> list[Any]:
    is_bits = column.kind == "number" and column.native.startswith("bit") and values.null_count < len(values)
    if is_bits and (least := pc.min(values).as_py()) < 0:
        column.refuse(least, "does not fit")  # the server would take its two's complement
    if pa.types.is_floating(values.type) and (wrong := pc.invert(pc.is_finite(values))).true_count:
        column.refuse(values.filter(wrong)[0].as_py(), "cannot be stored")
    if pa.types.is_floating(values.type) and column.float_bits == 32:
        values = values.cast(pa.string()).cast(pa.float32())  # the shortest text of the greatest is out of range
    if column.native.startswith(("year", "set(")):
        _check_members(values, column)
    if pa.types.is_binary(values.type):
        values = _to_stored_bytes(values, column)
    if pa.types.is_duration(values.type):
        return [None if each is None else _as_time(each) for each in values.view(pa.int64()).to_pylist()]
    return list((values.cast(pa.string()) if pa.types.is_temporal(values.type) else values).to_pylist())


def _check_members(values: pa.Array, column: TargetColumn) -> None:
    """The server takes 24 for the year 2024, and puts a SET's members in its own order and case."""
    choices = unquote_choices(column.native)
    for value in values.drop_null().unique().to_pylist():
        if not choices and not (value == 0 or 1901 <= value <= 2155):
            column.refuse(value, "is not one of its years")
        if choices and value != ",".join(each for each in choices if each in value.split(",")):
            column.refuse(value, "is not some of its members in their order")


def _to_stored_bytes(values: pa.Array, column: TargetColumn) -> pa.Array:
    base, size, _ = parse_native_type(column.native)
    if base == "binary" and (short := pc.less(pc.binary_length(values), size)).true_count:
        column.refuse(values.filter(short)[0].as_py(), "would be padded with zero bytes")
    # A geometry is stored as its SRID and its WKB.
    srid = srid_of(column.native).to_bytes(4, "little")
    return pc.binary_replace_slice(values, 0, 0, srid) if SHAPES.fullmatch(base) else values


def _as_time(microseconds: int) -> str:
    seconds, fraction = divmod(abs(microseconds), 1_000_000)
    return f"{'-' * (microseconds < 0)}{seconds // 3600}:{seconds // 60 % 60:02}:{seconds % 60:02}.{fraction:06}"
