"""Cardinality estimation. An estimate over an unknown is unknown, and only what is surely empty is 0."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass

from relix.algebra.node import postorder
from relix.algebra.operators.analytics import Downsample, IntervalJoin, Pivot, ReservoirSample, Sample, Top, Unpivot
from relix.algebra.operators.in_engine import Cover, Loop, Optimize, Recur, Roll, Search, Tree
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
from relix.analysis.column_pruning import positions_read
from relix.analysis.schema.join_headings import common_columns
from relix.planning.plan.catalog import PlannerCatalog
from relix.planning.plan.column_demands import copied_from, row_heading
from relix.planning.plan.nodes import PlanNode

# The share of rows that pass, where nothing better is known.
_EQUAL, _OTHER = 1 / 10, 1 / 3
_MOST_ROWS = 1e18


@dataclass(frozen=True)
class _Estimate:
    rows: float | None
    distinct: list[float | None]  # for each column


class Estimator:
    """Row and distinct counts, estimated once for each plan node."""

    def __init__(self, catalog: PlannerCatalog) -> None:
        self._catalog = catalog
        self._found: dict[PlanNode, _Estimate] = {}

    def rows(self, plan_node: PlanNode) -> int | None:
        return _round_rows(self._estimate(plan_node).rows)

    def total(self, plan_nodes: Iterable[PlanNode]) -> int | None:
        sizes = [self.rows(plan_node) for plan_node in plan_nodes]
        return None if None in sizes else sum(filter(None, sizes))

    def distinct(self, plan_node: PlanNode, position: int) -> int | None:
        """The different values in the table's column that this one is a copy of."""
        return _round_rows(self._estimate(plan_node).distinct[position])

    def _estimate(self, root: PlanNode) -> _Estimate:
        for plan_node in postorder(root, lambda each: () if each in self._found else each.inputs):
            if plan_node not in self._found:
                self._found[plan_node] = (
                    _of_table(plan_node, plan_node.table, self._catalog) if plan_node.table else self._derive(plan_node)
                )
        return self._found[root]

    def _derive(self, plan_node: PlanNode) -> _Estimate:
        inputs = [self._found[each] for each in plan_node.inputs]
        distinct = [count for each in inputs for count in each.distinct]
        sizes = [each.rows for each in inputs if each.rows is not None]
        rows = _rows(plan_node, sizes, distinct) if len(sizes) == len(inputs) else None
        copies = copied_from(plan_node) if any(distinct) else [None] * len(plan_node.heading.columns)
        return _Estimate(rows and min(rows, _MOST_ROWS), [None if i is None else distinct[i] for i in copies])


def _round_rows(rows: float | None) -> int | None:
    return None if rows is None else max(1, round(rows)) if rows else 0


def _of_table(plan_node: PlanNode, table: Table, catalog: PlannerCatalog) -> _Estimate:
    known = catalog.statistics(table)
    unique = {key[0].lower(): known.row_count for key in known.keys if len(key) == 1}
    counts = {**unique, **{name.lower(): count for name, count in known.distinct_counts.items()}}
    return _Estimate(known.row_count, [counts.get(name.lower()) for name in plan_node.heading.names])


def equated_columns(plan_node: PlanNode) -> list[tuple[int | None, int | None]]:
    """For each equality between a join's two sides, the columns that it compares, where they are plain."""
    node, width = plan_node.node, len(plan_node.inputs[0].heading.columns)
    if isinstance(node, NaturalJoin | Compose):
        return [(i, width + j) for i, j in common_columns(*(each.heading for each in plan_node.inputs))]
    heading, pairs = row_heading(plan_node), list[tuple[int | None, int | None]]()
    for conjunct in conjuncts(node.condition) if isinstance(node, Join) and node.condition else ():
        if isinstance(conjunct, Compare) and conjunct.operator == "=":
            a, b = (list(positions_read([side], heading)) for side in (conjunct.left, conjunct.right))
            if a and b and (max(a) < width <= min(b) or max(b) < width <= min(a)):
                pairs.append((a[0], b[0]))
            elif heading.open and not (a and b):
                pairs.append((None, None))
    return pairs


def _rows(plan_node: PlanNode, sizes: list[float], distinct: list[float | None]) -> float | None:
    node = plan_node.node
    if isinstance(node, Truth) or plan_node.is_empty:
        return int(isinstance(node, Truth) and node.holds)
    if isinstance(node, Recur | Loop | Search | Roll):
        return None
    size = sizes[0]
    match node:
        case Select():
            return size * math.prod(
                _selectivity(conjunct, plan_node, distinct) for conjunct in conjuncts(node.where)
            ) or min(size, 1)
        case Limit() | Top(per=()):
            return min(node.count, max(size - node.offset, min(size, 1)))
        case ReservoirSample():
            return min(node.count, size)
        case Sample():
            return size * float(node.probability)
        case Aggregate(keys=()):
            return 1
        case Aggregate():
            groups = [None if i is None else distinct[i] for i in copied_from(plan_node)[: len(node.keys)]]
            return min(size, math.prod(count or size * _EQUAL + 1 for count in groups))
        case ForAll(keys=()):
            return 1
        case ForAll() | Divide() | Downsample() | Pivot() | Tree() | Cover() | Optimize(allocation=None):
            return size * _OTHER
        case Unpivot():
            source = plan_node.inputs[0].heading
            return size * len(node.columns or source.columns) if node.columns or not source.open else None
        case Unnest() | Lateral():
            return None
        case SetOperation():
            return {SetKind.INTERSECT: min(sizes), SetKind.DIFFERENCE: size}.get(node.kind, sum(sizes))
        case Join() | NaturalJoin() | Compose() | IntervalJoin():
            return _join_rows(plan_node, size, sizes[1], distinct)
    return size


def filtered_share(root: PlanNode) -> float:
    """A guess at the share of rows that a plan node's filters leave, which needs no statistics."""
    return math.prod(
        _selectivity(conjunct, each, [None] * len(each.heading.columns))
        for each in postorder(root, lambda above: above.inputs)
        if isinstance(each.node, Select) and each.inputs and not each.heading.open
        for conjunct in conjuncts(each.node.where)
    )


def _selectivity(predicate: Scalar, plan_node: PlanNode, distinct: list[float | None]) -> float:
    if not (isinstance(predicate, In) and not predicate.negated) and not (
        isinstance(predicate, Compare) and predicate.operator == "="
    ):
        return _OTHER
    counts = [
        count for position in positions_read([predicate], row_heading(plan_node)) if (count := distinct[position])
    ]
    one = 1 / max(counts) if counts else _EQUAL
    return min(1, one * len(predicate.members)) if isinstance(predicate, In) else one


def _join_rows(plan_node: PlanNode, left: float, right: float, distinct: list[float | None]) -> float:
    kind = plan_node.node.kind if isinstance(plan_node.node, Join) else JoinKind.INNER
    if kind.filters:
        return left / 2
    pairs = equated_columns(plan_node)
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
