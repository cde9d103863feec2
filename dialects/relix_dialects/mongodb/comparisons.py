"""Comparisons, ∈ and null predicates: each an exact expression, behind a filter that an index can serve."""

from __future__ import annotations

import math
from collections.abc import Sequence
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

from sqlglot import exp

from relix_dialects.dialect import Translations
from relix_dialects.mongodb import notation, strings
from relix_dialects.mongodb.expressions import (
    Condition,
    Predicate,
    Scalar,
    combine,
    constant,
    expression_of,
    may_be_double,
    to_comparable,
    unless_null,
)
from relix_dialects.mongodb.fields import Field, has_type, is_null
from relix_dialects.mongodb.notation import INFINITY, NAN, Json
from relix_dialects.operations import Op
from relix_dialects.portable import Constant, Expr, constant_of, is_literal, type_of
from relix_dialects.types import Plain, ValueType

_OPERATORS: dict[type[Expr] | Op, str] = {
    exp.EQ: "$eq",
    exp.NEQ: "$ne",
    exp.LT: "$lt",
    exp.LTE: "$lte",
    exp.GT: "$gt",
    exp.GTE: "$gte",
}
_OPPOSITE = {"$eq": "$ne", "$ne": "$eq", "$lt": "$gte", "$gte": "$lt", "$gt": "$lte", "$lte": "$gt"}
_MOST_RANGES = 32  # the server tries the branches of an $or one by one
_MIRRORED = {"$lt": "$gt", "$gt": "$lt", "$lte": "$gte", "$gte": "$lte"}


def _comparison(node: Expr, parts: dict[str, Any]) -> Predicate:
    operator = _OPERATORS[type(node)]
    (left, subject), (right, other) = ((node.args[key], parts[key]) for key in ("this", "expression"))
    if is_literal(left):
        operator, left, right, subject, other = _MIRRORED.get(operator, operator), right, left, other, subject
    if not is_literal(right) or constant_of(right) is None:
        operands = [expression_of(subject), expression_of(other)]
        compared = [to_comparable(each, type_of(side)) for each, side in zip(operands, (left, right), strict=True)]
        outcomes = unless_null(operands, {operator: compared}, {_OPPOSITE[operator]: compared})
        return Predicate(*map(Condition, outcomes))
    if operator in ("$eq", "$ne"):
        predicate = _membership(subject, type_of(left), [constant_of(right)])
        return predicate if operator == "$eq" else predicate.negated()
    return _ordering(operator, subject, type_of(left), constant_of(right))


def _in(node: Expr, parts: dict[str, Any]) -> Predicate:
    return _membership(parts["this"], type_of(node.this), [constant_of(member) for member in node.expressions])


def _membership(subject: Scalar, type_: ValueType, members: Sequence[Any]) -> Predicate:
    if isinstance(subject, Field) and type_ is Plain.STRING:
        return strings.membership(subject, members)
    if isinstance(subject, Predicate) and len(members) == 1:
        return subject if members[0] else subject.negated()  # which keeps its filter for an index
    value = expression_of(subject)
    listed: Json = [constant(member) for member in members]
    if may_be_double(type_) and not all(_is_double(member) for member in members):
        doubles = [below for below, above in map(_doubles_around, members) if below == above]
        listed = {"$cond": [has_type(value, "double"), doubles, listed]}
    found = {"$in": [value, listed]}
    holds, fails = unless_null([value], found, {"$not": [found]})
    if not isinstance(subject, Field) or not subject.is_path:
        return Predicate(Condition(holds), Condition(fails))
    if type_ is Plain.DATE:
        runs = [(day, day) for day in members] if len(members) <= _MOST_RANGES else [(min(members), max(members))]
        spans = [{"$gte": _stored_span(first)[0], "$lte": _stored_span(last)[-1]} for first, last in runs]
    else:
        spans = [{"$in": [end for member in members for end in _stored_span(member)]}]
    return Predicate(Condition(holds, _or_unusual(subject, spans)), Condition(fails))


def _ordering(operator: str, subject: Scalar, type_: ValueType, limit: Any) -> Predicate:
    bound = constant(limit)
    if isinstance(subject, Field) and type_ is Plain.STRING:
        value, ordered = subject.raw, strings.text_against(subject, limit)
    else:
        value = ordered = expression_of(subject)
    if may_be_double(type_):
        ordered = {"$cond": [{"$eq": [value, NAN]}, INFINITY, value]}  # the server puts NaN first
        if not _is_double(limit):
            below, above = _doubles_around(limit)
            bound = {"$cond": [has_type(value, "double"), below if operator in ("$gt", "$lte") else above, bound]}
    operators = operator, _OPPOSITE[operator]
    outcomes = unless_null([value], *({each: [ordered, bound]} for each in operators))
    if not isinstance(subject, Field) or not subject.is_path:
        return Predicate(*map(Condition, outcomes))
    span = _stored_span(limit)
    ranges = [{"$gte": span[0]} if each.startswith("$gt") else {"$lte": span[-1]} for each in operators]
    holds, fails = (
        Condition(outcome, _or_unusual(subject, [range_])) for outcome, range_ in zip(outcomes, ranges, strict=True)
    )
    return Predicate(holds, fails)


def _is_null(node: Expr, parts: dict[str, Any]) -> Predicate:
    subject = parts["this"]
    if isinstance(subject, Field) and subject.type is Plain.STRING:
        return strings.null_test(subject)
    null = is_null(expression_of(subject))
    indexable = _or_unusual(subject, [None]) if isinstance(subject, Field) and subject.is_path else None
    return Predicate(Condition(null, indexable), Condition({"$not": [null]}))


def _or_unusual(field: Field, predicates: list[Json]) -> Json:
    return combine("$or", [*({field.path: predicate} for predicate in predicates), field.is_unusual()])


def _stored_span(value: Constant) -> list[Json]:
    """The least and the greatest of what may be stored, in its type's own way, for a field that reads as `value`."""
    match value:
        case Decimal() if not _is_double(value):
            ends = [notation.number(value), double := float(value)]
            return ends if value < Decimal(double) else ends[::-1]
        case Decimal():
            return [notation.number(value)]
        case datetime():
            return [notation.bson_date(value)]
        case date():
            return [notation.bson_date(value), notation.bson_date(datetime.combine(value, time.max))]
    return [value]


def _is_double(value: Decimal) -> bool:
    """Whether doubles compare with it by their binary values just as they do by their shortest texts."""
    return Decimal(float(value)) == value == Decimal(repr(float(value)))


def _doubles_around(value: Decimal) -> tuple[float, float]:
    """A double reads as its shortest text. These are the last that reads as `value` or less, and the first or more."""
    nearest = float(value)
    read = Decimal(repr(nearest))
    below = nearest if read <= value else math.nextafter(nearest, -math.inf)
    return below, nearest if read >= value else math.nextafter(nearest, math.inf)


COMPARISONS: Translations = {**dict.fromkeys(_OPERATORS, _comparison), exp.In: _in, exp.Is: _is_null}
