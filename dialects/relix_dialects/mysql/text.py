"""Text and bytes in MySQL. Every text is under a binary, no-pad collation from where it starts."""

from __future__ import annotations

from typing import Any

from sqlglot import exp

from relix_dialects.dialect import Declined, Translation, Translations, decline
from relix_dialects.mysql.casts_and_constants import cast_to, convert_charset, text_constant
from relix_dialects.mysql.comparisons import compare
from relix_dialects.operations import Op
from relix_dialects.portable import WHITE_SPACE, Expr, constant_of, is_literal, type_of
from relix_dialects.sql import BARE_COLUMN, function, infix, like_escaped, named, number, string
from relix_dialects.translations.patterns import for_backtracking
from relix_dialects.types import Exact, Plain

_LONGEST_PADDED = 10_000
_SPACE = "[" + "".join(f"\\x{{{code:x}}}" for code in WHITE_SPACE) + "]"
# The look-behind tries each run of spaces once, and not from each of its characters.
_LEADING, _TRAILING = rf"\A{_SPACE}+", rf"(?<!{_SPACE}){_SPACE}++\z"


def _hide_from_index(text: Expr) -> Expr:
    """The subject of a LIKE, for which MariaDB would search too little of an index. See `indexes`."""
    if type(text) is not exp.Column or not BARE_COLUMN.get(text):
        return text
    hidden = cast_to(text.copy(), Plain.STRING)
    BARE_COLUMN.set(hidden, BARE_COLUMN.of(text))
    return hidden


def _like(node: Expr, parts: dict[str, Any]) -> Expr:
    """There is always an escape character, so choose one and double it."""
    parts = {**parts, "this": _hide_from_index(parts["this"])}
    if is_literal(node.expression) and "\\" not in (constant_of(node.expression) or ""):
        return compare(node, parts)
    pattern = function("REPLACE", parts["expression"], string("!"), string("!!"))
    return exp.Escape(this=infix(exp.Like, parts["this"], pattern), expression=string("!"))


def _like_escaped(node: Expr, parts: dict[str, Any]) -> Expr:
    text, pattern = parts["expressions"]
    return like_escaped(node, {"expressions": [_hide_from_index(text), pattern]})


def _trim(pattern: str) -> Translation:
    return lambda node, parts: function("REGEXP_REPLACE", *parts["expressions"], text_constant(pattern), string(""))


def _matches(node: Expr, parts: dict[str, Any]) -> Expr:
    """MariaDB has no REGEXP_LIKE."""
    regex = text_constant(for_backtracking(node.expressions[1]))
    return infix(exp.GT, function("REGEXP_INSTR", parts["expressions"][0], regex), number(0))


def _pad(node: Expr, parts: dict[str, Any]) -> Expr:
    length = node.expressions[1]
    if not is_literal(length) or constant_of(length) > _LONGEST_PADDED:
        raise Declined("MySQL makes no text longer than its packets")
    return function(node.name.upper(), *parts["expressions"])


def _digest(name: str, *bits: int) -> Translation:
    return lambda node, parts: cast_to(function(name, *parts["expressions"], *map(number, bits)), Plain.STRING)


def _without_trailing(character: str, text: Expr) -> Expr:
    return exp.Trim(this=text, expression=string(character), position="TRAILING")


def _display(node: Expr, parts: dict[str, Any]) -> Expr:
    type_, value = type_of(node.expressions[0]), parts["expressions"][0]
    if isinstance(type_, Exact) or type_ is Plain.NUMBER:
        text = cast_to(cast_to(value, type_), Plain.STRING)
        is_whole = isinstance(type_, Exact) and not type_.scale
        return text if is_whole else _without_trailing(".", _without_trailing("0", text))
    if type_ is Plain.BINARY:
        return cast_to(function("LOWER", function("HEX", value)), Plain.STRING)
    if type_ in (Plain.BOOLEAN, Plain.NULL):
        words = function("ELT", infix(exp.Add, value, number(1)), string("false"), string("true"))
        return cast_to(words, Plain.STRING)
    raise Declined("MySQL writes times and floating-point numbers in its own way")


TEXT: Translations = {
    exp.Like: _like,
    exp.DPipe: lambda node, parts: function("CONCAT", parts["this"], parts["expression"]),
    Op.LIKE_ESCAPED: _like_escaped,
    Op.MATCHES: _matches,
    Op.DISPLAY: _display,
    Op.CONCAT_WITH: named("CONCAT_WS"),
    **dict.fromkeys((Op.LPAD, Op.RPAD), _pad),
    Op.REVERSE: named("REVERSE"),
    Op.MD5: _digest("MD5"),
    Op.SHA1: _digest("SHA1"),
    **{Op[f"SHA{bits}"]: _digest("SHA2", bits) for bits in (224, 256, 384, 512)},
    Op.BYTE_LENGTH: named("OCTET_LENGTH"),
    Op.JOIN_BYTES: named("CONCAT"),
    # A text that is claimed to compare exactly may still be in another character set.
    Op.TO_UTF8: lambda node, parts: cast_to(convert_charset(*parts["expressions"]), Plain.BINARY),
    Op.CODE_POINT: lambda node, parts: function("ORD", convert_charset(parts["expressions"][0], "utf32")),
    Op.LENGTH: named("CHAR_LENGTH"),
    Op.POSITION: named("INSTR"),
    Op.REPLACE: named("REPLACE"),
    Op.LEFT: named("LEFT"),
    Op.RIGHT: named("RIGHT"),
    Op.SUBSTRING: named("SUBSTRING"),
    Op.TRIM: _trim(f"{_LEADING}|{_TRAILING}"),
    Op.LTRIM: _trim(_LEADING),
    Op.RTRIM: _trim(_TRAILING),
    **dict.fromkeys((Op.UPPER, Op.LOWER), decline("MySQL changes case by the rules of its collation")),
}
