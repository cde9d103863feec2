"""The in-engine operators before any row is read: text, headings, errors, methods and plans."""

import json
import sqlite3
from contextlib import closing

import pytest

import relix
from relix import col

PACK = "MAXIMIZE SUM(w) SUBJECT TO SUM(a) <= 3 AND SUM(1) >= -1"


@pytest.fixture
def db(db, tmp_path):
    with closing(sqlite3.connect(tmp_path / "s.db")) as connection:
        connection.executescript("CREATE TABLE t (a INTEGER, b INTEGER, w INTEGER);")
    return db.define("""
        E := [
        | a | b | w | s |
        | 1 | 2 | 3 | x |
        ];
        connection s from database { url: "sqlite:///s.db" };
        source N from generator { name: "Naturals" };
        source D from json("d.json");
        def twice(x: NUMBER): NUMBER := { x * 2 };
        Lucky := { σ Rand() < 0.5 (E) };
    """)


# The text, the same by method, and the result's columns.
FORMS = [
    ("FIX R (E, σ a > 1 (r))", lambda e: e.fix("R", lambda r: r.select("a > 1")), "a b w s"),
    ("FIX path (E, path ⋈ E)", lambda e: e.fix("path", lambda r: r.join(e)), "a b w s"),
    ("ITERATE R (E, R ∪ R) ROUNDS 0", lambda e: e.iterate("R", lambda r: r.union(r), relix.rounds(0)), "a b w s"),
    (
        "ITERATE R (E, FIX S (R, S)) UNTIL STABLE MAX 5 ROUNDS",
        lambda e: e.iterate("R", lambda r: r.fix("S", lambda s: s), relix.until_stable(5)),
        "a b w s",
    ),
    (
        "ITERATE R (E, R) UNTIL w, b WITHIN 1e-3 PER a MAX 5 ROUNDS",
        lambda e: e.iterate("R", lambda r: r, relix.until_converged(["w", "b"], 0.001, "a", 5)),
        "a b w s",
    ),
    ("E⁺ OVER (B, a)", lambda e: e.closure("B", "a"), "B a"),
    ("E* OVER (a <-> b)", lambda e: e.closure("a", "b", undirected=True, reflexive=True), "a b"),
    ("CLUSTER a, b AS b (E)", lambda e: e.cluster("a", "b", "b"), "a b"),
    ("PATH a ↔ b HOPS 3 AS d (E)", lambda e: e.path("a", "b", 1, 3, "d", undirected=True), "a b d"),
    ("TRACE a, b VIA w MAXIMIZE AS r (E)", lambda e: e.trace("a", "b", "w", "maximize", "r"), "a b w r"),
    ("TREE a BY b ORDER w DESC AS kids (E)", lambda e: e.tree("a", "b", "kids", order="w DESC"), "a b w s kids"),
    ("SOLVE a * 2 = b - w (E)", lambda e: e.solve(col("a") * 2, "b - w"), "a b w s"),
    (
        f"OPTIMIZE {PACK} PER s (E)",
        lambda e: e.optimize("maximize", "w", ["SUM(a) <= 3", ("1", ">=", -1)], keys="s"),
        "a b w s",
    ),
    (
        f"OPTIMIZE ALLOCATE (-1, 0.5) {PACK} -> x (E)",
        lambda e: e.optimize("maximize", col("w").sum(), "SUM(a) ≤ 3 ∧ SUM(1) ≥ -1", allocate=(-1, 0.5, "x")),
        "a b w s x",
    ),
    ("COVER EXACT 2 (E)", lambda e: e.cover(2, exact=True), "a b w s"),
    ("WHY (E)", lambda e: e.why(), "a b w s provenance"),
]


@pytest.mark.parametrize(("text", "build", "names"), FORMS, ids=[form[0] for form in FORMS])
def test_text_and_methods_build_the_same_tree(db, text, build, names):
    relation = db.relation(text)
    assert relation.schema().names == tuple(names.split())
    assert build(db.relation("E")).node == relation.node
    for ascii in (False, True):
        assert db.relation(relation.render(ascii)).node == relation.node
    assert relation.render(ascii=True).isascii()


