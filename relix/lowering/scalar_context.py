"""ScalarContext: the state of one lowering, and what the target backend allows, as far as scalars need them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from relix.algebra.node import Node
from relix.algebra.types import Type
from relix.syntax.render.renderer import render
from relix_dialects.dialect import Declined
from relix_dialects.portable import Expr

_LONGEST_QUOTE = 80


@dataclass(frozen=True, eq=False)
class PythonFunction:
    name: str
    call: Callable[..., Any]
    returns: Type


class ScalarContext:
    # Whether DuckDB will run it.
    local = False
    # Whether to measure every number that might not fit, as after an overflow.
    measured = False

    def __init__(self, now: datetime) -> None:
        self.now = now
        # The expression being lowered, and those that had to be capped at 38 digits: both for errors.
        self.subject: Node | None = None
        self.capped_expressions: list[Node] = []
        # The values of `def` parameters, by (owner, name).
        self.arguments: dict[tuple[str, str], Expr] = {}

    def quote(self, node: Node | None = None) -> str:
        """The expression being lowered, short enough for a message."""
        node = node or self.subject
        text = render(node) if node else "an expression"
        return text if len(text) <= _LONGEST_QUOTE else text[: _LONGEST_QUOTE - 1] + "…"

    def digits_in(self, text: Expr) -> tuple[int, int] | None:
        """The most digits before and after the point among the numbers in `text`, if they can be measured."""
        raise Declined("the digits in use are only known here")

    def call_python(self, function: PythonFunction, arguments: Sequence[Expr]) -> Expr:
        raise Declined(f"{function.name} is a Python function")

    def read_json(self, text: Expr) -> Expr:
        """Parses JSON text, to a type that fits the values of all rows."""
        raise Declined("the types in JSON text are only known here")
