"""Integer programs, solved on a core: the variables that the LP relaxation is least sure of.

The rest keep their rounded values. The core grows until reduced costs prove them right.
"""

from __future__ import annotations

from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from relix.operators.arrays import Array
from relix.operators.cp_sat import Effort
from relix.operators.optimize.integer_model import IntegerModel
from relix.operators.optimize.integer_solver import IntegerSolver
from relix.operators.optimize.problem import Subset
from relix.operators.optimize.relaxation import Relaxation
from relix_federation.core.process.stopping import current_stop

_FIRST_CORE, _GROWTH = 64, 4
_EFFORT_OF_A_RELAXATION, _EFFORT_OF_A_VARIABLE = 2e-3, 1e-5
_EFFORT_OF_A_MODEL_VARIABLE = 5e-5  # building and presolving, which CP-SAT counts as nearly free


def maximize(
    solver: IntegerSolver, guess: Relaxation, known: Array | None = None, gap: Fraction = Fraction(0)
) -> Subset | None:
    """A subset whose gain is the greatest, or proven within a relative `gap` of that. `known` is any subset."""
    problem, gains = guess.problem, guess.gains
    if guess.refutation:
        return None
    ceiling, free, x = guess.bound // guess.unit, np.ones(problem.size, bool), guess.x > 0.5
    found = [each for each in (known, x) if each is not None and problem.admits(each)]
    best = max(found, key=lambda each: gains[each].sum(), default=None)
    cores, core, core_ceiling = _Cores(guess), ~free, ceiling
    for size in _sizes():
        if best is not None:
            gain, narrowed = gains[best].sum(), guess.narrow(gains[best].sum())
            assert narrowed is not None
            free = np.isin(np.arange(problem.size), narrowed.columns)
            if not (free & ~core).any():
                ceiling = min(ceiling, core_ceiling if core.any() else gain)
            if ceiling - gain <= gap * abs(gain) or not (free & ~core).any():
                return Subset(best, ceiling)
            x = np.where(free, x, best)
        elif core.all():
            break
        core = cores.of_size(size, free, x)
        if part := problem.propagate(core, x):
            hint = best[part.columns] if best is not None and (best == x)[~core].all() else None
            if solved := solver.maximize(part.problem, gains[part.columns], gains[part.fixed].sum(), float(gap), hint):
                candidate, core_ceiling = part.complete(solved.x), solved.ceiling
                if best is None or gains[candidate].sum() >= gains[best].sum():
                    best = candidate
    return None


def find_any(guess: Relaxation, effort: Effort | None, least_gain: int | None = None) -> Array | None:
    """Some subset near the relaxation's solution, or None. If the rows imply a `least_gain`, it prunes the search."""
    problem, x, free = guess.problem, guess.x > 0.5, np.ones(guess.problem.size, bool)
    if effort:
        effort.spend(_EFFORT_OF_A_RELAXATION + _EFFORT_OF_A_VARIABLE * problem.size)
    if guess.refutation:
        return None
    if problem.admits(x):
        return x
    if least_gain is not None:
        if (narrowed := guess.narrow(least_gain)) is None:
            return None
        free = np.isin(np.arange(problem.size), narrowed.columns)
        x = np.where(free, x, narrowed.fixed)
    cores = _Cores(guess)
    for size in _sizes():
        core = cores.of_size(size, free, x)
        if part := problem.propagate(core, x):
            if effort:
                effort.spend(_EFFORT_OF_A_MODEL_VARIABLE * part.problem.size)
            guide = None if least_gain is None else guess.gains[part.columns]
            if (found := IntegerModel(part.problem).find_any(guide, effort=effort)) is not None:
                return part.complete(found)
        if not (free & ~core).any():
            break
    return None


def _sizes() -> Iterator[int]:
    size = _FIRST_CORE
    while True:
        current_stop().check()
        yield size
        size *= _GROWTH


class _Cores:
    def __init__(self, guess: Relaxation) -> None:
        self._problem, self._fractional = guess.problem, guess.fractional
        # Margins that differ only by rounding count as equal, and equals are shuffled: neighbours are too much alike.
        margins = np.abs(guess.margins) * 2**30 // (guess.unit * np.abs(guess.gains).max(initial=1))
        shuffled = np.random.default_rng(0).permutation(self._problem.size)
        self._by_certainty = shuffled[np.argsort(margins[shuffled], kind="stable")]

    def of_size(self, size: int, free: Array, x: Array) -> Array:
        """The fractional variables and `size` more. One that fills a row comes with any that could take its place."""
        problem = self._problem
        holders = x & problem.packed.any(axis=0)
        others = self._by_certainty[(free & ~holders & ~self._fractional)[self._by_certainty]]
        if len(others) <= size:
            return free
        core = self._fractional.copy()
        core[others[:size]] = True
        contested = problem.reduce_rows(np.logical_or, problem.packed & core)
        found: Array = free & (core | (holders & (problem.packed & contested[problem.rows]).any(axis=0)))
        return found
