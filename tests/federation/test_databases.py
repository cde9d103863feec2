"""What holds on every SQL database."""

import subprocess
import sys
from decimal import Decimal

import pytest

import relix
from relix import col
from tests.support.databases import rows

pytestmark = pytest.mark.slow


@pytest.fixture(params=["pg", "lite", "maria"])
def database(request):
    return request.getfixturevalue(request.param)


def numbers(database, *values):
    listed = ", ".join(f"({value})" for value in values)
    return database.create(f"CREATE TABLE t (n INTEGER); INSERT INTO t VALUES {listed}")


def test_a_limit_is_not_pushed_past_a_local_filter(database):
    numbers(database, *range(1, 101))
    assert len(database.rows("λ 2 (σ Sqr(n) > 9.85 (d.t))")) == 2


def test_order_survives_a_projection(database):
    assert numbers(database, 1, 3, 2).pushed("λ 1 (π n → m (τ n DESC (d.t)))") == [(3,)]


def test_null_sorts_last_both_ways(database):
    numbers(database, 2, "NULL", 1)
    assert database.pushed("τ n (d.t)") == [(1,), (2,), (None,)]
    assert database.pushed("τ n DESC (d.t)") == [(2,), (1,), (None,)]
    assert database.pushed("σ n = NULL (WINDOW ROW_NUMBER() SORT n DESC AS r (d.t))") == [(None, 3)]


def test_division_is_exact(database):
    numbers(database, 2, 0, 0)
    assert database.agreed("π 7 / n, n / 3 (σ n > 0 (d.t))") == [(Decimal("3.5"), Decimal("0.6666666667"))]
    assert database.agreed("γ AVG(n) (d.t)") == [(Decimal("0.6666666667"),)]
    with pytest.raises(relix.QueryExecutionError, match="division by zero"):
        database.rows("π 1 / n (d.t)")


def test_awkward_names_and_text_stay_as_they_are(database):
    database.create('''CREATE TABLE "a.b ""c""" ("up%" TEXT, "select" TEXT, "$1 ?" TEXT)''')
    database.create('''INSERT INTO "a.b ""c""" VALUES (''' "'''; DROP TABLE t; --', '%s', ':x'), ('b', '', '')")
    schema = "{ `up%`: STRING, `select`: STRING, `$1 ?`: STRING }"
    database.session.define(rf'source T from d {{ table: "a.b \"c\"", schema: {schema} }};')
    found = database.session.relation("T").select(col("up%") == "'; DROP TABLE t; --")
    assert rows(found) == [("'; DROP TABLE t; --", "%s", ":x")]


def test_a_table_joins_itself_here(database):
    numbers(database, 1, 4)
    assert database.agreed("ρ A (d.t) ⨝ Sqr(A.n) = B.n + 1 ρ B (d.t)") == [(4, 1)]


def test_a_declared_column_that_the_table_lacks_is_an_error(database):
    numbers(database, 1).session.define('source T from d { table: "t", schema: { n: NUMBER, nope: STRING } };')
    with pytest.raises(relix.QueryExecutionError, match="nope"):
        database.rows("T")


def test_a_deep_query_runs(database):
    query = "d.t"
    for step in range(40):
        query = f"δ (λ {100 - step} (τ n ({query})))"
    assert numbers(database, 1, 1).values(query) == [1]


def test_a_deep_expression_runs(database):
    value = "0"
    for step in range(30):
        value = f"IIf(n < {step}, {step}, Coalesce({value}, n))"
    assert numbers(database, 40).values(f"π {value} (d.t)") == [0]


def test_a_long_list_of_alternatives_runs(database):
    test = " ∨ ".join(f"n = {value}" for value in range(2, 1500))
    assert numbers(database, 1, 2).values(f"σ {test} (d.t)") == [2]


@pytest.mark.parametrize("url", ["oracle://scott:tiger@host/db", "jdbc:oracle:thin:scott/tiger@host", "tiger:x@host"])
def test_a_url_that_nothing_serves_is_refused_without_its_secrets(db, url):
    db.define(f'source T from database {{ url: "{url}", table: "t", schema: {{ n: NUMBER }} }};')
    with pytest.raises(relix.RelixError, match="no driver serves") as caught:
        db.relation("T").to_list()
    assert "tiger" not in str(caught.value)


def test_planning_needs_no_url_and_loads_no_driver():
    program = """if True:
        import sys, relix
        db = relix.open(env={}).define('''
            connection shop from jdbc { url: "${SHOP}", dialect: postgres };
            source T from shop { table: "orders", schema: { region: STRING, amount: NUMBER } };
        ''')
        print(db.relation("γ region, SUM(amount) → total (σ amount > 100 (T))").optimized().explain())
        assert not {"sqlalchemy", "psycopg", "pymongo", "adbc_driver_postgresql"} & set(sys.modules)
    """
    plan = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout
    query = 'SELECT "region", SUM("amount") AS "total" FROM "orders" WHERE "amount" > 100 GROUP BY "region"'
    assert plan.strip() == f"PushedScan [jdbc/shop] {query}"
