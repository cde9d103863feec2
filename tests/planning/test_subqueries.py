"""Subqueries: what they mean, what they refuse, and the joins that they become. Expected values are model-written."""

import json

import pytest

import relix
from relix.errors import AnalysisError, QueryExecutionError

pytestmark = pytest.mark.slow

TABLES = """
C := [
| id | name | d |
| 3  | Cy   | 0 |
| 1  | Ann  | 2 |
|    | Nil  | 1 |
| 2  | Bo   | 5 |
];
S := [
| cid | v  |
| 1   | 10 |
| 1   | 30 |
| 2   | 20 |
| 3   |    |
| 3   | 7  |
| 9   | 0  |
];
Edges := [
| a | b |
| 1 | 2 |
| 2 | 3 |
];
source Naturals from generator { name: "Naturals" };
def sales(k: NUMBER): RELATION := { π v (σ cid = k (S)) };
def above(floor: NUMBER): RELATION := { π name (σ EXISTS (σ cid = C.id ∧ v > floor (S)) (C)) };
Buyers := { σ id IN (π cid (S)) (C) };
"""


@pytest.fixture
def shop(db):
    db.define(TABLES)
    return db


def rows_of(session, query, **params):
    """The rows in order, once it is seen that rewriting and parsing back change nothing."""
    relation = session.relation(query, **params)
    found = [tuple(row) for row in relation.to_list()]
    assert [tuple(row) for row in relation.as_written().to_list()] == found
    if not params:
        assert session.relation(relation.render()).node == relation.node
        assert [tuple(row) for row in session.relation(relation.optimized().render()).to_list()] == found
    return found


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("(γ COUNT(*) (σ cid = C.id (S)))", [2, 2, 0, 1]),
        ("(π s / n + C.d (γ SUM(v) → s, COUNT(v) → n (σ cid = C.id ∧ v > 8 (S))))", [None, 22, None, 25]),
        ("(γ COLLECT(v) (σ cid = C.id (S)))", [[None, 7], [10, 30], [], [20]]),
        ("(γ SUM(v * C.d) (S))", [0, 134, 67, 335]),
        ("(γ COUNT(*) (σ cid < C.id (S)))", [3, 0, 0, 2]),
        ("(π v (λ 1 (τ v DESC (σ cid = C.id (S)))))", [7, 30, None, 20]),
        ("(π {v, n: C.name} (σ cid = C.id ∧ v = 20 (S)))", [None, None, None, {"v": 20, "n": "Bo"}]),
        ("(γ COUNT(*) (σ id ≤ C.id (ρ U (C))))", [3, 1, 0, 2]),
        ("(γ MAX(v) (sales(C.id)))", [7, 30, None, 20]),
        ("(γ COUNT(*) (σ cid = C.id ∧ v ≥ (γ MAX(v) (σ T.cid = S.cid ∧ v > C.d (ρ T (S)))) (S)))", [1, 1, 0, 1]),
        ("(γ COUNT(*) (σ a = C.id (CLOSURE a, b (σ b > C.d (Edges)))))", [0, 0, 0, 0]),
        ("(γ COUNT(*) (CLOSURE a, b (σ a ≥ C.id (Edges))))", [0, 3, 0, 1]),
        ("(γ SUM(n) (λ 2 (σ n > C.d (Naturals))))", [3, 7, 5, 13]),
        ("(γ SUM(C.d) (S))", [0, 12, 6, 30]),
        ("(γ MAX(x) (π C.name → x (S)))", ["Cy", "Ann", "Nil", "Bo"]),
        ("EXISTS (∀ : C.d > 1 (S))", [False, True, False, True]),
        ("(γ SUM(-1) (γ COLLECT(v) (σ cid < C.id (S))))", [-1] * 4),
        ("EXISTS (σ n > 5 (Naturals))", [True] * 4),
        ("(10 NOT IN (π v (σ cid = C.id (S))))", [None, False, True, True]),
        ("(id > ALL (π cid (σ cid < 3 (S))))", [True, False, None, False]),
        ("(id ≠ ANY (π cid (σ cid = 1 (S))))", [True, False, None, True]),
        ("(id IN (π cid (σ Rand() < 2 ∧ cid > 1 (S))))", [True, False, None, True]),
        ("((γ MIN(v) (σ cid = C.id (S))) IN (π v (σ v ≥ 10 (S))))", [False, True, None, True]),
        ("((γ MIN(v) (σ cid = C.id (S))) BETWEEN 8 AND 15)", [False, True, None, False]),
        ("(γ SUM(JSON_EXTRACT(CStr(v), '$')) (σ cid = C.id ∧ v > 0 (S)))", [7, 40, None, 20]),
        ("JSON_EXTRACT(CStr((γ COUNT(*) (σ cid < C.id (S)))), '$')", [3, 0, 0, 2]),
        ("(2 IN ((π [C.id, C.d] (UNIT))))", [False, True, None, True]),
        # Only the rows that reach a subquery can make it fail.
        ("IIf(id = 2, (π v (σ cid = C.id (S))), -1)", [-1, -1, None, 20]),
        ("IIf(d ≠ 0, (γ SUM(v / C.d) (σ cid = C.id (S))), -1)", [-1, 20, None, 4]),
        ("(d = 0 ∨ EXISTS (σ v / C.d > 5 ∧ cid = C.id (S)))", [True, True, False, False]),
        ("(d ≠ 0 ∧ 20 / d IN (π v (σ v > 0 (S))))", [False, True, True, False]),
        ("(γ SUM(60 / v) (σ cid = C.id ∧ cid < 3 ∨ cid = C.id + 100 (S)))", [None, 8, None, 3]),
        ("IIf(id > 9, (γ SUM(1 / v) (S)), 0)", [0, 0, None, 0]),
        ("(d < 9 ∨ 5 IN (π 1 / v (S)))", [True] * 4),
        ("IIf(id = 2, (γ COLLECT(60 / v) (σ v > 8 (S))), NULL)", [None, None, None, [6, 2, 3]]),
        ("(γ SUM(420 / v) (σ cid = C.id (S)))", [60, 56, None, 21]),
        ("(π q (λ 1 (τ q (π 420 / v → q (σ cid = C.id (S))))))", [60, 14, None, 21]),
        ("(γ COUNT(*) (γ 420 / v, COUNT(*) (σ cid = C.id (S))))", [2, 2, 0, 1]),
        ("(21 NOT IN (π 420 / v (σ cid = C.id (S))))", [None, True, True, False]),
    ],
)
def test_a_subquery_gives_a_value_for_each_row_in_order(shop, value, expected):
    assert [each for (each,) in rows_of(shop, f"π {value} → x (C)")] == expected


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("π name (σ EXISTS (σ cid = C.id (S)) (C))", ["Cy", "Ann", "Bo"]),
        ("π name (σ NOT EXISTS (σ cid = C.id ∧ v > 8 (S)) (τ name DESC (C)))", ["Nil", "Cy"]),
        ("π name (σ id NOT IN (π cid (σ v > 8 (S))) (C))", ["Cy"]),
        ("π name (σ d ≠ 0 ∧ EXISTS (σ cid = C.id ∧ v / C.d > 5 (S)) (C))", ["Ann"]),
        ("π name (λ 2 (σ Buyers.d < 5 (Buyers)))", ["Cy", "Ann"]),
        ("above(15)", ["Ann", "Bo"]),
        ("τ name (π name ((π 25 → floor (UNIT)) LATERAL above(floor)))", ["Ann"]),
        ("λ 3 (σ n > (γ MAX(v) (S)) ∧ n % 10 NOT IN (π cid (S)) (Naturals))", [34, 35, 36]),
        ("τ x (ITERATE R (π cid → x (σ v > 8 (S)), π x + (γ MAX(x) (R)) → x (R)) ROUNDS 2)", [7, 8]),
        ("τ a (FIX R (π 1 → a (UNIT), π a + 1 → a (σ a IN (π cid (S)) (R))))", [1, 2, 3, 4]),
        ("τ x (FIX R (π 1 → x (UNIT), π b → x (R LATERAL (σ a = R.x (Edges)))))", [1, 2, 3]),
        ("π name (σ EXISTS (σ x = C.id (FIX R (π C.d → x (UNIT), π x + 1 → x (σ x < 3 (R))))) (C))", ["Cy"]),
        ("π name (σ EXISTS ((σ v = C.d * 4 (S)) ⋈ USING (cid) (π id → cid (ρ U (C)))) (C))", ["Bo"]),
    ],
)
def test_a_subquery_filters_and_keeps_the_order(shop, query, expected):
    assert [each for (each,) in rows_of(shop, query)] == expected


