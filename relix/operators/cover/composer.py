"""Covering a product without building it: each row is composed a factor at a time."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from relix.operators.arrays import Array
from relix.operators.cover.combinations import codes_of
from relix.operators.host import Host


class Allowed(NamedTuple):
    """The rows of some factors that may stand together. `rows` has a column for each of these factors."""

    factors: tuple[int, ...]
    rows: Array


class _State(NamedTuple):
    """The search state: each factor's rows that are still possible, and what the conditions allow among them."""

    possible: list[Array]
    allowed: list[Allowed]


# A choice of columns. For each factor that has some of them: its rows, numbered by their values in those.
Choice = dict[int, Array]


def choices_of(factors: Sequence[Sequence[Array]], strength: int) -> Iterator[Choice]:
    columns = [(index, column) for index, factor in enumerate(factors) for column in factor]
    for chosen in itertools.combinations(columns, strength):
        by_factor = itertools.groupby(chosen, lambda each: each[0])
        yield {index: codes_of([column for _, column in own]) for index, own in by_factor}


def shape_of(choice: Choice) -> tuple[int, ...]:
    return tuple(int(codes.max()) + 1 for codes in choice.values())


class Composer:
    def __init__(self, host: Host, sizes: Sequence[int], choices: Sequence[Choice], allowed: Sequence[Allowed]) -> None:
        self._host = host
        # Each choice, with a flag for each of its combinations that is neither covered nor known to be impossible.
        self._choices = [(choice, np.ones(shape_of(choice), bool)) for choice in choices]
        self._involving = [[each for each in self._choices if factor in each[0]] for factor in range(len(sizes))]
        self._start = _propagate([np.ones(size, bool) for size in sizes], list(allowed))
        # The factors that can lead to a dead end come first, so that going back undoes no other work.
        constrained = {factor for each in allowed for factor in each.factors}
        self._order = sorted(range(len(sizes)), key=lambda factor: (factor not in constrained, -sizes[factor]))

    def rows(self) -> Array:
        """The cover, with a column of row numbers for each factor."""
        found = []
        left = np.array([wanted.size for _, wanted in self._choices])
        while self._start and left.any():
            index = int(left.argmax())
            choice, wanted = self._choices[index]
            seed = np.unravel_index(wanted.argmax(), wanted.shape)
            possible = list(self._start.possible)
            for (factor, codes), code in zip(choice.items(), seed, strict=True):
                possible[factor] = possible[factor] & (codes == code)
            order = [*choice, *(each for each in self._order if each not in choice)]
            row = self._complete_row(_propagate(possible, self._start.allowed), order)
            if row is None:
                wanted[seed] = False
                left[index] -= 1
                continue
            found.append([row[factor] for factor in range(len(row))])
            for index, (choice, wanted) in enumerate(self._choices):
                cell = tuple(codes[row[factor]] for factor, codes in choice.items())
                left[index] -= wanted[cell]
                wanted[cell] = False
        return np.array(found, np.int64).reshape(-1, len(self._order))

    def _complete_row(self, state: _State | None, order: list[int]) -> dict[int, int] | None:
        """Picks a row of each factor by backtracking. None if the conditions allow none."""
        stack = [(state, self._rank_rows(state, order[0], {}))] if state else []
        row: dict[int, int] = {}
        self._host.checkpoint()
        while stack:
            (before, options), factor = stack[-1], order[len(stack) - 1]
            if (option := next(options, None)) is None:
                self._host.checkpoint()
                stack.pop()
                row.pop(factor, None)
                continue
            row[factor], possible = option, list(before.possible)
            possible[factor] = np.arange(len(possible[factor])) == option
            if after := _propagate(possible, before.allowed):
                if len(row) == len(order):
                    return row
                stack.append((after, self._rank_rows(after, order[len(stack)], row)))
        return None

    def _rank_rows(self, state: _State, factor: int, row: dict[int, int]) -> Iterator[int]:
        """The factor's possible rows, by how many new combinations each can be expected to show."""
        options = np.flatnonzero(state.possible[factor])
        expected = np.zeros(len(options))
        for choice, wanted in self._involving[factor] if len(options) > 1 else ():
            rest = wanted[tuple(codes[row[each]] if each in row else slice(None) for each, codes in choice.items())]
            others = tuple(axis for axis, each in enumerate(f for f in choice if f not in row) if each != factor)
            expected += rest.mean(axis=others)[choice[factor][options]]
        return map(int, options[np.argsort(-expected, kind="stable")])


def _propagate(possible: list[Array], allowed: list[Allowed]) -> _State | None:
    """Constraint propagation: removes each row that some condition leaves no match. None if a factor has none left."""
    allowed, changed = list(allowed), True
    while changed:
        changed = False
        for index, (factors, rows) in enumerate(allowed):
            for column, factor in enumerate(factors):
                if not possible[factor].all():
                    rows = rows[possible[factor][rows[:, column]]]
            allowed[index] = Allowed(factors, rows)
            for column, factor in enumerate(factors):
                supported = np.bincount(rows[:, column], minlength=len(possible[factor])) > 0
                changed |= not np.array_equal(supported, possible[factor])
                possible[factor] = supported
    return _State(possible, allowed) if all(each.any() for each in possible) else None
