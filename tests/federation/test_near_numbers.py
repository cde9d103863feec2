"""Nearly equal numbers, and NULL against an empty set, wherever the query runs."""

from contextlib import closing

import pytest

from tests.support.databases import Database

pytestmark = pytest.mark.slow


BIG = 2**53
TABLES = f"""
CREATE TABLE e (id INTEGER, n BIGINT, small SMALLINT);
INSERT INTO e VALUES (1, {BIG}, 3), (2, {BIG + 1}, 0), (3, NULL, NULL);
CREATE TABLE f (k INTEGER, x DOUBLE PRECISION);
INSERT INTO f VALUES (1, {BIG}), (2, 0.1), (3, NULL), (4, 3);
"""


@pytest.fixture
def duck(tmp_path):
    with closing(Database(f"duckdb:///{tmp_path}/test.duckdb", tmp_path)) as database:
        yield database


@pytest.fixture(params=["pg", "maria", "lite", "duck"])
def database(request):
    return request.getfixturevalue(request.param).create(TABLES)


def test_nearly_equal_numbers_differ(database):
    database.session.table("Keys", [{"key": BIG + 1}])
    database.session.table("Doubles", [{"key": float(BIG)}])
    for query, expected in {
        "π id (d.e ⨝ n = x d.f)": [1],
        "π id (d.e ▷ n = x d.f)": [2, 3],
        "π id (d.e ⨝ n > x ∧ k = 1 d.f)": [2],
        "π id (σ n ∈ (π x (d.f)) (d.e))": [1],
        "π k (d.f ⨝ x = key Keys)": [],
        "π id (d.e ⨝ n = key Doubles)": [1],
        "π n ((π n (d.e) ⊎ π x (d.f)) ⨝ n = key Keys)": [BIG + 1],
        "π n (d.e) − π x (d.f)": [BIG + 1],
        "σ n > 3 (π n (d.e) ∪ π x (d.f))": [BIG, BIG + 1],
        "γ COUNT(*) (π n (d.e) ∪ π x (d.f))": [5],
        f"π k (σ x = {BIG + 1} (d.f))": [],
        f"π k (σ x < {BIG + 1} (d.f))": [1, 2, 4],
        f"π k (σ x ∈ {{{BIG + 1}, 0.1}} (d.f))": [2],
        "π k (σ x ≠ 0.10000000000000000001 (d.f))": [1, 2, 4],
        "π k (σ x ≥ 0.10000000000000000001 (d.f))": [1, 4],
        "π k (σ x ≤ 0.09999999999999999999 (d.f))": [],
    }.items():
        assert sorted(database.values(query)) == expected, query


def test_a_double_is_still_compared_with_a_constant_in_the_database(database):
    assert sorted(database.pushed("π k (σ x > 0.5 (d.f))")) == [(1,), (4,)]
    assert database.pushed("π k (σ x = 0.1 (d.f))") == [(2,)]


def test_null_is_outside_the_empty_set(database):
    assert sorted(database.pushed("π id (σ n ∉ {} (d.e))")) == [(1,), (2,), (3,)]
    assert database.agreed("π id (σ n ∈ {} (d.e))") == []
    assert database.agreed("π (n ∈ {}) → a, (n ∉ {}) → b (σ id = 3 (d.e))") == [(False, True)]
    assert sorted(database.values("π id (σ x ∉ {} (d.e ⟕ small = x d.f))")) == [1, 2, 3]
    assert sorted(database.values("π id (σ n ∉ (π k (σ k > 9 (d.f))) (d.e))")) == [1, 2, 3]
