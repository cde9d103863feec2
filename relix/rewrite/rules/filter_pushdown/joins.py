"""Inference from the predicates at a join: outer join simplification, constant propagation and implied filters."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from relix.algebra.heading import Heading
from relix.algebra.node import postorder
from relix.algebra.relations import JoinKind
from relix.algebra.scalars import (
    Compare,
    In,
    InArray,
    IsNull,
    Like,
    Or,
    Ref,
    Scalar,
    conjunction,
    conjuncts,
)
from relix.algebra.types import ANY, ScalarType
from relix.analysis.schema.properties import can_fail
from relix.rewrite.column_references import column_of, columns_read, refs_of, target_of
from relix.rewrite.constants import as_bound
from relix.rewrite.rules.filter_pushdown.conjuncts import Filter, filter_of

# Whether a kind keeps the unmatched rows of its (left, right) input.
_KEEPS = {
    JoinKind.INNER: (False, False),
    JoinKind.LEFT_OUTER: (True, False),
    JoinKind.RIGHT_OUTER: (False, True),
    JoinKind.FULL_OUTER: (True, True),
}
_KIND_KEEPING = {keeps: kind for kind, keeps in _KEEPS.items()}

# Whether a row of the (left, right) input that fails a part of the condition may as well be absent.
CONDITION_FILTERS = {
    JoinKind.INNER: (True, True),
    JoinKind.SEMI: (True, True),
    JoinKind.LEFT_OUTER: (False, True),
    JoinKind.ANTI: (False, True),
    JoinKind.RIGHT_OUTER: (True, False),
}


def simplify_outer_join(kind: JoinKind, above: list[Filter], left_width: int) -> JoinKind:
    """JOIN-004: the kind of join without the padded rows that a σ above rejects."""
    left, right = _KEEPS.get(kind, (False, False))
    if not left and not right:
        return kind
    rejected = {column < left_width for each in above for column in _null_rejected_columns(each)}
    return _KIND_KEEPING[left and False not in rejected, right and True not in rejected]


def _null_rejected_columns(above: Filter) -> set[int]:
    """The columns in which NULL cannot satisfy the predicate."""
    places: dict[Scalar, int] = dict(zip(above.conjunct.refs, above.columns, strict=True))
    predicate = above.conjunct.predicate
    arms = predicate.terms if isinstance(predicate, Or) else (predicate,)
    found = [
        {places[ref] for conjunct in conjuncts(arm) for ref in _strict_operands(conjunct) if ref in places}
        for arm in arms
    ]
    return set.intersection(*found)


def _strict_operands(predicate: Scalar) -> list[Scalar]:
    match predicate:
        case Compare(a, _, b) | Like(a, b):
            return [a, b]
        # NULL ∉ an empty set or array.
        case In(operand, members, negated) if members or not negated:
            return [operand]
        case InArray(operand, _, False) | IsNull(operand, True):
            return [operand]
    return []


def propagate_constants(predicates: list[Filter], both: Heading, left_width: int) -> Iterator[Filter]:
    """EQ-001: `A.x = B.y` and `A.x = c` give `B.y = c`."""
    pins = [(each.columns[0], bound[2]) for each in predicates if _is_plain(each, 1) and (bound := _equality(each))]
    pinned = {column for column, _ in pins}
    for each in predicates if pins else ():
        match each.conjunct.predicate:
            case Compare(Ref(), "=", Ref()) if _is_plain(each, 2):
                x, y = each.columns
                type_ = both.columns[x].type
                # Text can equal a date without being equal to other text for that date.
                alike = isinstance(type_, ScalarType) and type_ is not ANY and type_ == both.columns[y].type
                if alike and (x < left_width) != (y < left_width):
                    predicate = each.predicate(both)
                    for ref in refs_of(predicate):
                        mine = column_of(ref, both)
                        values = (value for column, value in pins if column == (y if mine == x else x))
                        if mine not in pinned:
                            yield from (filter_of(Compare(ref, "=", value), both) for value in values)


def _is_plain(each: Filter, columns: int) -> bool:
    return len(each.columns) == columns and not any(each.conjunct.paths)


def _equality(each: Filter) -> tuple[Ref, str, Scalar] | None:
    bound = as_bound(each.conjunct.predicate)
    return bound if bound and bound[1] == "=" else None


def derive_implied_filter(either: Filter, both: Heading, side: Mapping[int, int]) -> Filter | None:
    """Derives a filter on one input from a disjunction over both: `(a ∧ p) ∨ (b ∧ q)` gives `a ∨ b`."""
    if not side or not either.columns or not isinstance(either.conjunct.predicate, Or):
        return None
    predicate = either.predicate(both)
    assert isinstance(predicate, Or)
    arms = []
    for arm in predicate.terms:
        own = [conjunct for conjunct in conjuncts(arm) if columns_read([conjunct], both) <= side.keys()]
        own = [conjunct for conjunct in own if not (either.conjunct.can_fail and can_fail(conjunct, both))]
        if not own:
            return None
        arms.append(conjunction(own))
    arms = list(dict.fromkeys(arms))
    return filter_of(Or(tuple(arms)) if len(arms) > 1 else arms[0], both)


def can_join_condition(each: Filter, both: Heading) -> bool:
    """Whether a predicate may become part of a join condition.

    A conjunct there may be evaluated on a row that has no match, and `id = id` is refused as a mistake.
    """
    if not each.columns or each.conjunct.can_fail:
        return False
    for part in postorder(each.predicate(both)):
        match part:
            case Compare(Ref() as a, _, Ref() as b) if target_of(a, both) == target_of(b, both):
                return False
    return True
