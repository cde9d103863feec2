"""A subset problem as a model for CP-SAT, which computes in integers and so proves what it finds."""

from __future__ import annotations

import math

import numpy as np
from ortools.sat.python.cp_model import CpModel, LinearExpr

from relix.operators.arrays import Array, run_starts
from relix.operators.cp_sat import Effort, first_booleans, solve_model
from relix.operators.optimize.problem import Problem, Subset

# The solver reports its bounds as doubles, so a sum stays well within their 53 bits.
_LARGEST_SUM = 2**50
_DIGIT_BITS = 24


class IntegerModel:
    """A model with a variable for each of the problem's, under its binding rows."""

    def __init__(self, problem: Problem) -> None:
        self._model = CpModel()
        self._taken = np.array([self._model.new_bool_var("") for _ in range(problem.size)], object)
        used = problem.binding[problem.rows] & (problem.weights != 0)
        self._is_knapsack = problem.is_knapsack
        order = np.argsort(problem.rows[used], kind="stable")
        rows, columns, weights = problem.rows[used][order], np.nonzero(used)[1][order], problem.weights[used][order]
        starts = run_starts(rows).tolist()
        for first, last in zip(starts, [*starts[1:], len(rows)], strict=False):
            row = rows[first]
            self._add_row(self._taken[columns[first:last]], weights[first:last], problem.lows[row], problem.highs[row])

    def maximize(
        self, gains: Array, offset: int = 0, gap: float = 0, hint: Array | None = None, effort: Effort | None = None
    ) -> Subset | None:
        """The subset with the greatest `gains @ x + offset`, or one that is proven within a relative `gap` of it."""
        model, solution = self._model, None
        for each, value in zip(self._taken, hint.tolist(), strict=True) if hint is not None else ():
            model.add_hint(each, value)
        digits = self._digits(self._taken, gains, offset)
        for digit in digits:
            model.maximize(digit)
            solution = solve_model(
                model, "OPTIMIZE", gap=gap * (len(digits) == 1), plain=self._is_knapsack, effort=effort
            )
            if solution is None:
                return None
            model.add(digit == solution.value(digit))
        assert solution is not None
        x = first_booleans(solution, len(self._taken))
        gain = gains[x].sum() + offset
        return Subset(x, max(gain, math.floor(solution.best_objective_bound)) if len(digits) == 1 else gain)

    def find_any(
        self, guide: Array | None = None, other_than: Array | None = None, effort: Effort | None = None
    ) -> Array | None:
        """Some subset, or None. `guide` is a sum whose greatest value is sought."""
        if other_than is not None:
            self._model.add_bool_or([~each if x else each for each, x in zip(self._taken, other_than, strict=True)])
        if guide is not None:
            self._model.maximize(self._digits(self._taken, guide, 0)[0])
        solution = solve_model(self._model, "OPTIMIZE", any_will_do=True, plain=self._is_knapsack, effort=effort)
        return None if solution is None else first_booleans(solution, len(self._taken))

    def _add_row(self, taken: Array, weights: Array, low: int, high: int) -> None:
        if np.abs(weights).sum() <= _LARGEST_SUM:
            self._model.add_linear_constraint(LinearExpr.weighted_sum(taken.tolist(), weights.tolist()), low, high)
        elif low == high:
            for digit in self._digits(taken, weights, -low):
                self._model.add(digit == 0)
        else:
            for signed, limit in ((weights, low), (-weights, -high)):
                if limit > np.minimum(signed, 0).sum():
                    self._model.add(self._digits(taken, signed, -limit)[0] >= 0)

    def _digits(self, taken: Array, weights: Array, constant: int) -> list[LinearExpr]:
        """`weights @ x + constant` as sums that the solver can hold: the leading one, with the sign, and then the rest.

        This is long addition, with a variable for each digit and each carry.
        """
        model, base, lower = self._model, 1 << _DIGIT_BITS, list[LinearExpr]()
        carry: LinearExpr = LinearExpr.constant(0)
        while np.abs(weights).sum() + abs(constant) > _LARGEST_SUM:
            column = LinearExpr.weighted_sum(taken.tolist(), (weights % base).tolist()) + constant % base + carry
            digit, carry = model.new_int_var(0, base - 1, ""), model.new_int_var(0, len(taken) + 1, "")
            model.add(column == digit + base * carry)
            lower.append(digit)
            weights, constant = weights // base, constant // base
        return [LinearExpr.weighted_sum(taken.tolist(), weights.tolist()) + constant + carry, *reversed(lower)]
