"""MySQL's and MariaDB's types: each value is read rightly or refused, and a pushed query gives the local answer."""

import struct
from contextlib import closing
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import pytest

import relix
from relix import col
from tests.support.databases import Database, rows
from tests.support.servers.mariadb import connect_mariadb

pytestmark = pytest.mark.parametrize(
    "either", ["mariadb", pytest.param("mysql", marks=pytest.mark.soak)], indirect=True
)


def holding(either, type_, *values):
    listed = ", ".join(f"({value})" for value in values)
    mode = "SET sql_mode = 'NO_BACKSLASH_ESCAPES,ALLOW_INVALID_DATES'"
    return either.create(f"{mode}; CREATE TABLE t (v {type_}); INSERT INTO t VALUES {listed}")


@pytest.mark.parametrize("type_", ["VARCHAR(9)", "TEXT", "VARCHAR(9) COLLATE utf8mb4_bin", "TEXT CHARACTER SET utf16"])
def test_case_accents_emoji_and_trailing_spaces_all_count(either, type_):
    texts = ["ok", "OK", "ok ", "no", "e", "é", "🙂", "🙃"]
    holding(either, type_, *(f"'{each}'" for each in texts)).create(
        f"CREATE TABLE u (v {type_}); INSERT INTO u VALUES ('ok')"
    )
    assert len(either.pushed('σ v ≠ "ok" (d.t)')) == 7
    assert either.pushed('σ v = "🙂" ∨ v ∈ {"e", "ok"} (d.t)') == [("e",), ("ok",), ("🙂",)]
    assert either.pushed('σ v LIKE "o_" (d.t)') == [("ok",)]
    assert either.pushed("τ v (d.t)") == [(each,) for each in sorted(texts)]
    assert either.pushed("γ MIN(v), MAX(v) (d.t)") == [("OK", "🙃")]
    for query in ("δ (d.t)", "γ v, COUNT(*) (d.t)", "d.t ⋈ d.t", "d.t ∪ d.u", "TOP 1 v PER v (d.t)"):
        assert len(either.pushed(query)) == 8
    assert either.pushed("ρ A (d.t) ⋉ A.v ≤ B.v ∧ A.v ≥ B.v ρ B (d.u)") == [("ok",)]
    assert len(either.pushed("d.t − d.u")) == 7
    assert either.pushed('σ v + "!" = "ok!" (γ v, COUNT(*) → n (d.t))') == [("ok", 1)]
    assert either.pushed('σ v = "OK" ∨ n > 1 (γ v, COUNT(*) → n (d.t))') == [("OK", 1)]


def test_constants_compare_by_code_point_too(either):
    holding(either, "INT", 1, 2)
    assert either.pushed('δ (π IIf(v = 1, "a", "A ") → s (d.t))') == [("A ",), ("a",)]


def test_a_trailing_nul_counts(either):
    holding(either, "VARCHAR(9)", "X'6100'", "'a'", "X'610000'", "'a'")
    assert either.pushed("τ v (d.t)") == [("a",), ("a",), ("a\0",), ("a\0\0",)]
    assert len(either.pushed("γ v, COUNT(*) (d.t)")) == len(either.pushed("δ (d.t)")) == 3


@pytest.mark.parametrize(("type_", "length"), [("VARCHAR(2001)", 2000), ("TEXT", 2000), ("LONGTEXT", 70_000)])
def test_long_texts_that_differ_at_the_end_are_told_apart(either, type_, length):
    holding(either, type_, *(f"CONCAT(REPEAT('x', {length}), '{end}')" for end in "bcab"))
    assert [text[-1] for text in either.values("τ v (d.t)")] == list("abbc")
    assert [text[-1] for text in either.values("λ 1 (τ v DESC (d.t))")] == ["c"]
    for query in ("δ (d.t)", "γ v, COUNT(*) (d.t)", "d.t ∪ d.t", "d.t ∩ d.t", "TOP 1 v PER v (d.t)"):
        assert len(either.agreed(query)) == 3
    assert either.agreed("π Right(m, 1) (γ MIN(v) → m (d.t))") == [("a",)]


