"""Declaring functions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

from relix.algebra.symbols import Function
from relix.algebra.types import ANY, Type
from relix_dialects.portable import Expr

Lowering = TypeVar("Lowering", bound=Callable[..., Expr])
Signature = Sequence[Type | tuple[Type, ...]]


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
        **traits: bool,
    ) -> Callable[[Lowering], Lowering]:
        takes = tuple(
            tuple(each if isinstance(each, tuple) else () if each is ANY else (each,) for each in signature)
            for signature in signatures
        )

        def add(lower: Lowering) -> Lowering:
            self.functions.append(Function(name, category or self.category, takes, returns, lower, **traits))
            return lower

        return add

    def alias(self, original: str, *names: str) -> None:
        """Other names for a function of this family. Each is a function of its own."""
        function = next(each for each in self.functions if each.name == original)
        self.functions += [replace(function, name=name) for name in names]
