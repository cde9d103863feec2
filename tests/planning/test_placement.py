"""What goes to a source, what stays here and why, and what crosses."""

import json
import sqlite3
from contextlib import closing

import psycopg
import pytest

import relix

SHOP = """
CREATE TABLE orders (id integer PRIMARY KEY, customer integer, status text, amount numeric(10, 2), note text);
CREATE TABLE customers (customer integer PRIMARY KEY, name text);
INSERT INTO orders VALUES (1, 10, 'paid', 120.5, 'straße'), (2, 20, 'open', 35, 'b'), (3, 10, 'paid', 80, 'c');
INSERT INTO customers VALUES (10, 'Ann'), (20, 'Bo');
"""


@pytest.fixture
def shop(postgres_db, tmp_path):
    with psycopg.connect(postgres_db) as connection:
        connection.execute(SHOP)
    with closing(sqlite3.connect(tmp_path / "old.db")) as old:
        old.executescript(SHOP)
    with relix.open(base_dir=tmp_path, env={"URL": postgres_db}) as db:
        yield db.define("""
            connection shop from database { url: "${URL}" };
            connection old from database { url: "sqlite:///old.db" };
            Vip := csv[customer
            10];
        """)


def sent(result):
    return [event.description.split(": ", 1)[1] for event in result.events if event.code == "PUSHDOWN"]


def crossed(result):
    return {event.target: event.rows for event in result.events if event.code == "SCAN"}


@pytest.mark.parametrize(
    ("query", "reason"),
    [
        ("shop.orders ⋈ old.customers", "its inputs come from different places"),
        ("shop.orders ⋈ Vip", "its inputs come from different places"),
        ("SAMPLE 0.5 (shop.orders)", "samples are drawn here"),
        ("PIVOT amount BY status (shop.orders)", "its columns depend on the data"),
        ("π CDbl(note) (shop.orders)", "the digits in use are only known here"),
    ],
)
def test_the_line_above_a_pushed_scan_ends_with_why_it_stayed(shop, query, reason):
    relation = shop.relation(f"δ ({query})")
    top, line, below, *_ = relation.explain().splitlines()
    assert "not pushed" not in top
    assert line.endswith(f"not pushed: {reason}")
    assert "PushedScan [jdbc/shop] SELECT" in below
    assert json.loads(relation.explain_json())["children"][0]["notPushed"] == reason


def test_a_selection_is_split_and_a_limit_stays_above_the_rest(shop):
    result = shop.relation(
        "λ 1 (π id (σ Rand() < 2 ∧ id > 1 ∧ Asc(CStr([note])) = 91 ∧ status = 'paid' (shop.orders)))"
    ).run()
    assert sent(result) == ['SELECT "id", "note" FROM "orders" WHERE "status" = \'paid\' AND "id" > 1']
    assert (result.rows, crossed(result)) == ([(3,)], {"shop.orders": 1})


def test_a_test_that_can_fail_does_not_overtake_its_guard(shop):
    result = shop.relation("π id (σ CStr([id]) ≠ '[2]' ∧ 1 / (id - 2) > 0 (shop.orders))").run()
    assert result.rows == [(3,)]
    assert "WHERE" not in sent(result)[0]


def test_a_projection_is_split(shop):
    result = shop.relation("π Len(note) → n, [id] → ids (σ id = 1 (shop.orders))").run()
    assert result.rows == [(6, [1])]
    assert sent(result) == ['SELECT "id", LENGTH("note") AS "n" FROM "orders" WHERE "id" = 1']


def test_a_column_that_only_the_source_reads_does_not_cross(shop):
    result = shop.relation("π id (σ note ≠ 'b' (shop.orders) ⨝ customer ≤ Vip.customer Vip)").as_written().run()
    assert sorted(result.rows) == [(1,), (3,)]
    assert sent(result) == ['SELECT "id", "customer" FROM "orders" WHERE "note" <> \'b\'']


def test_count_is_done_by_the_database(shop):
    assert shop.relation("σ status = 'paid' (shop.orders)").count() == 2
    [(rows,)] = shop.relation("π rows (σ code = 'SCAN' (relix.events))").to_list()
    assert rows == 1


def test_a_view_used_twice_is_one_cte(shop):
    shop.define("Totals := { γ customer, SUM(amount) → total (shop.orders) };")
    result = shop.relation("π customer (Totals ⨝ total = most γ MAX(total) → most (Totals))").run()
    [query] = sent(result)
    assert (result.rows, query.count("SUM("), query[:5]) == ([(10,)], 1, "WITH ")


def test_a_table_joined_to_itself_here_is_fetched_once(shop):
    result = shop.relation("π a, b (π id → a (shop.orders) × Vip × π id → b (shop.orders))").run()
    assert len(result.rows) == 9
    result = shop.relation("γ COUNT(*) (ρ A (shop.customers) ⨝ [A.name] = [B.name] ρ B (shop.customers))").run()
    assert (result.rows, [event.code for event in result.events].count("SCAN")) == ([(2,)], 1)


def test_a_run_tells_its_events_by_stage_and_its_times_fit(shop):
    events = shop.relation("σ id > 0 (σ id < 9 (shop.orders ⋈ old.customers ⋈ Vip))").run().events
    stages = [event.stage for event in events]
    assert stages == sorted(stages, key=["OPTIMIZE", "PLAN", "EXECUTE"].index)
    assert (events[-1].code, events[-1].rows, events[-1].description) == ("ROWS", 2, "query delivered 2 rows")
    assert 0 < sum(event.seconds or 0 for event in events[:-1]) <= events[-1].seconds


def test_a_stream_tells_its_listener_all_but_the_total(shop):
    events = []
    rows = shop.relation("shop.customers").stream(listener=events.append)
    assert events == []
    assert len(list(rows)) == 2
    assert [(event.code, event.rows) for event in events] == [("PUSHDOWN", None), ("SCAN", 2)]


def test_relix_plan_says_where_each_node_would_run(shop):
    shop.define("V := { σ id > 1 (shop.orders) ⋈ Vip };")
    placed = shop.relation("π op, pushed_to (τ node_id (relix.plan))").to_list()
    assert placed == [("NaturalJoin", None), ("Selection", "shop"), ("Relation", "shop"), ("Relation", None)]


def test_a_table_altered_during_a_session_is_read_as_it_now_is(shop, postgres_db):
    amounts = shop.relation("π amount (σ id = 2 (shop.orders))")
    assert amounts.to_list() == [(35,)]
    with psycopg.connect(postgres_db) as connection:
        connection.execute("ALTER TABLE orders ALTER amount TYPE numeric(14, 4); UPDATE orders SET amount = 0.0625")
    assert amounts.to_list() == [(0.0625,)]


@pytest.mark.parametrize("source", ["shop", "old"])
@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("name (σ EXISTS (σ customer = C.customer ∧ status = 'open' ({})) (C))", ["Bo"]),
        ("name (σ customer NOT IN (π customer (σ id = 2 ({}))) (C))", ["Ann"]),
        ("name (σ customer > ALL (π customer (σ id ≠ 2 ({}))) (C))", ["Bo"]),
        ("(γ COUNT(*) (σ customer = C.customer ∧ status = 'paid' ({}))) → n (τ name (C))", [2, 0]),
    ],
)
def test_a_subquery_goes_to_the_source_as_joins(shop, source, value, expected):
    shop.define(f"C := {{ {source}.customers }};")
    relation = shop.relation("π " + value.format(f"{source}.orders"))
    assert [each for (each,) in relation.to_list()] == expected
    assert relation.optimized().explain().startswith("PushedScan")
