"""SHUFFLE and ROLL."""

import itertools
import json
from collections import Counter

import pytest

import relix


@pytest.fixture
def db():
    with relix.open() as session:
        session.define('source N from generator { name: "Naturals" }; Deck := { σ n < 200 (N) };')
        session.table("Faces", [{"face": f, "w": w} for f, w in (("a", 1), ("b", 3), ("c", 0), ("d", None))])
        yield session


def column(db, text):
    return [row[0] for row in db.relation(text).to_list()]


def test_a_shuffle_has_every_row_once_in_a_new_order(db):
    first, second = (column(db, "SHUFFLE (Deck)") for _ in range(2))
    assert sorted(first) == list(range(200)) != first != second


def test_a_seed_fixes_the_order_for_all_that_stands_above(db):
    order = column(db, "SHUFFLE SEED 7 (Deck)")
    assert order != column(db, "SHUFFLE SEED 8 (Deck)")
    assert column(db, "λ 3, 5 (SHUFFLE SEED 7 (Deck))") == order[3:8]
    assert column(db, "σ n < 20 (SHUFFLE SEED 7 (Deck))") == [n for n in order if n < 20]
    assert column(db, "τ n % 2 (SHUFFLE SEED 7 (Deck))") == sorted(order, key=lambda n: n % 2)
    assert column(db, "SHUFFLE SEED 7 (λ 200 (σ n ≥ 5000 (N)))") == [n + 5000 for n in order]


def test_any_row_may_come_first(db):
    db.define("def pick(k: NUMBER): RELATION := { λ 1 (SHUFFLE (Faces)) };")
    firsts = Counter(column(db, "π face (Deck LATERAL pick(n))"))
    assert len(firsts) == 4 and firsts.total() == 200


@pytest.mark.parametrize("draw", ["λ 20 (SHUFFLE{} (Deck))", "λ 20 (ROLL{} (Deck))"])
def test_each_mention_draws_afresh_unless_it_has_a_seed(db, draw):
    for seed, same in (("", False), (" SEED 1", True)):
        assert (db.relation(f"{draw.format(seed)} − {draw.format(seed)}").count() == 0) is same


@pytest.mark.parametrize(
    ("clause", "shares"), [("", dict.fromkeys("abcd", 0.25)), ("BY w / 2", {"a": 0.25, "b": 0.75})]
)
def test_rows_are_drawn_in_proportion(db, clause, shares):
    counts = Counter(column(db, f"λ 20000 (ROLL {clause} SEED 3 (Faces))"))
    assert {face: count / 20000 for face, count in counts.items()} == pytest.approx(shares, abs=0.02)


def test_seeded_draws_are_one_sequence_however_they_are_read(db):
    with db.relation("Deck").roll(seed=5).stream() as rows:
        draws = [row[0] for row in itertools.islice(rows, 3000)]
    assert column(db, "λ 2990, 10 (ROLL SEED 5 (Deck))") == draws[2990:]
    assert column(db, "λ 9 (σ n < 3 (ROLL SEED 5 (Deck)))") == [n for n in draws if n < 3][:9]


@pytest.mark.parametrize("roll", ["ROLL (σ n < 0 (Deck))", "ROLL BY n * 0 (Deck)", "ROLL BY NULL (Deck)"])
def test_with_nothing_to_draw_it_ends(db, roll):
    assert column(db, f"λ 5 ({roll})") == list(db.relation(roll).stream()) == []


@pytest.mark.parametrize(
    ("query", "error", "message"),
    [
        ("ROLL (Faces)", relix.UnboundedRelationError, "ROLL never ends"),
        ("σ n < 5 (ROLL (Deck))", relix.UnboundedRelationError, "ROLL never ends"),
        ("λ 1 (τ n (ROLL (Deck)))", relix.UnboundedRelationError, "ROLL never ends"),
        ("λ 1 (δ (ROLL (Deck)))", relix.UnboundedRelationError, "ROLL never ends"),
        ("λ 1 (ROLL (N))", relix.UnboundedRelationError, "N never ends"),
        ("λ 1 (SHUFFLE (N))", relix.UnboundedRelationError, "N never ends"),
        ("λ 1 (ROLL BY face (Faces))", relix.AnalysisError, "weight must be a number"),
        ("λ 1 (ROLL BY 2 - w (Faces))", relix.QueryExecutionError, "cannot be negative: -1"),
        ("λ 1 (ROLL BY Coalesce(w, face) (Faces))", relix.QueryExecutionError, "must be a number, not the string 'd'"),
        ("FIX F (Deck, SHUFFLE (F))", relix.AnalysisError, "a FIX gives a set"),
        ("ITERATE F (Deck, λ 5 (ROLL (F))) ROUNDS 2", relix.AnalysisError, "must be repeatable"),
    ],
)
def test_errors(db, query, error, message):
    with pytest.raises(error, match=message):
        db.relation(query).to_list()


@pytest.mark.parametrize("query", ["SHUFFLE (Faces)", "λ 1 (ROLL (Faces))"])
def test_the_input_counts_against_the_row_budget(query):
    with relix.open(max_materialized_rows=3) as db:
        db.table("Faces", [{"n": n} for n in range(4)])
        with pytest.raises(relix.QueryExecutionError, match="max_materialized_rows"):
            db.relation(query).to_list()


def test_how_they_are_shown(db):
    built = db.relation("Faces").shuffle(seed=1).roll("w + 1", seed=2)
    assert built.render() == "ROLL BY w + 1 SEED 2 (SHUFFLE SEED 1 (Faces))"
    roll = json.loads(built.explain_json())
    assert (roll["op"], roll["weight"], roll["seed"], roll["children"][0]["op"]) == ("Roll", "w + 1", 2, "Shuffle")
    db.define("Rolls := { ROLL (Faces) }; Mixed := { SHUFFLE (Faces) };")
    listed = db.relation(
        'τ name (π name, materialization, boundedness (σ name ∈ {"Rolls", "Mixed"} (relix.relations)))'
    )
    assert listed.to_list() == [("Mixed", "bag", "bounded"), ("Rolls", "stream", "unbounded")]
