"""Where MySQL's or MariaDB's own habits would change an answer. Each test runs on both."""

import hashlib
import operator
from contextlib import closing
from datetime import UTC, date, datetime, time
from decimal import Decimal

import pytest

import relix
from tests.support.databases import Database, execute
from tests.support.servers.mariadb import connect_mariadb

TESTS = {"=": operator.eq, "≠": operator.ne, "<": operator.lt, "≤": operator.le, ">": operator.gt, "≥": operator.ge}


def numbers(text):
    return list(map(Decimal, text.split()))


def times(text):
    return list(map(time.fromisoformat, text.split()))


def moments(text):
    return [datetime.combine(date(2024, 1, 1), each, UTC) for each in times(text)]


def literal(value):
    if isinstance(value, datetime):
        return f"TIMESTAMP '{value.isoformat()}'"
    return f"TIME '{value}'" if isinstance(value, time) else str(value)


def listed(values):
    return ", ".join(f"('{each.replace(tzinfo=None) if isinstance(each, datetime) else each}')" for each in values)


def explained(database, query):
    """The server's plan for the one table of the query."""
    (native,) = database.sent(query)
    with connect_mariadb(database.url) as connection, connection.cursor() as cursor:
        cursor.execute(f"EXPLAIN FORMAT=TRADITIONAL {native}")
        return dict(zip((each[0] for each in cursor.description), cursor.fetchone(), strict=True))


# By a column's type: its values, and constants between them or outside its range.
COLUMNS = {
    "INT": (numbers("0 1 2 2147483647"), numbers("1.4 2147483648")),
    "DECIMAL(4, 2)": (numbers("-99.99 0 1 99.99"), numbers("0.999 -100")),
    "TIME": (times("00:00 09:30:15 09:30:16"), times("09:30:15.5")),
    "DATETIME": (moments("09:30:15 09:30:16"), moments("09:30:15.4")),
}
MORE_COLUMNS = {
    "TINYINT": (numbers("-128 0 127"), numbers("-0.4 127.4 128 -5000")),
    "INT UNSIGNED": (numbers("0 1 2"), numbers("1.5 -0.4 -1")),
    "BIGINT UNSIGNED": (numbers(f"0 1 {2**64 - 1}"), numbers(f"0.6 -1 {2**64}")),
    "DECIMAL(4, 2) UNSIGNED": (numbers("0 1 99.99"), numbers("-0.001 1.004 1000")),
    "YEAR": (numbers("2000 2024"), numbers("24 0 2024.4")),
    "BIT(4)": (numbers("0 1 15"), numbers("0.6 16 -1")),
    "TIME(3)": (times("09:30:15 09:30:15.5"), times("09:30:15.4996 23:59:59.9999")),
    "TIMESTAMP": (moments("09:30:15 09:30:16"), [*moments("09:30:15.5"), datetime(1960, 1, 1, tzinfo=UTC)]),
}


@pytest.mark.parametrize("type_", [*COLUMNS, *(pytest.param(each, marks=pytest.mark.soak) for each in MORE_COLUMNS)])
def test_a_constant_is_not_rounded_to_an_indexed_columns_type(either, type_):
    values, constants = {**COLUMNS, **MORE_COLUMNS}[type_]
    rows = listed(values).replace("'", "" if type_.startswith("BIT") else "'")
    wide = {time: "TIME(6)", datetime: "DATETIME(6)", Decimal: "DECIMAL(30, 5)"}[type(values[0])]
    either.create(f"""
        SET time_zone = '+00:00';
        CREATE TABLE t (v {type_} NULL, KEY (v)); INSERT INTO t VALUES {rows}, (NULL);
        CREATE TABLE u (c {wide} PRIMARY KEY); INSERT INTO u VALUES {listed(constants)}
    """)
    for constant in constants:
        c = literal(constant)
        for sign, holds in TESTS.items():
            kept = [each for each in values if holds(each, constant)]
            extremes = (min(kept, default=None), max(kept, default=None))
            assert either.rows(f"γ MIN(v), MAX(v) (σ v {sign} {c} (d.t))") == [extremes], (sign, c)
        assert either.values(f"γ COUNT(*) (σ ¬({c} = v) (d.t))") == [len(values)]
        assert either.values(f"σ v ∈ {{{c}, {literal(values[0])}}} (d.t)") == values[:1]
        assert either.rows(f"σ v ∈ {{{c}}} (d.t)") == either.rows(f"σ v = {c} (δ (d.t ⊎ d.t))") == []
        assert either.rows(f"d.t ⨝ v = c (σ c = {c} (d.u))") == []


