"""CLUSTER."""

from __future__ import annotations

import numpy as np
from scipy.sparse.csgraph import connected_components

from relix.lowering.select_builder import SelectBuilder
from relix.operators.arrays import columns_of, counts
from relix.operators.graphs.network import Network
from relix.operators.host import Host
from relix.planning.plan.nodes import PlanNode


def cluster(host: Host, plan_node: PlanNode) -> SelectBuilder:
    network = Network(host, plan_node)
    _, component = connected_components(network.graph(), directed=False)
    _, smallest = np.unique(component, return_index=True)
    labels = np.argsort(np.argsort(smallest))[component] + 1
    nodes = np.argsort(labels, kind="stable")
    return host.from_arrow(plan_node.heading, columns_of(network.values_of(nodes), counts(labels[nodes])), ordered=True)
