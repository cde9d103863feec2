"""Postgres's types, constants, names and errors."""

from __future__ import annotations

import hashlib
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

from sqlglot import exp

from relix_dialects.dialect import Declined, Translations
from relix_dialects.operations import Op
from relix_dialects.portable import Constant, Expr, constant_of, identifier, is_literal, type_of
from relix_dialects.postgres.numbers import convert_number
from relix_dialects.sql import cast, function, number, string
from relix_dialects.stored import Json
from relix_dialects.translations.failures import concat_texts, tag_message
from relix_dialects.types import Converted, Exact, Plain, ValueType, is_number, kind_of

_LONGEST_NAME = 63  # bytes; the server cuts a longer one without a word

_TYPE_NAMES: dict[ValueType, str] = {
    Plain.NULL: "BOOLEAN",
    Plain.FLOAT: "DOUBLE PRECISION",
    Plain.NUMBER: "NUMERIC",
    Plain.STRING: "TEXT",
    Plain.BINARY: "BYTEA",
    Plain.BOOLEAN: "BOOLEAN",
    Plain.DATE: "DATE",
    Plain.TIME: "TIME",
    Plain.TIMESTAMP: "TIMESTAMP",
    Plain.DURATION: "INTERVAL",
    Plain.ANY: "TEXT",
}


def type_name(type_: ValueType) -> str:
    if isinstance(type_, Json):
        return "JSONB" if type_.is_binary else "JSON"
    if isinstance(type_, Converted):
        type_ = type_.stored
    if isinstance(type_, Exact):
        return "BIGINT" if type_.integer else "NUMERIC"
    if type_ not in _TYPE_NAMES:
        raise Declined("Postgres cannot compute with nested or mixed values")
    return _TYPE_NAMES[type_]


def _text_constant(value: str) -> Expr:
    if "\0" in value:
        raise Declined("Postgres's text cannot hold the character U+0000")
    # Escapes keep the query on one line.
    return exp.ByteString(this=value) if "\n" in value or "\r" in value else string(value)


def typed_constant(type_: str, text: str) -> Expr:
    """`DATE '2024-03-01'`. The text is ours, never a user's."""
    return exp.Var(this=f"{type_} '{text}'")


def failure(type_: ValueType, message: list[Expr]) -> Expr:
    """A cast that cannot succeed. The subquery stops the planner from trying it in a branch that no row takes."""
    first, *rest = tag_message(message)
    hidden = concat_texts([exp.Subquery(this=exp.Select(expressions=[first])), *rest])
    if is_number(type_) or type_ is Plain.BOOLEAN:
        return cast(hidden, type_name(type_))
    as_text = cast(cast(hidden, "BOOLEAN"), "TEXT")
    return as_text if type_name(type_) == "TEXT" else cast(as_text, type_name(type_))


def constant(value: Constant) -> Expr:
    match value:
        case bool():
            return exp.Boolean(this=value)
        case str():
            return _text_constant(value)
        case bytes():
            return function("DECODE", string(value.hex()), string("hex"))
        case Decimal():
            return number(format(value, "f"))
        case datetime():
            return typed_constant("TIMESTAMP", value.replace(tzinfo=None).isoformat(" "))
        case date():
            return typed_constant("DATE", value.isoformat())
        case time():
            return typed_constant("TIME", value.isoformat())
        case timedelta():
            return _interval(value)
        case None:
            return exp.Null()
    raise Declined("Postgres has no constant of this type")


def _interval(value: timedelta) -> Expr:
    length, sign = abs(value), "-" if value.days < 0 else ""
    amounts = {"days": length.days, "seconds": length.seconds, "microseconds": length.microseconds}
    return typed_constant("INTERVAL", " ".join(f"{sign}{n} {unit}" for unit, n in amounts.items() if n) or "0")


def _convert(node: Expr, parts: dict[str, Any]) -> Expr:
    source, target, value = node.expressions[0], type_of(node), parts["expressions"][0]
    if type_of(source) is Plain.NULL and (is_literal(source) or type(source) is exp.Column):
        return cast(exp.Null(), type_name(target))
    if kind_of(type_of(source)) == kind_of(target) == "number":
        return convert_number(source, value, target)
    if type_of(source) == target:
        return value  # type: ignore[no-any-return]
    if (type_of(source), target) == (Plain.DATE, Plain.TIMESTAMP):
        return cast(value, "TIMESTAMP")
    raise Declined(f"Postgres cannot hold {kind_of(type_of(source))} values as {kind_of(target)} values")


def _identifier(node: Expr, parts: dict[str, Any]) -> Expr:
    """A name that Postgres cannot hold is never a stored one, so it may be replaced by any other."""
    name: str = parts["this"]
    encoded = name.encode()
    if 0 < len(encoded) <= _LONGEST_NAME and "\0" not in name:
        return exp.Identifier(**parts)
    start = encoded[:40].decode(errors="ignore").replace("\0", "")
    return identifier(f"{start}_{hashlib.sha256(encoded).hexdigest()[:16]}")


CASTS_AND_CONSTANTS: Translations = {
    exp.Literal: lambda node, parts: constant(constant_of(node)),
    exp.Identifier: _identifier,
    Op.CONVERT: _convert,
    Op.FAIL: lambda node, parts: failure(type_of(node), parts["expressions"]),
}
