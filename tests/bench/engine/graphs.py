"""The graph operators on random graphs, each against a peer that reads the same Parquet file."""

import sys
import tempfile
from pathlib import Path

import duckdb
import networkx as nx
import numpy as np
import psycopg
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

import relix
from tests.bench.timing import best_of, print_table, verdict
from tests.support.servers.postgres import fresh_database, missing_postgres, running_postgres

RECURSIVE_CTE = """
WITH RECURSIVE edges AS (SELECT a, b FROM read_parquet($path)),
reach AS (SELECT a, b FROM edges UNION SELECT reach.a, edges.b FROM reach JOIN edges ON reach.b = edges.a)
SELECT a, b FROM reach
"""
EDGES_IN_POSTGRES = """
SELECT setseed(0.5);
CREATE UNLOGGED TABLE edges AS
SELECT n / 10 AS a, floor(random() * {nodes})::int AS b FROM generate_series(1, {edges}) AS n;
CREATE INDEX ON edges (a);
ANALYZE edges
"""
TWO_HOPS = """
SELECT b, min(hops) FROM (
    SELECT b, 1 AS hops FROM edges WHERE a = 7
    UNION ALL SELECT next.b, 2 FROM edges JOIN edges AS next ON next.a = edges.b WHERE edges.a = 7
) AS walks GROUP BY b ORDER BY b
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


def many_starts(path, runs, nodes=200_000, edges=1_000_000):
    random_edges(path, nodes, edges)
    starts = list(dict.fromkeys(pq.read_table(path)["a"][:100].to_pylist()))[:10]
    search = "TRACE a, b VIA w MINIMIZE AS route (E)"
    one, first = ours(path, f"σ a = {starts[0]} ({search})", runs)
    ten, found = ours(path, f"σ a ∈ {{{', '.join(map(str, starts))}}} ({search})", runs)
    a, b, w = (each.to_numpy() for each in pq.read_table(path).columns)
    distances = dijkstra(csr_array((w, (a, b)), (nodes, nodes)), indices=starts)
    apart = found.filter(pc.field("a") != pc.field("b"))
    rows = pc.index_in(apart["a"], pa.array(starts)).to_numpy()
    assert len(apart) == np.isfinite(distances).sum() - len(starts) >= len(first) - 1
    assert np.array_equal(distances[rows, apart["b"].to_numpy()], apart["w"].to_numpy())
    result = f"{ten:.2f} s, {ten / one:.1f}× the time from one ({one:.2f} s)"
    return f"TRACE from 10 starts, {edges:,} edges", result, "at most 12×", verdict(ten <= 12 * one)


def neighbours(url, runs, edges=5_000_000):
    with psycopg.connect(url, autocommit=True) as peer, relix.open() as db:
        peer.execute(EDGES_IN_POSTGRES.format(edges=edges, nodes=edges // 10))
        db.connection("pg", url)
        query = "σ a = 7 (PATH a, b HOPS 2 AS hops (pg.edges))"
        seconds, result = best_of(runs, lambda: db.relation(query).run())
        theirs, expected = best_of(runs, lambda: peer.execute(TWO_HOPS).fetchall())
    assert [(b, hops) for _, b, hops in result.rows] == expected
    moved = sum(each.rows for each in result.events if each.code == "SCAN")
    told = f"{moved:,} rows moved ({moved / edges:.4%}), in {seconds:.3f} s; written in SQL, {theirs:.3f} s"
    return f"Two hops from one node, {edges:,} edges in Postgres", told, "under 1%", verdict(moved < edges / 100)


def bounded_searches(folder, runs):
    yield many_starts(Path(folder, "edges.parquet"), runs)
    if missing := missing_postgres():
        sys.exit(missing)
    with running_postgres() as server, fresh_database(server) as url:
        yield neighbours(url, runs)


def main(runs=3):
    def rows(folder):
        for measure in (closure, cluster, trace):
            work, peer, seconds, theirs, target = measure(Path(folder, "edges.parquet"), runs)
            gain = theirs / seconds
            yield work, f"{seconds:.2f}", peer, f"{theirs:.2f}", f"{gain:.1f}×", f"{target}×", verdict(gain >= target)

    with tempfile.TemporaryDirectory() as folder:
        print_table("Graphs", ["Work", "Relix, s", "Peer", "Peer, s", "Faster by", "Target", ""], rows(folder))
        print()
        print_table("Bounded searches", ["Work", "Result", "Target", ""], bounded_searches(folder, runs))
