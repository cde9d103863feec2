"""SOLVE for systems, by search, and as a fit."""

import random
from decimal import Decimal

import numpy as np
import pytest
import scipy.optimize

import relix
from relix import col
from tests.operators.parquet_tables import Tables

D = Decimal


@pytest.fixture
def db(tmp_path):
    with Tables(tmp_path) as session:
        yield session


def solved(db, clause, **row):
    items = ", ".join(f"{'NULL' if value is None else value} → {name}" for name, value in row.items())
    (found,) = db.relation(f"SOLVE {clause} (π {items} (UNIT))").to_list()
    return tuple(found)


def test_each_row_has_its_own_unknowns(db):
    rng = random.Random(1)
    rows, expected = [], []
    for _ in range(300):
        a, b, c = (D(rng.randrange(-9999, 9999)) / 100 for _ in range(3))
        whole = {"a": a, "b": b, "c": c, "p": a + 2 * b - c, "q": 3 * a - b / 4, "r": a + b + 7 * c}
        blanks = rng.sample(list(whole), rng.choice([0, 2, 3, 3, 3, 4]))
        rows.append({name: None if name in blanks else value for name, value in whole.items()})
        # The second equation has none of these.
        expected.append(whole if len(blanks) == 3 and set(blanks) != {"c", "p", "r"} else rows[-1])
    db.table("R", rows)
    found = db.relation("SOLVE { p = a + 2 * b - c, q = 3 * a - b / 4, r - 7 * c = a + b } (R)").to_list()
    assert [each.as_dict() for each in found] == expected


@pytest.mark.parametrize(
    ("clause", "row", "expected"),
    [
        ("x + x + x = y", {"x": None, "y": 10**25 + 1}, (D("3333333333333333333333333.6666666667"), 10**25 + 1)),
        ("x / 3 + x / 6 = y", {"x": None, "y": "-0.000000000025"}, (D("-1e-10"), D("-25e-12"))),
        ("x / 3 * 3 - x = y", {"x": None, "y": 1}, (None, 1)),
        ("x * k + x = 4", {"x": None, "k": -1}, (None, -1)),
        ("{ x + y = 2, x + y * 1.00000000000000000001 = 3 }", {"x": None, "y": None}, (2 - 10**20, 10**20)),
        ("{ x / 3 + y / 7 = 1, 7 * x + 3 * y = 2 }", {"x": None, "y": None}, (None, None)),
        ("x + X = y START x = 1 / (y - 4)", {"x": None, "y": 4}, (2, 4)),
    ],
)
def test_linear_equations_are_solved_exactly(db, clause, row, expected):
    assert solved(db, clause, **row) == expected


@pytest.mark.parametrize(
    ("clause", "expected"),
    [
        ("x * x = 2", "1.4142135624"),
        ("x * x = 2 START x = -1", "-1.4142135624"),
        ("x * x = 2 START x = NULL", "1.4142135624"),
        ("x * x = 2e24", "1414213562373.0950488017"),
        ("x * x = 0", "0"),
        ("x * x - 2 * x + 1 = 0", "1"),
        ("x * x * x = -8", "-2"),
        ("1 / x + 1 / (x + 1) = 0.45", "4"),
        ("x * x = 2 WITHIN 0.01 MAX 4 ROUNDS", "1.4142135624"),
    ],
)
def test_the_search_reaches_a_root(db, clause, expected):
    (found,) = solved(db, clause, x=None)
    assert abs(found - D(expected)) <= (D("0.01") if "WITHIN" in clause else 0)


@pytest.mark.parametrize(
    ("clause", "answers"),
    [
        ("{ x + y = 5, x * y = 6 } START y = 4", [(2, 3)]),
        ("{ x + y = 5, x * y = 6 }", [(2, 3), (3, 2)]),
        ("{ x * y = 1000001000000, x - y = 1 }", [(1000001, 1000000)]),
        ("{ x * x = 0, y = x + 1 }", [(0, 1)]),
        ("{ x * y = 6, 2 * x * y = 12 }", [(None, None)]),
        ("{ x * y = 6, x * y = 7 }", [(None, None)]),
        ("{ x * y = 0, x * (y - 3) = 0 }", [(None, None)]),
        ("{ x * x = 4, 0 * y = 0 }", [(None, None)]),
    ],
)
def test_a_search_for_several_unknowns(db, clause, answers):
    assert solved(db, clause, x=None, y=None) in answers