@pytest.mark.parametrize("mode", ["", "NO_BACKSLASH_ESCAPES,ANSI_QUOTES", "ORACLE,EMPTY_STRING_IS_NULL"])
def test_a_constant_is_found_as_written_in_any_sql_mode(either, tmp_path, mode):
    if "ORACLE" in mode and either.server == "mysql":
        pytest.skip("the mode is MariaDB's")
    texts = ["C:\\new", "\\", "it's", '"', "a\nb", "%(v)s", "", "\\'; DROP TABLE t; --", "5%", "a!b"]
    holding(either, "VARCHAR(40)", *("'{}'".format(each.replace("'", "''")) for each in texts))
    with closing(Database(f"{either.url}?sql_mode={mode}", tmp_path)) as database:
        table = database.session.relation("d.t")
        for text in texts:
            assert rows(table.select(col("v") == text)) == rows(table.select(col("v").like(text))) == [(text,)]


def test_text_never_equals_a_number(either):
    holding(either, "VARCHAR(9)", "'abc'")
    with pytest.raises(relix.RelixError):
        either.rows("σ v = 0 (d.t)")


def test_a_constant_that_the_column_cannot_hold_just_does_not_match(either):
    holding(either, "VARCHAR(9) CHARACTER SET latin1", "'é'", "'?'")
    assert either.pushed('σ v = "🙂" (d.t)') == []
    assert either.pushed('σ v = "é" (d.t)') == [("é",)]


def test_unsigned_numbers_are_exact_and_may_go_below_zero(either):
    either.create("CREATE TABLE t (big BIGINT UNSIGNED, a INT UNSIGNED, b INT UNSIGNED)")
    either.create(f"INSERT INTO t VALUES ({2**64 - 1}, 3, 5)")
    assert either.pushed("π big, big + 1, -big, a - b, a * -1, a - big (d.t)") == [
        (2**64 - 1, 2**64, 1 - 2**64, -2, -3, 4 - 2**64)
    ]


def test_an_integer_key_is_compared_with_numbers_outside_its_range(either):
    holding(either, "INT UNSIGNED PRIMARY KEY", *range(50))
    either.create(f"CREATE TABLE u (v DECIMAL(30, 1)); INSERT INTO u VALUES (1), (1.5), (-1), ({10**25})")
    assert either.pushed("d.u ⋈ d.t") == [(1,)]
    assert either.pushed(f"σ v = {10**25} ∨ v = -1.0 ∨ v ∈ {{2, 2.5, {10**25}}} (d.t)") == [(2,)]
    assert either.pushed(f"σ v = {10**25} (d.t)") == either.pushed("σ v = -1.5 (d.t)") == []


def test_a_tinyint_is_a_number(either):
    assert holding(either, "TINYINT(1)", 0, 1, 5).pushed("γ SUM(v) (d.t)") == [(6,)]


def test_an_enum_sorts_as_its_text(either):
    assert holding(either, "ENUM('small', 'large')", "'small'", "'large'").pushed("τ v (d.t)") == [
        ("large",),
        ("small",),
    ]


def test_a_year_is_compared_as_a_number(either):
    assert holding(either, "YEAR", 2024).pushed("σ v = 24 (d.t)") == []


def test_length_counts_characters_and_plus_joins(either):
    assert holding(either, "TEXT", "'é'").pushed('π Len(v), v + "🙂", Asc(v) (d.t)') == [(1, "é🙂", 233)]


