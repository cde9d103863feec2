"""SOLVE for one equation."""

import random
from decimal import Decimal
from fractions import Fraction

import pytest

import relix
from tests.operators.parquet_tables import Tables


@pytest.fixture
def db(tmp_path):
    with Tables(tmp_path) as session:
        yield session


def random_side(rng, names):
    """Its text and its value. Each value is a product of twos and fives or the side is drawn again, so none rounds."""
    if len(names) == 1:
        ((name, value),) = names
        return (f"(-{name})", -value) if rng.random() < 0.3 else (name, value)
    while True:
        split = rng.randrange(1, len(names))
        (left, a), (right, b) = random_side(rng, names[:split]), random_side(rng, names[split:])
        sign, value = rng.choice([("+", a + b), ("-", a - b), ("*", a * b), ("/", a / b)])
        if value and 10**6 % value.numerator == 0:
            return f"({left} {sign} {right})", value


@pytest.mark.parametrize("seed", range(10))
def test_whichever_column_is_blanked_comes_back(db, seed):
    rng = random.Random(seed)
    row = {name: rng.choice([1, 2, 4, 5, -2]) for name in "abcd"}
    side, value = random_side(rng, [(name, Fraction(each)) for name, each in row.items()])
    row["e"] = value.numerator / Decimal(value.denominator)
    two_missing = {**row, "a": None, "e": None}
    db.table("R", [*({**row, name: None} for name in row), two_missing])
    found = db.relation(f"SOLVE {side} = e (R)" if seed % 2 else f"SOLVE e = {side} (R)").to_list()
    assert [each.as_dict() for each in found] == [row] * 5 + [two_missing]


def test_it_streams_over_an_endless_input(db):
    db.define('source N from generator { name: "Naturals" };')
    assert db.relation("λ 3 (SOLVE twice = n * 2 (π n, NULL → twice (N)))").to_list() == [(0, 0), (1, 2), (2, 4)]


def test_a_field_that_no_document_has_is_filled(db, tmp_path):
    (tmp_path / "r.json").write_text('[{"net": 10}, {"net": null}]')
    db.define(f'source R from json("{tmp_path / "r.json"}");')
    assert db.relation("π gross (SOLVE gross = net * 1.2 (R))").to_list() == [(12,), (None,)]


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("SOLVE x = y (π x, Coalesce('six', y) → y (R))", "'y' in SOLVE must be a number, not the string 'six'"),
        ("SOLVE x * (y - 6) = 1 (R)", "division by zero"),
    ],
)
def test_run_errors(db, query, message):
    db.table("R", [{"x": None, "y": 6}, {"x": 1, "y": 2}])
    with pytest.raises(relix.QueryExecutionError, match=message):
        db.relation(query).to_list()


@pytest.mark.parametrize("equation", ["five = zero / x", "five = x / zero", "five = 1 + zero / (x - 2)"])
def test_an_answer_that_would_divide_by_zero(db, equation):
    db.table("R", [{"five": 5, "zero": 0, "x": None}, {"five": 5, "zero": 0, "x": 1}])
    with pytest.raises(relix.QueryExecutionError, match="no 'x' that avoids a division by zero"):
        db.relation(f"SOLVE {equation} (R)").to_list()
    assert db.relation(f"SOLVE {equation} (σ x = 1 (R))").to_list() == [(5, 0, 1)]
