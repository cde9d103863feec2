import sqlite3
from contextlib import closing

import pytest

import relix
from relix import QueryExecutionError
from tests.operators.provenance.reference import table_text


@pytest.fixture
def db(db):
    return db.define(table_text("T", [(1, 2, 3), (1, 3, 2.50), (2, 3, None)]))


def variables(row):
    return [[(v["relation"], v["ordinal"], v["columns"]) for v in term["variables"]] for term in row["provenance"]]


@pytest.mark.parametrize(
    ("text", "label"),
    [
        ("t", "t"),
        ("ρ Other (T)", "T"),
        ("τ a (T)", "Sort"),
        ("δ (T)", "Distinct"),
        ("λ 1 (T)", "Limit"),
        ("T ∩ T", "Intersection"),
        ("T ⋉ a = c ρ (a → c) (T)", "SemiJoin"),
        ("FIX R (T, R)", "Fixpoint"),
        ("CLUSTER a, b AS c (T)", "Cluster"),
        ("ones(1)", "RelationFunctionCall"),
        ("π a (WHY (T))", "Why"),
    ],
)
def test_leaves_are_labelled(db, text, label):
    db.define("def ones(x: NUMBER): RELATION := { σ a = x (T) };")
    rows = db.relation(text).why().to_list()
    assert {name for row in rows for term in variables(row) for name, _, _ in term} == {label}


def test_leaves_with_one_label_still_show_their_own_rows(db):
    rows = db.relation("WHY (γ MIN(a) → x (T) ∪ γ MAX(b) → y (T))").to_list()
    assert list(map(variables, rows)) == [[[("Aggregation", 1, {"x": "1"})]], [[("Aggregation", 1, {"y": "3"})]]]


def test_the_constant_monomial_has_no_variables(db):
    one = [{"coefficient": 1, "variables": [], "truncated": False}]
    assert db.relation("WHY (UNIT)").to_list() == [(one,)]
    assert db.relation("WHY (RCLOSURE a, b (T))").select("a = 3").to_list() == [(3, 3, one)]
    assert db.relation("WHY (EMPTY)").to_list() == db.relation("WHY (σ a > 9 (T))").to_list() == []


def test_the_flag_is_in_every_monomial(db):
    db.define('source N from generator { name: "Range", lo: "1", hi: "300" };')
    (row,) = db.relation("WHY (π 1 → k (N))").to_list()
    assert [term["truncated"] for term in row["provenance"]] == [True] * 256


def test_a_coefficient_past_38_digits_is_an_error(db):
    db.define("V0 := { UNIT ⊎ UNIT };" + "".join(f"V{n + 1} := {{ V{n} × V{n} }};" for n in range(7)))
    assert db.relation("WHY (V6)").to_list()[0][0][0]["coefficient"] == 2**64
    with pytest.raises(QueryExecutionError, match="38 digits"):
        db.relation("WHY (V7)").to_list()


def test_the_column_is_plain_nested_data(db):
    terms = "π a, provenance.variables → v (μ provenance (WHY (π a (T))))"
    assert db.relation(f"π a, v.columns.w → w (μ v ({terms}))").to_list() == [(1, "3"), (1, "2.5"), (2, None)]
    assert db.relation("WHY (T)").to_arrow().to_pylist() == [row.as_dict() for row in db.relation("WHY (T)").to_list()]


def test_schema_on_read_rows_show_the_fields_that_they_have(db, tmp_path):
    (tmp_path / "d.json").write_text('[{"k": 1, "provenance": "x"}, {"z": [1, 2], "k": "a"}]')
    db.define('source D from json("d.json");')
    result = db.relation("WHY (D ∪ T)").run()
    assert result.schema.names == ("k", "z", "a", "b", "w", "provenance")
    assert list(map(variables, result.rows[:2])) == [
        [[("D", 1, {"k": "1", "provenance": "x"})]],
        [[("D", 2, {"k": "a", "z": "[1, 2]"})]],
    ]
    joined = db.relation("WHY (π z, b (D ⨝ k = a T))").to_list()
    assert [(row[:2], [name for name, _, _ in variables(row)[0]]) for row in joined] == [
        ((None, 2), ["D", "T"]),
        ((None, 3), ["D", "T"]),
    ]


def test_a_database_table_is_fetched_once_and_numbered_before_any_filter(db, tmp_path):
    with closing(sqlite3.connect(tmp_path / "s.db")) as connection:
        connection.executescript("CREATE TABLE pins (n INTEGER); INSERT INTO pins VALUES (5), (6), (7)")
    db.define('connection s from database { url: "sqlite:///s.db" };')
    result = db.relation("WHY (σ n = 7 (s.pins) ⋈ s.pins)").run()
    assert list(map(variables, result.rows)) == [[[("s.pins", 3, {"n": "7"})]]]
    assert [event.rows for event in result.events if event.code == "SCAN"] == [3]


def test_it_can_run_in_each_round_of_a_loop(db):
    assert db.relation("ITERATE S (π a (T), π a + 1 → a (WHY (S))) ROUNDS 3").sort("a").to_list() == [(4,), (5,)]


def test_the_row_budget_holds():
    with relix.open(max_materialized_rows=2) as db, pytest.raises(QueryExecutionError, match=r"(?i)(why|ω).* 2"):
        db.define(table_text("T", [(1, 1, 1)] * 3)).relation("WHY (T)").to_list()
