"""PATH."""

from __future__ import annotations

import numpy as np

from relix.algebra.operators.in_engine import Path
from relix.lowering.select_builder import SelectBuilder
from relix.operators.arrays import columns_of, counts
from relix.operators.graphs.hops import shortest_walks
from relix.operators.graphs.network import Network
from relix.operators.host import Host
from relix.planning.plan.nodes import PlanNode


def path(host: Host, plan_node: PlanNode) -> SelectBuilder:
    assert isinstance(plan_node.node, Path)
    network = Network(host, plan_node)
    sources, targets, hops = shortest_walks(
        host, network.graph(), plan_node.node.max_hops, network.starts, network.goals
    )
    kept = np.flatnonzero(hops >= plan_node.node.min_hops)
    if host.ordered:
        kept = kept[np.argsort(sources[kept].astype(np.int64) * network.size + targets[kept])]
    columns = columns_of(network.values_of(sources[kept]), network.values_of(targets[kept]), counts(hops[kept]))
    return host.from_arrow(plan_node.heading, columns, ordered=host.ordered)
