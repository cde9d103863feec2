"""The further aggregates, grouping sets, frames and ties in each SQL database, against the local engine."""

import re

import pytest

from relix import QueryExecutionError

pytestmark = pytest.mark.slow


ALL = "postgres mariadb sqlite duckdb"
ROLLING = "π id, c (ROLLING {} AS c (d.orders))"

# Each query, and the databases that take it whole.
QUERIES = {
    "distinct": ("γ COUNT(DISTINCT status) → a, SUM(DISTINCT qty) → b (d.orders)", ALL),
    "filter": ("γ customer, COUNT(*) FILTER (WHERE qty > 0) → a, BOOL_OR(qty < 0) → b (d.orders)", ALL),
    "variance": ("γ customer, VARIANCE(amount) → a, STDDEV(amount) → b (d.orders)", "postgres duckdb"),
    "variance_of_floats": ("γ VAR_POP(weight) → a (σ id < 3 (d.orders))", "duckdb"),
    "median": ("γ MEDIAN(amount) → a, PERCENTILE_CONT(0.9, qty) → b (d.orders)", "postgres mariadb duckdb"),
    "percentile_disc": ("γ PERCENTILE_DISC(0.5, status) → a (d.orders)", "postgres mariadb duckdb"),
    "mode": ("γ customer, MODE(status) → a (d.orders)", ALL),
    "string_agg": ("γ STRING_AGG(DISTINCT status, '/' ORDER BY id DESC) → a (d.orders)", "postgres duckdb"),
    "rollup": ("γ ROLLUP (customer, status), SUM(qty) → a, GROUPING(status) → b (d.orders)", ALL),
    "nulls_first": ("π id (τ status DESC NULLS FIRST, id NULLS FIRST (d.orders))", ALL),
    "offset": ("π id (OFFSET 2 (τ id (d.orders)))", ALL),
    "with_ties": ("π id (TOP 1, 1 WITH TIES qty DESC (d.orders))", ALL),
    "nth_value": ("π id, c (WINDOW NTH_VALUE(status, 2) SORT id PER customer AS c (d.orders))", ALL),
    "cume_dist": ("π id, c (WINDOW CUME_DIST() SORT qty AS c (d.orders))", "postgres duckdb"),
    "rows": (ROLLING.format("SUM(qty) OVER ROWS BETWEEN 1 FOLLOWING AND 2 FOLLOWING SORT id"), ALL),
    "far_rows": (ROLLING.format("MIN(qty) OVER ROWS BETWEEN 1e20 PRECEDING AND 1e20 FOLLOWING SORT id"), ALL),
    "peers": (ROLLING.format("COUNT(id) OVER RANGE BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING SORT status"), ALL),
    "range": (ROLLING.format("SUM(id) OVER RANGE 2.5 PRECEDING SORT qty NULLS FIRST"), "postgres duckdb"),
    "range_in_time": (ROLLING.format("SUM(id) OVER RANGE DURATION 'P31D' PRECEDING SORT placed"), "postgres duckdb"),
}


@pytest.mark.parametrize("name", QUERIES)
@pytest.mark.parametrize("backend", [*ALL.split(), "generic"])
def test_one_answer(backend, name, request, snapshot):
    shop, (query, homes) = request.getfixturevalue(f"{backend}_shop"), QUERIES[name]
    assert (shop.pushed if backend in homes else shop.agreed)(query)
    if backend == "postgres":
        assert query + "\n" + re.sub(r"  ~\S+ rows?", "", shop.plan(query)).strip() == snapshot


@pytest.mark.parametrize("backend", ALL.split())
@pytest.mark.parametrize(
    ("aggregate", "message"),
    [
        ("MEDIAN(status)", "must be a number"),
        ("PERCENTILE_DISC(2, id)", "from 0 to 1"),
        ("PERCENTILE_DISC(Mod(id, 2), id)", "differs within a group"),
    ],
)
def test_errors_need_a_row(backend, aggregate, message, request):
    shop = request.getfixturevalue(f"{backend}_shop")
    assert shop.rows(f"γ {aggregate} (σ id > 9 (d.orders))") == [(None,)]
    with pytest.raises(QueryExecutionError, match=message):
        shop.rows(f"γ {aggregate} (d.orders)")


@pytest.mark.parametrize("aggregate", ["COUNT(DISTINCT n)", "SUM(DISTINCT n)", "MODE(n)", "PERCENTILE_DISC(0, n)"])
def test_stray_text_in_sqlite_is_no_value(aggregate, sqlite_shop):
    sqlite_shop.create("CREATE TABLE IF NOT EXISTS strays (n INTEGER); INSERT INTO strays VALUES (1), (1), ('one')")
    with pytest.raises(QueryExecutionError, match="'n'"):
        sqlite_shop.rows(f"γ {aggregate} (d.strays)")
