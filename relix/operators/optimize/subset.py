"""The best subset: the greatest gain, then the fewest rows, then the earliest. The problem's shape picks the solver."""

from __future__ import annotations

from contextlib import suppress
from fractions import Fraction

import numpy as np

from relix.operators.arrays import Array
from relix.operators.cp_sat import Effort, Undecided
from relix.operators.optimize.cores import maximize
from relix.operators.optimize.flow import best_flow, network_of
from relix.operators.optimize.integer_model import IntegerModel
from relix.operators.optimize.integer_solver import IntegerSolver
from relix.operators.optimize.problem import Problem, Subset
from relix.operators.optimize.relaxation import solve_relaxation
from relix.operators.optimize.ties import find_earliest, position_weights

_FEW_ROWS = 20
# Settling a MIP's ties can take far longer than proving its optimum. In CP-SAT's deterministic seconds.
_EFFORT_FOR_TIES = 2


def best_subset(
    solver: IntegerSolver, problem: Problem, gains: Array, gap: Fraction | None
) -> tuple[Subset | None, str]:
    """The subset, or None if none meets the constraints; and the method's name. With a `gap`, ties go any way."""
    part, is_settled = problem.propagate(np.ones(problem.size, bool), np.zeros(problem.size, bool)), True
    x: Array | None = np.zeros(0, bool)
    if part is None:
        return None, "propagation"
    rest, own = part.problem, gains[part.columns]
    if not rest.size:
        method = "propagation"
    elif network := network_of(rest, own):
        x, method = best_flow(network, rest.size, earliest=gap is None), "minimum-cost flow"
    elif rest.size <= _FEW_ROWS:
        found = IntegerModel(rest).maximize(((own * (rest.size + 1) - 1) << rest.size) + position_weights(rest.size))
        x, method = found.x if found else None, "CP-SAT"
    elif gap is not None:
        return maximize(solver, solve_relaxation(problem.divide_rows(), gains), gap=gap), "MIP"
    else:
        (x, is_settled), method = _solve_in_stages(solver, rest, own), "MIP"
    return None if x is None else Subset(part.complete(x), gains[part.complete(x)].sum(), not is_settled), method


def _solve_in_stages(solver: IntegerSolver, problem: Problem, gains: Array) -> tuple[Array | None, bool]:
    """Each stage leaves only the subsets that tie for its aim. Also gives whether the last ties were settled."""
    chosen, columns, known, guide = np.zeros(problem.size, bool), np.arange(problem.size), None, None
    effort = None if problem.is_knapsack else Effort(_EFFORT_FOR_TIES)
    for weights in (gains, np.full(problem.size, -1, object)):
        guess = solve_relaxation(problem, weights[columns])
        if (best := maximize(solver, guess, known)) is None:
            return None, True
        chosen[columns] = best.x
        part = guess.narrow(best.ceiling)
        assert part is not None
        problem, columns = part.problem, columns[part.columns]
        known, aim = chosen[columns], weights[columns]
        if not problem.size:
            return chosen, True
        if not guess.all_gain(best.ceiling):
            problem = problem.with_row(aim, aim[known].sum(), np.maximum(aim, 0).sum())
            guide = weights if guide is None else guide
            # The sum is held at its greatest already, but the solver prunes far better with an objective.
            with suppress(Undecided):
                glance = effort and Effort(effort.left / 8)
                if IntegerModel(problem).find_any(aim, other_than=known, effort=glance) is None:
                    return chosen, True
    chosen[columns], is_settled = find_earliest(
        problem, chosen[columns], None if guide is None else guide[columns], effort
    )
    return chosen, is_settled
