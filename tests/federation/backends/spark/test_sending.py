"""Other sources' rows go to the cluster to meet its tables."""

import sqlite3
from contextlib import closing
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import pyarrow as pa
import pytest


@pytest.fixture(autouse=True)
def facts(both):
    both.parquet("Facts", id=[n % 50 for n in range(1000)], amount=list(range(1000)))


def test_a_file_and_a_database_are_sent_and_only_the_answer_comes_back(both):
    (both.folder / "rates.csv").write_text("id,rate\n1,0.25\n2,1.5\n")
    with closing(sqlite3.connect(both.folder / "crm.db")) as crm:
        crm.executescript("CREATE TABLE people (id INTEGER, name TEXT); INSERT INTO people VALUES (1, 'a'), (2, 'B')")
    both.define('source Rates from csv("rates.csv") {}; connection crm from database { url: "sqlite:///crm.db" };')
    text = "γ name, SUM(amount * rate) → due (Facts ⋈ Rates ⋈ crm.people)"
    assert set(both.fetched(text)) == {"sent 2 rows to 'spark'"}
    assert "Send [spark/spark] as relix_sent_" in both.big.relation(text).optimized().explain()


def test_every_type_goes_there_and_back(both):
    row = {
        "id": 1,
        "exact": Decimal("-1.50"),
        "real": float("inf"),
        "text": "it's\0é",
        "day": date(1, 1, 1),
        "clock": time(23, 59, 59, 999999),
        "at": datetime(9999, 12, 31, tzinfo=UTC),
        "took": timedelta(days=-200_000, microseconds=1),
        "nested": [{"a": time(1), "b": [True, None]}],
        "nothing": None,
    }
    for session in (both.big, both.small):
        session.table("Small", [row, dict.fromkeys(row) | {"id": 2}])
    assert [event.rows for event in both.run("Facts ⋈ Small").events if event.code == "SEND"] == [2]


def test_no_rows_no_columns_and_many_batches(both):
    for session in (both.big, both.small):
        session.table("Many", pa.table({"amount": pa.array(range(600_000))}))
    assert both.fetched("γ COUNT(*) → n (Facts ⋈ Many)") == ["sent 600000 rows to 'spark'"]
    both.fetched("γ COUNT(*) → n (Facts × (σ amount < 2 (Many)))")
    both.fetched("Facts ⋈ (σ amount < 0 (Many))")


def test_rows_keep_their_order_where_it_breaks_ties(both):
    for session in (both.big, both.small):
        session.table("Marks", pa.table({"since": [5] * 40, "mark": [n * 7 % 40 for n in range(40)]}))
    found, expected = (
        session.relation("σ amount = 9 (Facts)").asof_join(session.relation("Marks"), "amount >= since").run()
        for session in (both.big, both.small)
    )
    assert found.rows == expected.rows
    assert "SEND" in [event.code for event in found.events]


def test_values_of_no_declared_type_are_sent_once_their_type_is_known(both):
    (both.folder / "picks.json").write_text('[{"id": 3}, {"id": 4}]')
    both.define('source Picks from json("picks.json");')
    events = both.run("γ COUNT(*) → n (Facts ⋈ (π id (Picks)))").events
    assert [event.rows for event in events if event.code == "SCAN"] == [2, 1]


def test_rows_that_stay_here_after_all_are_read_once(both):
    calls = []
    both.big.source("Once", {"k": "NUMBER"}, lambda: calls.append(1) or [(3,)])
    both.big.function("Same", lambda a, b: a == b, ["NUMBER", "NUMBER"], "BOOLEAN")
    joined = both.big.relation("Facts").join(both.big.relation("Once"), "Same(id, k) = true").run()
    assert (len(joined.rows), calls) == (20, [1])
    assert "SEND" not in [event.code for event in joined.events]


def test_a_single_row_of_the_clusters_comes_to_meet_a_file(both):
    (both.folder / "days.csv").write_text("day\n1\n")
    both.define('source Days from csv("days.csv") { schema: { day: NUMBER } };')
    assert "Send" not in both.big.relation("Days × (γ MAX(amount) → most (Facts))").optimized().explain()


def test_a_databases_table_that_is_mentioned_twice_is_sent_once(both):
    with closing(sqlite3.connect(both.folder / "crm.db")) as crm:
        crm.executescript("CREATE TABLE people (id INTEGER); INSERT INTO people VALUES (1), (2)")
    both.define('connection crm from database { url: "sqlite:///crm.db" };')
    assert both.fetched("(γ id, SUM(amount) → total (crm.people ⋈ Facts)) × crm.people") == ["sent 2 rows to 'spark'"]
