"""Paths into jsonb and json. A `Json` value has the server's type of the same name, until it is transferred."""

from __future__ import annotations

import json
from functools import reduce
from typing import Any

from sqlglot import exp

from relix_dialects.dialect import Translations
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, constant_of, identifier, type_of
from relix_dialects.postgres.casts_and_constants import failure, type_name
from relix_dialects.sql import cast, connect, function, infix, number, string
from relix_dialects.stored import Json
from relix_dialects.translations import json_keys
from relix_dialects.translations.failures import BEYOND_THE_SERVER
from relix_dialects.types import Plain, ValueType, kind_of


def _is_jsonb(node: Expr) -> bool:
    type_ = type_of(node)
    return isinstance(type_, Json) and type_.is_binary


def _operator(left: Expr, sign: str, right: Expr) -> Expr:
    """sqlglot would take the right side for a JSON path, and parse it."""
    return exp.Paren(this=exp.ColumnDef(this=left.copy(), kind=exp.ColumnDef(this=exp.Var(this=sign), kind=right)))


def _exact_key(document: Expr, name: str) -> Expr:
    return _operator(document, "->", string(name))


def _when(condition: Expr, result: Expr, otherwise: Expr | None = None) -> Expr:
    return exp.Case(ifs=[exp.If(this=condition, true=result)], default=otherwise)


def _give_up(type_: ValueType, why: str) -> Expr:
    return failure(type_, [string(BEYOND_THE_SERVER + why)])


def _jsonb_field(document: Expr, name: str) -> Expr:
    """A subquery over the keys would keep the server from working in parallel, which a path expression does not."""
    pattern = json.dumps(f"^{json_keys.any_case(name)}$", ensure_ascii=False)
    search = string(f"strict $.keyvalue() ? (@.key like_regex {pattern}).value")
    in_any_case = function("JSONB_PATH_QUERY_FIRST", document.copy(), search, string("{}"), exp.true())
    return function("COALESCE", _exact_key(document, name), in_any_case)


def _has_key_twice(text: Expr, parent: Expr, name: str) -> Expr:
    each_key = exp.Alias(this=function("JSON_OBJECT_KEYS", parent.copy()), alias=identifier("key"))
    keys = exp.Subquery(this=exp.Select(expressions=[each_key]), alias=exp.TableAlias(this=identifier("keys")))
    named = infix(exp.EQ, exp.Column(this=identifier("key")), string(name))
    count = exp.Select(expressions=[exp.Count(this=exp.Star())], from_=exp.From(this=keys), where=exp.Where(this=named))
    is_likely = infix(exp.Like, text.copy(), string(json_keys.twice(name)))
    return _when(is_likely, infix(exp.GT, exp.Subquery(this=count), number(1)))


def _json_path(document: Expr, path: list[str], type_: ValueType) -> Expr:
    """json is text, whose keys may repeat. Any \\u0000 in it stops the server's operators."""
    text, unsure = cast(document.copy(), "TEXT"), _give_up(type_, json_keys.NOT_PLAIN)
    *parents, value = (reduce(_exact_key, path[:end], document) for end in range(len(path) + 1))
    has_zero = infix(exp.GT, function("STRPOS", text.copy(), string(r"\u0000")), number(0))
    is_misspelled = _operator(text, "~", string(json_keys.other_spellings(path)))
    is_repeated = connect(exp.Or, [_has_key_twice(text, *each) for each in zip(parents, path, strict=True)])
    is_unsure = _when(infix(exp.Is, value.copy(), exp.Null()), is_misspelled, is_repeated)
    found = cast(function("NULLIF", cast(value, "TEXT"), string("null")), "JSON")
    return _when(_when(has_zero, exp.true(), is_unsure), unsure, found)


def _path(node: Expr, parts: dict[str, Any]) -> Expr:
    document, path = parts["expressions"][0], [constant_of(each) for each in node.expressions[1:]]
    json_keys.require_plain(path, "Postgres")
    if _is_jsonb(node):
        return function("NULLIF", reduce(_jsonb_field, path, document), string("null"))
    return _json_path(document, path, type_of(node))


def _kind(node: Expr, value: Expr) -> Expr:
    return function("JSONB_TYPEOF" if _is_jsonb(node) else "JSON_TYPEOF", value.copy())


def _member(node: Expr, parts: dict[str, Any]) -> Expr:
    source, type_ = node.expressions[0], type_of(node)
    value = json_keys.with_json_null(source, parts["expressions"][0])
    if type_ is Plain.STRING:
        member = _operator(value, "#>>", string("{}"))
    else:
        member = cast(value.copy() if _is_jsonb(source) else cast(value.copy(), "TEXT"), type_name(type_))
    return _when(infix(exp.EQ, _kind(source, value), string(kind_of(type_))), member)


def _key(node: Expr, parts: dict[str, Any]) -> Expr:
    """jsonb would put an object's keys in another order."""
    value: Expr = parts["expressions"][0]
    if _is_jsonb(node.expressions[0]):
        return value
    is_nested = exp.In(this=_kind(node.expressions[0], value), expressions=[string("array"), string("object")])
    return _when(is_nested, _give_up(type_of(node), json_keys.NOT_SCALAR), cast(value.copy(), "JSONB"))


def _to_json(node: Expr, parts: dict[str, Any]) -> Expr:
    return function("TO_JSONB" if _is_jsonb(node) else "TO_JSON", *parts["expressions"])


JSON_PATHS: Translations = {Op.TO_JSON: _to_json, Op.JSON_PATH: _path, Op.JSON_MEMBER: _member, Op.JSON_KEY: _key}
