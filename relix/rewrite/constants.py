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


def truth_of(test: Scalar) -> bool | None:
    """The answer to a comparison between two literals of one type."""
    if not isinstance(test, Compare) or (left := value_of(test.left)) is None:
        return None
    right = value_of(test.right)
    return COMPARISONS[test.operator](left, right) if type(left) is type(right) else None


def as_bound(test: Scalar) -> tuple[Ref, str, Scalar] | None:
    """`x op c`, whichever way round it is written."""
    if isinstance(test, Compare):
        if isinstance(test.left, Ref) and is_constant(test.right):
            return test.left, test.operator, test.right
        if isinstance(test.right, Ref) and is_constant(test.left):
            return test.right, MIRRORED[test.operator], test.left
    return None


def equals_constant(test: Scalar) -> bool:
    bound = as_bound(test)
    return bound is not None and bound[1] == "="