def test_each_row_starts_where_its_own_values_say(db):
    db.table("R", [{"x": None, "y": 9, "guess": guess} for guess in (-5, 5, None)] + [{"x": 4, "y": None, "guess": 0}])
    found = db.relation("π x, y (SOLVE y = x * x START x = 10 / guess (R))").to_list()
    assert found == [(-3, 9), (3, 9), (3, 9), (4, 16)]


def test_defs_are_written_out(db):
    db.define("def sq(v: NUMBER): NUMBER := { v * v }; def net(v: NUMBER, k: NUMBER): NUMBER := { v / sq(k) };")
    assert solved(db, "net(x, k + 1) = 2", x=None, k=2) == (18, 2)
    assert solved(db, "net(x, k + 1) = 2", x=18, k=None) == (18, 2)


def test_parameters_are_constants(db):
    db.define("def root(n: NUMBER): RELATION := { SOLVE x * x = n * $k START x = n (π NULL → x (UNIT)) };")
    db.table("R", [{"n": 2}, {"n": 8}])
    assert db.relation("τ n (R LATERAL root(n))", k=2).to_list() == [(2, 2), (8, 4)]


def test_doubles_stay_doubles(db):
    db.table("R", [{"x": None, "y": 0.1}, {"x": 0.25, "y": None}])
    assert db.relation("SOLVE x + x = y (R)").to_list() == [(0.05, 0.1), (0.25, 0.5)]


def test_a_linear_fit_is_exact_and_fills_whole_groups(db):
    points = {
        "a": [(0, 1), (1, 2), (3, 4.5), (7, None)],
        None: [(1, 1), (2, 3)],
        "few": [(1, 1)],
        "same": [(2, 1), (2, 3)],
    }
    rows = [{"k": k, "x": x, "y": y and D(y), "m": None, "c": None} for k, group in points.items() for x, y in group]
    rows += [{"k": "slope", "x": 2, "y": D(y), "m": None, "c": c} for y, c in ((5, 1), (6, 1), (99, None))]
    random.Random(0).shuffle(rows)
    fits = {"a": (D("1.1785714286"), D("0.9285714286")), None: (2, -1), "slope": (D("2.25"), None)}
    db.table("R", rows)
    expected = [(r["k"], r["x"], r["y"], m, c or r["c"]) for r in rows for m, c in [fits.get(r["k"], (None, None))]]
    assert db.relation("SOLVE y = m * x + c PER k (R)").to_list() == expected


def test_a_fit_by_search_agrees_with_scipy(db):
    rng = np.random.default_rng(0)
    xs = np.arange(1.0, 21)
    groups = [np.round(top * xs / (half + xs) + rng.normal(0, 0.2, 20), 3) for top, half in ((10, 3), (80, 12))]
    db.table("R", [{"g": g, "x": x, "y": y} for g, ys in enumerate(groups) for x, y in zip(xs, ys, strict=True)])
    query = "τ g (δ (π g, a, b (SOLVE y = a * x / (b + x) PER g START a = 5 (π g, x, y, ⊥ → a, ⊥ → b (R)))))"
    for (_, *found), ys in zip(db.relation(query).to_list(), groups, strict=True):
        expected, _ = scipy.optimize.curve_fit(lambda x, a, b: a * x / (b + x), xs, ys, xtol=1e-14, ftol=1e-14)
        assert list(map(float, found)) == pytest.approx(expected, rel=1e-6)


def test_a_fit_that_only_fixes_a_product_changes_nothing(db):
    db.table("R", [{"g": 1, "x": x, "y": y, "a": None, "b": None} for x, y in ((1, 2), (2, 5), (3, 6))])
    assert db.relation("δ (π a, b (SOLVE y = a * b * x PER g (R)))").to_list() == [(None, None)]


def test_a_search_streams_and_a_fit_blocks(db):
    db.define('source N from generator { name: "Naturals" }; Open := { π n, NULL → x (N) };')
    assert db.relation("λ 1444, 1 (SOLVE x * x = n (Open))").to_list() == [(1444, 38)]
    assert db.relation("λ 1 (SOLVE x * x = 4 - n * 9 (Open))").to_list() == [(0, 2)]
    with pytest.raises(relix.UnboundedRelationError, match="N never ends"):
        db.relation("λ 1 (SOLVE x = n PER n (Open))").to_list()


