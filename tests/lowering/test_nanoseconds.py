"""Nanoseconds in TIMESTAMP and TIME, against pandas and pyarrow."""

import copy
import pickle
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import relix

TEXTS = [
    "1969-12-31T23:59:59.999999999Z",
    "2024-01-31T09:30:00Z",
    "2024-01-31T09:30:00.000000001Z",
    "2024-01-31T09:30:00.000000002Z",
    "2024-12-31T23:59:59.999999900Z",
]
MOMENTS = pd.to_datetime(TEXTS, format="ISO8601")
COUNTS = MOMENTS.asi8.tolist()
WHOLE, FAR = datetime(2024, 1, 31, 9, 30, tzinfo=UTC), datetime(9999, 12, 31, tzinfo=UTC)


@pytest.fixture
def db(db):
    db.table("N", pd.DataFrame({"id": range(5), "t": MOMENTS}))
    db.table("U", [{"u": WHOLE}, {"u": FAR}])
    db.table("Whole", pd.DataFrame({"t": pd.to_datetime([WHOLE, None]).as_unit("ns")}))
    return db


def values(db, query, **parameters):
    return [row[0] for row in db.relation(query, **parameters).to_list()]


def counts(relation):
    column = relation.to_arrow().column(0)
    return column.cast(pa.int64()).to_pylist()


def test_every_source_keeps_them(db, tmp_path):
    table = pa.table({"t": pa.array(MOMENTS)})
    pq.write_table(table, tmp_path / "a.parquet")
    pq.write_table(table, tmp_path / "int96.parquet", use_deprecated_int96_timestamps=True)
    (tmp_path / "a.csv").write_text("\n".join(["t", *TEXTS]))
    (tmp_path / "spaced.csv").write_text("\n".join(["t", *(f"{m:%d %b %Y} {str(m)[11:-6]}" for m in MOMENTS)]))
    (tmp_path / "a.jsonl").write_text("\n".join(f'{{"t": "{each}"}}' for each in TEXTS))
    with duckdb.connect(tmp_path / "a.duckdb") as connection:
        connection.execute("CREATE TABLE a AS SELECT CAST(unnest($1) AS TIMESTAMP_NS) AS t", [TEXTS])
    db.connection("d", f"duckdb:///{tmp_path}/a.duckdb")
    db.table("Texts", {"s": TEXTS})
    db.define("I := [\n| t: TIMESTAMP |\n" + "".join(f"| {each} |\n" for each in TEXTS) + "];")
    sources = {
        "parquet": db.read_parquet("a.parquet"),
        **{name: db.read_csv(name) for name in ("a.csv", "spaced.csv")},
        "json": db.read_json("a.jsonl", schema={"t": "TIMESTAMP"}),
        "arrow": db.table("A", table),
        "polars": db.table("P", pl.from_arrow(table)),
        "timestamps": db.table("L", {"t": list(MOMENTS)}),
        "numpy": db.table("Y", {"t": list(np.array(COUNTS, "M8[ns]"))}),
        "ours": db.table("O", {"t": values(db, "π t (N)")}),
        **{q: db.relation(q) for q in ("d.a", "I", "π to_timestamp(s) (Texts)", "π CAST(s AS TIMESTAMP) (Texts)")},
    }
    if int(pa.__version__.partition(".")[0]) >= 27:  # pyarrow 21 writes a negative time of day before 1970
        sources["int96"] = db.read_parquet("int96.parquet")
    assert {name: counts(each) for name, each in sources.items()} == dict.fromkeys(sources, COUNTS)


def test_a_csv_file_may_have_them_far_down(db, tmp_path):
    (tmp_path / "a.csv").write_text("t,c\n" + "2024-01-31T09:30:00Z,09:30\n" * 3000 + f"{TEXTS[2]},09:30:00.0000001\n")
    db.read_csv("a.csv", name="T", schema={"t": "TIMESTAMP", "c": "TIME"})
    assert db.relation("γ COUNT(DISTINCT t), COUNT(DISTINCT c) (T)").to_list() == [(2, 2)]


