"""The joins that bring a subquery's answer to each row: by keys where that is exact, and else by LATERAL."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from typing import Any, cast

from relix.algebra.heading import Heading
from relix.algebra.loop_scopes import free_loop_refs
from relix.algebra.node import postorder, transform
from relix.algebra.operators.subqueries import Exists, LateralQuery, Lookup, Restored, Widened, subqueries_in
from relix.algebra.relations import (
    Aggregate,
    AggregateItem,
    Distinct,
    Item,
    Join,
    JoinKind,
    Lateral,
    Project,
    Rel,
    Select,
    TableDef,
    Truth,
    inputs_of,
    scalars_of,
)
from relix.algebra.scalars import Argument, Compare, Literal, Ref, Scalar, conjunction
from relix.algebra.types import ANY, BOOLEAN, ScalarType
from relix.analysis.schema.headings import heading_of
from relix.analysis.schema.properties import can_fail, is_ordered, is_repeatable
from relix.analysis.schema.scalar_types import type_of
from relix.planning.plan.calls import built_in
from relix.planning.plan.nodes import reads_arguments
from relix.planning.subqueries.bodies import Body, Lifted, body_of, is_request, over_source
from relix.planning.subqueries.short_circuit import is_same
from relix.rewrite.column_references import ref_to, refs_of, scope_of, substitute_refs, target_of
from relix.rewrite.optimizer import optimize
from relix.rewrite.row_facts import may_fail, reads_unbounded

# What these give for no rows is what a padded row has, once COUNT's NULL is made 0.
_PADDED_RIGHTLY = ("COUNT", "SUM", "AVG", "MIN", "MAX", "ARGMAX", "ARGMIN")
_GUARD = Argument("guard", BOOLEAN, "")


class OuterRows:
    """An operator's input, as it gains columns and loses rows."""

    def __init__(self, relation: Rel, traced: bool) -> None:
        self.relation = relation
        self._traced = traced
        self._taken = {name.lower() for name in heading_of(relation).names}
        self._added: list[str] = []
        self._number: str | None = None

    def filter(self, predicates: Sequence[Scalar]) -> None:
        self.relation = _filter(self.relation, predicates)

    def compute(self, value: Scalar, guard: Scalar | None = None) -> Scalar:
        """`value` in a form that may be evaluated for every row, any number of times."""
        if is_repeatable(value) and not can_fail(value, heading_of(self.relation)):
            return value
        name = self._add_name("value")
        self.relation = Widened(self.relation, name, built_in("Switch", guard, value) if guard else value)
        return Ref((name,))

    def filter_by(self, kind: JoinKind, body: Body) -> bool:
        """Keeps the rows for which the body has a row, or has none, if a ⋉ or a ▷ can tell."""
        if (lifted := body.lift()) is None:
            return False
        source, predicates = _apply_uncorrelated(body, lifted)
        if any(map(subqueries_in, predicates)):
            return False
        read = dict.fromkeys(ref for predicate in predicates for ref in refs_of(predicate))
        columns = {ref: Ref((self._name(ref.parts[-1]),)) for ref in read}
        items = [Item(ref, column.parts[0]) for ref, column in columns.items()]
        right = Project(source, tuple(items or [Item(Literal(True), self._name("row"))]))
        self._join(kind, right, [body.bind(substitute_refs(predicate, columns)) for predicate in predicates])
        return True

    def gate(self, body: Body) -> Body:
        """Gates a body's uncorrelated operators that can fail: they get no input unless some row passes the guard."""
        if body.guard is None or not may_fail(body.relation):
            return body
        reached = Select(self.relation, body.guard)
        if (
            not is_repeatable(reached)
            or reads_arguments(reached)
            or free_loop_refs(reached)
            or reads_unbounded(reached)
        ):
            return body
        gate = Exists(TableDef("", (), reached))

        def gate_operator(operator: Any) -> Rel:
            fails = any(can_fail(each, scope_of(operator)) for each in scalars_of(operator))
            if not fails or not operator.inputs or reads_arguments(first := operator.inputs[0]) or _is_driven(first):
                return cast(Rel, operator)
            return cast(Rel, operator.with_inputs([Select(first, gate), *operator.inputs[1:]]))

        return replace(body, relation=transform(body.relation, gate_operator, inputs_of))

    def aggregate(self, body: Body, aggregates: Sequence[AggregateItem]) -> list[Scalar]:
        """The aggregates of the body's rows, for each row here."""
        names = [self._add_name(each.function.lower()) for each in aggregates]
        named = tuple(each.replace(alias=name) for each, name in zip(aggregates, names, strict=True))
        if not self._join_by_keys(body, named):
            self._join_per_row(body, Aggregate(body.relation, (), named))
        zero = Literal(Decimal(0))
        return [
            built_in("Coalesce", Ref((name,)), zero) if each.function == "COUNT" else Ref((name,))
            for each, name in zip(aggregates, names, strict=True)
        ]

    def in_order(self) -> Rel:
        return Restored(self.relation, (), self._number) if self._number else self.relation

    def restore(self) -> Rel:
        return Restored(self.relation, tuple(self._added), self._number) if self._added else self.relation

    def _join_by_keys(self, body: Body, aggregates: Sequence[AggregateItem]) -> bool:
        """One γ for all rows, grouped by what the body equates with the outer row."""
        lifted = body.lift()
        if lifted is None or lifted.is_loose:
            return False
        moved = [over_source(each, body.relation, lifted) for each in aggregates]
        items = tuple(body.bind(each) for each in moved if each and not body.reads_row(each))
        if len(items) < len(aggregates):
            return False
        source, predicates = _apply_uncorrelated(body, lifted)
        if not predicates:
            self._join(JoinKind.PRODUCT, Aggregate(source, (), items), None)
            return True
        heading = heading_of(source)
        pairs = [self._equated(body, predicate, heading) for predicate in predicates]
        if None in pairs or not all(_is_safe_for_every_group(each, heading) for each in items):
            return False
        keys = [(Item(own, self._add_name("key")), outer) for own, outer in filter(None, pairs)]
        condition = [Compare(outer, "=", Ref((key.alias or "",))) for key, outer in keys]
        self._join(JoinKind.LEFT_OUTER, Aggregate(source, tuple(key for key, _ in keys), items), condition)
        return True

    def _equated(self, body: Body, predicate: Scalar, heading: Heading) -> tuple[Scalar, Scalar] | None:
        """The body's side of an equality and the outer row's, if no row can equal two groups."""
        if not isinstance(predicate, Compare) or predicate.operator != "=" or subqueries_in(predicate):
            return None
        for own, outer in ((predicate.left, predicate.right), (predicate.right, predicate.left)):
            if not body.reads_row(own) and not refs_of(outer):
                sides = (body.bind(own), heading), (body.bind(outer), heading_of(self.relation))
                types = {type_of(*side) for side in sides}
                if len(types) == 1 and _is_plain(types.pop()) and not any(can_fail(*side) for side in sides):
                    return sides[0][0], sides[1][0]
        return None

    def _join_per_row(self, body: Body, relation: Rel) -> None:
        given = dict(body.given)
        if body.guard and may_fail(relation):
            relation = _build_lateral(Select(Truth(True), Compare(_GUARD, "=", Literal(True))), relation, {})
            given[_GUARD] = body.guard
        call = _build_lateral(self.relation, relation, given, outer=_GUARD in given)
        if not self._traced:
            self._keep_order()
            self.relation = call.replace(input=self.relation)
            return
        # A LATERAL would end the lineage, so it runs over a copy of the arguments.
        keys = tuple(Item(each, self._add_name("key")) for each in call.arguments)
        copies = tuple(Ref((key.alias or "",)) for key in keys)
        right = call.replace(input=Distinct(Project(self.relation, keys)), arguments=copies)
        self._join(JoinKind.LEFT_OUTER, right, list(map(is_same, call.arguments, copies)))

    def _join(self, kind: JoinKind, right: Rel, predicates: Sequence[Scalar] | None) -> None:
        # The rewriter does not enter a subquery, and now this is none.
        if not (self._traced or reads_arguments(right) or free_loop_refs(right)):
            right = optimize(right)[0]
        self._keep_order()
        self.relation = Lookup(
            self.relation, right, kind, None if predicates is None else conjunction(list(predicates))
        )

    def _keep_order(self) -> None:
        if self._number is None and not self._traced and is_ordered(self.relation):
            self._number = self._add_name("place")
            self.relation = Widened(self.relation, self._number, None)

    def _add_name(self, stem: str) -> str:
        self._added.append(self._name(stem))
        return self._added[-1]

    def _name(self, stem: str) -> str:
        """Schema-on-read rows have names that are not known yet, so beside them it is one that nobody would choose."""
        form = "⟨subquery's {} {}⟩" if heading_of(self.relation).open else "{}_{}"
        names = (form.format(stem, number) for number in range(1, len(self._taken) + 2))
        name = next(each for each in names if each.lower() not in self._taken)
        self._taken.add(name.lower())
        return name


