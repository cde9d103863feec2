"""The length of the shortest walk, of one edge or more, between nodes."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from relix.operators.arrays import Array, concatenate
from relix.operators.graphs.pairs import FEW_SOURCES, Batches, PairValues, searches_backward
from relix.operators.host import Host


class Walks(NamedTuple):
    sources: Array
    targets: Array
    hops: Array


def shortest_walks(host: Host, graph: csr_array, longest: int, starts: Array | None, goals: Array | None) -> Walks:
    """The shortest walks of at most `longest` edges, between the starts and the goals. None stands for every node."""
    if searches_backward(starts, goals):
        back = shortest_walks(host, graph.T.tocsr(), longest, goals, starts)
        return Walks(back.targets, back.sources, back.hops)
    if starts is not None and len(starts) <= FEW_SOURCES:
        parts: Iterator[Walks] = (_search_from_one(graph, start, longest) for start in starts)
    else:
        parts = _search_from_many(graph, np.flatnonzero(np.diff(graph.indptr)) if starts is None else starts, longest)
    is_goal = None if goals is None else np.isin(np.arange(graph.shape[0]), goals)
    found, rows = [], 0
    for part in parts:
        found.append(part if is_goal is None else Walks(*(each[is_goal[part.targets]] for each in part)))
        rows += len(found[-1].hops)
        host.check_rows(rows)
        host.checkpoint()
    return Walks(*(concatenate([part[field] for part in found]) for field in range(3)))


def _search_from_one(graph: csr_array, source: int, longest: int) -> Walks:
    # Starting at its neighbours finds the way back to the source too.
    neighbours = graph.indices[graph.indptr[source] : graph.indptr[source + 1]]
    further = dijkstra(graph, indices=neighbours, unweighted=True, limit=longest - 1, min_only=True)
    targets = np.flatnonzero(np.isfinite(further))
    return Walks(np.full(len(targets), source), targets, further[targets].astype(np.int64) + 1)


def _search_from_many(graph: csr_array, starts: Array, longest: int) -> Iterator[Walks]:
    """Breadth first, with a row of a sparse matrix for each source."""
    size = graph.shape[0]
    batches = Batches(starts)
    for sources in batches:
        seen, reached = PairValues(np.dtype(bool)), graph[sources]
        for hops in range(1, longest + 1):
            reached.sort_indices()
            rows = np.repeat(np.arange(len(sources)), np.diff(reached.indptr))
            pairs = rows * size + reached.indices
            reached.data = new = ~seen.get(pairs)[0]
            batches.work += len(pairs)
            if not new.any():
                break
            seen.put(pairs[new], new[new])
            yield Walks(sources[rows[new]], reached.indices[new], np.full(np.count_nonzero(new), hops, np.int32))
            if hops < longest:
                reached.eliminate_zeros()
                reached = reached @ graph