def test_a_duckdb_file_takes_distant_times_beside_its_own(db, tmp_path):
    with duckdb.connect(tmp_path / "a.duckdb") as connection:
        connection.execute("CREATE TABLE a AS SELECT CAST(NULL AS TIMESTAMP_NS) AS t, $1 AS s", [TEXTS[2]])
    db.connection("d", f"duckdb:///{tmp_path}/a.duckdb")
    assert values(db, "π COALESCE(t, TIMESTAMP '9999-12-31T00:00') (d.a)") == [FAR]
    assert counts(db.relation("π to_timestamp(s) (d.a)")) == [COUNTS[2]]


def test_a_log_keeps_them(db, tmp_path):
    (tmp_path / "a.log").write_text("".join(f'10.0.0.1 - - [{each}] "GET / HTTP/1.1" 200 5\n' for each in TEXTS))
    db.define('connection logs from log { path: "a.log", format: "common" };')
    assert counts(db.relation("π at (logs.a.log)")) == COUNTS


def test_int96_without_them_spans_all_years(db, tmp_path):
    pq.write_table(pa.table({"t": [WHOLE, FAR]}), tmp_path / "a.parquet", use_deprecated_int96_timestamps=True)
    assert db.read_parquet("a.parquet").to_list() == [(WHOLE,), (FAR,)]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("π id (τ t DESC (N))", [4, 3, 2, 1, 0]),
        ("γ COUNT(DISTINCT t) (N)", [5]),
        (f"π id (σ t = TIMESTAMP '{TEXTS[2]}' (N))", [2]),
        (f"π id (σ t > '{TEXTS[1]}' (N))", [2, 3, 4]),
        (f"π id (σ t ∈ {{'{TEXTS[1]}', '{TEXTS[3]}', '9999-01-01T00:00'}} (N))", [1, 3]),
        ("γ COUNT(*) (σ t < TIMESTAMP '9999-12-31T00:00' (N))", [5]),
        (f"π u (σ u < TIMESTAMP '{TEXTS[2]}' (U))", [WHOLE]),
        (f"π u (σ u ∈ {{TIMESTAMP '{TEXTS[2]}'}} (U))", []),
        ("π id (N ⨝ t = u U)", [1]),
        ("π id (τ id (N ⨝ t = s (π CAST(t AS STRING) → s (N))))", [0, 1, 2, 3, 4]),
        ("π id (σ t ∈ (π u (U)) (N))", [1]),
        ("π u (τ id (N ASOF t ≤ u U))", [WHOLE, WHOLE, FAR, FAR, FAR]),
        ("π u (τ id (N ASOF t ≥ u WITHIN DURATION 'PT1S' (σ YEAR(u) = 2024 (U))))", [None, WHOLE, WHOLE, WHOLE, None]),
        ("γ COUNT(*) (π t (N) − π u → t (σ YEAR(u) = 2024 (U)))", [4]),
        ("π s (τ id (SESSIONIZE t GAP DURATION 'PT1S' AS s (N)))", [1, 2, 2, 2, 3]),
        ("π n (τ id (ROLLING COUNT(id) OVER RANGE DURATION 'PT1S' PRECEDING SORT t AS n (N)))", [1, 1, 2, 3, 1]),
        ("γ COUNT(*) (DOWNSAMPLE t BY '1h' USING SUM (N))", [3]),
        ("π CAST(t AS STRING) (N)", TEXTS),
        ("π CAST(to_time(t) AS STRING) (N)", [each[11:-1].removesuffix(":00") for each in TEXTS]),
        ("π EPOCH(t) (N)", [Decimal(each).scaleb(-9) for each in COUNTS]),
        ("π YEAR(t) (N)", list(MOMENTS.year)),
        ("π to_date(t) (N)", list(MOMENTS.date)),
        (f"π to_date('{TEXTS[0]}') (UNIT)", [date(1969, 12, 31)]),
        ("π TO_CHAR(t, 'SS.US') (N)", list(MOMENTS.strftime("%S.%f"))),
        ("π DATE_TRUNC('microsecond', t) (N)", list(MOMENTS.floor("us"))),
        ("π DATEDIFF(day, DATE '1970-01-01', t) (σ id = 0 (N))", [-1]),
        ("π (t + DURATION 'P1D') - t (σ id = 2 (N))", [timedelta(days=1)]),
        ("π id (σ to_time(t) > TIME '09:30' ∧ to_time(t) < TIME '09:30:00.000000002' (N))", [2]),
        # Ordinary pandas data.
        ("π COALESCE(t, TIMESTAMP '9999-12-31T00:00') (Whole)", [WHOLE, FAR]),
        ("τ t (Whole ∪ π u → t (U))", [WHOLE, FAR, None]),
        ("π DATEADD(year, 1000, t) (Whole)", [WHOLE.replace(year=3024), None]),
        ("π TIMESTAMP '9999-12-31T00:00' - t (Whole)", [FAR - WHOLE, None]),
    ],
)
def test_queries(db, query, expected):
    assert values(db, query) == expected


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("t + DURATION 'PT1H'", MOMENTS + pd.Timedelta(hours=1)),
        ("DATE_SUB(t, DURATION 'PT1H')", MOMENTS - pd.Timedelta(hours=1)),
        ("DATEADD(month, 1, t)", MOMENTS + pd.DateOffset(months=1)),
        ("TIMEZONE('Asia/Tokyo', t)", MOMENTS + pd.Timedelta(hours=9)),
        (f"TIMESTAMP '{TEXTS[2]}' + DURATION 'P1D'", pd.DatetimeIndex([MOMENTS[2] + pd.Timedelta(days=1)] * 5)),
    ],
)
def test_moving_a_timestamp_keeps_them(db, expression, expected):
    assert counts(db.relation(f"π {expression} (N)")) == expected.asi8.tolist()


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("π t - TIMESTAMP '2024-01-01T00:00' (N)", "has nanoseconds, which a DURATION cannot hold"),
        ("π t (N) ∪ π u → t (U)", "9999-12-31 00:00:00 is out of range"),
        ("π TIMESTAMP '9999-01-01T00:00:00.000000001' (UNIT)", "years 1678 to 2261"),
    ],
)
def test_what_cannot_keep_them_fails(db, query, message):
    with pytest.raises(relix.RelixError, match=message):
        values(db, query)


