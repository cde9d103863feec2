"""Join reordering: regroups inner joins so that the tables of one connection are joined there, in any written order."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import combinations

from sqlglot import exp

from relix.algebra.heading import Heading
from relix.algebra.node import Node, postorder, transform
from relix.algebra.relations import Item, Join, JoinKind, NaturalJoin, Project, Select
from relix.algebra.scalars import Compare, Ref, Scalar, conjunction, conjuncts
from relix.algebra.symbols import Connection
from relix.algebra.types import ANY, NUMBER
from relix.analysis.schema.column_names import concat_headings
from relix.analysis.schema.column_resolution import resolve
from relix.analysis.schema.join_headings import common_columns
from relix.planning.plan.cardinality import filtered_share
from relix.planning.plan.column_demands import Demands, copied_from, row_heading
from relix.planning.plan.cover_products import factors_of
from relix.planning.plan.executable import Note
from relix.planning.plan.nodes import PlanNode, only_renames, top_down
from relix.planning.techniques.context import Decision, Rewrite, TechniqueContext, column_at, is_movable, is_plain
from relix_federation.core.registry import SPARK_KIND

# A join is worth pushing while it gives at most this many times the rows of its two sides.
_MOST_GROWTH = 2
# Regrouping takes time quadratic in the number of inputs.
_MOST_INPUTS = 32
# Postgres chooses the order of this many joined tables. It takes the rest as they are written.
_MOST_ORDERED_BY_SOURCE = 8


@dataclass(frozen=True)
class _Conjunct:
    """A conjunct, whose Refs are the numbers of the run's input columns."""

    predicate: Scalar
    columns: frozenset[int]

    @property
    def equates(self) -> bool:
        predicate = self.predicate
        return (
            isinstance(predicate, Compare)
            and predicate.operator == "="
            and type(predicate.left) is type(predicate.right) is Ref
        )


@dataclass(eq=False)
class _Group:
    plan_node: PlanNode
    columns: list[int]
    connection: Connection | None


@dataclass
class _JoinGraph:
    """Inner joins, and the filters and renamings among them, taken apart."""

    groups: list[_Group] = field(default_factory=list)
    conjuncts: list[_Conjunct] = field(default_factory=list)
    results: list[int] = field(default_factory=list)
    inside: set[PlanNode] = field(default_factory=set)
    joins: list[set[int]] = field(default_factory=list)  # all the input columns below each operator, as it stood


def regroup(root: PlanNode, demands: Demands, choices: TechniqueContext) -> Iterator[Rewrite]:
    plan_nodes = top_down(root)
    done = {joint for plan_node in plan_nodes if (product := factors_of(plan_node)) for joint in product.joints}
    right_sides = {each.inputs[1] for each in plan_nodes if len(each.inputs) == 2}
    has_products = any(map(_is_product, plan_nodes))

    def spans_connections(plan_node: PlanNode) -> bool:
        return _can_flatten(plan_node) and choices.connection_of(plan_node) is None

    def is_left_deep(plan_node: PlanNode) -> bool:
        return _can_flatten(plan_node) and plan_node not in right_sides

    for plan_node in plan_nodes:
        if plan_node in done or len(plan_node.inputs) != 2:
            continue
        home = choices.connection_of(plan_node)
        # The other servers choose their own order. Spark keeps the one that it is given, unless it has statistics.
        if (home is None or home.kind == SPARK_KIND) and _can_flatten(plan_node):
            run = _flatten(plan_node, demands, choices, is_left_deep if home else spans_connections)
            done |= run.inside
            if 2 < len(run.groups) <= _MOST_INPUTS and choices.allows("regroup", plan_node.node):
                yield from (_hoist_filtered if home else _rebuild)(plan_node, run, choices)
        elif home and has_products and _can_flatten(plan_node):
            run = _flatten(plan_node, demands, choices, _can_flatten)
            done |= run.inside
            is_too_long = len(run.groups) > _MOST_ORDERED_BY_SOURCE
            if is_too_long and any(map(_is_product, run.inside)) and choices.allows("regroup", plan_node.node):
                yield _link_each_input(plan_node, run, choices)


def _is_product(plan_node: PlanNode) -> bool:
    return isinstance(plan_node.node, Join) and plan_node.node.kind is JoinKind.PRODUCT


def _conjuncts_of(plan_node: PlanNode) -> list[Scalar] | None:
    """The conjuncts of an operator that can be part of a run."""
    match plan_node.node:
        case Select(where=condition) | Join(kind=JoinKind.INNER, condition=Scalar() as condition):
            return conjuncts(condition)
        case Join(kind=JoinKind.PRODUCT) | NaturalJoin():
            return []
    return [] if only_renames(plan_node.node) and None not in copied_from(plan_node) else None


def _can_flatten(plan_node: PlanNode) -> bool:
    if not plan_node.inputs or not is_plain(plan_node) or (predicates := _conjuncts_of(plan_node)) is None:
        return False
    heading = row_heading(plan_node)
    refs = (each for predicate in predicates for each in postorder(predicate) if isinstance(each, Ref))
    return all(is_movable(predicate, heading) for predicate in predicates) and not any(
        resolve(r, heading).path for r in refs
    )


