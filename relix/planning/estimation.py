"""How many rows each step may give. An estimate over an unknown is unknown, and only what is surely empty is 0."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass

from relix.algebra.analytics import Downsample, IntervalJoin, Pivot, ReservoirSample, Sample, Top, Unpivot
from relix.algebra.in_engine import Cover, Loop, Optimize, Recur, Roll, Search, Tree
from relix.algebra.node import postorder
from relix.algebra.relations import (
    Aggregate,
    Compose,
    Divide,
    ForAll,
    Join,
    JoinKind,
    Lateral,
    Limit,
    NaturalJoin,
    Select,
    SetKind,
    SetOperation,
    Truth,
    Unnest,
)
from relix.algebra.scalars import Compare, In, Scalar, conjuncts
from relix.algebra.symbols import Table
from relix.analysis.join_headings import common_columns
from relix.planning.columns import copied_from, positions_read, row_heading
from relix.planning.knowledge import Knowledge
from relix.planning.steps import Step

# The share of rows that pass, where nothing better is known.
_EQUAL, _OTHER = 1 / 10, 1 / 3
_MOST_ROWS = 1e18


@dataclass(frozen=True)
class _Estimate:
    rows: float | None
    distinct: list[float | None]  # for each column


class Estimator:
    """Works out each step once."""

    def __init__(self, knowledge: Knowledge) -> None:
        self._knowledge = knowledge
        self._found: dict[Step, _Estimate] = {}

    def rows(self, step: Step) -> int | None:
        return _whole(self._of(step).rows)

    def total(self, steps: Iterable[Step]) -> int | None:
        sizes = [self.rows(step) for step in steps]
        return None if None in sizes else sum(filter(None, sizes))

    def distinct(self, step: Step, position: int) -> int | None:
        """The different values in the table's column that this one is a copy of."""
        return _whole(self._of(step).distinct[position])

    def _of(self, root: Step) -> _Estimate:
        for step in postorder(root, lambda each: () if each in self._found else each.inputs):
            if step not in self._found:
                self._found[step] = _of_table(step, step.table, self._knowledge) if step.table else self._derived(step)
        return self._found[root]

    def _derived(self, step: Step) -> _Estimate:
        inputs = [self._found[each] for each in step.inputs]
        distinct = [count for each in inputs for count in each.distinct]
        sizes = [each.rows for each in inputs if each.rows is not None]
        rows = _rows(step, sizes, distinct) if len(sizes) == len(inputs) else None
        copies = copied_from(step) if any(distinct) else [None] * len(step.heading.columns)
        return _Estimate(rows and min(rows, _MOST_ROWS), [None if i is None else distinct[i] for i in copies])


def _whole(rows: float | None) -> int | None:
    return None if rows is None else max(1, round(rows)) if rows else 0


def _of_table(step: Step, table: Table, knowledge: Knowledge) -> _Estimate:
    known = knowledge.statistics(table)
    unique = {key[0].lower(): known.row_count for key in known.keys if len(key) == 1}
    counts = {**unique, **{name.lower(): count for name, count in known.distinct_counts.items()}}
    return _Estimate(known.row_count, [counts.get(name.lower()) for name in step.heading.names])


def equated_columns(step: Step) -> list[tuple[int | None, int | None]]:
    """For each equality between a join's two sides, the columns that it compares, where they are plain."""
    node, width = step.node, len(step.inputs[0].heading.columns)
    if isinstance(node, NaturalJoin | Compose):
        return [(i, width + j) for i, j in common_columns(*(each.heading for each in step.inputs))]
    heading, pairs = row_heading(step), list[tuple[int | None, int | None]]()
    for term in conjuncts(node.condition) if isinstance(node, Join) and node.condition else ():
        if isinstance(term, Compare) and term.operator == "=":
            a, b = (list(positions_read([side], heading)) for side in (term.left, term.right))
            if a and b and (max(a) < width <= min(b) or max(b) < width <= min(a)):
                pairs.append((a[0], b[0]))
            elif heading.open and not (a and b):
                pairs.append((None, None))
    return pairs


def _rows(step: Step, sizes: list[float], distinct: list[float | None]) -> float | None:
    node = step.node
    if isinstance(node, Truth) or step.is_empty:
        return int(isinstance(node, Truth) and node.holds)
    if isinstance(node, Recur | Loop | Search | Roll):
        return None
    size = sizes[0]
    match node:
        case Select():
            return size * math.prod(_share(term, step, distinct) for term in conjuncts(node.where)) or min(size, 1)
        case Limit() | Top(per=()):
            return min(node.count, max(size - node.offset, min(size, 1)))
        case ReservoirSample():
            return min(node.count, size)
        case Sample():
            return size * float(node.probability)
        case Aggregate(keys=()):
            return 1
        case Aggregate():
            groups = [None if i is None else distinct[i] for i in copied_from(step)[: len(node.keys)]]
            return min(size, math.prod(count or size * _EQUAL + 1 for count in groups))
        case ForAll(keys=()):
            return 1
        case ForAll() | Divide() | Downsample() | Pivot() | Tree() | Cover() | Optimize(allocation=None):
            return size * _OTHER
        case Unpivot():
            return size * len(node.columns)
        case Unnest() | Lateral():
            return None
        case SetOperation():
            return {SetKind.INTERSECT: min(sizes), SetKind.DIFFERENCE: size}.get(node.kind, sum(sizes))
        case Join() | NaturalJoin() | Compose() | IntervalJoin():
            return _joined(step, size, sizes[1], distinct)
    return size


def _share(test: Scalar, step: Step, distinct: list[float | None]) -> float:
    if not (isinstance(test, In) and not test.negated) and not (isinstance(test, Compare) and test.operator == "="):
        return _OTHER
    counts = [count for position in positions_read([test], row_heading(step)) if (count := distinct[position])]
    one = 1 / max(counts) if counts else _EQUAL
    return min(1, one * len(test.members)) if isinstance(test, In) else one


def _joined(step: Step, left: float, right: float, distinct: list[float | None]) -> float:
    kind = step.node.kind if isinstance(step.node, Join) else JoinKind.INNER
    if kind.filters:
        return left / 2
    pairs = equated_columns(step)
    counts = [count for pair in pairs if (count := max(0 if i is None else distinct[i] or 0 for i in pair))]
    matched = left * right
    if counts:
        # The columns of a key together have no more values than the smaller side has rows.
        matched /= max(*counts, min(math.prod(counts), left, right), 1)
    elif pairs:
        matched /= max(min(left, right), 1)
    elif kind is not JoinKind.PRODUCT:
        matched *= _OTHER
    kept_left = left if kind in (JoinKind.LEFT_OUTER, JoinKind.FULL_OUTER) else 0
    return max(matched, kept_left, right if kind in (JoinKind.RIGHT_OUTER, JoinKind.FULL_OUTER) else 0)
