"""One group's problem, in integers of any size."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_matrix

from relix.operators.arrays import Array

_PROPAGATION_ROUNDS = 12


@dataclass(frozen=True)
class Problem:
    """`lows ≤ A @ x ≤ highs`, where each x is from 0 to 1.

    A constraint of the query has a row of A for each of its groups, and a variable is in one of them. So A is held
    by constraint: under constraint k, variable j has the coefficient `weights[k, j]` in the row `rows[k, j]`.
    """

    rows: Array
    weights: Array
    lows: Array
    highs: Array

    @property
    def size(self) -> int:
        return int(self.rows.shape[1])

    def reduce_rows(self, operation: np.ufunc, entries: Array) -> Array:
        """For each row, its `entries` combined, from 0. They are laid out as `weights` is."""
        found = np.zeros(len(self.lows), entries.dtype)
        operation.at(found, self.rows.ravel(), entries.ravel())
        return found

    @cached_property
    def least(self) -> Array:
        return self.reduce_rows(np.add, np.minimum(self.weights, 0))

    @cached_property
    def most(self) -> Array:
        return self.reduce_rows(np.add, np.maximum(self.weights, 0))

    @cached_property
    def heaviest(self) -> Array:
        found: Array = np.maximum(self.reduce_rows(np.maximum, np.abs(self.weights)), 1)
        return found

    @cached_property
    def binding(self) -> Array:
        """Which rows some x would break. The others are redundant."""
        found: Array = (self.lows > self.least) | (self.highs < self.most)
        return found

    @cached_property
    def packed(self) -> Array:
        """Which entries fill their row by themselves, as in `SUM(1) = 1`, so that they exclude one another."""
        fills = (self.least == 0) & (self.highs < self.most)
        found: Array = fills[self.rows] & (self.weights > 0) & (self.weights >= self.highs[self.rows])
        return found

    @property
    def is_knapsack(self) -> bool:
        """Whether no constraint has several binding rows."""
        return all(len(np.unique(rows[self.binding[rows]])) < 2 for rows in self.rows)

    @property
    def is_infeasible(self) -> bool:
        """Whether, after `tighten`, some row cannot be met even by itself."""
        return bool((self.lows > self.highs).any())

    def sums(self, x: Array) -> Array:
        """`A @ x` for a subset."""
        found = np.zeros(len(self.lows), object)
        np.add.at(found, self.rows[:, x].ravel(), self.weights[:, x].ravel())
        return found

    def admits(self, x: Array) -> bool:
        sums = self.sums(x)
        return bool(((self.lows <= sums) & (sums <= self.highs)).all())

    def costs(self, prices: Array) -> Array:
        """`prices @ A`"""
        found: Array = (prices[self.rows] * self.weights).sum(axis=0)
        return found

    def in_doubles(self, scaled: bool = True) -> tuple[csr_matrix, Array, Array]:
        """The binding rows and their bounds, `scaled` to weights of at most 1. A redundant bound is infinite."""
        units = self.heaviest if scaled else np.ones(len(self.lows), object)
        places = self.rows.ravel(), np.tile(np.arange(self.size), len(self.rows))
        entries = (self.weights / units[self.rows]).astype(float).ravel()
        matrix = csr_matrix((entries, places), (len(self.lows), self.size))[self.binding]
        matrix.eliminate_zeros()
        lows = np.where(self.lows > self.least, (self.lows / units).astype(float), -np.inf)
        highs = np.where(self.highs < self.most, (self.highs / units).astype(float), np.inf)
        return matrix, lows[self.binding], highs[self.binding]

    def tighten(self) -> Problem:
        """Clamps each bound to the range of its sum."""
        return self.with_bounds(np.maximum(self.lows, self.least), np.minimum(self.highs, self.most))

    def with_bounds(self, lows: Array, highs: Array) -> Problem:
        other = replace(self, lows=lows, highs=highs)
        vars(other).update(least=self.least, most=self.most)
        return other

    def only(self, kept: Array) -> Problem:
        """Makes every row redundant but these."""
        return self.with_bounds(np.where(kept, self.lows, self.least), np.where(kept, self.highs, self.most))

    def divide_rows(self) -> Problem:
        """Divides each row by its weights' common factor. A subset's sum is whole, so the bounds round inward."""
        factors = np.maximum(self.reduce_rows(np.gcd, self.weights), 1)
        return Problem(self.rows, self.weights // factors[self.rows], -(-self.lows // factors), self.highs // factors)

    def with_row(self, weights: Array, low: int, high: int) -> Problem:
        rows = np.vstack([self.rows, np.full(self.size, len(self.lows))])
        bounds = np.array([[low], [high]], object)
        return Problem(rows, np.vstack([self.weights, weights]), *np.hstack([[self.lows, self.highs], bounds]))

    def restrict(self, free: Array, x: Array) -> Problem:
        """Restricts the problem to the `free` variables, with the others as they are in this x."""
        spent = self.sums(x & ~free)
        return Problem(self.rows[:, free], self.weights[:, free], self.lows - spent, self.highs - spent).tighten()

    def propagate(self, free: Array, x: Array) -> Part | None:
        """Restricts the problem, and fixes the variables that a row then forces. None if that breaks a row."""
        part, x, columns = self.restrict(free, x), x & ~free, np.flatnonzero(free)
        for _ in range(_PROPAGATION_ROUNDS):
            if part.is_infeasible:
                return None
            sizes, adds = np.abs(part.weights), part.weights > 0
            too_much = sizes > (part.highs - part.least)[part.rows]
            needed = sizes > (part.most - part.lows)[part.rows]
            taken = np.logical_or.reduce(np.where(adds, needed, too_much))
            undecided = ~np.logical_or.reduce(too_much | needed)
            if undecided.all():
                break
            x[columns[taken]] = True
            part, columns = part.restrict(undecided, taken), columns[undecided]
        part = part.divide_rows()
        return None if part.is_infeasible else Part(part, columns, x)


class Part(NamedTuple):
    """What is left of a problem: its variables at `columns`. The others are as in `fixed`."""

    problem: Problem
    columns: Array
    fixed: Array

    def complete(self, x: Array) -> Array:
        whole = self.fixed.copy()
        whole[self.columns] = x
        return whole


class Subset(NamedTuple):
    """A flag for each variable, and a gain that no subset passes. `has_open_ties` if an equal may come before it."""

    x: Array
    ceiling: int
    has_open_ties: bool = False
