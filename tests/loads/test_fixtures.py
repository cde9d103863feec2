"""`fixtures`: a job runs on rows that its test gives, and contacts nothing for them."""

from datetime import date
from decimal import Decimal

import pyarrow as pa
import pytest

import relix

# No placeholder is set and no file is there, so anything that was not stood in for would fail.
JOB = """
    connection shop from database { url: "${SHOP_URL}" };
    connection dw from database { url: "${DW_URL}" };
    connection crm from mongodb { uri: "${CRM_URI}", database: "crm" };
    source Goals from csv("goals.csv") { schema: { region: STRING, since: DATE, goal: NUMBER } };
    source Paid from shop { table: "orders", schema: { id: NUMBER, amount: NUMBER } };
    Totals := γ region, SUM(amount) → total (shop.orders);
"""
FIXTURES = {
    "shop.orders": [{"id": 1, "region": "n", "amount": Decimal("1.5")}, {"id": 2, "region": "n", "amount": 2}],
    "crm.people": [{"name": "Al", "at": {"city": "Oslo"}}, {"name": "Bo"}],
    "goals": [{"goal": 3, "region": "n", "since": "2024-03-01", "ignored": 1}],
    "dw.report.totals": pa.table({"region": ["s"], "total": pa.array([1], pa.decimal128(25, 2))}),
    "dw.log": [],
    "export": {"n": [2, 1]},
}


@pytest.fixture
def job(tmp_path):
    with relix.open(base_dir=tmp_path, env={}, fixtures=FIXTURES) as db:
        yield db.define(JOB)


def test_fixtures_stand_in_for_tables_collections_bindings_and_files(job):
    assert job.relation("Totals ⋈ Goals").to_list() == [("n", 3.5, date(2024, 3, 1), 3)]
    assert job.relation("τ id (Paid)").to_list() == [(1, 1.5), (2, 2)]
    assert job.relation("π name, at.city (τ name (crm.people))").to_list() == [("Al", "Oslo"), ("Bo", None)]
    assert job.read_csv("export.csv").to_list() == [(2,), (1,)]
    assert job.relation("dw.log").count() == 0
    with pytest.raises(relix.AnalysisError, match="SHOP_URL"):
        job.relation("shop.other")


def test_writes_go_to_the_fixtures_and_are_read_back(job):
    totals = job.relation("τ region (dw.report.totals)")
    with job.transaction("dw"):
        count = job.relation("Totals").write_table("dw.report.totals", "upsert", "region")
        job.relation("π id (Paid)").write_table("dw.log", "append")
        job.relation("Goals").write_table("dw.goals")
    assert (count.inserted, totals.to_list()) == (1, [("n", 3.5), ("s", 1)])
    assert (job.relation("dw.log").count(), job.tables("dw")) == (2, ["goals", "log", "report.totals"])


def test_a_test_needs_no_declaration_and_a_wrong_fixture_is_named():
    with relix.open(fixtures=FIXTURES) as db:
        assert db.relation("shop.orders ⋈ Goals").count() == 2
        with pytest.raises(relix.AnalysisError, match="fixture 'Export': it has no column 'm'"):
            db.define('source Export from csv("x.csv") { schema: { m: NUMBER } };')
    with pytest.raises(relix.AnalysisError, match=r"fixture 'a\.b'"):
        relix.open(fixtures={"a.b": 1})
