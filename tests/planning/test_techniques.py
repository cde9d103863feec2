"""The ways to move less data. Each query is also run with all of them off, and with all of them forced on."""

import sqlite3
from contextlib import closing

import psycopg
import pytest

import relix
from relix.planning.techniques.context import TECHNIQUES
from tests.support.servers.postgres import fresh_database

TABLES = """
CREATE TABLE orders (id integer PRIMARY KEY, customer integer, code text, amount integer);
CREATE TABLE lines (id integer, part integer, quantity integer);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 3000)
INSERT INTO orders SELECT i, NULLIF(i % 300, 299), 'c' || (i % 300), i FROM n;
INSERT INTO lines SELECT id, id % 7, 1 FROM orders UNION ALL SELECT id, id % 5, 2 FROM orders;
ANALYZE;
"""
SCRIPT = """
connection pg from database { url: "${URL}" };
connection lite from database { url: "sqlite:///lite.db" };
source Few from csv("few.csv") { schema: { who: NUMBER, tag: STRING } };
source Everyone from generator { name: "Range", lo: "0", hi: "299" };
"""


@pytest.fixture(scope="module")
def url(postgres):
    with fresh_database(postgres) as url:
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute(TABLES)
        yield url


@pytest.fixture(scope="module")
def sessions(url, tmp_path_factory):
    folder = tmp_path_factory.mktemp("techniques")
    (folder / "few.csv").write_text("who,tag\n7,c7\n7,C7\n8.5,c8 \n,it's\n99999999999,\n9,\n")
    with closing(sqlite3.connect(folder / "lite.db")) as lite:
        lite.executescript(TABLES)
    options = [None, dict.fromkeys(TECHNIQUES, False), dict.fromkeys(TECHNIQUES, True)]
    opened = [relix.open(base_dir=folder, env={"URL": url}, techniques=each).define(SCRIPT) for each in options]
    yield opened
    for session in opened:
        session.close()


@pytest.fixture
def run(sessions):
    """Gives the rows that crossed from the databases, the events' codes and the plan, all as chosen by cost."""

    def run(query):
        chosen, *others = (session.relation(query).run() for session in sessions)
        for other in others:
            assert sorted(map(repr, chosen.rows)) == sorted(map(repr, other.rows))
        crossed = [event.rows for event in chosen.events if event.code == "SCAN" and "." in event.target]
        return (
            sorted(crossed),
            {event.code for event in chosen.events},
            sessions[0].relation(query).optimized().explain(),
        )

    return run


@pytest.mark.parametrize("source", ["pg", "lite"])
@pytest.mark.parametrize(
    ("query", "rows"),
    [
        ("Few ⨝ who = customer {}.orders", 20),
        ("{}.orders ⋉ customer = who Few", 20),
        ("Few ⟕ who = customer {}.orders", 20),
        ("{}.orders ⟖ who = customer Few", 20),
        ("Few ⨝ tag = code {}.orders", 10),
        ("Few ⨝ who = customer ∧ tag = code {}.orders", 10),
        ("Few ▷ who = id {}.orders", 2),
        ("σ who > 100 ∧ who < 200 (Few) ⨝ who = id {}.orders", 0),
        ("Few ⨝ who = customer γ customer, MAX(amount) → most ({}.orders)", 2),
        ("Few ⨝ who = id λ 8 (τ id ({}.orders))", 1),
    ],
)
def test_a_small_side_sends_its_keys(run, source, query, rows):
    crossed, codes, plan = run(query.format(source))
    assert (crossed, "KEYS" in codes) == ([rows], True)
    assert f"⟨filters {source}.orders by the other side's keys if they are few⟩" in plan


@pytest.mark.parametrize(
    "query",
    [
        "pg.orders ⟕ customer = who Few",
        "pg.orders ▷ customer = who Few",
        "Few ⟗ who = customer pg.orders",
        "Few ⨝ who > customer pg.orders",
        "Few ⨝ who = customer SAMPLE 100 ROWS SEED 1 (τ id (pg.orders))",
        "Everyone ⨝ n = customer pg.orders",
    ],
)
def test_keys_stay_where_they_would_lose_rows_or_save_none(run, query):
    assert run(query)[0] == [3000]


