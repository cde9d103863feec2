"""`from_sql` beyond its answers: the tree, parameters, refusals, other sources, and the manual's list of functions."""

import json
import re
from datetime import date
from decimal import Decimal
from functools import partial
from pathlib import Path

import pytest

import relix
from relix import col
from relix.sql.calls import AGGREGATES
from relix.sql.functions import SQL_FUNCTIONS
from tests.sql import reference
from tests.support.databases import execute, rows, sent

REFUSED = [
    "",
    "SELECT 1; SELECT 2",
    "DELETE FROM t",
    "SELECT a FROM t WHERE",
    "SELECT (a FROM t",
    "SELECT 'a FROM t",
    "SELECT aa FROM t",
    'SELECT a FROM t WHERE s = "paid"',
    "SELECT t.z FROM t",
    "SELECT t.a FROM t AS u",
    "SELECT a FROM tt",
    "SELECT a FROM t, t AS u",
    "SELECT t FROM t",
    "SELECT s, sum(a) FROM t",
    "SELECT a FROM t WHERE sum(a) > 1",
    "SELECT a FROM t WHERE rank() OVER () = 1",
    "SELECT sum(sum(a)) FROM t",
    "SELECT a FROM t ORDER BY 2",
    "SELECT a FROM t ORDER BY 'a'",
    "SELECT (SELECT a, s FROM t)",
    "SELECT (SELECT sum(t.a)) FROM t",
    "SELECT (SELECT count(*) FROM t u WHERE u.a > sum(t.a)) FROM t GROUP BY s",
    "SELECT corr(s, a) FROM t",
    "SELECT time_bucket(INTERVAL 1 MONTH, d) FROM t",
    "SELECT a FROM t UNION SELECT a, s FROM t",
    "SELECT a FROM t WHERE s = 1",
    "SELECT a + s FROM t",
    "SELECT CASE WHEN a > 1 THEN s ELSE a END FROM t",
    "SELECT lenght(s) FROM t",
    "SELECT initcap(s) FROM t",
    "SELECT round(a, 1, 2) FROM t",
    "SELECT s::BLOB FROM t",
    "SELECT s[1:a] FROM t",
    "SELECT TOP 5 * FROM t",
    "SELECT `a b` FROM t",
    "PIVOT t ON s USING sum(a)",
    "SELECT approx_count_distinct(a) FROM t",
    "SELECT s COLLATE nocase FROM t",
    "SELECT COLUMNS('a') FROM t",
    "SELECT [x + 1 FOR x IN [1]]",
    "SELECT a FROM t USING SAMPLE 1",
    "SELECT a FROM t TABLESAMPLE 10%",
    "SELECT a FROM t LIMIT 10%",
    "SELECT * FROM t PIVOT (sum(a) FOR s IN ('x'))",
    "SELECT * FROM t POSITIONAL JOIN t AS u",
    "SELECT * FROM 'data.csv'",
    "SELECT * FROM read_parquet('data.parquet')",
    "SELECT a FROM t WHERE a = ?",
    "SELECT sum(a) OVER (ORDER BY a GROUPS 1 PRECEDING) FROM t",
    "SELECT sum(a) OVER (ORDER BY a ROWS 1 PRECEDING EXCLUDE CURRENT ROW) FROM t",
    "SELECT median(a) OVER (ORDER BY a) FROM t",
    "SELECT d AT TIME ZONE 'Asia/Tokyo' FROM t",
    "SELECT d::TIMESTAMP > '2024-01-01 10:00:00+02' FROM t",
    "SELECT random() AS r, r + 1",
    "WITH r AS (SELECT random()) SELECT * FROM r, r AS again",
    "WITH RECURSIVE r(a) AS (SELECT 1 UNION SELECT max(a) FROM r) FROM r",
    "SELECT * FROM t FULL JOIN t AS u ON t.a IN (SELECT 1)",
    "SELECT " + "(" * 3000 + "1" + ")" * 3000,
]


@pytest.fixture
def db(db):
    db.table("t", {"a": [1, 2, 3], "s": ["x", "y", "x"], "d": [date(2024, 1, day) for day in (1, 2, 3)]})
    return db


def test_a_refusal_names_its_cause_and_its_place(db, snapshot):
    def refusal(sql):
        with pytest.raises((relix.ParseError, relix.AnalysisError)) as caught:
            db.from_sql(sql)
        assert "^" in str(caught.value) or not sql
        return str(caught.value)

    assert "\n\n".join(map(refusal, REFUSED)) == snapshot


