"""The rules for subqueries and LATERAL: a body contributes for each outer row that is wanted."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from relix.algebra import relations as r
from relix.algebra.operators.subqueries import LateralQuery, OuterColumn, Quantified, Subquery, subqueries_in
from relix.algebra.relations import Item, Project, Rel, TableDef
from relix.algebra.scalars import Argument, Compare, Literal, Ref, Scalar, conjunction
from relix.analysis.schema.headings import heading_of
from relix.analysis.schema.properties import can_fail
from relix.analysis.schema.scalar_types import type_of
from relix.planning.subqueries.short_circuit import is_same, replace_subqueries
from relix.provenance.arguments import bind_subquery, free_arguments, substitute_arguments
from relix.provenance.columns import columns_read, fresh_names, named, value_below, with_bare_names
from relix.provenance.contributors.steps import Step, Walker, join_back, same_in
from relix.provenance.selection import Key, Match, Selection


def through_subqueries(walker: Walker, scalars: Sequence[Scalar], outer: Rel) -> Iterator[Step]:
    """The contributors of the subqueries in some expressions, for the `outer` rows that evaluate them."""
    found: list[tuple[Subquery, Scalar | None]] = []

    def note(subquery: Subquery, guard: Scalar | None) -> Scalar:
        found.append((subquery, guard))
        return subquery

    for scalar in filter(subqueries_in, scalars):
        replace_subqueries(scalar, note)
    for subquery, guard in found:
        given, filters = _given(subquery.source, subquery.arguments), list[Scalar]()
        # ∉ is the negation of ∈, so what decides it are the rows that are equal.
        if isinstance(subquery, Quantified) and (not subquery.every or subquery.operator == "≠"):
            operand = Argument("operand", type_of(subquery.operand, heading_of(outer)), walker.fresh_name("outer"))
            given[operand] = subquery.operand
            column = Ref(heading_of(subquery.relation).names)
            filters.append(Compare(operand, "=" if subquery.every else subquery.operator, column))
        yield from _through_body(walker, subquery.relation, filters, given, r.Select(outer, guard) if guard else outer)


def lateral(walker: Walker, operator: r.Lateral | LateralQuery, wanted: Selection) -> Iterator[Step]:
    heading, source = heading_of(operator), heading_of(operator.input)
    function, arguments = (
        (operator.function, operator.arguments)
        if isinstance(operator, r.Lateral)
        else (operator.body.source, operator.body.arguments)
    )
    assert isinstance(function, TableDef)
    yield join_back(walker, operator, wanted, 0, columns_read(arguments, source))
    # The body's columns may have the same qualifiers, but its arguments mean the left ones.
    given = _given(function, [with_bare_names(each, source) for each in arguments])
    filters = []
    for ref in columns_read(wanted.conditions, heading):
        if column := value_below(operator, ref, 1, walker.reader):
            value = Argument(ref.parts[-1], type_of(ref, heading), walker.fresh_name("outer"))
            given[value] = ref
            filters.append(is_same(column, value))
    yield from _through_body(walker, function.body, filters, given, wanted.of(operator.replace(outer=False)))


def _given(function: object, arguments: Sequence[Scalar]) -> dict[Argument, Scalar]:
    """The parameters that the outer row gives. The others come from further out."""
    assert isinstance(function, TableDef)
    return {each: value for each, value in zip(function.parameters, arguments, strict=True) if each != value}


def _through_body(
    walker: Walker, body: Rel, filters: Sequence[Scalar], given: Mapping[Argument, Scalar], outer: Rel
) -> Iterator[Step]:
    """Walks the part of a body that reads the outer row, and joins the outer rows to what is selected below it."""
    ends = walker.walk([(body, Selection(tuple(filters)))], lambda each: free_arguments(each).isdisjoint(given))
    for relation, wanted in ends:
        in_matches = (part for each in wanted.matches for part in (each.condition, each.partners, *each.values))
        if all(free_arguments(part).isdisjoint(given) for part in in_matches):
            yield relation, _semi_join(relation, wanted, given, outer)
        else:
            yield relation, _for_each_outer_row(walker, relation, wanted, given, outer)


def _semi_join(relation: Rel, wanted: Selection, given: Mapping[Argument, Scalar], outer: Rel) -> Selection:
    own: list[Scalar] = []
    joining: list[Scalar] = []
    for each in wanted.filters:
        # One that can fail stays behind its guards.
        stays = not free_arguments(each).isdisjoint(given) or (joining and can_fail(each, heading_of(relation)))
        (joining if stays else own).append(each)
    condition = conjunction(joining)
    read = [each for each in given if each in free_arguments(condition)]
    keyed = substitute_arguments(condition, {each: Key(at) for at, each in enumerate(read)})
    return Selection(tuple(own), (*wanted.matches, Match(keyed, outer, tuple(given[each] for each in read))))


def _for_each_outer_row(
    walker: Walker, relation: Rel, wanted: Selection, given: Mapping[Argument, Scalar], outer: Rel
) -> Selection:
    """A LATERAL, where what is selected comes of a λ or a γ over the outer row's own partners."""
    owner, heading = walker.fresh_name("outer"), heading_of(outer)
    names = fresh_names("argument", len(given))
    arguments = r.Rename(r.Distinct(Project(outer, tuple(map(Item, given.values(), names)))), owner)
    columns = {
        each: OuterColumn(name, type_of(value, heading), owner, parts=(owner, name))
        for (each, value), name in zip(given.items(), names, strict=True)
    }
    read = columns_read(wanted.conditions, heading_of(relation))
    keys = fresh_names("value", len(read) or 1)
    values: Sequence[Scalar] = [*read] or [Literal(True)]
    selected = Project(wanted.of(relation), tuple(map(Item, values, keys)))
    body = substitute_arguments(selected, columns)
    subquery = bind_subquery(Subquery(body), body, {each: Ref(each.parts) for each in columns.values()})
    return same_in(read, LateralQuery(arguments, subquery), named(keys[: len(read)]))
