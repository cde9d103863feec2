"""The solvers of integer programs. CP-SAT goes first; a hard one whose numbers are small goes to HiGHS."""

from __future__ import annotations

import math
import os
import pickle
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np

from relix.errors import QueryExecutionError
from relix.operators.arrays import Array
from relix.operators.cp_sat import Effort, Undecided
from relix.operators.optimize.integer_model import IntegerModel
from relix.operators.optimize.problem import Problem, Subset
from relix_federation.core.process.stopping import current_stop, on_stop

# About what it costs to start HiGHS, in CP-SAT's deterministic seconds.
_FIRST_EFFORT = 0.25
# HiGHS works in doubles, to a tolerance of 1e-6. Up to these, sums that differ by 1 are told apart.
_LARGEST_WEIGHT, _LARGEST_GAIN = 10**5, 10**7
_OPTIMAL, _INFEASIBLE = 0, 2


class IntegerSolver(ExitStack):
    """A context manager, since HiGHS runs in a process of its own. That starts on first use."""

    _worker: subprocess.Popen[bytes] | None = None

    def maximize(self, problem: Problem, gains: Array, offset: int, gap: float, hint: Array | None) -> Subset | None:
        """As `IntegerModel.maximize`."""
        is_small = problem.heaviest.max() <= _LARGEST_WEIGHT and np.abs(gains).max(initial=0) <= _LARGEST_GAIN
        if is_small and not problem.is_knapsack:
            with suppress(Undecided):
                return IntegerModel(problem).maximize(gains, offset, gap, hint, Effort(_FIRST_EFFORT))
            with suppress(Undecided):
                return self._maximize_in_doubles(problem, gains, offset, gap)
        return IntegerModel(problem).maximize(gains, offset, gap, hint)

    def _maximize_in_doubles(self, problem: Problem, gains: Array, offset: int, gap: float) -> Subset | None:
        """Raises Undecided unless HiGHS's answer passes an exact check."""
        matrix, lows, highs = problem.in_doubles(scaled=False)
        matrix.resize(len(lows), problem.size + 1)  # for a variable that is always 1, whose gain is the offset
        status, values, bound = self._ask(
            c=-np.r_[gains, offset].astype(float),
            integrality=1,
            bounds=(np.r_[np.zeros(problem.size), 1], 1),
            constraints=(matrix, lows, highs),
            options={"mip_rel_gap": gap},
        )
        if status == _INFEASIBLE:
            return None
        if status != _OPTIMAL or not problem.admits(x := values[:-1] > 0.5):
            raise Undecided
        gain = gains[x].sum() + offset
        ceiling = max(gain, math.floor(1e-3 - bound))
        if ceiling - gain > gap * abs(gain):
            raise Undecided
        return Subset(x, ceiling)

    def _ask(self, **request: object) -> tuple[int, Array, float]:
        if self._worker is None:
            command = [sys.executable, "-P", str(Path(__file__).with_name("highs_worker.py"))]
            self._worker = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
            )
            self.enter_context(
                suppress(BrokenPipeError if os.name == "posix" else OSError)
            )  # closing its input may flush half a request
            self.enter_context(self._worker)
            self.callback(self._worker.kill)
        worker = self._worker
        assert worker.stdin and worker.stdout
        try:
            with on_stop(worker.kill):
                pickle.dump(request, worker.stdin)
                worker.stdin.flush()
                answer: tuple[int, Array, float] = pickle.load(worker.stdout)
        except (EOFError, OSError, pickle.UnpicklingError) as error:
            current_stop().check()
            raise QueryExecutionError(
                f"OPTIMIZE's solver ended without deciding (exit code {worker.wait()})"
            ) from error
        return answer