def test_a_computed_constant_is_not_rounded_either(either):
    either.create("CREATE TABLE t (i INT PRIMARY KEY, d DECIMAL(8, 2), KEY (d)); INSERT INTO t VALUES (0, 0), (1, 1)")
    assert either.pushed("σ i = 7 / 5 (d.t)") == either.pushed("σ d = Abs(-0.999) (d.t)") == []
    assert either.pushed("γ MAX(d) (σ d ≤ 1 - 0.001 (d.t))") == [(0,)]


def test_an_own_querys_columns_keep_their_sign_and_precision(either):
    either.create(f"CREATE TABLE t (n BIGINT UNSIGNED, v TIME(3)); INSERT INTO t VALUES ({2**64 - 1}, '09:30:15.5')")
    either.session.define('source Q from d { query: "SELECT n, v FROM t" };')
    query = f"σ n > {2**63} ∧ v ∈ {{TIME '09:30:15.5', TIME '10:00:00'}} (Q)"
    assert either.rows(query) == [(2**64 - 1, time(9, 30, 15, 500_000))]


def test_times_of_each_precision_are_found_in_a_list_and_by_keys(either):
    either.create("""
        CREATE TABLE t (a TIME, b TIME(3), c TIME(6), KEY (b));
        INSERT INTO t VALUES ('00:00', '00:00', '00:00'), ('09:30:15', '09:30:15.5', '09:30:15.5'),
            ('10:00', '10:00', '10:00')
    """)
    keys = times("00:00 09:30:15.5 10:00 11:00:00.000001")
    either.session.table("Keys", {"k": keys})
    members = ", ".join(map(literal, keys))
    for column, count in (("a", 2), ("b", 3), ("c", 3)):
        assert len(either.rows(f"σ {column} ∈ {{{members}}} (d.t)")) == count
        assert len(either.rows(f"d.t ⋉ {column} = k Keys")) == count
        assert len(either.rows(f"σ m ∉ {{{members}}} (γ a, MAX({column}) → m (d.t))")) == 3 - count
    assert len(either.pushed(f"σ Coalesce(a, c) ∈ {{{members}}} (d.t)")) == 2


@pytest.mark.parametrize("character_set", ["latin1", "utf16", pytest.param("ucs2", marks=pytest.mark.soak)])
def test_text_of_another_character_set_is_whole_in_groups(either, character_set):
    either.create(f"""
        CREATE TABLE t (k INT, name VARCHAR(9), e ENUM('é', 'ü')) CHARACTER SET {character_set};
        INSERT INTO t VALUES (1, 'José', 'é'), (2, 'Zoë', 'ü'), (3, 'é', 'é'), (3, 'ü', 'ü');
        CREATE VIEW w AS SELECT k, CONVERT(name USING utf8mb4) AS name FROM t
    """)
    least = [(1, "José"), (2, "Zoë"), (3, "é")]
    assert either.pushed("γ k, MAX(name), MIN(e) (d.t)") == [(1, "José", "é"), (2, "Zoë", "ü"), (3, "ü", "é")]
    assert either.pushed("γ k, MIN(name) (d.w)") == either.pushed("γ k, MIN(Left(name, 4)) (d.t)") == least
    assert either.pushed("γ k, MIN(name) (d.t ∪ d.t)") == least
    assert either.pushed('σ name = "Zoë" ∨ n > 1 (γ name, COUNT(*) → n (d.t))') == [("Zoë", 1)]
    assert either.pushed("π k, name (TOP 1 name ASC PER k (d.t))") == least


@pytest.mark.parametrize("key", [pytest.param("", marks=pytest.mark.soak), ", KEY (d), KEY (ts), KEY (tm)"])
def test_a_test_does_not_drop_an_invalid_date_or_time_in_silence(either, key):
    either.create(f"""
        SET sql_mode = 'ALLOW_INVALID_DATES';
        CREATE TABLE t (id INT, d DATE NOT NULL, ts TIMESTAMP NULL, tm TIME, odd DATE {key});
        INSERT INTO t VALUES (1, '2024-05-06', '2024-05-06', '10:00', '2024-05-06'),
            (2, '0000-00-00', '0000-00-00', '30:15', '2023-02-30');
        CREATE TABLE u (day DATE); INSERT INTO u VALUES ('2024-01-01')
    """)
    tests = {
        "d": ["d > DATE '2024-01-01'", "d = DATE '2024-05-06'", "YEAR(d) = 2024", "d ≠ NULL"],
        "ts": ["ts ≥ TIMESTAMP '2024-01-01T00:00:00Z'"],
        "tm": ["tm < TIME '12:00:00'"],
        "odd": ["MONTH(odd) = 5", "odd > DATE '2023-02-28'"],
    }
    for column, test in ((name, each) for name in tests for each in tests[name]):
        with pytest.raises(relix.QueryExecutionError, match=f"column '{column}' holds"):
            either.rows(f"γ COUNT(*) (σ {test} (d.t))")
    assert either.values("γ COUNT(*) (σ id = 1 ∧ YEAR(d) = 2024 (d.t))") == [1]
    for query in ("γ MAX(d) (d.t)", "π id (λ 1 (τ d (d.t)))", "π id (d.t ⨝ d > day d.u)", "π id (d.t ⋉ d > day d.u)"):
        with pytest.raises(relix.QueryExecutionError, match="column 'd' holds 0000-00-00"):
            either.rows(query)


