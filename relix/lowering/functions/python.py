"""Functions that users write in Python."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from relix.algebra.symbols import Function
from relix.algebra.types import Type
from relix.lowering.functions.family import Family
from relix.lowering.scalar_context import PythonFunction, ScalarContext
from relix_dialects.portable import Expr


def python_function(own: PythonFunction, takes: Sequence[Type]) -> Function:
    """Builds the function table's entry for a Python function."""
    family = Family("python")
    family.define(own.name, takes, returns=own.returns, can_fail=True)(partial(_lower, own))
    return family.functions[0]


def python_function_of(function: Function) -> PythonFunction | None:
    lower = function.lower
    return lower.args[0] if isinstance(lower, partial) and lower.func is _lower else None


def _lower(own: PythonFunction, context: ScalarContext, *arguments: Expr) -> Expr:
    return context.call_python(own, arguments)
