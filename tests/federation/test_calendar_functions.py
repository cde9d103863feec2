"""The calendar's functions, and the others that a database is sent, give there what they give here."""

from contextlib import closing
from datetime import datetime

import pytest

import relix
from tests.federation.backends.mongodb import answers
from tests.lowering.functions.test_calendar import CALLS, MOMENTS, written
from tests.properties.reference.calendar import DATE_PATTERNS
from tests.support.databases import Database

pytestmark = pytest.mark.slow


ROWS = ", ".join(
    f"({n - 3}, {n * 123.456 - 500:.3f}, '{each.date()}', '{each.replace(tzinfo=None)}')"
    for n, each in enumerate(MOMENTS)
)
TABLE = f"""CREATE TABLE t (n INTEGER, x NUMERIC(9, 3), d DATE, ts TIMESTAMP);
    INSERT INTO t VALUES {ROWS}, (NULL, NULL, NULL, NULL);"""
CHOICES = ["LEAST(n, 2, n * n)", "GREATEST(n, 0)", "NULLIF(n, 1)", "Choose(n, 5, n)", "CBool(Coalesce(n, 0))"]
OTHERS = [
    *("TRUNC(x, 2)", "TRUNC(x, -2)", "TRUNC(n, -1)", "TRUNC(x, n)", "Pi()", "GREATEST(d, DATE '2000-01-01')"),
    *("DATEADD(month, n, d)", "DATEADD(week, n, ts)", "DATEADD(hour, n, ts)", "DATEADD(hour, 24 * n, d)"),
    *("DATE_ADD(ts, d - DATE '2024-01-01' - (d - DATE '2023-12-30'))", "DATE_SUB(d, INTERVAL 1 DAY * n)"),
    *("ADD_MONTHS(ts, n)", "MAKE_DATE(YEAR(d), 2, n + 4)", "DATEDIFF(second, d, ts)", "EPOCH(ts - to_timestamp(d))"),
]


@pytest.fixture
def duck(tmp_path):
    with closing(Database(f"duckdb:///{tmp_path}/test.duckdb", tmp_path)) as database:
        yield database


@pytest.fixture(params=["pg", "maria", "duck"])
def database(request):
    types = TABLE.replace("TIMESTAMP", "DATETIME(6)") if request.param == "maria" else TABLE
    return request.getfixturevalue(request.param).create(types)


def test_they_are_sent(database):
    for calls in ([written(call, "d") for call in CALLS], [written(call, "ts") for call in CALLS], OTHERS + CHOICES):
        assert database.pushed(f"π {', '.join(calls)} (d.t)")
    assert database.pushed("γ TO_CHAR(ts, 'Mon YYYY') → k, DOW(d) → w, COUNT(*) → c (σ ISODOW(d) < 6 (d.t))")
    assert database.agreed("π ts AT TIME ZONE 'Asia/Tokyo', Log(2, 1 + x * x), FORMAT(x, 1), TO_CHAR(x, '990.0') (d.t)")


def test_their_faults_are_errors_there_too(database):
    faults = {"MAKE_DATE(2023, 2, 25 + n)": "no date", "DATEADD(year, 2, d)": "outside", "DATEADD(hh, n, d)": "part of"}
    for call, message in faults.items():
        assert database.pushed(f"π {call} (σ n = 0 (d.t))")
        with pytest.raises(relix.QueryExecutionError, match=message):
            database.rows(f"π {call} (d.t)")


def test_a_call_that_can_only_fail_does_so_there(database):
    for call, message in (("DATEADD('days', n, d)", "not 'days'"), ("LEAST(n, 'a')", "LEAST cannot compare")):
        with pytest.raises(relix.QueryExecutionError, match=message):
            database.rows(f"π n, {call} (d.t)")


@pytest.mark.parametrize("call", ["TO_CHAR(d, 'YYYY')", "WEEK(d)", "DATEADD(month, 1, d)", "DATEDIFF(day, d, NOW())"])
def test_infinity_is_no_date(pg, call):
    pg.create("CREATE TABLE t (d date); INSERT INTO t VALUES ('infinity')")
    with pytest.raises(relix.QueryExecutionError, match="infinite"):
        pg.rows(f"π {call} (d.t)")


def test_dates_are_written_as_postgres_writes_them(pg):
    pg.create(TABLE)
    for pattern in DATE_PATTERNS:
        theirs = pg.session.sql("d", f"SELECT n, to_char(ts, '{pattern}') AS s FROM t").sort("n").to_list()
        assert pg.values(f"π TO_CHAR(ts, '{pattern}') (τ n (d.t))") == [text for _, text in theirs]


def test_sqlite_chooses(lite):
    assert lite.create(TABLE).pushed(f"π {', '.join(CHOICES)} (d.t)")


def test_mongodb_reads_a_dates_fields_and_takes_a_computed_bound(db, mongodb, mongo_db):
    mongo_db.t.insert_many([{"d": datetime(each.year, each.month, each.day, 20)} for each in MOMENTS] + [{}])
    db.define(f"""connection docs from mongodb {{ uri: "{mongodb}", database: "{mongo_db.name}" }};
        source T from docs {{ table: "t", schema: {{ d: DATE }} }};""")
    fields = ", ".join(f"{name}(d)" for name in ("DOW", "ISODOW", "DOY", "QUARTER", "WEEK", "ISOYEAR"))
    others = "DATEDIFF(day, d, DATE '2024-03-04'), GREATEST(d, DATE '2000-01-01'), NULLIF(d, DATE '2024-02-29')"
    assert answers.pushed(db, f"π {fields}, {others} (@)")
    bound = "to_date(DATEADD(month, -1, DATE_TRUNC('month', TIMESTAMP '2024-04-15T10:00:00Z')))"
    assert len(answers.pushed(db, f"σ d ≥ {bound} ∧ d ≤ MAKE_DATE(YEAR(DATE '2024-06-01'), 12, 31) (@)")) == 2