def test_plans(db, snapshot):
    texts = [form[0] for form in FORMS] + [
        "σ a = 1 ∧ 2 = b (TRACE a, b VIA w MINIMIZE AS r (σ w > 0 (s.t)))",
        "FIX R (π 1 → a (UNIT), π b (R ⋈ σ w > 0 (s.t)))",
        "π a (WHY (π a (σ w > 0 (s.t)))) ∪ π a (σ w > 0 (s.t))",
        "COVER 2 (σ a ≠ b (π a (s.t) × π b (s.t)))",
    ]
    plans = {text: db.relation(text).optimized() for text in texts}
    assert "\n".join(f"{text}\n{plan.explain()}" for text, plan in plans.items()) == snapshot
    for plan in plans.values():
        assert json.loads(plan.explain_json())["op"]
        assert json.loads(plan.render_json())["op"]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("FIX R (E, E)", "never mentions R"),
        ("FIX R (R, R)", "'R'"),
        ("FIX R (E, R ∪ R)", "not linear"),
        ("FIX R (E, E − R)", "not monotone"),
        ("FIX R (E, E ▷ E.a = R.b R)", "not monotone"),
        ("FIX R (E, λ 1 (R))", "not monotone"),
        ("FIX R (E, λ 1 (τ a (R)))", "not monotone"),
        ("FIX R (E, τ a (R))", "in order with τ a.*: a FIX gives a set"),
        ("FIX R (π a, b (E), CLOSURE a, b (R))", "may not mention R below CLOSURE"),
        ("FIX R (E, ITERATE S (R, S) ROUNDS 1)", "not monotone"),
        ("FIX R (E, FIX R (E, R))", "never mentions R"),
        ("FIX R (E, π a (R))", "4 column.* has 1"),
        ("FIX R (E, π a, b, s, w → v (R))", "'w', a number, with its step's 's'"),
        ("FIX R (E, σ amount > 1 (R))", "no column 'amount'"),
        ("ITERATE R (E, R ⋈ Lucky) ROUNDS 1", r"Rand\(\) may differ"),
        ("ITERATE R (E, SAMPLE 0.5 (R)) ROUNDS 1", "must be repeatable"),
        ("ITERATE R (E, σ twice(a) > 1 (R)) ROUNDS 1", r"twice\(a\)"),
        ("ITERATE R (E, R) UNTIL STABLE MAX 0 ROUNDS", "MAX 1"),
        ("ITERATE R (E, R) UNTIL s WITHIN 1 PER a MAX 2 ROUNDS", "'s' is a string"),
        ("ITERATE R (E, R) UNTIL w WITHIN 1 PER W MAX 2 ROUNDS", "twice"),
        ("CLOSURE a, A (E)", "two different columns"),
        ("CLOSURE a, s (E)", "differ in type"),
        ("CLUSTER a, b AS A (E)", "two columns the name"),
        ("PATH a, b HOPS 2 AS b (E)", "two columns the name"),
        ("TRACE a, b VIA s MINIMIZE AS r (E)", "weight 's' must be a number"),
        ("TRACE a, b VIA w MINIMIZE AS s (E)", "already has a column called 's'"),
        ("TREE a BY b AS w (E)", "already has"),
        ("TREE a BY parent AS kids (E)", "no column 'parent'"),
        ("SOLVE Abs(a) = b (E)", "only columns, numbers"),
        ("SOLVE a = s (E)", "must be a number"),
        ("SOLVE 1 = 2 (E)", "names no column"),
        (f"OPTIMIZE ALLOCATE (0, 1) {PACK} -> b (E)", "already has"),
        (f"OPTIMIZE ALLOCATE (1, 0) {PACK} -> x (E)", "lower bound"),
        ("OPTIMIZE ALLOCATE (0, 1) MINIMIZE SUM(x) SUBJECT TO SUM(1) = 1 -> x (E)", "allocation itself"),
        ("COVER 5 (E)", "only 4"),
        ("COVER 1 (D)", "schema-on-read"),
        ("WHY (WHY (E))", "'provenance'"),
    ],
)
def test_analysis_errors(db, text, said):
    with pytest.raises(relix.AnalysisError, match=said) as caught:
        db.relation(text)
    assert caught.value.line == 1


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("ITERATE R (E, R)", "expected ROUNDS or UNTIL"),
        ("ITERATE R (E, R) UNTIL STABLE", "expected MAX"),
        ("PATH a, b HOPS 3 TO 2 AS d (E)", "1 ≤ m ≤ n"),
        ("TRACE a, b VIA w AS r (E)", "MAXIMIZE or MINIMIZE"),
        ("OPTIMIZE MAXIMIZE SUM(w) SUBJECT TO SUM(a) < 3 (E)", "expected"),
        ("COVER 0 (E)", "1 or more"),
        ("FIX path (path, path)", "expected"),
    ],
)
def test_syntax_errors(db, text, said):
    with pytest.raises(relix.ParseError, match=said):
        db.relation(text)


def test_only_solve_takes_an_endless_input(db):
    with pytest.raises(relix.UnboundedRelationError, match="FIX R"):
        db.relation("λ 1 (FIX R (N, R))").run()
    with pytest.raises(relix.UnboundedRelationError, match="ω"):
        db.relation("λ 1 (WHY (N))").run()
    assert [row[1] for row in db.relation("λ 2 (SOLVE x = n + 5 (π n, ⊥ → x (N)))").to_list()] == [5, 6]


def test_a_steps_argument_is_an_error_anywhere_else(db):
    edges, leaked = db.relation("E"), []
    edges.fix("R", lambda r: leaked.append(r) or r)
    with pytest.raises(relix.AnalysisError, match="only be used in that loop's step"):
        leaked[0].to_list()
    with pytest.raises(relix.AnalysisError, match="another loop"):
        edges.fix("R", lambda r: leaked[0])


@pytest.mark.parametrize(
    ("build", "said"),
    [
        (lambda e: e.fix("e", lambda r: r.join(e)), "would hide the relation E"),
        (lambda e: e.fix("R", e), "a step is a function"),
        (lambda e: e.fix("R", lambda r: None), "expected a Relation"),
        (lambda e: e.iterate("R", lambda r: r, 3), "relix.rounds"),
        (lambda e: relix.until_converged("w", -1, "a", 3), "not negative"),
        (lambda e: e.path("a", "b", 3, 2, "d"), "max_hops"),
        (lambda e: e.trace("a", "b", "w", "best", "r"), "'minimize' or 'maximize'"),
        (lambda e: e.optimize("maximize", "w", ["SUM(a) < 3"]), "not a constraint"),
        (lambda e: e.optimize("maximize", "w", []), "at least one"),
    ],
)
def test_bad_arguments(db, build, said):
    with pytest.raises(relix.AnalysisError, match=said):
        build(db.relation("E"))