def lateral_join(lateral: LateralQuery, traced: bool) -> Rel:
    """A plain join, where the body is only a σ."""
    body, both = body_of(lateral.body), heading_of(lateral)
    lifted = None if traced or both.open else body.lift()
    if lifted and lifted.values is None and not lifted.is_loose:
        source, predicates = _apply_uncorrelated(body, lifted)
        heading, width = heading_of(source), len(heading_of(lateral.input).columns)
        targets = {ref: target_of(ref, heading) for predicate in predicates for ref in refs_of(predicate)}
        columns = {ref: ref_to(ref, (width + at, path), both) for ref, (at, path) in targets.items()}
        if all(columns.values()) and not any(map(subqueries_in, predicates)):
            renamed = {ref: column or ref for ref, column in columns.items()}
            condition = conjunction([body.bind(substitute_refs(predicate, renamed)) for predicate in predicates])
            return Join(lateral.input, source, JoinKind.LEFT_OUTER if lateral.outer else JoinKind.INNER, condition)
    return _build_lateral(lateral.input, body.relation, dict(body.given), lateral.outer)


def _build_lateral(rows: Rel, body: Rel, given: dict[Argument, Scalar], outer: bool = False) -> Lateral:
    free = (each for each in postorder(body) if isinstance(each, Argument) and each.value is None)
    parameters = tuple(dict.fromkeys(free))
    arguments = tuple(given.get(each, each) for each in parameters)
    return Lateral(rows, (), arguments, TableDef("", parameters, body), outer)


