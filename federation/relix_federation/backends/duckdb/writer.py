"""Writing to a DuckDB file. It is opened for writing only once every row is staged, so the query may be reading it."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any

from duckdb import DuckDBPyConnection
from duckdb.sqltypes import DuckDBPyType
from sqlglot import exp

from relix_dialects.duckdb.dialect import DUCKDB
from relix_dialects.duckdb.storage import type_name
from relix_dialects.duckdb.templates import column
from relix_dialects.portable import Expr
from relix_dialects.sql import cast
from relix_dialects.stored import StoredTable, StoredType
from relix_dialects.templates import fill
from relix_dialects.types import MAX_DIGITS, Exact, ListOf, Plain, StructOf, ValueType, kind_of
from relix_federation.backends.duckdb.catalog import place_of
from relix_federation.core.errors import SourceError
from relix_federation.core.writing.merging import check_staged_keys, merge
from relix_federation.core.writing.statements import Statements, table_at, trigger_error
from relix_federation.core.writing.target_columns import TargetColumn, new_column_kind
from relix_federation.core.writing.writer import Changes, Load, Mode, new_scale

Lender = Callable[[], AbstractContextManager[DuckDBPyConnection]]

_KINDS = {
    **dict.fromkeys(("varchar", "enum", "uuid", "bit"), "string"),
    **dict.fromkeys(("map", "variant"), "json"),
    "time with time zone": "time",
    **dict.fromkeys(("timestamp", "timestamp_s", "timestamp_ms", "timestamp_ns"), "timestamp"),
    **dict.fromkeys(("timestamp with time zone", "timestamptz_ns"), "timestamp"),
    "time_ns": "time",
    **dict.fromkeys(("list", "array"), "array"),
    **{name: name for name in ("boolean", "date", "time", "struct")},
    "interval": "duration",
    "blob": "binary",
}
_FILLED_IN = r"""SELECT column_name, is_generated, regexp_extract(column_default, '^nextval\((''[^'']+'')\)$', 1)
    FROM duckdb_columns() WHERE database_name = ? AND schema_name = ? AND table_name = ?"""
_INTEGER_BITS = {"TINYINT": 8, "SMALLINT": 16, "INTEGER": 32, "BIGINT": 64}
_PLACES = {"timestamp_s": 0, "timestamp_ms": 3, "timestamp_ns": 9, "timestamptz_ns": 9, "time_ns": 9}


class DuckDbWriter:
    """Writes a DuckDB file. `reading` lends a connection with the file attached, and `unattached` one without. `attach`
    gives the latter the file to write, in a transaction, under the name that it yields.
    """

    supports_nested = True
    supports_infinity = True
    supports_transactional_ddl = True

    def __init__(
        self, reading: Lender, unattached: Lender, attach: Callable[[DuckDBPyConnection], AbstractContextManager[str]]
    ) -> None:
        self._reading, self._unattached, self._attach = reading, unattached, attach
        self._place: tuple[str, ...] | None = None

    def target_columns(self, table: StoredTable, mode: Mode) -> Sequence[TargetColumn]:
        with self._reading() as connection:
            if (place := place_of(connection, table.path[0])) is None:
                raise SourceError("it is a view, which cannot be written")
            empty = connection.sql(exp.select(exp.Star()).from_(table_at(place)).limit(0).sql("duckdb"))
            self._place = place[1:]
            filled_in = {name: rest for name, *rest in connection.execute(_FILLED_IN, place).fetchall()}
            return [
                replace(each, is_generated=filled_in[each.name][0], sequence=filled_in[each.name][1] or None)
                for each in map(_target_column, empty.columns, empty.types)
            ]

    def can_widen(self, column: TargetColumn, stored: StoredType) -> bool:
        return not stored.needs_text

    def new_column(self, name: str, type_: ValueType, is_key: bool, stored: StoredType | None) -> TargetColumn:
        if stored and (native := stored.native if stored.backend == "duckdb" else _nearest_type(type_, stored)):
            with self._unattached() as connection:
                return _target_column(name, connection.sqltype(native))
        if native := _native_type(type_):
            bits = 64 if type_ is Plain.FLOAT else None
            return TargetColumn(name, kind_of(type_), native, places=_PLACES.get(native.lower()), float_bits=bits)
        return TargetColumn(name, new_column_kind(type_), "VARCHAR" if type_ is Plain.NULL else "JSON")

    def takes_source_text(self, stored: StoredType, existing: TargetColumn | None) -> bool:
        return stored.backend == "duckdb" and (existing is None or existing.native == stored.native)

    def write(self, load: Load) -> Changes:
        with self._unattached() as connection:
            staging, cursor = Statements(load, "duckdb", _by_code_point), _Cursor(connection)
            connection.execute(staging.create_stage(like_target=False))
            for batch in load.batches:
                connection.register("batch", batch)
                values = [
                    _check_and_select(connection, column(f"c{i}"), each) for i, each in enumerate(load.target_columns)
                ]
                connection.execute(staging.insert_staged(exp.select(*values).from_("batch")))
                connection.unregister("batch")
            check_staged_keys(cursor, staging)
            with self._attach(connection) as database:
                path = (database, *("main", *(self._place or load.path))[-2:])
                changes = _move(cursor, staging.to(replace(load, path=path)))
            connection.execute(staging.drop_stage())
            return changes


@dataclass
class _Cursor:
    connection: DuckDBPyConnection

    def fetch(self, query: str) -> Sequence[Sequence[Any]]:
        return self.connection.execute(query).fetchall()

    def change(self, statement: str) -> int:
        return int(self.fetch(statement)[0][0])


def _move(cursor: _Cursor, statements: Statements) -> Changes:
    load, deleted = statements.load, 0
    if not load.exists:
        cursor.fetch(statements.create_table())
    for clause in statements.additions() + statements.widenings():
        cursor.fetch(f"ALTER TABLE {statements.target} {clause}")
    if load.exists and load.mode is Mode.REPLACE:
        _check_triggers(cursor.connection, statements.deletion)
        deleted = cursor.change(statements.deletion)
    changes = Changes(deleted=deleted) + merge(cursor, statements, load.batches.rows)
    for target, (least, greatest) in load.batches.id_ranges.items():
        _advance_sequence(cursor, target.sequence or "", least, greatest)
    return changes


def _advance_sequence(cursor: _Cursor, name: str, least: int, greatest: int) -> None:
    """Two values are drawn to learn where it stands and which way it runs, as its name may be spelled in many ways."""
    ((first,), (second,)) = cursor.fetch(f"SELECT nextval({name}) FROM range(2)")
    furthest = greatest if second > first else least
    is_behind = (furthest - first) * (second - first) >= 0
    cursor.fetch(f"SELECT setval({name}, {furthest})" if is_behind else f"SELECT setval({name}, {first}, false)")


def _check_triggers(connection: DuckDBPyConnection, deletion: str) -> None:
    """A statement's plan holds those of all the triggers that it sets off."""
    ((_, plan),) = connection.execute(f"EXPLAIN (FORMAT json) {deletion}").fetchall()
    operators = json.loads(plan)
    for each in operators:
        operators += each["children"]
    if sum(each["name"] in ("DELETE", "UPDATE") for each in operators) > 1:
        raise trigger_error(None)


