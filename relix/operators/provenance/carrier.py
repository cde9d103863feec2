"""What annotated evaluation asks of a semiring."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable

from relix.lowering.block import Block
from relix.operators.host import Host, Stored
from relix.operators.provenance.leaves import Leaf
from relix_dialects.portable import Expr

# From a leaf's rows and their positions to their annotations.
Base = Callable[[Block, Expr], Expr]

# From the walks that a round of a closure found, an annotated block of (start, end), to those that change its result.
# The flag says that they are longer than any best walk can be.
Progress = Callable[[Block, bool], Block]

NEGATIVE_CYCLE = (
    "CLOSURE has no cheapest walk: its edges hold a cycle of negative cost. Leave out one of its edges with a σ on the "
    "input; with ↔, every negative edge is such a cycle"
)


class Carrier(ABC):
    """A semiring's values as a column of an annotated block."""

    # Whether ⊕ may be put off past a ⊗, so that a chain of joins needs one GROUP BY.
    defers_sums = False
    # Whether a row can come to be zero, and so absent.
    has_zeros = False
    # The semiring's name, if the walks round a cycle have no sum in it.
    refuses_cycles: str | None = None

    def __init__(self, host: Host) -> None:
        self.host = host

    @abstractmethod
    def base(self, leaf: Leaf) -> Base:
        """Asked once for each leaf."""

    @abstractmethod
    def one(self) -> Expr: ...

    @abstractmethod
    def times(self, left: Expr, right: Expr) -> Expr: ...

    @abstractmethod
    def merged(self, block: Block) -> Block:
        """An annotated block with equal rows ⊕-ed into one, and those that are zero left out."""

    def without_zeros(self, block: Block) -> Block:
        """An annotated block without the rows that are zero."""
        return block

    def progress(self, known: Stored) -> Progress:
        """For a closure, whose walks so far are in `known`. Without a cycle, every walk counts."""
        return lambda found, overdue: found
