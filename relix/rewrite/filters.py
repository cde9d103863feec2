"""Tests on their way down a tree."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from relix.algebra.heading import Heading
from relix.algebra.scalars import Ref, Scalar
from relix.algebra.subqueries import subqueries_in
from relix.analysis.properties import can_fail, is_repeatable
from relix.rewrite.references import refs_of, spelling, substituted, target_of


@dataclass(frozen=True, slots=True)
class Term:
    """One conjunct as it was written, with the struct fields that each of its `refs` reads."""

    test: Scalar
    refs: tuple[Ref, ...]
    paths: tuple[tuple[str, ...], ...]
    can_fail: bool
    repeatable: bool


class Filter(NamedTuple):
    """A conjunct, and where its references lead in the heading that it has reached.

    It travels by position, and is spelled again only where it stops. With no `columns` it stays where it is.
    """

    term: Term
    columns: tuple[int, ...]

    def spelled(self, heading: Heading) -> Scalar | None:
        """The test over `heading`. None if a path cannot be written there."""
        spellings = {}
        for ref, position, path in zip(self.term.refs, self.columns, self.term.paths, strict=True):
            if (found := spelling(ref, (position, path), heading)) is None:
                return None
            spellings[ref] = found
        return substituted(self.term.test, spellings)

    def test(self, heading: Heading) -> Scalar:
        """The test over the heading that it has reached."""
        test = self.spelled(heading)
        assert test is not None
        return test

    def moved(self, positions: Mapping[int, int], heading: Heading) -> Filter | None:
        """This filter over `heading`, if `positions` has all of its columns there."""
        try:
            moved = Filter(self.term, tuple([positions[column] for column in self.columns]))
        except KeyError:
            return None
        return None if any(self.term.paths) and moved.spelled(heading) is None else moved


def filter_of(test: Scalar, heading: Heading) -> Filter:
    # A subquery stays where it is, like a random draw: it names the row around it by qualifiers that hold only there.
    repeatable = is_repeatable(test) and not subqueries_in(test)
    refs = refs_of(test) if repeatable and not heading.open else ()
    targets = [target_of(ref, heading) for ref in refs]
    term = Term(test, refs, tuple(path for _, path in targets), can_fail(test, heading), repeatable)
    return Filter(term, tuple(position for position, _ in targets))
