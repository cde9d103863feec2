"""One group's problem, in integers of any size."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from relix.operators.arrays import Array


class Problem(NamedTuple):
    """`lows ≤ matrix @ x ≤ highs`, where each x is from 0 to 1."""

    matrix: Array
    lows: Array
    highs: Array

    @property
    def size(self) -> int:
        return int(self.matrix.shape[1])

    @property
    def is_infeasible(self) -> bool:
        """Whether, after `tighten`, some constraint cannot be met even by itself."""
        return bool((self.lows > self.highs).any())

    def tighten(self) -> Problem:
        """Clamps each bound to the range of its sum."""
        least, most = np.minimum(self.matrix, 0).sum(axis=1), np.maximum(self.matrix, 0).sum(axis=1)
        return Problem(self.matrix, np.maximum(self.lows, least), np.minimum(self.highs, most))

    def fix_objective(self, weights: Array, x: Array) -> Problem:
        """Adds a constraint that keeps `weights @ x` at its value for this x, which must be its maximum."""
        value, most = np.array([[weights[x].sum()], [np.maximum(weights, 0).sum()]], object)
        return Problem(np.vstack([self.matrix, weights]), np.r_[self.lows, value], np.r_[self.highs, most])

    def restrict(self, free: Array, x: Array) -> Problem:
        """Restricts the problem to the `free` variables, with the others as they are in this x."""
        spent = self.matrix[:, x & ~free].sum(axis=1)
        return Problem(self.matrix[:, free], self.lows - spent, self.highs - spent).tighten()
