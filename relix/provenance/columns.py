"""Columns through operators: the expression over an input that each of an operator's columns holds."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import count
from typing import Protocol

from relix.algebra import relations as r
from relix.algebra.heading import Heading
from relix.algebra.node import postorder
from relix.algebra.operators import analytics as a
from relix.algebra.operators import in_engine as e
from relix.algebra.operators.subqueries import LateralQuery, subqueries_in
from relix.algebra.relations import Rel, SetKind
from relix.algebra.scalars import Literal, Ref, Scalar
from relix.algebra.types import ANY, may_have_several_forms
from relix.analysis.column_pruning import source_positions
from relix.analysis.schema.column_resolution import comes_from_relation, resolve
from relix.analysis.schema.headings import heading_of
from relix.analysis.schema.join_conditions import comparisons_in
from relix.analysis.schema.properties import reads
from relix.analysis.schema.scalar_types import type_of
from relix.errors import AnalysisError
from relix.provenance.arguments import expand_call
from relix.rewrite.column_references import ref_to, refs_of, substitute_refs, without_suffix

JOINS = (r.Join, r.NaturalJoin, r.Compose, a.AsOfJoin, a.IntervalJoin, r.Lateral, LateralQuery)
# The operators that give their input's columns under the same names, but for those that they make.
_KEEP_NAMES = (
    *(r.Select, r.Sort, r.Distinct, r.Limit, r.Unnest, r.ForAll, a.Top, a.Seeded, a.Window, a.Rolling, a.Sessionize),
    *(a.Unpivot, e.Tree, e.Solve, e.Optimize, e.Cover, e.Why),
)


class Reader(Protocol):
    """Runs relations, where an explanation depends on the data."""

    def rows(self, relation: Rel) -> Sequence[Sequence[object]]: ...

    def fields(self, relation: Rel) -> Sequence[str]:
        """The columns that a schema-on-read relation turns out to have."""


def inputs_or_body(relation: Rel) -> tuple[Rel, ...]:
    """An operator's inputs, or the body that a name or a call stands for. A LATERAL's body comes second."""
    if isinstance(relation, r.TableCall):
        return (expand_call(relation),)
    return reads(relation) if isinstance(relation, r.Name | r.Lateral | LateralQuery) else relation.inputs


def split_ref(ref: Ref, heading: Heading) -> tuple[str, tuple[str, ...]]:
    """The name of the column that is read, and the path into it."""
    found = resolve(ref, heading)
    name = ref.parts[-1 - len(found.path)] if found.position is None else heading.names[found.position]
    return name, found.path


def column_ref(heading: Heading, name: str, path: tuple[str, ...] = ()) -> Ref:
    ref, position = Ref((name, *path)), heading.position(name)
    if path and not heading.open and position is not None and not ref_to(ref, (position, path), heading):
        raise AnalysisError(f"'{name}' is the name of both a column and a relation here", hint="rename one with ρ")
    return ref


def with_bare_names(scalar: Scalar, heading: Heading) -> Scalar:
    """An expression without its qualifiers. Over schema-on-read they stay, since only they tell two sides apart."""
    if heading.open:
        return scalar
    return substitute_refs(scalar, {ref: column_ref(heading, *split_ref(ref, heading)) for ref in refs_of(scalar)})


def columns_read(scalars: Iterable[Scalar], heading: Heading) -> list[Ref]:
    """The whole columns that expressions read."""
    found = []
    for ref in (ref for scalar in scalars for ref in refs_of(scalar)):
        name, path = split_ref(ref, heading)
        found.append(Ref(ref.parts[: len(ref.parts) - len(path)] if heading.open else (name,)))
    return list(dict.fromkeys(found))


def named(names: Iterable[str]) -> list[Ref]:
    return [Ref((name,)) for name in names]


def fresh_names(stem: str, wanted: int, *headings: Heading) -> list[str]:
    """Names that no heading has. Beside schema-on-read rows they are ones that no field would have."""
    form = "⟨{} {}⟩" if any(each.open for each in headings) else "{}{}"
    names = (form.format(stem, number) for number in count(1))
    free = (name for name in names if all(each.position(name) is None for each in headings))
    return [next(free) for _ in range(wanted)]


def made_columns(operator: Rel) -> list[str]:
    """The columns that an operator adds to its input's, or changes."""
    match operator:
        case a.Window(name=name) | a.Rolling(name=name) | a.Sessionize(name=name) | e.Tree(name=name):
            return [name]
        case r.Unnest(column=column, ordinality=ordinality):
            return [column, ordinality] if ordinality else [column]
        case a.Unpivot():
            return [operator.name, operator.value, *operator.columns]
        case e.Optimize(allocation=e.Allocation(name=name)):
            return [name]
        case e.Why():
            return [e.PROVENANCE_COLUMN]
        case e.Solve():
            heading = heading_of(operator)
            return [split_ref(ref, heading)[0] for each in r.scalars_of(operator) for ref in refs_of(each)]
    return []


