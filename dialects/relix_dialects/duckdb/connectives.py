"""Long ∧ and ∨ in DuckDB, whose optimiser takes quadratic time over a filter's alternatives and hears no interrupt."""

from __future__ import annotations

from typing import Any

from sqlglot import exp

from relix_dialects.dialect import Translations
from relix_dialects.duckdb.templates import cases, cast_to
from relix_dialects.portable import Expr, constant_of, facts, is_literal, type_of
from relix_dialects.sql import conjuncts, connect, function, infix
from relix_dialects.types import Exact, Plain, ValueType

_MOST_OPTIMIZED = 64


def _opaque(predicate: Expr) -> Expr:
    """The same predicate, which the optimiser does not take apart."""
    return function("coalesce", predicate, cast_to(exp.Null(), Plain.BOOLEAN))


def _and(node: Expr, parts: dict[str, Any]) -> Expr:
    pairs = list(zip(node.expressions, parts["expressions"], strict=True))
    if sum(type(term) in (exp.Or, exp.Not) for term, _ in pairs) <= _MOST_OPTIMIZED:
        return connect(exp.And, parts["expressions"])
    return connect(exp.And, [_opaque(each) if type(term) in (exp.Or, exp.Not) else each for term, each in pairs])


def _or(node: Expr, parts: dict[str, Any]) -> Expr:
    either = connect(exp.Or, parts["expressions"])
    if sum(isinstance(term, exp.And | exp.Not) for term in node.expressions) <= _MOST_OPTIMIZED:
        return either
    return _in_rows(node, parts["expressions"], either) or _opaque(either)


def _in_rows(node: Expr, translated: list[Expr], either: Expr) -> Expr | None:
    """`(a, b) ∈ {…}` as a list, which DuckDB hashes. Only a row with a NULL is compared with each member."""
    subjects = [each.this for each in node.expressions[0].expressions]
    if not all(_equates(term, subjects) for term in node.expressions):
        return None
    columns, types = [each.this for each in conjuncts(translated[0])], list(map(type_of, subjects))
    if any(type(each) is not exp.Column for each in columns):
        return None
    members = [
        function("row", *map(cast_to, (each.expression for each in conjuncts(term)), types)) for term in translated
    ]
    has_null = connect(exp.Or, [infix(exp.Is, each, exp.Null()) for each in columns])
    return cases(
        [(exp.In(this=function("row", *columns), expressions=members), exp.true()), (has_null, either)], exp.false()
    )


def _equates(term: Expr, columns: list[Expr]) -> bool:
    """Whether a term says just that each of these columns is a constant of its type."""
    return (
        type(term) is exp.And
        and len(term.expressions) == len(columns)
        and all(
            type(test) is exp.EQ
            and test.this is column
            and type(column) is exp.Column
            and _fits(test.expression, type_of(column))
            for test, column in zip(term.expressions, columns, strict=True)
        )
    )


def _fits(value: Expr, type_: ValueType) -> bool:
    if not is_literal(value) or constant_of(value) is None:
        return False
    own = facts(value).type
    if isinstance(own, Exact) and isinstance(type_, Exact):
        return own.whole <= type_.whole and own.scale <= type_.scale
    return own is type_ and type_ in (Plain.STRING, Plain.DATE, Plain.TIMESTAMP, Plain.BOOLEAN)


CONNECTIVES: Translations = {exp.And: _and, exp.Or: _or}