def _by_code_point(text: Expr) -> Expr:
    return exp.Collate(this=cast(text, "VARCHAR"), expression=exp.Var(this="C"))


def _nearest_type(type_: ValueType, stored: StoredType) -> str | None:
    """DuckDB's name for another backend's type, where that says more than the physical type."""
    if isinstance(type_, ListOf) and stored.element:
        element = _nearest_type(
            type_.element,
            stored if isinstance(type_.element, ListOf) and not stored.element.element else stored.element,
        )
        return element and f"{element}[]"
    if isinstance(type_, Exact) and stored.integer_bits:
        return "U" * stored.unsigned + next(name for name, bits in _INTEGER_BITS.items() if bits >= stored.integer_bits)
    if isinstance(type_, Exact) and stored.digits and stored.digits[0] <= MAX_DIGITS:
        return "DECIMAL({},{})".format(*stored.digits)
    if type_ is Plain.FLOAT and stored.float_bits == 32:
        return "FLOAT"
    if type_ is Plain.TIMESTAMP and stored.zoned:
        return "TIMESTAMPTZ"
    return "UUID" if type_ is Plain.STRING and stored.is_uuid else None


def _native_type(type_: ValueType) -> str | None:
    """DuckDB's name for a type, or None where only JSON holds the values."""
    match type_:
        case Exact(integer=False):
            return f"DECIMAL({MAX_DIGITS},{new_scale(type_)})"
        case ListOf():
            element = _native_type(type_.element)
            return element and f"{element}[]"
        case StructOf() if type_.fields:
            natives = [_native_type(each) for _, each in type_.fields]
            names = [exp.to_identifier(name, quoted=True).sql("duckdb") for name, _ in type_.fields]
            fields = ", ".join(f"{name} {each}" for name, each in zip(names, natives, strict=True))
            return f"STRUCT({fields})" if all(natives) else None
    return type_name(type_) if isinstance(type_, Exact | Plain) and type_ is not Plain.NULL else None


def _target_column(name: str, type_: DuckDBPyType) -> TargetColumn:
    native = str(type_)
    if type_.id in ("float", "double"):
        return TargetColumn(name, "number", native, float_bits=32 if type_.id == "float" else 64)
    if type_.id == "decimal":
        return TargetColumn(name, "number", native, places=int(str(type_.children[1][1])))
    if type_.id.endswith(("int", "integer", "bignum")):
        return TargetColumn(name, "number", native, places=0)
    kind = "json" if native == "JSON" else _KINDS.get(type_.id, "unwritable")
    return TargetColumn(name, kind, native, places=_PLACES.get(type_.id))


def _check_and_select(connection: DuckDBPyConnection, given: Expr, target_column: TargetColumn) -> Expr:
    """The SQL that reads a column of the batch. A nested value must be the same again when it is cast back."""
    if target_column.kind in ("array", "struct"):
        changed = "SELECT CAST($v AS VARCHAR) FROM batch WHERE cast_to_type($stored, $v) IS DISTINCT FROM $v LIMIT 1"
        query = fill(changed, v=given, stored=cast(given, target_column.native))
        for (value,) in connection.execute(DUCKDB.print(query)).fetchall():
            target_column.refuse(value, "would be changed")
    if target_column.native.startswith(("MAP(", "VARIANT")) and target_column.kind == "json":
        given = cast(given, "JSON")
        changed = "SELECT CAST($v AS VARCHAR) FROM batch WHERE CAST($stored AS JSON) <> json($v) LIMIT 1"
        query = fill(changed, v=given, stored=cast(given, target_column.native))
        for (value,) in connection.execute(DUCKDB.print(query)).fetchall():
            target_column.refuse(value, "would be changed")
    # DuckDB's own way from a decimal to a float is not always to the nearest.
    return cast(given, "VARCHAR") if target_column.float_bits or target_column.native == "BIGNUM" else given
