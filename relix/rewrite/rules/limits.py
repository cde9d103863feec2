"""Limit pushdown: rules that move λ towards the tables."""

from __future__ import annotations

from relix.algebra.operators.analytics import Top
from relix.algebra.operators.in_engine import Solve
from relix.algebra.relations import EVERY_ROW, Limit, Project, Rel, Rename, SetKind, SetOperation, Sort
from relix.rewrite.driver import RewriteContext, rule
from relix.rewrite.row_facts import row_limit_of


def _push_below(limit: Limit) -> Rel | None:
    operator = limit.input
    # Meeting an earlier λ would save nothing.
    if row_limit_of(operator) is not None:
        return None
    return operator.with_inputs([limit.with_inputs(operator.inputs)])


@rule("LIM-001", "moved λ below π", Limit, over=Project)
def limit_below_projection(limit: Limit, context: RewriteContext) -> Rel | None:
    """λ n (π l R) = π l (λ n R)"""
    return _push_below(limit)


@rule("LIM-002", "moved λ below ρ", Limit, over=Rename)
def limit_below_rename(limit: Limit, context: RewriteContext) -> Rel | None:
    """λ n (ρ R) = ρ (λ n R)"""
    return _push_below(limit)


@rule("LIM-003", "made λ over τ a TOP", Limit, over=Sort)
def top(limit: Limit, context: RewriteContext) -> Rel | None:
    """λ m, n (τ k R) = TOP m, n k (R)"""
    sort = limit.input
    assert isinstance(sort, Sort)
    return None if limit.count == EVERY_ROW else Top(sort.input, limit.count, limit.offset, sort.keys, span=limit.span)


@rule("LIM-004", "put λ on each side of ⊎", Limit, over=SetOperation)
def limit_each_side(limit: Limit, context: RewriteContext) -> Rel | None:
    """λ m, n (A ⊎ B) = λ m, n (λ m + n (A) ⊎ λ m + n (B))"""
    union, count = limit.input, limit.offset + limit.count
    assert isinstance(union, SetOperation)
    if union.kind is not SetKind.UNION_ALL or count >= EVERY_ROW:
        return None
    sides = tuple(each if row_limit_of(each) is not None else Limit(each, count) for each in union.operands)
    return None if sides == union.operands else limit.replace(input=union.replace(operands=sides))


@rule("LIM-005", "moved λ below SOLVE", Limit, over=Solve)
def limit_below_solve(limit: Limit, context: RewriteContext) -> Rel | None:
    """λ n (SOLVE e R) = SOLVE e (λ n R), without PER. With an offset, an error would give its row another number."""
    solve = limit.input
    assert isinstance(solve, Solve)
    return None if solve.per or limit.offset else _push_below(limit)
