"""Dynamic filters: finds the scans that a join's other side could filter. The run decides, by its size."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import islice
from typing import NamedTuple

from relix.algebra.node import postorder
from relix.algebra.operators.in_engine import Search
from relix.algebra.operators.subqueries import Restored, Widened
from relix.algebra.relations import (
    Aggregate,
    Compose,
    Distinct,
    Join,
    JoinKind,
    NaturalJoin,
    Project,
    Select,
    SetKind,
    SetOperation,
    Sort,
)
from relix.algebra.scalars import Compare, Ref, conjuncts
from relix.analysis.schema.column_resolution import resolve
from relix.analysis.schema.join_headings import common_columns
from relix.planning.plan.column_demands import copied_from, row_heading
from relix.planning.plan.executable import DynamicFilter, DynamicFilters, ExecutablePlan, Note
from relix.planning.plan.nodes import PlanNode, inputs_of, only_renames
from relix.planning.techniques.context import TechniqueContext, input_column, runs_once
from relix.planning.techniques.frontiers import plan_frontier
from relix.syntax.render.in_engine import keyword_of

# The sides of a join whose rows matter only if they have a partner.
_NEED_PARTNERS = {
    JoinKind.INNER: (0, 1),
    JoinKind.PRODUCT: (0, 1),
    JoinKind.SEMI: (0, 1),
    JoinKind.LEFT_OUTER: (1,),
    JoinKind.ANTI: (1,),
    JoinKind.RIGHT_OUTER: (0,),
}
_UNKNOWN_SHARE = 1 / 10
_FEW_ROWS, _MOST_ROWS = 10_000, 1e18


class _Partner(NamedTuple):
    """A join that drops the rows of a scan whose value in the column `own` is not in a `column` of its `other` side."""

    own: int
    join: PlanNode
    other: PlanNode
    column: int


def plan_dynamic_filters(plan: ExecutablePlan, choices: TechniqueContext) -> DynamicFilters:
    if choices.catalog.forced("keys") is False:
        return DynamicFilters()
    plan_nodes = list(postorder(plan.root, plan.local_inputs))
    find = _PartnerFinder(plan, plan_nodes)
    needed = {
        plan_node: sorted(plan.demands[plan_node].needed)
        for plan_node in plan_nodes
        if plan_node in plan.pushdown.scans and not plan_node.traced
    }
    partners = {scan: [each for at in needed[scan] for each in find.partners(scan, at)] for scan in needed}
    for scan in filter(runs_once, filter(plan.file_filters.__contains__, plan_nodes)):
        names = plan.file_filters[scan].path_columns
        positions = [at for at, name in enumerate(scan.heading.names) if name.lower() in names]
        if found := [each for at in positions for each in find.partners(scan, at)]:
            partners[scan] = found
    searches = [each for each in plan_nodes if isinstance(each.node, Search) and runs_once(each)]
    joined = {search: find.search_partners(search) for search in searches}
    found_frontiers = (plan_frontier(plan, each, {p.own for p in joined[each]}, choices) for each in searches)
    frontiers = {each.search.inputs[0]: each for each in found_frontiers if each}
    if not (any(partners.values()) or any(joined.values()) or frontiers):
        return DynamicFilters()
    # The smaller a scan is expected to be, the earlier it is sent; and it takes keys only from what is here by then.
    sizes = {each: _size(plan, each, partners[each], choices) for each in partners}
    ranks: dict[PlanNode, tuple[float, float]] = {
        each: _turn_of_files(each, sizes) if each in plan.file_filters else sizes[each] for each in partners
    }
    for search in searches:
        _rank_search(plan, search, joined[search], search.inputs[0] in frontiers, ranks)
    partners |= {search: found for search, found in joined.items() if found}
    turns = {scan: turn for turn, scan in enumerate(sorted(partners, key=ranks.__getitem__))}
    filters: dict[PlanNode, list[DynamicFilter]] = {}
    notes: dict[PlanNode, Note] = {}
    for scan in partners:
        for partner in partners[scan]:
            if sources := list(_sources(plan, partner.other, partner.column, turns, turns[scan])):
                values = choices.sizes.distinct(scan, partner.own) or choices.sizes.rows(scan)
                values = None if scan in plan.file_filters or scan in joined else values
                filters.setdefault(scan, []).append(DynamicFilter(partner.own, sources, values))
                text = f"{_describe_effect(plan, scan)} by the other side's keys if they are few"
                notes.setdefault(partner.join, Note("KEYS", text))
    by_files = {scan: filters.pop(scan) for scan in plan.file_filters if scan in filters}
    by_search = {search: filters.pop(search) for search in searches if search in filters}
    for frontier in frontiers.values():
        notes[frontier.search] = Note("FRONTIER", "fetches the edges a hop at a time if the search stays local")
    return DynamicFilters(filters, turns, notes, by_files, by_search, frontiers)


def _rank_search(
    plan: ExecutablePlan,
    search: PlanNode,
    partners: list[_Partner],
    by_frontier: bool,
    ranks: dict[PlanNode, tuple[float, float]],
) -> None:
    """A search takes its keys as soon as the scans of one partner are here. Its frontiers are fetched next."""

    def last_scan(partner: _Partner) -> tuple[float, float]:
        below = postorder(partner.other, plan.local_inputs)
        return max((ranks[each] for each in below if each in ranks), default=(0, 0))

    rows, tie = min(map(last_scan, partners), default=(0, 0))
    for plan_node in [search] * bool(partners) + [search.inputs[0]] * by_frontier:
        tie = math.nextafter(tie, math.inf)
        ranks[plan_node] = rows, tie


def _describe_effect(plan: ExecutablePlan, scan: PlanNode) -> str:
    if isinstance(scan.node, Search):
        return f"bounds {keyword_of(scan.node)}"
    if scan.table and scan in plan.file_filters:
        return f"prunes the files of {scan.table.name}"
    pushed = plan.pushdown.scans[scan]
    return f"filters {', '.join(table.name for table in pushed.tables) or pushed.connection.name}"


def _turn_of_files(scan: PlanNode, sizes: dict[PlanNode, tuple[float, int]]) -> tuple[float, float]:
    """Files wait for the keys of any scan that is not known to be large, since a file costs more than its rows."""
    rows = sizes[scan][0]
    if any(size == math.inf for size, _ in sizes.values()):
        return math.inf, 1 + min(rows, _MOST_ROWS)
    return max(rows, _FEW_ROWS), 1 + rows


def _size(
    plan: ExecutablePlan, scan: PlanNode, partners: list[_Partner], choices: TechniqueContext
) -> tuple[float, int]:
    """A scan's rows after the dynamic filters that need no other scan. Without statistics, each σ counts."""
    rows, shares = choices.sizes.rows(scan), [1.0]
    for partner in partners:
        for source, _ in islice(_sources(plan, partner.other, partner.column, {}, turn=-1), 1):
            keys, values = choices.sizes.rows(source), choices.sizes.distinct(scan, partner.own)
            shares.append(keys / values if keys is not None and values else _UNKNOWN_SHARE)
    if scan in plan.file_filters:
        # Its filters are above it, so they are not in its estimate.
        return (_MOST_ROWS if rows is None else rows) * _UNKNOWN_SHARE ** len(plan.file_filters[scan].terms), 0
    filters = sum(isinstance(plan_node.node, Select) for plan_node in postorder(scan, inputs_of))
    return math.inf if rows is None else rows * min(shares), -filters - (min(shares) < 1)


