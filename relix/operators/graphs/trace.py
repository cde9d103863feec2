"""TRACE."""

from __future__ import annotations

import numpy as np
import pyarrow as pa
from sqlglot import exp

from relix.algebra.operators.in_engine import Trace
from relix.errors import QueryExecutionError
from relix.lowering.scalars.mixed import convert, narrow_to_kind
from relix.lowering.select_builder import SelectBuilder
from relix.operators.arrays import Array, Column, columns_of, concatenate, counts, decimals, doubles, scale_of
from relix.operators.graphs.cycles import cycle_text, drop_tree_components, find_negative_cycle
from relix.operators.graphs.network import Network
from relix.operators.graphs.routes import RouteSearch, lightest_edges
from relix.operators.host import Host
from relix.planning.plan.nodes import PlanNode
from relix_dialects import portable as sql
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, type_of
from relix_dialects.types import ListOf, Plain, exact

_MANTISSA_BITS = 53


def trace(host: Host, plan_node: PlanNode) -> SelectBuilder:
    node = plan_node.node
    assert isinstance(node, Trace)
    network = Network(host, plan_node, lambda builder: _weight(builder.named(node.weight)))
    weights = (_DoubleWeights if network.weight_type is Plain.FLOAT else _DecimalWeights)(
        network, f"the sum of '{node.weight}'"
    )
    sign = -1 if node.maximize else 1
    edges = lightest_edges(network.tails, network.heads, sign * weights.values, network.size)
    # In the whole graph, so that the outcome does not depend on which σ reaches the search.
    if (edges.weights < 0).any() and (
        cycle := find_negative_cycle(drop_tree_components(edges), weights.to_integers, host.checkpoint)
    ):
        raise _cycle_error(node, cycle_text(cycle, network.names_of))
    found = RouteSearch(host, weights.to_integers).routes(edges, network.starts, network.goals)

    nodes = concatenate([each.nodes.ravel() for each in found])
    offsets = np.r_[0, np.cumsum(concatenate([np.full(len(each.nodes), each.nodes.shape[1]) for each in found]))]
    routes = pa.ListArray.from_arrays(counts(offsets)[0].cast(pa.int32()), network.values_of(nodes)[0])
    columns = columns_of(
        network.values_of(nodes[offsets[:-1]]),
        network.values_of(nodes[offsets[1:] - 1]),
        weights.column(sign * concatenate([each.totals for each in found])),
        (routes, ListOf(network.node_type)),
    )
    return host.from_arrow(plan_node.heading, columns)


def _cycle_error(node: Trace, cycle: str) -> QueryExecutionError:
    best, change = ("greatest", "raises") if node.maximize else ("least", "lowers")
    one_way = f"write `{node.a}, {node.b}` to use each edge one way only, or " if node.undirected else ""
    return QueryExecutionError(
        f"TRACE cannot find the {best} sum of '{node.weight}': going round the cycle {cycle} {change} it. "
        f"To break the cycle, {one_way}leave out one of its edges with a σ on the input of TRACE"
    )


def _weight(value: Expr) -> Expr:
    """An edge's weight: NULL for a value that is no number, NaN included."""
    number = narrow_to_kind(value, "number")
    if type_of(number) is not Plain.FLOAT:
        return convert(number, exact(1)) if type_of(number) is Plain.NULL else number
    is_nan = sql.binary_predicate(exp.EQ, sql.call(Op.DISPLAY, Plain.STRING, number), sql.literal("NaN"))
    return sql.case(
        Plain.FLOAT, [(sql.call(Op.IS_FINITE, Plain.BOOLEAN, number), number), (sql.negation(is_nan), number)]
    )


class _DecimalWeights:
    """Exact weights, in units of their last place."""

    def __init__(self, network: Network, what: str) -> None:
        self._scale, self._what = scale_of(network.weight_type), what
        heaviest = max(int(network.weights.max(initial=0)), -int(network.weights.min(initial=0)))
        self.values = network.weights if heaviest * network.size < 2**63 else network.weights.astype(object)

    def to_integers(self, weights: Array) -> Array:
        return weights

    def column(self, totals: Array) -> Column:
        return decimals(totals, self._scale, self._what)


class _DoubleWeights:
    """Weights in doubles: added exactly, as multiples of a power of two, and rounded once, so order cannot matter."""

    def __init__(self, network: Network, what: str) -> None:
        self.values = network.weights
        if float(np.abs(self.values).max(initial=0)) * 2 * network.size == float("inf"):
            raise QueryExecutionError(f"TRACE cannot compute {what}: a weight is infinite, or too near to it")
        self._exponent = int(np.frexp(self.values)[1].min(initial=0))

    def to_integers(self, weights: Array) -> Array:
        fractions, exponents = np.frexp(weights)
        mantissas = np.ldexp(fractions, _MANTISSA_BITS).astype(np.int64)
        units: Array = mantissas.astype(object) << (exponents - self._exponent).astype(object)
        return units

    def column(self, totals: Array) -> Column:
        return doubles(totals / 2 ** (_MANTISSA_BITS - self._exponent))
