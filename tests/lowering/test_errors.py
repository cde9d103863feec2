"""Each kind of bad input is refused at its own stage, with the place or the value."""

import re
from decimal import Decimal

import pytest

import relix
from tests.support.lowering import NUMBERS, column, value

EVENTS = """
E := [
| at                   | day        | k | v |
| 2024-03-01T09:00:00Z | 2024-03-01 | a | 1 |
] schema { at: TIMESTAMP, day: DATE };
def above(least: NUMBER): RELATION := { σ id > least (N) };
"""
WIDEST = "9" * 38


@pytest.fixture
def session():
    with relix.open() as opened:
        yield opened.define(NUMBERS + EVENTS)


@pytest.mark.parametrize(
    ("query", "place"),
    [
        ("π DATE '2023-02-29' (N)", "DATE"),
        ("π TIME '24:00' (N)", "TIME"),
        ("π TIMESTAMP '2024-03-01' (N)", "TIMESTAMP"),
        ("λ 9223372036854775808 (N)", "9223372036854775808"),
        ("σ 1 < x < 3 (N)", "< 3"),
        ("σ IsNull(x) (N)", "IsNull"),
        ("ROLLING SUM(x) OVER 0 ROWS SORT id AS r (N)", "0 ROWS"),
        ("DOWNSAMPLE at BY '1h' USING SUM FOR 0 ROWS (E)", "DOWNSAMPLE"),
        ("N IJOIN BESIDE (id, x, id, x) N", "BESIDE"),
    ],
)
def test_syntax_errors_point_at_their_place(session, query, place):
    with pytest.raises(relix.ParseError) as caught:
        session.relation(query)
    assert (caught.value.line, caught.value.column) == (1, query.index(place) + 1)


@pytest.mark.parametrize(
    ("query", "mention"),
    [
        ("π nope (σ 1 = 0 (N))", "nope"),
        ("π E.id (N)", "E"),
        ("π N.id (N × N)", "ambiguous"),
        ("π r.b (π {a: id} → r (N))", "'b'"),
        ("π {a: 1, A: 2} (N)", "A"),
        ("π Nope(x) (N)", "Nope"),
        ("π Left(s) (N)", "Left"),
        ("π Len(x) (N)", "Len"),
        ("π IIf(1 = 1, 1, Abs(s)) (N)", "Abs"),
        ("π YEAR('2024-03-01') (N)", "YEAR"),
        ("π HOUR(day) (E)", "HOUR"),
        ("π DATE_TRUNC('day', 1) (E)", "DATE_TRUNC"),
        ("π SUM(x) (N)", "SUM"),
        ("σ x = '7' (N)", "(?i)string"),
        ("σ day = at (E)", "(?i)timestamp"),
        ("π day + 1 (E)", "(?i)date"),
        ("π at + at (E)", "(?i)timestamp"),
        ("π s + 1 (N)", "(?i)string"),
        ("γ SUM(s) (N)", "SUM"),
        ("ρ (a, b) (N)", "3"),
        ("ρ (id → x) (N)", "x"),
        ("μ x WITH ORDINALITY id (N)", "id"),
        ("N ⋈ E", "common"),
        ("N ⨝ id = id N", "itself"),
        ("N ∪ E", "4"),
        ("(π id (N)) ∪ (π s (N))", "(?i)string"),
        ("N ÷ E", "at"),
        ("N ÷ N", "column"),
        ("N ∘ N", "column"),
        ("N LATERAL above(1, 2)", "above"),
        ("above(id)", "id"),
        ("N ASOF id = v E", "inequality"),
        ("N ASOF id > v ∧ x < v E", "inequality"),
        ("N ASOF id > v WITHIN DURATION 'PT1H' E", "WITHIN"),
        ("N IJOIN MEETS (id, v, v, v) E", "v"),
        ("WINDOW RANK() SORT x AS id (N)", "id"),
        ("WINDOW NTILE(0) SORT x AS n (N)", "NTILE"),
        ("WINDOW LAG(x, id) SORT x AS n (N)", "LAG"),
        ("SESSIONIZE at GAP 5 AS n (E)", "GAP"),
        ("SESSIONIZE v GAP DURATION 'PT1H' AS n (E)", "GAP"),
        ("DOWNSAMPLE day BY '1d' USING SUM (E)", "(?i)timestamp"),
        ("DOWNSAMPLE at BY '1h30m' USING SUM (E)", "1h30m"),
        ("PIVOT v BY v (E)", "PIVOT"),
        ("UNPIVOT (v) AS (k, n) (E)", "k"),
        ("(PIVOT v BY k (E)) ⋈ N", "⋈"),
        ("SAMPLE 1.5 (N)", "1.5"),
    ],
)
def test_analysis_errors_name_the_cause(session, query, mention):
    with pytest.raises(relix.AnalysisError) as caught:
        session.relation(query)
    assert caught.value.line == 1
    # The first line, as the rest quotes the query.
    assert re.search(mention, str(caught.value).splitlines()[0])


