"""Calls that a plan makes of the built-in functions. They are bound already, so a user's `def` cannot hide one."""

from __future__ import annotations

from relix.algebra.scalars import Call, Scalar
from relix.algebra.symbols import Function
from relix.lowering.functions import FUNCTIONS


def built_in(function: Function | str, *arguments: Scalar) -> Call:
    found = FUNCTIONS[function.lower()] if isinstance(function, str) else function
    return Call((found.name,), arguments, found)
