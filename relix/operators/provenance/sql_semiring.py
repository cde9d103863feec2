"""The interface of a semiring whose operations are built as SQL."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable

from relix.lowering.select_builder import SelectBuilder
from relix.operators.host import Host, Stored
from relix.operators.provenance.leaves import Leaf
from relix_dialects.portable import Expr

# From a leaf's rows and their positions to their annotations.
BaseAnnotator = Callable[[SelectBuilder, Expr], Expr]

# From the walks that a round of a closure found, an annotated SELECT of (start, end), to those that change its result.
# The flag says that they are longer than any best walk can be.
WalkFilter = Callable[[SelectBuilder, bool], SelectBuilder]

NEGATIVE_CYCLE = (
    "CLOSURE has no cheapest walk: its edges hold a cycle of negative cost. Leave out one of its edges with a σ on the "
    "input; with ↔, every negative edge is such a cycle"
)


class SqlSemiring(ABC):
    """A semiring's values as a column of an annotated SELECT."""

    # Whether ⊕ may be put off past a ⊗, so that a chain of joins needs one GROUP BY.
    defers_sums = False
    # Whether a row can come to be zero, and so absent.
    has_zeros = False
    # The semiring's name, if the walks round a cycle have no sum in it.
    refuses_cycles: str | None = None

    def __init__(self, host: Host) -> None:
        self.host = host

    @abstractmethod
    def base(self, leaf: Leaf) -> BaseAnnotator:
        """The function that annotates a leaf's rows. Called once for each leaf."""

    @abstractmethod
    def one(self) -> Expr: ...

    @abstractmethod
    def times(self, left: Expr, right: Expr) -> Expr: ...

    @abstractmethod
    def merge(self, builder: SelectBuilder) -> SelectBuilder:
        """An annotated SELECT with equal rows ⊕-ed into one, and those that are zero left out."""

    def without_zeros(self, builder: SelectBuilder) -> SelectBuilder:
        """An annotated SELECT without the rows that are zero."""
        return builder

    def walk_filter(self, known: Stored) -> WalkFilter:
        """The filter of new walks for a closure whose walks so far are in `known`. Without a cycle, all count."""
        return lambda found, overdue: found
