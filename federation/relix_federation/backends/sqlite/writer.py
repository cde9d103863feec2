"""Writing to SQLite. The file is locked only once every row is staged, so the query may be reading it."""

from __future__ import annotations

import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from sqlglot import exp

from relix_dialects.portable import Expr, identifier
from relix_dialects.sqlite.columns import value_type
from relix_dialects.stored import StoredTable, StoredType
from relix_dialects.types import INT64, Exact, Plain, ValueType, kind_of
from relix_federation.backends.sqlite.declared_types import change_declared_type
from relix_federation.backends.sqlite.side_effects import (
    check_cascades,
    commit_checked,
    enforce_foreign_keys,
    find_own_cascades,
    guard_deletion,
    guard_update,
)
from relix_federation.backends.sqlite.time_keys import respell_staged_keys
from relix_federation.core.errors import SourceError
from relix_federation.core.writing.merging import check_own_cascades, check_staged_keys, merge
from relix_federation.core.writing.statements import Statements, kept_rows_error, table_at
from relix_federation.core.writing.target_columns import (
    TargetColumn,
    convert_for_target,
    new_column_kind,
    new_native_type,
)
from relix_federation.core.writing.writer import Changes, Load, Mode
from relix_federation.python.json_encoding import iso_text

_NEW_TYPES = {"number": "REAL", "string": "TEXT", "binary": "BLOB", "duration": "INTERVAL"} | {
    kind: kind.upper() for kind in ("boolean", "date", "time", "timestamp", "json")
}
# A column without the affinity of text turns text that looks like a number into one.
_NUMERIC_TEXT = r"^\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*$", "would become a number"
_LONG_NUMBER = r"^-?[\d.]{17,}$", "would be rounded"


class _Statements(Statements):
    def text(self, statement: Expr) -> str:
        """OR ABORT, as a table may say to drop the rows that break its constraints."""
        if isinstance(statement, exp.Insert | exp.Update):
            statement.set("alternative", "ABORT")
        return super().text(statement)

    def respell_keys(self) -> str | None:
        return respell_staged_keys(self, self._stage)

    def delete_matched(self) -> str:
        """SQLite has no DELETE … USING. The keys are named twice, as the plain ones let an index serve."""
        own = [exp.Column(this=identifier(name)) for name in self.load.key_names]
        staged = self.staged_rows()
        staged = staged.select(*(each.unalias().copy() for each in staged.expressions))
        keys = exp.Tuple(expressions=[*own, *(_by_bytes(each.copy()) for each in own)])
        return self.text(exp.delete(table_at(self.load.path)).where(keys.isin(query=staged.subquery())))


@dataclass
class _Cursor:
    connection: sqlite3.Connection

    def fetch(self, query: str) -> Sequence[Sequence[Any]]:
        return self.connection.execute(query).fetchall()

    def change(self, statement: str) -> int:
        return self.connection.execute(statement).rowcount


class SqliteWriter:
    """`connect` lends a connection that may write, and turns its errors into ours."""

    supports_nested = False
    supports_infinity = False
    supports_transactional_ddl = True

    def __init__(
        self, connect: Callable[[], AbstractContextManager[sqlite3.Connection]], written: list[str] | None
    ) -> None:
        """In a transaction, the name of each table is added to `written`, and its foreign keys wait for the commit."""
        self._connect, self._written = connect, written

    def target_columns(self, table: StoredTable, mode: Mode) -> Sequence[TargetColumn]:
        with self._connect() as connection:
            plain = "SELECT 1 FROM sqlite_master WHERE name = ? AND sql LIKE 'CREATE TABLE%'"
            if not connection.execute(plain, table.path).fetchall():
                raise SourceError("it is a view or a virtual table, which cannot be written all or nothing")
            if mode is Mode.REPLACE:
                check_cascades(connection, table.path[0])
            columns = connection.execute("SELECT name, type, hidden FROM pragma_table_xinfo(?)", table.path)
            return [replace(_target_column(name, type_), is_generated=hidden > 1) for name, type_, hidden in columns]

    def can_widen(self, column: TargetColumn, stored: StoredType) -> bool:
        return column.kind == "number" and column.places == 0

    def new_column(self, name: str, type_: ValueType, is_key: bool, stored: StoredType | None) -> TargetColumn:
        if stored and stored.backend == "sqlite":
            # Outside a STRICT table, ANY would turn text into numbers.
            native = "" if stored.native.upper() == "ANY" else stored.native
            return replace(_target_column(name, native), native=native)
        if stored and stored.digits and isinstance(type_, Exact):
            return _target_column(name, "DECIMAL({},{})".format(*stored.digits))
        if stored and stored.length and type_ is Plain.STRING:
            return _target_column(name, f"VARCHAR({stored.length})")
        if isinstance(type_, Exact):
            return _target_column(name, "INTEGER" if type_.integer else "NUMERIC")
        return _target_column(name, new_native_type(_NEW_TYPES, new_column_kind(type_), name))

    def write(self, load: Load) -> Changes:
        statements = _Statements(load, "sqlite", _by_bytes)
        with self._connect() as connection:
            if self._written is not None:
                self._written.append(load.path[-1])
                with _staged(connection, statements, nullcontext):
                    return _move(connection, statements)
            with (
                enforce_foreign_keys(connection),
                _staged(connection, statements, lambda: begin(connection, "DEFERRED")),
                begin(connection, "IMMEDIATE"),
            ):
                changes = _move(connection, statements)
                commit_checked(connection, [load.path[-1]])
                return changes


