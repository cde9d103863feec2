"""SQL templates with placeholders, written in DuckDB's syntax and printed in that of any backend."""

from __future__ import annotations

from functools import cache
from typing import Any

import sqlglot
from sqlglot import exp

from relix_dialects.portable import Expr
from relix_dialects.sql import operand


@cache
def _parse(text: str) -> Any:
    return sqlglot.parse_one(text, read="duckdb")


def fill_template(text: str, **placeholders: Expr) -> Expr:
    """Parses a SQL template and puts nodes in for its `$name` placeholders.

    Write a function as `f_name(…)` to have it printed as `name(…)`, past sqlglot's own idea of it.
    """
    tree = exp.Paren(this=_parse(text).copy())
    for node in list(tree.walk()):
        if type(node) is exp.Placeholder:
            filling = placeholders[node.name]
            inside_operator = isinstance(node.parent, exp.Binary | exp.Unary | exp.Predicate | exp.Bracket)
            node.replace(operand(filling, exp.Collate) if inside_operator else filling)
        elif type(node) is exp.Anonymous:
            node.set("this", node.this.removeprefix("f_"))
    return tree.this  # type: ignore[no-any-return]
