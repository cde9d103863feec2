"""A simplex basis as a sparse LU factorization, in exact fractions."""

from __future__ import annotations

import heapq
from collections.abc import Sequence
from fractions import Fraction

Number = Fraction | int
Vector = dict[int, Number]


class Basis:
    """Independent columns. Each is its column of L, plus the multiples of earlier ones that its column of U lists.

    `row_lengths` choose the pivots: the shortest row, since few later columns must then be reduced by it.
    """

    def __init__(self, row_lengths: Sequence[int]) -> None:
        self.columns: list[int] = []
        self._row_lengths = row_lengths
        self._pivots: list[tuple[int, Number]] = []
        self._lower: list[Vector] = []  # without the pivot
        self._upper: list[Vector] = []  # without the diagonal, which is 1
        self._steps: dict[int, int] = {}  # by pivot row

    def add(self, column: int, entries: Vector) -> None:
        """Adds a column, unless it depends on those that are here."""
        rest, multiples = self._eliminate(entries)
        if rest:
            row = min(rest, key=self._row_lengths.__getitem__)
            self._steps[row] = len(self.columns)
            self.columns.append(column)
            self._pivots.append((row, rest.pop(row)))
            self._lower.append(rest)
            self._upper.append(multiples)

    def solve(self, right: Vector) -> list[Number]:
        """The multiple of each column that together make `right`."""
        multiples = self._eliminate(right)[1]
        found = [multiples.get(step, 0) for step in range(len(self.columns))]
        for step in reversed(range(len(found))):
            for earlier, multiple in self._upper[step].items() if found[step] else ():
                found[earlier] -= multiple * found[step]
        return found

    def solve_transposed(self, costs: Sequence[Number]) -> list[Number]:
        """The price of each row at which the columns have these costs."""
        reduced: list[Number] = []
        for cost, upper in zip(costs, self._upper, strict=True):
            reduced.append(cost - sum(multiple * reduced[earlier] for earlier, multiple in upper.items()))
        prices: list[Number] = [0] * len(reduced)
        for cost, (row, pivot), lower in zip(reduced[::-1], self._pivots[::-1], self._lower[::-1], strict=True):
            prices[row] = _divide(cost - sum(entry * prices[other] for other, entry in lower.items()), pivot)
        return prices

    def _eliminate(self, entries: Vector) -> tuple[Vector, Vector]:
        """What is left of a vector outside the pivot rows, and the multiples of L's columns that were taken off."""
        rest, multiples = dict(entries), Vector()
        waiting = sorted(self._steps[row] for row in rest if row in self._steps)
        while waiting:
            step = heapq.heappop(waiting)
            row, pivot = self._pivots[step]
            if value := rest.pop(row):
                multiples[step] = multiple = _divide(value, pivot)
                for other, entry in self._lower[step].items():
                    if other not in rest and other in self._steps:
                        heapq.heappush(waiting, self._steps[other])
                    rest[other] = rest.get(other, 0) - multiple * entry
        return {row: value for row, value in rest.items() if value}, multiples


def _divide(a: Number, b: Number) -> Number:
    """An int where it can be, as those are far quicker."""
    quotient, remainder = divmod(a, b)
    return Fraction(a, b) if remainder else quotient
