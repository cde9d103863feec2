"""A shortcut for several inner joins: they run once, and each input is selected by the keys that they gave.

Semi-joins would run all of the joins again for each input.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from relix.algebra import relations as r
from relix.algebra.operators.subqueries import subqueries_in
from relix.algebra.relations import JoinKind, Rel
from relix.analysis.schema.headings import heading_of
from relix.provenance.columns import inputs_or_body, named
from relix.provenance.contributors.constants import fetch_constants
from relix.provenance.contributors.steps import Step, Walker, same_in
from relix.provenance.facts import copied_names, identifying_columns, source_name
from relix.provenance.selection import Known, Selection, each_among, one_of, row_tests
from relix.rewrite.row_facts import reads_unbounded

# The most joined rows whose keys are written into the relations. Each constant costs about 30 µs to plan.
MAX_JOINED_ROWS = 5000
# An input without a key is told by all its columns, and many of those are dearer to test than the joins.
_MAX_KEY_COLUMNS = 3
_MAX_ALTERNATIVES = 100


@dataclass(frozen=True)
class _Input:
    """A relation that is joined. `key` gives, for each column of its key, the name in the result of the joins."""

    relation: Rel
    key: Mapping[str, str]


def select_by_keys(walker: Walker, top: Rel, wanted: Selection) -> list[Step] | None:
    """The selections of the inputs of the inner joins that end in `top`. None if semi-joins serve better."""
    if not _is_inner(top) or top in walker.many_rows or not wanted.conditions or heading_of(top).open:
        return None
    joins, inputs = _flatten(walker, top)
    if len(inputs) < 3 or None in inputs or reads_unbounded(top):
        return None
    names = list(dict.fromkeys(name for each in inputs if each for name in each.key.values()))
    known = wanted.known
    if known is None or isinstance(known.rows, Rel) or not known.covers(named(names)):
        known = fetch_constants(wanted.of(top), named(names), MAX_JOINED_ROWS, walker.reader)
    if known is None:
        walker.many_rows.update(joins)
        return None
    return [(each.relation, _selection(each, known, wanted.of(top))) for each in inputs if each]


def _selection(joined: _Input, known: Known, partners: Rel) -> Selection:
    assert not isinstance(known.rows, Rel)
    key, columns = named(joined.key), {own: known.columns[name] for own, name in joined.key.items()}
    rows = [tuple(row[name] for name in columns.values()) for row in known.rows]
    if len(key) < 2 or not rows:
        return Selection(one_of(key, rows), (), Known(known.rows, columns))
    if len(row_tests(key, rows)) > _MAX_ALTERNATIVES:
        return same_in(key, partners, named(joined.key.values())).after(*each_among(key, rows))
    is_table = source_name(_unwrapped(joined.relation)) is not None
    return Selection(one_of(key, rows, separable=not is_table), (), Known(known.rows, columns))


def _flatten(walker: Walker, top: Rel) -> tuple[list[Rel], list[_Input | None]]:
    """The joins, and their inputs: None for one whose key is wide, or is not in their result."""
    joins: list[Rel] = []
    inputs: list[_Input | None] = []
    pending = [(top, {name: name for name in heading_of(top).names})]
    while pending:
        relation, names = pending.pop()
        if _is_inner(_unwrapped(relation)):
            joins += [relation] * _is_inner(relation)
            pending += _inputs_with_names(relation, names)
        elif heading_of(relation).open:
            inputs.append(None)
        else:
            key = [ref.parts[0] for ref in identifying_columns(relation, walker.reader)]
            usable = len(key) <= _MAX_KEY_COLUMNS and names.keys() >= set(key)
            inputs.append(_Input(relation, {each: names[each] for each in key}) if usable else None)
    return joins, inputs


def _inputs_with_names(operator: Rel, names: Mapping[str, str]) -> Iterator[tuple[Rel, dict[str, str]]]:
    for index, each in enumerate(inputs_or_body(operator)):
        yield each, {old: names[new] for old, new in copied_names(operator, index).items() if new in names}


def _is_inner(relation: Rel) -> bool:
    if isinstance(relation, r.Join):
        return relation.kind in (JoinKind.INNER, JoinKind.PRODUCT) and not subqueries_in(relation)
    return isinstance(relation, r.NaturalJoin)


def _unwrapped(relation: Rel) -> Rel:
    """What lies below any views, ρ and σ. A σ with a subquery stays, since that has contributors too."""
    while isinstance(relation, r.Name | r.Rename | r.Select) and not subqueries_in(relation):
        if not (below := inputs_or_body(relation)):
            break
        relation = below[0]
    return relation