def test_keys_pass_from_one_database_to_another(run):
    crossed, _, _ = run("Few ⨝ who = customer pg.orders ⋈ lite.lines")
    assert crossed == [20, 40]


def test_the_event_holds_the_query_as_it_was_sent(sessions):
    events = sessions[0].relation("π id (Few ⨝ who = customer pg.orders)").run().events
    assert [event.description for event in events if event.code in ("PUSHDOWN", "KEYS")] == [
        "filters pg.orders by the other side's keys if they are few",
        """pushed to 'pg': SELECT "id", "customer" FROM "orders" WHERE "customer" = ANY(CAST('{7,9}' AS INT4[]))""",
        "sent 4 keys for customer",
    ]


def test_the_small_side_is_read_once(sessions):
    events = sessions[0].relation("π id (Few ⨝ who = customer pg.orders)").run().events
    assert [(event.target, event.rows) for event in events if event.code == "SCAN"] == [("few", 6), ("pg.orders", 20)]


def test_keys_reach_mongodb(mongodb, mongo_db, db):
    mongo_db.users.insert_many([{"id": i, "name": f"u{i}"} for i in range(200)] + [{"id": "7", "name": "text"}, {}])
    db.define(f"""
        connection docs from mongodb {{ uri: "{mongodb}", database: "{mongo_db.name}" }};
        source Users from docs {{ table: "users", schema: {{ id: NUMBER, name: STRING }} }};
        Wanted := csv[id
        7
        9];
    """)
    result = db.relation("π name (Wanted ⋈ Users)").run()
    assert sorted(result.rows) == [("text",), ("u7",), ("u9",)]
    assert [event.rows for event in result.events if (event.code, event.target) == ("SCAN", "users")] == [3]


@pytest.mark.parametrize(
    ("query", "rows"),
    [
        ("γ Mod(n, 2), SUM(amount), AVG(amount), COUNT(*), MIN(code) (Everyone ⨝ n = customer pg.orders)", [300]),
        ("γ n, COUNT(id), COUNT(*), MAX(amount) (Everyone ⟕ n = customer pg.orders)", [300]),
        ("γ SUM(v) (π amount * 2 → v (σ n + customer > 5 (Everyone ⨝ n = customer pg.orders)))", [300]),
        ("γ part, SUM(quantity), COUNT(*) (pg.lines ⊎ lite.lines)", [7, 7]),
        ("γ COUNT(*), AVG(quantity) (pg.lines ⊎ σ id < 0 (lite.lines))", [1, 1]),
        ("Everyone ▷ n = customer pg.orders", [300]),
    ],
)
def test_a_source_aggregates_before_its_rows_move(run, query, rows):
    crossed, codes, plan = run(query)
    assert (crossed, "PARTIAL-AGGREGATE" in codes) == (rows, True)
    assert "GROUP BY" in plan or "COUNT(*)" in plan


@pytest.mark.parametrize(
    "query",
    [
        "γ n, SUM(amount) (Everyone ⨝ n ≠ id pg.orders)",
        "γ SUM(amount * n) (Everyone ⨝ n = customer pg.orders)",
        "γ SUM(amount / customer) (σ n > 0 (Everyone) ⨝ n = customer + 0 * id pg.orders)",
        "γ n, SUM(Coalesce(amount, 5)) (Everyone ⟕ n = customer pg.orders)",
    ],
)
def test_an_aggregate_stays_whole_where_splitting_is_wrong_or_saves_nothing(run, query):
    assert "PARTIAL-AGGREGATE" not in run(query)[1]


