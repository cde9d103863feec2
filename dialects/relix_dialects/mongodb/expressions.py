"""Translated scalars: a Field, a Value or a Predicate.

The server's logic has two values and Relix's has three, so a Predicate says both when it is TRUE and when it is FALSE.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

from relix_dialects.dialect import Declined
from relix_dialects.mongodb import notation
from relix_dialects.mongodb.fields import Field, bind_decoders, has_type, is_null, let
from relix_dialects.mongodb.notation import NAN, Json
from relix_dialects.portable import Constant
from relix_dialects.types import Exact, Plain, ValueType, is_number

# Each is well within the server's own limit.
_DEEPEST = 70
_MOST_BYTES = 2_000_000


@dataclass(frozen=True)
class Condition:
    expression: Json  # true or false, never null
    # A filter that an index can serve. It keeps every document that the expression does, or fails on.
    indexable: Json = None
    # Whether it keeps no others, so that the expression is not needed.
    suffices: bool = False


@dataclass(frozen=True)
class Predicate:
    holds: Condition
    fails: Condition

    def negated(self) -> Predicate:
        return Predicate(self.fails, self.holds)


@dataclass(frozen=True)
class Value:
    expression: Json


Scalar = Field | Value | Predicate


def expression_of(term: Scalar) -> Json:
    match term:
        case Field(type=Plain.STRING):
            raise Declined(f"MongoDB cannot write all that '{term.label}' may hold as text")
        case Field():
            return term.readable()
        case Predicate():
            return {"$cond": [term.holds.expression, True, {"$cond": [term.fails.expression, False, None]}]}
    return term.expression


def decode_scalar(term: Scalar) -> Json:
    """`expression_of`, which may also fail on text. It is for stages that see every document before they give one."""
    return term.readable() if isinstance(term, Field) else expression_of(term)


def may_be_double(type_: ValueType) -> bool:
    return is_number(type_) and not isinstance(type_, Exact)


def to_comparable(value: Json, type_: ValueType) -> Json:
    """A form that the server orders as Relix does: a double as its shortest text's decimal, and NaN as text."""
    if not may_be_double(type_):
        return value
    double = {"$cond": [{"$eq": ["$$x", NAN]}, "NaN", {"$toDecimal": {"$toString": "$$x"}}]}
    return let("x", value, {"$cond": [has_type("$$x", "double"), double, "$$x"]})


def require_sendable(expression: Json) -> None:
    """Parts are shared until written out, so this stops as soon as it has seen too much."""
    pending, size = [(expression, 0)], 0
    while pending:
        part, depth = pending.pop()
        size += 16 + (len(part) if isinstance(part, str) else 0)
        if depth > _DEEPEST or size > _MOST_BYTES:
            raise Declined("the expression is too large for MongoDB")
        if isinstance(part, dict | list):
            pending.extend((each, depth + 1) for each in (part.values() if isinstance(part, dict) else part))


def finish_expression(expression: Json) -> Json:
    """A whole expression, as the server takes it."""
    require_sendable(expression)
    return bind_decoders(expression)


def predicate_of(term: Scalar) -> Predicate:
    if isinstance(term, Predicate):
        return term
    value = expression_of(term)
    return Predicate(Condition({"$eq": [value, True]}), Condition({"$eq": [value, False]}))


def unless_null(operands: Sequence[Json], holds: Json, fails: Json) -> tuple[Json, Json]:
    """Both outcomes, each made false where an operand is null. To the server, null and missing are just low values."""
    known = [{"$not": [is_null(operand)]} for operand in operands]
    return {"$and": [*known, holds]}, {"$and": [*known, fails]}


def every(conditions: Sequence[Condition]) -> Condition:
    indexable = [each.indexable for each in conditions if each.indexable is not None]
    return Condition(
        {"$and": [each.expression for each in conditions]},
        combine("$and", indexable) if indexable else None,
        all(each.suffices for each in conditions),
    )


def some(conditions: Sequence[Condition]) -> Condition:
    indexable = [each.indexable for each in conditions]
    return Condition(
        {"$or": [each.expression for each in conditions]},
        None if None in indexable else combine("$or", indexable),
        all(each.suffices for each in conditions),
    )


def combine(operator: str, parts: list[Json]) -> Json:
    return parts[0] if len(parts) == 1 else {operator: parts}


def constant(value: Constant) -> Json:
    """A constant in an expression, in the form that a field of its type is read into."""
    match value:
        case None | bool():
            return value
        case str():
            return notation.string(value)
        case Decimal():
            return notation.number(value)
        case datetime():
            return (value - datetime(1970, 1, 1, tzinfo=UTC)) // timedelta(microseconds=1)
        case date():
            return notation.bson_date(value)
        case bytes():
            raise Declined("MongoDB compares binary data by its length and subtype first")
    raise Declined("MongoDB has no times of day or durations")
