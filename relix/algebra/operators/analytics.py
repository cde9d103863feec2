"""Time joins, windows, reshaping and sampling."""

from __future__ import annotations

from collections.abc import Sequence
from decimal import Decimal

from relix.algebra.node import node
from relix.algebra.operators.aggregates import SPREADS
from relix.algebra.operators.window_frames import Frame
from relix.algebra.relations import (
    BOTH_INPUTS,
    EVERY_ROW,
    FIRST_INPUT,
    NO_INPUTS,
    SECOND_INPUT,
    Binary,
    ColumnUse,
    SortKey,
    Unary,
)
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

# The window functions that give tied rows the same value.
RANKINGS = ("RANK", "DENSE_RANK", "PERCENT_RANK", "CUME_DIST")

# The aggregates that DOWNSAMPLE takes, and those that ROLLING does.
PLAIN_AGGREGATES = ("SUM", "AVG", "MIN", "MAX", "COUNT")
ROLLING_AGGREGATES = (*PLAIN_AGGREGATES, *SPREADS, "BOOL_AND", "BOOL_OR")
# ROLLING also takes these, which give a value at one end of the frame.
FRAME_ENDS = ("FIRST_VALUE", "LAST_VALUE")


class Partitioned(Unary):
    """An operator that treats each group `per` apart."""

    per: tuple[str, ...]

    @property
    def partition_keys(self) -> Sequence[str] | None:
        return self.per


class Seeded(Unary):
    """An operator that draws rows at random. With a `seed`, the draw depends on the input's order alone."""

    seed: int | None

    column_use = ColumnUse.COPIED

    @property
    def is_repeatable(self) -> bool:
        return self.seed is not None

    @property
    def ordered_inputs(self) -> Sequence[int]:
        return NO_INPUTS if self.seed is None else FIRST_INPUT


@node
class AsOfJoin(Binary):
    condition: Scalar
    inner: bool = False
    within: Scalar | None = None
    ties_first: bool = False

    ordered_inputs = SECOND_INPUT
    streamed_inputs = FIRST_INPUT
    column_use = ColumnUse.COPIED


@node
class IntervalJoin(Binary):
    relation: str  # a key of ALLEN_RELATIONS
    left_start: Ref
    left_end: Ref
    right_start: Ref
    right_end: Ref

    streamed_inputs = BOTH_INPUTS


@node
class Window(Partitioned):
    function: str  # a key of WINDOW_FUNCTIONS
    arguments: tuple[Scalar, ...]
    order: tuple[SortKey, ...]
    per: tuple[str, ...]
    name: str

    syntax = "WINDOW {function:word}({arguments}) SORT {order}[ PER {per}] AS {name:alias}"
    column_use = ColumnUse.COPIED

    @property
    def ordered_inputs(self) -> Sequence[int]:
        return NO_INPUTS if self.function in RANKINGS else FIRST_INPUT


@node
class Rolling(Partitioned):
    function: str  # one of ROLLING_AGGREGATES or FRAME_ENDS
    argument: Scalar
    frame: Frame
    order: tuple[SortKey, ...]
    per: tuple[str, ...]
    name: str
    ignore_nulls: bool = False

    syntax = (
        "ROLLING {function:word}({argument})[ IGNORE NULLS{ignore_nulls}] OVER {frame}"
        "[ SORT {order}][ PER {per}] AS {name:alias}"
    )
    materialization = "bag"
    column_use = ColumnUse.COPIED

    @property
    def ordered_inputs(self) -> Sequence[int]:
        return FIRST_INPUT if self.frame.unit == "ROWS" or self.function in FRAME_ENDS else NO_INPUTS

    @property
    def materialized_inputs(self) -> Sequence[int]:
        return NO_INPUTS if self.frame.last_rows else FIRST_INPUT


@node
class Top(Partitioned):
    count: int
    offset: int
    order: tuple[SortKey, ...]
    per: tuple[str, ...] = ()
    with_ties: bool = False

    gives_subset = True
    materialized_inputs = NO_INPUTS
    materialization = "bag"
    column_use = ColumnUse.COPIED

    @property
    def defines_order(self) -> bool:
        return not self.per

    @property
    def row_limit(self) -> int | None:
        return None if self.per or self.with_ties or self.count == EVERY_ROW else self.count


@node
class TiedLimit(Top):
    """`λ n WITH TIES (τ … (R))`: a TOP WITH TIES that has no PER, and is written as a λ."""

    with_ties: bool = True

    materialization = "sort"
    partition_keys = None


@node
class Sessionize(Partitioned):
    column: str
    gap: Scalar
    per: tuple[str, ...]
    name: str

    syntax = "SESSIONIZE {column} GAP {gap}[ PER {per}] AS {name:alias}"
    ordered_inputs = NO_INPUTS
    column_use = ColumnUse.COPIED

    @property
    def named_columns(self) -> Sequence[str]:
        return (self.column, *self.per)


@node
class Downsample(Unary):
    column: str
    width: str
    function: str  # one of PLAIN_AGGREGATES
    per: tuple[str, ...] = ()
    max_rows: int | None = None

    syntax = "DOWNSAMPLE {column} BY {width:string} USING {function:word}[ PER {per}][ FOR {max_rows} ROWS]"

    @property
    def ordered_inputs(self) -> Sequence[int]:
        return NO_INPUTS if self.max_rows is None else FIRST_INPUT

    @property
    def partition_keys(self) -> Sequence[str] | None:
        return self.per if self.max_rows is None else None


@node
class Pivot(Unary):
    value: str
    key: str
    per: tuple[str, ...] = ()

    syntax = "PIVOT {value} BY {key}[ PER {per}]"
    column_use = ColumnUse.COMPUTED

    @property
    def named_columns(self) -> Sequence[str]:
        return (self.value, self.key, *self.per)


@node
class Unpivot(Unary):
    columns: tuple[str, ...]  # none for `*`, which is all that the rows turn out to have
    name: str
    value: str

    syntax = "UNPIVOT ({columns:star}) AS ({name:alias}, {value:alias})"
    preserves_order = True
    streamed_inputs = FIRST_INPUT
    materialized_inputs = ordered_inputs = NO_INPUTS


@node
class Sample(Seeded):
    probability: Decimal
    seed: int | None = None

    syntax = "SAMPLE {probability}[ SEED {seed}]"
    preserves_order = gives_subset = True
    streamed_inputs = FIRST_INPUT
    materialized_inputs = NO_INPUTS


@node
class ReservoirSample(Seeded):
    count: int
    seed: int | None = None

    syntax = "SAMPLE {count} ROWS[ SEED {seed}]"
    gives_subset = True


@node
class Shuffle(Seeded):
    seed: int | None = None

    syntax = "SHUFFLE[ SEED {seed}]"
    defines_order = gives_subset = True