@pytest.mark.parametrize(
    ("sql", "text"),
    [
        ("SELECT * FROM t", "t"),
        ("SELECT s, a + 1 AS b FROM t WHERE a > 1 AND s <> 'y'", 'π s, a + 1 → b (σ a > 1 ∧ s ≠ "y" (t))'),
        ("SELECT s, sum(a) AS n FROM t GROUP BY s ORDER BY n DESC LIMIT 1", "λ 1 (τ n DESC (γ s, SUM(a) → n (t)))"),
        ("SELECT DISTINCT u.s FROM t LEFT JOIN t u ON t.a = u.a", "δ (π u.s (t ⟕ t.a = u.a ρ u (t)))"),
        ("SELECT a FROM t EXCEPT SELECT 1 AS one", "π a (t) − π 1 → one (UNIT)"),
        ("SELECT *, rank() OVER (PARTITION BY s ORDER BY a) AS n FROM t", "WINDOW RANK() SORT a PER s AS n (t)"),
        ("FROM t WHERE EXISTS (FROM t u WHERE u.a > t.a)", "σ EXISTS (σ u.a > t.a (ρ u (t))) (t)"),
    ],
)
def test_the_tree_is_the_one_that_relix_text_gives(db, sql, text):
    assert db.from_sql(sql).node == db.relation(text).node


def test_the_result_is_an_ordinary_relation(db):
    found = db.from_sql("SELECT s, count(*), sum(a) AS total, sum(a) AS total FROM t GROUP BY 1")
    assert found.schema().names == ("s", "count(*)", "total", "total_1")
    assert rows(found.select(col("total") > 2).project("count(*)")) == [(2,)]
    assert len(db.from_sql("SELECT DISTINCT s FROM t").why().to_list()) == 2


def test_a_string_is_never_taken_for_a_column(db):
    assert rows(db.from_sql("SELECT count('a'), max('s') FROM t WHERE 's' <> 'a'").limit(1)) == [(3, "s")]


def test_parameters_are_values(db):
    sql = "SELECT a FROM t WHERE a IN $ids AND d >= $since AND s <> $other ORDER BY a LIMIT $n"
    found = db.from_sql(sql, ids=[2, 3], since="2024-01-02", other="'; DROP TABLE t; --", n=1)
    assert rows(found) == [(2,)]
    assert rows(db.from_sql("SELECT d + $days FROM t WHERE a = $a", days=30, a=2)) == [(date(2024, 2, 1),)]
    assert rows(db.from_sql("SELECT a FROM t WHERE a = $a", a=None)) == []
    assert rows(db.define("Large := { σ a > $floor (t) };").from_sql("SELECT a FROM Large", floor=2)) == [(3,)]
    with pytest.raises(relix.AnalysisError, match=r"no parameter \$idz"):
        db.from_sql("SELECT a FROM t WHERE a = $ids", idz=1)
    with pytest.raises(relix.AnalysisError, match=r"\$a has no value"):
        db.from_sql("SELECT a FROM t WHERE a = $a").to_list()


def test_the_sessions_own_functions_can_be_called(db):
    db.function("shout", str.upper, ["STRING"], "STRING").define("""
        def twice(x: NUMBER): NUMBER := { x * 2 };
        def above(k: NUMBER): RELATION := { σ a > k (t) };
    """)
    assert rows(db.from_sql("SELECT shout(s), twice(a) FROM above(2)")) == [("X", 6)]
    assert rows(db.from_sql("SELECT t.a, count(*) FROM t, above(t.a) GROUP BY 1 ORDER BY 1")) == [(1, 2), (2, 1)]


def test_with_ties(db):
    assert rows(db.from_sql("SELECT a FROM t ORDER BY s FETCH FIRST 1 ROW WITH TIES")) == [(1,), (3,)]


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("SELECT id, who.name FROM events WHERE id > 1 ORDER BY id", [(2, "Bo"), (3, None)]),
        ("SELECT upper(kind) AS k, count(*) FROM events GROUP BY k ORDER BY k", [("A", 2), ("B", 1)]),
        ("SELECT upper(kind) AS kind FROM events WHERE kind = 'b'", [("B",)]),
        ("SELECT id, sum(id) OVER (PARTITION BY id % 2) FROM events ORDER BY id", [(1, 4), (2, 2), (3, 4)]),
        ("SELECT s, e.kind FROM t JOIN events e ON e.id = t.a WHERE a = 2", [("y", "b")]),
        ("SELECT who ->> 'name', who ->> 'NAME', tags ->> 0 FROM events WHERE id = 1", [("Ann", None, "x")]),
        ("SELECT kind, covar_pop(id, id) FROM events GROUP BY kind ORDER BY kind", [("a", 1), ("b", 0)]),
        ("SELECT id, unnest(tags) FROM events", [(1, "x"), (1, "y")]),
        ("SELECT count(*) FROM (SELECT * FROM events ORDER BY id DESC LIMIT 2) WHERE kind = 'a'", [(1,)]),
        ("SELECT year(day::DATE), id::VARCHAR || '!' FROM events WHERE day IS NOT NULL", [(2024, "3!")]),
    ],
)
def test_a_schema_on_read_table_has_any_column(db, tmp_path, sql, expected):
    events = [
        {"id": 1, "kind": "a", "who": {"name": "Ann"}, "tags": ["x", "y"]},
        {"id": 2, "kind": "b", "who": {"name": "Bo"}},
        {"id": 3, "kind": "a", "day": "2024-03-01"},
    ]
    (tmp_path / "events.json").write_text(json.dumps(events))
    db.read_json("events.json")
    assert rows(db.from_sql(sql)) == expected


