"""The pushdown phase: one walk from the root takes each conjunct of each σ as far down as it may go."""

from __future__ import annotations

from dataclasses import dataclass, field

from relix.algebra.heading import Heading
from relix.algebra.relations import Join, JoinKind, Rel, Select, SetOperation
from relix.algebra.scalars import conjunction, conjuncts
from relix.analysis.headings import heading_of
from relix.rewrite.constants import equals_constant
from relix.rewrite.documents import LEFT, side_read
from relix.rewrite.facts import sure_heading
from relix.rewrite.filters import Filter, filter_of
from relix.rewrite.joins import CONDITION_FILTERS, fits_condition, implied, strengthened, transferred
from relix.rewrite.passages import Passage, passage_through, side_routes, unpadded
from relix.rewrite.rules import Query
from relix.rewrite.sites import Site, rebuilt

# More tests than this are not copied into several inputs: down a long chain, the copies would grow as its square.
_MOST_COPIED = 16


@dataclass
class _Step:
    """What becomes of an operator and of the filters that reach it. Filters are listed in the order that they apply."""

    operator: Rel | None  # None for a σ that has been taken apart
    sent: list[list[Filter]]
    staying: list[Filter] = field(default_factory=list)


def push_selections(root: Rel, query: Query) -> Rel:
    sites = query.sites(root)
    arriving: dict[Site, list[Filter]] = {}
    steps: dict[Site, _Step] = {}
    for site in reversed(sites):
        step = steps[site] = _step(site, arriving.get(site, []), query)
        arriving |= {each: sent for each, sent in zip(site.inputs, step.sent, strict=True) if each.readers == 1}

    new: dict[Site, Rel] = {}
    for site in sites:
        step = steps[site]
        inputs = [
            new[each] if each.readers == 1 else _filtered(new[each], sent, each)
            for each, sent in zip(site.inputs, step.sent, strict=True)
        ]
        result = _filtered(rebuilt(step.operator, inputs), step.staying, site) if step.operator else inputs[0]
        # The old object has its heading worked out already.
        new[site] = site.relation if result == site.relation else result
    return new[sites[-1]]


def _filtered(relation: Rel, filters: list[Filter], site: Site) -> Rel:
    if not all(each.term.repeatable for each in filters):
        # The tests that can merge go together, next to the input, where a source or a generator can use them.
        filters = sorted(filters, key=lambda each: each.term.can_fail or not each.term.repeatable)
    applied = set()
    for each in filters:
        test = each.test(heading_of(site.relation))
        if test not in applied or not each.term.repeatable:
            applied.add(test)
            relation = Select(relation, test, span=test.span)
    return relation


def _step(site: Site, filters: list[Filter], query: Query) -> _Step:
    relation = site.relation
    if isinstance(relation, Select) and site.inputs:
        return _Step(None, [_split(relation, query) + filters])
    step = _Step(relation, [[] for _ in site.inputs], filters)
    if isinstance(relation, Join):
        if (both := sure_heading(relation)).open:
            _at_open_join(relation, step, query)
        else:
            _at_join(relation, both, step, query)
    elif filters and (passage := passage_through(relation)):
        step.staying = _send(filters, passage, relation, step, query)
    return step


def _split(select: Select, query: Query) -> list[Filter]:
    """SEL-001: σ p ∧ q (R) = σ p (σ q R); or σ q (σ p R) where one may be guarding the other."""
    heading = sure_heading(select)
    filters = [filter_of(test, heading) for test in conjuncts(select.where)]
    if len(filters) > 1:
        query.report("SEL-001", "split σ into its conjuncts", select)
    return filters if any(each.term.can_fail for each in filters) else filters[::-1]


