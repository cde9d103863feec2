"""Recognising constants, and comparisons of a column with one."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from relix.algebra.scalars import MIRRORED, Argument, Compare, Literal, Negate, Parameter, Ref, Scalar, number_of
from relix.algebra.values import Value

COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "=": operator.eq,
    "≠": operator.ne,
    "<": operator.lt,
    "≤": operator.le,
    ">": operator.gt,
    "≥": operator.ge,
}


def value_of(scalar: Scalar) -> Value:
    """A literal's value, or None. A parameter has none here, so that it is never folded out of the text."""
    if isinstance(scalar, Literal):
        return scalar.value
    return number_of(scalar) if isinstance(scalar, Negate) and isinstance(scalar.operand, Literal) else None


def is_constant(scalar: Scalar) -> bool:
    return value_of(scalar) is not None or (isinstance(scalar, Parameter | Argument) and scalar.value is not None)


def truth_of(predicate: Scalar) -> bool | None:
    """The answer to a comparison between two literals of one type."""
    if not isinstance(predicate, Compare) or (left := value_of(predicate.left)) is None:
        return None
    right = value_of(predicate.right)
    return COMPARISONS[predicate.operator](left, right) if type(left) is type(right) else None


def as_bound(predicate: Scalar) -> tuple[Ref, str, Scalar] | None:
    """`x op c`, whichever way round it is written."""
    if isinstance(predicate, Compare):
        if isinstance(predicate.left, Ref) and is_constant(predicate.right):
            return predicate.left, predicate.operator, predicate.right
        if isinstance(predicate.right, Ref) and is_constant(predicate.left):
            return predicate.right, MIRRORED[predicate.operator], predicate.left
    return None


def equals_constant(predicate: Scalar) -> bool:
    bound = as_bound(predicate)
    return bound is not None and bound[1] == "="
