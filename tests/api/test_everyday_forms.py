"""The forms that people who know SQL reach for, in Relix text and in the builders."""

import re
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pytest

import relix
from relix import col, count, fn
from relix.syntax.parser.parse import parse_relation
from relix.syntax.render.renderer import render
from tests.support.databases import rows

FRIDAY = date(2024, 5, 17)


@pytest.fixture
def db():
    with relix.open(clock=lambda: datetime(2024, 5, 18, 9, tzinfo=UTC)) as session:
        session.table("R", {"a": [1, 2, 4], "s": ["x", "Y", "x"], "d": [FRIDAY] * 3, "l": [[1, 2], [3], None]})
        yield session


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("τ s (γ s, SUM(a) / COUNT(*) → mean, MAX(a) (R))", [("Y", 2, 2), ("x", Decimal("2.5"), 4)]),
        ("γ Round(100 * COUNT(*) FILTER (WHERE a > 1) / COUNT(*)), (MEDIAN(a) > 1), (R)", [(67, True)]),
        ("τ odd (γ a % 2 → odd, SUM(a) + a % 2 + odd (R))", [(0, 6), (1, 3)]),
        ("τ n (γ ROLLUP (s), SUM(a) + GROUPING(s) → n (R))", [("Y", 2), ("x", 5), (None, 8)]),
        ("π a, (γ MAX(a) - R.a (ρ Q (R))) (R)", [(1, 3), (2, 2), (4, 0)]),
        ("γ SUM(a) - (γ MIN(a) (R)) (R)", [(6,)]),
        ("π *, a + 1 → b (π a (R))", [(1, 2), (2, 3), (4, 5)]),
        ("π Q.*, 0 (π a (R) ⨝ R.a = Q.a + 2 ρ Q (π a, s (R)))", [(2, "Y", 0)]),
        ("γ MAX(n) (FIX F (π 1 → n (UNIT), π * (π n + 1 → n (σ n < 3 (F)))))", [(3,)]),
        ("π a (σ s ILIKE 'y%' ∨ s NOT ILIKE '_' (R))", [(2,)]),
        ("π CURRENT_DATE, HOUR(current_timestamp) (UNIT)", [(date(2024, 5, 18), 9)]),
        ("π current_date (π 7 → current_date (UNIT))", [(7,)]),
        ("γ COUNT(*) (σ d < CURRENT_DATE (R))", [(3,)]),
        ("π a (σ (a, s) IN ((1, 'x'), (2, 'y')) ∨ a IN () ∨ a IN {} (R))", [(1,)]),
        ("π a (LIMIT 1 OFFSET 1 ROWS (R))", [(2,)]),
        ("π b (τ a (ROLLING BOOL_OR(a = 2) OVER ALL ROWS SORT a AS b (R)))", [(False,), (True,), (True,)]),
        ("π b (τ a (ROLLING BOOL_AND(a > 1) OVER 2 ROWS SORT a AS b (R)))", [(False,), (False,), (True,)]),
        ("π b (τ a (ROLLING LAST_VALUE(l[2]) IGNORE NULLS OVER ALL ROWS SORT a AS b (R)))", [(2,), (2,), (2,)]),
        ("γ COLLECT(l[1]) FILTER (WHERE a > 1) (R)", [([3, None],)]),
        ("π l[1], l[-1], l[0], [5, 6][a] (R)", [(1, 2, None, 5), (3, 3, None, 6), (None, None, None, None)]),
        ("π DATE_TRUNC('week', d), DATE_TRUNC('quarter', d) (λ 1 (R))", [(date(2024, 5, 13), date(2024, 4, 1))]),
        (
            "π DATE_TRUNC('week', DATE '2024-05-19'), DATE_TRUNC('quarter', DATE '2024-03-31') (UNIT)",
            [(date(2024, 5, 13), date(2024, 1, 1))],
        ),
        ("γ AVG(INTERVAL 3 HOURS * a), SUM(INTERVAL 1 DAY * a) (R)", [(timedelta(hours=7), timedelta(7))]),
        ("γ AVG(INTERVAL 1 DAY) (σ a > 9 (R))", [(None,)]),
        ("π to_timestamp(a * 1.5) (λ 1 (R))", [(datetime(1970, 1, 1, 0, 0, 1, 500_000, UTC),)]),
        (
            "π GENERATE_SERIES(d, DATE '2024-05-18'), GENERATE_SERIES(a, 6, 2) (λ 1 (R))",
            [([FRIDAY, date(2024, 5, 18)], [1, 3, 5])],
        ),
        ("γ COUNT(*) (FIX ALL F (π s (R), π s + '!' (σ Len(s) < 3 (F))))", [(9,)]),
    ],
)
def test_text(db, text, expected):
    relation = db.relation(text)
    assert rows(relation) == rows(relation.as_written()) == expected
    assert db.relation(relation.render()).node == relation.node
    assert parse_relation(render(parse_relation(text))) == parse_relation(text)


