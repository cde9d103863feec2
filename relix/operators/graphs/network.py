"""An edge relation with its nodes numbered from 0, in ascending order."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.sparse import csr_array

from relix.algebra.operators.in_engine import Graph, Search
from relix.analysis.search_endpoints import Endpoints
from relix.lowering.relations.aggregation.grouping import distinct, unnamed_heading
from relix.lowering.relations.rows import add_filter, explode
from relix.lowering.scalars.comparison import equality_key
from relix.lowering.scalars.display import quote_value
from relix.lowering.scalars.mixed import to_common_type
from relix.lowering.select_builder import OrderKey, SelectBuilder, ensure_plain, number_rows
from relix.operators.arrays import Array, Column, counts, numbers_in
from relix.operators.graphs.endpoints import keep_joined, keep_listed
from relix.operators.host import Columns, Host, Stored
from relix.operators.numbered_rows import equi_join, project_values
from relix.planning.plan.nodes import PlanNode
from relix_dialects import portable as sql
from relix_dialects.operations import Op
from relix_dialects.portable import Expr
from relix_dialects.types import ListOf


def adjacency(tails: Array, heads: Array, size: int) -> csr_array:
    return csr_array((np.ones(len(tails), bool), (tails, heads)), shape=(size, size))


def node_names(host: Host, stored: Stored, nodes: Array) -> list[str]:
    """Nodes as an error shows them. `stored` has a row for each, in order, with the node first."""
    builder = stored.read()
    names = host.to_arrow(project_values(builder, [quote_value(builder.values[0])]), counted=False).arrays[0]
    return list(names.take(counts(nodes)[0]).to_pylist())


class Network:
    """A graph as arrays. Edge i runs from `tails[i]` to `heads[i]`; an undirected one is there in both directions."""

    def __init__(self, host: Host, plan_node: PlanNode, weight: Callable[[SelectBuilder], Expr] | None = None) -> None:
        node, context = plan_node.node, host.context
        assert isinstance(node, Graph)
        self._host = host

        def edges_in(builder: SelectBuilder) -> SelectBuilder:
            builder = ensure_plain(context, builder.unordered())
            ends, _ = to_common_type(context, [builder.named(node.a), builder.named(node.b)])
            builder = project_values(builder, [*ends, *([weight(builder)] if weight else [])])
            return add_filter(context, builder, lambda source: [sql.is_not_null(each) for each in source.values])

        edges = host.store(host.apply(edges_in, host.lower(plan_node.inputs[0])))
        self._nodes = host.store(self._number_nodes(edges.read()), counted=False)
        self.size = self._nodes.rows
        nodes = self._nodes.read()
        values = host.to_arrow(project_values(nodes, nodes.values[:1]), counted=False)
        self._values, self.node_type = values.arrays[0], values.types[0]

        both = equi_join(context, equi_join(context, edges.read(), 0, self._nodes.read(), 0), 1, self._nodes.read(), 0)
        found = host.to_arrow(project_values(both, [both.values[-3], both.values[-1], *both.values[2:-4]]))
        host.drop(edges)
        self.tails, self.heads = (numbers_in(each) - 1 for each in found.arrays[:2])
        self.weights, self.weight_type = numbers_in(found.arrays[-1]), found.types[-1]
        if isinstance(node, Search) and node.undirected:
            self.tails, self.heads = np.r_[self.tails, self.heads], np.r_[self.heads, self.tails]
            self.weights = np.tile(self.weights, 2)
        self.starts = self._endpoints(plan_node.start, host.keys.get(0))
        self.goals = self._endpoints(plan_node.goal, host.keys.get(1))

    def _number_nodes(self, edges: SelectBuilder) -> SelectBuilder:
        context, ends = self._host.context, edges.values[:2]
        builder, found, _ = explode(
            context, project_values(edges, ()), [sql.call(Op.ARRAY, ListOf(sql.type_of(ends[0])), *ends)]
        )
        builder = ensure_plain(context, distinct(context, project_values(builder, found)))
        builder, number = number_rows(
            context, builder.but(order=(OrderKey(equality_key(builder.values[0])),)), from_one=True
        )
        assert number is not None
        return project_values(builder, [builder.values[0], number])

    def _endpoints(self, constants: Endpoints, keys: Columns | None) -> Array | None:
        """The nodes that the σ or the join above allows an end, or None for all."""
        host, context = self._host, self._host.context
        if constants:
            builder = host.apply(lambda nodes: keep_listed(context, nodes, constants), self._nodes.read())
        elif keys:
            listed = host.from_arrow(unnamed_heading(1), keys)
            builder = host.apply(partial(keep_joined, context), self._nodes.read().unordered(), listed)
        else:
            return None
        return np.sort(numbers_in(host.to_arrow(project_values(builder, builder.values[1:2])).arrays[0]) - 1)

    def graph(self) -> csr_array:
        return adjacency(self.tails, self.heads, self.size)

    def names_of(self, nodes: Array) -> list[str]:
        return node_names(self._host, self._nodes, nodes)

    def values_of(self, nodes: Array) -> Column:
        return self._values.take(counts(nodes)[0]), self.node_type
