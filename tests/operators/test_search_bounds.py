"""Searches from sets of starts or goals, and edges that are fetched by frontier, held against networkx."""

import random
from contextlib import closing
from datetime import date
from decimal import Decimal

import networkx as nx
import pytest

import relix
from tests.support.databases import execute

pytestmark = pytest.mark.slow

SEARCHES = {
    "CLOSURE": "CLOSURE a{} b",
    "RCLOSURE": "RCLOSURE a{} b",
    "PATH": "PATH a{} b HOPS 2 TO 3 AS d",
    "TRACE": "TRACE a{} b VIA w MINIMIZE AS route",
}


def random_edges(nodes, count, name=int):
    """With parallel edges, ties, NULLs, a node that is only led to (-1), and one whose only edge is broken (-2)."""
    rng = random.Random(nodes)
    edges = [(*rng.sample(range(nodes), 2), rng.randint(0, 3)) for _ in range(count)]
    edges += [(0, -1, 1), (-2, None, 1), (None, 1, 1), (*edges[0][:2], 1)]
    return [(*(each if each is None else name(each) for each in (a, b)), w) for a, b, w in edges]


def expected_rows(edges, kind, undirected=False):
    graph = nx.MultiDiGraph()
    whole = [edge for edge in edges if None not in edge]
    graph.add_weighted_edges_from(whole + [(b, a, w) for a, b, w in whole if undirected])
    if kind == "TRACE":
        return {(a, b, w) for a, found in nx.all_pairs_dijkstra_path_length(graph) for b, w in found.items() if a != b}
    hops = dict(nx.all_pairs_shortest_path_length(graph))
    walks = {
        (a, b, 1 + min(hops[n][b] for n in graph[a] if b in hops[n])) for a in graph for n in graph[a] for b in hops[n]
    }
    if kind == "PATH":
        return {walk for walk in walks if 2 <= walk[2] <= 3}
    return {walk[:2] for walk in walks} | {(a, a) for a in graph if kind == "RCLOSURE"}


def search(kind, edges, undirected=False):
    return f"{SEARCHES[kind].format(' ↔' if undirected else ',')} ({edges})"


def check(result, expected):
    assert sorted(tuple(row)[:3] for row in result.rows) == sorted(expected)


def told(result, code):
    return [each.description for each in result.events if (each.stage, each.code) == ("EXECUTE", code)]


@pytest.fixture(scope="module")
def local():
    with relix.open() as db:
        db.table("E", [dict(zip("abw", edge, strict=True)) for edge in random_edges(70, 100)])
        yield db


@pytest.mark.parametrize("kind", SEARCHES)
@pytest.mark.parametrize(("starts", "goals"), [(3, 0), (0, 3), (50, 0), (0, 50), (5, 40), (60, 45)])
def test_lists_and_joins_bound_the_search(local, kind, starts, goals):
    every, text = expected_rows(random_edges(70, 100), kind), search(kind, "E")
    ends = {end: [None, 999, *range(-2, count)] for end, count in (("a", starts), ("b", goals)) if count}
    expected = {row for row in every if all(row["ab".index(end)] in keys for end, keys in ends.items())}
    listed = local.relation(f"σ {' ∧ '.join(f'{end} ∈ ${end}' for end in ends)} ({text})", **ends)
    assert all(f"[{end}∈{{" in listed.optimized().explain() for end in ends)
    check(result := listed.run(), expected)
    joined = local.relation(text)
    # Ties between routes go the same way as in the search of all pairs.
    assert set(map(repr, result.rows)) <= set(map(repr, joined.to_list()))
    for end, keys in ends.items():
        joined = joined.semi_join(local.table(f"Keys_{end}", {"node": keys * 2}), f"{end} = node")
    check(result := joined.run(), expected)
    assert told(result, "KEYS") == [
        "searches with " + " and ".join(f"{len(keys) - 1} keys for {end}" for end, keys in ends.items())
    ]


CHAIN = "CLOSURE a, b (π n → a, n + 1 → b (N))"


