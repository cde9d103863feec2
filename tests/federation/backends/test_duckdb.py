"""A DuckDB file as a source."""

from contextlib import closing
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import pandas as pd
import pytest

import relix
from tests.support.databases import Database


@pytest.fixture
def duck(tmp_path):
    with closing(Database(f"duckdb:///{tmp_path}/test.duckdb", tmp_path)) as database:
        yield database


VALUES = {
    "TINYINT": ("-128", -128),
    "UBIGINT": ("18446744073709551615", 2**64 - 1),
    "HUGEINT": (f"{10**37}", 10**37),
    "BIGNUM": ("-12", -12),
    "DECIMAL(38, 30)": ("'0.1234567890123456789'", Decimal("0.1234567890123456789")),
    "FLOAT": ("6.1", 6.1),
    "ENUM('z', 'a')": ("'z'", "z"),
    "UUID": ("'00000000-0000-0000-0000-00000000000a'", "00000000-0000-0000-0000-00000000000a"),
    "BIT": ("'0101'", "0101"),
    "DATE": ("'2024-02-29'", date(2024, 2, 29)),
    "TIME": ("'09:30:00.5'", time(9, 30, 0, 500_000)),
    "TIMESTAMPTZ": ("'2024-03-01 09:00+09'", datetime(2024, 3, 1, tzinfo=UTC)),
    "TIMESTAMP_NS": ("'1970-01-01 00:00:00.000001999'", pd.Timestamp(1999, tz=UTC)),
    "INTERVAL": ("'200000 days 1 second'", timedelta(days=200_000, seconds=1)),
    "INTEGER[2]": ("[1, NULL]", [1, None]),
    'STRUCT("a b" INTERVAL[], c VARCHAR)': ("{'a b': ['1 day'], c: 'x'}", {"a b": [timedelta(days=1)], "c": "x"}),
    "MAP(INTEGER, VARCHAR)": ("MAP {1: 'one'}", {"1": "one"}),
    "JSON": ("""'{"a": [0.1]}'""", {"a": [Decimal("0.1")]}),
    "JSON[]": ("['1', '2']", [1, 2]),
    "VARIANT": ("3", 3),
}


@pytest.mark.parametrize("native", VALUES)
def test_each_type_is_read(duck, native):
    written, value = VALUES[native]
    duck.create(f"CREATE TABLE t (id INTEGER, v {native}); INSERT INTO t VALUES (1, {written}), (2, NULL)")
    assert duck.values("π v (τ id (d.t))") == [value, None]


@pytest.mark.parametrize(
    ("native", "written"),
    [("UNION(n INT)", "1"), ("DATE", "'10000-01-01'"), ("TIMETZ", "'09:30:00+02'"), ("UHUGEINT", f"{2**128 - 1}")],
)
def test_what_cannot_be_read_is_named_and_blocks_nothing_else(duck, native, written):
    duck.create(f"CREATE TABLE t (id INTEGER, v {native}); INSERT INTO t VALUES (1, {written})")
    assert duck.values("π id (σ id > 0 (d.t))") == [1]
    with pytest.raises(relix.QueryExecutionError, match="column 'v' holds"):
        duck.rows("δ (d.t)")


def test_collations_and_the_files_macros_change_nothing(duck):
    duck.create("""CREATE TABLE t (s VARCHAR COLLATE NOCASE, e ENUM('z', 'a'));
        INSERT INTO t VALUES ('a', 'z'), ('A', 'a'), ('B', 'a');
        CREATE VIEW v AS SELECT s || '!' AS s, [s] AS l FROM test.main.t; CREATE MACRO length(x) AS 99""")
    assert duck.pushed("τ s (δ (π s (d.t)))") == [("A",), ("B",), ("a",)]
    assert duck.pushed("γ MIN(e) → e, MAX(Len(s)) → n (d.t)") == [("a", 1)]
    assert duck.pushed("π s (σ s = 'a!' (d.v))") == [("a!",)]
    assert len(duck.pushed("δ (π l (d.v))")) == 3


def test_nested_columns_are_computed_with_in_the_file(duck):
    duck.create("CREATE TABLE t AS SELECT {city: 'Oslo', zips: [1, 2]} AS home, ['x', 'y'] AS tags")
    assert duck.pushed("γ city, COLLECT(tags) → all (π home.city → city, tags (σ tags = 'y' (μ tags (d.t))))") == [
        ("Oslo", ["y"])
    ]


def test_a_number_that_overflows_there_is_measured_here(duck):
    duck.create(f"CREATE TABLE t (a DECIMAL(38, 10), b DECIMAL(38, 0)); INSERT INTO t VALUES (2, {10**30})")
    assert duck.values("π a * b → x (d.t)") == [2 * 10**30]


def test_schemas_and_awkward_names(duck):
    duck.create("""CREATE SCHEMA sales; CREATE TABLE sales."It's" AS SELECT 'a\nb' AS "up% ""q"; """)
    assert duck.values("σ `up% \"q` = 'a\\nb' (d.sales.`it's`)") == ["a\nb"]
    with pytest.raises(relix.AnalysisError, match="did you mean"):
        duck.rows("d.sales.its")


def test_the_file_is_free_between_queries_and_its_changes_are_seen(duck):
    assert duck.create("CREATE TABLE t AS SELECT 1 AS n").values("π n + 1 → n (d.t)") == [2]
    assert duck.create("CREATE OR REPLACE TABLE t AS SELECT 1.25 AS n").values("π n + 1 → n (d.t)") == [Decimal("2.25")]


@pytest.mark.parametrize("url", ["duckdb:///absent.duckdb", "jdbc:duckdb:absent.duckdb"])
def test_a_missing_file_is_not_created(db, tmp_path, url):
    with pytest.raises(relix.RelixError, match=r"no DuckDB file .*absent\.duckdb"):
        db.define(f'connection d from database {{ url: "{url}" }};').relation("d.t")
    assert list(tmp_path.iterdir()) == []


def test_another_kind_of_file_is_refused(lite, db):
    lite.create("CREATE TABLE t (n)")
    with pytest.raises(relix.RelixError, match="not a valid DuckDB"):
        db.define('connection d from database { url: "duckdb:///test.db" };').relation("d.t")
