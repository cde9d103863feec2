"""A result as a networkx graph."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from typing import Any

from relix.errors import AnalysisError, QueryExecutionError


def build_graph(
    networkx: Any, names: Sequence[str], rows: Iterable[Sequence[Any]], ends: tuple[int, int], graph_class: type | None
) -> Any:
    """A graph with an edge for each row that has both `ends`, which are positions. No row may replace another."""
    if graph_class is not None and not (isinstance(graph_class, type) and issubclass(graph_class, networkx.Graph)):
        raise AnalysisError(f"create_using is a class of graph, such as networkx.Graph, not {graph_class!r}")
    others = [(at, name) for at, name in enumerate(names) if at not in ends]
    edges = [
        (_node(row[ends[0]]), _node(row[ends[1]]), {name: row[at] for at, name in others})
        for row in rows
        if row[ends[0]] is not None and row[ends[1]] is not None
    ]
    graph = networkx.from_edgelist(edges, graph_class or networkx.DiGraph)
    if graph.number_of_edges() == len(edges):
        return graph
    if graph_class is None:
        return networkx.from_edgelist(edges, networkx.MultiDiGraph)
    for a, b, attributes in edges:
        if graph[a][b] != attributes:
            raise QueryExecutionError(
                f"two rows that differ join {a!r} and {b!r}, and a {graph_class.__name__} holds one edge for them. "
                "Aggregate them first, or use a MultiGraph or a MultiDiGraph"
            )
    return graph


def _node(value: Any) -> Hashable:
    """A node must be hashable, so an array becomes a tuple, and a struct a tuple of its values."""
    if isinstance(value, list | dict):
        return tuple(map(_node, value.values() if isinstance(value, dict) else value))
    node: Hashable = value
    return node