@pytest.mark.parametrize(
    ("query", "rows"),
    [
        ("σ a ∈ {{998, 999}} ({})", 5),
        ("σ a = 998 ∨ 999 = a ∧ b > 0 ({})", 5),
        ("σ b ∈ [2, 3] ({})", 3),
        ("σ a ∈ $none ({})", 0),
        ("σ a ∈ (π a (Few)) ({})", 5),
        ("σ EXISTS (σ Few.a = C.a (Few)) (ρ C ({}))", 5),
        ("Few ⋈ ({})", 5),
        ("Few ⟕ Few.a = origin (π a → origin, b (σ b > 0 ({})))", 5),
        ("Few ▷ Few.a = C.b (ρ C (σ a = 998 ({})))", 1),
        ("Few ⋈ (γ a, COUNT(*) → n ({}))", 2),
        ("(σ a < 0 (Few)) ⋈ ({})", 0),
    ],
)
def test_other_pairs_are_not_computed(query, rows):
    """All the pairs are half a million, far past the budget."""
    with relix.open(max_materialized_rows=5000) as db:
        db.table("N", {"n": list(range(1, 1001))})
        db.table("Few", {"a": [998, 999]})
        assert len(db.relation(query.format(CHAIN), **{"none": []} if "$" in query else {}).to_list()) == rows


@pytest.mark.parametrize(
    ("query", "rows"),
    [
        ("σ a ∉ {{1}} ({})", 3),
        ("σ a = 1 ∨ b = 4 ({})", 5),
        ("({}) ▷ a = k One", 3),
        ("({}) ⟕ a = k One", 6),
        ("(λ 1 (τ a DESC ({}))) ⋉ a = k One", 0),
    ],
)
def test_what_needs_the_other_pairs_keeps_them(db, query, rows):
    db.table("N", {"n": [1, 2, 3]})
    db.table("One", {"k": [1]})
    assert len(db.relation(query.format(CHAIN)).to_list()) == rows


def load(url, edges, node_type="integer", indexes="ab"):
    values = ", ".join(str(edge).replace("None", "NULL") for edge in edges)
    execute(url, f"CREATE TABLE e (a {node_type}, b {node_type}, w integer); INSERT INTO e VALUES {values}")
    for column in indexes:
        execute(url, f"CREATE INDEX by_{column} ON e ({column})")


def connect(url, **options):
    return relix.open(**options).define(f'connection d from database {{ url: "{url}" }};')


@pytest.fixture
def sqlite_db(tmp_path):
    return f"sqlite:///{tmp_path}/edges.db"


@pytest.fixture
def url(request):
    return request.getfixturevalue(f"{request.param}_db")


def mixed_case(node):
    """Names that a collation which ignores case takes for equal, two by two."""
    return f"{'nN'[node % 2]}{node // 2}"


@pytest.mark.parametrize(
    ("url", "name"),
    [
        ("sqlite", int),
        pytest.param("postgres", int, marks=pytest.mark.server),
        pytest.param("mariadb", mixed_case, marks=pytest.mark.server),
    ],
    indirect=["url"],
)
def test_frontiers_give_the_same_rows(url, name):
    edges, keys = random_edges(40, 30, name), list(map(name, (-2, -1, 3, 4, 7, 99)))
    load(url, edges, "integer" if name is int else "varchar(9)")
    with closing(connect(url, techniques={"frontier": True})) as db:
        db.table("Keys", {"node": keys})
        for kind in SEARCHES:
            for bound, end, undirected in (
                ("σ a ∈ $k ({})", 0, False),
                ("({}) ⋉ b = node Keys", 1, False),
                ("σ b ∈ $k ({})", 1, True),
            ):
                query = bound.format(search(kind, "d.e", undirected))
                result = db.relation(query, **{"k": keys} if "$" in query else {}).run()
                check(result, {row for row in expected_rows(edges, kind, undirected) if row[end] in keys})
                assert told(result, "FRONTIER")[0].startswith("fetched")


def test_an_improving_cycle_out_of_reach_is_still_an_error(sqlite_db):
    load(sqlite_db, [(1, 2, 1), (5, 6, -1), (6, 7, -1), (7, 5, -1)])
    with (
        closing(connect(sqlite_db, techniques={"frontier": True})) as db,
        pytest.raises(relix.RelixError, match="cycle"),
    ):
        db.relation(f"σ a = 1 ({search('TRACE', 'd.e')})").run()


