"""The LP relaxation. OR-Tools' GLOP solves it in doubles, which only guide exact work."""

from __future__ import annotations

from fractions import Fraction
from typing import NamedTuple

import numpy as np
from ortools.linear_solver.python import model_builder_helper as glop
from scipy.sparse import csr_matrix

from relix.operators.arrays import Array
from relix.operators.optimize.problem import Problem
from relix_federation.core.stopping import on_stop

# What passing a bound costs, against gains and weights of at most 1. It gives every problem a solution to start from.
_PENALTY = 1e6
_NEARLY_WHOLE = 1e-9
_PRICE_UNIT = 2**64


class Relaxation(NamedTuple):
    """The relaxation's solution. `margins` are reduced costs: each x's gain net of `prices`, in units of `1 / unit`."""

    x: Array
    prices: Array
    margins: Array
    unit: int

    @property
    def fractional(self) -> Array:
        return (self.x > _NEARLY_WHOLE) & (self.x < 1 - _NEARLY_WHOLE)


def solve_relaxation(problem: Problem, gains: Array) -> Relaxation:
    """Solves the LP relaxation. Any prices give a true bound, so if the solver fails they are simply 0."""
    rows, size = problem.matrix.shape
    heaviest, richest = np.abs(problem.matrix).max(axis=1, initial=1), np.abs(gains).max(initial=1)
    matrix = np.hstack([(problem.matrix / heaviest[:, None]).astype(float), np.eye(rows), -np.eye(rows)])
    model = glop.ModelBuilderHelper()
    model.fill_model_from_sparse_data(
        np.zeros(size + 2 * rows),
        np.r_[np.ones(size), np.full(2 * rows, np.inf)],
        np.r_[(gains / richest).astype(float), np.full(2 * rows, -_PENALTY)],
        (problem.lows / heaviest).astype(float),
        (problem.highs / heaviest).astype(float),
        csr_matrix(matrix),
    )
    model.set_maximize(True)
    solver = glop.ModelSolverHelper("glop")
    solver.set_solver_specific_parameters("use_dual_simplex: true use_preprocessing: false")
    with on_stop(solver.interrupt_solve):
        solver.solve(model)
    x, duals = np.zeros(size), np.zeros(rows)
    if solver.has_solution():
        x[:], duals[:] = solver.variable_values()[:size], solver.dual_values()
    unit = _PRICE_UNIT * heaviest.max()
    prices = np.array([Fraction(d) * richest * unit // h for d, h in zip(duals, heaviest, strict=True)], object)
    return Relaxation(x, prices, gains * unit - prices @ problem.matrix, unit)


def free_variables(problem: Problem, gains: Array, guess: Relaxation, best: Array) -> Array:
    """The variables that can differ from `best` in another subset that gains as much or more.

    Each x that goes against its margin takes that much off the Lagrangian bound, which must stay above the gain.
    """
    _, prices, margins, unit = guess
    bound = np.maximum(margins, 0).sum() + prices @ np.where(prices > 0, problem.highs, problem.lows)
    free: Array = np.abs(margins) <= bound - gains[best].sum() * unit
    return free