def _send(filters: list[Filter], passage: Passage, relation: Rel, step: _Step, query: Query) -> list[Filter]:
    """Sends on the filters that the passage admits, and gives the rest."""
    staying: list[Filter] = []
    headings = [heading_of(each) for each in relation.inputs]
    ways = list(zip(passage.routes, headings, step.sent, strict=True))
    if len(ways) == 1 and passage.hides_no_row and _keep_their_places(filters, passage.routes[0]):
        step.sent[0] += filters
        query.report(passage.code, passage.what, relation)
        return []
    for each in filters:
        # One that can fail passes neither an operator nor a test that might have kept a row from it.
        guarded = each.term.can_fail and (bool(staying) or not passage.hides_no_row)
        if guarded or not each.columns or (passage.equalities_only and not equals_constant(each.term.test)):
            staying.append(each)
            continue
        moves = [(sent, moved) for route, heading, sent in ways if (moved := each.moved(route, heading))]
        needed = len(ways) if isinstance(relation, SetOperation) else 1
        if len(moves) < needed or (len(moves) > 1 and len(filters) > _MOST_COPIED):
            staying.append(each)
            continue
        for sent, moved in moves:
            sent.append(moved)
    if len(staying) < len(filters):
        query.report(passage.code, passage.what, relation)
    return staying


def _keep_their_places(filters: list[Filter], route: dict[int, int]) -> bool:
    """A short cut for the many tests that gather down a chain of views, most of them on the same few columns."""
    kinds = {(each.columns, each.term.paths) for each in filters}
    return all(columns and not any(paths) and all(route.get(c) == c for c in columns) for columns, paths in kinds)


def _at_join(join: Join, both: Heading, step: _Step, query: Query) -> None:
    above, width = step.staying, len(heading_of(join.left).columns)
    kind = strengthened(join.kind, above, width)
    if kind is not join.kind:
        query.report("JOIN-004", f"made {join.kind.value} a {kind.value}, as σ rejects its padded rows", join)
        join = join.replace(kind=kind)
    condition = [filter_of(test, both) for test in conjuncts(join.condition)] if join.condition else []
    inner = kind in (JoinKind.PRODUCT, JoinKind.INNER)

    if inner and (gained := list(transferred(condition + above, both, width))):
        passage = Passage("EQ-001", "carried a constant across the join's equality", side_routes(join, True, True))
        _send(gained, passage, join, step, query)
    if above and (into_inputs := passage_through(join)):
        step.staying = _send_with_implied(above, into_inputs, join, both, step, query)
    rest = condition
    if condition and kind in CONDITION_FILTERS:
        what = f"moved a part of the condition into an input of {kind.value}"
        passage = Passage("JOIN-002", what, side_routes(join, *CONDITION_FILTERS[kind]))
        staying = _send_with_implied(condition, passage, join, both, step, query)
        # A part that can fail keeps its guards beside it.
        rest = condition if any(each.term.can_fail for each in condition) else staying

    joining = _joining(step, both) if inner else []
    if joining:
        query.report("JOIN-001", "made σ the join's condition", join)
    if joining or len(rest) < len(condition):
        tests = [each.test(both) for each in rest + joining]
        if inner:
            kind = JoinKind.INNER if tests else JoinKind.PRODUCT
        join = join.replace(kind=kind, condition=None if kind is JoinKind.PRODUCT else conjunction(tests))
    step.operator = join


def _at_open_join(join: Join, step: _Step, query: Query) -> None:
    """SEL-005 beside a schema-on-read input. A test moves only if it need not be spelled again."""
    sides = heading_of(join.left), heading_of(join.right)
    above, step.staying = step.staying, []
    for each in above:
        test = each.test(heading_of(join))
        side = LEFT if join.kind.filters else side_read(test, *sides)
        if side is None or each.term.can_fail or not each.term.repeatable or not unpadded(join.kind)[side]:
            step.staying.append(each)
        else:
            step.sent[side].append(filter_of(test, sides[side]))
    if len(step.staying) < len(above):
        query.report("SEL-005", f"moved σ into an input of {join.kind.value}", join)


def _send_with_implied(
    filters: list[Filter], passage: Passage, join: Join, both: Heading, step: _Step, query: Query
) -> list[Filter]:
    staying = _send(filters, passage, join, step, query)
    if consequences := [found for each in staying for side in passage.routes if (found := implied(each, both, side))]:
        what = f"gave an input of {join.kind.value} what a disjunction implies for it"
        _send(consequences, Passage(passage.code, what, passage.routes), join, step, query)
    return staying


def _joining(step: _Step, both: Heading) -> list[Filter]:
    """JOIN-001: σ p (A × B) = A ⨝ p B. Takes from the filters above those that may join the condition."""
    joining: list[Filter] = []
    above, step.staying = step.staying, []
    for each in above:
        (joining if fits_condition(each, both) else step.staying).append(each)
    return joining[::-1]
