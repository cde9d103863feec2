"""The graph operators on random graphs, each against a peer that reads the same Parquet file."""

import tempfile
from pathlib import Path

import duckdb
import networkx as nx
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import relix
from tests.bench.timing import best_of, print_table, verdict

RECURSIVE_CTE = """
WITH RECURSIVE edges AS (SELECT a, b FROM read_parquet($path)),
reach AS (SELECT a, b FROM edges UNION SELECT reach.a, edges.b FROM reach JOIN edges ON reach.b = edges.a)
SELECT a, b FROM reach
"""


def random_edges(path, nodes, edges):
    rng = np.random.default_rng(5)
    a, b = np.divmod(rng.choice(nodes * nodes, edges, replace=False), nodes)
    pq.write_table(pa.table({"a": a, "b": b, "w": rng.integers(1, 100, edges)}), path)


def ours(path, query, runs):
    with relix.open(base_dir=path.parent) as db:
        db.define(f'source E from parquet("{path.name}");')
        return best_of(runs, lambda: db.relation(query).to_arrow())


def rows_of(table):
    return zip(*(column.to_pylist() for column in table.columns), strict=True)


def closure(path, runs, nodes=3000, edges=6000):
    random_edges(path, nodes, edges)
    seconds, found = ours(path, "CLOSURE a, b (E)", runs)
    with duckdb.connect() as peer:
        theirs, expected = best_of(runs, lambda: peer.sql(RECURSIVE_CTE, params={"path": str(path)}).to_arrow_table())
    pairs = [np.sort(each["a"].to_numpy() * nodes + each["b"].to_numpy()) for each in (found, expected)]
    assert np.array_equal(*pairs)
    return f"CLOSURE, {nodes:,} nodes and {edges:,} edges", "DuckDB's recursive CTE", seconds, theirs, 3


def cluster(path, runs, nodes=1_000_000, edges=1_000_000):
    random_edges(path, nodes, edges)
    seconds, found = ours(path, "CLUSTER a, b AS label (E)", runs)
    table = pq.read_table(path, columns=["a", "b"])
    theirs, components = best_of(runs, lambda: list(nx.connected_components(nx.Graph(list(rows_of(table))))))
    numbered = enumerate(sorted(map(sorted, components)), 1)
    assert list(rows_of(found)) == [(node, label) for label, members in numbered for node in members]
    return f"CLUSTER, {edges:,} edges", "networkx", seconds, theirs, 5


def trace(path, runs, nodes=200_000, edges=1_000_000):
    random_edges(path, nodes, edges)
    table = pq.read_table(path)
    start = table["a"][0].as_py()
    seconds, found = ours(path, f"σ a = {start} (TRACE a, b VIA w MINIMIZE AS route (E))", runs)

    def dijkstra():
        graph = nx.DiGraph()
        graph.add_weighted_edges_from(rows_of(table))
        return graph, nx.single_source_dijkstra(graph, start)[0]

    theirs, (graph, distances) = best_of(runs, dijkstra)
    rows = [row for row in rows_of(found) if row[1] != start]
    assert {b: w for _, b, w, _ in rows} | {start: 0} == distances
    assert all((route[0], route[-1], nx.path_weight(graph, route, "weight")) == (a, b, w) for a, b, w, route in rows)
    return f"TRACE from one node, {edges:,} edges", "networkx's Dijkstra", seconds, theirs, 5


def main(runs=3):
    def rows(folder):
        for measure in (closure, cluster, trace):
            work, peer, seconds, theirs, target = measure(Path(folder, "edges.parquet"), runs)
            gain = theirs / seconds
            yield work, f"{seconds:.2f}", peer, f"{theirs:.2f}", f"{gain:.1f}×", f"{target}×", verdict(gain >= target)

    with tempfile.TemporaryDirectory() as folder:
        print_table("Graphs", ["Work", "Relix, s", "Peer", "Peer, s", "Faster by", "Target", ""], rows(folder))
