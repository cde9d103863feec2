"""Short-circuit evaluation: the rows that reach a subquery under ∧, ∨ and the conditional functions."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from decimal import Decimal

from relix.algebra.node import Node, postorder
from relix.algebra.operators.subqueries import Subquery, subqueries_in
from relix.algebra.scalars import And, Call, Compare, Connective, IsNull, Literal, Not, Scalar, conjunction
from relix.algebra.symbols import Function
from relix.analysis.schema.properties import is_repeatable
from relix.planning.plan.calls import built_in

_TRUE, _FALSE = Literal(True), Literal(False)


def is_same(left: Scalar, right: Scalar) -> Scalar:
    """IS NOT DISTINCT FROM"""
    return Compare(built_in("IsDistinct", left, right), "=", _FALSE)


def replace_subqueries(root: Scalar, replacement: Callable[[Subquery, Scalar | None], Scalar]) -> Scalar:
    """`replacement` gets each subquery in turn, with a predicate for the rows that evaluate it, if not all do."""
    new: dict[int, Node] = {}

    def replaced(part: Node) -> Scalar:
        done = dict(new)
        for each in postorder(part, lambda parent: () if id(parent) in new else parent.children):
            done.setdefault(id(each), each.map_children(lambda child: done.get(id(child), child)))
        return done[id(part)]  # type: ignore[return-value]

    parents = _first_parents(root)
    for subquery in subqueries_in(root):
        predicates: list[Scalar] = []
        part: Node = subquery
        while id(part) in parents:
            part, index = parents[id(part)]
            predicates[:0] = _predicates_to_reach(part, index)
        guard = replaced(conjunction(predicates)) if predicates else None
        # One that is drawn a second time would not agree with the first.
        new[id(subquery)] = replacement(
            subquery.map_children(replaced), guard if guard and is_repeatable(guard) else None
        )
    return replaced(root)


def _first_parents(root: Node) -> dict[int, tuple[Node, int]]:
    """For each part, where it is first evaluated: BETWEEN and CASE use their operand again."""
    parents: dict[int, tuple[Node, int]] = {}
    pending = [(child, root, index) for index, child in enumerate(root.children)][::-1]
    while pending:
        part, parent, index = pending.pop()
        if id(part) not in parents:
            parents[id(part)] = parent, index
            pending += [(child, part, at) for at, child in enumerate(part.children)][::-1]
    return parents


def _predicates_to_reach(parent: Node, index: int) -> Iterator[Scalar]:
    if isinstance(parent, Connective):
        decisive = _FALSE if isinstance(parent, And) else _TRUE
        yield from (Not(is_same(conjunct, decisive)) for conjunct in parent.terms[:index])
    elif isinstance(parent, Call) and isinstance(parent.function, Function) and index:
        before = parent.arguments[:index]
        match parent.function.name:
            case "IIf":
                yield is_same(before[0], _TRUE if index == 1 else _FALSE)
            case "Coalesce" | "Nz":
                yield from map(IsNull, before)
            case "Choose":
                yield Compare(before[0], "=", Literal(Decimal(index)))
            case "Switch":
                yield from (Not(is_same(predicate, _TRUE)) for predicate in before[: index // 2 * 2 : 2])
                yield from [is_same(before[-1], _TRUE)] * (index % 2)
