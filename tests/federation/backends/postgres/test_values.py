"""Postgres's stored types act as the language's, pushed or not."""

import math
from contextlib import closing
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import pytest

import relix
from tests.support.databases import Database, ask, execute

UUID = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
TYPES = """
    CREATE EXTENSION citext;
    CREATE TYPE size AS ENUM ('small', 'large');
    CREATE TYPE pair AS (a int, b text);
    CREATE DOMAIN price AS numeric(6, 2);
    CREATE DOMAIN garment AS size;
    CREATE COLLATION blind (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
"""


def holding(pg, type_, *values):
    """A table t of an `id` from 1 and a column `v` of these SQL constants."""
    rows = ", ".join(f"({number}, {value})" for number, value in enumerate(values, 1))
    return pg.create(f"{TYPES} CREATE TABLE t (id int PRIMARY KEY, v {type_}); INSERT INTO t VALUES {rows}")


READINGS = [
    ("int2", "-32768", -32768),
    ("int8", "9223372036854775807", 2**63 - 1),
    ("oid", "4294967295", 2**32 - 1),
    ("numeric", "12345678901234567890.123456789", Decimal("12345678901234567890.123456789")),
    ("numeric(50, 20)", "1.5", Decimal("1.5")),
    ("numeric(2, -3)", "12000", 12000),
    ("numeric(2, 4)", "0.0012", Decimal("0.0012")),
    ("price", "9.99", Decimal("9.99")),
    ("money", "1234.5", Decimal("1234.5")),
    ("float4", "6.1", 6.1),
    ("float8", "'Infinity'", math.inf),
    ("char(4)", "'ab'", "ab"),
    ("uuid", f"'{UUID.upper()}'", UUID),
    ("garment", "'large'", "large"),
    ("bytea", r"'\x00ff'", b"\x00\xff"),
    ("int4range", "'[1,3]'", "[1,4)"),
    ("bit", "B'1'", True),
    ("date", "'0001-01-01'", date.min),
    ("time", "'23:59:59.999999'", time.max),
    ("timestamp", "'2024-03-01 20:00'", datetime(2024, 3, 1, 20, tzinfo=UTC)),
    ("timestamptz", "'2024-03-01 20:00+09'", datetime(2024, 3, 1, 11, tzinfo=UTC)),
    ("interval", "'200000 days -1.000001 seconds'", timedelta(200000, -1, -1)),
    ("json", """'{"a": [1, 0.1234567890123456789]}'""", {"a": [1, Decimal("0.1234567890123456789")]}),
    ("jsonb", """'"text"'""", "text"),
    ("pair", "(1, 'x')", {"a": 1, "b": "x"}),
    ("price[]", "'{1.5,NULL}'", [Decimal("1.5"), None]),
    ("char(3)[]", "'{a}'", ["a"]),
    ("timestamptz[]", "'{2024-03-01 20:00+09}'", [datetime(2024, 3, 1, 11, tzinfo=UTC)]),
    ("interval[]", "'{1 day 2 hours}'", [timedelta(hours=26)]),
]


def test_each_stored_type_reads_exactly(pg):
    columns = ", ".join(f"c{i} {type_}" for i, (type_, _, _) in enumerate(READINGS))
    values = ", ".join(value for _, value, _ in READINGS)
    pg.create(f"{TYPES} CREATE TABLE t ({columns}); INSERT INTO t VALUES ({values}); INSERT INTO t DEFAULT VALUES")
    assert pg.rows("τ c0 (d.t)") == [tuple(value for _, _, value in READINGS), (None,) * len(READINGS)]


@pytest.mark.parametrize(
    ("type_", "value", "query"),
    [
        ("numeric", "'Infinity'", "d.t"),
        ("numeric(5, 2)", "'NaN'", "d.t"),
        ("numeric(5, 2)", "'NaN'", "γ COUNT(*) (σ v > 1 (d.t))"),
        ("numeric(5, 2)", "'NaN'", "γ SUM(v) → v (d.t)"),
        ("numeric(5, 2)", "'NaN'", "π id (λ 1 (τ v DESC (d.t)))"),
        ("numeric(5, 2)", "'NaN'", "π Int(v) → v (d.t)"),
        ("date", "'infinity'", "π MONTH(v) (d.t)"),
        ("date", "'infinity'", "π YEAR(v) → v (d.t)"),
        ("date", "'0044-03-15 BC'", "d.t"),
        ("timestamp", "'10000-01-01'", "d.t"),
        ("time", "'24:00'", "d.t"),
    ],
)
def test_a_value_that_its_type_cannot_hold_is_an_error_naming_the_column(pg, type_, value, query):
    holding(pg, type_, "NULL", value)
    with pytest.raises(relix.QueryExecutionError, match=r"\bv\b.* (holds|is not|has)"):
        pg.rows(query)
    assert pg.rows("π id (τ id (d.t))") == [(1,), (2,)]