@pytest.mark.parametrize(
    ("right", "expected"),
    [
        ("LATERAL (σ cid = C.id ∧ v > 15 (S))", [("Ann", 30), ("Bo", 20)]),
        ("OUTER LATERAL (σ cid = C.id ∧ v > 25 (S))", [("Ann", 30), ("Bo", None), ("Cy", None), ("Nil", None)]),
        ("OUTER LATERAL (TOP 1 v (σ cid = C.id (S)))", [("Ann", 10), ("Bo", 20), ("Cy", 7), ("Nil", None)]),
        ("OUTER LATERAL (π 1 → v (σ C.id = ⊥ (UNIT)))", [("Ann", None), ("Bo", None), ("Cy", None), ("Nil", 1)]),
        ("OUTER LATERAL sales(d)", [("Ann", 20), ("Bo", None), ("Cy", None), ("Nil", 10), ("Nil", 30)]),
        ("OUTER LATERAL sales(4)", [("Ann", None), ("Bo", None), ("Cy", None), ("Nil", None)]),
        (
            "OUTER LATERAL (π b → v (CLOSURE a, b (σ a = C.id (Edges))))",
            [("Ann", 2), ("Bo", 3), ("Cy", None), ("Nil", None)],
        ),
    ],
)
def test_lateral(shop, right, expected):
    assert rows_of(shop, f"τ name, v (π name, v (C {right}))") == expected


