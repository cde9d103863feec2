"""Functions that look into JSON text."""

from __future__ import annotations

from collections.abc import Callable

from relix.algebra.types import ANY, STRING, Type
from relix.lowering.functions.family import Family
from relix.lowering.scalar_context import ScalarContext
from relix.lowering.scalars.display import quote_value
from relix.lowering.scalars.guards import fail_if
from relix.lowering.scalars.matching import fails_to_match, matches
from relix_dialects import portable as sql
from relix_dialects.operations import Op
from relix_dialects.portable import Expr
from relix_dialects.types import Plain

FAMILY = Family("json")

_PATH = r'\$(?:\.[^\x00-#%-/:-@\[-^`{-\x7f]+|\."(?:[^"\\]|\\.)*"|\[[0-9]+\])*'
_PATH_HINT = ': a path is $, then steps like .name, ."any key" and [0]'


def _define(name: str, returns: Type, read: Callable[[ScalarContext, Expr], Expr]) -> None:
    def found(text: Expr, path: Expr) -> Expr:
        wrong = fails_to_match(path, _PATH)
        at = sql.null(Plain.STRING) if wrong is True else sql.call(Op.JSON_AT, Plain.STRING, text, path)
        return fail_if(at, [text], wrong, f"{name} cannot follow the path ", quote_value(path), _PATH_HINT)

    @FAMILY.define(name, [STRING, STRING], returns=returns, safe_by_constants=True)
    def lower(context: ScalarContext, text: Expr, path: Expr) -> Expr:
        return read(context, sql.let_all([text, path], found))


def _value(context: ScalarContext, found: Expr) -> Expr:
    return context.read_json(sql.call(Op.UNTAG_JSON, Plain.STRING, found))


def _nested_value(context: ScalarContext, found: Expr) -> Expr:
    def if_nested(bound: Expr) -> Expr:
        return sql.case(Plain.STRING, [(matches(bound, sql.literal(r"^[\[{]")), bound)])

    return _value(context, sql.let(found, if_nested))


_define("JSON_EXTRACT", ANY, _value)
_define("JSON_QUERY", ANY, _nested_value)
_define("JSON_VALUE", STRING, lambda context, found: sql.call(Op.JSON_SCALAR, Plain.STRING, found))
