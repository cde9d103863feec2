"""The generic dialect, the `collation` option, and connections made from a caller's own handles."""

from contextlib import closing
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from urllib.parse import urlsplit

import pytest
import sqlalchemy
from sqlalchemy.dialects import mssql, oracle

import relix
from tests.support.databases import Database, rows, sent

TABLE = """
    CREATE TABLE t (n INTEGER, "Up%" DECIMAL(6, 2), s VARCHAR(9), day DATE, f REAL);
    INSERT INTO t VALUES (1, 0.1, 'ok', '2024-02-29', 6.1), (2, 2.5, 'OK', NULL, NULL), (3, NULL, 'ok ', NULL, NULL)
"""
DRIVERS = {"postgresql": "postgresql+psycopg", "mysql": "mysql+pymysql", "sqlite": "sqlite"}


@pytest.fixture(params=["pg", "lite", "maria"])
def database(request):
    return request.getfixturevalue(request.param).create(TABLE)


@pytest.fixture
def opened(tmp_path):
    """Opens a database again, with other options."""
    sessions = []
    yield lambda database, **options: sessions.append(Database(database.url, tmp_path, **options)) or sessions[-1]
    for each in sessions:
        each.close()


@pytest.fixture
def engine(database):
    scheme, _, rest = database.url.partition(":")
    made = sqlalchemy.create_engine(f"{DRIVERS[scheme]}:{rest}", pool_size=1, max_overflow=0, pool_timeout=5)
    yield made
    made.dispose()


def test_generic_is_sent_no_cte_for_a_view_that_is_read_twice(database, opened):
    generic = opened(database, dialect="generic")
    generic.session.define("V := { τ n DESC (π n (d.t)) }; W := { τ n DESC (d.t) };")
    assert generic.values("τ n (V ⊎ π n (d.t) ⊎ π n (σ n > 2 (ρ X (d.t)) ⋉ X.n = W.n W))") == [1, 1, 2, 2, 3, 3, 3]


def test_generic_sends_columns_plain_tests_and_a_count(database, opened):
    generic = opened(database, dialect="generic")
    assert generic.pushed("σ n = 1 (d.t)") == [(1, Decimal("0.1"), "ok", date(2024, 2, 29), 6.1)]
    assert generic.pushed("π n (σ `Up%` > 0.1 ∨ ¬(n ∈ {1, 2}) ∧ `Up%` = NULL (d.t))") == [(2,), (3,)]
    assert generic.pushed("γ COUNT(*) (σ n < 2.5 (d.t))") == [(2,)]


def test_generic_keeps_the_rest_here(database, opened):
    generic = opened(database, dialect="generic")
    query = 'λ 1 (τ n DESC (π n / 2 → n (σ s = "ok" ∧ n < 3 (d.t))))'
    assert generic.agreed(query) == [(Decimal("0.5"),)]
    (native,) = generic.sent(query)
    assert "< 3" in native and not any(word in native for word in ("'ok'", "ORDER", "LIMIT", "/"))
    with pytest.raises(relix.AnalysisError, match="did you mean 't'"):
        generic.rows("d.tt")


def test_generic_does_not_compare_sqlites_stray_text(lite, opened):
    generic = opened(lite.create("CREATE TABLE t (n INT); INSERT INTO t VALUES ('n/a')"), dialect="generic")
    with pytest.raises(relix.QueryExecutionError, match="column 'n'"):
        generic.rows("γ COUNT(*) (σ n > 1 (d.t))")


def test_generic_reads_postgres_types_or_refuses_them_by_name(pg, opened):
    pg.create("""
        CREATE SCHEMA s;
        CREATE VIEW s.v AS SELECT 'ab'::char(4) AS c, '[0.12345678901234567890]'::jsonb AS j, '1 day'::interval AS i,
            '2024-07-01 03:00+09'::timestamptz AS t, '\\x00ff'::bytea AS b, ARRAY[1] AS a, 'NaN'::numeric AS nan,
            '1 month'::interval AS months
    """)
    generic = opened(pg, dialect="generic")
    moment = datetime(2024, 6, 30, 18, tzinfo=UTC)
    expected = "ab", [Decimal("0.12345678901234567890")], timedelta(days=1), moment, b"\x00\xff"
    assert generic.rows("π c, j, i, t, b (d.s.v)") == [expected]
    for name in ("a", "nan", "months"):
        with pytest.raises(relix.QueryExecutionError, match=f"column '{name}'"):
            generic.rows(f"π {name} (d.s.v)")


