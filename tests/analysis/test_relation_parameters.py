"""Table functions that take relations."""

import sqlite3
from contextlib import closing

import pytest

import relix

SCRIPT = """
def above(E: RELATION(k: NUMBER), lo: NUMBER): RELATION := { σ E.k > lo (E) };
def both(lo: NUMBER, A: RELATION(k), B: RELATION(k)): RELATION := { above(A, lo) ⊎ above(B, lo + 1) };
def first(R: RELATION(k)): RELATION := { λ 1 (R) };
def grown(S: RELATION(k: NUMBER)): RELATION := { FIX R (S, π R.k + 1 → k (σ k < 3 (R ⋉ R.k ≥ S.k S))) };
def absent(A: RELATION(k), B: RELATION(k)): RELATION := { σ ¬ EXISTS (σ B.k = A.k (B)) (A) };
Late := { above(Bolts, 1) };
E := csv[\nk\n99\n];
Bolts := csv[\nextra, K\nx, 3\ny, 1\nz, 3\nw, 2\n];
Words := csv[\nk\none\n];
"""


@pytest.fixture
def db(tmp_path):
    with relix.open(base_dir=tmp_path) as session:
        yield session.define(SCRIPT)


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("Late", [2, 3, 3]),
        ("above(default.Late, 2)", [3, 3]),
        ("both(1, Bolts, E)", [2, 3, 3, 99]),
        ("both(1, E, Bolts)", [3, 3, 99]),
        ("absent(Bolts, Late)", [1]),
        ("first(Words) ⊎ π 5 (EMPTY)", ["one"]),
        ("π k (σ k ∈ (δ (above(Bolts, 2))) (Bolts))", [3, 3]),
        ("ITERATE S (π k (Bolts), π k - 1 → k (above(S, 0))) ROUNDS 2", [0, 1]),
        ("ITERATE R (π 1 → k (UNIT), grown(R)) UNTIL STABLE MAX 3 ROUNDS", [1, 2, 3]),
    ],
)
def test_the_body_reads_the_listed_columns_of_what_is_passed(db, query, expected):
    relation = db.relation(query)
    for each in (relation, relation.as_written(), db.relation(relation.optimized().render())):
        assert sorted(each.to_list(), key=tuple) == [(value,) for value in expected]
    assert db.relation(relation.render()).node == relation.node


def test_the_heading_is_the_functions_own(db):
    assert [(c.name, str(c.type)) for c in db.relation("first(Bolts)").schema().columns] == [("k", "any")]


def test_order_and_endlessness_pass_through(db):
    db.define('Down := { τ extra (Bolts) }; source N from generator { name: "Naturals" }; Ks := { π n → k (N) };')
    db.define("def below(R: RELATION(k: NUMBER)): RELATION := { σ k < 2 (R) };")
    assert db.relation("first(Down)").to_list() == [(2,)]
    assert db.relation("λ 2 (above(Ks, 5))").to_list() == [(6,), (7,)]
    assert db.relation("below(Ks)").to_list() == [(0,), (1,)]


def test_a_view_follows_what_it_passes_when_that_is_declared_again(db):
    db.define("Bolts := csv[\nk\n7\n];")
    assert db.relation("Late").to_list() == [(7,)]


def test_parameters_reach_a_passed_view(db):
    db.define("Some := { σ k < $most (Bolts) };")
    assert db.relation("above(Some, $least)", least=1, most=3).to_list() == [(2,)]


def test_documents_are_checked_as_they_are_read(db, tmp_path):
    (tmp_path / "d.json").write_text('[{"k": 5}, {"k": "five"}]')
    db.define('source D from json("d.json");')
    assert db.relation("first(D)").to_list() == [(5,)]
    with pytest.raises(relix.QueryExecutionError, match=r"'E\.k' must be a number"):
        db.relation("above(D, 0)").to_list()


def test_the_call_is_pushed_whole(db, tmp_path):
    with closing(sqlite3.connect(tmp_path / "s.db")) as file:
        file.executescript("CREATE TABLE t (k INTEGER, s TEXT); INSERT INTO t VALUES (1, 'a'), (2, 'b');")
    db.define('connection s from database { url: "sqlite:///s.db" };')
    result = db.relation("both(0, s.t, s.t)").run()
    assert sorted(result.rows, key=tuple) == [(1,), (2,), (2,)]
    assert [each.rows for each in result.events if each.code == "SCAN"] == [3]


def test_defs_that_call_the_one_before_twice_are_analysed_once_each(db):
    db.define("def f0(R: RELATION(k)): RELATION := { δ (R) };")
    db.define("".join(f"def f{n + 1}(R: RELATION(k)): RELATION := {{ f{n}(R) ∩ f{n}(R) }};" for n in range(25)))
    assert db.relation("f25(E)").to_list() == [(99,)]


def test_declarations_render_and_are_listed(db):
    assert "def both(lo: number, A: RELATION(k: any), B: RELATION(k: any)) : RELATION" in db.definitions()
    with relix.open() as again:
        assert again.define(db.definitions()).statements() == db.statements()
    assert db.relation('π arity (σ name = "both" (relix.functions))').scalar() == 3
    assert "(E:relation{k:N}, lo:N)→relation" in db.ir()


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("query { above(Words, 1) };", "needs 'E' to have a number in 'k', not a string"),
        ("V := { π extra (Bolts) }; query { above(V, 1) };", "a column 'k', which this relation lacks"),
        ("query { ITERATE S (π extra (Bolts), above(S, 1)) ROUNDS 1 };", "a column 'k', which this relation lacks"),
        ("query { above(Bolt, 1) };", "unknown relation 'Bolt'"),
        ("query { above(3, 1) };", "must be given by its name"),
        ("query { above(Bolts, Bolts) };", "argument is a constant"),
        ("query { above(Bolts) };", "takes 2 arguments, not 1"),
        ("query { E LATERAL above(Bolts, k) };", "cannot follow LATERAL"),
        ("query { FIX S (E, above(S, 1)) };", "may not mention S below"),
        ("V := { above(V, 1) };", "in terms of itself"),
        ("def f(R: RELATION(k)): RELATION := { π extra (R) };", "no column 'extra'"),
        ("def f(R: RELATION(k, K)): RELATION := { R };", "twice"),
        ("def f(R: RELATION(k), r: NUMBER): RELATION := { R };", "two parameters"),
    ],
)
def test_what_analysis_refuses(db, script, message):
    with pytest.raises(relix.AnalysisError, match=message):
        db.script(script)


def test_a_scalar_def_takes_no_relation(db):
    with pytest.raises(relix.ParseError, match="cannot be a relation"):
        db.define("def f(R: RELATION(k)): NUMBER := { 1 };")
