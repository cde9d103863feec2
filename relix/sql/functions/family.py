"""Declaring SQL's functions."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import TypeVar

from relix.algebra.scalars import Scalar
from relix.sql.parsing import unsupported
from relix.sql.scalars.typed import call

Build = Callable[..., Scalar]
B = TypeVar("B", bound=Build)


class Family(dict[str, Build]):
    """Some functions by name. Each is given its arguments as scalars, and takes as many as its Python signature."""

    def define(self, *names: str) -> Callable[[B], B]:
        def add(build: B) -> B:
            self.update(dict.fromkeys(names, build))
            return build

        return add

    def same_as(self, function: str, *names: str, arity: int = 1) -> None:
        """Functions that mean just what one of Relix's does."""
        self.define(*names)((_one, _two, _three)[arity - 1](function))


def _one(function: str) -> Build:
    return lambda a: call(function, a)


def _two(function: str) -> Build:
    return lambda a, b: call(function, a, b)


def _three(function: str) -> Build:
    return lambda a, b, c: call(function, a, b, c)


def apply(name: str, build: Build, arguments: list[Scalar]) -> Scalar:
    try:
        inspect.signature(build).bind(*arguments)
    except TypeError:
        raise unsupported(f"{name} with {len(arguments)} argument{'s' * (len(arguments) != 1)}") from None
    return build(*arguments)
