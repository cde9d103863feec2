"""ROLLING's frames, the last window functions, NULLS FIRST, WITH TIES and OFFSET."""

from decimal import Decimal

import pytest

import relix
from relix import AnalysisError, ParseError, QueryExecutionError, UnboundedRelationError, col
from tests.support import lowering

T = """
T := [
| id | k   | day        | v  |
| 1  | 2   | 2024-03-01 | 1  |
| 2  |     |            | 2  |
| 3  | 1   | 2024-02-28 | 4  |
| 4  | 2.0 | 2024-02-29 | 8  |
| 5  |     | 2024-03-04 | 16 |
| 6  | 3.5 | 2024-03-01 | 32 |
] schema { day: DATE };
source N from generator { name: "Naturals" };
"""


def added(clause):
    return lowering.column(f"π c (τ id ({clause} AS c (T)))", T)


def ids(query):
    return lowering.column(f"π id ({query})", T)


@pytest.mark.parametrize(
    ("frame", "sums"),
    [
        ("ROWS BETWEEN 1 PRECEDING AND 1 FOLLOWING SORT k", [13, 50, 5, 41, 18, 42]),
        ("ROWS 0 PRECEDING SORT k", [1, 2, 4, 8, 16, 32]),
        ("ROWS BETWEEN 1 PRECEDING AND 3 PRECEDING SORT k", [None] * 6),
        ("ROWS BETWEEN 4 FOLLOWING AND 1e30 FOLLOWING SORT k NULLS FIRST", [None, 40, None, None, 32, None]),
        ("RANGE UNBOUNDED PRECEDING SORT k", [13, 63, 4, 13, 63, 45]),
        ("RANGE CURRENT ROW SORT k, id * 0", [9, 18, 4, 9, 18, 32]),
        ("RANGE CURRENT ROW SORT id * 0", [63] * 6),
        ("RANGE 1 PRECEDING SORT id * 0", [63] * 6),
        ("RANGE BETWEEN 1 PRECEDING AND 1.5 FOLLOWING SORT k", [45, 18, 13, 45, 18, 32]),
        ("RANGE BETWEEN 0.5 FOLLOWING AND UNBOUNDED FOLLOWING SORT k", [50, 18, 59, 50, 18, 18]),
        ("RANGE BETWEEN 0.5 FOLLOWING AND UNBOUNDED FOLLOWING SORT k NULLS FIRST", [32, 63, 41, 32, 63, None]),
        ("RANGE BETWEEN 1 PRECEDING AND 3 PRECEDING SORT k", [None, 18, None, None, 18, None]),
        ("RANGE BETWEEN 2 FOLLOWING AND 0 FOLLOWING SORT k DESC NULLS FIRST", [None, 18, None, None, 18, None]),
        ("RANGE 1e30 PRECEDING SORT id DESC", [63, 62, 60, 56, 48, 32]),
        ("RANGE 1.5 PRECEDING SORT Sqr(id * id)", [1, 3, 6, 12, 24, 48]),
        ("RANGE DURATION 'PT47H' PRECEDING SORT day", [41, 2, 4, 12, 16, 41]),
        ("RANGE INTERVAL 3 DAY PRECEDING SORT to_timestamp(day) DESC", [49, 2, 45, 41, 16, 49]),
        ("PARTITION PER k", [9, 18, 4, 9, 18, 32]),
        ("PARTITION SORT k", [63] * 6),
    ],
)
def test_frames(frame, sums):
    assert added(f"ROLLING SUM(v) OVER {frame}") == sums


def test_an_empty_frame_counts_nothing_and_one_value_has_no_sample_variance():
    assert added("ROLLING COUNT(v) OVER ROWS BETWEEN 2 FOLLOWING AND 1 FOLLOWING SORT k") == [0] * 6
    assert added("ROLLING VARIANCE(v / 2) OVER 2 ROWS SORT id") == [None, Decimal("0.125"), Decimal("0.5"), 2, 8, 32]
    assert added("ROLLING STDDEV_POP(v) OVER 2 ROWS SORT id") == [0, Decimal("0.5"), 1, 2, 4, 8]


