"""CLOSURE, RCLOSURE, CLUSTER, PATH and TRACE, held against brute force on small random graphs."""

import itertools
import random
import re
from datetime import timedelta
from decimal import Decimal
from fractions import Fraction

import networkx as nx
import pyarrow as pa
import pytest

import relix
from tests.operators.parquet_tables import Tables

pytestmark = pytest.mark.slow


SEEDS = range(7)


@pytest.fixture
def db(tmp_path):
    with Tables(tmp_path) as session:
        yield session


def over(db, edges, weight_type=None, names=itertools.count()):  # noqa: B008
    """A function that runs a query in which E stands for these edges."""
    columns = {name: [edge[i] for edge in edges] for i, name in enumerate("abw"[: 3 if weight_type else 2])}
    types = {"a": pa.int64(), "b": pa.int64(), "w": weight_type}
    name = f"Edges{next(names)}"
    db.table(name, pa.table({key: pa.array(values, types[key]) for key, values in columns.items()}))
    return lambda query: [tuple(row) for row in db.relation(query.replace("(E)", f"({name})")).to_list()]


def random_edges(rng):
    nodes = [*rng.sample(range(-20, 20), rng.randint(2, 7)), None]
    return [(rng.choice(nodes), rng.choice(nodes)) for _ in range(rng.randint(3, 16))]


def usable(edges, undirected):
    whole = [edge for edge in edges if None not in edge]
    return whole + [(b, a, *rest) for a, b, *rest in whole if undirected]


def shortest_walks(edges):
    hops, level, length = {}, set(edges), 1
    while level := level - hops.keys():
        hops |= dict.fromkeys(level, length)
        level, length = {(a, d) for a, b in level for c, d in edges if b == c}, length + 1
    return hops


def holds_with_bound_ends(run, query, expected, rng):
    assert sorted(run(query)) == sorted(expected)
    a, b = rng.choice(sorted(expected))[:2] if expected else (0, 0)
    assert sorted(run(f"σ a = {a} ({query})")) == sorted(row for row in expected if row[0] == a)
    assert sorted(run(f"σ b = {b} ({query})")) == sorted(row for row in expected if row[1] == b)
    assert run(f"σ a = {a} ∧ b = {b} ({query})") == [row for row in expected if row[:2] == (a, b)]


@pytest.mark.parametrize("seed", SEEDS)
def test_closures_and_paths(db, seed):
    rng = random.Random(seed)
    edges, ends = random_edges(rng), "a ↔ b" if seed % 3 == 0 else "a, b"
    run, hops = over(db, edges), shortest_walks(usable(edges, seed % 3 == 0))
    holds_with_bound_ends(run, f"CLOSURE {ends} (E)", set(hops), rng)
    holds_with_bound_ends(run, f"RCLOSURE {ends} (E)", {*hops, *((x, x) for pair in hops for x in pair)}, rng)
    least, most = sorted(rng.choices(range(1, 4), k=2))
    query = f"PATH {ends} HOPS {least} TO {most} AS d (E)"
    expected = sorted((*pair, length) for pair, length in hops.items() if least <= length <= most)
    assert run(query) == expected
    holds_with_bound_ends(run, query, expected, rng)


@pytest.mark.parametrize("seed", SEEDS)
def test_clusters(db, seed):
    rng = random.Random(seed)
    edges = [(rng.randrange(40), rng.choice([*range(40), None])) for _ in range(20)]
    components = sorted(map(sorted, nx.connected_components(nx.Graph(usable(edges, False)))))
    expected = [(node, label) for label, nodes in enumerate(components, 1) for node in nodes]
    assert over(db, edges)("CLUSTER a, b AS label (E)") == expected


def simple_routes(edges, sign):
    """Each pair's routes as (signed total, nodes in it, the nodes); and whether a cycle outside a tree improves."""
    weights = {}
    for a, b, w in edges:
        weights[a, b] = min(sign * Fraction(w), weights.get((a, b), sign * Fraction(w)))
    found = {(a, a): [(w, 2, [a, a])] for (a, b), w in weights.items() if a == b}
    pending = [(0, [a]) for a in {a for a, _ in weights}]
    while pending:
        total, route = pending.pop()
        for (a, b), w in weights.items():
            if a == route[-1] and b not in route:
                found.setdefault((route[0], b), []).append((total + w, len(route) + 1, [*route, b]))
                pending.append((total + w, [*route, b]))
    links = nx.Graph([(a, b) for a, b in weights if a != b])
    improving = any(
        a != b and not nx.is_tree(links.subgraph(nx.node_connected_component(links, a))) and total + weights[b, a] < 0
        for (a, b), routes in found.items()
        if (b, a) in weights
        for total, *_ in routes
    )
    return found, improving