def value_below(operator: Rel, ref: Ref, index: int, reader: Reader | None) -> Scalar | None:
    """The expression over the input at `index` that `ref` equals, in the rows that come from it. None if there is none.

    Without a `reader`, a schema-on-read side of a join is taken to have every field.
    """
    heading, source = heading_of(operator), heading_of(inputs_or_body(operator)[index])
    name, path = split_ref(ref, heading)
    position, found = heading.position(name), None
    match operator:
        case r.Name() | r.TableCall() | r.Rename():
            if not source.open:
                return column_ref(source, source.names[position or 0], path)
            pairs = operator.pairs if isinstance(operator, r.Rename) else ()
            old_names = {old.lower(): None for old, _ in pairs} | {new.lower(): old for old, new in pairs}
            found = old_names.get(name.lower(), name)
        case r.Project(items=items) | r.Aggregate(keys=items):
            value = items[position].value if position is not None and position < len(items) else None
            if isinstance(value, Ref):
                return with_bare_names(Ref((*value.parts, *path)), source)
            return None if value is None or path or subqueries_in(value) else with_bare_names(value, source)
        case r.SetOperation():
            by_name = operator.kind is SetKind.OUTER_UNION or heading.open or source.open
            if by_name and not source.open and source.position(name) is None:
                return Literal(None)
            found = name if by_name else source.names[position or 0]
        case r.Join() if operator.kind.filters:
            return None if index else ref
        case r.Divide():
            found = None if index else name
        case a.Downsample(per=per) | a.Pivot(per=per):
            found = name if name.lower() in map(str.lower, per) else None
        case _ if isinstance(operator, JOINS):
            return _value_in_side(operator, ref, index, reader)
        case _ if isinstance(operator, _KEEP_NAMES) and name.lower() not in map(str.lower, made_columns(operator)):
            return ref if heading.open else column_ref(source, name, path)
    return None if found is None else column_ref(source, found, path)


def _value_in_side(join: Rel, ref: Ref, index: int, reader: Reader | None) -> Scalar | None:
    heading, inputs = heading_of(join), inputs_or_body(join)
    sides = [heading_of(each) for each in inputs]
    name, path = split_ref(ref, heading)
    if not heading.open:
        position = heading.position(name) or 0
        if isinstance(join, r.NaturalJoin | r.Compose):
            if index and sides[1].position(name) is not None:
                return column_ref(sides[1], sides[1].names[sides[1].position(name) or 0], path)
            position = source_positions(join, heading, sides)[position] or 0
        position -= len(sides[0].columns) * index
        own = sides[index]
        return column_ref(own, own.names[position], path) if 0 <= position < len(own.columns) else None
    if comes_from_relation(ref, heading):
        is_left = comes_from_relation(ref, sides[0])
        return with_bare_names(ref, sides[index]) if is_left != bool(index) else None

    def has(side: int, field: str) -> bool:
        if sides[side].position(field) is not None or not sides[side].open:
            return sides[side].position(field) is not None
        return field.lower() in map(str.lower, reader.fields(inputs[side])) if reader else side == index

    if has(0, name):
        return None if index else column_ref(sides[0], name, path)
    own_name = next((each for each in (name, without_suffix(name)) if index and has(1, each)), None)
    return column_ref(sides[1], own_name, path) if own_name else None


def move_below(operator: Rel, condition: Scalar, index: int, reader: Reader | None) -> Scalar | None:
    """A condition on an operator's rows, as the same condition on those of one input. None if it is not one."""
    heading, source = heading_of(operator), heading_of(inputs_or_body(operator)[index])
    values = {}
    for ref in refs_of(condition):
        whole = columns_read([ref], heading)[0]
        column, type_ = value_below(operator, whole, index, reader), type_of(whole, heading)
        if column is None or column == Literal(None) or type_of(column, source) != type_:
            return None
        # Of equal values that a condition could tell apart, such an operator keeps any one.
        merges = operator.gives_set or isinstance(operator, a.Pivot | a.Downsample | r.NaturalJoin | e.Why)
        if merges and may_have_several_forms(type_):
            return None
        if index and type_ is ANY and isinstance(operator, r.NaturalJoin):
            return None
        if (value := column if ref == whole else value_below(operator, ref, index, reader)) is None:
            return None
        values[ref] = value
    moved = substitute_refs(condition, values)
    return None if source.open and any(map(_compares_only_text, comparisons_in(moved))) else moved


def _compares_only_text(comparison: Scalar) -> bool:
    """Over schema-on-read rows the text of such a test is refused, as its string might be meant for a field."""
    texts = (each for each in postorder(comparison) if isinstance(each, Literal) and isinstance(each.value, str))
    return not refs_of(comparison) and any(texts)
