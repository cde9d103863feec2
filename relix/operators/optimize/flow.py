"""Subsets as flows. Rows that only count, and whose groups form two nested families, are the arcs of a network.

So are an assignment, and a roster with `FOR EACH shift` on one side and `FOR EACH nurse, day` within `FOR EACH nurse`
on the other. OR-Tools finds the cheapest flow in integers, and node potentials prove it.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from ortools.graph.python.min_cost_flow import SimpleMinCostFlow

from relix.operators.arrays import Array
from relix.operators.optimize.problem import Problem
from relix_federation.core.process.stopping import current_stop

_OUTSIDE = -1
_LARGEST_PATH_COST = 2**60


class Network(NamedTuple):
    """A circulation's arcs. The first are the problem's variables, in order."""

    tails: Array
    heads: Array
    lows: Array
    highs: Array
    costs: Array
    nodes: int


def network_of(problem: Problem, gains: Array) -> Network | None:
    """The network whose cheapest flows are the subsets with the greatest gain and the fewest rows, if there is one."""
    counted = problem.binding[problem.rows] & (problem.weights != 0)
    costs, count = 1 - gains * (problem.size + 1), len(problem.lows)
    if (problem.weights[counted] != 1).any() or np.abs(costs).max() * (count + 3) ** 2 > _LARGEST_PATH_COST:
        return None
    if (families := _two_families(list(np.where(counted, problem.rows, _OUTSIDE)))) is None:
        return None
    source, sink = count, count + 1
    ends = []
    arcs: list[tuple[ArrayLike, ...]] = [([sink], [source], [0], [problem.size])]
    for family, root in zip(families, (source, sink), strict=True):
        parents = np.full(problem.size, root)
        for groups in family:
            rows, members = (each[int(_OUTSIDE in groups) :] for each in np.unique(groups, return_index=True))
            way = (parents[members], rows) if root == source else (rows, parents[members])
            arcs.append((*way, problem.lows[rows], problem.highs[rows]))
            parents = np.where(groups == _OUTSIDE, parents, groups)
        ends.append(parents)
    variables = *ends, np.zeros(problem.size), np.ones(problem.size)
    tails, heads, lows, highs = (np.concatenate(each).astype(np.int64) for each in zip(variables, *arcs, strict=True))
    costs = np.r_[costs.astype(np.int64), np.zeros(len(tails) - problem.size, np.int64)]
    return Network(tails, heads, lows, highs, costs, count + 2)


def _two_families(constraints: Sequence[Array]) -> tuple[list[Array], list[Array]] | None:
    """Sorts constraints, given as each variable's row, into two laminar families, each with the coarsest first."""
    families: tuple[list[Array], list[Array]] = [], []
    used = [each for each in constraints if (each != _OUTSIDE).any()]
    for groups in sorted(used, key=lambda each: ((each == _OUTSIDE).sum(), len(np.unique(each)))):
        fitting = [family for family in families if all(_nests(groups, outer) for outer in family)]
        if not fitting:
            return None
        max(fitting, key=len).append(groups)
    return families


def _nests(inner: Array, outer: Array) -> bool:
    """Whether each inner group lies within one outer group, or outside them all."""
    inner, outer = inner[inner != _OUTSIDE], outer[inner != _OUTSIDE]
    parents = np.zeros(inner.max() + 1, outer.dtype)
    parents[inner] = outer
    return bool((parents[inner] == outer).all())


def best_flow(network: Network, size: int, earliest: bool) -> Array | None:
    """Which of the first `size` arcs a cheapest flow uses, or the cheapest that uses the `earliest`. None if none."""
    tails, heads, lows, highs, costs, nodes = network
    solver, supplies = SimpleMinCostFlow(), np.zeros(nodes, np.int64)
    arcs = solver.add_arcs_with_capacity_and_unit_cost(tails, heads, highs - lows, costs)
    np.add.at(supplies, heads, lows)
    np.subtract.at(supplies, tails, lows)
    solver.set_nodes_supplies(np.arange(nodes), supplies)
    if (status := solver.solve()) == solver.INFEASIBLE:
        return None
    assert status == solver.OPTIMAL, status
    flows = lows + solver.flows(arcs)
    potentials = _find_potentials(network, flows)
    if earliest:
        # The other cheapest flows differ by cycles of arcs that have no reduced cost.
        level = np.flatnonzero((costs + potentials[tails] == potentials[heads]) & (lows < highs))
        residual = _Residual(network, flows, level)
        for arc in level[level < size].tolist():
            residual.use_if_possible(arc)
        flows = np.array(residual.flows)
    chosen: Array = flows[:size] == 1
    return chosen


