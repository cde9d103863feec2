"""The registry of unary operators' lowerings. Each is entered beside its definition."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from relix.algebra.heading import Heading
from relix.algebra.relations import Unary
from relix.lowering.context import Context
from relix.lowering.select_builder import SelectBuilder

U = TypeVar("U", bound=Unary)
Lowering = Callable[[Context, U, SelectBuilder, Heading], SelectBuilder]

UNARY_LOWERINGS: dict[type, Lowering[Any]] = {}


def lowers(operator: type[U]) -> Callable[[Lowering[U]], Lowering[U]]:
    """Registers the lowering of `operator`, which is given the lowered input and the result's heading."""
    return lambda lowering: UNARY_LOWERINGS.setdefault(operator, lowering)