WEIGHTS = {
    "ties": (pa.int64(), [0, 1, 1, 2, None]),
    "negative": (pa.int64(), [-2, -1, 0, 1, 2, 3, 4]),
    "decimals": (pa.decimal128(4, 2), [Decimal("0.1"), Decimal("0.2"), Decimal("0.3")]),
    "beyond doubles": (pa.decimal128(32, 2), [Decimal(f"{'9' * 25}.0{digit}") for digit in range(3)] + [0]),
    "doubles": (pa.float64(), [0.1, 0.2, 0.3, 0.5, 1e-20, 0.0]),
}


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", WEIGHTS)
def test_traces(db, kind, seed):
    rng = random.Random(f"{kind}{seed}")
    type_, weights = WEIGHTS[kind]
    edges = [(*edge, rng.choice(weights)) for edge in random_edges(rng)]
    undirected, sign = seed % 3 == 0, -1 if seed % 4 == 0 else 1
    query = f"TRACE a{' ↔' if undirected else ','} b VIA w {'MAXIMIZE' if sign < 0 else 'MINIMIZE'} AS route (E)"
    run, (routes, improving) = over(db, edges, type_), simple_routes(usable(edges, undirected), sign)
    if improving:
        for bounded in (query, f"σ a = {edges[0][0] or 0} ({query})", f"σ b = {edges[0][1] or 0} ({query})"):
            with pytest.raises(relix.QueryExecutionError, match="going round the cycle") as caught:
                run(bounded)
            cycle = [int(each) for each in re.search(r"cycle (-?\d+(?: → -?\d+)+)", str(caught.value))[1].split(" → ")]
            steps = [min(w for w, length, _ in routes[pair] if length == 2) for pair in itertools.pairwise(cycle)]
            assert cycle[0] == cycle[-1]
            assert sum(steps) < 0
        return
    as_summed = float if kind == "doubles" else Fraction
    best = {pair: min(found) for pair, found in routes.items()}
    holds_with_bound_ends(
        run, query, [(*pair, as_summed(sign * w), nodes) for pair, (w, _, nodes) in best.items()], rng
    )


@pytest.mark.parametrize("seed", range(4))
def test_a_tree_is_traced_both_ways_with_any_weights(db, seed):
    rng, sign = random.Random(seed), (-1) ** seed
    edges = [(rng.randrange(node), node, rng.randint(-5, 5)) for node in range(1, 9)]
    routes, _ = simple_routes(usable(edges, True), sign)
    expected = [(*pair, sign * w, nodes) for pair, ((w, _, nodes),) in routes.items()]
    sense = "MAXIMIZE" if sign < 0 else "MINIMIZE"
    holds_with_bound_ends(over(db, edges, pa.int64()), f"TRACE a ↔ b VIA w {sense} AS r (E)", expected, rng)


@pytest.mark.parametrize("bound", ["1 = 1", "a = 's'", "b = 't'", "a = 's' ∧ b = 't'", "a = 't'"])
def test_an_improving_cycle_is_shown(db, bound):
    edges = ["sx9", "sz6", "xy1", "xz1", "yz1", "zy6", "zt5"]
    db.table("E", [{"a": a, "b": b, "w": int(w)} for a, b, w in edges])
    relation = db.relation(f"σ {bound} (TRACE a, b VIA w MAXIMIZE AS r (E))")
    for each in (relation, relation.as_written()):
        with pytest.raises(relix.QueryExecutionError, match=r"cycle 'y' → 'z' → 'y' raises it.*with a σ"):
            each.to_list()


def test_a_long_cycle_that_barely_improves(db):
    query, ring = "σ a = 0 ∧ b = 299 (TRACE a, b VIA w MINIMIZE AS r (E))", [(n, n + 1, 1) for n in range(299)]
    assert over(db, [*ring, (299, 0, -299)], pa.int64())(query) == [(0, 299, 299, list(range(300)))]
    with pytest.raises(relix.QueryExecutionError, match=r"cycle 0 → 1 → .* 18 → \(281 more\) → 0 lowers"):
        over(db, [*ring, (299, 0, -300)], pa.int64())(query)


