"""Rules that keep a FIX or a graph search from computing what the σ above it would drop."""

from __future__ import annotations

from relix.algebra.loop_scopes import operands_with_loop_ref, replace_loop_refs
from relix.algebra.node import postorder
from relix.algebra.operators.in_engine import Closure, Fix, Path, Recur, Search, Trace
from relix.algebra.relations import (
    Distinct,
    Join,
    Lateral,
    NaturalJoin,
    Project,
    Rel,
    Rename,
    Select,
    SetKind,
    SetOperation,
    Unnest,
)
from relix.algebra.scalars import Call, conjunction, conjuncts
from relix.analysis.schema.headings import heading_of
from relix.analysis.search_endpoints import fixed_endpoints
from relix.rewrite.driver import RewriteContext, Rule, rule
from relix.rewrite.row_facts import conservative_heading, is_empty
from relix.rewrite.rules.filter_pushdown.conjuncts import Filter, filter_of
from relix.rewrite.rules.filter_pushdown.operators import pushdown_rule_for


def _bounded_search(code: str, kind: type[Search]) -> Rule:
    """σ a = c (CLOSURE a, b (R)) searches from c. The tree stays as it is: the planner reads the σ."""

    def law(select: Select, context: RewriteContext) -> Rel | None:
        return select if isinstance(select.input, kind) and any(fixed_endpoints(select)) else None

    return rule(code, "the search starts or ends at the constant of its σ", Select)(law)


bounded_closure = _bounded_search("CLOSURE-001", Closure)
bounded_path = _bounded_search("PATH-001", Path)
bounded_trace = _bounded_search("TRACE-001", Trace)


@rule("FIX-001", "moved σ onto the base and the name of FIX", Select, over=Fix)
def select_into_fix(select: Select, context: RewriteContext) -> Rel | None:
    """σ p (FIX r (B, S(r))) = FIX r (σ p B, S(σ p r)), where S copies the columns of p from r, in place"""
    fix, heading = select.input, heading_of(select)
    assert isinstance(fix, Fix)
    if heading.open or is_empty(select):
        return None
    copied, named = _copied_in_place(fix), heading.qualified(fix.name)
    terms = [filter_of(predicate, conservative_heading(select)) for predicate in conjuncts(select.where)]
    moving = [each for each in terms if _may_move(each, copied) and each.try_predicate(named)]
    if not moving:
        return None
    inside = conjunction([each.predicate(named) for each in moving])
    result: Rel = replace_loop_refs(fix, lambda mention: Select(mention, inside)).replace(
        base=Select(fix.base, conjunction([each.conjunct.predicate for each in moving]))
    )
    staying = [each.conjunct.predicate for each in terms if each not in moving]
    return Select(result, conjunction(staying), span=select.span) if staying else result


def _may_move(conjunct: Filter, copied: set[int]) -> bool:
    calls = any(isinstance(part, Call) for part in postorder(conjunct.conjunct.predicate))
    return (
        bool(conjunct.columns) and copied.issuperset(conjunct.columns) and not conjunct.conjunct.can_fail and not calls
    )


def _copied_in_place(fix: Fix) -> set[int]:
    """The columns in which each row of the step equals the row of the loop's name that it came from."""
    places = {position: position for position in range(len(heading_of(fix).columns))}
    relation = fix.step
    while not isinstance(relation, Recur):
        (below,) = operands_with_loop_ref(relation, fix)
        route = _route(relation, next(index for index, each in enumerate(relation.inputs) if each is below))
        places = {column: route[place] for column, place in places.items() if place in route}
        relation = below
    return {column for column, place in places.items() if column == place}


def _route(relation: Rel, side: int) -> dict[int, int]:
    """Where an input has the operator's columns. A union has none, as its other sides give rows of their own."""
    if heading_of(relation).open:
        return {}
    if isinstance(relation, Select | Lateral):
        return {position: position for position in range(len(heading_of(relation.input).columns))}
    narrows = isinstance(relation, SetOperation) and relation.kind in (SetKind.INTERSECT, SetKind.DIFFERENCE)
    known = narrows or isinstance(relation, Project | Rename | Distinct | Unnest | Join | NaturalJoin)
    pushdown = pushdown_rule_for(relation) if known else None
    return pushdown.routes[side] if pushdown else {}