class _PartnerFinder:
    """Follows columns up a plan. In a chain of joins many columns pass each join, so it is examined only once."""

    def __init__(self, plan: ExecutablePlan, plan_nodes: Sequence[PlanNode]) -> None:
        readers: dict[PlanNode, list[tuple[PlanNode, int]]] = {plan_node: [] for plan_node in plan_nodes}
        for plan_node in plan_nodes:
            for side, each in enumerate(plan.local_inputs(plan_node)):
                readers[each].append((plan_node, side))
        self._readers = readers
        self._equated = cache(lambda join: list(_equated(join, readers[join])))
        self._copies = cache(copied_from)

    def search_partners(self, search: PlanNode) -> list[_Partner]:
        """The joins that may bound a search's ends. One that constants bound is small, and gives its keys instead."""
        return [] if search.start or search.goal else [each for end in range(2) for each in self.partners(search, end)]

    def partners(self, plan_node: PlanNode, own: int) -> Iterator[_Partner]:
        position = own
        while len(self._readers[plan_node]) == 1:
            ((plan_node, side),) = self._readers[plan_node]
            if not runs_once(plan_node):
                return
            at = position + (len(plan_node.inputs[0].heading.columns) if side else 0)
            kind = plan_node.node.kind if isinstance(plan_node.node, Join) else JoinKind.INNER
            if isinstance(plan_node.node, Join | NaturalJoin | Compose) and side in _NEED_PARTNERS.get(kind, ()):
                for pair in self._equated(plan_node):
                    if pair[side] == at:
                        column = input_column(plan_node, pair[1 - side])[1]
                        yield _Partner(own, plan_node, plan_node.inputs[1 - side], column)
            above = _position_above(plan_node, position, at, self._copies(plan_node))
            if above is None:
                return
            position = above


