"""CLOSURE and RCLOSURE."""

from __future__ import annotations

import numpy as np
from scipy.sparse.csgraph import connected_components

from relix.algebra.operators.in_engine import Closure
from relix.lowering.relations.aggregation.grouping import unnamed_heading
from relix.lowering.select_builder import SelectBuilder
from relix.operators.arrays import Array, columns_of, counts
from relix.operators.graphs.hops import Walks, shortest_walks
from relix.operators.graphs.network import Network, adjacency
from relix.operators.host import Host
from relix.operators.numbered_rows import equi_join
from relix.planning.plan.nodes import PlanNode


def closure(host: Host, plan_node: PlanNode) -> SelectBuilder:
    assert isinstance(plan_node.node, Closure)
    network, reflexive = Network(host, plan_node), plan_node.node.reflexive
    bound = network.goals if network.starts is None else network.starts
    if bound is None:
        return _all_pairs(host, network, reflexive).but(heading=plan_node.heading)
    walks = shortest_walks(host, network.graph(), network.size, network.starts, network.goals)
    return host.from_arrow(plan_node.heading, columns_of(*map(network.values_of, _pairs(walks, bound, reflexive))))


def _pairs(walks: Walks, nodes: Array, reflexive: bool) -> tuple[Array, Array]:
    if not reflexive:
        return walks.sources, walks.targets
    apart = walks.sources != walks.targets
    return np.r_[walks.sources[apart], nodes], np.r_[walks.targets[apart], nodes]


def _all_pairs(host: Host, network: Network, reflexive: bool) -> SelectBuilder:
    """The nodes of a strong component all reach the same nodes, so only components are searched. SQL expands them."""
    count, component = connected_components(network.graph(), connection="strong")
    condensed = adjacency(component[network.tails], component[network.heads], count)
    sources, targets = _pairs(shortest_walks(host, condensed, count, None, None), np.arange(count), reflexive)
    sizes = np.bincount(component)
    host.check_rows(int(sizes[sources] @ sizes[targets]))

    members = columns_of(counts(component), network.values_of(np.arange(network.size)))
    builder = host.from_arrow(unnamed_heading(2), columns_of(counts(sources), counts(targets)))
    for end in range(2):
        builder = equi_join(host.context, builder, end, host.from_arrow(unnamed_heading(2), members), 0)
    return builder.but(values=(builder.values[-3], builder.values[-1]))
