"""The nodes of the in-engine operators. Each function is named for a grammar rule."""

from __future__ import annotations

from decimal import Decimal
from typing import NamedTuple

from relix.algebra.loop_scopes import bind_loop_name
from relix.algebra.operators import in_engine as e
from relix.algebra.relations import Rel, SortKey
from relix.algebra.scalars import Literal, Scalar
from relix.errors import ParseError, Span
from relix.syntax.lexer.tokens import Token

Names = tuple[str, ...]
Goal = tuple[bool, Scalar, tuple[e.Constraint, ...]]


class Edge(NamedTuple):
    a: str
    b: str
    undirected: bool


def fix(span: Span, name: str, base: Rel, step: Rel) -> Rel:
    return e.Fix(name, base, bind_loop_name(name, step), span=span)


def fix_all(span: Span, name: str, base: Rel, step: Rel) -> Rel:
    return e.FixAll(name, base, bind_loop_name(name, step), span=span)


def iterate(span: Span, name: str, base: Rel, step: Rel, stop: e.Stop) -> Rel:
    return e.Iterate(name, base, bind_loop_name(name, step), stop, span=span)


def rounds(span: Span, count: int) -> e.Stop:
    return e.Rounds(count, span=span)


def until_stable(span: Span, most: int) -> e.Stop:
    return e.UntilStable(most, span=span)


def until_converged(span: Span, columns: Names, within: Literal, keys: Names, most: int) -> e.Stop:
    return e.UntilConverged(most, columns, unsigned(span, within), keys, span=span)


def directed(span: Span, a: str, b: str) -> Edge:
    return Edge(a, b, False)


def undirected(span: Span, a: str, b: str) -> Edge:
    return Edge(a, b, True)


def closure(span: Span, edge: Edge, source: Rel) -> Rel:
    return e.Closure(source, *edge, reflexive=False, span=span)


def reflexive_closure(span: Span, edge: Edge, source: Rel) -> Rel:
    return e.Closure(source, *edge, reflexive=True, span=span)


def postfix_closure(span: Span, source: Rel, sign: Token, edge: Edge) -> Rel:
    return e.Closure(source, *edge, reflexive=sign.kind == "*", span=span)


def cluster(span: Span, a: str, b: str, label: str, source: Rel) -> Rel:
    return e.Cluster(source, a, b, label, span=span)


def hops(span: Span, first: int, second: int | None) -> tuple[int, int]:
    fewest, most = (1, first) if second is None else (first, second)
    if not 1 <= fewest <= most <= e.MAX_HOPS:
        raise ParseError(f"HOPS m TO n needs 1 ≤ m ≤ n ≤ {e.MAX_HOPS}, not {fewest} TO {most}", span)
    return fewest, most


def path_search(span: Span, edge: Edge, lengths: tuple[int, int], depth: str, source: Rel) -> Rel:
    return e.Path(source, *edge, *lengths, depth, span=span)


def sense(span: Span, word: Token) -> bool:
    return word.keyword == "MAXIMIZE"


def trace(span: Span, edge: Edge, weight: str, maximize: bool, route: str, source: Rel) -> Rel:
    return e.Trace(source, *edge, weight, maximize, route, span=span)


def tree(span: Span, key: str, parent: str, order: tuple[SortKey, ...] | None, name: str, source: Rel) -> Rel:
    return e.Tree(source, key, parent, order or (), name, span=span)


def equation(span: Span, left: Scalar, right: Scalar) -> e.Equation:
    return e.Equation(left, right, span=span)


def starting_value(span: Span, column: str, value: Scalar) -> e.Start:
    return e.Start(column, value, span=span)


def solve(
    span: Span,
    equations: tuple[e.Equation, ...],
    keys: Names | None,
    within: Literal | None,
    most: int | None,
    starts: tuple[e.Start, ...] | None,
    source: Rel,
) -> Rel:
    tolerance = None if within is None else unsigned(span, within)
    return e.Solve(source, equations, keys or (), tolerance, most, starts or (), span=span)


def roll(span: Span, weight: Scalar | None, seed: int | None, source: Rel) -> Rel:
    return e.Roll(source, weight, seed, span=span)


def unsigned(span: Span, number: Literal) -> Decimal:
    assert isinstance(number.value, Decimal)
    return number.value


def negative(span: Span, number: Literal) -> Decimal:
    return unsigned(span, number).copy_negate()


def constraint(span: Span, value: Scalar, sign: Token, bound: Scalar, keys: Names | None) -> e.Constraint:
    return e.Constraint(value, sign.kind, bound, keys or (), span=span)


def goal(span: Span, maximize: bool, objective: Scalar, constraints: tuple[e.Constraint, ...]) -> Goal:
    return maximize, objective, constraints


def optimize(
    span: Span, wanted: Goal, keys: Names | None, gap: Literal | None, skip: bool | None, source: Rel
) -> e.Optimize:
    return e.Optimize(source, *wanted, keys or (), None, bool(skip), unsigned(span, gap) if gap else None, span=span)


def allocate(
    span: Span,
    low: Scalar,
    high: Scalar,
    wanted: Goal,
    name: str,
    keys: Names | None,
    gap: Literal | None,
    skip: bool | None,
    source: Rel,
) -> Rel:
    return optimize(span, wanted, keys, gap, skip, source).replace(allocation=e.Allocation(low, high, name, span=span))


def cover(span: Span, exact: bool | None, strength: int, source: Rel) -> Rel:
    if strength < 1:
        raise ParseError("COVER needs a strength of 1 or more", span)
    return e.Cover(source, strength, bool(exact), span=span)


def why(span: Span, source: Rel) -> Rel:
    return e.Why(source, span=span)
