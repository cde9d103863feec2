"""Rules for σ, once each has gone as far down as it can."""

from __future__ import annotations

from relix.algebra.relations import Rel, Select
from relix.algebra.scalars import Scalar, conjunction, conjuncts
from relix.analysis.schema.properties import can_fail, is_repeatable
from relix.rewrite.constants import as_bound
from relix.rewrite.driver import RewriteContext, rule
from relix.rewrite.row_facts import conservative_heading, is_empty, is_unbounded_generator


@rule("SEL-002", "merged stacked σ", Select, over=Select)
def merge_selections(select: Select, context: RewriteContext) -> Rel | None:
    """σ p (σ q R) = σ p ∧ q (R); or σ q ∧ p (R) where one may be guarding the other."""
    predicates: list[Scalar] = []
    source: Rel = select
    while isinstance(source, Select) and not is_empty(source) and is_repeatable(source.where):
        if predicates and source in context.shared:
            break
        predicates.append(source.where)
        source = source.input
    if len(predicates) < 2:
        return None
    heading = conservative_heading(select)
    if any(can_fail(predicate, heading) for predicate in predicates):
        predicates.reverse()
    return Select(
        source,
        conjunction([conjunct for predicate in predicates for conjunct in conjuncts(predicate)]),
        span=select.span,
    )


@rule("GEN-001", "the generator stops at the bound of its σ", Select)
def stop_generator(select: Select, context: RewriteContext) -> Rel | None:
    """σ n < c (Naturals) ends. The tree stays as it is: the planner cuts a generator at the σ directly above it."""
    if not is_unbounded_generator(select.input):
        return None
    bounds = filter(None, map(as_bound, conjuncts(select.where)))
    return select if any(operator in ("<", "≤", "=") for _, operator, _ in bounds) else None