def _flatten(
    root: PlanNode, demands: Demands, choices: TechniqueContext, opens: Callable[[PlanNode], bool]
) -> _JoinGraph:
    run = _JoinGraph()

    def below(plan_node: PlanNode) -> tuple[PlanNode, ...]:
        opened = plan_node is root or (
            demands[plan_node].readers == 1 and opens(plan_node) and _contains_join(plan_node)
        )
        run.inside.update([plan_node] if opened else [])
        return plan_node.inputs if opened else ()

    columns: dict[PlanNode, list[int]] = {}
    beneath: dict[PlanNode, set[int]] = {}
    count = 0
    for plan_node in postorder(root, below):
        if plan_node not in run.inside:
            continue
        row: list[int] = []
        for each in plan_node.inputs:
            if each not in run.inside:
                run.groups.append(
                    _Group(each, list(range(count, count + len(each.heading.columns))), choices.connection_of(each))
                )
                count += len(each.heading.columns)
            row += columns[each] if each in run.inside else run.groups[-1].columns
        beneath[plan_node] = set(row).union(*(beneath.get(each, ()) for each in plan_node.inputs))
        run.conjuncts += [
            _number_columns(predicate, row_heading(plan_node), row) for predicate in _conjuncts_of(plan_node) or ()
        ]
        if isinstance(plan_node.node, NaturalJoin):
            left, right = (each.heading for each in plan_node.inputs)
            run.conjuncts += [_equality(row[i], row[len(left.columns) + j]) for i, j in common_columns(left, right)]
        columns[plan_node] = [row[position] for position in copied_from(plan_node) if position is not None]
    run.results, run.joins = columns[root], list(beneath.values())
    return run


def _contains_join(plan_node: PlanNode) -> bool:
    while len(plan_node.inputs) == 1 and _conjuncts_of(plan_node) is not None:
        plan_node = plan_node.inputs[0]
    return len(plan_node.inputs) == 2


def _number_columns(predicate: Scalar, heading: Heading, row: list[int]) -> _Conjunct:
    read: set[int] = set()

    def number(node: Node) -> Node:
        if not isinstance(node, Ref):
            return node
        position = resolve(node, heading).position
        assert position is not None
        read.add(row[position])
        return Ref((str(row[position]),))

    return _Conjunct(transform(predicate, number), frozenset(read))


def _equality(a: int, b: int) -> _Conjunct:
    return _Conjunct(Compare(Ref((str(a),)), "=", Ref((str(b),))), frozenset((a, b)))


def _implied_equalities(run: _JoinGraph, choices: TechniqueContext) -> list[_Conjunct]:
    """a = m and m = b give a = b, where that lets two inputs on one connection be joined."""
    owners = {number: (group, at) for group in run.groups for at, number in enumerate(group.columns)}
    equalities = [conjunct.columns for conjunct in run.conjuncts if conjunct.equates and len(conjunct.columns) == 2]
    found = []
    for first, second in combinations(equalities, 2):
        if len(first & second) == 1 and first ^ second not in equalities:
            a, b = sorted(first ^ second)
            (middle,) = first & second
            ends = owners[a][0], owners[b][0]
            types = {owners[each][0].plan_node.heading.columns[owners[each][1]].type for each in (a, middle, b)}
            # Two exact numbers may both equal one float.
            exact = types != {NUMBER} or choices.is_exact(owners[middle][0].plan_node, owners[middle][1])
            together = ends[0] is not ends[1] and ends[0].connection and ends[0].connection == ends[1].connection
            if together and len(types) == 1 and ANY not in types and exact:
                found.append(_equality(a, b))
    return list(dict.fromkeys(found))


def _join_groups(left: _Group, right: _Group, terms: list[_Conjunct]) -> tuple[_Group, list[_Conjunct]]:
    """The join of two groups on every conjunct that reads only them, and those conjuncts."""
    columns, heading = left.columns + right.columns, concat_headings(left.plan_node.heading, right.plan_node.heading)
    names = dict(zip(map(str, columns), heading.names, strict=True))
    used = [conjunct for conjunct in terms if conjunct.columns.issubset(columns)]
    predicates = [
        transform(t.predicate, lambda n: Ref((names[n.parts[0]],)) if isinstance(n, Ref) else n) for t in used
    ]
    kind, condition = (JoinKind.INNER, conjunction(predicates)) if predicates else (JoinKind.PRODUCT, None)
    plan_node = PlanNode(
        Join(left.plan_node.node, right.plan_node.node, kind, condition), (left.plan_node, right.plan_node), heading
    )
    return _Group(plan_node, columns, left.connection if left.connection == right.connection else None), used


def _are_linked(a: _Group, b: _Group, terms: list[_Conjunct]) -> bool:
    return any(t.equates and not t.columns.isdisjoint(a.columns) and not t.columns.isdisjoint(b.columns) for t in terms)


