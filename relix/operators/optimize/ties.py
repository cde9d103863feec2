"""Ties: of a problem's solutions, the one that has the earliest row at which they differ."""

from __future__ import annotations

import numpy as np

from relix.operators.arrays import Array
from relix.operators.cp_sat import Effort, Undecided
from relix.operators.optimize.cores import find_any
from relix.operators.optimize.integer_model import IntegerModel
from relix.operators.optimize.problem import Problem
from relix.operators.optimize.relaxation import Lagrangian, solve_relaxation

# So many rows' places fit in one objective, as powers of two.
_ROWS_AT_ONCE = 40


def position_weights(size: int) -> Array:
    """Weights under which a row outweighs all the later ones together."""
    return np.array([1 << position for position in reversed(range(size))], object)


def find_earliest(problem: Problem, x: Array, gains: Array | None, effort: Effort | None) -> tuple[Array, bool]:
    """The earliest solution, and True; or if the `effort` runs out, one that is no later than `x`, and False.

    If the rows hold some `gains` at their greatest, those guide the search.
    """
    whole, columns = x.copy(), np.arange(problem.size)
    try:
        # The variables are decided from the first on. `whole` stays a solution that agrees with those.
        while problem.size:
            greedy, reached = _take_greedily(problem)
            if reached == problem.size:
                whole[columns] = greedy
                break
            if problem.size <= _ROWS_AT_ONCE:
                best = IntegerModel(problem).maximize(position_weights(problem.size), effort=effort)
                assert best is not None
                whole[columns] = best.x
                break
            own = None if gains is None else gains[columns]
            whole[columns], free = _follow(problem, greedy[:reached], whole[columns], own, effort)
            part = problem.propagate(free, whole[columns])
            assert part is not None
            problem, columns = part.problem, columns[part.columns]
            if gains is not None and problem.size > _ROWS_AT_ONCE:
                part = solve_relaxation(problem, gains[columns]).narrow(gains[columns][whole[columns]].sum())
                assert part is not None
                problem, columns = part.problem, columns[part.columns]
    except Undecided:
        return whole, False
    return whole, True


def _take_greedily(problem: Problem) -> tuple[Array, int]:
    """Takes each variable in turn that no row rules out by itself. Also gives how many it decided before a dead end."""
    above, below = (problem.highs - problem.least).tolist(), (problem.most - problem.lows).tolist()
    x = np.zeros(problem.size, bool)
    for column, (rows, weights) in enumerate(zip(problem.rows.T.tolist(), problem.weights.T.tolist(), strict=True)):
        for taken in (True, False):
            # Either choice uses up room in each row: above its sum, or below it.
            rooms = [(above if (w > 0) == taken else below, r, abs(w)) for r, w in zip(rows, weights, strict=True)]
            if all(room[row] >= size for room, row, size in rooms):
                break
        else:
            return x, column
        for room, row, size in rooms:
            room[row] -= size
        x[column] = taken
    return x, problem.size


def _follow(
    problem: Problem, greedy: Array, x: Array, gains: Array | None, effort: Effort | None
) -> tuple[Array, Array]:
    """A solution that follows the greedy choices as far as any can, and the variables that are then still open.

    No solution is earlier than those choices, so the first that cannot be followed is decided too, the other way.
    """
    positions, proof, stride = np.arange(problem.size), None, 0
    wanted = np.r_[greedy, np.zeros(problem.size - len(greedy), bool)]
    impossible = len(greedy)  # a number of choices that no solution follows
    while (possible := int((x != wanted).argmax())) + 1 < impossible:
        # The first try is the next choice alone, since the solution at hand is often as good as any.
        tried = min(possible + 1 + stride, (possible + impossible) // 2)
        stride, rest = 8 * stride + 7, positions >= tried
        part = problem.restrict(rest, wanted)
        aim = np.where(x, 1, -1).astype(object) if gains is None else gains
        guess = None if part.is_infeasible else solve_relaxation(part, aim[rest])
        least_gain = None if gains is None else gains[x].sum() - gains[wanted & ~rest].sum()
        if guess and (found := find_any(guess, effort, least_gain)) is not None:
            x = np.r_[greedy[:tried], found]
        else:
            impossible, proof = tried, (guess and guess.refutation) or proof
    free = positions > possible
    if proof:
        # What ruled that choice out rules out others like it.
        again = Lagrangian(problem.restrict(free, x), np.zeros(free.sum(), object), proof.prices, proof.unit)
        free[free] = np.abs(again.margins) <= again.bound
    return x, free
