"""The lowering context: what operators need beyond the contexts of scalars and SELECTs."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime
from typing import Any, Protocol

from relix.algebra.heading import Heading
from relix.lowering.select_builder import SelectBuilder, SelectContext
from relix_dialects.dialect import Declined
from relix_dialects.portable import Expr
from relix_dialects.types import ValueType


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


class Context(SelectContext):
    """Lowering for a source, which has no limit on digits and whose rows cannot be looked at.

    The local engine's context overrides what needs rows.
    """

    # Whether rows can be stored and looked at on the way.
    has_rows = False
    # Whether the inputs of the operator being lowered are stored, as after NeedsStage.
    staged = False

    def __init__(self, now: datetime) -> None:
        super().__init__(now)
        # In the body of a LATERAL: a number that differs for each row around it.
        self.outer_row: Expr | None = None
        # Which chunk of an unbounded input this is.
        self.batch = 0

    def store(self, builder: SelectBuilder) -> Stored:
        """Computes a SELECT now, and keeps its rows."""
        raise Declined("a source is only read")

    def materialize(self, builder: SelectBuilder) -> SelectBuilder:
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