def test_only_a_fit_counts_against_the_row_budget():
    with relix.open(max_materialized_rows=1000) as db:
        db.define('source N from generator { name: "Range", lo: "1", hi: "60000" }; R := { π n, NULL → x (N) };')
        assert db.relation("σ x + x = n (SOLVE x + x = n (R))").to_arrow()["n"].to_pylist() == list(range(1, 60001))
        with pytest.raises(relix.QueryExecutionError, match="max_materialized_rows"):
            db.relation("SOLVE x = n PER n (R)").to_list()


def test_documents_gain_the_fields_that_are_solved(db, tmp_path):
    (tmp_path / "r.json").write_text('[{"s": 5, "d": 1}, {"s": "many"}]')
    db.define(f'source R from json("{tmp_path / "r.json"}");')
    assert db.relation("π a, b (SOLVE { s = a + b, d = a - b } (R))").to_list() == [(3, 2), (None, None)]


def test_the_method_builds_what_the_text_does(db):
    db.table("R", [{"k": 1, "a": 1, "b": 2, "c": 3}])
    built = db.relation("R").solve_system(
        ["a = b * c", col("a") == col("c"), ("b", 2)], keys="k", within=0.001, max_rounds=9, start={"a": -2}
    )
    text = "SOLVE { a = b * c, a = c, b = 2 } PER k WITHIN 0.001 MAX 9 ROUNDS START a = -2 (R)"
    assert (built.node, built.render()) == (db.relation(text).node, text)
    with pytest.raises(relix.AnalysisError, match="not an equation"):
        db.relation("R").solve_system("a < b")


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("SOLVE x * x = -y (R)", r"finds no root for 'x' in row 2 with x = NULL, y = 6"),
        ("SOLVE x * x = y MAX 2 ROUNDS (R)", "does not converge in 2 rounds for 'x' in row 2"),
        ("SOLVE 1 / x + y / x = 0 (R)", "does not converge in 100 rounds"),
        ("SOLVE x / (x + 1) = y (R)", "runs off to infinity"),
        ("SOLVE { x * x = -y, x * z = 0 } (π x, y, x → z (R))", "finds no root for 'x', 'z'"),
        ("SOLVE x * x * x = y PER y MAX 1 ROUNDS (R)", "in the group with y = 6"),
        ("SOLVE x + x / (y - 6) = 1 (R)", "division by zero for 'x' in row 2"),
        ("SOLVE x * x / (y - 6) = 1 (R)", "division by zero for 'x' in row 2"),
        ("SOLVE x + x = y (π x, Coalesce('six', y) → y (R))", "'y' in SOLVE must be a number, not the string 'six'"),
        ("SOLVE x * x = y START x = Coalesce('one', y) (R)", "START x must be a number"),
        ("SOLVE (x + x) / 1e30 = y * 1e30 (R)", "overflow: 'x' in SOLVE"),
    ],
)
def test_run_errors(db, query, message):
    db.table("R", [{"x": 1, "y": 2}, {"x": None, "y": 6}])
    with pytest.raises(relix.QueryExecutionError, match=message):
        db.relation(query).to_list()


@pytest.mark.parametrize(
    ("clause", "message"),
    [
        ("{ x = y, 1 = 2 }", "names no column"),
        ("x = size(y)", "only columns, numbers"),
        ("x = y % 2", "only columns, numbers"),
        ("x = y PER nope", "no column 'nope'"),
        ("x = y MAX 0 ROUNDS", "MAX 1 ROUNDS or more"),
        ("x = 2 START y = 1", "not a column of the equations"),
        ("x = y START x = 1, X = 2", "twice"),
        ("x = y START x = s", "START x must be a number"),
        ("x = y PER s START x = y", "must be a constant"),
        ("x = " + "sq(" * 40 + "y" + ")" * 40, "more than 10,000 terms"),
    ],
)
def test_what_analysis_refuses(db, clause, message):
    db.table("R", [{"x": 1, "y": 2, "s": "a"}])
    db.define("def sq(v: NUMBER): NUMBER := { v * v }; def size(v: NUMBER): NUMBER := { Abs(v) };")
    with pytest.raises(relix.AnalysisError, match=message):
        db.relation(f"SOLVE {clause} (R)")
