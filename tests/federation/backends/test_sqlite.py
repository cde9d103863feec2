"""SQLite, where a declared type binds nothing."""

import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from decimal import Decimal

import pytest

import relix
from tests.support.databases import execute, rows


def holding(lite, type_, *values):
    """A table t of an `id` from 1 and a column `v` of these SQL constants."""
    listed = ", ".join(f"({value})" for value in values)
    return lite.create(f"CREATE TABLE t (id INTEGER PRIMARY KEY, v {type_}); INSERT INTO t (v) VALUES {listed}")


@pytest.mark.parametrize("url", ["sqlite:///a b%.db", "jdbc:sqlite:a b%.db", "sqlite:///{folder}/a b%.db"])
def test_a_relative_path_starts_at_the_base_directory(db, tmp_path, url):
    execute(f"sqlite:///{tmp_path}/a b%.db", "CREATE TABLE T (n INT); INSERT INTO T VALUES (1)")
    db.define(f'connection c from jdbc {{ url: "{url.format(folder=tmp_path)}" }};')
    assert rows(db.relation("c.t")) == [(1,)]


def test_a_missing_file_is_an_error_and_is_not_created(db, tmp_path):
    db.define('source T from database { url: "sqlite:///nope.db", table: "t", schema: { n: NUMBER } };')
    with pytest.raises(relix.QueryExecutionError, match=r"no SQLite file .*nope\.db"):
        db.relation("T").to_list()
    assert not (tmp_path / "nope.db").exists()


def test_a_file_that_is_no_database_is_named(lite, tmp_path):
    (tmp_path / "test.db").write_text("id,name\n" * 100)
    with pytest.raises(relix.RelixError, match=r"test\.db: file is not a database"):
        lite.rows("d.t")


@pytest.mark.parametrize(
    ("type_", "stray"), [("INTEGER", "'n/a'"), ("INTEGER", "1.5"), ("DECIMAL(5, 2)", "''"), ("REAL", "x'00'")]
)
@pytest.mark.parametrize(
    "query",
    [
        "d.t",
        "γ COUNT(*) (σ v > 1 (d.t))",
        "π id (σ v ≠ 1 (d.t))",
        "γ SUM(v) (d.t)",
        "γ COUNT(v) (d.t)",
        "π id (σ v ≠ NULL (d.t))",
        "γ COUNT(*) (δ (π v (d.t)))",
        "γ COUNT(*) (π v (d.t) − π id → v (d.t))",
        "π id (d.t ▷ v = w π id → w (σ id = 1 (d.t)))",
        "π id (d.t ⟕ v = w π id → w (σ id = 1 (d.t)))",
        "π id (TOP 1 id PER v (d.t))",
        "γ MIN(v) (δ (π v (d.t)))",
        "γ COUNT(*) (γ v, COUNT(*) → n (d.t))",
        "π id (λ 1 (τ v DESC (d.t)))",
        "γ COUNT(*) (d.t ⋈ π v (d.t))",
    ],
)
def test_a_stray_value_is_an_error_naming_the_column(lite, type_, stray, query):
    holding(lite, type_, "1", stray)
    with pytest.raises(relix.QueryExecutionError, match=r"column 'v' holds .*, which is not (an integer|a number)$"):
        lite.rows(query)
    assert lite.values("π id (τ id (d.t))") == [1, 2]


@pytest.mark.parametrize(
    "query",
    [
        "π id (λ 1 (τ v DESC (d.t)))",
        "γ COUNT(DISTINCT v) (d.t)",
        "π id (σ m > 'a' (λ 9 (π id, v → m (d.t))))",
        "π id (σ ¬(v LIKE 'a%') (d.t))",
        "π Concat(v, 'x') (d.t)",
    ],
)
def test_a_blob_in_a_text_column_sways_no_answer(lite, query):
    holding(lite, "TEXT", "'a'", "x'30'")
    with pytest.raises(relix.QueryExecutionError, match="column 'v' holds a blob"):
        lite.rows(query)


def test_a_binding_can_read_a_column_with_strays(lite):
    holding(lite, "INTEGER", "1", "2.5", "'n/a'")
    lite.session.define('source Texts from d { table: "t", schema: { id: NUMBER, v: STRING } };')
    lite.session.define('source Anything from d { table: "t", schema: { id: NUMBER, v: ANY } };')
    assert lite.values("π v (τ id (Texts))") == ["1", "2.5", "n/a"]
    assert lite.values("π v (τ id (Anything))") == [1, Decimal("2.5"), "n/a"]