@pytest.mark.parametrize(
    ("query", "mention"),
    [
        ("π 1 / x (N)", "zero"),
        ("π Mod(id, x) (N)", "zero"),
        ("π DURATION 'PT1H' / x (N)", "zero"),
        ("π DURATION 'PT1H' / (DURATION 'PT1H' * x) (N)", "zero"),
        ("γ SUM(id / x) (N)", "zero"),
        ("σ id / x > 1 (N)", "zero"),
        ("π Sqr(4) / x (N)", "zero"),
        (f"π {WIDEST} + id (N)", "38"),
        (f"π {WIDEST} * id (N)", "38"),
        (f"π {WIDEST} / 0.5 (N)", "38"),
        (f"γ SUM({WIDEST}) (N)", "38"),
        (f"π Round({WIDEST}, -1) (N)", "38"),
        ("π 0.12345678901234567891 * 0.12345678901234567891 * id (N)", "Round"),
        (f"(π {WIDEST} (N)) ⊎ (π x (N))", "38"),
        ("π Left(s, -id) (N)", "Left"),
        ("π Right(s, -id) (N)", "Right"),
        ("π Mid(s, x) (N)", "Mid"),
        ("π Mid(s, 1, -id) (N)", "Mid"),
        ("π Left(s, 2147483648) (N)", "Left"),
        ("π Chr(55295 + id) (N)", "Chr"),
        ("π Chr(1114112) (N)", "Chr"),
        ("π Asc(Left(s, 0)) (N)", "Asc"),
        ("π Sqr(-id) (N)", "Sqr"),
        ("π Log(x) (N)", "Log"),
        ("π Exp(1000 * id) (N)", "Exp"),
        ("π Power(-id, 0.5) (N)", "Power"),
        ("π Power(x, -1) (N)", "Power"),
        ("π CDbl(s) (σ id = 1 (N))", "ten"),
        ("π CDbl(' 1') (N)", "' 1'"),
        ("π CDbl('0x1F') (N)", "0x1F"),
        ("π CInt(x) (N)", "CInt"),
        ("π CStr(x) (N)", "CStr"),
        ("π to_date(s) (σ id = 1 (N))", "ten"),
        ("π to_date('2023-02-29') (N)", "2023-02-29"),
        ("π to_time('24:00') (N)", "24:00"),
        ("π to_timestamp('2024-03-01 09:00') (N)", "2024-03-01 09:00"),
        ("π DATE_TRUNC('decade', at) (E)", "decade"),
        ("π at - k (E)", "'a'"),
        ("π Len(IIf(id = 1, s, id)) (N)", "Len"),
        ("σ IIf(id = 1, s, id) > 1 (N)", "(?i)string"),
        ("τ IIf(id = 1, s, id) (N)", "different types"),
        ("γ MAX(IIf(id = 1, s, id)) (N)", "different types"),
        ("N LATERAL above(x)", "NULL"),
        ("PIVOT v BY name PER k (π k, v, 'k' → name (E))", "k"),
    ],
)
def test_run_errors_name_the_function_or_the_value(session, query, mention):
    relation = session.relation(query)
    for way in (relation, relation.as_written()):
        with pytest.raises(relix.QueryExecutionError, match=mention):
            way.to_list()


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("π 1 / 0 (σ id > 9 (N))", []),
        ("π 1 / x (σ x ≠ 0 (N))", [Decimal("0.5"), 2]),
        ("π id (σ 1 / x > 1 (σ x ≠ 0 (N)))", [4]),
        ("π id (σ x ≠ 0 ∧ 1 / x > 1 (N))", [4]),
        ("π id (σ x = 0 ∨ 1 / x > 1 (N))", [2, 4]),
        ("π IIf(x = 0, 0, 1 / x) (N)", [Decimal("0.5"), 0, None, 2]),
        ("π Coalesce(id, 1 / 0) (N)", [1, 2, 3, 4]),
        ("π Nz(id, CDbl('no')) (N)", [1, 2, 3, 4]),
        ("π x / 0 (σ id = 3 (N))", [None]),
        ("π CDbl(s) (σ IsNumeric(s) = true (N))", [12, Decimal("3.5")]),
    ],
)
def test_what_is_not_evaluated_does_not_fail(query, expected):
    assert column(query) == expected


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("2147483647 + 1", "2147483648"),
        ("9223372036854775807 * 9223372036854775807", "85070591730234615847396907784232501249"),
        (f"{WIDEST} - 1 + 1", WIDEST),
        ("(1 / 2) * (1 / 2) * (1 / 2) * (1 / 2) * (1 / 2)", "0.03125"),
        ("1234567890123456789012345678 / 7", "176366841446208112716049382.5714285714"),
        ("0.00000000005 / 1", "0.0000000001"),
    ],
)
def test_a_value_that_fits_does_not_overflow(expression, expected):
    assert value(expression) == Decimal(expected)