@pytest.mark.parametrize(
    ("type_", "stored", "read"),
    [
        ("MEDIUMINT ZEROFILL", "7", 7),
        ("DECIMAL(65, 30)", "12345678901234567890.123456789", Decimal("12345678901234567890.123456789")),
        ("FLOAT", "6.1", 6.1),
        ("FLOAT", "1234567.8", 1234567.8),
        ("DOUBLE", "0.30000000000000004", 0.30000000000000004),
        ("BIT(1)", "1", True),
        ("BIT(64)", str(2**64 - 1), 2**64 - 1),
        ("YEAR", "2024", 2024),
        ("CHAR(4)", "'ab'", "ab"),
        ("SET('a', 'b')", "'b,a'", "a,b"),
        ("VARBINARY(4)", "X'00ff'", b"\x00\xff"),
        ("BLOB", "X'00ff'", b"\x00\xff"),
        ("UUID", "'123e4567-e89b-12d3-a456-426614174000'", "123e4567-e89b-12d3-a456-426614174000"),
        ("INET6", "'::1'", "::1"),
        ("POINT", "POINT(1, 2)", struct.pack("<BIdd", 1, 1, 1, 2)),
        ("JSON", """'{"a": [0.1, 2]}'""", {"a": [Decimal("0.1"), 2]}),
        ("DATE", "'0001-01-01'", date.min),
        ("TIME(6)", "'23:59:59.999999'", time.max),
        ("DATETIME", "'2024-07-01 03:00'", datetime(2024, 7, 1, 3, tzinfo=UTC)),
        ("TIMESTAMP NULL", "'2024-07-01 03:00'", datetime(2024, 6, 30, 18, tzinfo=UTC)),
    ],
)
def test_a_stored_type_is_read(either, type_, stored, read):
    if type_ in ("UUID", "INET6") and either.server == "mysql":
        pytest.skip("the type is MariaDB's")
    assert holding(either, type_, stored, "NULL").values("d.t") in ([read, None], [None, read])


def test_a_float_compares_as_its_shortest_text(either):
    assert holding(either, "FLOAT", "6.1").agreed("σ v = 6.1 (d.t)") == [(6.1,)]


def test_a_timestamp_is_tested_in_utc(either):
    holding(either, "TIMESTAMP", "'2024-07-01 03:00'")
    assert either.pushed("π DAY(v) (σ v = TIMESTAMP '2024-06-30T18:00:00Z' (d.t))") == [(30,)]


@pytest.mark.parametrize(
    ("type_", "stored"),
    [
        *(("DATE", each) for each in ("0000-00-00", "2024-00-10", "2023-02-30", "0000-01-01")),
        ("DATETIME", "0000-00-00 00:00:00"),
        ("TIMESTAMP", "0000-00-00 00:00:00"),
        ("TIME", "30:15:00"),
        ("TIME", "-01:30:00"),
    ],
)
def test_an_impossible_date_or_time_is_refused_only_where_it_is_used(either, type_, stored):
    holding(either, type_, f"'{stored}'").create("ALTER TABLE t ADD n INT DEFAULT 1")
    for query in ("d.t", "γ COUNT(v) (d.t)", "π n (τ v (d.t))"):
        with pytest.raises(relix.QueryExecutionError, match=f"column 'v' holds {stored}"):
            either.rows(query)
    assert either.values("π n (d.t)") == [1]


def test_a_time_may_be_bound_as_a_duration(either):
    holding(either, "TIME(1)", "'30:15:00'", "'-01:30:00.5'")
    either.session.define('source T from d { table: "t", schema: { v: DURATION } };')
    assert either.values("τ v (T)") == [-timedelta(minutes=90, seconds=0.5), timedelta(hours=30, minutes=15)]


def test_a_number_of_more_than_38_digits_is_only_carried(either):
    holding(either, "DECIMAL(65)", "9" * 50)
    assert either.values("π v (d.t)") == [10**50 - 1]
    with pytest.raises(relix.QueryExecutionError, match="38"):
        either.rows("π v + 1 (d.t)")


def test_a_product_that_the_server_would_round_is_computed_here(either):
    holding(either, "DECIMAL(20, 18)", "0.123456789012345678")
    assert either.agreed("π v * v (d.t)") == [(Decimal("0.015241578753238836527968299765279684"),)]


