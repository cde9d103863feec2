"""Queries that have an answer, though a careless order of evaluation or choice of type would fail."""

from decimal import Decimal

import pyarrow as pa
import pytest

import relix
from tests.support.databases import rows

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("server", ["pg", "maria", "lite"])
def test_a_null_beside_a_count_that_is_too_large(request, server):
    database = request.getfixturevalue(server)
    database.create("CREATE TABLE n (s VARCHAR(9), day DATE, x INT, n BIGINT)")
    database.create("INSERT INTO n VALUES (NULL, NULL, NULL, 5000000000), ('abc', NULL, NULL, 2)")
    calls = "Left(s, n), Mid(s, n, n), InStr(n, s, 'c'), LPAD(s, n), REPEAT(s, n), SUBSTR(s, n), SPLIT_PART(s, 'b', n)"
    assert database.agreed(f"τ n (π n, {calls} (d.n))") == [
        (2, "ab", "bc", 3, "ab", "abcabc", "bc", "c"),
        (5_000_000_000, *[None] * 7),
    ]
    others = "Round(x, n), ADD_MONTHS(day, n), DATEADD('day', n, day), MAKE_DATE(x, 1, n), FORMAT(x, n)"
    assert database.agreed(f"π {others} (d.n)") == [(None,) * 5] * 2
    assert database.agreed("π Right(s, 5000000000) (σ n > 2 (d.n))") == [(None,)]
    with pytest.raises(relix.QueryExecutionError, match="Left needs a number of 32 bits"):
        database.rows("π Left(Coalesce(s, ''), n) (d.n)")


@pytest.mark.parametrize("join", ["⨝", "⟕", "⋉"])
def test_a_duration_overflows_only_on_the_pairs_that_earlier_tests_keep(pg, join):
    pg.create("CREATE TABLE a (k INT, n BIGINT); INSERT INTO a VALUES (1, 2), (2, 9000000000000000)")
    pg.create("CREATE TABLE b (j INT, took INTERVAL); INSERT INTO b VALUES (1, '1 day')")
    for test in ("n * DURATION 'P1D' > took", "n * DURATION 'P1D' > DURATION 'P1D'"):
        found = pg.agreed(f"π k (d.a {join} k = j ∧ {test} d.b)")
        assert found == [(1,), (2,)][: 1 + (join == "⟕")]


@pytest.mark.parametrize("body", ["π x * x → v (σ k = n (T))", "γ MAX(x * x) → v (σ k ≤ n ∧ k ≥ n (T))"])
def test_wide_decimals_are_measured_in_a_laterals_body(db, body):
    wide = pa.array([Decimal("12345.5"), Decimal("0.25")], pa.decimal128(38, 18))
    db.table("T", pa.table({"k": [1, 2], "x": wide}))
    db.define(f"def f(n: NUMBER): RELATION := {{ {body} }};")
    squares = db.relation("τ j (π j, v (π k → j (T) LATERAL f(j)))")
    assert rows(squares) == [(1, Decimal("152411370.25")), (2, Decimal("0.0625"))]