def test_a_file_whose_columns_changed_is_read_as_it_is_now(db, tmp_path):
    (tmp_path / "f.csv").write_text("a\n1\n")
    db.read_csv("f.csv")
    (tmp_path / "f.csv").write_text("a,b\n1,20\n")
    assert rows(db.from_sql("SELECT b FROM f")) == [(20,)]


def test_long_chains_are_no_deep_recursion(db):
    assert rows(db.from_sql("SELECT count(*) FROM t WHERE " + " OR ".join(f"a = {n}" for n in range(2, 1500)))) == [
        (2,)
    ]
    assert rows(db.from_sql("SELECT " + " + ".join(["a"] * 300) + " FROM t LIMIT 1")) == [(300,)]
    assert db.from_sql(" UNION ALL ".join(f"SELECT {n} AS n" for n in range(300))).count() == 300


def test_a_product_that_two_subqueries_filter_is_not_computed_whole(db):
    pairs = "SELECT t.a FROM t, t u WHERE t.a = u.a"
    both = f"FROM ({pairs}) x, ({pairs} + 1) y WHERE x.a = y.a"
    assert "PRODUCT" not in db.from_sql(both).optimized().explain()


def test_a_query_over_one_database_is_sent_whole(postgres, snapshot):
    with reference.connect() as duck:
        duck.execute((Path(__file__).parent / "tables.sql").read_text(encoding="utf-8"))
        with reference.in_postgres(duck, postgres, ["customers", "orders"]) as db:
            sql = """SELECT name, count(*) AS n FROM pg.orders, pg.customers c
                     WHERE orders.customer = c.id AND joined < DATE '2024-01-01' + INTERVAL 3 MONTH AND qty IN $sizes
                     GROUP BY 1 ORDER BY n DESC LIMIT 1"""
            relation = db.from_sql(sql, sizes=[2, 5])
            assert rows(relation) == [("Ann", 3)]
            assert sent(relation) == snapshot


def test_every_function_is_in_the_manual():
    page = (Path(__file__).parents[2] / "docs" / "sql.md").read_text(encoding="utf-8")
    assert {*SQL_FUNCTIONS, *AGGREGATES} - set(re.findall(r"`(\w+)`", page)) == set()


def test_a_long_list_of_tables_reaches_postgres_without_products(postgres):
    numbers = [*range(0, 12, 2), *range(1, 12, 2)]
    links = " AND ".join(f"t{n}.k = t{n + 1}.next" for n in range(11))
    sql = f"SELECT t0.k, t11.k FROM {', '.join(f'chain t{n}' for n in numbers)} WHERE {links}"
    with reference.connect() as duck:
        duck.execute("CREATE TABLE chain AS SELECT k, k + 1 AS next FROM range(15) AS r(k)")
        with reference.in_postgres(duck, postgres) as db:
            assert "CROSS JOIN" not in db.from_sql(sql).optimized().explain()
            assert reference.difference(sql, db.from_sql(sql).to_list(), duck) is None