@pytest.mark.parametrize(
    ("query", "rows"),
    [
        ("λ 2, 3 (τ amount DESC (π amount (pg.orders) ⊎ π amount (lite.orders)))", [5, 5]),
        ("λ 4 (τ id DESC (pg.orders ⟕ customer = n Everyone))", [4]),
    ],
)
def test_the_first_rows_are_found_at_each_source(run, query, rows):
    crossed, codes, _ = run(query)
    assert (crossed, "TOP-N" in codes) == (rows, True)


def test_a_limit_does_not_pass_an_inner_join(run):
    assert run("λ 4 (τ id DESC (pg.orders ⨝ customer = n Everyone))")[0] == [3000]


@pytest.mark.parametrize(
    "query",
    [
        "pg.orders ⨝ customer = n Everyone ⋈ pg.lines",
        "(pg.lines × Everyone) ⨝ pg.lines.id = pg.orders.id ∧ customer = n pg.orders",
        "ρ (who → id) (Few) ⋈ pg.orders ⋈ pg.lines",
    ],
)
def test_tables_of_one_connection_meet_there(run, query):
    _, codes, plan = run(query)
    assert ("REGROUP" in codes, plan.count("PushedScan")) == (True, 1)


def test_a_join_that_multiplies_rows_is_not_pushed(run):
    crossed, _, plan = run("π A.id, B.id (ρ A (σ id < 700 (pg.lines)) ⨝ A.part = B.part ρ B (σ id < 300 (pg.lines)))")
    assert crossed == [598, 1398]
    assert "the join multiplies rows" in plan
    assert run("γ COUNT(*) (ρ A (pg.lines) ⨝ A.part = B.part ∧ A.id < 9 ρ B (pg.lines))")[0] == [1]


def test_independent_sources_are_asked_at_the_same_time(postgres_db):
    """Each view waits until it has seen the other one running."""
    with psycopg.connect(postgres_db, autocommit=True) as connection:
        connection.execute("""
            CREATE FUNCTION met(mine int, theirs int) RETURNS boolean LANGUAGE plpgsql AS $$ BEGIN
                PERFORM pg_advisory_lock(mine);
                FOR attempt IN 1..600 LOOP
                    IF EXISTS (SELECT FROM pg_locks WHERE locktype = 'advisory' AND objid = theirs) THEN
                        RETURN true;
                    END IF;
                    PERFORM pg_sleep(0.05);
                END LOOP;
                RETURN false;
            END $$;
            CREATE VIEW a AS SELECT met(1, 2) AS a;
            CREATE VIEW b AS SELECT met(2, 1) AS b;
        """)
    with relix.open(env={"URL": postgres_db}) as db:
        db.define('connection one from database { url: "${URL}" }; connection two from database { url: "${URL}" };')
        assert db.relation("one.a × two.b").to_list() == [(True, True)]


def test_an_unknown_technique_is_refused():
    with pytest.raises(relix.RelixError, match="there is no technique 'key'"):
        relix.open(techniques={"key": False})


@pytest.mark.parametrize("forced", [True, False])
@pytest.mark.parametrize(
    ("query", "answer"),
    [
        ("γ COUNT(*) (Both ⋈ π 9007199254740992 → k (UNIT))", 1),
        ("π z (λ 1 (τ k DESC, z (Both)))", 2),
        ("γ SUM(Iif(k = 9007199254740992, 1, 0)) (Both)", 1),
    ],
)
def test_exact_numbers_stay_apart_in_a_union_with_floats(tmp_path, forced, query, answer):
    with closing(sqlite3.connect(tmp_path / "wide.db")) as wide:
        wide.executescript("""
            CREATE TABLE t (k integer, z integer);
            INSERT INTO t VALUES (9007199254740992, 1), (9007199254740993, 2);
        """)
    with relix.open(base_dir=tmp_path, techniques=dict.fromkeys(TECHNIQUES, forced)) as db:
        db.table("Floats", [{"k": 0.5, "z": 3}])
        db.define('connection wide from database { url: "sqlite:///wide.db" }; Both := { wide.t ⊎ Floats };')
        assert db.relation(query).scalar() == answer
