"""OR-Tools' CP-SAT, run so that it gives a proven answer or an error, and can be stopped."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np
from ortools.sat.python import cp_model

from relix.errors import QueryExecutionError
from relix.operators.arrays import Array
from relix.operators.host import Host

_SECONDS_BETWEEN_CHECKS = 0.1


def solved(host: Host, model: cp_model.CpModel, operator: str) -> cp_model.CpSolver | None:
    """A solver that holds a proven optimum, or None if there is provably no solution."""
    solver = cp_model.CpSolver()
    solver.parameters.absolute_gap_limit = 0
    solver.parameters.catch_sigint_signal = False
    # One worker takes the same path each time.
    solver.parameters.num_workers = 1
    solver.parameters.linearization_level = 2
    # Python sees Ctrl-C only in a thread that is not inside the solver.
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(solver.solve, model)
        try:
            while wait([running], _SECONDS_BETWEEN_CHECKS).not_done:
                host.checkpoint()
        finally:
            while not running.done():
                solver.stop_search()
                wait([running], _SECONDS_BETWEEN_CHECKS)
    status = running.result()
    if status == cp_model.INFEASIBLE:
        return None
    if status != cp_model.OPTIMAL:
        raise QueryExecutionError(f"{operator}'s solver stopped without deciding ({solver.status_name(status)})")
    return solver


def first_booleans(solution: cp_model.CpSolver, count: int) -> Array:
    """The values of the variables that were made first."""
    return np.array(list(solution.response_proto.solution)[:count], bool)
