"""Templates, casts and bindings that DuckDB's translations are built from."""

from __future__ import annotations

from collections.abc import Callable

from sqlglot import exp

from relix_dialects.dialect import Translation
from relix_dialects.duckdb.storage import type_name
from relix_dialects.portable import Expr, facts
from relix_dialects.sql import cast
from relix_dialects.templates import fill_template
from relix_dialects.types import ValueType

# What starts the message of an error that our SQL raises, as against one of DuckDB's own.
ERROR_PREFIX = "relix: "

_LARGEST_REPEATED = 8


def cast_to(value: Expr, type_: ValueType) -> Expr:
    return cast(value, type_name(type_))


def lambda_of(name: str, body: Expr) -> Expr:
    return exp.Lambda(this=body, expressions=[exp.Identifier(this=name)], colon=True)


def bind(name: str, value: Expr, body: Expr) -> Expr:
    """`body`, in which `name` is `value`."""
    applied = exp.Anonymous(this="list_transform", expressions=[exp.Array(expressions=[value]), lambda_of(name, body)])
    return fill_template("f_list_extract($applied, 1)", applied=applied)


def evaluate_once(portable: Expr, value: Expr, body: Callable[[Expr], Expr], name: str = "x") -> Expr:
    """`body(value)` for a body that repeats its argument and reads no more. `portable` is `value` untranslated."""
    known = facts(portable)
    if known.size <= _LARGEST_REPEATED and not known.volatile:
        return body(value)
    return bind(name, value, body(exp.Var(this=name)))


def template(text: str) -> Translation:
    """A named operation as a template whose placeholders $a, $b and $c are its arguments, each used once."""
    return lambda node, parts: fill_template(text, **dict(zip("abc", parts["expressions"], strict=False)))


def repeating_template(text: str) -> Translation:
    """A named operation of one argument, $a, that the template uses several times."""
    return lambda node, parts: evaluate_once(
        node.expressions[0], parts["expressions"][0], lambda a: fill_template(text, a=a)
    )