class _GroupMerger:
    """Joins a run's inputs two groups at a time."""

    def __init__(self, run: _JoinGraph, choices: TechniqueContext) -> None:
        self.groups = list(run.groups)
        self._conjuncts = [*run.conjuncts, *_implied_equalities(run, choices)]
        self._sizes = choices.sizes

    def merge_linked(self, may_join: Callable[[_Group, _Group], bool], may_grow: bool = False) -> list[_Group]:
        """Joins such groups wherever an equality links them. Gives the groups that it made."""

        def merge_one() -> _Group | None:
            pairs = (
                pair for pair in combinations(self.groups, 2) if may_join(*pair) and _are_linked(*pair, self._conjuncts)
            )
            smallest_first = sorted(
                pairs, key=lambda pair: self._sizes.total(each.plan_node for each in pair) or math.inf
            )
            return next(filter(None, (self._merge(a, b, may_grow) for a, b in smallest_first)), None)

        return list(iter(merge_one, None))

    def merge_all(self) -> _Group:
        while len(self.groups) > 1:
            first, *rest = self.groups
            self._merge(
                first, next((each for each in rest if _are_linked(first, each, self._conjuncts)), rest[0]), True
            )
        return self.groups[0]

    def _merge(self, a: _Group, b: _Group, may_grow: bool) -> _Group | None:
        both, used = _join_groups(a, b, self._conjuncts)
        before, after = self._sizes.total([a.plan_node, b.plan_node]), self._sizes.rows(both.plan_node)
        if not may_grow and before is not None and after is not None and after > _MOST_GROWTH * before:
            return None
        self.groups[self.groups.index(a)] = both
        self.groups.remove(b)
        self._conjuncts = [conjunct for conjunct in self._conjuncts if conjunct not in used]
        return both


def _rebuild(root: PlanNode, run: _JoinGraph, choices: TechniqueContext) -> Iterator[Rewrite]:
    merging = _GroupMerger(run, choices)
    met = merging.merge_linked(
        lambda a, b: a.connection == b.connection and choices.may_compute(a.plan_node, exp.Join),
        may_grow=bool(choices.catalog.forced("regroup")),
    )
    # The other inputs filter one another first, which leaves fewer keys to send to the largest.
    remote = [group for group in merging.groups if group.connection]
    largest = max(remote, key=lambda group: choices.sizes.rows(group.plan_node) or math.inf, default=None)
    others = merging.merge_linked(lambda a, b: largest not in (a, b)) if largest else []
    if not met and all(set(group.columns) in run.joins for group in others):
        return
    decisions = (
        [] if met else [Decision(root, Note("REGROUP", "joins regrouped so that the smaller inputs meet first"))]
    )
    for group in met:
        assert group.connection is not None
        note = Note("REGROUP", f"joins regrouped so that tables meet on {group.connection.name}")
        decisions.append(Decision(group.plan_node, note, ("regroup", root.node)))
    yield _replace_run(root, run, merging.merge_all(), decisions)


def _link_each_input(root: PlanNode, run: _JoinGraph, choices: TechniqueContext) -> Rewrite:
    """Joins each input to one that an equality links it to, so that no product is left that could be avoided."""
    note = Note("REGROUP", "joins reordered so that each has a condition")
    whole = _GroupMerger(run, choices).merge_all()
    return _replace_run(root, run, whole, [Decision(root, note, ("regroup", root.node))])


def _hoist_filtered(root: PlanNode, run: _JoinGraph, choices: TechniqueContext) -> Iterator[Rewrite]:
    """Joins the most filtered inputs of a left-deep run first. Each keeps its condition, so none makes more pairs."""
    written = run.groups
    needs: dict[_Group, set[int]] = {}
    joined: set[int] = set()
    for group in written:
        joined.update(group.columns)
        own = (t.columns for t in run.conjuncts if t.columns <= joined and not t.columns.isdisjoint(group.columns))
        needs[group] = set().union(*own).difference(group.columns)
    # Either side of the first join may be the one that the others are joined to.
    first, second = sorted(written[:2], key=lambda each: filtered_share(each.plan_node), reverse=True)
    needs[second] = set(first.columns)
    order, waiting = [first], [second, *written[2:]]
    while waiting:
        joined = {number for each in order for number in each.columns}
        ready = [each for each in waiting if each is waiting[0] or (needs[each] and needs[each] <= joined)]
        order.append(min(ready, key=lambda each: filtered_share(each.plan_node)))
        waiting.remove(order[-1])
    if order[2:] == written[2:]:
        return
    whole, terms = first, run.conjuncts
    for group in order[1:]:
        whole, used = _join_groups(whole, group, terms)
        terms = [each for each in terms if each not in used]
    note = Note("REGROUP", "joins reordered so that the filtered inputs come first")
    yield _replace_run(root, run, whole, [Decision(root, note, ("regroup", root.node))])


def _replace_run(root: PlanNode, run: _JoinGraph, whole: _Group, decisions: list[Decision]) -> Rewrite:
    items = [column_at(whole.plan_node, whole.columns.index(number)) for number in run.results]
    node = Project(whole.plan_node.node, tuple(map(Item, items, root.heading.names)))
    return Rewrite({root: replace(root, node=node, inputs=(whole.plan_node,))}, decisions)
