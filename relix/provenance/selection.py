"""Selections: some of a relation's rows, given as conditions and semi-joins that can be moved to its inputs."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from relix.algebra.node import Node, node, transform
from relix.algebra.relations import Item, Join, JoinKind, Project, Rel, Select, SetKind, SetOperation
from relix.algebra.scalars import (
    ALWAYS,
    NEVER,
    Compare,
    In,
    IsNull,
    Literal,
    Not,
    Or,
    Ref,
    Scalar,
    conjunction,
    conjuncts,
)
from relix.analysis.schema.headings import heading_of
from relix.planning.subqueries.short_circuit import is_same
from relix.provenance.columns import columns_read, fresh_names

NULL = Literal(None)


@node
class Key(Scalar):
    """In a `Match`'s condition, one of its values. It gets a column's name when the semi-join is built."""

    position: int


@dataclass(frozen=True)
class Match:
    """A semi-join: a row passes if `condition` holds for the `values` of some row of `partners`."""

    condition: Scalar
    partners: Rel
    values: tuple[Scalar, ...] = ()

    def join(self, relation: Rel, kind: JoinKind = JoinKind.SEMI, first: Sequence[Scalar] = ()) -> Rel:
        values = self.values or (Literal(True),)
        names = fresh_names("key", len(values), heading_of(relation))

        def name_key(part: Node) -> Node:
            return Ref((names[part.position],)) if isinstance(part, Key) else part

        condition = conjunction([*first, *conjuncts(transform(self.condition, name_key))])
        return Join(relation, Project(self.partners, tuple(map(Item, values, names))), kind, condition)


@dataclass(frozen=True)
class Known:
    """Just the selected rows, in some of their columns: as a relation that is at hand, or as constants.

    `columns` gives, for a column of the selected rows, its name there.
    """

    rows: Rel | Sequence[Mapping[str, Scalar]]
    columns: Mapping[str, str]

    def covers(self, refs: Iterable[Ref]) -> bool:
        return all(len(ref.parts) == 1 and ref.parts[0] in self.columns for ref in refs)


@dataclass(frozen=True)
class Selection:
    """The rows that pass the `filters`, each of which may guard the next, and then the `matches`."""

    filters: tuple[Scalar, ...] = ()
    matches: tuple[Match, ...] = ()
    known: Known | None = field(default=None, compare=False)

    @property
    def conditions(self) -> list[Scalar]:
        return [*self.filters, *(each.condition for each in self.matches)]

    def of(self, relation: Rel) -> Rel:
        relation = Select(relation, conjunction(list(self.filters))) if self.filters else relation
        for each in self.matches:
            relation = each.join(relation)
        return relation

    def after(self, *filters: Scalar) -> Selection:
        return replace(self, filters=tuple(dict.fromkeys((*filters, *self.filters))))

    def matching(self, *matches: Match) -> Selection:
        return Selection(self.filters, (*self.matches, *matches))


def equal_keys(values: Sequence[Scalar], not_null: Iterable[bool] | None = None) -> list[Scalar]:
    """Tests that each value is the key at its position, NULL being a value like any other."""
    strict = [False] * len(values) if not_null is None else not_null
    return [
        IsNull(Key(at)) if value == NULL else Compare(value, "=", Key(at)) if plain else is_same(value, Key(at))
        for at, (value, plain) in enumerate(zip(values, strict, strict=True))
    ]


def match_on(values: Sequence[Scalar], partners: Rel, keys: Sequence[Scalar], not_null: bool = False) -> Match:
    return Match(conjunction(equal_keys(values, [not_null] * len(values))), partners, tuple(keys))


def if_any(partners: Rel) -> Selection:
    """All rows, if `partners` has one."""
    return Selection(matches=(Match(ALWAYS, partners),))


def one_of(values: Sequence[Scalar], rows: Iterable[Sequence[Scalar]], separable: bool = True) -> tuple[Scalar, ...]:
    """Filters that the values are those of one of these rows of constants.

    If `separable`, each value also has a filter of its own, which can move to the side of a join that it comes from.
    """
    unique = list(dict.fromkeys(map(tuple, rows)))
    if not unique:
        return (NEVER,)
    # A filter for each value is not enough if that would pass a mixture of two rows.
    if sum(len(set(each)) > 1 for each in zip(*unique, strict=True)) < 2:
        return each_among(values, unique)
    return (*(each_among(values, unique) if separable else ()), any_of(row_tests(values, unique)))


def each_among(values: Sequence[Scalar], rows: Sequence[Sequence[Scalar]]) -> tuple[Scalar, ...]:
    """For each value, a filter that some row has it."""
    return tuple(map(_among, values, zip(*rows, strict=True)))


def row_tests(values: Sequence[Scalar], rows: Sequence[Sequence[Scalar]]) -> list[Scalar]:
    """Alternatives that together pass just these rows. Rows that differ only in the most varied value share one."""
    varied = max(range(len(values)), key=lambda at: len({row[at] for row in rows}))
    groups: dict[tuple[Scalar, ...], list[Sequence[Scalar]]] = {}
    for row in rows:
        groups.setdefault((*row[:varied], *row[varied + 1 :]), []).append(row)
    return [conjunction([*each_among(values, group)]) for group in groups.values()]


def _among(value: Scalar, constants: Iterable[Scalar]) -> Scalar:
    distinct = dict.fromkeys(constants)
    tests: list[Scalar] = [IsNull(value)] * (NULL in distinct)
    distinct.pop(NULL, None)
    if present := tuple(distinct):
        tests.insert(0, In(value, present) if present[1:] else Compare(value, "=", present[0]))
    return any_of(tests)


def any_of(conditions: Sequence[Scalar]) -> Scalar:
    return Or(tuple(conditions)) if len(conditions) > 1 else conditions[0] if conditions else NEVER


def union_all(operands: Sequence[Rel]) -> Rel:
    return SetOperation(SetKind.UNION_ALL, tuple(operands)) if len(operands) > 1 else operands[0]


def rows_in_any(relation: Rel, selections: Sequence[Selection]) -> Rel:
    """The rows that one selection or more takes, each as often as the relation has it."""
    if Selection() in selections:
        return relation
    selections = [each for each in selections if NEVER not in each.filters]
    plain = [each for each in selections if not each.matches]
    joined = [each for each in selections if each.matches]
    if len(plain) > 1 or not selections:
        plain = [Selection((any_of([conjunction(list(each.filters)) for each in plain]),))]
    # Each part leaves out what the earlier ones took, and stays a semi-join, which an ∨ of them would not.
    ordered, parts = [*plain, *joined], []
    for at, selection in enumerate(ordered):
        rows = selection.of(relation)
        for earlier in ordered[:at]:
            rows = _without(rows, earlier, relation)
        parts.append(rows)
    return union_all(parts)


def _without(rows: Rel, selection: Selection, relation: Rel) -> Rel:
    if not selection.matches:
        return Select(rows, Not(is_same(conjunction(list(selection.filters)), Literal(True))))
    if len(selection.matches) == 1:
        return selection.matches[0].join(rows, JoinKind.ANTI, selection.filters)
    read = columns_read(selection.conditions, heading_of(relation))
    return match_on(read, selection.of(relation), read).join(rows, JoinKind.ANTI)
