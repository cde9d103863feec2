"""The scalar operations that MongoDB computes exactly."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from sqlglot import exp

from relix_dialects.dialect import Declined, Translation, Translations, decline
from relix_dialects.mongodb import strings
from relix_dialects.mongodb.comparisons import COMPARISONS
from relix_dialects.mongodb.documents import DOCUMENTS
from relix_dialects.mongodb.expressions import (
    Condition,
    Predicate,
    Scalar,
    Value,
    constant,
    every,
    expression_of,
    predicate_of,
    some,
)
from relix_dialects.mongodb.grouping import average
from relix_dialects.mongodb.nested import member
from relix_dialects.mongodb.notation import Json
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, constant_of, is_literal, type_of
from relix_dialects.types import Exact, Plain

_ARITHMETIC = decline("MongoDB's arithmetic rounds")
_PARTS_OF_DATES = {
    Op.YEAR: "$year",
    Op.MONTH: "$month",
    Op.DAY: "$dayOfMonth",
    Op.DAY_OF_YEAR: "$dayOfYear",
    Op.ISO_WEEKDAY: "$isoDayOfWeek",
    Op.ISO_WEEK: "$isoWeek",
    Op.ISO_YEAR: "$isoWeekYear",
}


def _and(node: Expr, parts: dict[str, Any]) -> Predicate:
    predicates = [predicate_of(term) for term in parts["expressions"]]
    return Predicate(
        every([predicate.holds for predicate in predicates]), some([predicate.fails for predicate in predicates])
    )


def _or(node: Expr, parts: dict[str, Any]) -> Predicate:
    predicates = [predicate_of(term) for term in parts["expressions"]]
    return Predicate(
        some([predicate.holds for predicate in predicates]), every([predicate.fails for predicate in predicates])
    )


def _superset_filter(node: Expr, parts: dict[str, Any]) -> Predicate:
    """Only the filter, which never fails, and which finds a value among many without trying each."""
    if is_literal(node.expressions[0]):
        return predicate_of(parts["expressions"][0])
    indexable = predicate_of(parts["expressions"][0]).holds.indexable
    if indexable is None:
        raise Declined("MongoDB has no filter for this predicate")
    return Predicate(Condition(True, indexable, suffices=True), Condition(False))


def _case(node: Expr, parts: dict[str, Any]) -> Value:
    if parts.get("this") is not None:
        raise Declined("MongoDB cannot choose by a value exactly")
    default = parts.get("default")
    return Value({"$switch": {"branches": parts["ifs"], "default": default and expression_of(default)}})


def _coalesce(node: Expr, parts: dict[str, Any]) -> Value:
    return Value({"$ifNull": [expression_of(term) for term in (parts["this"], *parts["expressions"])]})


def _convert(node: Expr, parts: dict[str, Any]) -> Scalar:
    """The server's numbers compare by value whatever their width, so widening one changes nothing."""
    source, target = type_of(node.expressions[0]), type_of(node)
    if source is not Plain.NULL and not (isinstance(source, Exact) and target is not Plain.FLOAT):
        raise Declined("MongoDB cannot convert this value exactly")
    term: Scalar = parts["expressions"][0]
    return term


def _of_dates(expression: Callable[..., Json]) -> Translation:
    def translation(node: Expr, parts: dict[str, Any]) -> Value:
        if any(type_of(each) is not Plain.DATE for each in node.expressions):
            raise Declined("MongoDB's dates hold no microseconds")
        return Value(expression(*map(expression_of, parts["expressions"])))

    return translation


def _part_of_date(operator: str) -> Translation:
    return _of_dates(lambda day: {operator: day})


SCALARS: Translations = {
    **COMPARISONS,
    **dict.fromkeys((exp.Add, exp.Sub, exp.Mul, exp.Neg, Op.REMAINDER), _ARITHMETIC),
    **DOCUMENTS,
    Op.DIVIDE: average,
    Op.SUPERSET_FILTER: _superset_filter,
    Op.FIELD: lambda node, parts: member(parts["expressions"][0], constant_of(node.expressions[1]), type_of(node)),
    **{name: _part_of_date(operator) for name, operator in _PARTS_OF_DATES.items()},
    Op.WEEKDAY: _of_dates(lambda day: {"$subtract": [{"$dayOfWeek": day}, 1]}),
    Op.QUARTER: _of_dates(lambda day: {"$toLong": {"$ceil": {"$divide": [{"$month": day}, 3]}}}),
    Op.DAYS_BETWEEN: _of_dates(lambda a, b: {"$dateDiff": {"startDate": a, "endDate": b, "unit": "day"}}),
    exp.Literal: lambda node, parts: Value(constant(constant_of(node))),
    exp.And: _and,
    exp.Or: _or,
    exp.Not: lambda node, parts: predicate_of(parts["this"]).negated(),
    **dict.fromkeys((exp.Like, Op.LIKE_ESCAPED), strings.like),
    Op.MATCHES: strings.matches,
    exp.Case: _case,
    exp.If: lambda node, parts: {
        "case": predicate_of(parts["this"]).holds.expression,
        "then": expression_of(parts["true"]),
    },
    exp.Coalesce: _coalesce,
    Op.CONVERT: _convert,
}
