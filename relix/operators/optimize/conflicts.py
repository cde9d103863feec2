"""Conflicts: a small set of a problem's rows that cannot all be met, found by a deletion filter."""

from __future__ import annotations

from contextlib import suppress

import numpy as np

from relix.operators.arrays import Array
from relix.operators.cp_sat import Effort, Undecided
from relix.operators.optimize.cores import find_any
from relix.operators.optimize.problem import Problem
from relix.operators.optimize.relaxation import solve_relaxation
from relix.operators.optimize.shares import best_shares

# The search is bounded, as an error should not keep its reader waiting. What is left is still a conflict.
_MOST_TRIALS, _MOST_VARIABLES_TRIED = 200, 100_000
_EFFORT, _EFFORT_OF_A_TRIAL = 2, 0.3


def find_conflict(problem: Problem, whole: bool) -> Array:
    """Rows of an infeasible problem. Within the search's bounds, none is idle. `whole` is whether x is 0 or 1."""
    if problem.is_infeasible:
        return np.flatnonzero(problem.lows > problem.highs)[:1]
    return _DeletionFilter(problem, whole).run()


class _DeletionFilter:
    def __init__(self, problem: Problem, whole: bool) -> None:
        self._problem = problem.divide_rows() if whole else problem
        self._whole = whole
        self._kept = problem.binding
        self._trials = self._variables = 0
        self._effort = Effort(_EFFORT)

    def run(self) -> Array:
        """Leaves out whole constraints, and then runs of rows of halving length."""
        problem = self._problem
        if problem.is_infeasible:
            return np.flatnonzero(problem.lows > problem.highs)[:1]
        self._try_without(np.zeros(0, int))
        for rows in problem.rows[::-1]:
            if self._kept[rows].any():
                self._try_without(rows)
        length = int(self._kept.sum())
        while length > 1:
            length, rows = (min(length, int(self._kept.sum())) + 1) // 2, np.flatnonzero(self._kept)[::-1]
            for run in np.split(rows, range(length, len(rows), length)):
                if self._kept[run].any():
                    self._try_without(run)
        return np.flatnonzero(self._kept)

    def _try_without(self, rows: Array) -> None:
        if self._trials > _MOST_TRIALS or self._variables > _MOST_VARIABLES_TRIED:
            return
        kept = self._kept.copy()
        kept[rows] = False
        used = np.logical_or.reduce(kept[self._problem.rows])
        self._trials, self._variables = self._trials + 1, self._variables + int(used.sum())
        if not used.any():
            return
        problem = self._problem.only(kept).restrict(used, ~used)
        # Any gains will do, and the simplex method stalls on equal ones.
        gains = np.random.default_rng(0).integers(-1000, 0, problem.size).astype(object)
        guess = solve_relaxation(problem, gains)
        if guess.refutation:
            # Rows without a price play no part in the proof.
            self._kept = kept & (guess.refutation.prices != 0)
        elif not self._whole:
            self._kept = kept if best_shares(problem, gains) is None else self._kept
        elif (allowed := min(_EFFORT_OF_A_TRIAL, self._effort.left)) > 0:
            trial = Effort(allowed)
            with suppress(Undecided):
                self._kept = kept if find_any(guess, trial) is None else self._kept
            self._effort.spend(allowed - trial.left)
