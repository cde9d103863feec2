"""Conjuncts as filter pushdown moves them down a tree."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from relix.algebra.heading import Heading
from relix.algebra.operators.subqueries import subqueries_in
from relix.algebra.scalars import Ref, Scalar
from relix.analysis.schema.properties import can_fail, is_repeatable
from relix.rewrite.column_references import ref_to, refs_of, substitute_refs, target_of


@dataclass(frozen=True, slots=True)
class Conjunct:
    """One conjunct as it was written, with the struct fields that each of its `refs` reads."""

    predicate: Scalar
    refs: tuple[Ref, ...]
    paths: tuple[tuple[str, ...], ...]
    can_fail: bool
    repeatable: bool


class Filter(NamedTuple):
    """A conjunct, and the positions of its columns in the heading that it has reached.

    It moves by position, and its references are rewritten only where it stops. With no `columns` it does not move.
    """

    conjunct: Conjunct
    columns: tuple[int, ...]

    def try_predicate(self, heading: Heading) -> Scalar | None:
        """The predicate over `heading`. None if a path cannot be written there."""
        spellings = {}
        for ref, position, path in zip(self.conjunct.refs, self.columns, self.conjunct.paths, strict=True):
            if (found := ref_to(ref, (position, path), heading)) is None:
                return None
            spellings[ref] = found
        return substitute_refs(self.conjunct.predicate, spellings)

    def predicate(self, heading: Heading) -> Scalar:
        """The predicate over the heading that it has reached."""
        predicate = self.try_predicate(heading)
        assert predicate is not None
        return predicate

    def remap(self, positions: Mapping[int, int], heading: Heading) -> Filter | None:
        """This filter over `heading`, if `positions` has all of its columns there."""
        try:
            moved = Filter(self.conjunct, tuple([positions[column] for column in self.columns]))
        except KeyError:
            return None
        return None if any(self.conjunct.paths) and moved.try_predicate(heading) is None else moved


def filter_of(predicate: Scalar, heading: Heading) -> Filter:
    # A subquery stays where it is, like a random draw: it names the row around it by qualifiers that hold only there.
    repeatable = is_repeatable(predicate) and not subqueries_in(predicate)
    refs = refs_of(predicate) if repeatable and not heading.open else ()
    targets = [target_of(ref, heading) for ref in refs]
    conjunct = Conjunct(predicate, refs, tuple(path for _, path in targets), can_fail(predicate, heading), repeatable)
    return Filter(conjunct, tuple(position for position, _ in targets))
