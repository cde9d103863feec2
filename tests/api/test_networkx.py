"""networkx graphs in and out."""

import sys
from decimal import Decimal

import networkx as nx
import numpy as np
import pytest

import relix


def test_a_graph_comes_in_as_its_edges(db):
    graph = nx.les_miserables_graph()
    edges = db.table("G", graph)
    assert (list(edges.schema().names), edges.count()) == (["source", "target", "weight"], graph.number_of_edges())
    routes = edges.trace("source", "target", "weight", "minimize", "route", undirected=True).select(
        "source = 'Valjean'"
    )
    found = {row["target"]: row["weight"] for row in routes.select("source = 'Valjean'").to_list()}
    assert found | {"Valjean": 0} == nx.single_source_dijkstra_path_length(graph, "Valjean")
    assert nx.utils.graphs_equal(edges.to_networkx("source", "target", nx.Graph), graph)


def test_parallel_edges_and_missing_attributes(db):
    graph = nx.MultiDiGraph([(1, 2, {"w": np.float64(0.5)}), (1, 2, {"key": "x"}), (2, 2, {})])
    graph.add_node(9)
    edges = db.table("G", graph)
    assert edges.to_list() == [(1, 2, 0.5, None), (1, 2, None, "x"), (2, 2, None, None)]
    back = edges.to_networkx("source", "target")
    assert type(back) is nx.MultiDiGraph
    assert [data for *_, data in back.edges(1, data=True)] == [{"w": 0.5, "key": None}, {"w": None, "key": "x"}]
    with pytest.raises(relix.QueryExecutionError, match="two rows that differ join 1 and 2"):
        edges.to_networkx("source", "target", nx.DiGraph)


@pytest.mark.parametrize("graph", [nx.grid_2d_graph(3, 3), nx.Graph([(1, "a"), ("a", "1")]), nx.Graph()])
def test_nodes_of_any_kind_come_back(db, graph):
    assert nx.utils.graphs_equal(db.table("G", graph).to_networkx("source", "target", nx.Graph), graph)


def test_a_relation_goes_out_directed(db):
    flights = db.table("F", {"fare": [Decimal("1.5"), None, 2], "From": ["a", "b", None], "to": ["b", "a", "c"]})
    graph = flights.to_networkx("from", "to")
    assert type(graph) is nx.DiGraph
    assert list(graph.edges(data=True)) == [("a", "b", {"fare": Decimal("1.5")}), ("b", "a", {"fare": None})]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda db, t: t.to_networkx("origin", "dets"), "dets"),
        (lambda db, t: t.to_networkx("origin", "ORIGIN"), "two different columns"),
        (lambda db, t: t.to_networkx("origin", "dest", "Graph"), "create_using is a class"),
        (lambda db, t: db.table("G", nx.Graph([(1, 2, {"source": "survey"})])), "attribute called 'source'"),
    ],
)
def test_errors(db, call, message):
    with pytest.raises(relix.RelixError, match=message):
        call(db, db.table("T", {"origin": [1], "dest": [2]}))


def test_without_networkx_one_line_says_what_to_install(db, monkeypatch):
    monkeypatch.setitem(sys.modules, "networkx", None)
    with pytest.raises(relix.RelixError, match=r"to_networkx needs networkx: pip install networkx$"):
        db.table("T", {"a": [1], "b": [2]}).to_networkx("a", "b")
