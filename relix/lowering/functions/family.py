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
from relix.lowering.scalars.numbers import is_within_32_bits
from relix_dialects import portable as sql
from relix_dialects.dialect import Declined
from relix_dialects.portable import Expr, facts, literal, variable
from relix_dialects.types import Plain, kind_of

Lowering = TypeVar("Lowering", bound=Callable[..., Expr])
Signature = Sequence[Type | tuple[Type, ...]]


def _cannot_fail(lower: Callable[..., Expr], constants: Sequence[Value]) -> bool:
    try:
        return not facts(lower(ScalarContext(datetime.min), variable(Plain.STRING), *map(literal, constants))).can_fail
    except Declined:
        return False


def _null_before_counts(lower: Callable[..., Expr], first: int, context: ScalarContext, *arguments: Expr) -> Expr:
    """A NULL argument makes the result NULL, even beside a count that is too large."""
    numbers = [at for at in range(first, len(arguments)) if kind_of(sql.type_of(arguments[at])) == "number"]
    wide = [at for at in numbers if not is_within_32_bits(arguments[at])]
    others = [at for at, each in enumerate(arguments) if not sql.is_literal(each) and wide != [at]]
    if not wide or not others:
        return lower(context, *arguments)

    def guard(*bound: Expr) -> Expr:
        result = lower(context, *bound)
        return sql.case(sql.type_of(result), [(sql.all_of([sql.is_not_null(bound[at]) for at in others]), result)])

    return sql.let_all(arguments, guard)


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
        counts_from: int | None = None,
        **traits: Any,
    ) -> Callable[[Lowering], Lowering]:
        """`safe_by_constants` is for a function of a text whose other arguments may show that it cannot fail.

        `counts_from` is the position from which its numbers are counts, which must fit 32 bits.
        """
        takes = tuple(
            tuple(each if isinstance(each, tuple) else () if each is ANY else (each,) for each in signature)
            for signature in signatures
        )

        def add(lower: Lowering) -> Lowering:
            if safe_by_constants:
                traits.update(can_fail=True, is_safe_with=partial(_cannot_fail, lower))
            guarded = lower if counts_from is None else partial(_null_before_counts, lower, counts_from)
            self.functions.append(Function(name, category or self.category, takes, returns, guarded, **traits))
            return lower

        return add

    def alias(self, original: str, *names: str) -> None:
        """Other names for a function of this family. Each is a function of its own."""
        function = next(each for each in self.functions if each.name == original)
        self.functions += [replace(function, name=name) for name in names]
