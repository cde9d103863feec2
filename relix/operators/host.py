"""The host protocols: the services that the engine gives an in-engine operator."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import pyarrow as pa

from relix.algebra.heading import Heading
from relix.algebra.relations import Rel
from relix.lowering.context import Context, Stored
from relix.lowering.select_builder import SelectBuilder
from relix.planning.plan.nodes import PlanNode
from relix_dialects.types import ValueType

__all__ = ["Columns", "Host", "LoopHost", "Operator", "Stored"]


@dataclass(frozen=True)
class Columns:
    """Rows in Arrow. Each array has the `wire_type` of its value type."""

    arrays: Sequence[pa.Array]
    types: Sequence[ValueType]
    rows: int


class LoopHost(Protocol):
    """The engine that runs a loop: DuckDB or Spark. Errors and events name the loop's operator."""

    @property
    def context(self) -> Context:
        """The context in which to build SELECTs with `relix.lowering`."""

    def lower(self, plan_node: PlanNode) -> SelectBuilder:
        """The rows of a plan node below the operator. Nothing has been lowered for it in advance."""

    def apply(self, build: Callable[..., SelectBuilder], *inputs: SelectBuilder) -> SelectBuilder:
        """`build(*inputs)`, with the inputs stored first if it must measure their numbers.

        Whatever lowers a user's expression, does arithmetic or brings numbers to one type goes through here.
        """

    def store(self, builder: SelectBuilder, counted: bool = True) -> Stored:
        """Computes a SELECT now. More rows than the row budget allows are an error, if they are `counted`."""

    def drop(self, stored: Stored) -> None: ...

    def append(self, stored: Stored, more: Stored) -> None:
        """Adds rows, whose values the types of `stored` must hold. They count towards the row budget."""

    def prepare(self, build: Callable[..., SelectBuilder]) -> Callable[..., Stored]:
        """Prepares a function of stored rows, which stores what `build` makes of them and drops all else it stored.

        `build` must follow from its arguments' headings and types alone: the SQL is used again while those stay.
        """

    def prepare_recursive_step(self, loop: PlanNode) -> Callable[[Stored], SelectBuilder]:
        """Computes what no round of a loop changes. Gives its step over a state, for use within `prepare`."""

    def least_fixpoint(self, base: Stored, step: Callable[[Stored], SelectBuilder]) -> Stored | None:
        """All the rounds of a FIX at once, if the engine can run them so for this step."""

    def narrow_types(self, stored: Stored, at_least: Sequence[ValueType] = ()) -> Stored:
        """The same rows, not copied, with each exact column in the least type that holds its values and `at_least`."""

    def check_rows(self, rows: int) -> None:
        """Raises if holding so many rows passes the row budget."""

    def check_rounds(self, rounds: int, operator: Rel | None = None) -> None:
        """Raises if so many rounds, of an `operator` below if given, pass the budget; or if the run is to stop."""


class Host(LoopHost, Protocol):
    """The local engine, where an operator can also have rows in memory."""

    ordered: bool  # whether the order of the operator's rows is needed
    keys: Mapping[int, Columns]  # for some of its columns, the only values that a join above can match

    def to_arrow(self, builder: SelectBuilder, counted: bool = True) -> Columns:
        """A SELECT's columns, in its order. The row budget holds as for `store`."""

    def from_arrow(self, heading: Heading, columns: Columns, ordered: bool = False) -> SelectBuilder:
        """A stored SELECT of these rows; with `ordered`, it keeps their order."""

    def checkpoint(self) -> None:
        """Raises if the run is to stop. Long work in Python calls it now and then."""

    def report(self, code: str, description: str) -> None:
        """Gives an EXECUTE event."""


Operator = Callable[[Host, PlanNode], SelectBuilder]
