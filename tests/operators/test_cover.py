"""COVER, held against the plain greedy rule and against trying every subset."""

import itertools
import operator
import random

import pyarrow as pa
import pytest

import relix
from tests.operators.parquet_tables import Tables

pytestmark = pytest.mark.slow


@pytest.fixture
def db(tmp_path):
    with Tables(tmp_path) as session:
        yield session


def shown(rows, strength):
    return {each for row in rows for each in itertools.combinations(enumerate(row), strength)}


def random_rows(db, rng, count):
    rows = [tuple(rng.choice([0, 1, None]) for _ in range(4)) for _ in range(count)]
    db.table("R", pa.table(dict(zip("abcd", zip(*rows, strict=True), strict=True))))
    return rows


@pytest.mark.parametrize("seed", range(8))
def test_greedy(db, seed):
    rows, strength, picked = random_rows(db, random.Random(seed), 40), seed % 4 + 1, []
    while missing := shown(rows, strength) - shown(picked, strength):
        picked.append(max(rows, key=lambda row: len(shown([row], strength) & missing)))
    assert db.relation(f"COVER {strength} (R)").to_list() == picked


@pytest.mark.parametrize("seed", range(8))
def test_exact(db, seed):
    rows, strength = list(dict.fromkeys(random_rows(db, random.Random(seed), 13))), seed % 2 + 1
    subsets = (each for size in range(14) for each in itertools.combinations(rows, size))
    fewest = next(each for each in subsets if shown(each, strength) == shown(rows, strength))
    found = db.relation(f"COVER EXACT {strength} (R)").to_list()
    assert (len(found), shown(found, strength)) == (len(fewest), shown(rows, strength))
    assert found == [row for row in rows if row in found]


def factors(db, count, values):
    for name in "abcdefghijklmnopqrst"[:count]:
        db.table(name.upper() * 2, pa.table({name: range(values)}))
    return " × ".join(name * 2 for name in "ABCDEFGHIJKLMNOPQRST"[:count])


@pytest.mark.parametrize(
    ("strength", "condition"),
    [
        (2, "a ≠ b ∧ (c = 0 ∨ h > 1)"),
        (2, "a < b ∧ b < c ∧ d ≠ 3"),
        (3, "a + d + h = 4"),
        (2, "a ≠ b ∧ b ≠ c ∧ a ≠ c ∧ (d > 0 ∨ a < 2) ∧ (d > 0 ∨ b < 2) ∧ (d > 0 ∨ c < 2)"),
        (2, "a ≠ e ∧ b / (a - e) < 2"),
        (1, "a < b ∧ b < a"),
    ],
)
def test_a_product_under_conditions(db, strength, condition):
    allowed = db.relation(f"σ {condition} ({factors(db, 8, 4)})")
    every, cover = set(allowed.to_list()), allowed.cover(strength)
    for found in (cover.to_list(), cover.as_written().to_list()):
        assert set(found) <= every
        assert len(set(found)) == len(found) <= 2.5 * 4**strength
        for choice in itertools.combinations(range(8), strength):
            pick = operator.itemgetter(*choice)
            assert set(map(pick, found)) == set(map(pick, every))


def test_a_product_too_large_to_build(tmp_path):
    with Tables(tmp_path, max_materialized_rows=1000) as db:
        found = db.relation(f"COVER 2 (σ a ≠ t ({factors(db, 20, 5)}))").to_list()
    assert len(shown(found, 2)) == 190 * 25 - 5
    assert len(found) < 75


def test_factors_with_several_columns(db):
    db.table("Pairs", pa.table({"x": [1, 1, 2, 2], "y": ["p", "q", None, None]}))
    found = db.relation(f"COVER 2 (Pairs × {factors(db, 7, 4)})").to_list()
    assert {row[:2] for row in found} == {(1, "p"), (1, "q"), (2, None)}
    assert len(shown(found, 2)) == 3 + 7 * (8 + 12) + 21 * 16


def test_exact_refuses_too_many_combinations(db):
    db.table("R", pa.table({"x": range(10_001)}))
    with pytest.raises(relix.QueryExecutionError, match=r"10,001 combinations.*10,000"):
        db.relation("COVER EXACT 1 (R)").to_list()


def test_no_rows(db):
    product = factors(db, 2, 2)
    for query in ("COVER 1 (σ a > 5 (AA))", "COVER EXACT 1 (σ a > 5 (AA))", f"COVER 2 (σ a > b + 5 ({product}))"):
        assert db.relation(query).to_list() == []