@pytest.mark.parametrize(
    ("type_", "spellings"),
    [
        ("TIMESTAMP", ["2024-03-01 09:30:00", "2024-03-01T09:30:00Z"]),
        ("BOOLEAN", ["true", "1"]),
        ("JSON", ["[1]", "[ 1 ]"]),
    ],
)
def test_a_primary_key_may_hold_one_value_in_two_spellings(lite, type_, spellings):
    lite.create(
        "CREATE TABLE t (v {} NOT NULL PRIMARY KEY); INSERT INTO t VALUES ('{}'), ('{}')".format(type_, *spellings)
    )
    assert len(lite.rows("δ (d.t)")) == 1


def test_a_strict_table_needs_no_checks(lite):
    lite.create("CREATE TABLE t (n INT, v ANY) STRICT; INSERT INTO t VALUES (1, 'x'), (2, 5)")
    assert lite.sent("π n (σ n < 2 (d.t))") == ['SELECT "t1"."n" FROM "t" AS "t1" WHERE "t1"."n" < 2']
    assert lite.values("π v (τ n (d.t))") == ["x", 5]


def test_a_column_with_no_type_holds_any_kind(lite):
    holding(lite, "", "1", "0.1 + 0.2", "'7'", "x'00ff'", "NULL")
    assert lite.values("π v (τ id (d.t))") == [1, Decimal("0.30000000000000004"), "7", b"\x00\xff", None]
    assert lite.values("π id (σ v = 7 ∨ v = 1 (d.t))") == [1]


def test_a_json_column_is_nested(lite):
    assert holding(lite, "JSON", """'{"a": [1]}'""", "2").values("π v (τ id (d.t))") == [{"a": [1]}, 2]


def test_timestamps_compare_as_instants(lite):
    holding(lite, "DATETIME", "'2024-05-06 09:00:00'", "'2024-05-06T07:00:00Z'")
    found = lite.values("π v (σ v > TIMESTAMP '2024-05-06T08:00:00Z' (d.t))")
    assert found == [datetime(2024, 5, 6, 9, tzinfo=UTC)]


def test_an_impossible_date_is_an_error(lite):
    with pytest.raises(relix.QueryExecutionError, match=r"\bv\b.*2024-02-30"):
        holding(lite, "DATE", "'2024-02-30'").rows("d.t")


def test_booleans_may_be_numbers_or_words(lite):
    assert holding(lite, "BOOLEAN", "1", "0", "'true'").values("π id (σ v = true (τ id (d.t)))") == [1, 3]


def test_decimals_are_exact(lite):
    holding(lite, "DECIMAL(5, 2)", "0.1", "0.2", "1e-7", "3")
    assert lite.values("γ SUM(v) (σ id < 3 (d.t))") == [Decimal("0.3")]
    assert lite.pushed("π id (σ v = 0.1 ∨ v ≤ 0.0000001 (d.t))") == [(1,), (3,)]
    assert lite.agreed("π id (σ v = 0.10000000000000000001 (d.t))") == []


def test_integers_do_not_overflow(lite):
    holding(lite, "INTEGER", "9223372036854775807", "1")
    assert lite.values("π v + 1 (τ id (d.t))") == [2**63, 2]
    assert lite.values("γ SUM(v) (d.t)") == [2**63]


@pytest.mark.parametrize("table", ["t", "seen"])
def test_case_counts_in_a_nocase_column(lite, table):
    holding(lite, "TEXT COLLATE NOCASE", "'a'", "'A'", "'B'", "'é'").create("CREATE VIEW seen AS SELECT * FROM t")
    for test in ("v = 'a'", "'a' = v", "v ∈ {'a', 'b'}", "v LIKE 'a'", "v > 'B' ∧ v < 'b'"):
        assert lite.pushed(f"π id (σ {test} (d.{table}))") == [(1,)]
    assert lite.pushed(f"τ v (δ (π v (d.{table})))") == [("A",), ("B",), ("a",), ("é",)]
    assert len(lite.pushed(f"γ v, COUNT(*) (d.{table})")) == 4
    assert len(lite.pushed(f"π v (d.{table}) ∪ π v (d.{table})")) == 4
    assert len(lite.pushed(f"d.{table} ⋈ π v (d.{table})")) == 4
    assert lite.values(f"π UCase(v) (σ id = 4 (d.{table}))") == ["É"]


