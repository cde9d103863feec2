"""Infinite dates and timestamps, from Postgres and DuckDB, pushed and local."""

from contextlib import closing
from datetime import UTC, date, datetime

import duckdb
import pytest

import relix
from tests.support.databases import Database, ask, rows

LOW, HIGH = relix.Infinity.NEGATIVE, relix.Infinity.POSITIVE
DAY, MOMENT = date(2024, 3, 1), datetime(2024, 3, 1, tzinfo=UTC)
TABLE = """CREATE TABLE t (id int, d date, m timestamp, z timestamptz);
    INSERT INTO t VALUES (1, '-infinity', '-infinity', '-infinity'),
        (2, '2024-03-01', '2024-03-01', '2024-03-01 00:00:00+00'),
        (3, 'infinity', 'infinity', 'infinity'), (4, NULL, NULL, NULL);"""
ROWS = [(1, LOW, LOW, LOW), (2, DAY, MOMENT, MOMENT), (3, HIGH, HIGH, HIGH), (4, None, None, None)]
ANSWERS = {
    "τ d ({t})": ROWS,
    "π id (σ m > TIMESTAMP '9999-12-31T00:00' ({t}))": [(3,)],
    "π id (σ d = 'infinity' ∧ m = TIMESTAMP 'infinity' ({t}))": [(3,)],
    "π id (σ d ∈ {{DATE '-infinity', DATE '2000-01-01'}} ({t}))": [(1,)],
    "γ MIN(d), MAX(m), COUNT(DISTINCT z) ({t})": [(LOW, HIGH, 3)],
    "γ COUNT(*) (π d ({t}) ⋈ π d (Local))": [(3,)],
    "π CAST(d AS STRING), CAST(m AS STRING) (σ id = 1 ({t}))": [("-infinity", "-infinity")],
    "π m + DURATION 'P1D', to_date(m), to_timestamp(d), DATE_TRUNC('day', m) (σ id = 3 ({t}))": [(HIGH,) * 4],
    "π LAST_DAY(m) (σ id = 1 ({t}))": [(LOW,)],
    "π YEAR(d) (σ d > '-infinity' ∧ d < 'infinity' ({t}))": [(2024,)],
    "π id (σ d > '-infinity' ∧ d < 'infinity' ∧ YEAR(d) = 2024 ({t}))": [(2,)],
    "π NULLIF(d, DATE 'infinity') (σ id = 3 ({t}))": [(None,)],
    "π id (σ m > TIMESTAMP '2024-03-01T00:00:00.000000001' ({t}))": [(3,)],
}


@pytest.fixture(params=["postgres", "duckdb"])
def source(request, tmp_path):
    url = request.getfixturevalue("postgres_db") if request.param == "postgres" else f"duckdb:///{tmp_path}/a.duckdb"
    with closing(Database(url, tmp_path).create(TABLE)) as database:
        duckdb.connect().execute(f"{TABLE} COPY t TO '{tmp_path}/t.parquet'").close()
        database.session.read_parquet("t.parquet", name="Local")
        yield database


@pytest.mark.parametrize("table", ["d.t", "Local"])
def test_they_are_ordinary_data(source, table):
    assert {query: source.rows(query.format(t=table)) for query in ANSWERS} == ANSWERS
    assert rows(source.session.relation(f"π id (σ d = $d ({table}))", d=HIGH)) == [(3,)]


@pytest.mark.parametrize("table", ["d.t", "Local"])
def test_a_function_without_such_a_value_fails(source, table):
    calls = ["YEAR(d)", "EPOCH(m)", "m - z", "DATEDIFF(day, d, m)", "DATEADD(day, 1, d)", "to_time(m)"]
    for call in [*calls, "TO_CHAR(d, 'MM')", "TIMEZONE('Asia/Tokyo', m)"]:
        with pytest.raises(relix.QueryExecutionError, match="infinit"):
            source.rows(f"π {call} ({table})")


def test_postgres_and_duckdb_take_them_and_other_targets_refuse(source, postgres_db, tmp_path):
    session = source.session
    session.connection("p", postgres_db).connection("k", f"duckdb:///{tmp_path}/b.duckdb")
    session.connection("s", f"sqlite:///{tmp_path}/c.db")
    relation = source.relation("d.t")
    duckdb.connect(tmp_path / "b.duckdb").close()
    (tmp_path / "c.db").touch()
    for target in ("p.copied", "k.copied"):
        relation.write_table(target)
        assert source.rows(f"τ id ({target})") == ROWS
    assert ask(postgres_db, "SELECT d::text, m::text FROM copied WHERE id = 1") == [("-infinity", "-infinity")]
    for refuse in (relation.to_arrow, lambda: relation.write_parquet("a.parquet"), lambda: relation.write_table("s.t")):
        with pytest.raises(relix.RelixError, match="column 'd' holds an infinite date"):
            refuse()
    with pytest.raises(relix.RelixError, match="column 'd': a cell cannot hold -infinity"):
        relation.write_xlsx("a.xlsx")


def test_python_orders_them_among_dates():
    assert sorted([HIGH, DAY, LOW]) == [LOW, DAY, HIGH]
    assert LOW <= LOW < MOMENT <= HIGH