def _apply_uncorrelated(body: Body, lifted: Lifted) -> tuple[Rel, list[Scalar]]:
    """The source under its uncorrelated predicates, and the other predicates. One that can fail keeps its guards."""
    heading = heading_of(lifted.source)
    own: list[Scalar] = []
    rest: list[Scalar] = []
    for predicate in lifted.predicates:
        stays = body.reads_row(predicate) or (rest and can_fail(predicate, heading))
        (rest if stays else own).append(predicate if stays else body.bind(predicate))
    return _filter(lifted.source, own), rest


def _is_safe_for_every_group(item: AggregateItem, heading: Heading) -> bool:
    """Groups that no row asks for are computed too, so they must raise no error."""
    return item.function in _PADDED_RIGHTLY and all(
        isinstance(each, Scalar) and not can_fail(each, heading) and _is_plain(type_of(each, heading))
        for each in item.children
    )


def _is_driven(relation: Rel) -> bool:
    """Whether a relation's rows depend on the operator just above it, or on a loop."""
    return is_request(relation) or reads_unbounded(relation) or bool(free_loop_refs(relation))


def _is_plain(type_: object) -> bool:
    return isinstance(type_, ScalarType) and type_ is not ANY


def _filter(relation: Rel, predicates: Sequence[Scalar]) -> Rel:
    return Select(relation, conjunction(list(predicates))) if predicates else relation
