"""Time joins, windows, reshaping and sampling."""

from __future__ import annotations

from decimal import Decimal

from relix.algebra.node import node
from relix.algebra.operators.aggregates import SPREADS
from relix.algebra.operators.window_frames import Frame
from relix.algebra.relations import Binary, SortKey, Unary
from relix.algebra.scalars import Ref, Scalar

# Each Allen relation as comparisons between the left (ls, le) and right (rs, re) endpoints.
ALLEN_RELATIONS: dict[str, tuple[str, ...]] = {
    "PRECEDES": ("le < rs",),
    "PRECEDED_BY": ("re < ls",),
    "MEETS": ("le = rs",),
    "MET_BY": ("re = ls",),
    "OVERLAPS": ("ls < rs", "rs < le", "le < re"),
    "OVERLAPPED_BY": ("rs < ls", "ls < re", "re < le"),
    "STARTS": ("ls = rs", "le < re"),
    "STARTED_BY": ("ls = rs", "re < le"),
    "DURING": ("rs < ls", "le < re"),
    "CONTAINS": ("ls < rs", "re < le"),
    "FINISHES": ("le = re", "rs < ls"),
    "FINISHED_BY": ("le = re", "ls < rs"),
    "EQUALS": ("ls = rs", "le = re"),
    "INTERSECTS": ("ls < re", "rs < le"),
}

# The fewest and the most arguments.
WINDOW_FUNCTIONS = {
    "ROW_NUMBER": (0, 0),
    "RANK": (0, 0),
    "DENSE_RANK": (0, 0),
    "PERCENT_RANK": (0, 0),
    "CUME_DIST": (0, 0),
    "NTILE": (1, 1),
    "LAG": (1, 3),
    "LEAD": (1, 3),
    "FIRST_VALUE": (1, 1),
    "LAST_VALUE": (1, 1),
    "NTH_VALUE": (2, 2),
}

# The aggregates that DOWNSAMPLE takes, and those that ROLLING does.
PLAIN_AGGREGATES = ("SUM", "AVG", "MIN", "MAX", "COUNT")
ROLLING_AGGREGATES = (*PLAIN_AGGREGATES, *SPREADS)


@node
class AsOfJoin(Binary):
    condition: Scalar
    inner: bool = False
    within: Scalar | None = None
    ties_first: bool = False


@node
class IntervalJoin(Binary):
    relation: str  # a key of ALLEN_RELATIONS
    left_start: Ref
    left_end: Ref
    right_start: Ref
    right_end: Ref


@node
class Window(Unary):
    function: str  # a key of WINDOW_FUNCTIONS
    arguments: tuple[Scalar, ...]
    order: tuple[SortKey, ...]
    per: tuple[str, ...]
    name: str


@node
class Rolling(Unary):
    function: str  # one of ROLLING_AGGREGATES
    argument: Scalar
    frame: Frame
    order: tuple[SortKey, ...]
    per: tuple[str, ...]
    name: str


@node
class Top(Unary):
    count: int
    offset: int
    order: tuple[SortKey, ...]
    per: tuple[str, ...] = ()
    with_ties: bool = False


@node
class TiedLimit(Top):
    """`λ n WITH TIES (τ … (R))`: a TOP WITH TIES that has no PER, and is written as a λ."""

    with_ties: bool = True


@node
class Sessionize(Unary):
    column: str
    gap: Scalar
    per: tuple[str, ...]
    name: str


@node
class Downsample(Unary):
    column: str
    width: str
    function: str  # one of PLAIN_AGGREGATES
    per: tuple[str, ...] = ()
    max_rows: int | None = None


@node
class Pivot(Unary):
    value: str
    key: str
    per: tuple[str, ...] = ()


@node
class Unpivot(Unary):
    columns: tuple[str, ...]
    name: str
    value: str


@node
class Sample(Unary):
    probability: Decimal
    seed: int | None = None


@node
class ReservoirSample(Unary):
    count: int
    seed: int | None = None


@node
class Shuffle(Unary):
    seed: int | None = None
