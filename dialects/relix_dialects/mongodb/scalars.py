"""The scalar operations that MongoDB computes exactly."""

from __future__ import annotations

from typing import Any

from sqlglot import exp

from relix_dialects.dialect import Declined, Spellings, decline
from relix_dialects.mongodb import strings
from relix_dialects.mongodb.comparisons import COMPARISONS
from relix_dialects.mongodb.documents import DOCUMENTS
from relix_dialects.mongodb.grouping import average
from relix_dialects.mongodb.nested import member
from relix_dialects.mongodb.terms import Condition, Term, Test, Value, constant, every, expression_of, some, test_of
from relix_dialects.portable import Expr, constant_of, is_literal, type_of
from relix_dialects.types import Exact, Plain

_ARITHMETIC = decline("MongoDB's arithmetic rounds")


def _and(node: Expr, parts: dict[str, Any]) -> Test:
    tests = [test_of(term) for term in parts["expressions"]]
    return Test(every([test.holds for test in tests]), some([test.fails for test in tests]))


def _or(node: Expr, parts: dict[str, Any]) -> Test:
    tests = [test_of(term) for term in parts["expressions"]]
    return Test(some([test.holds for test in tests]), every([test.fails for test in tests]))


def _perhaps(node: Expr, parts: dict[str, Any]) -> Test:
    """Only the filter, which never fails, and which finds a value among many without trying each."""
    if is_literal(node.expressions[0]):
        return test_of(parts["expressions"][0])
    indexable = test_of(parts["expressions"][0]).holds.indexable
    if indexable is None:
        raise Declined("MongoDB has no filter for this test")
    return Test(Condition(True, indexable, suffices=True), Condition(False))


def _case(node: Expr, parts: dict[str, Any]) -> Value:
    if parts.get("this") is not None:
        raise Declined("MongoDB cannot choose by a value exactly")
    default = parts.get("default")
    return Value({"$switch": {"branches": parts["ifs"], "default": default and expression_of(default)}})


def _coalesce(node: Expr, parts: dict[str, Any]) -> Value:
    return Value({"$ifNull": [expression_of(term) for term in (parts["this"], *parts["expressions"])]})


def _convert(node: Expr, parts: dict[str, Any]) -> Term:
    """The server's numbers compare by value whatever their width, so widening one changes nothing."""
    source, target = type_of(node.expressions[0]), type_of(node)
    if source is not Plain.NULL and not (isinstance(source, Exact) and target is not Plain.FLOAT):
        raise Declined("MongoDB cannot convert this value exactly")
    term: Term = parts["expressions"][0]
    return term


def _part_of_date(node: Expr, parts: dict[str, Any]) -> Value:
    if type_of(node.expressions[0]) is not Plain.DATE:
        raise Declined("MongoDB's dates hold no microseconds")
    operator = {"year": "$year", "month": "$month", "day": "$dayOfMonth"}[node.this]
    return Value({operator: expression_of(parts["expressions"][0])})


SCALARS: Spellings = {
    **COMPARISONS,
    **dict.fromkeys((exp.Add, exp.Sub, exp.Mul, exp.Neg, "remainder"), _ARITHMETIC),
    **DOCUMENTS,
    "divide": average,
    "perhaps": _perhaps,
    "field": lambda node, parts: member(parts["expressions"][0], constant_of(node.expressions[1]), type_of(node)),
    **dict.fromkeys(("year", "month", "day"), _part_of_date),
    exp.Literal: lambda node, parts: Value(constant(constant_of(node))),
    exp.And: _and,
    exp.Or: _or,
    exp.Not: lambda node, parts: test_of(parts["this"]).negated(),
    **dict.fromkeys((exp.Like, "like_escaped"), strings.like),
    "matches": strings.matches,
    exp.Case: _case,
    exp.If: lambda node, parts: {"case": test_of(parts["this"]).holds.expression, "then": expression_of(parts["true"])},
    exp.Coalesce: _coalesce,
    "convert": _convert,
}
