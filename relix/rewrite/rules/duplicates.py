"""Rules that drop work with no effect: removing duplicates that are not there, or sorting what is sorted."""

from __future__ import annotations

from relix.algebra.relations import Aggregate, Distinct, Project, Rel, Rename, Select, Sort, scalars_of
from relix.analysis.schema.headings import heading_of
from relix.analysis.schema.properties import is_repeatable
from relix.rewrite.column_references import column_of
from relix.rewrite.driver import RewriteContext, rule
from relix.rewrite.row_facts import is_set, order_of
from relix.rewrite.rules.projections import projection


@rule("AGG-001", "dropped a γ whose groups are single rows", Aggregate)
def drop_redundant_aggregate(outer: Aggregate, context: RewriteContext) -> Rel | None:
    """γ k, s (γ k, SUM(x) → s (R)) = γ k, SUM(x) → s (R)"""
    inner = outer.input
    if outer.aggregates or not isinstance(inner, Aggregate):
        return None
    heading = heading_of(inner)
    if {column_of(key.value, heading) for key in outer.keys} != set(range(len(heading.columns))):
        return None
    in_place = [column_of(key.value, heading) for key in outer.keys] == list(range(len(heading.columns)))
    return inner if in_place and heading_of(outer) == heading else projection(outer.keys, heading_of(outer), inner)


@rule("DIST-001", "dropped a δ of a set", Distinct)
def distinct_of_set(distinct: Distinct, context: RewriteContext) -> Rel | None:
    """δ R = R, where R is a set"""
    return distinct.input if is_set(distinct.input) else None


@rule("DIST-002", "dropped a δ under a γ that ignores duplicates", Aggregate)
def distinct_under_grouping(aggregate: Aggregate, context: RewriteContext) -> Rel | None:
    """γ k, MAX(x) (δ R) = γ k, MAX(x) (R), also with σ, π, ρ and τ between"""
    if any(each.function not in ("MIN", "MAX") for each in aggregate.aggregates):
        return None
    between: list[Rel] = [aggregate]
    source = aggregate.input
    while isinstance(source, Select | Project | Rename | Sort) and source not in context.shared:
        between.append(source)
        source = source.input
    if not isinstance(source, Distinct) or source in context.shared:
        return None
    if not all(is_repeatable(scalar) for operator in between for scalar in scalars_of(operator)):
        return None
    result = source.input
    for operator in reversed(between):
        result = operator.with_inputs([result])
    return result


@rule("SORT-001", "dropped a τ of rows already in that order", Sort)
def sort_of_sorted(sort: Sort, context: RewriteContext) -> Rel | None:
    """τ a (τ a, b R) = τ a, b R, as the sort is stable"""
    prefix = order_of(sort.input)[: len(sort.keys)]
    return sort.input if prefix and prefix == order_of(sort) and all(map(is_repeatable, sort.keys)) else None
