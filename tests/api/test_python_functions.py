"""Scalar functions that users write in Python."""

from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pytest

import relix
from tests.support.databases import execute, rows


@pytest.fixture
def db(db):
    return db.define("T := [\n| n | s |\n| 0 | a |\n| 2.5 | b |\n| | c |\n];")


def values(db, expression):
    return [value for (value,) in rows(db.relation(f"π {expression} → x (T)"))]


def test_numbers_are_exact_both_ways(db):
    seen = set()
    db.function("Third", lambda n: seen.add(type(n)) or n / 3, ["NUMBER"], "NUMBER")
    assert values(db, "third(n)") == [0, Decimal("2.5") / 3, None]
    assert values(db, "Third(Third(n * 9)) * 2") == [0, 5, None]
    assert seen == {Decimal}


@pytest.mark.parametrize(
    ("type_", "result"),
    [
        ("NUMBER", 10**37),
        ("STRING", "é'"),
        ("BOOLEAN", False),
        ("DATE", date(2024, 2, 29)),
        ("TIMESTAMP", datetime(1969, 1, 1, 0, 0, 0, 1, UTC)),
        ("DURATION", timedelta(days=-200_000, microseconds=1)),
        ("[NUMBER]", [1, None, Decimal("0.1")]),
        ("ANY", {"a": ["b"]}),
    ],
)
def test_each_type_goes_out_and_in(db, type_, result):
    db.function("Make", lambda: result, [], type_).function("IsIt", lambda value: value == result, [type_], "BOOLEAN")
    assert values(db, "Make()") == [result] * 3
    assert values(db, "IsIt(Make())") == [True] * 3


def test_it_works_in_any_operator(db):
    db.function("Gap", lambda a, b: abs(a - b), ["NUMBER", "NUMBER"], "NUMBER")
    db.define("def Near(x: NUMBER): NUMBER := { Gap(x, 1) }; def Gaps(x: NUMBER): RELATION := { π Gap(n, x) → g (T) };")
    assert db.relation("ρ A (T) ⨝ Gap(A.n, B.n) > 1 ρ B (T)").count() == 2
    assert rows(db.relation("γ SUM(Near(n)) → total (T)")) == [(Decimal("2.5"),)]
    assert rows(db.relation("γ SUM(g) → total (σ n > 0 (T) LATERAL Gaps(n))")) == [(Decimal("2.5"),)]


@pytest.mark.parametrize("returns", ["NUMBER", "STRING"])
def test_its_exception_names_it_unless_a_guard_keeps_the_row_away(db, returns):
    db.function("Inverse", lambda n: 1 / n if returns == "NUMBER" else str(1 / n), ["NUMBER"], returns)
    with pytest.raises(relix.QueryExecutionError, match="the function Inverse raised") as caught:
        values(db, "Inverse(n)")
    assert isinstance(caught.value.__cause__, ZeroDivisionError)
    assert db.relation("σ n ≠ 0 ∧ CStr(Inverse(n)) = '0.4' (T)").count() == 1


def test_a_result_of_another_type_is_refused(db):
    db.function("Wrong", lambda s: s, ["STRING"], "NUMBER")
    with pytest.raises(relix.QueryExecutionError, match=r"the result of Wrong holds '.', which is not a NUMBER"):
        values(db, "Wrong(s)")
    with pytest.raises(relix.AnalysisError, match="Wrong"):
        values(db, "Wrong(n)")


@pytest.mark.parametrize("scheme", ["sqlite", "duckdb"])
def test_it_is_never_pushed(db, tmp_path, scheme):
    execute(url := f"{scheme}:///{tmp_path}/f.db", "CREATE TABLE t (n INTEGER); INSERT INTO t VALUES (1), (2), (3)")
    db.define(f'connection d from database {{ url: "{url}" }};').function("Odd", lambda n: n % 2, ["NUMBER"], "NUMBER")
    relation = db.relation("σ n > 1 ∧ Odd(n) = 1 (d.t)")
    assert rows(relation) == [(3,)]
    assert "Odd is a Python function" in relation.optimized().explain()


def test_it_is_listed_and_cannot_take_a_built_in_name(db):
    db.function("Shout", str.upper, ["STRING"], "STRING")
    assert rows(db.relation('π name (σ category = "python" (relix.functions))')) == [("Shout",)]
    for name in ("round", "sum", "two words"):
        with pytest.raises(relix.AnalysisError, match="not built in"):
            db.function(name, abs, ["NUMBER"], "NUMBER")
