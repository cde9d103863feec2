"""The lowering context: the state of one lowering, and what the target backend allows."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any, Protocol

from relix.algebra.heading import Heading
from relix.algebra.node import Node
from relix.syntax.render.renderer import render
from relix_dialects.dialect import Declined
from relix_dialects.portable import Expr
from relix_dialects.types import ValueType

if TYPE_CHECKING:
    from relix.lowering.functions.python import PythonFunction
    from relix.lowering.select_builder import SelectBuilder

_LONGEST_QUOTE = 80


class NeedsStage(Exception):
    """A request for a stage: an operator must see its inputs' values, so they are stored and it is lowered again."""


class Stored(Protocol):
    """Stored rows, which the engine keeps in their SELECT's order until they are dropped or the run ends."""

    @property
    def rows(self) -> int: ...

    @property
    def heading(self) -> Heading: ...

    @property
    def types(self) -> Sequence[ValueType]: ...

    def read(self) -> SelectBuilder:
        """A SELECT over the rows. Each use in a statement needs one of its own.

        If the rows have an order, its one key is each row's number from 0.
        """


class Context:
    """Lowering for a source, which has no limit on digits and whose rows cannot be looked at.

    The local engine's context overrides what needs rows.
    """

    # Whether DuckDB will run it, and whether rows can be stored and looked at on the way.
    local = False
    has_rows = False
    # Whether to measure every number that might not fit, as after an overflow.
    measured = False
    # Whether the inputs of the operator being lowered are stored, as after NeedsStage.
    staged = False

    def __init__(self, now: datetime) -> None:
        self.now = now
        # The expression being lowered, and those that had to be capped at 38 digits: both for errors.
        self.subject: Node | None = None
        self.capped_expressions: list[Node] = []
        # The values of `def` parameters, by (owner, name).
        self.arguments: dict[tuple[str, str], Expr] = {}
        # In the body of a LATERAL: a number that differs for each row around it.
        self.outer_row: Expr | None = None
        # What each table alias stands for.
        self.aliased: dict[str, SelectBuilder] = {}
        # Which chunk of an unbounded input this is.
        self.batch = 0
        self._numbers = itertools.count(1)

    def fresh(self, prefix: str) -> str:
        return f"{prefix}{next(self._numbers)}"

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

    def store(self, builder: SelectBuilder) -> Stored:
        """Computes a SELECT now, and keeps its rows."""
        raise Declined("a source is only read")

    def settled(self, builder: SelectBuilder) -> SelectBuilder:
        """Materialises a SELECT if need be, so that it gives the same rows each time it is read."""
        raise Declined("its columns depend on the data")

    def rows(self, query: Expr) -> list[tuple[Any, ...]]:
        raise Declined("its columns depend on the data")


class DuckDbSourceContext(Context):
    """Lowering for a DuckDB that is a source: as for the local engine, but with no look at the rows."""

    local = True

    def __init__(self, now: datetime, measured: bool) -> None:
        super().__init__(now)
        self.measured = measured
