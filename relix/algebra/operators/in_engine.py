"""In-engine operators, which SQL cannot express: recursion, graphs, solvers, ROLL and provenance."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import field
from decimal import Decimal
from typing import Any

from relix.algebra.heading import Heading
from relix.algebra.node import Node, node
from relix.algebra.operators.analytics import Partitioned, Seeded
from relix.algebra.relations import BOTH_INPUTS, FIRST_INPUT, NO_INPUTS, ColumnUse, Rel, SortKey, Unary
from relix.algebra.scalars import Scalar


@node
class InEngine(Rel):
    """An operator that is never sent to a source."""

    materialized_inputs = NO_INPUTS  # each counts its own rows


@node
class Loop(InEngine):
    """FIX, FIX ALL or ITERATE. The recursive `step` reads the rows computed so far as `name`."""

    name: str
    base: Rel
    step: Rel

    gives_set = True
    ordered_inputs = NO_INPUTS
    materialization = "set"


@node
class Recur(Rel):
    """A reference to the nearest enclosing loop of that name. Analysis sets `heading`, to that of the loop's base.

    `owner` tells apart the arguments of steps that are still being built in Python.
    """

    name: str
    heading: Heading | None = field(default=None, repr=False)
    owner: object = field(default=None, repr=False)


@node
class Fix(Loop):
    """The smallest set that holds `base` and all that `step` derives from it."""

    monotone_inputs = BOTH_INPUTS


@node
class FixAll(Loop):
    """The bag of the rows of `base` and of every round, where a round is `step` over the rows of the one before."""

    gives_set = False
    materialization = "bag"


@node
class Stop(Node):
    """The stop condition of an ITERATE."""

    rounds: int


@node
class Rounds(Stop):
    """Stops after exactly `rounds` rounds."""


@node
class UntilStable(Stop):
    """Stops when a round changes nothing, within `rounds` rounds."""


@node
class UntilConverged(Stop):
    """Stops when, for each key, a round moves no column by more than `within`."""

    columns: tuple[str, ...]
    within: Decimal
    per: tuple[str, ...]


@node
class Iterate(Loop):
    """ITERATE: each round's rows replace those of the round before."""

    stop: Stop


@node
class Graph(Unary, InEngine):
    """An operator over the edges from column `a` to column `b`."""

    a: str
    b: str

    gives_set = True
    ordered_inputs = NO_INPUTS
    materialization = "set"
    column_use = ColumnUse.COMPUTED

    @property
    def named_columns(self) -> Sequence[str]:
        return (self.a, self.b)


@node
class Cluster(Graph):
    label: str

    defines_order = True


@node
class Search(Graph):
    """An operator that gives pairs of nodes, so a σ above it can fix the start or the goal."""

    undirected: bool


@node
class Closure(Search):
    reflexive: bool


@node
class Path(Search):
    min_hops: int
    max_hops: int
    depth: str

    defines_order = True


@node
class Trace(Search):
    weight: str
    maximize: bool
    route: str

    materialization = "bag"

    @property
    def named_columns(self) -> Sequence[str]:
        return (self.a, self.b, self.weight)


@node
class Tree(Unary, InEngine):
    key: str
    parent: str
    order: tuple[SortKey, ...]
    name: str

    defines_order = True
    materialization = "bag"


@node
class Equation(Node):
    left: Scalar
    right: Scalar


@node
class Start(Node):
    """The initial value in the search for an unknown."""

    column: str
    value: Scalar


@node
class Solve(Unary, InEngine):
    """Fills NULLs from equations: in each row, or by a fit for each group `per`. None is a clause left out."""

    equations: tuple[Equation, ...]
    per: tuple[str, ...] = ()
    within: Decimal | None = None
    rounds: int | None = None
    starts: tuple[Start, ...] = ()

    preserves_order = True
    ordered_inputs = NO_INPUTS

    @property
    def streamed_inputs(self) -> Sequence[int]:
        return NO_INPUTS if self.per else FIRST_INPUT

    @property
    def materialization(self) -> str:
        return "bag" if self.per else "stream"


@node
class Roll(Seeded, InEngine):
    """Draws its input's rows without end, each with a chance in proportion to its `weight`."""

    weight: Scalar | None = None
    seed: int | None = None

    defines_order = is_unbounded = True


@node
class Constraint(Node):
    """`SUM(value) operator bound`, where the operator is ≤, ≥ or =. It holds in each group of `keys`."""

    value: Scalar
    operator: str
    bound: Scalar
    keys: tuple[str, ...] = ()


@node
class Allocation(Node):
    low: Scalar
    high: Scalar
    name: str


@node
class Optimize(Partitioned, InEngine):
    """Chooses a subset of each group's rows or, with an `allocation`, a share for each row.

    A group that cannot meet the constraints is an error, unless `skip_infeasible`. With a `gap`, a subset will do
    if it is proven to be within that share of the best.
    """

    maximize: bool
    objective: Scalar
    constraints: tuple[Constraint, ...]
    per: tuple[str, ...] = ()
    allocation: Allocation | None = None
    skip_infeasible: bool = False
    gap: Decimal | None = None

    defines_order = True
    materialization = "bag"

    @property
    def named_columns(self) -> Sequence[str]:
        return (*self.per, *(key for each in self.constraints for key in each.keys))


@node
class Cover(Unary, InEngine):
    strength: int
    exact: bool = False

    defines_order = gives_set = True
    materialization = "bag"


@node
class Annotated(Unary, InEngine):
    """Traces its input as written: nothing below it is rewritten, pruned or pushed."""

    defines_order = True
    ordered_inputs = NO_INPUTS


@node
class Why(Annotated):
    """ω"""

    materialization = "bag"


@node
class Provenance(Annotated):
    """The root of a run of `provenance()`, which adds ANNOTATED_COLUMNS. It has no syntax."""

    carrier: Callable[..., Any] = field(repr=False)  # makes the semiring's SQL form for a host


MAX_HOPS = 2**31 - 1
PROVENANCE_COLUMN = "provenance"
# A row's annotation and its position of first appearance, under names that no user's column can have.
ANNOTATED_COLUMNS = ("\nannotation", "\nposition")
