"""Paths into JSON. A `Json` value is its text, since MariaDB has no other form, and MySQL's takes 0.1 for a double."""

from __future__ import annotations

from typing import Any

from sqlglot import exp

from relix_dialects.dialect import Translations
from relix_dialects.mysql.casts_and_constants import cast_to, failure, require_repeatable, text_constant, unless
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, constant_of, type_of
from relix_dialects.sql import BARE_COLUMN, connect, function, infix, number, string
from relix_dialects.stored import Json
from relix_dialects.translations import json_keys
from relix_dialects.translations.failures import BEYOND_THE_SERVER
from relix_dialects.types import Exact, Plain, ValueType

JSON_NUMBER = Exact(18, 20)
# Numbers that surely fit it. Both servers write small doubles with an exponent.
_FITS = "^-?([0-9]{1,18}([.][0-9]{1,20})?|[0-9]([.][0-9]{1,8})?[eE](-0?[0-9]|-1[0-2]|[+]?(0?[0-9]|1[0-7])))$"


def _give_up(type_: ValueType, why: str) -> Expr:
    return failure(type_, [string(BEYOND_THE_SERVER + why)])


def _matches(text: Expr, pattern: str) -> Expr:
    return infix(exp.GT, function("REGEXP_INSTR", text.copy(), text_constant(pattern)), number(0))


def _address(path: list[str]) -> Expr:
    return text_constant("$" + "".join(f'."{name}"' for name in path))


def _has_key_twice(document: Expr, path: list[str]) -> Expr:
    is_likely = infix(exp.Like, document.copy(), text_constant(json_keys.twice(path[-1])))
    without = function("JSON_REMOVE", document.copy(), _address(path))
    return infix(exp.And, is_likely, function("JSON_CONTAINS_PATH", without, string("one"), _address(path)))


def _path(node: Expr, parts: dict[str, Any]) -> Expr:
    """Only a key that is spelled as in the query is read here. MariaDB keeps the text as it came, repeated keys too."""
    document, path = require_repeatable(parts["expressions"][0]), [constant_of(each) for each in node.expressions[1:]]
    json_keys.require_plain(path, "MySQL")
    type_, text = type_of(node), cast_to(document.copy(), Plain.STRING)
    document = stored[0] if (stored := BARE_COLUMN.get(document)) else document
    unsure = _give_up(Plain.STRING, json_keys.NOT_PLAIN)
    found = cast_to(function("JSON_EXTRACT", document.copy(), _address(path)), Plain.STRING)
    value = function("COALESCE", found, unless(_matches(text, json_keys.other_spellings(path)), unsure, exp.Null()))
    if isinstance(type_, Json) and not type_.is_binary:
        repeats = [_has_key_twice(document, path[: end + 1]) for end in range(len(path))]
        value = unless(connect(exp.Or, repeats), unsure.copy(), value)
    return function("NULLIF", value, string("null"))


def _by_first_character(value: Expr, results: dict[str, Expr], otherwise: Expr | None = None) -> Expr:
    branches = [exp.If(this=string(each), true=result.copy()) for each, result in results.items()]
    return exp.Case(this=function("LEFT", value.copy(), number(1)), ifs=branches, default=otherwise)


def _string(value: Expr) -> Expr:
    return cast_to(function("JSON_UNQUOTE", value.copy()), Plain.STRING)


def _number(value: Expr, otherwise: Expr) -> Expr:
    return unless(_matches(value, _FITS), cast_to(value.copy(), JSON_NUMBER), otherwise)


def _operand(node: Expr, parts: dict[str, Any]) -> Expr:
    """The server computes the first argument of NULLIF twice."""
    return require_repeatable(json_keys.with_json_null(node.expressions[0], parts["expressions"][0]))


def _member(node: Expr, parts: dict[str, Any]) -> Expr:
    value, type_ = _operand(node, parts), type_of(node)
    if type_ is Plain.STRING:
        return _by_first_character(value, {'"': _string(value)})
    if type_ is Plain.BOOLEAN:
        return _by_first_character(value, {"t": exp.true(), "f": exp.false()})
    too_long = _give_up(JSON_NUMBER, "a JSON number has too many digits")
    return _number(value, unless(_matches(value, "^[-0-9]"), too_long, exp.Null()))


def _key(node: Expr, parts: dict[str, Any]) -> Expr:
    value = _operand(node, parts)
    unsure = _give_up(Plain.STRING, f"{json_keys.NOT_SCALAR}, or a number with too many digits")
    digits = unless(
        _matches(value, _FITS),
        cast_to(cast_to(value.copy(), JSON_NUMBER), Plain.STRING),
        unless(infix(exp.Is, value.copy(), exp.Null()), exp.Null(), unsure),
    )
    quoted = cast_to(function("JSON_QUOTE", _string(value)), Plain.STRING)
    return cast_to(
        _by_first_character(value, {'"': quoted, "t": string("true"), "f": string("false"), "n": exp.Null()}, digits),
        Plain.STRING,
    )


def _to_json(node: Expr, parts: dict[str, Any]) -> Expr:
    value = parts["expressions"][0]
    return cast_to(
        function("JSON_QUOTE", value) if type_of(node.expressions[0]) is Plain.STRING else value, Plain.STRING
    )


JSON_PATHS: Translations = {Op.TO_JSON: _to_json, Op.JSON_PATH: _path, Op.JSON_MEMBER: _member, Op.JSON_KEY: _key}
