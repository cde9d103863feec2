"""Arrays and structs in Spark. Maps and mixed values are made of them: see `relix_dialects.types`."""

from __future__ import annotations

from typing import Any

from sqlglot import exp

from relix_dialects.dialect import Translation, Translations
from relix_dialects.operations import Op
from relix_dialects.portable import VARIABLE_NAME, Expr, identifier, operation, type_of
from relix_dialects.spark.casts_and_constants import as_int, cast_to, lambda_of, variable
from relix_dialects.spark.columns import stored_field
from relix_dialects.sql import function, infix, named, number, operand
from relix_dialects.templates import fill

_UNNESTING = (Op.UNNEST, Op.UNNEST_POSITIONS)


def _array(node: Expr, parts: dict[str, Any]) -> Expr:
    array = function("ARRAY", *parts["expressions"])
    return array if node.expressions else cast_to(array, type_of(node))


def _field(node: Expr, parts: dict[str, Any]) -> Expr:
    struct, name = parts["expressions"][0], node.expressions[1].name
    stored = stored_field(struct, int(name[1:])) if name[1:].isdigit() else None
    # In brackets, a column's field cannot be taken for a table's column.
    whole = exp.Paren(this=struct) if type(struct) in (exp.Column, exp.Case) else operand(struct, exp.Collate)
    return stored or exp.Dot(this=whole, expression=identifier(name))


def _element(node: Expr, parts: dict[str, Any]) -> Expr:
    elements, position = parts["expressions"]
    return function("TRY_ELEMENT_AT", elements, as_int(position))


def _over_elements(name: str) -> Translation:
    def translation(node: Expr, parts: dict[str, Any]) -> Expr:
        elements, body = parts["expressions"]
        return function(name, elements, lambda_of(body, VARIABLE_NAME.of(node)))

    return translation


def _unnest(node: Expr, parts: dict[str, Any]) -> Expr:
    """Only the array, for `with_one_generator`."""
    (elements,) = parts["expressions"]
    if operation(node) == Op.UNNEST:
        return elements  # type: ignore[no-any-return]
    position = infix(exp.Add, variable("index"), number(1))
    return function("TRANSFORM", elements, lambda_of(position, "element", "index"))


def with_one_generator(portables: list[Expr], items: list[Expr]) -> list[Expr]:
    """A SELECT list whose arrays advance together. Several generators in one list would give their product."""
    spreads = [operation(each.this) in _UNNESTING for each in portables]
    spread = [item for item, wanted in zip(items, spreads, strict=True) if wanted]
    if not spread:
        return items
    first, *others = (item.this for item in spread)
    padded = [fill("COALESCE($a, f_ARRAY())", a=each) for each in others]
    rows = function("INLINE", function("ARRAYS_ZIP", first, *padded))
    generator = exp.Aliases(this=rows, expressions=[item.args["alias"] for item in spread])
    return [*(item for item, wanted in zip(items, spreads, strict=True) if not wanted), generator]


NESTED: Translations = {
    Op.ARRAY: _array,
    Op.STRUCT: named("NAMED_STRUCT"),
    Op.FIELD: _field,
    Op.ELEMENT: _element,
    Op.CARDINALITY: named("CARDINALITY"),
    Op.SORT_ELEMENTS: named("ARRAY_SORT"),
    Op.JOIN_TEXTS: named("ARRAY_JOIN"),
    Op.MAP_ELEMENTS: _over_elements("TRANSFORM"),
    Op.FILTER_ELEMENTS: _over_elements("FILTER"),
    **dict.fromkeys(_UNNESTING, _unnest),
}
