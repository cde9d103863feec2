"""The LP relaxation. OR-Tools' GLOP solves it in doubles, which only guide exact work."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from ortools.linear_solver.python import model_builder_helper as glop
from scipy import sparse

from relix.operators.arrays import Array
from relix.operators.optimize.problem import Part, Problem
from relix_federation.core.process.stopping import on_stop

# What passing a bound costs, against gains and weights of at most 1. It gives every problem a solution to start from.
_PENALTY = 1e6
_NEARLY_WHOLE = 1e-9
_PRICE_BITS = 64
_PRICE_RANGE_OF_A_PROOF = 10_000


@dataclass(frozen=True)
class Lagrangian:
    """A Lagrangian bound on `gains @ x`, true for any `prices` of the rows. Its numbers are in units of `1 / unit`.

    Each x that goes against its margin, and each row's slack, takes that much off the bound.
    """

    problem: Problem
    gains: Array
    prices: Array
    unit: int

    @cached_property
    def margins(self) -> Array:
        """The reduced costs: each x's gain net of prices."""
        found: Array = self.gains * self.unit - self.problem.costs(self.prices)
        return found

    @cached_property
    def bound(self) -> int:
        limits = np.where(self.prices > 0, self.problem.highs, self.problem.lows)
        return int(np.maximum(self.margins, 0).sum() + self.prices @ limits)

    def narrow(self, gain: int) -> Part | None:
        """Reduced-cost fixing: the part of the problem that holds every subset that gains so much or more."""
        problem, room = self.problem, self.bound - gain * self.unit
        slack = room // np.maximum(np.abs(self.prices), 1)
        lows = np.where(self.prices > 0, np.maximum(problem.lows, problem.highs - slack), problem.lows)
        highs = np.where(self.prices < 0, np.minimum(problem.highs, problem.lows + slack), problem.highs)
        return problem.with_bounds(lows, highs).propagate(np.abs(self.margins) <= room, self.margins > 0)

    def all_gain(self, gain: int) -> bool:
        """Whether the room above `gain` is so small that every subset of `narrow(gain)` gains that much."""
        room, sizes, prices = self.bound - gain * self.unit, np.abs(self.margins), np.abs(self.prices)
        slack = np.minimum(self.problem.highs - self.problem.lows, room // np.maximum(prices, 1))
        return bool(sizes[sizes <= room].sum() + prices @ slack < room + self.unit)


@dataclass(frozen=True)
class Relaxation(Lagrangian):
    """The relaxation's solution. `slack_rows` are those whose sums lie strictly between their bounds."""

    x: Array
    slack_rows: Array

    @property
    def fractional(self) -> Array:
        return (self.x > _NEARLY_WHOLE) & (self.x < 1 - _NEARLY_WHOLE)

    @cached_property
    def refutation(self) -> Lagrangian | None:
        """Farkas's proof that no x meets the rows, if the prices give one: a bound below 0 on a gain of 0."""
        zeros, sizes = np.zeros(self.problem.size, object), np.abs(self.prices) * self.problem.heaviest
        # The prices that the gains explain are small beside those of the penalty. A proof without them is shorter.
        large = np.where(sizes * _PRICE_RANGE_OF_A_PROOF > sizes.max(initial=0), self.prices, 0)
        proofs = (Lagrangian(self.problem, zeros, prices, self.unit) for prices in (large, self.prices))
        return next((each for each in proofs if each.bound < 0), None)


def solve_relaxation(problem: Problem, gains: Array) -> Relaxation:
    """Solves the LP relaxation. Any prices give a true bound, so if the solver fails they are simply 0."""
    matrix, lows, highs = problem.in_doubles()
    (count, size), richest = matrix.shape, np.abs(gains).max(initial=1)
    model: Any = glop.ModelBuilderHelper()
    model.fill_model_from_sparse_data(
        np.zeros(size + 2 * count),
        # Where a row implies x ≤ 1, leaving that out puts the price on the row, and the margins then fix more.
        np.r_[np.where(problem.packed.any(axis=0), np.inf, 1), np.full(2 * count, np.inf)],
        np.r_[(gains / richest).astype(float), np.full(2 * count, -_PENALTY)],
        lows,
        highs,
        sparse.hstack([matrix, sparse.eye(count), -sparse.eye(count)], format="csr"),
    )
    model.set_maximize(True)
    solver = glop.ModelSolverHelper("glop")
    solver.set_solver_specific_parameters("use_dual_simplex: true use_preprocessing: false")
    with on_stop(solver.interrupt_solve):
        solver.solve(model)
    x, duals, slack_rows = np.zeros(size), np.zeros(len(problem.lows)), ~problem.binding
    if solver.has_solution():
        x[:], duals[problem.binding] = solver.variable_values()[:size], solver.dual_values()
    sums = matrix @ x
    slack_rows[problem.binding] = (sums > lows + _NEARLY_WHOLE) & (sums < highs - _NEARLY_WHOLE)
    heaviest = problem.heaviest.max(initial=1)
    prices = np.array(list(map(int, np.ldexp(duals, _PRICE_BITS))), object) * (richest * heaviest) // problem.heaviest
    return Relaxation(problem, gains, prices, heaviest << _PRICE_BITS, x, slack_rows)
