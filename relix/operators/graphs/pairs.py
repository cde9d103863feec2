"""Data structures for a search from many nodes at once.

A pair of nodes is one integer: source × the number of nodes + target.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from relix.operators.arrays import Array, run_starts

_FIRST_BATCH = 64
_PAIRS_IN_A_BATCH = 2_000_000
# Up to so many sources are searched from one at a time, by scipy, which costs a pass over the whole graph for each.
FEW_SOURCES = 32


def searches_backward(starts: Array | None, goals: Array | None) -> bool:
    """Whether the goals are fewer than the starts. None stands for every node."""
    return goals is not None and (starts is None or len(goals) < len(starts))


class PairValues:
    """A map from pairs to numbers, kept as sorted runs of halving length, so that adding a few pairs costs little."""

    def __init__(self, dtype: np.dtype[np.generic]) -> None:
        self._dtype = dtype
        self._runs: list[tuple[Array, Array]] = []

    def put(self, pairs: Array, values: Array) -> None:
        """`pairs` must ascend."""
        while self._runs and len(self._runs[-1][0]) <= 2 * len(pairs):
            older = self._runs.pop()
            pairs, values = np.concatenate([pairs, older[0]]), np.concatenate([values, older[1]])
            order = np.argsort(pairs, kind="stable")
            newest = order[run_starts(pairs[order])]
            pairs, values = pairs[newest], values[newest]
        if len(pairs):
            self._runs.append((pairs, values))

    def get(self, pairs: Array) -> tuple[Array, Array]:
        """Whether each pair is here, and its value if so."""
        known, values = np.zeros(len(pairs), bool), np.zeros(len(pairs), self._dtype)
        for run_pairs, run_values in self._runs:
            at = np.minimum(np.searchsorted(run_pairs, pairs), len(run_pairs) - 1)
            found = run_pairs[at] == pairs
            known |= found
            values[found] = run_values[at[found]]
        return known, values


class Batches:
    """Sources in batches, sized to keep memory level. The search adds the pairs that it looks at to `work`."""

    def __init__(self, sources: Array) -> None:
        self._sources = sources
        self.work = 0

    def __iter__(self) -> Iterator[Array]:
        rest, size = self._sources, _FIRST_BATCH
        while len(rest):
            self.work = 1
            yield rest[:size]
            rest, size = rest[size:], min(4 * size, 1 + size * _PAIRS_IN_A_BATCH // self.work)
