"""The template kit: fixed SQL with placeholders, written in DuckDB's syntax and printed in that of any backend."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import sqlglot
from sqlglot import exp

from relix_dialects.portable import Expr
from relix_dialects.sql import function, number, operand, string

Part = Expr | str | int | Sequence["Part"]

_AS_WRITTEN = "f_"
_LOWER_CASE_CALL = re.compile(r"'[^']*'|\b([a-z][a-z0-9_]*\()")
_OPERATORS = (exp.Binary, exp.Unary, exp.Predicate, exp.Bracket)


def fill(template: str, **parts: Part) -> Expr:
    """Parses a template, which holds no user's text, and puts each part in place of its `$name`.

    A function in lower case is printed as written, past sqlglot's own idea of it. So is `f_NAME(…)`, as `NAME(…)`.
    """
    tree = exp.Paren(this=_parse(template).copy())
    for placeholder in list(tree.find_all(exp.Placeholder)):
        part, place = to_expression(parts[placeholder.name]), placeholder.parent
        if isinstance(place, exp.Table) and isinstance(part, exp.Query | exp.Table):
            place.replace(exp.Subquery(this=part) if isinstance(part, exp.Query) else part)
        else:
            placeholder.replace(operand(part, exp.Collate) if isinstance(place, _OPERATORS) else part)
    return tree.this  # type: ignore[no-any-return]


@lru_cache(maxsize=4096)
def _parse(template: str) -> Any:
    disguised = _LOWER_CASE_CALL.sub(lambda found: _AS_WRITTEN + found[1] if found[1] else found[0], template)
    tree = sqlglot.parse_one(disguised, read="duckdb")
    for call in tree.find_all(exp.Anonymous):
        call.set("this", call.name.removeprefix(_AS_WRITTEN))
    return tree


def to_expression(part: Part) -> Expr:
    """An expression as it is, or a Python constant or list as a literal."""
    match part:
        case exp.Expression():
            return part
        case bool():
            return exp.Boolean(this=part)
        case int():
            return number(part)
        case str():
            return string(part)
    return function("list_value", *map(to_expression, part))
