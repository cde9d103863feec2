"""Least squares: the unknowns that minimize the sum of the squared residuals, which for a root is 0.

SciPy's solvers take one problem for each call, and doubles cannot hold 10 places of a large number. So all the problems
advance together, as arrays: of doubles to get near, and of Decimals to finish.
"""

from __future__ import annotations

import decimal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

import numpy as np

from relix.operators.arrays import Array
from relix.operators.solve.system import System, Unsolvable
from relix_dialects.types import MAX_DIGITS

# With the first, squares of products of 38-digit numbers are exact.
_LINEAR_DIGITS, _SEARCH_DIGITS = 200, 80
_FIRST_DAMPING, _MOST_DAMPING = 1e-3, 1e80
_LEAST_DAMPING_OF_DOUBLES, _LEAST_DAMPING = 1e-13, 1e-40
# Doubles hand over to Decimals on a move this small, relative to the unknown.
_NEAR = 1e-7
# With less curvature than this in some direction, an answer may be just one of many.
_FLAT = 1e-12
_NUDGE, _PROBE_TOLERANCE, _PROBE_ROUNDS = 1e-3, Decimal("1e-13"), 200


def map_elements(values: Array, function: Callable[[Any], object]) -> Array:
    return np.asarray(np.frompyfunc(function, 1, 1)(values))


def as_decimals(values: Array) -> Array:
    return map_elements(values, Decimal)


@contextmanager
def with_digits(digits: int) -> Iterator[decimal.Context]:
    """A context of this precision, where a failed computation gives NaN or an infinity, as with doubles."""
    with decimal.localcontext(decimal.Context(prec=digits, traps=[])) as context, np.errstate(all="ignore"):
        yield context


def solve_linear(system: System) -> tuple[Array, Array]:
    """A row of unknowns for each problem, and whether the problem determines them."""
    with with_digits(_LINEAR_DIGITS):
        system.refuse_division_by_zero()
        return _newton_step(system, np.full((len(system.sizes), len(system.unknowns)), Decimal(0)))