def test_like_takes_glob_signs_literally(lite):
    holding(lite, "TEXT", "'a*[?]'", "'abc'", "'a' || char(10)")
    assert lite.pushed("π id (σ v LIKE '_*[?%' (d.t))") == [(1,)]
    assert lite.pushed(r"π id (σ v LIKE '%\n' (d.t))") == [(3,)]


def test_text_goes_on_after_a_nul(lite):
    holding(lite, "TEXT", "'a' || char(0) || 'b'")
    assert lite.agreed("π Len(v), InStr(v, 'b'), Replace(v, 'b', 'c') (σ v LIKE 'a%' (d.t))") == [(3, 3, "a\0c")]
    with pytest.raises(relix.QueryExecutionError, match=r"column 'v' holds U\+0000"):
        lite.rows("σ v LIKE '%b' (d.t)")


def test_more_tables_than_sqlite_can_join(lite):
    assert holding(lite, "TEXT", "'a'").rows(" ⋈ ".join(["d.t"] * 66)) == [(1, "a")]


def test_text_in_utf16_is_compared_here(lite):
    lite.create("PRAGMA encoding = 'UTF-16le'; CREATE TABLE t (v TEXT); INSERT INTO t VALUES ('Ā'), ('b')")
    assert lite.values("τ v (d.t)") == ["b", "Ā"]


def test_a_column_dropped_since_the_catalog_was_read_is_not_taken_for_a_string(lite):
    relation = holding(lite, "TEXT", "'a'").session.relation("π v (d.t)")
    assert rows(relation) == [("a",)]
    lite.create("ALTER TABLE t DROP v")
    with pytest.raises(relix.QueryExecutionError, match="no column 'v'"):
        relation.to_list()


def test_a_primary_key_may_repeat_null(lite):
    lite.create("CREATE TABLE t (k TEXT PRIMARY KEY); INSERT INTO t VALUES (NULL), (NULL)")
    assert lite.values("δ (d.t)") == [None]


@pytest.mark.parametrize("query", ["σ v = 5 (d.t)", "σ v > 5 (d.t)", "d.t ⋈ π v (d.t)"])
def test_an_index_stays_usable(lite, tmp_path, query):
    (native,) = holding(lite, "INTEGER", "1").create("CREATE INDEX i ON t (v)").sent(query)
    with closing(sqlite3.connect(tmp_path / "test.db")) as connection:
        assert "SEARCH" in str(connection.execute(f"EXPLAIN QUERY PLAN {native}").fetchall())


def test_closing_a_stream_lets_go_of_the_file(lite):
    lite.create("CREATE TABLE t (n INT); INSERT INTO t VALUES (1)")
    lite.create(
        "WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r LIMIT 2000) INSERT INTO t SELECT n FROM r"
    )
    with lite.session.relation("d.t × d.t × d.t").stream() as stream:
        next(stream)
    assert lite.create("DELETE FROM t").rows("d.t") == []


@pytest.mark.parametrize("test", ["¬(n = 5)", "n ∉ {5, 6}", "IIf(n = 5, 0, 1) = 1", "s > 'a'", "s ≠ 'a'", "b = true"])
def test_a_stray_passes_no_test(lite, test):
    lite.create("CREATE TABLE t (id INTEGER, n INTEGER, s TEXT, b BOOLEAN); INSERT INTO t VALUES (1, 'x', x'00', 2)")
    with pytest.raises(relix.QueryExecutionError, match=r"column '[nsb]' holds"):
        lite.rows(f"π id (σ {test} (d.t))")


def test_integer_arithmetic_is_pushed_and_stays_exact_past_64_bits(lite):
    lite.create(f"CREATE TABLE t (n INTEGER); INSERT INTO t VALUES (3), ({2**63 - 1}), ({-(2**63)})")
    assert lite.pushed("π Mod(n * n + 1, 7) → x (σ n = 3 (d.t))") == [(3,)]
    assert lite.values("π n + 1 - n → x (d.t)") == [1, 1, 1]
    assert lite.values("π Abs(n) → x (σ -n > 0 (d.t))") == [2**63]


@pytest.mark.parametrize("test", ["v = 2.5", "-2.5 = v", "v ∈ {2.5}", "v = 100000000000000000000", "v = 2.0 ∧ v = 3"])
def test_a_constant_is_not_taken_for_a_stored_value(lite, test):
    lite.create("CREATE TABLE t (v INTEGER NOT NULL); INSERT INTO t VALUES (1), (2)")
    assert lite.rows(f"σ {test} (σ v ≠ 0 (d.t))") == []
    assert lite.rows(f"σ {test} (d.t ⨝ v = w π v → w (d.t))") == []
