"""Regroups a run of inner joins, so that the tables of one connection meet there however the user ordered them."""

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
from relix.analysis.join_headings import common_columns
from relix.analysis.naming import side_by_side
from relix.analysis.resolution import resolve
from relix.planning.columns import Demands, copied_from, row_heading
from relix.planning.executable import Note
from relix.planning.products import factors_of
from relix.planning.steps import Step, only_renames, top_down
from relix.planning.techniques.choices import Choices, Decision, Rewrite, column_at, is_movable, is_plain

# A join is worth pushing while it gives at most this many times the rows of its two sides.
_MOST_GROWTH = 2
# Regrouping takes time quadratic in the number of inputs.
_MOST_INPUTS = 32


@dataclass(frozen=True)
class _Term:
    """A conjunct, whose Refs are the numbers of the run's input columns."""

    test: Scalar
    columns: frozenset[int]

    @property
    def equates(self) -> bool:
        test = self.test
        return isinstance(test, Compare) and test.operator == "=" and type(test.left) is type(test.right) is Ref


@dataclass(eq=False)
class _Group:
    step: Step
    columns: list[int]
    home: Connection | None


@dataclass
class _Run:
    """Inner joins, and the filters and renamings among them, taken apart."""

    groups: list[_Group] = field(default_factory=list)
    terms: list[_Term] = field(default_factory=list)
    results: list[int] = field(default_factory=list)
    inside: set[Step] = field(default_factory=set)
    joins: list[set[int]] = field(default_factory=list)  # all the input columns below each operator, as it stood


def regroup(root: Step, demands: Demands, choices: Choices) -> Iterator[Rewrite]:
    steps = top_down(root)
    done = {joint for step in steps if (product := factors_of(step)) for joint in product.joints}
    for step in steps:
        if step not in done and len(step.inputs) == 2 and _comes_apart(step, choices):
            run = _taken_apart(step, demands, choices)
            done |= run.inside
            if 2 < len(run.groups) <= _MOST_INPUTS and choices.allows("regroup", step.node):
                yield from _rebuild(step, run, choices)


def _tests_of(step: Step) -> list[Scalar] | None:
    """The conjuncts of an operator that can be part of a run."""
    match step.node:
        case Select(where=condition) | Join(kind=JoinKind.INNER, condition=Scalar() as condition):
            return conjuncts(condition)
        case Join(kind=JoinKind.PRODUCT) | NaturalJoin():
            return []
    return [] if only_renames(step.node) and None not in copied_from(step) else None


def _comes_apart(step: Step, choices: Choices) -> bool:
    if not step.inputs or not is_plain(step) or (tests := _tests_of(step)) is None:
        return False
    heading = row_heading(step)
    refs = (each for test in tests for each in postorder(test) if isinstance(each, Ref))
    movable = all(is_movable(test, heading) for test in tests) and not any(resolve(r, heading).path for r in refs)
    return movable and choices.home(step) is None


def _taken_apart(root: Step, demands: Demands, choices: Choices) -> _Run:
    run = _Run()

    def below(step: Step) -> tuple[Step, ...]:
        opened = step is root or (demands[step].readers == 1 and _comes_apart(step, choices) and _holds_join(step))
        run.inside.update([step] if opened else [])
        return step.inputs if opened else ()

    columns: dict[Step, list[int]] = {}
    beneath: dict[Step, set[int]] = {}
    count = 0
    for step in postorder(root, below):
        if step not in run.inside:
            continue
        row: list[int] = []
        for each in step.inputs:
            if each not in run.inside:
                run.groups.append(
                    _Group(each, list(range(count, count + len(each.heading.columns))), choices.home(each))
                )
                count += len(each.heading.columns)
            row += columns[each] if each in run.inside else run.groups[-1].columns
        beneath[step] = set(row).union(*(beneath.get(each, ()) for each in step.inputs))
        run.terms += [_numbered(test, row_heading(step), row) for test in _tests_of(step) or ()]
        if isinstance(step.node, NaturalJoin):
            left, right = (each.heading for each in step.inputs)
            run.terms += [_equality(row[i], row[len(left.columns) + j]) for i, j in common_columns(left, right)]
        columns[step] = [row[position] for position in copied_from(step) if position is not None]
    run.results, run.joins = columns[root], list(beneath.values())
    return run


def _holds_join(step: Step) -> bool:
    while len(step.inputs) == 1 and _tests_of(step) is not None:
        step = step.inputs[0]
    return len(step.inputs) == 2


def _numbered(test: Scalar, heading: Heading, row: list[int]) -> _Term:
    read: set[int] = set()

    def number(node: Node) -> Node:
        if not isinstance(node, Ref):
            return node
        position = resolve(node, heading).position
        assert position is not None
        read.add(row[position])
        return Ref((str(row[position]),))

    return _Term(transform(test, number), frozenset(read))


def _equality(a: int, b: int) -> _Term:
    return _Term(Compare(Ref((str(a),)), "=", Ref((str(b),))), frozenset((a, b)))


