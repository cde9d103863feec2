"""Arrays and structs in DuckDB. Maps and mixed values are made of them: see `relix_dialects.types`."""

from __future__ import annotations

from typing import Any

from sqlglot import exp

from relix_dialects.dialect import Translation, Translations
from relix_dialects.duckdb.templates import cast_to, evaluate_once, lambda_of, template
from relix_dialects.operations import Op
from relix_dialects.portable import VARIABLE_NAME, Expr, identifier, type_of
from relix_dialects.sql import function, named
from relix_dialects.templates import fill


def _struct(node: Expr, parts: dict[str, Any]) -> Expr:
    """The arguments are a constant name and a value for each field."""
    names, values = node.expressions[::2], parts["expressions"][1::2]
    fields = [exp.PropertyEQ(this=identifier(n.name), expression=v) for n, v in zip(names, values, strict=True)]
    return function("struct_pack", *fields)


def _over_elements(name: str) -> Translation:
    def translation(node: Expr, parts: dict[str, Any]) -> Expr:
        elements, body = parts["expressions"]
        return function(name, elements, lambda_of(VARIABLE_NAME.of(node), body))

    return translation


def _with_previous(node: Expr, parts: dict[str, Any]) -> Expr:
    pairs = fill("list_zip($a, list_prepend(NULL, $a), true)", a=parts["expressions"][0])
    return cast_to(pairs, type_of(node))


def _join_texts(node: Expr, parts: dict[str, Any]) -> Expr:
    """array_to_string is a macro that repeats its argument, so nested calls would double at each level."""
    texts, separator = parts["expressions"]
    return evaluate_once(node.expressions[0], texts, lambda each: function("array_to_string", each, separator))


NESTED: Translations = {
    Op.ARRAY: lambda node, parts: cast_to(exp.Array(expressions=parts["expressions"]), type_of(node)),
    Op.STRUCT: _struct,
    Op.FIELD: named("struct_extract"),
    Op.ELEMENT: named("list_extract"),
    Op.CARDINALITY: named("len"),
    Op.SERIES: named("generate_series"),
    Op.SORT_ELEMENTS: named("list_sort"),
    Op.FLATTEN: named("flatten"),
    Op.FIRST_ELEMENTS: template("list_slice($a, 1, $b)"),
    Op.WITH_PREVIOUS: _with_previous,
    Op.JOIN_TEXTS: _join_texts,
    Op.SPLIT_TEXT: named("string_split"),
    Op.MAP_ELEMENTS: _over_elements("list_transform"),
    Op.FILTER_ELEMENTS: _over_elements("list_filter"),
    Op.UNNEST: named("unnest"),
    Op.UNNEST_POSITIONS: lambda node, parts: fill("unnest(generate_series(1, len($a)))", a=parts["expressions"][0]),
}