def test_cume_dist_and_nth_value():
    sixths = [Decimal("0.5"), 1, Decimal("0.1666666666666667"), Decimal("0.5"), 1, Decimal("0.6666666666666667")]
    assert added("WINDOW CUME_DIST() SORT k") == sixths
    assert added("WINDOW NTH_VALUE([v], 2) SORT id DESC PER k") == [[1], [2], None, [1], [2], None]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("τ k NULLS FIRST (T)", [2, 5, 3, 1, 4, 6]),
        ("τ k DESC NULLS FIRST, id DESC NULLS LAST (T)", [5, 2, 6, 4, 1, 3]),
        ("τ k NULLS FIRST (τ k (T))", [2, 5, 3, 1, 4, 6]),
        ("λ 2 WITH TIES (τ k (T))", [3, 1, 4]),
        ("λ 1, 0 WITH TIES (τ k NULLS FIRST (T))", []),
        ("λ 2, 1 WITH TIES (τ k (T))", [4]),
        ("λ 1 (λ 4, 1 WITH TIES (τ k (T)))", [2]),
        ("λ 1 WITH TIES (τ id * 0 (T))", [1, 2, 3, 4, 5, 6]),
        ("λ 1 WITH TIES (τ k DESC NULLS FIRST (τ k DESC NULLS FIRST, id DESC (T)))", [5, 2]),
        ("τ id (TOP 1 WITH TIES Len(CStr(v)) DESC PER k (T))", [1, 3, 4, 5, 6]),
        ("LIMIT 2 OFFSET 1 (T)", [2, 3]),
        ("OFFSET 4 (T)", [5, 6]),
        ("OFFSET 1 ROW (OFFSET 3 ROWS (τ id DESC (T)))", [2, 1]),
        ("FETCH FIRST ROW ONLY (T)", [1]),
        ("OFFSET 1 FETCH NEXT 1 ROWS WITH TIES (τ k (T))", [1, 4]),
        ("σ id IN (OFFSET 5 (π id (T))) (T)", [6]),
    ],
)
def test_order_and_cuts(query, expected, db):
    assert ids(query) == expected
    relation = db.define(T).relation(query)
    assert db.relation(relation.render()).node == relation.node


def test_offset_does_not_end_an_endless_input(db):
    assert lowering.column("λ 3 (σ n % 2 = 0 (OFFSET 5001 (N)))", T) == [5002, 5004, 5006]
    assert lowering.column("π c (λ 3 (ROLLING VAR_POP(n) OVER 2 ROWS SORT n AS c (N)))", T)[1:] == [Decimal("0.25")] * 2
    for query in ("OFFSET 2 (N)", "λ 1 (ROLLING SUM(n) OVER RANGE 1 PRECEDING SORT n AS c (N))"):
        with pytest.raises(UnboundedRelationError):
            db.define(T).relation(query).to_list()


def test_only_top_asks_for_a_direction(db):
    def warnings(query):
        return len(db.validate(f"{T} query {{ {query} }};"))

    assert warnings("λ 1 WITH TIES (τ k (T))") == warnings("TOP 1 k ASC NULLS FIRST (T)") == 0
    assert warnings("TOP 1 WITH TIES k NULLS LAST (T)") == 1


@pytest.mark.parametrize(
    ("frame", "error", "message"),
    [
        ("ROWS UNBOUNDED FOLLOWING SORT k", AnalysisError, "cannot start at UNBOUNDED FOLLOWING"),
        ("ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED PRECEDING SORT k", AnalysisError, "and end at UNBOUNDED"),
        ("RANGE 0 FOLLOWING SORT k", AnalysisError, "cannot start at FOLLOWING and end at CURRENT ROW"),
        ("ROWS 1.5 PRECEDING SORT k", AnalysisError, "whole rows"),
        ("ROWS DURATION 'P1D' PRECEDING SORT day", AnalysisError, "whole rows"),
        ("RANGE 1 PRECEDING SORT k, id", AnalysisError, "one sort key"),
        ("RANGE DURATION '-P1D' PRECEDING SORT day", AnalysisError, "negative"),
        ("RANGE 1 PRECEDING SORT day", AnalysisError, "cannot measure a date"),
        ("RANGE DURATION 'P1D' PRECEDING SORT CStr(day)", AnalysisError, "cannot measure a string"),
        ("RANGE 1 PRECEDING SORT IIf(id > 0, day, 1)", QueryExecutionError, "cannot measure the date"),
        ("RANGE id PRECEDING SORT k", ParseError, "must be a number or a DURATION literal"),
        ("ROWS 1 PRECEDING", ParseError, "needs SORT"),
    ],
)
def test_bad_frames(frame, error, message):
    with pytest.raises(error, match=message):
        added(f"ROLLING SUM(v) OVER {frame}")


