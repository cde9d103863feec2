"""γ and δ: $group over values in a form that is equal where Relix's are."""

from __future__ import annotations

from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from sqlglot import exp

from relix_dialects.dialect import Declined
from relix_dialects.mongodb.expressions import (
    Scalar,
    Value,
    decode_scalar,
    expression_of,
    finish_expression,
    may_be_double,
    to_comparable,
)
from relix_dialects.mongodb.fields import Field, failure, is_null, let
from relix_dialects.mongodb.notation import Json, number
from relix_dialects.portable import Expr, type_of
from relix_dialects.types import Plain, ValueType

# Within these, no sum passes a Decimal128's 34 digits, and an average keeps 19 places: enough to round it rightly.
_SUMMED_DIGITS, _SUMMED_PLACES, _MOST_AVERAGED = 15, 8, 10**9


def group(
    keys: Sequence[tuple[Scalar, ValueType]], aggregates: Sequence[tuple[Expr, Scalar | None]]
) -> tuple[list[Json], list[Scalar]]:
    """The stages, and the keys and then the aggregates as seen after them. An aggregate comes with its argument."""
    identity: dict[str, Json] = {}
    accumulators: dict[str, Json] = {}

    def accumulated(operator: str, expression: Json) -> Json:
        wanted = {operator: expression}
        name = next((name for name, each in accumulators.items() if each == wanted), f"a{len(accumulators)}")
        accumulators[name] = wanted
        return f"${name}" if keys else {"$first": f"$all.{name}"}

    def accumulated_reading(operator: str, expression: Json) -> Json:
        return accumulated(operator, finish_expression(expression))

    results: list[Json] = []
    for index, (term, type_) in enumerate(keys):
        value = decode_scalar(term)
        identity[f"k{index}"] = finish_expression({"$ifNull": [to_comparable(value, type_), None]})
        results.append(accumulated_reading("$first", value) if may_be_double(type_) else f"$_id.k{index}")
    for node, argument in aggregates:
        if argument is None:
            results.append({"$ifNull": [accumulated("$sum", 1), 0]})
            continue
        type_ = type_of(node.this)
        if isinstance(node, exp.Min | exp.Max):
            value = _prefix_sort_key(decode_scalar(argument), type_)
            best = accumulated_reading("$min" if isinstance(node, exp.Min) else "$max", value)
            results.append({"$last": best} if may_be_double(type_) else best)
            continue
        value = argument.raw if isinstance(argument, Field) and type_ is Plain.STRING else expression_of(argument)
        count = {"$ifNull": [accumulated_reading("$sum", {"$cond": [is_null(value), 0, 1]}), 0]}
        if isinstance(node, exp.Count):
            results.append(count)
        else:
            results.append({"$cond": [count, accumulated_reading("$sum", _to_summand(value)), None]})
    stages = [{"$group": {"_id": identity or None, **accumulators}}]
    # $group makes no group of no documents, where $facet always makes one.
    return stages if keys else [*stages, {"$facet": {"all": [{"$limit": 1}]}}], [*map(Value, results)]


def _prefix_sort_key(value: Json, type_: ValueType) -> Json:
    """A number goes behind its rank, so that a double stays one."""
    return {"$cond": [is_null(value), None, [to_comparable(value, type_), value]]} if may_be_double(type_) else value


def _to_summand(value: Json) -> Json:
    """A number as the decimal of its text."""
    is_small = [{"$gt": ["$$n", -(10**_SUMMED_DIGITS)]}, {"$lt": ["$$n", 10**_SUMMED_DIGITS]}]  # which NaN is not
    is_short = {"$eq": [{"$trunc": ["$$n", _SUMMED_PLACES]}, "$$n"]}
    is_exact = {"$and": [*is_small, is_short]}
    refusal = failure("MongoDB cannot add ", {"$toString": "$$n"}, " exactly")
    return let("n", {"$toDecimal": {"$toString": {"$ifNull": [value, 0]}}}, {"$cond": [is_exact, "$$n", refusal]})


def average(node: Expr, parts: dict[str, Any]) -> Value:
    """The one division that is sent."""
    if [type(each) for each in node.expressions] != [exp.Sum, exp.Count]:
        raise Declined("MongoDB's arithmetic rounds")
    total, count = map(expression_of, parts["expressions"])
    refusal = failure("MongoDB cannot average ", {"$toString": count}, " values exactly")
    quotient = {"$divide": [total, {"$cond": [{"$lt": [count, _MOST_AVERAGED]}, {"$max": [count, 1]}, refusal]}]}
    half = {"$multiply": [{"$cmp": ["$$q", 0]}, number(Decimal("5e-11"))]}  # $round takes halves to the even digit
    return Value(let("q", quotient, {"$trunc": [{"$add": ["$$q", half]}, 10]}))
