"""OPTIMIZE, held against trying every subset and every vertex."""

import itertools
import operator
import random
import sys
from decimal import Decimal
from fractions import Fraction

import pyarrow as pa
import pytest

import relix
from tests.operators.parquet_tables import Tables

pytestmark = pytest.mark.slow


COMPARISONS = {"<=": operator.le, ">=": operator.ge, "=": operator.eq}
VALUES = {
    "ties": [0, 1, 1, 2],
    "signed": [-3, -1, 0, 2, 5],
    "tenths": [Decimal("0.1"), Decimal("0.2"), Decimal("0.3")],
    "wide": [Decimal(f"{digit}{'0' * 14}.{'0' * 9}{last}") for digit in (1, 2) for last in (1, 2, 3)],
}


@pytest.fixture
def db(tmp_path):
    with Tables(tmp_path) as session:
        yield session


def random_problem(db, rng, values, size, groups):
    rows = [
        {"id": n, "g": n % groups, **{name: Decimal(rng.choice(values)) for name in "vxy"}}
        for n in range(size * groups)
    ]
    db.table("R", pa.Table.from_pylist(rows))
    signs = rng.choices(list(COMPARISONS), [3, 2, 1], k=2)
    limits = [
        (name, sign, sum(rng.choices(values, k=rng.randint(1, 4)))) for name, sign in zip("xy", signs, strict=True)
    ]
    sense = rng.choice([1, -1])
    subject = " AND ".join(f"SUM({name}) {sign} {bound}" for name, sign, bound in limits)
    text = f"{'MAXIMIZE' if sense > 0 else 'MINIMIZE'} SUM(v) SUBJECT TO {subject}"
    return [rows[g::groups] for g in range(groups)], limits, sense, text


def best_subset(rows, limits, sense):
    """The best subset for each pair of sums, a row at a time. Adding later rows to two subsets keeps their order."""
    best = {(0, 0): (0, 0, ())}
    for row in rows:
        for (x, y), (loss, count, ids) in list(best.items()):
            sums, longer = (x + row["x"], y + row["y"]), (loss - sense * row["v"], count + 1, (*ids, row["id"]))
            best[sums] = min(best.get(sums, longer), longer)
    allowed = [
        subset
        for sums, subset in best.items()
        if all(COMPARISONS[sign](total, bound) for total, (_, sign, bound) in zip(sums, limits, strict=True))
    ]
    return min(allowed)[2] if allowed else ()


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("kind", "size"), [*((kind, 7) for kind in VALUES), ("signed", 23), ("tenths", 30), ("ties", 90)]
)
def test_subsets(db, kind, size, seed):
    groups, limits, sense, text = random_problem(db, random.Random(f"{kind}{size}{seed}"), VALUES[kind], size, 2)
    expected = [each for rows in groups for each in best_subset(rows, limits, sense)]
    assert [row["id"] for row in db.relation(f"OPTIMIZE {text} PER g SKIP INFEASIBLE (R)").to_list()] == expected


def vertices(rows, limits, low, high):
    """Each point with all but two shares at a bound, where those two lie on two bounds or constraints."""
    planes = [([Fraction(row[name]) for row in rows], Fraction(bound)) for name, _, bound in limits]
    for i, j in itertools.combinations(range(len(rows)), 2):
        for x in itertools.product((low, high), repeat=len(rows) - 2):
            x = [*x[:i], 0, *x[i : j - 1], 0, *x[j - 1 :]]
            lines = [(a[i], a[j], bound - sum(map(operator.mul, a, x))) for a, bound in planes]
            lines += [(1, 0, low), (1, 0, high), (0, 1, low), (0, 1, high)]
            for (a, b, e), (c, d, f) in itertools.combinations(lines, 2):
                if determinant := a * d - b * c:
                    x[i], x[j] = (e * d - b * f) / determinant, (a * f - e * c) / determinant
                    sums = [sum(map(operator.mul, weights, x)) for weights, _ in planes]
                    met = all(COMPARISONS[s](t, Fraction(b)) for t, (_, s, b) in zip(sums, limits, strict=True))
                    if met and low <= min(x) and max(x) <= high:
                        yield list(x)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("kind", VALUES)
def test_allocations(db, kind, seed):
    rng = random.Random(f"{kind}{seed}")
    groups, limits, sense, text = random_problem(db, rng, VALUES[kind], 4, 3)
    low, high = rng.choice([("0", "1"), ("-0.5", "1.25"), ("0.25", "3")])
    found = db.relation(f"OPTIMIZE ALLOCATE ({low}, {high}) {text} -> share PER g SKIP INFEASIBLE (R)").to_list()
    for group, rows in enumerate(groups):
        shares = [Fraction(row["share"]) for row in found if row["g"] == group]
        points = list(vertices(rows, limits, Fraction(low), Fraction(high)))
        gains = [sense * sum(Fraction(row["v"]) * x for row, x in zip(rows, point, strict=True)) for point in points]
        optima = [point for point, gain in zip(points, gains, strict=True) if gain == max(gains)]
        errors = [max(abs(a - b) for a, b in zip(shares, point, strict=True)) for point in optima]
        assert min(errors) <= Fraction(5, 10**11) if points else not shares


def test_numbers_too_wide_for_the_solver_in_a_large_group(db):
    db.table("R", [{"id": n, "v": Decimal(10**30 + n % 7), "x": Decimal(10**25 + n % 2)} for n in range(30)])
    found = db.relation(f"OPTIMIZE MAXIMIZE SUM(v) SUBJECT TO SUM(x) <= {3 * 10**25 + 1} (R)").to_list()
    assert [row["id"] for row in found] == [6, 13, 20]


