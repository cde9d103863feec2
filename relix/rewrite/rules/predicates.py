"""Predicate simplification rules. They hold for UNKNOWN too, and remove no conjunct's guard."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from relix.algebra.heading import Heading
from relix.algebra.scalars import (
    ALWAYS,
    MIRRORED,
    NEVER,
    And,
    Compare,
    Connective,
    Not,
    Or,
    Scalar,
    conjunction,
    conjuncts,
)
from relix.algebra.values import type_of_value
from relix.analysis.schema.column_resolution import resolve
from relix.analysis.schema.properties import can_fail, is_repeatable
from relix.rewrite.column_references import Target, target_of
from relix.rewrite.constants import COMPARISONS, as_bound, is_constant, truth_of, value_of
from relix.rewrite.driver import rule
from relix.rewrite.number_facts import NumberAnalysis


def _constant_predicate(answer: bool, instead_of: Scalar) -> Scalar:
    return (ALWAYS if answer else NEVER).replace(span=instead_of.span)


@rule("PRED-001", "folded a constant branch", Connective)
def fold_branches(predicate: Connective, numbers: NumberAnalysis) -> Scalar | None:
    """true ∧ p = p, false ∧ p = false; and the reverse for ∨."""
    deciding = isinstance(predicate, Or)
    terms: list[Scalar] = []
    for conjunct in predicate.terms:
        if (truth := truth_of(conjunct)) is not (not deciding):
            terms.append(conjunct)
        if truth is deciding:
            if not any(can_fail(each, numbers.heading) for each in terms):
                return _constant_predicate(deciding, predicate)
            break
    if len(terms) == len(predicate.terms):
        return None
    return (
        predicate.replace(terms=tuple(terms))
        if len(terms) > 1
        else terms[0]
        if terms
        else _constant_predicate(not deciding, predicate)
    )


@rule("PRED-002", "dropped a double ¬", Not)
def not_twice(predicate: Not, numbers: NumberAnalysis) -> Scalar | None:
    """¬¬p = p"""
    return predicate.operand.operand if isinstance(predicate.operand, Not) else None


@rule("PRED-003", "put the literal on the right", Compare)
def constant_last(predicate: Compare, numbers: NumberAnalysis) -> Scalar | None:
    """c < x = x > c"""
    if not is_constant(predicate.left) or is_constant(predicate.right):
        return None
    return Compare(predicate.right, MIRRORED[predicate.operator], predicate.left, span=predicate.span)


class _Bound(NamedTuple):
    place: int  # among the conjuncts
    operator: str
    value: Any

    def admits(self, other: _Bound) -> bool:
        return COMPARISONS[self.operator](other.value, self.value)

    def is_like(self, other: _Bound) -> bool:
        """Whether both bound the column from above, or both from below."""
        return {self.operator, other.operator} <= {"<", "≤"} or {self.operator, other.operator} <= {">", "≥"}

    def implies(self, other: _Bound) -> bool:
        same = (self.operator, self.value) == (other.operator, other.value)
        return same or ((self.operator == "=" or self.is_like(other)) and other.admits(self))

    def excludes(self, other: _Bound) -> bool:
        if "=" in (self.operator, other.operator):
            return not (other.admits(self) if self.operator == "=" else self.admits(other))
        return not self.is_like(other) and not (self.admits(other) and other.admits(self))


def _bounds(terms: list[Scalar], heading: Heading) -> Iterator[tuple[Target, _Bound]]:
    """The comparisons of a column with a literal of its own type: text beside a date has another order."""
    for place, conjunct in enumerate(() if heading.open else terms):
        if not (bound := as_bound(conjunct)) or bound[1] == "≠" or (value := value_of(bound[2])) is None:
            continue
        if resolve(bound[0], heading).type is type_of_value(value):
            yield target_of(bound[0], heading), _Bound(place, bound[1], value)


def _is_contradiction(predicate: Scalar, heading: Heading) -> bool:
    if not isinstance(predicate, And):
        return False
    earlier: dict[Target, list[_Bound]] = {}
    for column, bound in _bounds(conjuncts(predicate), heading):
        if any(bound.excludes(other) for other in earlier.setdefault(column, [])):
            return True
        earlier[column].append(bound)
    return False


@rule("PRED-004", "found bounds that no value meets", Connective)
def contradiction(condition: Connective, numbers: NumberAnalysis) -> Scalar | None:
    """x > 5 ∧ x < 3 = false. On NULL it is UNKNOWN, so this is only for a whole condition or its alternatives."""
    arms = condition.terms if isinstance(condition, Or) else (condition,)
    left = tuple(arm for arm in arms if not _is_contradiction(arm, numbers.heading))
    if len(left) == len(arms):
        return None
    return Or(left) if len(left) > 1 else left[0] if left else _constant_predicate(False, condition)


@rule("PRED-005", "dropped a bound that another implies", And)
def drop_implied_bounds(predicate: And, numbers: NumberAnalysis) -> Scalar | None:
    """x > 3 ∧ x > 5 = x > 5. The stronger bound takes the earlier place, where it may be a guard."""
    terms = conjuncts(predicate)
    kept = dict(enumerate(terms))
    earlier: dict[Target, list[_Bound]] = {}
    for column, bound in _bounds(terms, numbers.heading):
        others = earlier.setdefault(column, [])
        if any(other.implies(bound) for other in others):
            del kept[bound.place]
            continue
        weaker = [other for other in others if bound.implies(other)]
        for each in (*weaker, bound)[1:]:
            del kept[each.place]
        place = weaker[0].place if weaker else bound.place
        kept[place] = terms[bound.place]
        earlier[column] = sorted([*(other for other in others if other not in weaker), bound._replace(place=place)])
    return conjunction(list(kept.values())) if len(kept) < len(terms) else None


@rule("PRED-006", "dropped a repeated conjunct", And)
def drop_repeats(predicate: And, numbers: NumberAnalysis) -> Scalar | None:
    """p ∧ p = p"""
    terms = conjuncts(predicate)
    if len(set(terms)) == len(terms):
        return None
    kept = {conjunct if is_repeatable(conjunct) else place: conjunct for place, conjunct in enumerate(terms)}
    return conjunction(list(kept.values())) if len(kept) < len(terms) else None
