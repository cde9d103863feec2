"""OR-Tools' CP-SAT, run so that it gives a proven answer or an error, and can be stopped."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from ortools.sat.python import cp_model

from relix.errors import QueryExecutionError
from relix.operators.arrays import Array
from relix_federation.core.process.stopping import current_stop, on_stop


class Undecided(Exception):
    """The solver has spent the effort that it was given."""


@dataclass
class Effort:
    """The work that is left to spend, in the solver's deterministic seconds. Unlike a clock's, they repeat."""

    left: float

    def spend(self, amount: float) -> None:
        if self.left <= 0:
            raise Undecided
        self.left -= amount


def solve_model(
    model: cp_model.CpModel,
    operator: str,
    any_will_do: bool = False,
    gap: float = 0,
    plain: bool = True,
    effort: Effort | None = None,
) -> cp_model.CpSolver | None:
    """Solves to a proven optimum, unless `any_will_do`, and gives the solver; None if there is provably no solution.

    It may stop at a relative `gap`. It raises Undecided when it runs out of `effort`.
    """
    solver = cp_model.CpSolver()
    solver.parameters.absolute_gap_limit = 0
    solver.parameters.relative_gap_limit = gap
    if effort:
        effort.spend(0)
        solver.parameters.max_deterministic_time = effort.left
    solver.parameters.stop_after_first_solution = any_will_do
    solver.parameters.catch_sigint_signal = False
    # One worker takes the same path each time.
    solver.parameters.num_workers = 1
    solver.parameters.linearization_level = 2
    solver.parameters.search_branching = cp_model.LP_SEARCH
    if plain:
        # Plain branch and bound. On a knapsack, cuts slow the relaxation far more than they tighten it.
        solver.parameters.cut_level = 0
    else:
        solver.parameters.add_lp_constraints_lazily = False
    with on_stop(solver.stop_search):
        status = solver.solve(model)
    if effort:
        effort.spend(solver.deterministic_time)
    if status == cp_model.INFEASIBLE:
        return None
    if status != cp_model.OPTIMAL and not (any_will_do and status == cp_model.FEASIBLE):
        if effort:
            current_stop().check()
            raise Undecided
        raise QueryExecutionError(f"{operator}'s solver stopped without deciding ({solver.status_name(status)})")
    return solver


def first_booleans(solution: cp_model.CpSolver, count: int) -> Array:
    """The values of the variables that were made first."""
    return np.array(list(solution.response_proto.solution)[:count], bool)