def test_a_date_past_the_servers_years_is_not_null(either):
    holding(either, "DATE", "'9999-12-31'")
    assert either.agreed("γ COUNT(*) (σ v + DURATION 'P2D' ≠ NULL (d.t))") == [(1,)]


def test_a_warning_is_an_error(either):
    holding(either, "TEXT", "'12abc'").create("CREATE VIEW w AS SELECT CAST(v AS SIGNED) AS n FROM t")
    with pytest.raises(relix.QueryExecutionError, match=r"warns.*12abc"):
        next(iter(either.session.relation("d.w").stream()))


def test_a_text_too_long_for_the_server_is_not_null(either):
    holding(either, "MEDIUMTEXT", "REPEAT('x', 9000)")
    assert either.values('π Len(Replace(v, "x", v)) (d.t)') == [9000**2]
    with pytest.raises(relix.QueryExecutionError, match="max_allowed_packet"):
        either.create("CREATE VIEW w AS SELECT REPLACE(v, 'x', v) AS s FROM t").rows("d.w")


def test_a_guard_on_an_aggregate_holds(either):
    either.create("CREATE TABLE t (k INT, n INT); INSERT INTO t VALUES (1, 2), (1, 0), (0, 4)")
    sums = "γ k, SUM(n) → total, COUNT(*) → c (d.t)"
    assert either.pushed(f"τ k (π k, 8 / total, IIf(c > 1, 1 / k, 0) ({sums}))") == [(0, 2, 0), (1, 4, 1)]
    assert either.pushed(f"π k (σ 8 / total > 2 ({sums}))") == [(1,)]
    assert either.agreed(f"π 1 / k (σ c > 1 ({sums}))") == [(1,)]


def test_a_failure_keeps_its_message(either):
    holding(either, "INT", 0, 1)
    with pytest.raises(relix.QueryExecutionError, match=r": division by zero in 1 / v$"):
        either.rows("π 1 / v (d.t)")
    with pytest.raises(relix.QueryExecutionError, match=r": division by zero in 1 / \(v \* v.*"):
        either.rows(f"π 1 / ({' + '.join(['v * v'] * 20)}) (d.t)")


@pytest.mark.parametrize(
    ("query", "key"),
    [
        ('σ s = "v7" (d.t)', "s"),
        ('σ s ∈ {"v7", "v8"} (d.t)', "s"),
        ('σ s = "v7" ∨ s = "v8" (d.t)', "s"),
        ('σ s LIKE "v77%" (d.t)', "s"),
        ('σ old = "v7" (d.t)', "old"),
        ("σ id = 7 (ρ A (π id, s → name (d.t))) ⨝ name = B.s ρ B (π s (d.t))", "s"),
        ("λ 3 (τ id (d.t))", "PRIMARY"),
        ("λ 3 (τ day DESC (d.t))", "day"),
        ("λ 3 (τ day (d.t))", "day"),
        ("σ day = DATE '2020-01-05' (d.t)", "day"),
        ("σ id < 2.5 (d.t)", "PRIMARY"),
        ("σ big = 7 (d.t)", "big"),
    ],
)
def test_an_index_stays_usable(either, query, key):
    either.create("""
        CREATE TABLE t (id INT PRIMARY KEY, s VARCHAR(20), old VARCHAR(20) CHARACTER SET latin1, day DATE NOT NULL,
            big BIGINT UNSIGNED, KEY (s), KEY (old), KEY (day), KEY (big));
        INSERT INTO t WITH RECURSIVE c (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c WHERE n < 1000)
        SELECT n, CONCAT('v', n), CONCAT('v', n), DATE '2020-01-01' + INTERVAL n DAY, n FROM c;
        ANALYZE TABLE t
    """)
    (native,) = either.sent(query)
    with connect_mariadb(either.url) as connection, connection.cursor() as cursor:
        cursor.execute(f"EXPLAIN FORMAT=TRADITIONAL {native}")
        plan = dict(zip((each[0] for each in cursor.description), cursor.fetchall()[-1], strict=True))
    assert plan["key"] == key and int(plan["rows"]) < 50, native
