"""The best fractional solution, exactly.

The solver's estimate suggests a basis. The dual simplex method, in integers, then proves it optimal or repairs it.
"""

from __future__ import annotations

from fractions import Fraction

import numpy as np

from relix.operators.arrays import Array
from relix.operators.host import Host
from relix.operators.optimize.problem import Problem
from relix.operators.optimize.relaxation import solve_relaxation


def best_shares(host: Host, problem: Problem, gains: Array) -> tuple[Array, int] | None:
    """Each x as a numerator over one denominator; None if the constraints cannot be met."""
    guess = solve_relaxation(problem, gains)
    tableau = _Tableau(problem, gains)
    # The columns of a basis are those with no margin; any that are between their bounds come first.
    margins = np.r_[np.abs(guess.margins), np.abs(guess.prices) * np.abs(problem.matrix).max(axis=1)]
    tableau.take_basis(np.argsort(np.where(np.r_[guess.fractional, np.zeros(len(guess.prices), bool)], -1, margins)))
    at_high = np.r_[guess.x > 0.5, guess.prices > 0]
    while True:
        host.checkpoint()
        margins = tableau.rows[-1]
        at_high = np.where(margins == 0, at_high, margins > 0)
        values = tableau.values(at_high)
        low, high = tableau.lows * tableau.denominator, tableau.highs * tableau.denominator
        outside = np.flatnonzero((values < low) | (values > high))
        if not len(outside):
            return values[: problem.size], tableau.denominator
        # Always taking the first variable that will do is Bland's rule, which cannot cycle.
        leaving = int(outside[0])
        row, too_high = tableau.basis.index(leaving), values[leaving] > high[leaving]
        effect = np.where(at_high == too_high, -tableau.rows[row], tableau.rows[row])
        helping = [each for each in np.flatnonzero(effect > 0).tolist() if each != leaving]
        if not helping:
            return None
        tableau.pivot(row, min(helping, key=lambda each: Fraction(abs(margins[each]), effect[each])))
        at_high[leaving] = too_high


class _Tableau:
    """The equations `sums - matrix @ x = 0`, and below them the margins, all times `denominator`."""

    def __init__(self, problem: Problem, gains: Array) -> None:
        count, size = problem.matrix.shape
        self.rows = np.hstack([np.vstack([-problem.matrix, gains]), np.eye(count + 1, count, dtype=int).astype(object)])
        self.lows: Array = np.r_[np.zeros(size, object), problem.lows]
        self.highs: Array = np.r_[np.ones(size, object), problem.highs]
        self.basis = list(range(size, size + count))
        self.denominator = 1

    def take_basis(self, candidates: Array) -> None:
        """Makes the first independent columns the basis."""
        unfilled = list(range(len(self.basis)))
        for column in candidates:
            if (row := next((each for each in unfilled if self.rows[each, column]), None)) is not None:
                self.pivot(row, column)
                unfilled.remove(row)
            if not unfilled:
                return

    def pivot(self, row: int, column: int) -> None:
        """Bareiss's step, whose division leaves no remainder."""
        own = self.rows[row] * (1 if self.rows[row, column] > 0 else -1)
        self.rows = (self.rows * own[column] - np.outer(self.rows[:, column], own)) // self.denominator
        self.rows[row], self.basis[row], self.denominator = own, column, own[column]

    def values(self, at_high: Array) -> Array:
        """Every variable times the denominator, with those outside the basis at one of their bounds."""
        values: Array = np.where(at_high, self.highs, self.lows)
        values[self.basis] = 0
        basic = -(self.rows[:-1] @ values)
        values *= self.denominator
        values[self.basis] = basic
        return values
