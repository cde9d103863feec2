"""Postgres's stored types: what each reads as, and the SQL that makes a column act as that type."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from sqlglot import exp

from relix_dialects.portable import Expr, stored_column, type_of
from relix_dialects.postgres.casts_and_constants import failure, typed_constant
from relix_dialects.postgres.text import BY_CODE_POINT, by_code_point
from relix_dialects.sql import BARE_COLUMN, cast, function, infix, string
from relix_dialects.stored import CLAIMED_EXACT, NOT_UTF8, Json, StoredColumn
from relix_dialects.temporal_text import HAS_MONTHS
from relix_dialects.types import INT32, INT64, MAX_DIGITS, Exact, ListOf, Plain, ValueType

_TYPES: dict[str, ValueType] = {
    "int2": Exact(5, integer=True),
    "int4": INT32,
    "int8": INT64,
    "oid": INT32,
    "money": Plain.NUMBER,
    "float4": Plain.FLOAT,
    "float8": Plain.FLOAT,
    "bool": Plain.BOOLEAN,
    "bytea": Plain.BINARY,
    "date": Plain.DATE,
    "time": Plain.TIME,
    "timestamp": Plain.TIMESTAMP,
    "timestamptz": Plain.TIMESTAMP,
    "interval": Plain.DURATION,
    "json": Plain.ANY,
    "jsonb": Plain.ANY,
    "record": Plain.ANY,
}
# For the arrays whose elements would be other in JSON than in a column of their own.
_ELEMENT_CASTS = {"bpchar[]": "TEXT[]", "user-defined[]": "TEXT[]", "money[]": "NUMERIC[]"}


def value_type(native: str, modifier: int) -> ValueType:
    """By the catalog's `typname` and `atttypmod`. Any type that we have no other word for is its text."""
    if native == "numeric":
        return _numeric(modifier)
    if native == "bit" and modifier == 1:
        return Plain.BOOLEAN
    return _TYPES.get(native, Plain.STRING)


def numeric_digits(modifier: int) -> tuple[int, int]:
    """A NUMERIC's digits before the point and after it. Either may be negative."""
    packed = modifier - 4
    scale = ((packed & 0x7FF) ^ 1024) - 1024
    return (packed >> 16) - scale, scale


def _numeric(modifier: int) -> ValueType:
    if modifier < 0:
        return Plain.NUMBER
    whole, scale = numeric_digits(modifier)
    type_ = Exact(max(0, whole), max(0, scale))
    return type_ if type_.precision <= MAX_DIGITS else Plain.NUMBER


def translate_column(node: Expr, parts: dict[str, Any]) -> Expr:
    """The result remembers its `BARE_COLUMN`, for the clauses that an index can serve."""
    bare, stored = exp.Column(**parts), stored_column(node)
    native = stored and (stored.native or ("text" if stored.collation == CLAIMED_EXACT else None))
    if stored is None or not native or isinstance(type_of(node), Json):
        return bare
    value = _value(bare.copy(), stored, native)
    if stored.type is Plain.BINARY and type_of(node) is Plain.STRING:
        value = cast(value, "TEXT")
    BARE_COLUMN.set(value, (bare, stored))
    return value


def _value(column: Expr, stored: StoredColumn, native: str) -> Expr:
    if isinstance(stored.type, ListOf):
        through = _ELEMENT_CASTS.get(native)
        return _json_text(cast(column, through) if through else column)
    if stored.type is Plain.STRING:
        return _text(column, native, stored.collation)
    if native == "interval":
        return _without_months(column, stored.name)
    return _DECODERS[native](column) if native in _DECODERS else column


def _text(column: Expr, native: str, collation: str | None) -> Expr:
    """The cast drops CHAR's padding, and the operators of citext, uuid and enums."""
    if native == "inet":
        column = function("ABBREV", column)  # as it is printed: the cast would add /32 to a host
    text = column if native in ("text", "varchar") else cast(column, "TEXT")
    if collation in ("C", CLAIMED_EXACT):
        BY_CODE_POINT.set(text, True)
    # A column's own collation may ignore case, or clash with another column's.
    return text if collation in (None, NOT_UTF8) else by_code_point(text)


def _json_text(value: Expr) -> Expr:
    return cast(function("TO_JSON", value), "TEXT")


def _without_months(column: Expr, name: str) -> Expr:
    months = function("DATE_TRUNC", string("month"), column.copy())
    refusal = failure(Plain.DURATION, [string(f"column '{name}' {HAS_MONTHS}")])
    has_months = infix(exp.NEQ, months, typed_constant("INTERVAL", "0"))
    return exp.Case(ifs=[exp.If(this=has_months, true=refusal)], default=column)


_DECODERS: dict[str, Callable[[Expr], Expr]] = {
    # The double of its shortest text: a direct cast makes 6.1 into 6.099999904632568.
    "float4": lambda column: cast(cast(column, "TEXT"), "DOUBLE PRECISION"),
    "oid": lambda column: cast(column, "BIGINT"),
    "money": lambda column: cast(column, "NUMERIC"),
    "bit": lambda column: cast(cast(column, "INTEGER"), "BOOLEAN"),
    "json": lambda column: cast(column, "TEXT"),
    "jsonb": lambda column: cast(column, "TEXT"),
    "record": _json_text,
}
