"""Functions that users write in Python."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from relix.algebra.symbols import Function
from relix.algebra.types import Type
from relix.lowering.context import Context
from relix.lowering.functions.family import Family
from relix_dialects.portable import Expr


@dataclass(frozen=True, eq=False)
class PythonFunction:
    name: str
    call: Callable[..., Any]
    returns: Type


def python_function(own: PythonFunction, takes: Sequence[Type]) -> Function:
    """Builds the function table's entry for a Python function."""

    def lower(context: Context, *arguments: Expr) -> Expr:
        return context.call_python(own, arguments)

    family = Family("python")
    family.define(own.name, takes, returns=own.returns, can_fail=True)(lower)
    return family.functions[0]