def _implied(run: _Run, choices: Choices) -> list[_Term]:
    """a = m and m = b give a = b, where that lets two inputs on one connection be joined."""
    owners = {number: (group, at) for group in run.groups for at, number in enumerate(group.columns)}
    equalities = [term.columns for term in run.terms if term.equates and len(term.columns) == 2]
    found = []
    for first, second in combinations(equalities, 2):
        if len(first & second) == 1 and first ^ second not in equalities:
            a, b = sorted(first ^ second)
            (middle,) = first & second
            ends = owners[a][0], owners[b][0]
            types = {owners[each][0].step.heading.columns[owners[each][1]].type for each in (a, middle, b)}
            # Two exact numbers may both equal one float.
            exact = types != {NUMBER} or choices.is_exact(owners[middle][0].step, owners[middle][1])
            together = ends[0] is not ends[1] and ends[0].home and ends[0].home == ends[1].home
            if together and len(types) == 1 and ANY not in types and exact:
                found.append(_equality(a, b))
    return list(dict.fromkeys(found))


def _joined(left: _Group, right: _Group, terms: list[_Term]) -> tuple[_Group, list[_Term]]:
    """The join of two groups on every term that reads only them, and those terms."""
    columns, heading = left.columns + right.columns, side_by_side(left.step.heading, right.step.heading)
    names = dict(zip(map(str, columns), heading.names, strict=True))
    used = [term for term in terms if term.columns.issubset(columns)]
    tests = [transform(t.test, lambda n: Ref((names[n.parts[0]],)) if isinstance(n, Ref) else n) for t in used]
    kind, condition = (JoinKind.INNER, conjunction(tests)) if tests else (JoinKind.PRODUCT, None)
    step = Step(Join(left.step.node, right.step.node, kind, condition), (left.step, right.step), heading)
    return _Group(step, columns, left.home if left.home == right.home else None), used


def _linked(a: _Group, b: _Group, terms: list[_Term]) -> bool:
    return any(t.equates and not t.columns.isdisjoint(a.columns) and not t.columns.isdisjoint(b.columns) for t in terms)


class _Merging:
    """Joins a run's inputs two groups at a time."""

    def __init__(self, run: _Run, choices: Choices) -> None:
        self.groups = list(run.groups)
        self._terms = [*run.terms, *_implied(run, choices)]
        self._sizes = choices.sizes

    def linked(self, may_join: Callable[[_Group, _Group], bool], may_grow: bool = False) -> list[_Group]:
        """Joins such groups wherever an equality links them. Gives the groups that it made."""

        def merge_one() -> _Group | None:
            pairs = (pair for pair in combinations(self.groups, 2) if may_join(*pair) and _linked(*pair, self._terms))
            smallest_first = sorted(pairs, key=lambda pair: self._sizes.total(each.step for each in pair) or math.inf)
            return next(filter(None, (self._merge(a, b, may_grow) for a, b in smallest_first)), None)

        return list(iter(merge_one, None))

    def whole(self) -> _Group:
        while len(self.groups) > 1:
            first, *rest = self.groups
            self._merge(first, next((each for each in rest if _linked(first, each, self._terms)), rest[0]), True)
        return self.groups[0]

    def _merge(self, a: _Group, b: _Group, may_grow: bool) -> _Group | None:
        both, used = _joined(a, b, self._terms)
        before, after = self._sizes.total([a.step, b.step]), self._sizes.rows(both.step)
        if not may_grow and before is not None and after is not None and after > _MOST_GROWTH * before:
            return None
        self.groups[self.groups.index(a)] = both
        self.groups.remove(b)
        self._terms = [term for term in self._terms if term not in used]
        return both


def _rebuild(root: Step, run: _Run, choices: Choices) -> Iterator[Rewrite]:
    merging = _Merging(run, choices)
    met = merging.linked(
        lambda a, b: a.home == b.home and choices.may_compute(a.step, exp.Join),
        may_grow=bool(choices.knowledge.forced("regroup")),
    )
    # The other inputs filter one another first, which leaves fewer keys to send to the largest.
    remote = [group for group in merging.groups if group.home]
    largest = max(remote, key=lambda group: choices.sizes.rows(group.step) or math.inf, default=None)
    others = merging.linked(lambda a, b: largest not in (a, b)) if largest else []
    if not met and all(set(group.columns) in run.joins for group in others):
        return
    decisions = (
        [] if met else [Decision(root, Note("REGROUP", "joins regrouped so that the smaller inputs meet first"))]
    )
    for group in met:
        assert group.home is not None
        note = Note("REGROUP", f"joins regrouped so that tables meet on {group.home.name}")
        decisions.append(Decision(group.step, note, ("regroup", root.node)))
    whole = merging.whole()
    items = [column_at(whole.step, whole.columns.index(number)) for number in run.results]
    node = Project(whole.step.node, tuple(map(Item, items, root.heading.names)))
    yield Rewrite({root: replace(root, node=node, inputs=(whole.step,))}, decisions)