@pytest.mark.parametrize("type_", ["text", "varchar(9)", "char(4)", "citext", "text COLLATE blind", "name"])
def test_text_compares_by_code_point(pg, type_):
    holding(pg, type_, "'al'", "'Al'", "'B'", "'é'", "NULL")
    assert pg.pushed("π v (τ v (d.t))") == [("Al",), ("B",), ("al",), ("é",), (None,)]
    assert pg.pushed("γ MIN(v), MAX(v) (d.t)") == [("Al", "é")]
    for test in ("v = 'al'", "v ∈ {'al', 'x'}", "v LIKE 'a_'", "v > 'B' ∧ v < 'b'"):
        assert pg.pushed(f"π id (σ {test} (d.t))") == [(1,)]
    assert pg.pushed("π id (σ v = 'al ' (d.t))") == []
    assert len(pg.pushed("σ ¬(v = 'al') (d.t)")) == 3
    assert len(pg.pushed("δ (π v (d.t))")) == 5
    assert pg.pushed("σ v = 'al' (γ v, COUNT(*) (d.t))") == [("al", 1)]
    assert len(pg.pushed("d.t ⋈ π v (d.t)")) == 4
    assert len(pg.pushed("d.t ⟗ v = w π v → w (d.t)")) == 6


def test_columns_of_different_collations_meet(pg):
    pg.create("""CREATE TABLE t (a text COLLATE "de-x-icu", b text COLLATE "sv-x-icu", c text COLLATE "C")""")
    pg.create("INSERT INTO t VALUES ('z', 'ä', 'z')")
    assert len(pg.pushed("σ a < b ∧ a ≠ b ∧ a = c (d.t)")) == 1
    assert len(pg.pushed("π a (d.t) ∪ π b (d.t) ∪ π c (d.t)")) == 2


def test_uuids_and_enums_act_as_strings(pg):
    pg.create(f"{TYPES} CREATE TABLE t (u uuid, s size); INSERT INTO t VALUES ('{UUID}', 'small'), (NULL, 'large')")
    assert pg.pushed(f"π s (σ u = '{UUID}' (d.t))") == [("small",)]
    assert pg.pushed(f"σ u = 'x' ∨ u = '{UUID.upper()}' ∨ s = 'medium' (d.t)") == []
    assert pg.pushed("σ u = 'x' (d.t)") == []
    assert pg.pushed("π s (τ s (d.t))") == [("large",), ("small",)]


def test_like_has_no_escape_character(pg):
    holding(pg, "text", "'5%'", "'55'", r"'C:\new'", "'/v2/cart'", r"E'a\nb'")
    assert pg.pushed(r"π id (σ v LIKE 'C:\\%' (d.t))") == [(3,)]
    assert pg.pushed("π id (σ v LIKE '/v2/%' (d.t))") == [(4,)]
    assert pg.pushed("π id (σ InStr(v, '%') > 0 (d.t))") == [(1,)]
    assert pg.pushed(r"π id (σ v = 'a\nb' (d.t))") == [(5,)]


def test_a_backslash_is_plain_whatever_the_server_is_set_to(pg):
    name = pg.url.rpartition("/")[2]
    holding(pg, "text", r"'a\'").create(f"ALTER DATABASE {name} SET standard_conforming_strings = off")
    assert pg.pushed(r"π id (σ v = 'a\\' (d.t))") == [(1,)]


def test_text_in_another_encoding_is_compared_here(postgres_db, tmp_path):
    execute(postgres_db, "CREATE DATABASE western ENCODING WIN1252 TEMPLATE template0")
    try:
        with closing(Database(postgres_db.rpartition("/")[0] + "/western?client_encoding=UTF8", tmp_path)) as western:
            western.create("CREATE TABLE t (v text); INSERT INTO t VALUES ('€'), ('é')")
            assert western.values("τ v (σ v ≠ '東' (d.t))") == ["é", "€"]
    finally:
        execute(postgres_db, "DROP DATABASE western WITH (FORCE)")