@pytest.mark.parametrize(
    ("query", "error", "message"),
    [
        ("λ 1 WITH TIES (T)", ParseError, "needs a τ"),
        ("τ k NULLS FRIST (T)", ParseError, "FIRST"),
        ("WINDOW NTH_VALUE(v) SORT k AS c (T)", ParseError, "takes 2 arguments"),
        ("WINDOW NTH_VALUE(v, 0) SORT k AS c (T)", AnalysisError, "at least 1"),
        ("ROLLING MEDIAN(v) OVER 2 ROWS SORT k AS c (T)", ParseError, "not an aggregate that ROLLING takes"),
    ],
)
def test_other_errors(query, error, message):
    with pytest.raises(error, match=message):
        ids(query)


def test_methods_build_what_text_does(db):
    table = db.define(T).relation("T")
    pairs = {
        "OFFSET 2 (T)": table.limit(None, 2),
        "λ 1, 2 WITH TIES (τ k DESC NULLS FIRST (T))": table.sort(relix.desc("k", nulls_first=True)).limit(2, 1, True),
        "TOP 1, 2 WITH TIES v PER k (T)": table.top("k", "v", 2, offset=1, with_ties=True),
        "ROLLING STDDEV(v) OVER PARTITION PER k AS c (T)": table.window(col("v").stddev(), "k", (), "PARTITION", "c"),
        "WINDOW NTH_VALUE(v, 2) SORT k AS c (T)": table.window("NTH_VALUE(v, 2)", order="k", name="c"),
        "ROLLING SUM(v) OVER RANGE BETWEEN DURATION 'PT24H' PRECEDING AND CURRENT ROW SORT day AS c (T)": table.window(
            "SUM(v)", order="day", frame="range duration 'P1D' preceding", name="c"
        ),
    }
    assert {built.render(): built.node for built in pairs.values()} == {text: db.relation(text).node for text in pairs}
    with pytest.raises(AnalysisError, match="straight after sort"):
        table.limit(1, with_ties=True)


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("π r (τ id (WINDOW RANK() SORT x * -2 AS r (F)))", [3, 1, 2]),
        ("π r (τ id (ROLLING COUNT(1) OVER PARTITION PER p AS r (π id, (x + x > 4) → p (F))))", [1, 2, 2]),
        ("π id (TOP 1 x / 2 DESC PER p (π id, x, 1 → p (F)))", [2]),
        ("γ MEDIAN(x * 2) (F)", [5]),
    ],
)
def test_a_window_takes_keys_of_floating_point_arithmetic(db, query, expected):
    db.table("F", [{"id": 1, "x": 1.5}, {"id": 2, "x": 4.0}, {"id": 3, "x": 2.5}])
    assert [each for (each,) in db.relation(query).to_list()] == expected


def test_a_floating_point_key_that_overflows_is_an_error(db):
    db.table("F", [{"x": 1.0}, {"x": 1e308}])
    with pytest.raises(QueryExecutionError, match=r"^a floating-point result is too large$"):
        db.relation("WINDOW RANK() SORT x * x AS r (F)").to_list()


@pytest.mark.parametrize(("direction", "expected"), [("ASC", [3, 3, 10, 10]), ("DESC", [10, 10, 7, 7])])
def test_a_range_that_ends_no_distance_back_takes_the_peers(direction, expected):
    table = "P := csv[k, v\n1, 1\n1, 2\n2, 3\n2, 4];"
    frame = f"RANGE BETWEEN UNBOUNDED PRECEDING AND 0 PRECEDING SORT k {direction}"
    assert lowering.rows(f"π s (τ v (ROLLING SUM(v) OVER {frame} AS s (P)))", table) == [(each,) for each in expected]
