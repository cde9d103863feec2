"""Building DuckDB's own expressions from fixed templates."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Sequence
from functools import cache

import sqlglot
from sqlglot import exp

from relix_dialects.duckdb.storage import type_name
from relix_dialects.portable import Expr
from relix_dialects.sql import cast, function, number, string
from relix_dialects.types import ValueType

Part = Expr | str | int | Sequence["Part"]
Transform = Callable[[Expr], Expr]

# A function in lower case is parsed under this prefix, so that sqlglot does not put its own idea in its place.
_AS_WRITTEN = "as_written_"
_CALL = re.compile(r"'[^']*'|\b([a-z_]+\()")
_OPERATORS = (exp.Binary, exp.Unary, exp.Predicate)
_ACCESSORS = ("struct_extract", "struct_extract_at", "list_extract")
_variables = itertools.count()


def sql(template: str, **parts: Part) -> Expr:
    """A template, which holds no user's text, with a copy of each part in place of its `$name`."""
    holder = exp.Paren(this=_parse_template(template).copy())
    for placeholder in list(holder.find_all(exp.Placeholder)):
        part = to_expression(parts[placeholder.name])
        place = placeholder.parent
        if isinstance(place, exp.Table) and isinstance(part, exp.Query):
            place.replace(exp.Subquery(this=part))
        elif isinstance(place, exp.Table) and isinstance(part, exp.Table):
            place.replace(part)
        elif isinstance(part, _OPERATORS) and isinstance(place, _OPERATORS):
            placeholder.replace(exp.Paren(this=part))
        else:
            placeholder.replace(part)
    result: Expr = holder.this.pop()
    return result


@cache
def _parse_template(template: str) -> Expr:
    disguised = _CALL.sub(lambda found: _AS_WRITTEN + found[1] if found[1] else found[0], template)
    tree = sqlglot.parse_one(disguised, read="duckdb")
    for call in tree.find_all(exp.Anonymous):
        call.set("this", call.name.removeprefix(_AS_WRITTEN))
    assert isinstance(tree, Expr)
    return tree


def to_expression(part: Part) -> Expr:
    """A copy of an expression, or a Python constant or list as a literal."""
    match part:
        case bool():
            return exp.Boolean(this=part)
        case int():
            return number(part)
        case str():
            return string(part)
        case Sequence():
            return function("list_value", *map(to_expression, part))
    return part.copy()


def column(name: str) -> Expr:
    return exp.Column(this=exp.Identifier(this=name, quoted=True))


def select(columns: dict[str, Expr], source: Expr) -> exp.Select:
    """The columns, from a table, a table function or a query. With none, it still has the rows."""
    query = sql("SELECT NULL FROM $source", source=source)
    assert isinstance(query, exp.Select)
    if columns:
        query.set("expressions", [exp.alias_(value, name, quoted=True) for name, value in columns.items()])
    return query


def union_all(queries: Sequence[Expr]) -> Expr:
    """The rows of each query in turn, as a balanced tree, because DuckDB limits the depth of one."""
    if len(queries) == 1:
        return queries[0]
    half = len(queries) // 2
    left, right = (exp.Subquery(this=union_all(side)) for side in (queries[:half], queries[half:]))
    return sql("SELECT * FROM $both", both=exp.Union(this=left, expression=right, distinct=False))


def cast_to_type(value: Expr, type_: ValueType) -> Expr:
    return cast(value, type_name(type_))


def named_arguments(**arguments: Part) -> list[Expr]:
    return [
        exp.PropertyEQ(this=exp.to_identifier(name, True), expression=to_expression(v)) for name, v in arguments.items()
    ]


def struct(**fields: Part) -> Expr:
    return function("struct_pack", *named_arguments(**fields))


def field(struct: Expr, name: str) -> Expr:
    return sql("struct_extract($struct, $name)", struct=struct, name=name)


def field_at(struct: Expr, position: int) -> Expr:
    return sql("struct_extract_at($struct, $position)", struct=struct, position=position)


def list_transform(elements: Expr, body: Transform) -> Expr:
    """A list with `body` applied to every element. Each lambda around another doubles DuckDB's time to bind it."""
    name = f"each{next(_variables)}"
    applied = exp.Lambda(this=body(column(name)), expressions=[exp.to_identifier(name)], colon=True)
    return function("list_transform", elements.copy(), applied)


def let(value: Expr, body: Transform) -> Expr:
    """`body(value)`, with the value computed once. DuckDB shares no work between the branches of a CASE."""
    root = value
    while isinstance(root, exp.Anonymous) and root.name in _ACCESSORS and isinstance(root.expressions[1], exp.Literal):
        root = root.expressions[0]
    if isinstance(root, exp.Column):
        return body(value)
    return function("list_extract", list_transform(to_expression([value]), body), number(1))


def cases(branches: Sequence[tuple[Expr, Expr]], otherwise: Expr | None = None) -> Expr:
    return exp.Case(ifs=[exp.If(this=test, true=value) for test, value in branches], default=otherwise)


def fail(*message: Part) -> Expr:
    """A run error whose message is the parts joined."""
    return function("error", function("concat", string("relix: "), *map(to_expression, message)))
