"""Subqueries: relations inside expressions, which may be correlated with the outer row."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import field
from typing import Self, cast

from relix.algebra.node import Node, derive_cached, node, postorder
from relix.algebra.relations import (
    FIRST_INPUT,
    NO_INPUTS,
    ColumnUse,
    Join,
    Rel,
    TableDef,
    Unary,
    clause_children,
)
from relix.algebra.scalars import Argument, Predicate, Scalar
from relix.algebra.types import ANY, Type


@node
class Subquery(Scalar):
    """A relation that is evaluated for each row. It is no input of the operator that holds it.

    Binding makes `source` a nameless function of all that it reads from outside. Those are then the `arguments`, and
    walks take it for a call.
    """

    source: Rel | TableDef
    arguments: tuple[Scalar, ...] = field(default=(), kw_only=True)
    column_type: Type = field(default=ANY, kw_only=True)

    @property
    def is_bound(self) -> bool:
        return isinstance(self.source, TableDef)

    @property
    def relation(self) -> Rel:
        return self.source.body if isinstance(self.source, TableDef) else self.source

    def over(self, relation: Rel) -> Self:
        if relation is self.relation:
            return self
        source = self.source
        return self.replace(source=source.replace(body=relation) if isinstance(source, TableDef) else relation)


@node
class ScalarSubquery(Subquery):
    """`(relation)`: the value in its only row, or NULL."""


@node
class Exists(Subquery, Predicate):
    pass


@node
class Quantified(Subquery, Predicate):
    """`operand operator ANY (relation)`, or ALL if it must hold for `every` value. IN is `= ANY`, NOT IN `≠ ALL`."""

    operand: Scalar
    operator: str
    every: bool


@node
class OuterColumn(Argument):
    """`Q.c` in a subquery, where it means a column of a row around it."""

    parts: tuple[str, ...] = field(kw_only=True)


@node
class LateralQuery(Unary):
    """`input [OUTER] LATERAL (body)`"""

    body: Subquery
    outer: bool = False

    monotone_inputs = FIRST_INPUT
    materialized_inputs = ordered_inputs = NO_INPUTS


# Only the planner makes the next three, as it turns subqueries into joins.


@node
class Widened(Unary):
    """Adds a column. With no `value` it is each row's place in the order, which the joins above would lose."""

    name: str
    value: Scalar | None

    preserves_order = True
    streamed_inputs = FIRST_INPUT
    materialized_inputs = NO_INPUTS
    column_use = ColumnUse.COPIED

    @property
    def ordered_inputs(self) -> Sequence[int]:
        return FIRST_INPUT if self.value is None else NO_INPUTS


@node
class Lookup(Join):
    """A join that only serves an expression over its left rows, so that its right rows are no part of a lineage."""


@node
class Restored(Unary):
    """Drops the columns that were `added` for subqueries, and orders the rows by their `number`."""

    added: tuple[str, ...]
    number: str | None

    streamed_inputs = FIRST_INPUT
    materialized_inputs = ordered_inputs = NO_INPUTS

    @property
    def defines_order(self) -> bool:
        return self.number is not None


def subqueries_in(part: Node) -> tuple[Subquery, ...]:
    """The subqueries of an expression, or of an operator's clause, without those nested in their relations."""
    if not part.children and not isinstance(part, Subquery):
        return ()
    return derive_cached(part, "_subqueries", _find_subqueries, lambda _: ())


def _find_subqueries(part: Node) -> tuple[Subquery, ...]:
    if isinstance(part, Rel):
        return tuple(found for each in clause_children(part) for found in subqueries_in(each))
    return tuple(each for each in postorder(part, clause_children) if isinstance(each, Subquery))


def with_subqueries(operator: Rel, new: Sequence[Scalar]) -> Rel:
    """`operator` with something else in the place of each of its subqueries. One may stand in another's operand."""
    replacements = dict(zip(map(id, subqueries_in(operator)), new, strict=True))
    done: dict[int, Node] = {}
    for old in postorder(cast(Node, operator), clause_children):
        done[id(old)] = replacements.get(id(old), old).map_children(lambda child: done.get(id(child), child))
    return cast(Rel, done[id(operator)])


def operands_of(relation: Rel) -> tuple[Rel, ...]:
    """An operator's inputs, then the relations of its subqueries."""
    found = subqueries_in(relation)
    return (*relation.inputs, *(each.relation for each in found)) if found else relation.inputs


def with_operands(relation: Rel, operands: Sequence[Rel]) -> Rel:
    inputs, bodies = operands[: len(relation.inputs)], operands[len(relation.inputs) :]
    if bodies:
        pairs = zip(subqueries_in(relation), bodies, strict=True)
        relation = with_subqueries(relation, [each.over(body) for each, body in pairs])
    return relation.with_inputs(inputs)