def test_generic_reads_mariadb_types_or_refuses_them_by_name(maria, opened):
    maria.create(f"""
        SET sql_mode = '';
        CREATE TABLE t (u BIGINT UNSIGNED, f FLOAT, b BIT(1), at TIMESTAMP, zero DATE, long_time TIME);
        INSERT INTO t VALUES ({2**64 - 1}, 1234567.8, 0, '2024-07-01 03:00', '0000-00-00', '30:15')
    """)
    generic = opened(maria, dialect="generic")
    assert generic.rows("π u, f, b, `at` (d.t)") == [
        (2**64 - 1, 1234567.8, False, datetime(2024, 6, 30, 18, tzinfo=UTC))
    ]
    for name in ("zero", "long_time"):
        with pytest.raises(relix.QueryExecutionError, match=f"column '{name}'"):
            generic.rows(f"π {name} (d.t)")


@pytest.mark.parametrize("url", ["jdbc:sqlserver://127.0.0.1;databaseName=db", "mssql+pymssql://127.0.0.1/db"])
def test_sql_server_is_planned_for_as_generic(db, url):
    db.define(f'source T from database {{ url: "{url}", table: "t", schema: {{ n: NUMBER, s: STRING }} }};')
    plan = db.relation('σ n > 1 ∧ s = "x" (T)').optimized().explain()
    assert plan.strip().endswith('SELECT "n", "s" FROM "t" WHERE "n" > 1')


@pytest.mark.parametrize("collation", ["database", "misspelled"])
def test_only_exact_claims_a_collation(database, opened, collation):
    assert opened(database, collation=collation).pushed('π n (τ n (σ s ≥ "ok" (d.t)))') == [(1,), (3,)]
    assert opened(database, collation=collation, dialect="generic").agreed('π n (σ s = "ok" (d.t))') == [(1,)]


@pytest.mark.parametrize("options", [{}, {"dialect": "generic"}])
def test_an_exact_collation_sends_bare_columns(database, opened, options):
    exact = {"postgresql": 'COLLATE "C"', "mysql": "COLLATE utf8mb4_nopad_bin", "sqlite": "COLLATE BINARY"}
    collate = exact[urlsplit(database.url).scheme]
    database.create(f"CREATE TABLE e (s VARCHAR(9) {collate}); INSERT INTO e VALUES ('a'), ('B'), ('a ')")
    claimed = opened(database, collation="exact", **options)
    assert claimed.pushed('σ s < "a" ∨ s = "a" (d.e)') == [("B",), ("a",)]
    assert claimed.agreed("τ s (d.e)") == [("B",), ("a",), ("a ",)]
    assert "COLLATE" not in claimed.sent('τ s (σ s < "a" (d.e))')[0]


def test_a_url_makes_a_connection(database, db):
    assert db.connection("c", database.url).relation("c.t").count() == 3
    assert db.connection("c", database.url).relation("c.t").count() == 3
    with pytest.raises(relix.AnalysisError, match="already a connection 'c'"):
        db.connection("c", "sqlite:///other.db")


def test_a_name_keeps_its_handle(db):
    first, second = (sqlalchemy.create_engine("sqlite://") for _ in range(2))
    db.connection("c", first).connection("c", first)
    with pytest.raises(relix.AnalysisError, match="already a connection 'c'"):
        db.connection("c", second)


