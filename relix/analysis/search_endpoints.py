"""Search endpoints: the starts and the goals that a σ allows the graph search directly below it."""

from __future__ import annotations

from relix.algebra.heading import Heading
from relix.algebra.node import postorder
from relix.algebra.operators.in_engine import Search
from relix.algebra.relations import Select
from relix.algebra.scalars import (
    And,
    Argument,
    ArrayValue,
    Compare,
    In,
    InArray,
    Literal,
    Negate,
    Or,
    Parameter,
    Ref,
    Scalar,
)
from relix.analysis.schema.column_resolution import resolve
from relix.analysis.schema.headings import heading_of

# The constants of which an end must equal one. Without any, it is free.
Endpoints = tuple[Scalar, ...]


def fixed_endpoints(select: Select) -> tuple[Endpoints, Endpoints]:
    if not isinstance(select.input, Search):
        return (), ()
    found: dict[Scalar, dict[int | None, Endpoints]] = {}
    for part in postorder(select.where, _operands):
        if isinstance(part, And | Or):
            found[part] = _combine(part, [found[each] for each in _operands(part)])
        else:
            found[part] = _required_values(part, heading_of(select))
    return found[select.where].get(0, ()), found[select.where].get(1, ())


def _operands(predicate: Scalar) -> list[Scalar]:
    return [each for each in predicate.children if isinstance(each, Scalar)] if isinstance(predicate, And | Or) else []


def _combine(connective: And | Or, parts: list[dict[int | None, Endpoints]]) -> dict[int | None, Endpoints]:
    combined: dict[int | None, Endpoints] = {}
    for end in range(2):
        lists = [each[end] for each in parts if end in each]
        if lists and isinstance(connective, And):
            combined[end] = min(lists, key=len)
        elif len(lists) == len(parts):
            combined[end] = tuple(dict.fromkeys(value for each in lists for value in each))
    return combined


def _required_values(predicate: Scalar, heading: Heading) -> dict[int | None, Endpoints]:
    """The constants that a predicate allows a column, by its position."""
    match predicate:
        case Compare(Ref() as column, "=", value) if not isinstance(value, Ref):
            values: Endpoints = (value,)
        case Compare(value, "=", Ref() as column):
            values = (value,)
        case In(Ref() as column, members, False):
            values = members
        case InArray(Ref() as column, array, False) if isinstance(listed := value_of(array), ArrayValue):
            values = listed.elements
        case _:
            return {}
    read = resolve(column, heading)
    # Nothing equals NULL, so that stands for an empty list.
    return {read.position: values or (Literal(None),)} if not read.path and all(map(_is_constant, values)) else {}


def value_of(scalar: Scalar) -> Scalar:
    """What a parameter is bound to; any other scalar itself."""
    while isinstance(scalar, Parameter | Argument) and scalar.value is not None:
        scalar = scalar.value
    return scalar


def _is_constant(value: Scalar) -> bool:
    """Whether a value is constant for the one search. An argument without a value differs for each row of a LATERAL."""
    return all(
        isinstance(part, Literal | Negate | Parameter) or (isinstance(part, Argument) and part.value is not None)
        for part in postorder(value)
    )