def test_only_a_local_search_of_a_large_indexed_table_goes_by_frontier(sqlite_db):
    execute(
        sqlite_db,
        """CREATE TABLE e AS WITH RECURSIVE n(i) AS (SELECT 2 UNION ALL SELECT i + 1 FROM n WHERE i <= 100000)
           SELECT CAST(i / 2 AS INT) AS a, CAST(i AS INT) AS b FROM n;
           CREATE INDEX by_a ON e (a); ANALYZE""",
    )
    with closing(connect(sqlite_db)) as db:
        near = db.relation("σ a = 1 (PATH a, b HOPS 2 AS d (d.e))").run()
        check(near, {(1, b, 1 + (b > 3)) for b in range(2, 8)})
        assert sum(each.rows for each in near.events if each.code == "SCAN") == 6
        assert sum(each.code == "PUSHDOWN" for each in near.events) == 2
        far = db.relation("γ COUNT(*) (σ a = 1 (CLOSURE a, b (d.e)))").run()
        assert far.rows == [(100_000,)]
        assert told(far, "FRONTIER") == ["reads all the edges: the search goes on after 5 rounds"]
        assert not told(db.relation("σ b = 9 (PATH a, b HOPS 2 AS d (d.e))").run(), "FRONTIER")


@pytest.mark.server
def test_the_rounds_read_one_snapshot(postgres_db):
    load(postgres_db, [(1, 2, 1), (2, 3, 1)])

    def write_between_rounds(event):
        if event.code == "SCAN":
            execute(postgres_db, "DELETE FROM e")

    with closing(connect(postgres_db, techniques={"frontier": True})) as db:
        rows = db.relation("σ a = 1 (CLOSURE a, b (d.e))").stream(listener=write_between_rounds)
        assert sorted(map(tuple, rows)) == [(1, 2), (1, 3)]


@pytest.mark.parametrize(
    ("node", "key"),
    [
        (float, int),
        (int, float),
        (int, Decimal),
        (lambda n: date(2024, 1, n),) * 2,
        (lambda n: [n],) * 2,
        (lambda n: n if n > 1 else "x", int),
    ],
)
def test_a_join_matches_nodes_of_any_type(db, node, key):
    db.table("E", {"a": list(map(node, (1, 2, 3))), "b": list(map(node, (2, 3, 4)))})
    db.table("K", {"a": [key(2)]})
    result = db.relation("π b (K ⋈ (CLOSURE a, b (E)))").run()
    check(result, [(node(3),), (node(4),)])
    assert (told(result, "KEYS") == ["searches with 1 keys for a"]) != isinstance(key(2), list)


def test_keys_pass_from_a_table_to_the_search_and_on_to_another(sqlite_db):
    load(sqlite_db, [(n, n + 1, 1) for n in range(50)])
    execute(sqlite_db, "CREATE TABLE depots (a integer); INSERT INTO depots VALUES (47)")
    execute(sqlite_db, "CREATE TABLE towns AS SELECT b, w FROM e; ANALYZE")
    with closing(connect(sqlite_db, techniques={"frontier": True})) as db:
        result = db.relation("d.depots ⋈ (CLOSURE a, b (d.e)) ⋈ d.towns").run()
    check(result, {(47, b, 1) for b in (48, 49, 50)})
    assert sum(each.rows for each in result.events if each.code == "SCAN") == 1 + 3 + 3


def test_frontiers_in_mongodb(mongo_db):
    edges = random_edges(40, 30)
    mongo_db.e.insert_many([dict(zip("abw", edge, strict=True)) for edge in edges])
    mongo_db.e.create_index("a")
    with relix.open(techniques={"frontier": True}) as db:
        db.connection("m", mongo_db)
        db.define('source E from m { table: "e", schema: { a: NUMBER, b: NUMBER, w: NUMBER } };')
        result = db.relation(f"σ a ∈ {{0, 3, 4}} ({search('CLOSURE', 'E')})").run()
    check(result, {row for row in expected_rows(edges, "CLOSURE") if row[0] in (0, 3, 4)})
    assert told(result, "FRONTIER")[0].startswith("fetched")
