"""The lightest route between nodes; of equals, the one with the fewest edges, then with the smallest nodes.

One search defines the answer, and it adds integers only. For a few starts or goals, Dijkstra's algorithm in doubles
first throws out the edges that cannot be on a lightest route.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from relix.operators.arrays import Array, ranges, run_starts
from relix.operators.graphs.network import adjacency
from relix.operators.graphs.pairs import FEW_SOURCES, Batches, PairValues, searches_backward
from relix.operators.host import Host


class Edges(NamedTuple):
    """Weighted edges, in order of tail and then of head, with one at most for each pair."""

    tails: Array
    heads: Array
    weights: Array
    size: int

    def where(self, kept: Array) -> Edges:
        return Edges(self.tails[kept], self.heads[kept], self.weights[kept], self.size)

    def offsets(self) -> Array:
        """Where each node's edges begin, and where the last ones end."""
        found: Array = np.r_[0, np.cumsum(np.bincount(self.tails, minlength=self.size))]
        return found


class Routes(NamedTuple):
    """Routes of one length, with a row of `nodes` for each."""

    nodes: Array
    totals: Array


def lightest_edges(tails: Array, heads: Array, weights: Array, size: int) -> Edges:
    pairs = tails * size + heads
    order = np.argsort(pairs)
    firsts = run_starts(pairs[order])
    return Edges(tails[order[firsts]], heads[order[firsts]], np.minimum.reduceat(weights[order], firsts), size)


def _prune_by_distance(edges: Edges, source: int) -> Edges:
    """Keeps every edge of a lightest route from `source`, allowing for all that rounding can do."""
    weights = edges.weights.astype(np.float64)
    if (weights < 0).any():
        return edges
    distance = dijkstra(csr_array((weights, edges.heads, edges.offsets()), (edges.size,) * 2), indices=source)
    through, allowance = distance[edges.tails] + weights, 1 + 4 * (edges.size + 2) * np.finfo(np.float64).eps
    return edges.where(np.isfinite(through) & (through <= distance[edges.heads] * allowance))


def _prune_to_goals(edges: Edges, goals: Array | None) -> Edges:
    """Keeps the edges that lead on to a goal."""
    if goals is None:
        return edges
    hops = dijkstra(adjacency(edges.heads, edges.tails, edges.size), indices=goals, unweighted=True, min_only=True)
    return edges.where(np.isfinite(hops[edges.heads]))


class RouteSearch:
    """The search for lightest routes. Only a tree may have a negative cycle.

    `to_integers` turns weights into integers whose sums cannot overflow.
    """

    def __init__(self, host: Host, to_integers: Callable[[Array], Array]) -> None:
        self._host = host
        self._to_integers = to_integers
        self._rows = 0

    def routes(self, edges: Edges, starts: Array | None, goals: Array | None) -> list[Routes]:
        """A loop is a route by itself, and no part of any other."""
        loops, edges = edges.where(edges.tails == edges.heads), edges.where(edges.tails != edges.heads)
        alone = Routes(np.column_stack([loops.tails, loops.heads]), self._to_integers(loops.weights))
        return [alone, *self._search_without_loops(edges, starts, goals)]

    def _search_without_loops(self, edges: Edges, starts: Array | None, goals: Array | None) -> list[Routes]:
        if searches_backward(starts, goals):
            turned = lightest_edges(edges.heads, edges.tails, edges.weights, edges.size)
            return [Routes(each.nodes[:, ::-1], each.totals) for each in self._search_from(turned, goals, starts, True)]
        return self._search_from(edges, starts, goals, False)

    def _search_from(self, edges: Edges, sources: Array | None, goals: Array | None, backward: bool) -> list[Routes]:
        if sources is None or len(sources) > FEW_SOURCES:
            sources = np.unique(edges.tails) if sources is None else sources
            return self._search(_prune_to_goals(edges, goals), sources, goals, backward)
        found: list[Routes] = []
        for source in sources:
            near = _prune_by_distance(edges, source)
            self._host.checkpoint()
            found += self._search(_prune_to_goals(near, goals), np.array([source]), goals, backward)
        return found

    def _search(self, edges: Edges, sources: Array, goals: Array | None, backward: bool) -> list[Routes]:
        """Each pass extends by one edge the routes that the last pass kept.

        Those stay in the order that settles ties, so the first of equal candidates wins: by their nodes from the
        start on, or in a `backward` search by the node that they reached last.
        """
        offsets, weights, size = edges.offsets(), self._to_integers(edges.weights), edges.size
        found, batches = [], Batches(sources)
        for batch in batches:
            nodes, totals = batch[:, None].astype(np.int32), np.zeros(len(batch), weights.dtype)
            best, kept = PairValues(weights.dtype), []
            best.put(batch * size + batch, totals)
            while len(nodes):
                self._host.check_rounds(nodes.shape[1] - 1)
                first, degree = offsets[nodes[:, -1]], offsets[nodes[:, -1] + 1] - offsets[nodes[:, -1]]
                route, edge = np.repeat(np.arange(len(nodes)), degree), ranges(first, degree)
                pairs = nodes[route, 0].astype(np.int64) * size + edges.heads[edge]
                order = np.argsort(pairs, kind="stable")
                route, edge, pairs = route[order], edge[order], pairs[order]
                batches.work += len(pairs)

                sums = totals[route] + weights[edge]
                known, so_far = best.get(pairs)
                better = ~known | (sums < so_far)
                again = np.flatnonzero(known & better)
                returning = again[(nodes[route[again]] == edges.heads[edge[again], None]).any(axis=1)]
                better[returning] = False
                won = np.flatnonzero(better)[first_lightest(pairs[better], sums[better])]
                best.put(pairs[won], sums[won])
                self._rows += int(np.count_nonzero(~known[won]))
                self._host.check_rows(self._rows)

                won = won if backward else won[np.argsort(order[won])]
                nodes = np.column_stack([nodes[route[won]], edges.heads[edge[won]].astype(np.int32)])
                totals = sums[won]
                wanted = slice(None) if goals is None else np.isin(nodes[:, -1], goals)
                if len(totals[wanted]):
                    kept.append((pairs[won][wanted], Routes(nodes[wanted], totals[wanted])))
            for pairs, (nodes, totals) in kept:
                unbeaten = best.get(pairs)[1] == totals
                found.append(Routes(nodes[unbeaten], totals[unbeaten]))
        return found


def first_lightest(pairs: Array, sums: Array) -> Array:
    """In each run of equal pairs, the first place that has the least sum."""
    firsts = run_starts(pairs)
    least = np.repeat(np.minimum.reduceat(sums, firsts), np.diff(firsts, append=len(pairs)))
    lightest = np.flatnonzero(sums == least)
    found: Array = lightest[run_starts(pairs[lightest])]
    return found