def test_many_sources_agree_with_networkx(db):
    rng = random.Random(1)
    edges = list({(rng.randrange(400), rng.randrange(400)): rng.randint(1, 9) for _ in range(520)}.items())
    edges = [(a, b, w) for (a, b), w in edges if a != b]
    run, graph = over(db, edges, pa.int64()), nx.DiGraph()
    graph.add_weighted_edges_from(edges)
    lightest = {(a, b, w) for a, found in nx.all_pairs_dijkstra_path_length(graph) for b, w in found.items() if a != b}
    assert set(run("π a, b, w (TRACE a, b VIA w MINIMIZE AS r (E))")) == lightest
    assert sorted(run("CLOSURE a, b (E)")) == sorted(nx.transitive_closure(graph).edges)
    near = {(a, b, d) for a, found in nx.all_pairs_shortest_path_length(graph, 6) for b, d in found.items() if d > 1}
    assert set(run("σ a ≠ b (PATH a, b HOPS 2 TO 6 AS d (E))")) == near


def test_a_bound_end_builds_no_other_pairs(tmp_path):
    with Tables(tmp_path, max_materialized_rows=3000) as db:
        run = over(db, [(n, n + 1, 1) for n in range(1000)], pa.int64())
        for query in ("CLOSURE a, b (E)", "PATH a, b HOPS 5000 AS d (E)", "TRACE a, b VIA w MINIMIZE AS r (E)"):
            assert run(f"γ COUNT(*) (σ a = 400 ({query}))") == [(600,)]
            assert run(f"γ COUNT(*) (σ b = 400 ({query}))") == [(400,)]
            with pytest.raises(relix.QueryExecutionError, match=f"{query.split()[0]}.*3,?000"):
                run(query)


def test_the_row_budget_counts_edges_and_pairs_but_not_nodes(tmp_path):
    with Tables(tmp_path, max_materialized_rows=3) as db:
        assert len(over(db, [(1, 2), (3, 4), (5, 6)])("CLOSURE a, b (E)")) == 3


def test_trace_passes_count_as_rounds(tmp_path):
    chain, query = [(1, 2, 1), (2, 3, 1), (3, 4, 1)], "TRACE a, b VIA w MINIMIZE AS r (E)"
    with Tables(tmp_path, max_fixpoint_rounds=3) as db:
        assert len(over(db, chain, pa.int64())(query)) == 6
    with Tables(tmp_path, max_fixpoint_rounds=2) as db, pytest.raises(relix.QueryExecutionError, match=r"TRACE.* 2"):
        over(db, chain, pa.int64())(query)


@pytest.mark.parametrize(
    ("first", "second", "values"),
    [
        ("DURATION 'PT1H'", "DURATION 'P400000D'", [timedelta(hours=1), timedelta(days=400_000)]),
        ("[1, 2]", "[1, 2.5]", [[1, 2], [1, Decimal("2.5")]]),
        ("{x: 1, y: NULL}", "{x: 2, y: NULL}", [{"x": 1, "y": None}, {"x": 2, "y": None}]),
        ("Coalesce(7, 'a')", "Coalesce('a', 7)", [7, "a"]),
        ("1", "2.5", [1, Decimal("2.5")]),
    ],
)
def test_a_node_may_be_any_value(db, first, second, values):
    edge = f"π {first} → a, {second} → b, 1 → w (UNIT)"
    assert db.relation(f"TRACE a, b VIA w MINIMIZE AS r ({edge})").to_list() == [(*values, 1, values)]
    assert db.relation(f"CLOSURE a, b ({edge})").to_list() == [tuple(values)]


def test_no_edges_give_no_rows(db):
    run = over(db, [(None, 1, 1)], pa.int64())
    for query in ("RCLOSURE a, b", "PATH a, b HOPS 2 AS d", "TRACE a, b VIA w MAXIMIZE AS r", "CLUSTER a, b AS c"):
        assert run(f"{query} (E)") == run(f"σ a = 1 ({query} (E))") == []


def test_weights_that_are_no_numbers(db):
    query = "TRACE a, b VIA w MINIMIZE AS r (E)"
    assert over(db, [(1, 2, float("nan")), (2, 3, 0.5)], pa.float64())(query) == [(2, 3, 0.5, [2, 3])]
    assert over(db, [(1, 2), (2, 3)])(query.replace("(E)", "(π a, b, IIf(a = 1, 'far', 4) → w (E))")) == [
        (2, 3, 4, [2, 3])
    ]
    with pytest.raises(relix.AnalysisError, match="must be a number"):
        over(db, [(1, 2, "far")], pa.string())(query)
    with pytest.raises(relix.QueryExecutionError, match="infinite"):
        over(db, [(1, 2, float("inf"))], pa.float64())(query)
    with pytest.raises(relix.QueryExecutionError, match="the sum of 'w' needs more than 38 digits"):
        over(db, [(1, 2, 10**38 - 1), (2, 3, 1)], pa.decimal128(38, 0))(query)
