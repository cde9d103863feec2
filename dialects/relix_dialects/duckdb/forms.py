"""Pieces that DuckDB's spellings are made of."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

import sqlglot
from sqlglot import exp

from relix_dialects.dialect import Spelling
from relix_dialects.duckdb.storage import type_name
from relix_dialects.portable import Expr, facts
from relix_dialects.sql import cast, operand
from relix_dialects.types import ValueType

# What starts the message of an error that our SQL raises, as against one of DuckDB's own.
ERROR_PREFIX = "relix: "

_LARGEST_REPEATED = 8


def held_as(value: Expr, type_: ValueType) -> Expr:
    return cast(value, type_name(type_))


@cache
def _parsed(text: str) -> Any:
    return sqlglot.parse_one(text, read="duckdb")


def form(text: str, **holes: Expr) -> Expr:
    """A fixed piece of SQL with nodes put in for its `$name` holes.

    Write a function as `f_name(…)` to have it printed as `name(…)`, past sqlglot's own idea of it.
    """
    tree = exp.Paren(this=_parsed(text).copy())
    for node in list(tree.walk()):
        if type(node) is exp.Placeholder:
            filling = holes[node.name]
            inside_operator = isinstance(node.parent, exp.Binary | exp.Unary | exp.Predicate | exp.Bracket)
            node.replace(operand(filling, exp.Collate) if inside_operator else filling)
        elif type(node) is exp.Anonymous:
            node.set("this", node.this.removeprefix("f_"))
    return tree.this  # type: ignore[no-any-return]


def lambda_of(name: str, body: Expr) -> Expr:
    return exp.Lambda(this=body, expressions=[exp.Identifier(this=name)], colon=True)


def bind(name: str, value: Expr, body: Expr) -> Expr:
    """`body`, in which `name` is `value`."""
    applied = exp.Anonymous(this="list_transform", expressions=[exp.Array(expressions=[value]), lambda_of(name, body)])
    return form("f_list_extract($applied, 1)", applied=applied)


def once(portable: Expr, value: Expr, body: Callable[[Expr], Expr], name: str = "x") -> Expr:
    """`body(value)` for a body that repeats its argument and reads nothing else. `portable` is what `value` spells."""
    known = facts(portable)
    if known.size <= _LARGEST_REPEATED and not known.volatile:
        return body(value)
    return bind(name, value, body(exp.Var(this=name)))


def template(text: str) -> Spelling:
    """A named operation as a form whose holes $a, $b and $c are its arguments, each used once."""
    return lambda node, parts: form(text, **dict(zip("abc", parts["expressions"], strict=False)))


def repeating(text: str) -> Spelling:
    """A named operation of one argument, $a, that the form uses several times."""
    return lambda node, parts: once(node.expressions[0], parts["expressions"][0], lambda a: form(text, a=a))
