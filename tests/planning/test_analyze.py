"""explain(analyze=True)."""

import json
import re
import time

import pyarrow as pa
import pytest

import relix
from relix.algebra.node import postorder
from tests.support.databases import execute

ORDERS = """
CREATE TABLE orders AS SELECT n AS id, n % 2000 AS customer, n % 7 AS amount FROM generate_series(1, 20000) AS n;
ALTER TABLE orders ADD PRIMARY KEY (id);
ANALYZE;
"""


@pytest.fixture
def shop(db, postgres_db):
    execute(postgres_db, ORDERS)
    return db.connection("shop", postgres_db)


def nodes(plan):
    return {node.op: node for node in postorder(plan.plan, lambda node: node.children)}


def csv_of(db, tmp_path, name, numbers):
    (tmp_path / f"{name}.csv").write_text("customer\n" + "".join(f"{n}\n" for n in numbers))
    return db.read_csv(f"{name}.csv")


def test_it_shows_the_query_that_was_sent_and_what_came_back(shop, tmp_path):
    csv_of(shop, tmp_path, "vip", [3, 5])
    relation = shop.relation("σ id ≤ 10000 (shop.orders ⋈ vip)")
    text = relation.explain(analyze=True)
    join, pushed, file, total = text.splitlines()
    assert re.match(r"10 rows +\d+ B +[\d.]+ m?s  Join NATURAL", join)
    assert re.match(r"10 rows .* PushedScan .* <= 10000 .*3, ?5.*⟨sent 2 keys for customer⟩", pushed)
    assert re.fullmatch(r" 2 rows +13 B +[\d.]+ m?s  └─ Scan vip", file)
    assert re.fullmatch(r"Total: 10 rows, \d+ B, [\d.]+ m?s; read 12 rows, \d+ B from sources", total)
    assert "if they are few" not in text
    assert "Total: 10 rows" in relation.draw(analyze=True).svg


def test_many_keys_are_cut_short_in_the_text_and_whole_in_json(shop, tmp_path):
    csv_of(shop, tmp_path, "many", range(0, 1800, 2))
    relation, events = shop.relation("γ customer, SUM(amount) → total (shop.orders) ⋈ many"), []
    line = relation.explain(events.append, analyze=True).splitlines()[1]
    assert len(line) < 600
    assert re.search(r'GROUP BY "customer".* … .*1798.*⟨sent 900 keys', line)
    root = json.loads(relation.explain_json(analyze=True))
    pushed = root["children"][0]
    assert [f"pushed to 'shop': {each}" for each in pushed["sentQueries"]] == [
        event.description for event in events if event.code == "PUSHDOWN"
    ]
    assert (pushed["actualRows"], root["total"]["rows"], root["total"]["sourceRows"]) == (900, 900, 1800)


def test_a_query_that_is_pushed_whole_is_measured(shop):
    plan = shop.relation("π id (shop.orders)").plan(analyze=True)
    assert (plan.plan.actual.rows, plan.plan.actual.bytes, plan.totals.result.rows) == (20000, 8 * 20000, 20000)


def test_a_search_by_frontier_counts_its_queries(postgres_db):
    execute(postgres_db, "CREATE TABLE e AS SELECT a, a + 1 AS b FROM generate_series(1, 50) a; CREATE INDEX ON e (a)")
    with relix.open(techniques={"frontier": True}).connection("d", postgres_db) as db:
        scan = nodes(db.relation("σ a = 1 (PATH a, b HOPS 3 AS n (d.e))").plan(analyze=True))["PushedScan"]
    assert scan.notes == ("fetched 3 edges in 3 rounds", "the first of 3 queries")
    assert (scan.actual.rows, len(scan.fields["sentQueries"])) == (3, 3)


def test_a_run_that_is_retried_shows_its_last_attempt(db, tmp_path):
    late = csv_of(db, tmp_path, "late", [*range(150_000), "0.123456789012345"])
    plan = late.select("customer > 0").plan(analyze=True)
    assert (plan.totals.result.rows, nodes(plan)["Scan"].actual.rows) == (150_000, 150_001)
    assert "It took 2 attempts" in plan.text()


def test_the_queries_of_a_diffs_checksums_follow_the_plan(shop, postgres_db):
    execute(postgres_db, "CREATE TABLE copy AS SELECT * FROM orders; UPDATE copy SET amount = 9 WHERE id = 5; ANALYZE")
    text = shop.connection("far", postgres_db).relation("shop.orders DIFF BY (id) far.copy").explain(analyze=True)
    assert re.search(r"\d rows .* Also sent to far: SELECT", text)
    assert re.search(r"\nChecksums: 1 of [\d,]+ buckets differ.*\nTotal: 1 row,", text)


def test_an_in_engine_operator_and_its_input_are_stages(db):
    db.table("E", {"a": [1, 2, 3, 9], "b": [2, 3, 4, 9]})
    found = nodes(db.relation("γ COUNT(*) (CLOSURE a, b (σ a < 9 (E)))").plan(analyze=True))
    assert [found[op].actual.rows for op in ("Scan", "Select", "Closure", "Aggregate")] == [4, 3, 6, 1]
    loop = db.relation("ITERATE R (E, π a, b + 1 → b (R)) ROUNDS 3").plan(analyze=True)
    assert (loop.plan.actual.rows, loop.plan.notes, nodes(loop)["Project"].actual) == (4, ("3 rounds",), None)


def test_a_shared_part_is_measured_once(db):
    db.table("T", {"k": [1, 1, 2]})
    plan = db.define("V := { γ k, COUNT(*) → n (T) };").relation("V ⊎ V").plan(analyze=True)
    assert (nodes(plan)["Aggregate"].actual.rows, plan.totals.read.rows, plan.totals.result.rows) == (2, 3, 4)


def test_a_slow_sources_time_is_its_own(db):
    def rows():
        time.sleep(0.2)
        yield (1,)

    plan = db.source("S", {"a": "NUMBER"}, rows).select("a > 0").plan(analyze=True)
    stage, source = plan.plan.actual.seconds, plan.plan.children[0].actual.seconds
    assert source >= 0.2
    assert stage + source <= plan.totals.result.seconds


def test_the_rows_are_discarded_as_they_come(db):
    held = []

    def batches():
        for _ in range(40):
            held.append(pa.total_allocated_bytes())
            yield pa.record_batch({"s": pa.repeat("x" * 100, 10_000)})

    with db.connector("own", lambda *_: lambda *_: batches()):
        db.define('connection c from own { }; source S from c { table: "s", schema: { s: STRING } };')
        assert db.relation("S").plan(analyze=True).totals.result.bytes > 40e6
    assert max(held) - held[0] < 20e6


def test_a_limited_scan_says_so_and_an_endless_one_is_refused(db, tmp_path):
    assert "⟨may have stopped early⟩" in csv_of(db, tmp_path, "all", range(9)).head(1).explain(analyze=True)
    with pytest.raises(relix.UnboundedRelationError):
        db.define('source N from generator { name: "Naturals" };').relation("N").explain(analyze=True)