def test_indexes_still_serve(either):
    either.create("""
        CREATE TABLE t (id INT PRIMARY KEY, s VARCHAR(9), at DATETIME, tm TIME(3), KEY (s), KEY (at), KEY (tm));
        INSERT INTO t WITH RECURSIVE c (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c WHERE n < 900)
        SELECT n, CONCAT('v', n), DATE '2020-01-01' + INTERVAL n DAY, SEC_TO_TIME(n) FROM c;
        ANALYZE TABLE t
    """)
    tests = {
        "PRIMARY": "id < 2.5",
        "s": 's = "v7"',
        "at": "at ≥ TIMESTAMP '2020-02-01T00:00:00.5Z' ∧ at < TIMESTAMP '2020-02-05T00:00:00Z'",
        "tm": "tm ∈ {TIME '00:00:05', TIME '00:00:06'}",
    }
    for key, test in tests.items():
        plan = explained(either, f"σ {test} (d.t)")
        assert plan["key"] == key and int(plan["rows"]) < 20, test


def test_like_finds_any_character_after_its_fixed_start_through_an_index(either, tmp_path):
    newest = ["utf8mb4_0900_ai_ci", "utf8mb4_0900_bin"] if either.server == "mysql" else ["utf8mb4_nopad_bin"]
    collations = ["utf8mb4_bin", "utf8mb4_unicode_ci", "utf8mb3_bin", *newest]
    texts = ["c", "c\t", "cz", "c\ufffd\ufffd", "c🙂🙂", "b"]
    either.create(
        "SET sql_mode = '';"
        + "".join(
            f"""
        CREATE TABLE {each} (s VARCHAR(9) COLLATE {each}, KEY (s));
        INSERT INTO {each} VALUES {listed([*texts, *range(200)])};
    """
            for each in collations
        ).rstrip()
    )
    with closing(Database(either.url, tmp_path, collation="exact")) as claimed:
        for database, table in [*((either, each) for each in collations), (claimed, newest[-1])]:
            query = f'σ s LIKE "c%" (d.{table})'
            assert len(database.rows(query)) == 5, table
            assert explained(database, query)["type"] == "range", table


def test_a_warning_about_an_old_views_wording_is_no_error(either):
    either.create("CREATE VIEW w AS SELECT CONVERT('é' USING utf8) AS s, BINARY 'a' = 'A' AS same")
    assert either.rows("d.w") == [("é", 0)]


@pytest.mark.soak
def test_many_keys_are_sent_to_a_large_table(either):
    either.create("""
        CREATE TABLE t (id INT PRIMARY KEY);
        INSERT INTO t WITH RECURSIVE c (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM c WHERE n < 499)
        SELECT a.n * 500 + b.n FROM c a, c b;
        ANALYZE TABLE t
    """)
    either.session.table("Keys", {"k": list(range(0, 200_000, 5))})
    assert either.values("γ COUNT(*) (d.t ⋉ id = k Keys)") == [40_000]


def test_long_runs_of_spaces_are_trimmed(either):
    either.create("CREATE TABLE t (n INT); INSERT INTO t VALUES (800), (300000)")
    either.create("CREATE VIEW w AS SELECT n, CONCAT(' a', REPEAT(' ', n), 'b ') AS s FROM t")
    assert either.values("π Len(Trim(s)) (σ n = 800 (d.w))") == [802]
    assert sorted(either.values("π Len(Trim(s)) (d.w)")) == [802, 300_002]


def test_the_old_digests_are_computed(either):
    either.create("CREATE TABLE t (s TEXT); INSERT INTO t VALUES ('é')")
    digests = tuple(hashlib.new(name, "é".encode()).hexdigest() for name in ("md5", "sha1"))
    assert either.rows("π MD5(s), SHA1(s) (d.t)") == [digests]