def _newton_step(system: System, point: Array) -> tuple[Array, Array]:
    """The step, and whether it is the only one. What is no more than the rounding of divisions counts as 0."""
    _, gradient, curvature = system.squares(point)
    step, pivots = _eliminate(curvature, -gradient)
    noise = Decimal(1).scaleb(-decimal.getcontext().prec * 4 // 5)
    return step, np.all(pivots > (_diagonals(curvature) + noise) * noise, axis=1)


def _diagonals(matrices: Array) -> Array:
    return np.diagonal(matrices, axis1=1, axis2=2)


def _eliminate(matrices: Array, sides: Array) -> tuple[Array, Array]:
    """Gaussian elimination: solutions and pivots. The matrices are positive semidefinite, so no rows need swapping."""
    matrices, sides, width = matrices.copy(), sides.copy(), sides.shape[1]
    for i in range(width - 1):
        factors = matrices[:, i + 1 :, i] / matrices[:, i, i, None]
        matrices[:, i + 1 :, i + 1 :] -= factors[:, :, None] * matrices[:, None, i, i + 1 :]
        sides[:, i + 1 :] -= factors * sides[:, i, None]
    for i in reversed(range(width)):
        sides[:, i] /= matrices[:, i, i]
        sides[:, :i] -= matrices[:, :i, i] * sides[:, i, None]
    return sides, _diagonals(matrices)


@dataclass(frozen=True)
class NonlinearSolver:
    """Levenberg–Marquardt. Unless it is a `fit`, the equations must hold where it ends."""

    within: Decimal
    rounds: int
    fit: bool
    checkpoint: Callable[[], None]

    def run(self, system: System, start: Array) -> tuple[Array, Array]:
        """A row of unknowns for each problem, and whether the problem determines them."""
        with with_digits(_SEARCH_DIGITS):
            system.refuse_division_by_zero()
            point = self._converge(system, start, np.arange(len(start)))
            determined, independent = np.ones((2, len(point)), bool)
            if len(flat := np.flatnonzero(_is_flat(system, point))):
                flat_system = system.restrict(flat)
                point[flat], determined[flat] = self._probe(flat_system, point[flat], flat)
                _, independent[flat] = _newton_step(flat_system, start[flat] + _nudges(start[flat]))
            for left, right in () if self.fit else system.sides(point):
                holds = abs(left - right) / np.maximum(1, np.maximum(abs(left), abs(right))) <= self.within
                # Equations that repeat or contradict one another are like a singular linear system: no error.
                for problem in np.flatnonzero((determined | independent) & ~holds)[:1]:
                    raise Unsolvable(problem, "finds no root")
            return point, determined

    def _probe(self, system: System, point: Array, numbers: Array) -> tuple[Array, Array]:
        """Checks that solutions are isolated: a nudge gets off a saddle, and after a second only such a one recurs."""
        probe = replace(self, within=min(self.within, _PROBE_TOLERANCE), rounds=_PROBE_ROUNDS)
        first = probe._converge(system, point + _nudges(point), numbers)
        second = probe._converge(system, first + _nudges(first), numbers)
        return first, np.all(abs(second - first) * 1000 <= abs(_nudges(first)), axis=1)

    def _converge(self, system: System, start: Array, numbers: Array) -> Array:
        rounds = np.full(len(start), self.rounds // 2)
        near, _ = self._descend(system.in_doubles(), start.astype(np.float64), rounds, _FIRST_DAMPING)
        rounds += self.rounds - self.rounds // 2
        point, converged = self._descend(system, as_decimals(near), rounds, _LEAST_DAMPING)
        for problem in numbers[np.any(abs(point) >= 10**MAX_DIGITS, axis=1)][:1]:
            raise Unsolvable(problem, "runs off to infinity")
        for problem in numbers[~converged][:1]:
            raise Unsolvable(problem, f"does not converge in {self.rounds} round{'s' * (self.rounds != 1)}")
        return point

    def _descend(self, system: System, point: Array, rounds: Array, first_damping: float) -> tuple[Array, Array]:
        """Moves each problem until it settles or its `rounds`, which are counted down, are spent."""
        rough = point.dtype != object
        least_damping = _LEAST_DAMPING_OF_DOUBLES if rough else _LEAST_DAMPING
        damping, converged = np.full(len(point), first_damping), np.zeros(len(point), bool)
        here = system.squares(point)
        while len(moving := np.flatnonzero(~converged & (rounds > 0))):
            self.checkpoint()
            step = _damped_step(here.curvature[moving], here.gradient[moving], damping[moving])
            trial = point[moving] + step
            there = system.restrict(moving).squares(trial)
            better = there.total < here.total[moving]
            small = np.maximum(float(self.within), _NEAR * abs(trial)) if rough else np.array(self.within)
            # A step that is NaN is not above anything.
            ends = ~np.any(abs(step) > small, axis=1) | (damping[moving] > _MOST_DAMPING)
            for kept, tried in zip((point, *here), (trial, *there), strict=True):
                kept[moving[better]] = tried[better]
            damping[moving] = np.maximum(damping[moving] * np.where(better, 0.1, 10), least_damping)
            converged[moving] = ends
            rounds[moving] -= better & ~ends
        return point, converged


def _damped_step(curvature: Array, gradient: Array, damping: Array) -> Array:
    """Newton's step, shortened and turned downhill by `damping`. An unknown that changes nothing stays."""
    diagonals, each = _diagonals(curvature), np.arange(gradient.shape[1])
    factors = 1 + (as_decimals(damping) if gradient.dtype == object else damping)
    curvature[:, each, each] = np.where(diagonals == 0, 1, diagonals) * factors[:, None]
    return _eliminate(curvature, -gradient)[0]


def _is_flat(system: System, point: Array) -> Array:
    """Whether some move of the unknowns, relative to their size, hardly changes the residuals."""
    doubles = point.astype(np.float64)
    here = system.in_doubles().squares(doubles)
    sizes = np.maximum(1, abs(doubles))
    scaled = here.curvature * sizes[:, :, None] * sizes[:, None, :]
    values = np.linalg.eigvalsh(np.nan_to_num(scaled, posinf=0, neginf=0))
    flat: Array = values[:, 0] <= _FLAT * np.maximum(1, np.maximum(values[:, -1], here.total))
    return flat


def _nudges(point: Array) -> Array:
    """A small move that treats no two unknowns alike."""
    direction = np.cos(1 + np.arange(point.shape[1]) * 2.4)
    return as_decimals(_NUDGE * direction * (abs(point.astype(np.float64)) + _NUDGE))
