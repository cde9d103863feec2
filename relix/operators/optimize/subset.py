"""The best subset: the greatest gain, then the fewest rows, then the earliest."""

from __future__ import annotations

import numpy as np
from ortools.sat.python.cp_model import CpModel, LinearExpr

from relix.operators.arrays import Array
from relix.operators.cp_sat import first_booleans, solve_model
from relix.operators.host import Host
from relix.operators.optimize.problem import Problem
from relix.operators.optimize.relaxation import free_variables, solve_relaxation
from relix.operators.optimize.shares import best_shares

# The solver reports its bounds as doubles, so a sum stays well within their 53 bits.
_LARGEST_SUM = 2**50
_DIGIT_BITS = 24
# So many rows' places fit in one objective, as powers of two.
_ROWS_AT_ONCE = 20
_FIRST_CORE = 64


def best_subset(host: Host, problem: Problem, gains: Array) -> Array | None:
    """A flag for each row, set if it is chosen; None if no subset meets the constraints."""
    if problem.size <= _ROWS_AT_ONCE:
        return _maximize(problem, ((gains * (problem.size + 1) - 1) << problem.size) + _position_weights(problem.size))
    chosen, rows = np.zeros(problem.size, bool), np.arange(problem.size)
    for aim in (gains, np.full(problem.size, -1, object)):
        if (found := _solve_core(host, problem, aim[rows])) is None:
            return None
        best, free = found
        chosen[rows] = best
        problem, rows = problem.fix_objective(aim[rows], best).restrict(free, best), rows[free]
        if not _has_other_solution(problem, chosen[rows]):
            return chosen
    chosen[rows] = _find_earliest(problem, chosen[rows])
    return chosen


def _solve_core(host: Host, problem: Problem, gains: Array) -> tuple[Array, Array] | None:
    """A subset with the greatest gain, and the rows in which another such could differ from it.

    Only the core is solved: the rows that the relaxation is least sure of. It grows until the rest are proven right.
    """
    guess = solve_relaxation(problem, gains)
    x, free, size = guess.x > 0.5, np.ones(problem.size, bool), _FIRST_CORE
    by_certainty = np.argsort(np.where(guess.fractional, -1, np.abs(guess.margins)), kind="stable")
    while True:
        core = np.zeros(problem.size, bool)
        core[by_certainty[free[by_certainty]][:size]] = True
        part = problem.restrict(core, x)
        if not part.is_infeasible and (best := _maximize(part, gains[core])) is not None:
            x[core] = best
            free = free_variables(problem, gains, guess, x)
            if not (free & ~core).any():
                return x, free
        elif core.all() or (size == _FIRST_CORE and best_shares(host, problem, gains) is None):
            return None
        size *= 4


def _position_weights(size: int) -> Array:
    """Weights under which a row outweighs all the later ones together."""
    return np.array([1 << position for position in reversed(range(size))], object)


def _find_earliest(problem: Problem, x: Array) -> Array:
    """Of the solutions, which all have as many rows as `x`, the one with the earliest rows."""
    prefix: list[bool] = []
    while (x := _prefer_earlier_rows(problem, x)).any() and not x.all():
        # The rows before the first one left out cannot be bettered.
        decided = int(x.argmin())
        if not decided:
            decided = min(2 * _ROWS_AT_ONCE, problem.size)
            best = _maximize(problem, np.r_[_position_weights(decided), np.zeros(problem.size - decided, object)])
            assert best is not None
            x = best
        prefix += x[:decided].tolist()
        problem, x = problem.restrict(np.arange(problem.size) >= decided, x), x[decided:]
    found: Array = np.r_[np.array(prefix, bool), x]
    return found


def _prefer_earlier_rows(problem: Problem, x: Array) -> Array:
    """Moves the choice to the earliest among rows that are alike in every sum."""
    alike: dict[tuple[int, ...], list[int]] = {}
    for row, weights in enumerate(problem.matrix.T.tolist()):
        alike.setdefault(tuple(weights), []).append(row)
    packed = x.copy()
    for rows in alike.values():
        if len(rows) > 1:
            packed[rows] = np.sort(x[rows])[::-1]
    return packed


def _maximize(problem: Problem, gains: Array) -> Array | None:
    subsets, solution = _SubsetModel(problem), None
    for digit in subsets.digits(gains, 0):
        subsets.model.maximize(digit)
        if (solution := solve_model(subsets.model, "OPTIMIZE")) is None:
            return None
        subsets.model.add(digit == solution.value(digit))
    assert solution is not None
    return first_booleans(solution, problem.size)


def _has_other_solution(problem: Problem, x: Array) -> bool:
    subsets = _SubsetModel(problem)
    subsets.model.add_bool_or([~each if taken else each for each, taken in zip(subsets.taken, x, strict=True)])
    # The last sum is held at its greatest already, but the solver prunes far better with an objective.
    subsets.model.maximize(subsets.digits(problem.matrix[-1], 0)[0])
    return solve_model(subsets.model, "OPTIMIZE", any_will_do=True) is not None


class _SubsetModel:
    """A model with a variable for each row, under the problem's constraints."""

    def __init__(self, problem: Problem) -> None:
        self.model = CpModel()
        self.taken = [self.model.new_bool_var("") for _ in range(problem.size)]
        for weights, low, high in zip(*problem, strict=True):
            if np.abs(weights).sum() <= _LARGEST_SUM:
                self.model.add_linear_constraint(LinearExpr.weighted_sum(self.taken, weights.tolist()), low, high)
            elif low == high:
                for digit in self.digits(weights, -low):
                    self.model.add(digit == 0)
            else:
                for signed, limit in ((weights, low), (-weights, -high)):
                    if limit > np.minimum(signed, 0).sum():
                        self.model.add(self.digits(signed, -limit)[0] >= 0)

    def digits(self, weights: Array, constant: int) -> list[LinearExpr]:
        """`weights @ x + constant` as sums that the solver can hold: the leading one, with the sign, and then the rest.

        This is long addition, with a variable for each digit and each carry.
        """
        base, lower = 1 << _DIGIT_BITS, list[LinearExpr]()
        carry: LinearExpr = LinearExpr.constant(0)
        while np.abs(weights).sum() + abs(constant) > _LARGEST_SUM:
            column = LinearExpr.weighted_sum(self.taken, (weights % base).tolist()) + constant % base + carry
            digit, carry = self.model.new_int_var(0, base - 1, ""), self.model.new_int_var(0, len(self.taken) + 1, "")
            self.model.add(column == digit + base * carry)
            lower.append(digit)
            weights, constant = weights // base, constant // base
        return [LinearExpr.weighted_sum(self.taken, weights.tolist()) + constant + carry, *reversed(lower)]