def test_json_has_equality_here(pg):
    holding(pg, "json", """'{"a": 1}'""", """'{ "a":1.0 }'""", "'null'", "NULL")
    assert len(pg.rows("δ (π v (d.t))")) == 2
    assert pg.values("π id (σ v.a = 1 (τ id (d.t)))") == [1, 2]
    assert pg.values("π id (σ v = NULL (τ id (d.t)))") == [3, 4]


def test_a_float_is_its_shortest_text_and_nan_is_the_greatest(pg):
    holding(pg, "float4", "6.1", "2.5", "'NaN'")
    assert pg.pushed("π id (σ v = 6.1 (d.t))") == [(1,)]
    assert pg.pushed("π id (σ v > 6.1 ∧ v = v (d.t))") == [(3,)]
    assert pg.pushed("π Round(v) (σ id = 2 (d.t))") == [(3,)]


def test_a_timestamptz_is_read_in_utc(pg):
    holding(pg, "timestamptz", "'2024-03-01T20:00Z'")
    assert pg.pushed("π DAY(v), HOUR(v) (σ v = TIMESTAMP '2024-03-01T20:00:00Z' (d.t))") == [(1, 20)]


def test_microseconds_survive_arithmetic_far_from_1970(pg):
    holding(pg, "timestamp", "'9000-01-01 00:00:00.000001'")
    assert pg.pushed("π (v - TIMESTAMP '1970-01-01T00:00:00Z') * 1 + TIMESTAMP '1970-01-01T00:00:00Z' (d.t)") == [
        (datetime(9000, 1, 1, 0, 0, 0, 1, tzinfo=UTC),)
    ]


def test_integers_do_not_overflow(pg):
    pg.create("CREATE TABLE t (s int2, i int4, b int8)")
    pg.create("INSERT INTO t VALUES (-32768, 2147483647, 9223372036854775807)")
    assert pg.pushed("π s * s, -s, Abs(s), i + 1, b + 1 (d.t)") == [(2**30, 2**15, 2**15, 2**31, 2**63)]
    assert pg.pushed("π n * n * n (γ SUM(i) → n (d.t))") == [((2**31 - 1) ** 3,)]


def test_division_is_rounded_once_to_ten_places(pg):
    holding(pg, "numeric(30, 15)", "7", "2", "0.000000000149999", "123456789012345.5")
    expected = ["2.3333333333", "0.6666666667", "0", "41152263004115.1666666667"]
    assert pg.pushed("π v / 3 (τ id (d.t))") == [(Decimal(each),) for each in expected]


def test_an_error_comes_only_from_a_row_that_causes_it(pg):
    holding(pg, "int", "0", "2")
    assert pg.pushed("π IIf(id > 5, v / 0, 1) (d.t)") == [(1,), (1,)]
    assert pg.pushed("π 1 / v (σ v ≠ 0 (d.t))") == [(Decimal("0.5"),)]
    assert pg.pushed("σ 1 / v > 0 (σ id > 5 (d.t))") == []
    assert pg.agreed("σ 1 / 0 > 0 (σ id > 5 (d.t))") == []
    with pytest.raises(relix.QueryExecutionError, match=r"division by zero in 1 / v$"):
        pg.rows("π 1 / v (d.t)")
    with pytest.raises(relix.QueryExecutionError, match=r"Left needs a length of 0 or more$"):
        pg.rows("π Left('abc', v - 1) (d.t)")


def test_a_result_is_typed_by_its_values_when_its_bound_passes_38_digits(pg):
    holding(pg, "numeric(30, 10)", "10000000000")
    assert pg.values("π v * v * v (d.t)") == [10**30]


def test_long_names_that_differ_at_the_end_are_both_kept(pg):
    first, second = ("n" * 69 + end for end in "12")
    relation = holding(pg, "int", "7").session.relation(f"σ {second} > 1 (δ (π id → {first}, v → {second} (d.t)))")
    assert relation.to_list()[0].as_dict() == {first: 1, second: 7}


