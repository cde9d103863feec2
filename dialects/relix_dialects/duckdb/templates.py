"""DuckDB's part of the template kit: casts, bindings, structs and queries, for its dialect and for the decoders."""

from __future__ import annotations

import glob
import itertools
import json
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from sqlglot import exp

from relix_dialects.dialect import Translation
from relix_dialects.duckdb.storage import type_name
from relix_dialects.expansion import has_more_nodes
from relix_dialects.portable import Expr, facts
from relix_dialects.sql import function, number, string
from relix_dialects.templates import Part, fill, to_expression
from relix_dialects.types import ValueType

# What starts the message of an error that our SQL raises, as against one of DuckDB's own.
ERROR_PREFIX = "relix: "

_LARGEST_REPEATED, _LARGEST_TRANSLATION_REPEATED = 8, 200
_MOST_PATHS_LISTED = 8
_ACCESSORS = ("struct_extract", "struct_extract_at", "list_extract")
_variables = itertools.count()

Transform = Callable[[Expr], Expr]


def cast_to(value: Expr, type_: ValueType) -> Expr:
    # sqlglot prints a name far sooner than a type.
    return exp.Cast(this=value, to=exp.Var(this=type_name(type_)))


def lambda_of(name: str, body: Expr) -> Expr:
    return exp.Lambda(this=body, expressions=[exp.Identifier(this=name)], colon=True)


def bind(name: str, value: Expr, body: Expr) -> Expr:
    """`body`, in which `name` is `value`."""
    applied = exp.Anonymous(this="list_transform", expressions=[exp.Array(expressions=[value]), lambda_of(name, body)])
    return fill("list_extract($applied, 1)", applied=applied)


def evaluate_once(portable: Expr, value: Expr, body: Transform, name: str = "x") -> Expr:
    """`body(value)` for a body that repeats its argument and reads no more. `portable` is `value` untranslated."""
    known = facts(portable)
    is_small = known.size <= _LARGEST_REPEATED and not has_more_nodes(value, _LARGEST_TRANSLATION_REPEATED)
    if is_small and not known.volatile:
        return body(value)
    return bind(name, value, body(exp.Var(this=name)))


def template(text: str) -> Translation:
    """A named operation as a template whose placeholders $a, $b and $c are its arguments, each used once."""
    return lambda node, parts: fill(text, **dict(zip("abc", parts["expressions"], strict=False)))


def repeating_template(text: str) -> Translation:
    """A named operation of one argument, $a, that the template uses several times."""
    return lambda node, parts: evaluate_once(node.expressions[0], parts["expressions"][0], lambda a: fill(text, a=a))


def column(name: str) -> Expr:
    return exp.Column(this=exp.Identifier(this=name, quoted=True))


def select(columns: dict[str, Expr], source: Expr) -> exp.Select:
    """The columns, from a table, a table function or a query. With none, it still has the rows."""
    query = fill("SELECT NULL FROM $source", source=source)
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
    return fill("SELECT * FROM $both", both=exp.Union(this=left, expression=right, distinct=False))


def named_arguments(**arguments: Part) -> list[Expr]:
    return [
        exp.PropertyEQ(this=exp.to_identifier(name, True), expression=to_expression(v)) for name, v in arguments.items()
    ]


def struct(**fields: Part) -> Expr:
    return function("struct_pack", *named_arguments(**fields))


def field(struct: Expr, name: str) -> Expr:
    return fill("struct_extract($struct, $name)", struct=struct, name=name)


def field_at(struct: Expr, position: int) -> Expr:
    return fill("struct_extract_at($struct, $position)", struct=struct, position=position)


def list_transform(elements: Expr, body: Transform) -> Expr:
    """A list with `body` applied to every element. Each lambda around another doubles DuckDB's time to bind it."""
    name = f"each{next(_variables)}"
    return function("list_transform", elements, lambda_of(name, body(column(name))))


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
    return function("error", function("concat", string(ERROR_PREFIX), *map(to_expression, message)))


def reader_call(name: str, files: Sequence[Path | str], **options: Part) -> Expr:
    """A call of one of DuckDB's readers on just these files. Left alone, it takes names for globs or partitions.

    A file that is given as text is a URL of a file system of ours.
    """
    texts = [file if isinstance(file, str) else glob.escape(str(file.absolute())) for file in files]
    paths = to_expression(texts[:_MOST_PATHS_LISTED])
    if rest := texts[_MOST_PATHS_LISTED:]:
        # One literal is copied and printed much sooner than thousands.
        template = """list_concat($first, from_json($rest, '["VARCHAR"]'))"""
        paths = fill(template, first=paths, rest=json.dumps(rest))
    return function(name, paths, *named_arguments(hive_partitioning=False, **options))


def file_number(numbers: Sequence[int]) -> Expr:
    """The number of a row's file, given the rising numbers of the files in its `reader_call`."""
    if numbers[-1] - numbers[0] == len(numbers) - 1:
        return fill("CAST(file_index AS BIGINT) + $first", first=numbers[0])
    return fill("list_extract($numbers, CAST(file_index AS BIGINT) + 1)", numbers=numbers)


def fail_by_cast(*parts: Expr | str) -> Expr:
    """As `fail`, but not volatile, so that DuckDB still moves the expression and takes it for a key."""
    message = fail(*parts).expressions[0]
    return fill("CASE WHEN CAST($message AS BOOLEAN) THEN NULL END", message=message)


def message_of_cast(error: str) -> str | None:
    """The message of the `fail_by_cast` that caused this error, if one did."""
    found = re.search(f"convert string '{ERROR_PREFIX}(.*)' to BOOL", error.partition("\n")[0])
    return found[1] if found else None
