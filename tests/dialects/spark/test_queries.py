"""The SQL that each operator and function becomes in Spark. Each query also runs, there and locally."""

import pytest

import relix
from tests.bench.tpch.data import Data
from tests.bench.tpch.placements import ALL_IN_PARQUET, placed
from tests.bench.tpch.questions import QUESTIONS
from tests.dialects.test_sql_databases import EXPRESSIONS, OPERATORS, SIDES, plan
from tests.support.spark_views import rows_as_query

COLUMNS = {
    "orders": ["int", "int", "string", "decimal(10, 2)", "int", "double", "boolean", "date", "timestamp"],
    "customers": ["int", "string", "int"],
}
BEYOND_POSTGRES = {
    "collect": "γ customer, COLLECT(qty) → all (τ id DESC (d.orders))",
    "unnest": "μ x WITH ORDINALITY at (π id, [id, qty] → x (d.orders))",
    "unnest_outer": "μ OUTER x WITH ORDINALITY at (π id, IIf(id > 3, [status, 'z'], []) → x (d.orders))",
    "unpivot": "UNPIVOT (id, amount) AS (name, value) (π id, amount, paid (d.orders))",
    "union_of_kinds": "π IIf(paid, id, status) → x (d.orders) ∪ π IIf(credit > 3, name, credit) → x (d.customers)",
    "select_text_as_date": "π id (σ placed = CStr(Coalesce(placed, DATE '2000-01-01')) (d.orders))",
    "guarded_join": SIDES.format("⨝ O.customer = C.customer ∧ qty ≠ 0 ∧ credit / qty > 0"),
    "deviation": "γ customer, STDDEV(amount) → s, VAR_POP(amount) → v, MEDIAN(qty) → m (d.orders)",
    "string_agg": "γ STRING_AGG(status, ', ' ORDER BY id DESC) → s, COUNT(DISTINCT qty) → n (d.orders)",
    "range_frame": "ROLLING SUM(id) OVER RANGE BETWEEN 2.5 PRECEDING AND 3 FOLLOWING SORT qty DESC AS s (d.orders)",
    "empty_range": "ROLLING SUM(id) OVER RANGE BETWEEN 0 PRECEDING AND 1 PRECEDING SORT qty AS s (d.orders)",
    "offset": "OFFSET 2 (τ id (π id (d.orders)))",
}
QUERIES = OPERATORS | BEYOND_POSTGRES
VALUES = [*EXPRESSIONS, "UCase(status)", "Sqr(id)", "[id, amount]", "{a: id, b: [status]}", "CStr([shipped])"]
DATA = Data(0.01)


@pytest.fixture(scope="module")
def shop(cluster, duckdb_shop):
    for name, types in COLUMNS.items():
        table = duckdb_shop.relation(f"d.{name}")
        columns = dict(zip(table.schema().names, types, strict=True))
        cluster.create(**{name: rows_as_query(columns, table.to_list())})
    return cluster


@pytest.mark.parametrize("name", QUERIES)
def test_operator(name, shop, snapshot):
    assert shop.pushed(QUERIES[name])
    assert plan(shop, QUERIES[name]) == snapshot


def test_values(shop, snapshot):
    assert shop.pushed(f"π {', '.join(f'{text} → x{at}' for at, text in enumerate(VALUES))} (d.orders)")
    assert "\n".join(plan(shop, f"π {text} → x (d.orders)") for text in VALUES) == snapshot


def test_analyze_counts_the_rows_that_cross(shop):
    plan = shop.relation("γ MAX(Sin(id)) → m (σ id < 3 (d.orders))").plan(analyze=True)
    assert (plan.totals.read.rows, plan.totals.result.rows) == (2, 1)


def test_what_stays_here(shop, snapshot):
    texts = [
        "Sin(id)",
        "CStr([weight])",
        "Round(weight, -1)",
        "amount / 3 * (amount / 7) * (amount / 9) * (amount / 11)",
    ]
    queries = [*(f"π {text} → x (d.orders)" for text in texts), "λ 20000000 (τ id (d.orders))"]
    for query in queries:
        assert not shop.plan(query).startswith("PushedScan")
    assert "\n".join(plan(shop, query) for query in queries) == snapshot


@pytest.fixture(scope="module")
def tpch(spark):
    with placed(DATA, ALL_IN_PARQUET) as declarations, relix.open(spark=spark) as db, DATA.in_duckdb() as oracle:
        yield db.define(declarations), oracle


@pytest.mark.parametrize("question", QUESTIONS, ids=lambda question: question.name)
def test_a_tpch_question_over_parquet_is_one_query(question, tpch):
    db, oracle = tpch
    [relation] = db.script(question.script)
    assert relation.optimized().plan().plan.op == "PushedScan"
    assert question.difference(relation.to_list(), oracle.sql(question.sql).fetchall()) is None
