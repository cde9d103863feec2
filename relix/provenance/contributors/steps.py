"""The step that most operators share: from a selection of their rows to one of an input's."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Protocol

from relix.algebra.relations import Rel
from relix.algebra.scalars import Ref, Scalar, conjunction
from relix.analysis.schema.headings import heading_of
from relix.analysis.schema.properties import can_fail
from relix.provenance.columns import Reader, columns_read, inputs_or_body, move_below, value_below
from relix.provenance.facts import copied_names, identifying_columns, never_null, null_rejected
from relix.provenance.selection import Known, Match, Selection, equal_keys, one_of

# A relation, and those of its rows that contribute.
Step = tuple[Rel, Selection]


class Walker(Protocol):
    reader: Reader
    many_rows: set[Rel]  # the joins whose keys could not be had as constants

    def walk(self, steps: Iterable[Step], ends_at: Callable[[Rel], bool]) -> list[Step]:
        """Takes selections down to the sources, or to the relations that it `ends_at`."""

    def fresh_name(self, stem: str) -> str:
        """A name for a relation, which hides none that the query uses."""


def pass_down(walker: Walker, operator: Rel, wanted: Selection, index: int = 0) -> Step | None:
    """The same selection over an input, if it only reads what the operator takes from there."""
    conditions = [move_below(operator, each, index, walker.reader) for each in wanted.conditions]
    if None in conditions:
        return None
    moved, count = list(filter(None, conditions)), len(wanted.filters)
    matches = tuple(replace(each, condition=new) for each, new in zip(wanted.matches, moved[count:], strict=True))
    known = _known_below(operator, index, wanted.known)
    return inputs_or_body(operator)[index], Selection(tuple(moved[:count]), matches, known)


def join_back(walker: Walker, operator: Rel, wanted: Selection, index: int, deciding: Iterable[Ref]) -> Step:
    """The rows of an input that gave a wanted row: those that agree with one in the columns that matter.

    These are the columns that the selection reads, and the `deciding` ones, which settle what becomes of an input row.
    """
    source, heading, reader = inputs_or_body(operator)[index], heading_of(operator), walker.reader
    known = wanted.known
    below = _known_below(operator, index, known)
    if below and not isinstance(below.rows, Rel) and below.covers(key := identifying_columns(source, reader)):
        rows = ([row[below.columns[ref.parts[0]]] for ref in key] for row in below.rows)
        return source, Selection(one_of(key, rows), (), below)
    # A filter that can fail must not meet the rows that the operator drops.
    moved = {each: move_below(operator, each, index, reader) for each in wanted.filters if not can_fail(each, heading)}
    staying = [each for each in wanted.conditions if not moved.get(each)]
    read = dict.fromkeys((*columns_read(staying, heading), *deciding))
    values = {ref: value for ref in read if (value := value_below(operator, ref, index, reader))}
    filters = tuple(filter(None, moved.values()))
    if known and known.covers(values):
        names = [known.columns[ref.parts[0]] for ref in values]
        if not isinstance(known.rows, Rel):
            constants = one_of(list(values.values()), ([row[name] for name in names] for row in known.rows))
            return source, Selection(constants, (), below).after(*filters)
        partners, keys = known.rows, [Ref((name,)) for name in names]
    else:
        partners, keys = wanted.of(operator), list(values)
        below = _known_below(operator, index, Known(partners, {name: name for name in heading.names}))
    present = null_rejected(wanted.conditions)
    not_null = [ref in present or _is_present(ref, operator) for ref in values]
    match = Match(conjunction(equal_keys(list(values.values()), not_null)), partners, tuple(keys))
    return source, Selection(filters, (match,), below)


def pass_or_join_back(
    walker: Walker, operator: Rel, wanted: Selection, deciding: Sequence[Ref], index: int = 0
) -> Step:
    return pass_down(walker, operator, wanted, index) or join_back(walker, operator, wanted, index, deciding)


def without_known(selection: Selection) -> Selection:
    return Selection(selection.filters, selection.matches)


def same_in(values: Sequence[Scalar], partners: Rel, keys: Sequence[Ref]) -> Selection:
    """The rows whose values are the keys of some row of `partners`."""
    condition = conjunction(equal_keys(values, [_is_present(each, partners) for each in keys]))
    return Selection(matches=(Match(condition, partners, tuple(keys)),))


def _is_present(ref: Ref, relation: Rel) -> bool:
    return len(ref.parts) == 1 and ref.parts[0] in never_null(relation)


def _known_below(operator: Rel, index: int, known: Known | None) -> Known | None:
    if known is None:
        return None
    copies = copied_names(operator, index)
    return Known(known.rows, {old: known.columns[new] for old, new in copies.items() if new in known.columns})