def test_python_values_carry_them(db):
    @dataclass
    class Event:
        t: datetime

    found = values(db, "π t (N)")
    assert [each.isoformat() for each in found] == [each.isoformat() for each in MOMENTS]
    assert type(found[1]) is datetime and found[1] < found[2] < found[3] and len(set(found)) == 5
    assert pickle.loads(pickle.dumps(found)) == copy.deepcopy(found) == found
    assert [each.t for each in db.relation("π t (N)").to_list(Event)] == found
    assert values(db, "π id (σ t = $t (N))", t=found[2]) == values(db, "π id (σ t = $t (N))", t=MOMENTS[2]) == [2]
    assert values(db, "π to_time(t) (N)")[1:3] == [time(9, 30), found[2].time()]


def test_targets_keep_them_or_refuse(db, tmp_path):
    db.connection("d", f"duckdb:///{tmp_path}/a.duckdb")
    relation = db.relation("π t, to_time(t) → c (N)")
    expected, schema = relation.to_arrow(), {"t": "TIMESTAMP", "c": "TIME"}
    assert relation.to_pandas()["t"].tolist() == list(MOMENTS)
    relation.write_parquet("a.parquet"), relation.write_csv("a.csv"), relation.write_json("a.json")
    assert pq.read_table(tmp_path / "a.parquet") == expected
    assert db.read_csv("a.csv", schema=schema).to_arrow() == expected
    assert db.read_json("a.json", schema=schema).to_arrow() == expected
    with duckdb.connect(tmp_path / "a.duckdb") as connection:
        connection.execute("CREATE TABLE coarse (t TIMESTAMP)")
    relation.write_table("d.fine")
    assert db.relation("τ t (d.fine)").to_arrow() == expected
    with pytest.raises(relix.RelixError, match=r"column 't' is TIMESTAMP, so .*999999999.* would lose its nanoseconds"):
        db.relation("π t (N)").write_table("d.coarse", mode="append")
    assert db.relation("Whole").write_table("d.coarse", mode="append") == 2
    assert values(db, "τ t (d.coarse)") == [WHOLE, None]
