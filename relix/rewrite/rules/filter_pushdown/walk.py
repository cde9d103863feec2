"""The pushdown phase: one walk from the root takes each conjunct of each σ as far down as it may go."""

from __future__ import annotations

from dataclasses import dataclass, field

from relix.algebra.heading import Heading
from relix.algebra.relations import Join, JoinKind, Rel, Select, SetOperation
from relix.algebra.scalars import Or, conjunction, conjuncts
from relix.analysis.schema.headings import heading_of
from relix.rewrite.barriers import Subtree, rebuild
from relix.rewrite.constants import equals_constant
from relix.rewrite.driver import RewriteContext
from relix.rewrite.row_facts import conservative_heading
from relix.rewrite.rules.filter_pushdown.conjuncts import Filter, filter_of
from relix.rewrite.rules.filter_pushdown.joins import (
    CONDITION_FILTERS,
    can_join_condition,
    derive_implied_filter,
    propagate_constants,
    simplify_outer_join,
)
from relix.rewrite.rules.filter_pushdown.operators import PushdownRule, pushdown_rule_for, side_routes, unpadded_sides
from relix.rewrite.rules.filter_pushdown.schema_on_read import LEFT, side_read

# More predicates than this are not copied into several inputs: down a long chain, the copies would grow as its square.
_MAX_COPIED = 16


@dataclass
class _Placement:
    """The placement of the filters that reach an operator, and its new node. Filters are listed in the order that they
    apply.
    """

    operator: Rel | None  # None for a σ that has been taken apart
    sent: list[list[Filter]]
    staying: list[Filter] = field(default_factory=list)


def push_selections(root: Rel, context: RewriteContext) -> Rel:
    subtrees = context.subtrees(root)
    arriving: dict[Subtree, list[list[Filter]]] = {}
    placements: dict[Subtree, _Placement] = {}
    for subtree in reversed(subtrees):
        by_reader = arriving.get(subtree, [[]])
        filters = by_reader[0] if subtree.readers == 1 else _wanted_by_any(by_reader, subtree.relation, context)
        placement = placements[subtree] = _place_filters(subtree, filters, context)
        for each, sent in zip(subtree.inputs, placement.sent, strict=True):
            arriving.setdefault(each, []).append(sent)

    new: dict[Subtree, Rel] = {}
    for subtree in subtrees:
        placement = placements[subtree]
        inputs = [
            new[each] if each.readers == 1 else _apply_filters(new[each], sent, each)
            for each, sent in zip(subtree.inputs, placement.sent, strict=True)
        ]
        result = (
            _apply_filters(rebuild(placement.operator, inputs), placement.staying, subtree)
            if placement.operator
            else inputs[0]
        )
        # The old object has its heading worked out already.
        new[subtree] = subtree.relation if result == subtree.relation else result
    return new[subtrees[-1]]


def _wanted_by_any(by_reader: list[list[Filter]], shared: Rel, context: RewriteContext) -> list[Filter]:
    """SEL-011: a part that is read as σ p and as σ q need only give the rows of p ∨ q. Each reader keeps its own σ.

    There is a filter for each column that all the readers test, so that each can go down as far as its column does.
    """
    if not all(by_reader) or len(by_reader) > _MAX_COPIED:
        return []
    heading, found = heading_of(shared), []
    safe = [[each for each in filters if not each.conjunct.can_fail] for filters in by_reader]
    for column in dict.fromkeys(each.columns[0] for each in safe[0] if each.columns):
        tests = [[each.predicate(heading) for each in own if set(each.columns) == {column}] for own in safe[::-1]]
        if all(tests):
            arms = tuple(dict.fromkeys(map(conjunction, tests)))
            found.append(filter_of(Or(arms) if len(arms) > 1 else arms[0], heading))
    if found:
        context.report("SEL-011", "gave a shared part the disjunction of its readers' σ", shared)
    return found


def _apply_filters(relation: Rel, filters: list[Filter], subtree: Subtree) -> Rel:
    if not all(each.conjunct.repeatable for each in filters):
        # The predicates that can merge go together, next to the input, where a source or a generator can use them.
        filters = sorted(filters, key=lambda each: each.conjunct.can_fail or not each.conjunct.repeatable)
    applied = set()
    for each in filters:
        predicate = each.predicate(heading_of(subtree.relation))
        if predicate not in applied or not each.conjunct.repeatable:
            applied.add(predicate)
            relation = Select(relation, predicate, span=predicate.span)
    return relation


def _place_filters(subtree: Subtree, filters: list[Filter], context: RewriteContext) -> _Placement:
    relation = subtree.relation
    if isinstance(relation, Select) and subtree.inputs:
        return _Placement(None, [_split(relation, context) + filters])
    placement = _Placement(relation, [[] for _ in subtree.inputs], filters)
    if isinstance(relation, Join):
        if (both := conservative_heading(relation)).open:
            _push_into_open_join(relation, placement, context)
        else:
            _push_into_join(relation, both, placement, context)
    elif filters and (pushdown := pushdown_rule_for(relation)):
        placement.staying = _push(filters, pushdown, relation, placement, context)
    return placement


def _split(select: Select, context: RewriteContext) -> list[Filter]:
    """SEL-001: σ p ∧ q (R) = σ p (σ q R); or σ q (σ p R) where one may be guarding the other."""
    heading = conservative_heading(select)
    filters = [filter_of(predicate, heading) for predicate in conjuncts(select.where)]
    if len(filters) > 1:
        context.report("SEL-001", "split σ into its conjuncts", select)
    return filters if any(each.conjunct.can_fail for each in filters) else filters[::-1]