def _find_potentials(network: Network, flows: Array) -> Array:
    """Distances in the residual network, by Bellman-Ford. They exist only if the flow is a cheapest one."""
    more, less = flows < network.highs, flows > network.lows
    tails, heads = np.r_[network.tails[more], network.heads[less]], np.r_[network.heads[more], network.tails[less]]
    costs, potentials = np.r_[network.costs[more], -network.costs[less]], np.zeros(network.nodes, np.int64)
    for _ in range(network.nodes + 1):
        current_stop().check()
        through = potentials[tails] + costs
        if not (shorter := through < potentials[heads]).any():
            return potentials
        np.minimum.at(potentials, heads[shorter], through[shorter])
    raise AssertionError("the flow is not a cheapest one")


class _Residual:
    """The residual network of some arcs. A move is an arc's number to add to its flow, or `~number` to take from it."""

    def __init__(self, network: Network, flows: Array, arcs: Array) -> None:
        self.flows = flows.tolist()
        self._tails, self._heads, self._lows, self._highs = (each.tolist() for each in network[:4])
        # The moves that leave each node, and those that reach it, each with the node at its other end.
        self._moves = [[dict[int, int]() for _ in range(network.nodes)] for _ in range(2)]
        # No cycle joins two parts. Sending flow round a cycle does not change that.
        self._parts, self._last_part = [0] * network.nodes, 0
        for arc in arcs.tolist():
            self._update(arc)

    def use_if_possible(self, arc: int) -> None:
        """Fixes an arc's flow: at 1 if the arcs that are not yet fixed can make way."""
        self._lows[arc] = self._highs[arc] = self.flows[arc]
        self._update(arc)
        head, tail = self._heads[arc], self._tails[arc]
        if not self.flows[arc] and self._parts[head] == self._parts[tail] and (path := self._find_path(head, tail)):
            self.flows[arc] = 1
            for move in path:
                self.flows[max(move, ~move)] += 1 if move >= 0 else -1
                self._update(max(move, ~move))

    def _update(self, arc: int) -> None:
        (leaving, reaching), tail, head, flow = self._moves, self._tails[arc], self._heads[arc], self.flows[arc]
        for move, a, b, is_open in (
            (arc, tail, head, flow < self._highs[arc]),
            (~arc, head, tail, flow > self._lows[arc]),
        ):
            if is_open:
                leaving[a][move], reaching[b][move] = b, a
            elif move in leaving[a]:
                del leaving[a][move], reaching[b][move]

    def _find_path(self, start: int, goal: int) -> list[int] | None:
        """Searches from both ends. If one side runs out, what it has seen becomes a part of its own."""
        current_stop().check()
        parts, part = self._parts, self._parts[start]
        seen: list[dict[int, tuple[int, int] | None]] = [{start: None}, {goal: None}]
        queues, done, work = [[start], [goal]], [0, 0], [0, 0]
        while True:
            for side in range(2):
                if done[side] == len(queues[side]):
                    self._last_part += 1
                    for node in queues[side]:
                        parts[node] = self._last_part
                    return None
            forward, backward = (work[s] + len(self._moves[s][queues[s][done[s]]]) for s in range(2))
            side = int(backward < forward)
            node, mine, theirs = queues[side][done[side]], seen[side], seen[1 - side]
            done[side], work[side] = done[side] + 1, min(forward, backward)
            for move, other in self._moves[side][node].items():
                if other not in mine and parts[other] == part:
                    mine[other] = move, node
                    if other in theirs:
                        return [*_moves_back(mine, other), *_moves_back(theirs, other)]
                    queues[side].append(other)


def _moves_back(seen: dict[int, tuple[int, int] | None], node: int) -> list[int]:
    moves = []
    while step := seen[node]:
        move, node = step
        moves.append(move)
    return moves