def _equated(join: PlanNode, readers: list[tuple[PlanNode, int]]) -> Iterator[tuple[int, int]]:
    """The pairs of plain columns, left then right, that a join requires to be equal, or the σ over a product does."""
    left, right = (each.heading for each in join.inputs)
    width, heading = len(left.columns), row_heading(join)
    if heading.open:
        return
    if not isinstance(join.node, Join):
        yield from ((i, width + j) for i, j in common_columns(left, right))
    condition = join.node.condition if isinstance(join.node, Join) else None
    if isinstance(join.node, Join) and join.node.kind is JoinKind.PRODUCT and len(readers) == 1:
        # A comparison with a scalar subquery has this form.
        above = readers[0][0].node
        condition = above.where if isinstance(above, Select) else None
    for conjunct in conjuncts(condition) if condition else ():
        match conjunct:
            case Compare(Ref() as a, "=", Ref() as b):
                found = resolve(a, heading), resolve(b, heading)
                first, second = sorted(each.position or 0 for each in found)
                if first < width <= second and not any(each.path for each in found):
                    yield first, second


def _position_above(plan_node: PlanNode, position: int, at: int, copies: list[int | None]) -> int | None:
    """Where an input's column comes out, if dropping its rows with some value only affects rows with that value."""
    node = plan_node.node
    if any(each.heading.open for each in plan_node.inputs):
        return None
    if isinstance(node, Distinct) or (isinstance(node, SetOperation) and node.kind is not SetKind.OUTER_UNION):
        return position
    passes = only_renames(node) or isinstance(node, Select | Project | Sort | Aggregate | Join | NaturalJoin | Compose)
    # The numbers that keep rows in order around a subquery's join do so with gaps too.
    passes = passes or isinstance(node, Widened | Restored)
    return copies.index(at) if passes and at in copies else None


def _sources(
    plan: ExecutablePlan, plan_node: PlanNode, position: int, turns: dict[PlanNode, int], turn: int
) -> Iterator[tuple[PlanNode, int]]:
    """The plan nodes that hold at least the values of a column, the most filtered first, that need no later scan."""
    filtered, scans = True, plan.pushdown.scans
    while runs_once(plan_node):
        if filtered and all(
            turns.get(each, 0) < turn
            for each in postorder(plan_node, plan.local_inputs)
            if each in scans or each in turns
        ):
            yield plan_node, position
            filtered = False
        copy = None if plan_node in scans else copied_from(plan_node)[position]
        if copy is None or plan.demands[plan_node].readers > 1:
            return
        # Only a join can have made more rows than its input had.
        filtered = filtered or len(plan_node.inputs) == 2
        side, position = input_column(plan_node, copy)
        plan_node = plan_node.inputs[side]
