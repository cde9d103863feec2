"""MySQL's stored types: what each reads as, and the SQL that makes a column act as that type.

A column's `native` is its COLUMN_TYPE, such as `int(10) unsigned`, or `json`.
"""

from __future__ import annotations

import re
from typing import Any

from sqlglot import exp

from relix_dialects.mysql.casts_and_constants import by_code_point, convert_charset, text_constant
from relix_dialects.mysql.temporal import time_in_microseconds
from relix_dialects.portable import Expr, stored_column, type_of
from relix_dialects.sql import BARE_COLUMN, cast, function, number, widen_float
from relix_dialects.stored import CLAIMED_EXACT, StoredColumn
from relix_dialects.types import INT32, INT64, Exact, Plain, ValueType, exact

_NATIVE = re.compile(r"(\w+)(?:\((\d+)(?:,(\d+))?\))?")
_TYPES: dict[str, ValueType] = {
    "tinyint": exact(3),
    "smallint": exact(5),
    "mediumint": exact(8),
    "int": INT32,
    "bigint": INT64,
    "year": exact(4),
    "float": Plain.FLOAT,
    "double": Plain.FLOAT,
    "date": Plain.DATE,
    "time": Plain.TIME,
    "datetime": Plain.TIMESTAMP,
    "timestamp": Plain.TIMESTAMP,
    "json": Plain.ANY,
}
_UNSIGNED_64 = Exact(20)
TEXTS = ("char", "varchar", "tinytext", "text", "mediumtext", "longtext")
BYTES = ("binary", "varbinary", "tinyblob", "blob", "mediumblob", "longblob", "vector")
SHAPES = re.compile("geom.*|(multi)?(point|linestring|polygon)")


def parse_native_type(native: str | None) -> tuple[str, int, int]:
    """A type's name, and the numbers in its brackets, or 0."""
    found = _NATIVE.match(native or "")
    return (found[1], int(found[2] or 0), int(found[3] or 0)) if found else ("", 0, 0)


def value_type(native: str) -> ValueType:
    """Any type that we have no other word for is its text."""
    name, size, scale = parse_native_type(native)
    if name == "decimal":
        return Exact(size - scale, scale)
    if name == "bit":
        return Plain.BOOLEAN if size == 1 else _UNSIGNED_64
    if name == "bigint" and "unsigned" in native:
        return _UNSIGNED_64
    if name in BYTES or SHAPES.fullmatch(name):
        return Plain.BINARY
    return _TYPES.get(name, Plain.STRING)


def translate_column(node: Expr, parts: dict[str, Any]) -> Expr:
    """The result remembers its `BARE_COLUMN`, for the clauses that an index can serve."""
    bare, stored = exp.Column(**parts), stored_column(node)
    if stored is None:
        return bare
    value = _value(bare.copy(), stored, type_of(node))
    BARE_COLUMN.set(value, (bare, stored))
    # Trusting the key, the server would skip a DISTINCT and stop a search at one row. A call hides the column from it.
    return function("COALESCE", value) if stored.in_unenforced_key else value


def _value(column: Expr, stored: StoredColumn, type_: ValueType) -> Expr:
    name, size, _ = parse_native_type(stored.native)
    if stored.type is Plain.STRING or (stored.type is Plain.BINARY and type_ is Plain.STRING):
        return _text(column, name, stored.collation)
    if name == "binary":  # in a UNION or a CASE, the server would pad it to the length of a longer one
        return cast(column, "BINARY")
    if SHAPES.fullmatch(name):
        # The WKB follows four bytes of SRID. MySQL's ST_AsBinary would put a latitude first.
        return function("SUBSTRING", column, number(5))
    if name == "float" or (name == "double" and size):
        return widen_float(column)
    if name in ("bit", "year"):  # the server would take 24 for the year 2024
        return cast(column, "UNSIGNED")
    if name == "json":
        return convert_charset(column)
    if name == "time" and type_ is Plain.DURATION:
        return time_in_microseconds(column, signed=True)
    return column


def _text(column: Expr, name: str, collation: str | None) -> Expr:
    if name in BYTES:
        column = function("CONCAT", text_constant("\\x"), function("LOWER", function("HEX", column)))
    elif SHAPES.fullmatch(name):
        column = function("ST_ASTEXT", column)
    elif name in ("", *TEXTS) and collation == CLAIMED_EXACT:
        return column
    elif name in TEXTS and (collation or "").startswith("utf8mb4_"):
        return by_code_point(column)
    return by_code_point(convert_charset(column))