@pytest.mark.parametrize("table", ["m", "outer_view"])
def test_the_parts_of_a_merge_table_may_repeat_its_keys(either, table):
    columns = "(id INT PRIMARY KEY, code VARCHAR(5) NOT NULL UNIQUE, day DATE NOT NULL UNIQUE, part INT)"
    either.create(f"""
        CREATE TABLE a {columns} ENGINE = MyISAM;
        CREATE TABLE b {columns} ENGINE = MyISAM;
        INSERT INTO a VALUES (1, 'x', '2024-01-01', 1), (2, 'y', '2024-01-02', 1);
        INSERT INTO b VALUES (1, 'x', '2024-01-01', 2), (3, 'z', '2024-01-03', 2);
        CREATE TABLE m {columns} ENGINE = MERGE UNION = (a, b);
        CREATE TABLE wanted (k INT);
        INSERT INTO wanted VALUES (1);
        CREATE VIEW inner_view AS SELECT * FROM m;
        CREATE VIEW outer_view AS SELECT * FROM inner_view
    """)
    for key, first in {"id": "1", "code": "'x'", "day": "DATE '2024-01-01'"}.items():
        assert len(either.pushed(f"δ (π {key} (d.{table}))")) == 3
        assert len(either.pushed(f"γ {key} (d.{table})")) == 3
        assert sorted(either.values(f"π part (σ {key} = {first} (d.{table}))")) == [1, 2]
    assert sorted(either.values(f"π part (d.wanted ⨝ k = id d.{table})")) == [1, 2]
    assert either.values(f"γ COUNT(*) (d.wanted ⋉ k = id d.{table})") == [1]
    either.session.define("Both := { d.a ⊎ d.m };")
    assert either.values("π relation (relix.keys)") == ["d.a"]


def test_a_set_operation_tells_null_from_a_not_null_column_s_zero(either):
    either.create("""
        CREATE TABLE a (x int NOT NULL, s varchar(5) NOT NULL, big bigint unsigned NOT NULL);
        CREATE TABLE b (x int, s varchar(5), big bigint unsigned);
        INSERT INTO a VALUES (0, '', 18446744073709551615), (3, 'c', 3), (4, 'D', 4);
        INSERT INTO b VALUES (NULL, NULL, 18446744073709551615), (3, 'c', 3), (4, 'd', 4)
    """)
    zero, null = (0, "", 2**64 - 1), (None, None, 2**64 - 1)
    for query, expected in {
        "d.a − d.b": {zero, (4, "D", 4)},
        "d.b − d.a": {null, (4, "d", 4)},
        "d.a ∩ d.b": {(3, "c", 3)},
        "d.b ∩ d.a": {(3, "c", 3)},
        "(d.a ∪ d.a) − d.b": {zero, (4, "D", 4)},
        "d.a ∆ d.b": {zero, null, (4, "D", 4), (4, "d", 4)},
    }.items():
        assert set(either.pushed(query)) == expected, query


def test_a_group_is_tested_by_a_key_that_a_derived_table_computes(either):
    either.create("CREATE TABLE t (n INT); INSERT INTO t VALUES (1), (2), (2), (NULL)")
    groups = "γ k, COUNT(*) → c (ρ U(k) (π TIME '09:30' (d.t) ⊎ π TIME '10:00' (σ n = 1 (d.t))))"
    assert either.pushed(f"π c (σ k = NULL ∨ c > 1 ({groups}))") == [(4,)]
    groups = "γ k, COUNT(*) → c (σ k = k (π TIME '09:30' → k (σ n = 2 (d.t))))"
    assert either.pushed(f"σ k = NULL ∨ c > 1 ({groups})") == [(time(9, 30), 2)]


def test_a_division_by_the_size_of_a_group(either):
    either.create("CREATE TABLE t (k INT); INSERT INTO t VALUES (1), (2), (1)")
    assert either.pushed("τ k (γ k, 100 / COUNT(*) → share (d.t))") == [(1, 50), (2, 100)]
    with pytest.raises(relix.QueryExecutionError, match="division by zero"):
        either.rows("γ k, 100 / (COUNT(*) - 1) → share (d.t)")


def test_groups_by_a_date_are_compared_by_their_checksums(mariadb_db):
    execute(mariadb_db, "CREATE TABLE t (n INT, d DATE NOT NULL); INSERT INTO t VALUES (1, '2020-01-01')")
    with relix.open(techniques={"checksums": True}) as db:
        old, new = (db.connection("m", mariadb_db).relation(f"γ d, MIN({n}) → n (m.t)") for n in ("n", "n + 1"))
        assert old.diff(new, "d").project("change", "d").to_list() == [("changed", date(2020, 1, 1))]
