"""Text and bytes in Postgres, and the comparisons, which differ from ours only for text."""

from __future__ import annotations

from typing import Any

from sqlglot import exp

from relix_dialects.dialect import Declined, Translation, Translations, decline
from relix_dialects.operations import Op
from relix_dialects.portable import (
    INTEGERS,
    WHITE_SPACE,
    Expr,
    MetaKey,
    constant_of,
    identifier,
    is_literal,
    operation,
    stored_column,
    type_of,
)
from relix_dialects.sql import cast, copy_infix, function, infix, like_escaped, named, operand, string
from relix_dialects.templates import fill
from relix_dialects.translations.patterns import for_automaton
from relix_dialects.types import Exact, Plain

_INTEGER_BITS = {"int2": 16, "int4": 32, "int8": 64}

# On a text that is known to sort by code point.
BY_CODE_POINT = MetaKey[bool]("by_code_point")


def by_code_point(text: Expr) -> Expr:
    """Equality needs no collation, since a database's own is always deterministic. Order does."""
    if BY_CODE_POINT.get(text):
        return text
    collated = infix(exp.Collate, text, identifier("C"))
    BY_CODE_POINT.set(collated, True)
    return collated


def collate_for_order(node: Expr, translated: Expr) -> Expr:
    return by_code_point(translated) if type_of(node) is Plain.STRING else translated


def _inequality(node: Expr, parts: dict[str, Any]) -> Expr:
    left, right = parts["this"], parts["expression"]
    if not BY_CODE_POINT.get(right):
        left = collate_for_order(node.this, left)
    return infix(type(node), left, right)


def _in(node: Expr, parts: dict[str, Any]) -> Expr:
    stored = stored_column(node.this) if type(node.this) is exp.Column else None
    if operation(node.expressions[0]) == Op.INTEGER_LIST and stored and stored.native in _INTEGER_BITS:
        # Only an array of the column's own type is hashed, and it is parsed faster than a list.
        limit = 1 << _INTEGER_BITS[stored.native] - 1
        listed = ",".join(str(each) for each in INTEGERS.of(node.expressions[0]) if -limit <= each < limit)
        return infix(
            exp.EQ, parts["this"], function("ANY", cast(string(f"{{{listed}}}"), f"{stored.native.upper()}[]"))
        )
    return exp.In(this=operand(parts["this"], exp.In), expressions=parts["expressions"])


def _like(node: Expr, parts: dict[str, Any]) -> Expr:
    like = copy_infix(node, parts)
    if is_literal(node.expression) and "\\" not in (constant_of(node.expression) or ""):
        return like
    return exp.Escape(this=like, expression=string(""))


def _with_integer_counts(name: str) -> Translation:
    """A function of a text and counts, which Postgres takes as 32-bit integers only."""

    def translation(node: Expr, parts: dict[str, Any]) -> Expr:
        text, *counts = parts["expressions"]
        return function(name, text, *map(as_integer, counts))

    return translation


def _pad(node: Expr, parts: dict[str, Any]) -> Expr:
    text, length, filling = parts["expressions"]
    return function(node.name.upper(), text, as_integer(length), filling)


def _split_part(node: Expr, parts: dict[str, Any]) -> Expr:
    text, between, position = parts["expressions"]
    return function("SPLIT_PART", text, between, as_integer(position))


def _matches(node: Expr, parts: dict[str, Any]) -> Expr:
    regex = for_automaton(node.expressions[1], lambda code: f"\\u{code:04X}" if code < 1 << 16 else f"\\U{code:08X}")
    # In brackets, as `~` binds as tightly as `||`.
    return exp.Paren(this=exp.RegexpLike(this=operand(parts["expressions"][0], exp.Neg), expression=string(regex)))


def to_hex(value: Expr) -> Expr:
    return function("ENCODE", value, string("hex"))


def _to_utf8(node: Expr, parts: dict[str, Any]) -> Expr:
    return function("CONVERT_TO", parts["expressions"][0], string("UTF8"))


def _to_base64(node: Expr, parts: dict[str, Any]) -> Expr:
    """Postgres breaks it into lines."""
    return fill("f_REPLACE(f_ENCODE($a, 'base64'), f_CHR(10), '')", a=parts["expressions"][0])


def _digest(node: Expr, parts: dict[str, Any]) -> Expr:
    encoded = parts["expressions"][0] if type_of(node.expressions[0]) is Plain.BINARY else _to_utf8(node, parts)
    return to_hex(function(node.name.upper(), encoded))


def as_integer(translated: Expr) -> Expr:
    if not translated.is_int:
        return cast(translated, "INTEGER")
    if translated.to_py() >= 2**31:
        raise Declined("Postgres counts positions in 32 bits")
    return translated


def _trim(name: str) -> Translation:
    characters = "".join(f"\\{code:04X}" for code in WHITE_SPACE)
    return lambda node, parts: function(name, *parts["expressions"], exp.Var(this=f"U&'{characters}'"))


def _display(node: Expr, parts: dict[str, Any]) -> Expr:
    type_, value = type_of(node.expressions[0]), parts["expressions"][0]
    if isinstance(type_, Exact) or type_ is Plain.NUMBER:
        return cast(function("TRIM_SCALE", value), "TEXT")
    if type_ is Plain.BINARY:
        return to_hex(value)
    if type_ in (Plain.BOOLEAN, Plain.NULL):
        return cast(value, "TEXT")
    raise Declined("Postgres writes times and floating-point numbers in its own way")


TEXT: Translations = {
    **dict.fromkeys((exp.EQ, exp.NEQ), copy_infix),
    **dict.fromkeys((exp.LT, exp.LTE, exp.GT, exp.GTE), _inequality),
    exp.In: _in,
    exp.Like: _like,
    Op.LIKE_ESCAPED: like_escaped,
    Op.MATCHES: _matches,
    Op.DISPLAY: _display,
    Op.CONCAT_WITH: named("CONCAT_WS"),
    **dict.fromkeys((Op.LPAD, Op.RPAD), _pad),
    Op.REPEAT: _with_integer_counts("REPEAT"),
    Op.REVERSE: named("REVERSE"),
    Op.SPLIT_PART: _split_part,
    Op.MD5: named("MD5"),
    **dict.fromkeys((Op.SHA224, Op.SHA256, Op.SHA384, Op.SHA512), _digest),
    Op.BYTE_LENGTH: named("OCTET_LENGTH"),
    Op.JOIN_BYTES: lambda node, parts: infix(exp.DPipe, *parts["expressions"]),
    Op.TO_UTF8: _to_utf8,
    Op.TO_BASE64: _to_base64,
    Op.CODE_POINT: named("ASCII"),
    Op.LENGTH: named("LENGTH"),
    Op.POSITION: named("STRPOS"),
    Op.REPLACE: named("REPLACE"),
    Op.LEFT: _with_integer_counts("LEFT"),
    Op.RIGHT: _with_integer_counts("RIGHT"),
    Op.SUBSTRING: _with_integer_counts("SUBSTR"),
    Op.TRIM: _trim("BTRIM"),
    Op.LTRIM: _trim("LTRIM"),
    Op.RTRIM: _trim("RTRIM"),
    **dict.fromkeys((Op.UPPER, Op.LOWER), decline("Postgres changes case by the rules of its locale")),
}