@pytest.mark.parametrize("test", ["IN (SELECT a FROM t WHERE s = 'y')", "= (SELECT a FROM t WHERE s = 'y')"])
def test_an_uncorrelated_subquery_narrows_what_a_join_fetches(postgres, test):
    with reference.connect() as duck:
        duck.execute("CREATE TABLE facts AS SELECT n % 100 AS day FROM range(20000) AS r(n)")
        duck.execute("CREATE TABLE days AS SELECT n AS day, n // 2 AS week FROM range(100) AS r(n)")
        duck.execute("CREATE TABLE t AS SELECT 2 AS a, 'y' AS s")
        with reference.in_postgres(duck, postgres, ["facts"]) as db:
            result = db.from_sql(f"SELECT week FROM facts, days WHERE facts.day = days.day AND week {test}").run()
    assert [tuple(row) for row in result.rows] == [(2,)] * 400
    assert max(each.rows for each in result.events if each.code == "SCAN") <= 400


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("SELECT 0.1::REAL + 0.2::REAL", 0.1 + 0.2),
        ("SELECT 1 / 3 * 3", Decimal("0.9999999999")),
        ("SELECT 1 / 3e11", 0),
        ("SELECT count(*) FROM t WHERE a = '2.4'", 0),
        ("SELECT sum(a * 1.0) // 4 FROM t", 1),
        (
            "WITH RECURSIVE r(x) AS (SELECT 100 UNION ALL SELECT x * 1.05 FROM r WHERE x < 110) SELECT max(x) FROM r",
            Decimal("110.25"),
        ),
    ],
)
def test_the_numbers_that_the_manual_says_differ_from_duckdbs(db, sql, expected):
    assert db.from_sql(sql).scalar() == expected


@pytest.mark.parametrize("sql", ["SELECT 1 GROUP BY {}", "SELECT 1 ORDER BY {}", "SELECT '[1]'::JSON -> '$[{}]'"])
def test_a_number_of_thousands_of_digits_is_refused(db, sql):
    with pytest.raises(relix.AnalysisError):
        db.from_sql(sql.format("9" * 5000))


def test_a_frame_may_reach_past_the_calendar(db):
    days = "(VALUES (DATE '2024-01-01'), (DATE '2024-01-05')) t(d)"
    counts = db.from_sql(f"SELECT count(*) OVER (ORDER BY d RANGE 2000000000 PRECEDING) FROM {days}")
    assert sorted(count for (count,) in counts.to_list()) == [1, 2]


@pytest.mark.parametrize("value", ["1, -> 'n'", "1, ->> 'n'", "'{}'::JSON ->", "extract(dow FROM +)", "{:'b'}"])
def test_an_operator_needs_its_operands(db, value):
    with pytest.raises(relix.ParseError, match="not valid"):
        db.from_sql(f"SELECT {value}")


@pytest.mark.parametrize(
    ("item", "message"),
    [
        ("* REPLACE n", "needs AS"),
        ("* RENAME (n)", "needs AS"),
        ("count(DISTINCT) OVER (ORDER BY n)", "needs a value"),
        ("percentile_cont(0.5) WITHIN GROUP ()", "needs ORDER BY"),
        ("(SELECT 1 FROM (VALUES (), (1)))", "needs a value"),
        ("(SELECT 1 FROM (VALUES (1), ()))", "needs a value"),
    ],
)
def test_a_clause_that_is_cut_short(db, item, message):
    with pytest.raises(relix.AnalysisError, match=message):
        db.from_sql(f"SELECT {item} FROM (VALUES (1)) t(n)")


@pytest.mark.parametrize("call", ["strptime('05', '%é')", "strftime(DATE '2024-01-01', '%é')"])
def test_an_error_that_quotes_half_of_a_character(db, tmp_path, call):
    execute(url := f"duckdb:///{tmp_path}/d.duckdb", "CREATE TABLE t (n INTEGER)")
    for read in (db.from_sql, partial(db.connection("d", url).sql, "d")):
        with pytest.raises(relix.RelixError, match="format specifier %é"):
            read(f"SELECT {call} AS v").to_list()


def test_a_failure_inside_sqlglot_is_shown_near_its_cause(db):
    with pytest.raises(relix.ParseError) as caught:
        db.from_sql("SELECT {:'b'}\nFROM t\nORDER BY s")
    assert caught.value.line == 1


@pytest.mark.parametrize("type_", ['"a\'b"', '"/*"', "f(a::" * 400], ids=["quote", "comment", "deep"])
def test_a_type_whose_name_cannot_be_read(db, type_):
    with pytest.raises(relix.ParseError, match=r"not valid|too deeply"):
        db.from_sql(f"SELECT 1::{type_}")


@pytest.mark.parametrize("frame", ["2", "UNBOUNDED", "BETWEEN 1 PRECEDING AND 2"])
def test_a_frame_s_bound_needs_its_side(db, frame):
    with pytest.raises(relix.ParseError, match="PRECEDING or FOLLOWING"):
        db.from_sql(f"SELECT sum(n) OVER (ORDER BY n ROWS {frame}) FROM (VALUES (1)) t(n)")