def test_doubles_mean_their_shortest_text(db):
    db.table("R", pa.table({"x": [0.1, 0.2, 1 / 3, None]}))
    assert db.relation("OPTIMIZE MAXIMIZE SUM(1) SUBJECT TO SUM(x) <= 0.3 (R)").to_list() == [(0.1,), (0.2,)]


def test_many_equal_rows_give_the_earliest(db):
    db.table("R", pa.table({"id": range(3000)}))
    chosen = db.relation("OPTIMIZE MAXIMIZE SUM(1) SUBJECT TO SUM(2) <= 2001 (R)").to_list()
    assert chosen == [(n,) for n in range(1000)]


@pytest.mark.parametrize(
    ("query", "named"),
    [
        ("MINIMIZE SUM(x) SUBJECT TO SUM(x) >= 100", "the input"),
        ("MINIMIZE SUM(x) SUBJECT TO SUM(x) >= 2 PER g", "the group g = 'a'"),
        ("MAXIMIZE SUM(x) SUBJECT TO SUM(x) = 1 PER g", "the group g = NULL"),
        ("MAXIMIZE SUM(x) SUBJECT TO SUM(x) >= 6 AND SUM(1) <= 1", "the input"),
        ("MAXIMIZE SUM(NULLIF(x, 1)) SUBJECT TO SUM(1) >= 1 PER g", "the group g = 'a'"),
        ("ALLOCATE (0, 1) MINIMIZE SUM(x) SUBJECT TO SUM(x) >= 2 -> s PER g", "the group g = 'a'"),
        ("ALLOCATE (0, 1) MINIMIZE SUM(x) SUBJECT TO SUM(x) >= 6 AND SUM(1) <= 1 -> s", "the input"),
    ],
)
def test_an_infeasible_group_is_an_error(db, query, named):
    db.table("R", [{"g": "a", "x": 1}, {"g": None, "x": 5}, {"g": None, "x": 3}])
    with pytest.raises(relix.QueryExecutionError, match=f"no solution for {named}: .*SKIP INFEASIBLE"):
        db.relation(f"OPTIMIZE {query} (R)").to_list()
    skipping = db.relation(f"OPTIMIZE {query} SKIP INFEASIBLE (R)")
    assert [event.description for event in skipping.run().events if event.code == "OPTIMIZE"] == [
        f"skipped {named}: the constraints cannot be met"
    ]
    assert db.relation(skipping.render()).node == skipping.node
    assert "SKIP INFEASIBLE" in skipping.render_json()
    assert "skipInfeasible" in skipping.explain_json()


def test_an_empty_optimum_is_no_error(db):
    db.table("R", [{"x": 1}])
    assert db.relation("OPTIMIZE MINIMIZE SUM(x) SUBJECT TO SUM(x) <= 5 (R)").to_list() == []


def test_skip_and_infeasible_are_still_names(db):
    db.table("R", [{"skip": 1, "infeasible": 2}])
    built = db.relation("R").optimize(
        "minimize", "skip", "SUM(skip) >= 2", ["infeasible", "skip"], skip_infeasible=True
    )
    written = db.relation(
        "OPTIMIZE MINIMIZE SUM(skip) SUBJECT TO SUM(skip) >= 2 PER infeasible, skip skip infeasible (R)"
    )
    assert built.node == written.node
    assert built.to_list() == []


def test_a_skipped_group_is_reported(db):
    db.table("R", [{"g": "a", "x": 1}, {"g": None, "x": 5}])
    result = db.relation("OPTIMIZE MINIMIZE SUM(x) SUBJECT TO SUM(x) >= 2 PER g SKIP INFEASIBLE (R)").run()
    assert result.rows == [(None, 5)]
    told = [event.description for event in result.events if event.code == "OPTIMIZE"]
    assert told == ["skipped the group g = 'a': the constraints cannot be met"]


def test_no_rows(db):
    db.table("R", [{"x": 1}])
    assert (
        db.relation("OPTIMIZE ALLOCATE (0, 1) MINIMIZE SUM(x) SUBJECT TO SUM(x) = 1 -> s (σ x > 1 (R))").to_list() == []
    )


@pytest.mark.parametrize(
    ("value", "message"), [("heavy", "must be a number"), (float("nan"), "must be a finite number")]
)
def test_a_term_that_is_no_number(db, value, message):
    db.table("R", [{"x": value}])
    with pytest.raises(relix.QueryExecutionError, match=f"x in OPTIMIZE {message}"):
        db.relation("OPTIMIZE MAXIMIZE SUM(x) SUBJECT TO SUM(1) <= 1 (π Coalesce(x, 0) → x (R))").to_list()


@pytest.mark.parametrize("query", ["OPTIMIZE MAXIMIZE SUM(x) SUBJECT TO SUM(1) <= 1 (R)", "COVER EXACT 1 (R)"])
def test_without_the_solvers_one_line_says_what_to_install(db, monkeypatch, query):
    monkeypatch.setitem(sys.modules, "ortools", None)
    db.table("R", [{"x": 1}])
    with pytest.raises(relix.QueryExecutionError, match=r"needs OR-Tools: pip install 'relix-sql\[solvers\]'$"):
        db.relation(query).to_list()