@pytest.mark.parametrize("right", ["LATERAL (π 420 / v → q (σ cid = K.k (S)))", "LATERAL shares(k)"])
def test_a_body_meets_only_the_rows_that_its_test_keeps(shop, right):
    shop.table("K", [{"k": 2}, {"k": 10}])
    shop.define("def shares(k: NUMBER): RELATION := { π 420 / v → q (σ cid = k (S)) };")
    assert rows_of(shop, f"K {right}") == [(2, 21)]


def test_methods_take_subqueries_as_text(shop):
    customers = shop.relation("C").select("EXISTS (σ cid = C.id (S))")
    found = customers.project("name", "(γ MAX(v) (σ cid = C.id (S))) → most").select(relix.col("most").between(7, 20))
    assert [tuple(row) for row in found.to_list()] == [("Cy", 7), ("Bo", 20)]
    unsold = shop.relation("C").select(~relix.col("id").is_in(shop.relation("π S.cid (σ S.v > 8 (S))"))).project("name")
    assert [tuple(row) for row in unsold.to_list()] == rows_of(shop, unsold.render()) == [("Cy",)]
    padded = customers.select(relix.col("name").matches("^c", ignore_case=True)).lateral("sales", "d", outer=True)
    assert [tuple(row) for row in padded.project("name", "v").to_list()] == [("Cy", None)]


def test_a_python_function_may_give_an_array_for_each_outer_row(shop):
    shop.function("twice", lambda v: [v, v], ["NUMBER"], "[NUMBER]")
    found = rows_of(shop, "π (γ COLLECT(twice(v)) (σ cid = C.id ∧ v > 15 (S))) (C)")
    assert found == [([],), ([[30, 30]],), ([],), ([[20, 20]],)]


def test_a_draw_is_made_afresh_for_each_row(shop):
    drawn = shop.relation("π (π Rand() + N.n (UNIT)) → x (ρ N (π 0 → n (σ n < 40 (Naturals))))")
    assert len(set(drawn.to_list())) > 30


def test_parameters_reach_into_a_subquery(shop):
    query = "π name (σ EXISTS (σ cid = C.id ∧ v > $floor (S)) (C))"
    assert rows_of(shop, query, floor=25) == [("Ann",)]
    with pytest.raises(AnalysisError, match=r"\$floor"):
        shop.relation(query).to_list()


def test_schema_on_read_rows_keep_their_fields(shop, tmp_path):
    (tmp_path / "d.json").write_text(json.dumps([{"k": 2, "at": {"v": 20}}, {"k": 5}, {"k": 1, "x": "y"}]))
    shop.define('source D from json("d.json");')
    kept = shop.relation("σ (γ COUNT(*) (σ cid = D.k (S))) > 0 (D)").run()
    assert (kept.schema.names, [row["k"] for row in kept.rows]) == (("k", "at", "x"), [2, 1])
    assert rows_of(shop, "π k (σ EXISTS (σ v = D.at.v (S)) (D))") == [(2,)]
    assert rows_of(shop, "π name (σ EXISTS (σ k = C.id ∧ at.v = 20 (D)) (C))") == [("Bo",)]


