"""Subquery bodies, and decorrelation: lifting out the parts that read the outer row."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar, cast

from relix.algebra.http_tables import HttpTable
from relix.algebra.node import Node, postorder, transform
from relix.algebra.operators.subqueries import Subquery, subqueries_in
from relix.algebra.relations import (
    Aggregate,
    AggregateItem,
    Distinct,
    Item,
    Join,
    JoinKind,
    Limit,
    Name,
    Project,
    Rel,
    Rename,
    Select,
    Sort,
    TableDef,
    Unary,
)
from relix.algebra.scalars import (
    Argument,
    Compare,
    Ref,
    Scalar,
    conjunction,
    conjuncts,
)
from relix.algebra.types import ANY
from relix.analysis.schema.headings import heading_of
from relix.analysis.schema.properties import is_repeatable
from relix.planning.plan.nodes import reads_arguments
from relix.rewrite.column_references import refs_of, substitute_refs, target_of
from relix.rewrite.row_facts import reads_unbounded

N = TypeVar("N", bound=Node)


@dataclass(frozen=True)
class Lifted:
    """A body as `π values (σ predicates (source))`, where only the predicates and values read the row around it.

    `values` is None for the source's own columns.
    """

    source: Rel
    predicates: tuple[Scalar, ...]
    values: tuple[Scalar, ...] | None
    is_loose: bool = False  # a δ or a τ was left out, so it only tells which rows there are


@dataclass(frozen=True)
class Body:
    """`given` has the outer row's expression for each parameter. Only a row that passes `guard` needs a result."""

    relation: Rel
    given: Mapping[Argument, Scalar]
    guard: Scalar | None

    @property
    def column(self) -> Ref:
        return Ref(heading_of(self.relation).names[:1])

    def reads_row(self, part: Node) -> bool:
        """Whether `part` depends on the outer row, and not just on what is handed on from further out."""
        parts = postorder(part, lambda each: list(filter(reads_arguments, each.children)))
        return any(
            isinstance(each, Argument) and not isinstance(self.given.get(each, each), Argument) for each in parts
        )

    def bind(self, part: N) -> N:
        """`part` with the outer row's expressions in the place of the parameters."""
        return transform(
            part,
            lambda each: self.given.get(each, each) if isinstance(each, Argument) else each,
            lambda each: filter(reads_arguments, each.children),
        )

    def limit_if_unbounded(self, count: int) -> Body:
        """The body under a λ, if it might not end without one."""
        return replace(self, relation=Limit(self.relation, count)) if reads_unbounded(self.relation) else self

    def filter_by_comparison(self, operand: Scalar, operator: str) -> Body:
        """The rows whose value passes a comparison with a value of the outer row."""
        body, predicate = self._with_operand(operand, operator)
        return replace(body, relation=Select(self.relation, predicate))

    def project_comparison(self, operand: Scalar, operator: str) -> Body:
        """The result of that comparison, for each row."""
        body, predicate = self._with_operand(operand, operator)
        return replace(body, relation=Project(self.relation, (Item(predicate, "holds"),)))

    def _with_operand(self, operand: Scalar, operator: str) -> tuple[Body, Scalar]:
        if not refs_of(operand):
            return self, Compare(operand, operator, self.column)
        parameter = Argument("operand", ANY, "")
        return replace(self, given={**self.given, parameter: operand}), Compare(parameter, operator, self.column)

    def as_summary(self) -> tuple[Body, Sequence[AggregateItem], Callable[[Sequence[Scalar]], Scalar]] | None:
        """For a γ without keys, perhaps under a π: its input, its aggregates, and the value that follows from them."""
        top = self.relation
        value, below = (top.items[0].value, top.input) if isinstance(top, Project) else (self.column, top)
        if type(below) is not Aggregate or below.keys or subqueries_in(value) or not is_repeatable(value):
            return None
        targets = {ref: target_of(ref, heading_of(below)) for ref in refs_of(value)}
        if any(path for _, path in targets.values()):
            return None

        def finish(found: Sequence[Scalar]) -> Scalar:
            return self.bind(substitute_refs(value, {ref: found[position] for ref, (position, _) in targets.items()}))

        return replace(self, relation=below.input), below.aggregates, finish

    def only_equates(self) -> bool:
        """Whether the body reads the outer row only in equalities that can be lifted out."""
        lifted = self.lift()
        predicates = filter(self.reads_row, lifted.predicates) if lifted else ()
        return bool(lifted) and all(
            isinstance(predicate, Compare) and predicate.operator == "=" for predicate in predicates
        )

    def lift(self) -> Lifted | None:
        """None where the outer row is read below something other than σ, π, ρ, δ and τ."""
        chain, source = [], self.relation
        while self.reads_row(source) and isinstance(source, Select | Project | Rename | Distinct | Sort):
            chain.append(source)
            source = source.input
        found = Lifted(source, (), None)
        if isinstance(source, Join) and source.kind is JoinKind.INNER and source.condition and self.reads_row(source):
            terms = conjuncts(source.condition)
            first = next((at for at, conjunct in enumerate(terms) if self.reads_row(conjunct)), len(terms))
            # The conjuncts keep their order, as one may guard the next.
            found = Lifted(source.replace(condition=conjunction(terms[:first])), tuple(terms[first:]), None)
        # A request, or the end of a generator, needs the outer row's values as constants.
        if self.reads_row(found.source) or (chain and (is_request(source) or reads_unbounded(source))):
            return None
        for operator in reversed(chain):
            if (above := _lift_over(operator, found)) is None:
                return None
            found = above
        if self.reads_row(self.relation) and not is_repeatable(self.relation):
            return None
        return replace(found, source=self.bind(found.source))


def is_request(relation: Rel) -> bool:
    return isinstance(relation, Name) and isinstance(relation.symbol, HttpTable)


def body_of(subquery: Subquery, guard: Scalar | None = None) -> Body:
    assert isinstance(subquery.source, TableDef)
    return Body(subquery.relation, dict(zip(subquery.source.parameters, subquery.arguments, strict=True)), guard)


def over_source(scalar: N, relation: Rel, lifted: Lifted) -> N | None:
    """An expression over `relation`, as one over the source of its lifted form. None if it cannot be."""
    if lifted.values is None:
        return scalar
    refs = [each for each in postorder(cast(Node, scalar)) if isinstance(each, Ref)]
    targets = {ref: target_of(ref, heading_of(relation)) for ref in refs}
    if subqueries_in(scalar) or any(path for _, path in targets.values()):
        return None
    values = {ref: lifted.values[position] for ref, (position, _) in targets.items()}
    return transform(scalar, lambda each: values[each] if isinstance(each, Ref) else each)


def _lift_over(operator: Unary, below: Lifted) -> Lifted | None:
    if isinstance(operator, Select):
        predicate = over_source(operator.where, operator.input, below)
        return replace(below, predicates=(*below.predicates, *conjuncts(predicate))) if predicate else None
    if isinstance(operator, Project):
        values = [over_source(item.value, operator.input, below) for item in operator.items]
        return replace(below, values=tuple(filter(None, values))) if all(values) else None
    if isinstance(operator, Rename) and below.values is None:
        heading = heading_of(operator.input)
        return None if heading.open else replace(below, values=tuple(Ref((name,)) for name in heading.names))
    return below if isinstance(operator, Rename) else replace(below, is_loose=True)
