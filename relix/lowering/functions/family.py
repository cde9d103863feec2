"""Declaring functions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Any, TypeVar

from relix.algebra.symbols import Function
from relix.algebra.types import ANY, Type
from relix.algebra.values import Value
from relix.lowering.scalar_context import ScalarContext
from relix_dialects.dialect import Declined
from relix_dialects.portable import Expr, facts, literal, variable
from relix_dialects.types import Plain

Lowering = TypeVar("Lowering", bound=Callable[..., Expr])
Signature = Sequence[Type | tuple[Type, ...]]


def _cannot_fail(lower: Callable[..., Expr], constants: Sequence[Value]) -> bool:
    try:
        return not facts(lower(ScalarContext(datetime.min), variable(Plain.STRING), *map(literal, constants))).can_fail
    except Declined:
        return False


class Family:
    """The functions of one category. A lowering gets the context, then arguments that each have one legal kind."""

    def __init__(self, category: str) -> None:
        self.category = category
        self.functions: list[Function] = []

    def define(
        self,
        name: str,
        *signatures: Signature,
        returns: Type | Callable[[Sequence[Type | None]], Type],
        category: str | None = None,
        safe_by_constants: bool = False,
        **traits: Any,
    ) -> Callable[[Lowering], Lowering]:
        """`safe_by_constants` is for a function of a text whose other arguments may show that it cannot fail."""
        takes = tuple(
            tuple(each if isinstance(each, tuple) else () if each is ANY else (each,) for each in signature)
            for signature in signatures
        )

        def add(lower: Lowering) -> Lowering:
            if safe_by_constants:
                traits.update(can_fail=True, is_safe_with=partial(_cannot_fail, lower))
            self.functions.append(Function(name, category or self.category, takes, returns, lower, **traits))
            return lower

        return add

    def alias(self, original: str, *names: str) -> None:
        """Other names for a function of this family. Each is a function of its own."""
        function = next(each for each in self.functions if each.name == original)
        self.functions += [replace(function, name=name) for name in names]