def test_an_engine_gets_its_own_dialect_and_stays_open(database, engine):
    query = 'γ s, SUM(n) → total, MAX(`Up%`) → most (σ s ≠ "OK" (d.t))'
    with relix.open(env={}) as db:
        db.connection("d", engine)
        assert sent(db.relation(query)) == database.sent(query)
        for each in (query, "d.t", "π n / 3, day - DATE '2024-01-01' (d.t)", "ρ A (d.t) ⨝ Sqr(A.n) = B.n ρ B (d.t)"):
            assert sorted(rows(db.relation(each))) == sorted(database.rows(each))
        with pytest.raises(relix.QueryExecutionError, match="division by zero"):
            db.relation("π 1 / (n - 1) (d.t)").to_list()
        shown = db.definitions() + db.ir() + repr(db.statements()) + repr(db.relation("d.t"))
        assert (urlsplit(database.url).password or "test.db") not in shown
        assert not relix.open().validate(db.definitions())
    assert engine.pool.checkedin() == 1
    with engine.begin() as connection:
        assert connection.exec_driver_sql("DELETE FROM t").rowcount == 3


@pytest.mark.parametrize(
    ("database", "settings"),
    [
        ("pg", "SELECT pg_backend_pid(), current_setting('TimeZone'), current_setting('transaction_read_only')"),
        ("maria", "SELECT CONNECTION_ID(), @@time_zone, @@sql_mode, @@optimizer_switch, @@max_sort_length"),
    ],
    indirect=["database"],
)
def test_an_engines_settings_are_left_as_they_were(engine, db, settings):
    def current():
        with engine.connect() as connection:
            return connection.exec_driver_sql(settings).one()

    before = current()
    assert db.connection("c", engine).relation("c.t").count() == 3
    with pytest.raises(relix.QueryExecutionError):
        db.relation("π 1 / (n - 1) (c.t)").to_list()
    assert current() == before


def test_an_engine_in_memory_is_read(db):
    engine = sqlalchemy.create_engine("sqlite://")
    with engine.begin() as connection:
        connection.exec_driver_sql("CREATE TABLE t AS SELECT CAST(4 AS INT) AS n")
    assert rows(db.connection("c", engine).relation("π Sqr(n) (c.t)")) == [(2,)]
    engine.dispose()


def test_a_mongo_database_is_read_and_stays_open(mongodb, mongo_db):
    mongo_db.c.insert_one({"n": 1})
    for target in (mongo_db, urlsplit(mongodb)._replace(path=f"/{mongo_db.name}").geturl()):
        with closing(relix.open(env={})) as db:
            assert rows(db.connection("docs", target).relation("π n (docs.c)")) == [(1,)]
    assert mongo_db.c.count_documents({}) == 1


def test_anything_else_is_refused(db):
    with pytest.raises(relix.AnalysisError, match="a URL, a SQLAlchemy Engine or a pymongo Database, not int"):
        db.connection("c", 5)


@pytest.mark.parametrize(
    ("server", "reflected", "stored", "expected"),
    [
        ("oracle", oracle.NUMBER(10, 2), "12.25", Decimal("12.25")),
        ("oracle", oracle.NUMBER(), "0.125", Decimal("0.125")),
        ("oracle", oracle.NUMBER(30, 0), "1" * 30, int("1" * 30)),
        ("oracle", oracle.NUMBER(5, -2), "1200", 1200),
        ("oracle", oracle.RAW(2), "'ab'::bytea", b"ab"),
        ("oracle", oracle.INTERVAL(), "INTERVAL '26 hours'", timedelta(hours=26)),
        ("mssql", mssql.MONEY(), "922337203685477.5807", Decimal("922337203685477.5807")),
        ("mssql", mssql.SMALLMONEY(), "-214748.3648", Decimal("-214748.3648")),
        ("mssql", mssql.TIMESTAMP(), "'ab'::bytea", b"ab"),
    ],
)
def test_the_types_that_sqlalchemy_reports_for_other_servers(
    pg, opened, monkeypatch, server, reflected, stored, expected
):
    """Neither server can be had here, so Postgres holds the value, and is reflected as they would be."""
    pg.create(f"CREATE TABLE t AS SELECT {stored} AS v")

    def get_columns(inspector, name, schema):
        inspector.dialect.name = server
        return [{"name": "v", "type": reflected}]

    monkeypatch.setattr(sqlalchemy.Inspector, "get_columns", get_columns)
    assert opened(pg, dialect="generic").values("d.t") == [expected]