@contextmanager
def _staged(
    connection: sqlite3.Connection, statements: Statements, transaction: Callable[[], AbstractContextManager[object]]
) -> Iterator[None]:
    load = statements.load
    connection.execute(statements.create_stage(like_target=load.exists and not load.added and not load.widened))
    try:
        insert = statements.insert_staged(exp.values([tuple(exp.Placeholder() for _ in load.target_columns)]))
        for batch in load.batches:
            with transaction():
                rows = zip(*map(_to_parameters, batch.columns, load.target_columns), strict=True)
                connection.executemany(insert, rows)
        check_staged_keys(_Cursor(connection), statements)
        yield
    finally:
        # An interrupt rolls a transaction back, and the table with it.
        connection.execute(statements.drop_stage().replace("TABLE", "TABLE IF EXISTS", 1))


def _move(connection: sqlite3.Connection, statements: _Statements) -> Changes:
    load, cursor, deleted = statements.load, _Cursor(connection), 0
    table = load.path[-1]
    # A replace may bring back the keys that other tables refer to.
    connection.execute("PRAGMA defer_foreign_keys = ON")
    if not load.exists:
        connection.execute(statements.create_table())
    for clause in statements.additions():
        connection.execute(f"ALTER TABLE {statements.target} {clause}")
    for old, new in load.widened:
        change_declared_type(connection, table, old, new)
    if load.mode is Mode.REPLACE:
        with guard_deletion(connection, table):
            deleted = cursor.change(statements.deletion)
        if cursor.fetch(statements.find_row()):
            raise kept_rows_error()
    if respelling := statements.respell_keys():
        connection.execute(respelling)
    if load.mode is Mode.DELETE:
        check_own_cascades(cursor, statements, find_own_cascades(connection, table))
    return Changes(deleted=deleted) + merge(
        cursor, statements, load.batches.rows, lambda: guard_update(connection, table)
    )


def begin(connection: sqlite3.Connection, kind: str) -> sqlite3.Connection:
    """Starts a transaction. As a context manager, the connection ends it."""
    if not connection.in_transaction:
        connection.execute(f"BEGIN {kind}")
    return connection


def _by_bytes(text: Expr) -> Expr:
    return exp.Collate(this=text, expression=exp.Var(this="BINARY"))


def _target_column(name: str, declared: str) -> TargetColumn:
    type_, native = value_type(declared), declared or "without a type"
    if "JSON" in declared.upper() and type_ is Plain.ANY:
        return TargetColumn(name, "json", native, refused=_LONG_NUMBER)
    if type_ in (Plain.ANY, Plain.BINARY):
        converts = declared and "BLOB" not in declared.upper()
        return TargetColumn(name, "scalar", native, refused=_NUMERIC_TEXT if converts else None)
    bits = 64 if type_ is Plain.FLOAT else None
    return TargetColumn(name, kind_of(type_), native, places=0 if type_ == INT64 else None, float_bits=bits)


def _to_parameters(values: pa.Array, column: TargetColumn) -> list[Any]:
    """SQLite has 64-bit integers, doubles, text and bytes."""
    type_ = values.type
    if pa.types.is_struct(type_):  # a mixed value, of which one member is set
        members = (
            convert_for_target(each, replace(column, kind=field.name))
            for each, field in zip(values.flatten(), type_, strict=True)
        )
        rows = zip(*(_to_parameters(each, column) for each in members), strict=True)
        return [next((value for value in row if value is not None), None) for row in rows]
    if pa.types.is_decimal(type_):
        numbers = values.to_pylist()
        is_integer = [each is None or (-(2**63) <= each < 2**63 and each == int(each)) for each in numbers]
        convert_for_target(
            values.filter(pc.invert(pa.array(is_integer, pa.bool_()))), replace(column, kind="number", float_bits=64)
        )
        return [v if v is None else int(v) if whole else float(v) for v, whole in zip(numbers, is_integer, strict=True)]
    if pa.types.is_floating(type_) and pc.is_nan(values).true_count:
        column.refuse(float("nan"), "would become NULL")
    if pa.types.is_duration(type_):
        return [None if each is None else iso_text(each) for each in values.to_pylist()]
    if pa.types.is_temporal(type_):
        values = pc.replace_substring_regex(values.cast(pa.string()), r"\.0+$", "")
    return list(values.to_pylist())
