"""Cycle detection, to show a cycle in an error."""

from __future__ import annotations

import itertools
from collections.abc import Callable

import numpy as np
from scipy.sparse.csgraph import connected_components

from relix.operators.arrays import Array, ranges
from relix.operators.graphs.network import adjacency
from relix.operators.graphs.routes import Edges, first_lightest

_MOST_NODES_SHOWN = 20


def _on_cycles(tails: Array, heads: Array, size: int) -> Array:
    _, component = connected_components(adjacency(tails, heads, size), connection="strong")
    found: Array = component[tails] == component[heads]
    return found


def find_cycle(tails: Array, heads: Array, size: int) -> list[int]:
    """The nodes of a cycle, from its smallest round to that again; none if there is no cycle."""
    kept = _on_cycles(tails, heads, size)
    if not kept.any():
        return []
    following = np.full(size, size)
    np.minimum.at(following, tails[kept], heads[kept])
    places: dict[int, int] = {}
    node = int(tails[kept].min())
    while node not in places:
        places[node], node = len(places), int(following[node])
    cycle = list(places)[places[node] :]
    first = cycle.index(min(cycle))
    return cycle[first:] + cycle[: first + 1]


def drop_tree_components(edges: Edges) -> Edges:
    """The edges, loops aside, of the components that are no trees when direction is ignored."""
    edges = edges.where(edges.tails != edges.heads)
    count, component = connected_components(adjacency(edges.tails, edges.heads, edges.size), directed=False)
    links = np.unique(np.minimum(edges.tails, edges.heads) * edges.size + np.maximum(edges.tails, edges.heads))
    is_tree = np.bincount(component[links // edges.size], minlength=count) < np.bincount(component)
    return edges.where(~is_tree[component[edges.tails]])


def find_negative_cycle(
    edges: Edges, to_integers: Callable[[Array], Array], checkpoint: Callable[[], None]
) -> list[int]:
    """A cycle whose weights add up to less than 0, if any, by Bellman-Ford from all nodes at once.

    `to_integers` turns weights into integers. Any cycle among the edges that last lowered each node is negative.
    """
    edges = edges.where(_on_cycles(edges.tails, edges.heads, edges.size))
    offsets, weights = edges.offsets(), to_integers(edges.weights)
    distance, previous = np.zeros(edges.size, weights.dtype), np.full(edges.size, -1)
    lowered = np.unique(edges.tails[edges.weights < 0])
    for rounds in itertools.count(1):
        checkpoint()
        edge = ranges(offsets[lowered], offsets[lowered + 1] - offsets[lowered])
        edge = edge[np.argsort(edges.heads[edge], kind="stable")]
        sums = distance[edges.tails[edge]] + weights[edge]
        better = sums < distance[edges.heads[edge]]
        if not better.any():
            break
        won = np.flatnonzero(better)[first_lightest(edges.heads[edge[better]], sums[better])]
        lowered = edges.heads[edge[won]]
        distance[lowered], previous[lowered] = sums[won], edges.tails[edge[won]]
        if rounds.bit_count() == 1 or rounds >= edges.size:
            reached = np.flatnonzero(previous >= 0)
            if cycle := find_cycle(previous[reached], reached, edges.size):
                return cycle
    return []


def cycle_text(cycle: list[int], names_of: Callable[[Array], list[str]]) -> str:
    """`a → b → a`, without the middle of a long one."""
    if len(cycle) <= _MOST_NODES_SHOWN:
        return " → ".join(names_of(np.array(cycle)))
    *names, last = names_of(np.array([*cycle[: _MOST_NODES_SHOWN - 1], cycle[-1]]))
    return " → ".join([*names, f"({len(cycle) - _MOST_NODES_SHOWN:,} more)", last])
