"""The best fractional solution, exactly.

The solver's estimate suggests a basis. The dual simplex method, in fractions, then proves it optimal or repairs it.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from fractions import Fraction

import numpy as np

from relix.operators.arrays import Array
from relix.operators.optimize.basis import Basis, Vector
from relix.operators.optimize.problem import Problem
from relix.operators.optimize.relaxation import Relaxation, solve_relaxation
from relix_federation.core.process.stopping import current_stop


def best_shares(problem: Problem, gains: Array) -> tuple[Array, int] | None:
    """Each x as a numerator over one denominator; None if the constraints cannot be met.

    The equations are `A @ x - sums = 0`, and the variables are the x and then the rows' sums.
    """
    guess, size, count = solve_relaxation(problem, gains), problem.size, len(problem.lows)
    if guess.refutation:
        return None
    gains = np.r_[gains, np.zeros(count, object)]
    lows, highs = np.r_[np.zeros(size, object), problem.lows], np.r_[np.ones(size, object), problem.highs]
    # A sum that has only one bound to be at is at that one.
    nearer_high = np.where(guess.prices == 0, problem.highs < problem.most, guess.prices > 0)
    at_high = np.r_[guess.x > 0.5, nearer_high]
    basis = _factor(problem, _likely_basis(guess))
    while True:
        prices, unit = _over_one_denominator(basis.solve_transposed(gains[basis.columns].tolist()))
        margins = gains * unit - np.r_[problem.costs(prices), -prices]
        at_high = np.where(margins == 0, at_high, margins > 0)
        values = lows + at_high * (highs - lows)
        values[basis.columns] = 0
        rest = values[size:] - problem.sums(values[:size] == 1)
        basic, denominator = _over_one_denominator(basis.solve(dict(enumerate(rest.tolist()))))
        values *= denominator
        values[basis.columns] = basic
        outside = np.flatnonzero((values < lows * denominator) | (values > highs * denominator))
        if not len(outside):
            return values[:size], denominator
        # Always taking the first variable that will do is Bland's rule, which cannot cycle.
        leaving = int(outside[0])
        too_high = values[leaving] > highs[leaving] * denominator
        inverse, _ = _over_one_denominator(basis.solve_transposed([int(each == leaving) for each in basis.columns]))
        row = np.r_[problem.costs(inverse), -inverse]
        effect = np.where(at_high == too_high, -row, row)
        helping = [each for each in np.flatnonzero(effect > 0).tolist() if each != leaving]
        if not helping:
            return None
        entering = min(helping, key=lambda each: Fraction(abs(margins[each]), effect[each]))
        basis = _factor(problem, [*(each for each in basis.columns if each != leaving), entering])
        at_high[leaving] = too_high


def _likely_basis(guess: Relaxation) -> list[int]:
    """The columns of a basis are those with no margin; any that are between their bounds come first."""
    margins = np.r_[np.abs(guess.margins), np.abs(guess.prices) * guess.problem.heaviest]
    ranks = np.where(np.r_[guess.fractional, guess.slack_rows], -1, margins)
    ranks[guess.problem.size :][guess.slack_rows] = -2
    return list(np.argsort(ranks, kind="stable").tolist())


def _factor(problem: Problem, candidates: Iterable[int]) -> Basis:
    """The basis of the first columns that are independent."""
    basis = Basis(np.bincount(problem.rows.ravel(), minlength=len(problem.lows)).tolist())
    for column in candidates:
        current_stop().check()
        if column < problem.size:
            entries: Vector = dict(zip(problem.rows[:, column].tolist(), problem.weights[:, column], strict=True))
        else:
            entries = {column - problem.size: -1}
        basis.add(column, entries)
        if len(basis.columns) == len(problem.lows):
            break
    return basis


def _over_one_denominator(numbers: list[Fraction | int]) -> tuple[Array, int]:
    denominator = math.lcm(*{each.denominator for each in numbers})
    return np.array([each.numerator * (denominator // each.denominator) for each in numbers], object), denominator