@pytest.mark.parametrize("pattern", ["[0-9]", "(b)(.)", "é|B"])
@pytest.mark.parametrize(("position", "occurrence"), [(1, 1), (1, 2), (3, 0), (4, 1), (1, 9), (99, 1)])
def test_regexp_replace_takes_a_position_and_an_occurrence(db, pattern, position, occurrence):
    text, seen = "a1b2éb3B4", iter(range(1, 99))
    rest = re.sub(pattern, lambda m: f"<{m[0]}>" if occurrence in (0, next(seen)) else m[0], text[position - 1 :])
    call = fn("REGEXP_REPLACE", text, pattern, r"<\&>", position, occurrence)
    assert rows(db.relation("UNIT").project(call)) == [(text[: position - 1] + rest,)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("γ SUM(a) + a (R)", "'a' is neither a key of this γ nor in an aggregate"),
        ("γ SUM(MAX(a)) (R)", "in no other aggregate"),
        ("π Q.* (R)", "no column here comes from 'Q'"),
        ("π `CURRENT_DATE` (R)", "no column 'CURRENT_DATE'"),
        ("π a[1] (R)", "only an array has elements"),
        ("π GENERATE_SERIES(d, d, 1) (R)", "a series is of numbers"),
        ("π GENERATE_SERIES(1, a, a - 1) (R)", "step of GENERATE_SERIES is 0"),
        ("π GENERATE_SERIES(d, d, INTERVAL 1 HOUR) (R)", "part of a day"),
        ("π to_timestamp(a * 1e12) (R)", "outside the years 1 to 9999"),
        ("π to_timestamp(a / 3) (R)", "round them to 6 places"),
        ("π REGEXP_REPLACE(s, 'x', 'y', 0) (R)", "a position of 1 or more"),
        ("ROLLING SUM(a) IGNORE NULLS OVER 2 ROWS SORT a AS b (R)", "only FIRST_VALUE and LAST_VALUE"),
        ("λ $n (R)", r"\$n has no value"),
    ],
)
def test_errors(db, text, message):
    with pytest.raises(relix.RelixError, match=message):
        db.relation(text).to_list()


def test_a_parameter_is_a_list_or_a_count(db):
    assert rows(db.relation("π a (σ a IN $wanted (R))", wanted={4, 1})) == [(1,), (4,)]
    assert rows(db.relation("π a (σ a NOT IN $wanted (R))", wanted=range(3))) == [(4,)]
    db.define("Page := { LIMIT $size OFFSET $skip (π a (R)) };")
    assert rows(db.relation("Page", size=1, skip=2)) == [(4,)]
    assert rows(db.relation("π a (λ $n WITH TIES (τ s DESC (R)))", n=1)) == [(1,), (4,)]
    assert "λ $skip, $size" in db.definitions()
    assert "Page" in db.ir()
    with pytest.raises(relix.AnalysisError, match="whole number of 0 or more"):
        db.relation("Page", size=1.5, skip=0)


def test_a_semicolon_may_end_what_is_in_braces(db):
    (query,) = db.script("V := { π a (R); }; query { λ 1 (V); -- the first\n };")
    assert rows(query) == [(1,)]


def test_the_builders_give_the_same_trees(db):
    table, a = db.relation("R"), col("a")
    pairs = {
        "γ s, SUM(a) / COUNT(*) → m, 1 - MAX(a), Round(AVG(a)), (MIN(a) ≥ 2) → big, MAX(a) * 2 (R)": table.aggregate(
            "s",
            [
                (a.sum() / count()).alias("m"),
                1 - a.max(),
                fn("Round", a.avg()),
                (a.min() >= 2).alias("big"),
                "MAX(a) * 2",
            ],
        ),
        "π *, l[1] → first (R)": table.project("*", col("l")[1].alias("first")),
        "σ s ILIKE 'y' (R)": table.select(col("s").ilike("y")),
        "ROLLING BOOL_OR(a > 1) OVER 2 ROWS SORT a AS b (R)": table.window((a > 1).bool_or(), (), "a", 2, "b"),
        "ROLLING LAST_VALUE(a) IGNORE NULLS OVER ALL ROWS SORT s AS b (R)": table.window(
            "LAST_VALUE(a)", (), "s", "ALL ROWS", "b", ignore_nulls=True
        ),
        "FIX ALL F (R, σ a > 9 (F))": table.fix_all("F", lambda latest: latest.select(a > 9)),
    }
    assert [text for text, built in pairs.items() if built.node != db.relation(text).node] == []
    with pytest.raises(relix.AnalysisError, match="counted from 1"):
        col("l")[0]