@pytest.mark.parametrize(
    "test", ["EXISTS (σ cid = C.id ∧ v = 20 (S))", "(γ SUM(v) (σ cid = C.id (S))) = 20", "(γ SUM(v * C.d) (S)) > 200"]
)
def test_only_the_rows_around_a_subquery_are_in_a_lineage(shop, test):
    (traced,) = shop.relation(f"ω (π name (σ {test} (C)))").to_list()
    assert traced == shop.relation("ω (π name (σ id = 2 (C)))").to_list()[0]


def test_a_view_depends_on_what_its_subqueries_read(shop):
    assert "Buyers" in {row[0] for row in shop.relation("relix.impact('S')").to_list()}
    assert rows_of(shop, "τ depends_on (relix.dependencies)") == [("Buyers", "C"), ("Buyers", "S")]
    assert rows_of(shop, "σ name = 'S' (relix.unused)") == []


def test_a_loop_may_not_hide_what_a_subquery_of_its_step_reads(shop):
    with pytest.raises(AnalysisError, match="would hide the relation S"):
        shop.relation("π id (C)").iterate("S", lambda r: r.select("id IN (π cid (S))"), relix.rounds(1))


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("π (σ cid = 1 (S)) (C)", "needs one column, but this has 2"),
        ("σ id IN (S × UNIT) (C)", "needs one column"),
        ("σ name IN (π v (S)) (C)", "cannot compare a string with a number"),
        ("σ EXISTS (σ cid = id (S)) (C)", "S has no column 'id'"),
        ("σ EXISTS (σ cid = C.nme (S)) (C)", "C has no column 'nme'"),
        ("σ EXISTS (σ cid = Z.id (S)) (C)", "no column here comes from 'Z'"),
        ("σ EXISTS (σ C.name = 'x' (π id (C))) (C)", "C has no column 'name'"),
        ("τ (γ COUNT(*) (S)) (C)", "only stand in an item of π or in the condition of σ"),
        ("C ⨝ id IN (π cid (S)) S", "only stand in"),
        ("γ SUM((γ COUNT(*) (S))) (C)", "only stand in"),
        ("sales((γ COUNT(*) (S)))", "only stand in"),
        ("FIX R (π 1 → a (UNIT), σ a NOT IN (δ (R)) (π cid → a (S)))", "may not mention R in a subquery"),
        ("σ EXISTS (" * 17 + "δ (S)" + ") (S)" * 17, "may nest 16 deep"),
    ],
)
def test_refused(shop, query, message):
    with pytest.raises(AnalysisError, match=message):
        shop.relation(query)


def test_a_def_of_a_value_takes_no_subquery(shop):
    with pytest.raises(relix.RelixError, match="only stand in"):
        shop.define("def n(): NUMBER := { (γ COUNT(*) (S)) };")


def test_the_deepest_nesting_runs(shop):
    query = "δ (S)"
    for level in reversed(range(16)):
        query = f"σ {f'cid ≤ T{level - 1}.cid ∧ ' * bool(level)}(cid = 0 ∨ EXISTS ({query})) (ρ T{level} (S))"
    assert shop.relation(query).count() == 6


@pytest.mark.parametrize("body", ["π v (σ cid = C.id (S))", "π 1 (σ cid = 1 (S))", "δ (π v (σ cid ≤ C.id (S)))"])
def test_two_rows_are_no_value(shop, body):
    with pytest.raises(QueryExecutionError, match="the subquery at line 1, column 3 gives more than one row"):
        shop.relation(f"π ({body}) (C)").to_list()


def test_plans(shop, snapshot):
    queries = [
        "σ EXISTS (σ cid = C.id ∧ v > 5 (S)) (C)",
        "γ COUNT(*) (σ id NOT IN (π cid (S)) (C))",
        "π name, (γ COUNT(*) (σ cid = C.id (S))) → n (C)",
        "π name, (γ COUNT(*) (σ cid < C.id (S))) → n (C)",
        "C OUTER LATERAL (σ cid = C.id (S))",
    ]
    assert "\n\n".join(f"{each}\n{shop.relation(each).optimized().explain()}" for each in queries) == snapshot