def _push(
    filters: list[Filter], pushdown: PushdownRule, relation: Rel, placement: _Placement, context: RewriteContext
) -> list[Filter]:
    """Pushes down the filters that the pushdown rule admits, and gives the rest."""
    staying: list[Filter] = []
    headings = [heading_of(each) for each in relation.inputs]
    ways = list(zip(pushdown.routes, headings, placement.sent, strict=True))
    if len(ways) == 1 and pushdown.hides_no_row and _keep_their_places(filters, pushdown.routes[0]):
        placement.sent[0] += filters
        context.report(pushdown.code, pushdown.description, relation)
        return []
    for each in filters:
        # One that can fail passes neither an operator nor a predicate that might have kept a row from it.
        guarded = each.conjunct.can_fail and (bool(staying) or not pushdown.hides_no_row)
        if guarded or not each.columns or (pushdown.equalities_only and not equals_constant(each.conjunct.predicate)):
            staying.append(each)
            continue
        moves = [(sent, moved) for route, heading, sent in ways if (moved := each.remap(route, heading))]
        needed = len(ways) if isinstance(relation, SetOperation) else 1
        if len(moves) < needed or (len(moves) > 1 and len(filters) > _MAX_COPIED):
            staying.append(each)
            continue
        for sent, moved in moves:
            sent.append(moved)
    if len(staying) < len(filters):
        context.report(pushdown.code, pushdown.description, relation)
    return staying


def _keep_their_places(filters: list[Filter], route: dict[int, int]) -> bool:
    """A short cut for the many predicates that gather down a chain of views, most of them on the same few columns."""
    kinds = {(each.columns, each.conjunct.paths) for each in filters}
    return all(columns and not any(paths) and all(route.get(c) == c for c in columns) for columns, paths in kinds)


def _push_into_join(join: Join, both: Heading, placement: _Placement, context: RewriteContext) -> None:
    above, width = placement.staying, len(heading_of(join.left).columns)
    kind = simplify_outer_join(join.kind, above, width)
    if kind is not join.kind:
        context.report("JOIN-004", f"made {join.kind.value} a {kind.value}, as σ rejects its padded rows", join)
        join = join.replace(kind=kind)
    condition = [filter_of(predicate, both) for predicate in conjuncts(join.condition)] if join.condition else []
    inner = kind in (JoinKind.PRODUCT, JoinKind.INNER)

    if inner and (gained := list(propagate_constants(condition + above, both, width))):
        pushdown = PushdownRule(
            "EQ-001", "carried a constant across the join's equality", side_routes(join, True, True)
        )
        _push(gained, pushdown, join, placement, context)
    if above and (into_inputs := pushdown_rule_for(join)):
        placement.staying = _push_with_implied(above, into_inputs, join, both, placement, context)
    rest = condition
    if condition and kind in CONDITION_FILTERS:
        description = f"moved a part of the condition into an input of {kind.value}"
        pushdown = PushdownRule("JOIN-002", description, side_routes(join, *CONDITION_FILTERS[kind]))
        staying = _push_with_implied(condition, pushdown, join, both, placement, context)
        # A part that can fail keeps its guards beside it.
        rest = condition if any(each.conjunct.can_fail for each in condition) else staying

    joining = _take_join_conjuncts(placement, both) if inner else []
    if joining:
        context.report("JOIN-001", "made σ the join's condition", join)
    if joining or len(rest) < len(condition):
        predicates = [each.predicate(both) for each in rest + joining]
        if inner:
            kind = JoinKind.INNER if predicates else JoinKind.PRODUCT
        join = join.replace(kind=kind, condition=None if kind is JoinKind.PRODUCT else conjunction(predicates))
    placement.operator = join


def _push_into_open_join(join: Join, placement: _Placement, context: RewriteContext) -> None:
    """SEL-005 beside a schema-on-read input. A predicate moves only if its references need no rewriting."""
    sides = heading_of(join.left), heading_of(join.right)
    above, placement.staying = placement.staying, []
    for each in above:
        predicate = each.predicate(heading_of(join))
        side = LEFT if join.kind.filters else side_read(predicate, *sides)
        if (
            side is None
            or each.conjunct.can_fail
            or not each.conjunct.repeatable
            or not unpadded_sides(join.kind)[side]
        ):
            placement.staying.append(each)
        else:
            placement.sent[side].append(filter_of(predicate, sides[side]))
    if len(placement.staying) < len(above):
        context.report("SEL-005", f"moved σ into an input of {join.kind.value}", join)


def _push_with_implied(
    filters: list[Filter],
    pushdown: PushdownRule,
    join: Join,
    both: Heading,
    placement: _Placement,
    context: RewriteContext,
) -> list[Filter]:
    staying = _push(filters, pushdown, join, placement, context)
    if consequences := [
        found for each in staying for side in pushdown.routes if (found := derive_implied_filter(each, both, side))
    ]:
        description = f"gave an input of {join.kind.value} what a disjunction implies for it"
        _push(consequences, PushdownRule(pushdown.code, description, pushdown.routes), join, placement, context)
    return staying


def _take_join_conjuncts(placement: _Placement, both: Heading) -> list[Filter]:
    """JOIN-001: σ p (A × B) = A ⨝ p B. Takes from the filters above those that may join the condition."""
    joining: list[Filter] = []
    above, placement.staying = placement.staying, []
    for each in above:
        (joining if can_join_condition(each, both) else placement.staying).append(each)
    return joining[::-1]
