"""Functions that users write in Python."""

from __future__ import annotations

from collections.abc import Sequence

from relix.algebra.symbols import Function
from relix.algebra.types import Type
from relix.lowering.functions.family import Family
from relix.lowering.scalar_context import PythonFunction, ScalarContext
from relix_dialects.portable import Expr


def python_function(own: PythonFunction, takes: Sequence[Type]) -> Function:
    """Builds the function table's entry for a Python function."""

    def lower(context: ScalarContext, *arguments: Expr) -> Expr:
        return context.call_python(own, arguments)

    family = Family("python")
    family.define(own.name, takes, returns=own.returns, can_fail=True)(lower)
    return family.functions[0]