@pytest.mark.parametrize(
    ("type_", "query"),
    [
        ("text", "σ v = 'a' (d.t)"),
        ("char(4)", "σ v ∈ {'a', 'b'} (d.t)"),
        ("citext", "σ v = 'a' (d.t)"),
        ("text COLLATE blind", "σ v = 'a' (d.t)"),
        ("uuid", f"σ v = '{UUID}' (d.t)"),
        ("uuid", "λ 1 (τ v (d.t))"),
        ("int", "λ 1 (τ v DESC (d.t))"),
        ("numeric(9, 2)", "γ COUNT(*) (σ v > 5 (d.t))"),
        ("timestamptz", "σ v > TIMESTAMP '2024-01-01T00:00:00Z' (d.t)"),
    ],
)
def test_an_index_stays_usable(pg, type_, query):
    pg.create(f"{TYPES} CREATE TABLE t (v {type_} NOT NULL); CREATE INDEX ON t (v)")
    (native,) = pg.sent(query)
    plan = "\n".join(line for (line,) in ask(pg.url, f"EXPLAIN {native}"))
    assert "Sort" not in plan if "τ" in query else "Index Cond" in plan, plan


@pytest.mark.parametrize(
    "query",
    [
        "π A.id (ρ A (d.t) ⨝ A.n = B.n ρ B (d.t))",
        "π c (γ n, COUNT(*) → c (d.t))",
        "γ COUNT(n) → c (λ 5 (σ n > 1 (d.t)))",
    ],
)
def test_nan_gives_no_row_even_when_it_is_not_delivered(pg, query):
    pg.create("CREATE TABLE t (id int, n numeric); INSERT INTO t VALUES (1, 'NaN')")
    with pytest.raises(relix.QueryExecutionError, match="column 'n' holds"):
        pg.rows(query)


@pytest.mark.parametrize(
    "query",
    [
        "γ COUNT(v) (d.t)",
        "γ MIN(v) (d.t)",
        "λ 1, 1 (τ v DESC (d.t))",
        "π id (σ m > 1 (λ 9 (π id, v → m (d.t))))",
        "γ COUNT(*) (π v (d.t) − π id → v (d.t))",
        "π id (d.t ▷ v = w π id → w (d.t))",
        "π Concat(v, 'x') (d.t)",
    ],
)
@pytest.mark.parametrize(("type_", "stray"), [("numeric(9, 2)", "'NaN'"), ("numeric", "'Infinity'")])
def test_a_numeric_that_is_no_number_sways_no_answer(pg, type_, stray, query):
    holding(pg, type_, "1", stray)
    with pytest.raises(relix.QueryExecutionError, match="column 'v' holds"):
        pg.rows(query)


def test_a_stream_of_numerics_with_no_scale_waits_on_disk(pg, tmp_path, monkeypatch):
    pg.create(
        """CREATE TABLE t (id int, n numeric, s text, f float8, b bool, d date, t time, ts timestamptz);
        INSERT INTO t VALUES (1, 1.5, '', 'NaN', true, '0001-01-01', '23:59:59.999999', '9999-01-01 00:00:00.000001Z'),
            (2, 12345678901234567890.000000001, 'é', -0.5, NULL, NULL, NULL, NULL), (3, NULL, NULL, NULL, false,
            '2024-02-29', '00:00', '1969-12-31 23:59:59.5Z')"""
    )
    relation = pg.session.relation("τ id DESC (d.t)")
    expected = repr(relation.to_list())
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with relix.open() as fresh:
        with fresh.connection("d", pg.url).relation("τ id DESC (d.t)").stream() as rows:
            first = next(rows)
            assert any(each.is_file() for each in tmp_path.rglob("*"))
            assert repr([first, *rows]) == expected
        assert not any(each.is_file() for each in tmp_path.rglob("*"))
    assert list(pg.session.relation("π n (σ id > 9 (d.t))").stream()) == []
    pg.create("UPDATE t SET n = 'NaN' WHERE id = 3")
    with pytest.raises(relix.QueryExecutionError, match=r"d\b.*column 'n'"):
        list(relation.stream())


def test_a_full_join_of_timestamps_with_and_without_a_zone(pg):
    pg.create(
        """CREATE TABLE a (n int, at timestamptz); INSERT INTO a VALUES (1, '2024-01-01Z'), (2, '2024-01-01Z');
        CREATE TABLE b (m int, ts timestamp); INSERT INTO b VALUES (7, '2024-01-01')"""
    )
    assert pg.pushed("τ n (π n, m (d.a ⟗ at = ts ∧ n > 1 d.b))") == [(1, None), (2, 7)]
    assert pg.pushed("τ n (π n, m (d.a ⟗ at = ts d.b))") == [(1, 7), (2, 7)]
