"""Each operator has a rule, and the rules give the rows that the manual defines."""

import pytest

import relix
from relix.algebra.relations import Rel
from relix.provenance.contributors.walk import RULES
from relix.provenance.lineage import COMPUTED, COPYING
from tests.analysis.test_operator_classes import EXAMPLES, TABLES, WITHOUT_SYNTAX, subclasses_of

EDGES = "E := csv[\nid, a, b, w\n1, 1, 2, 1\n2, 2, 3, 1\n3, 1, 3, 5\n4, 3, 4, 1\n5, 8, 9, 1\n6, , 9, 2\n];"
# Binding replaces the first three, and a loop's name is followed by its loop's rule.
WITHOUT_RULE = {"UsingJoin", "ComputingAggregate", "ParameterLimit", "Recur", *WITHOUT_SYNTAX}


def test_every_operator_class_has_its_rules():
    classes = {each for each in subclasses_of(Rel) if not each.__subclasses__() and each.__name__ not in WITHOUT_RULE}
    assert classes - set(RULES) == set()
    assert {each.__name__ for each in classes - {*COMPUTED, *COPYING}} <= {"Truth", "Diff", "Fix", "FixAll", "Iterate"}


@pytest.mark.parametrize("text", [each for each in EXAMPLES if each not in ("SAMPLE 1 ROWS (R)", "λ 1 (ROLL (R))")])
def test_contributors_run_and_parse_back(db, text):
    relation = db.define(TABLES).relation(text, **{"n": 1} if "$n" in text else {})
    assert list(relation.lineage()) == relation.columns
    for rows in relation.contributors().values():
        assert db.relation(rows.render()).count() == rows.count() > 0


@pytest.mark.parametrize(
    ("text", "where", "ids"),
    [
        ("γ a, SUM(w) → s (E)", "s = 2", [6]),
        ("γ ROLLUP(a), SUM(w) → s (E)", "a IS NULL ∧ s = 2", [6]),
        ("λ 1 (π b (τ w DESC (E)))", None, [3]),
        ("ROLLING SUM(w) OVER 2 ROWS SORT id AS s (E)", "id = 4", [3, 4]),
        ("WINDOW LAG(w, 2) SORT id AS s (E)", "id = 4", [2, 4]),
        ("π id, (λ 1 (π w (τ w DESC (σ a = E.a (ρ F (E)))))) → most (E)", "id = 1", [1, 3]),
        ("σ EXISTS (σ a = E.b (ρ F (E))) (E)", "id = 2", [2, 4]),
        ("CLOSURE a, b (E)", "a = 1 ∧ b = 3", [1, 2, 3]),
        ("PATH a, b HOPS 1 TO 9 AS n (E)", "a = 1 ∧ b = 4", [3, 4]),
        ("TRACE a, b VIA w MINIMIZE AS r (E)", "a = 1 ∧ b = 4", [1, 2, 4]),
        ("CLUSTER a, b AS n (E)", "a = 9", [5]),
        ("FIX X (π 1 → n (UNIT), π b (X ⨝ n = a E))", "n = 3", [1, 2, 3]),
    ],
)
def test_the_rows_are_those_defined(db, text, where, ids):
    assert sorted(row["id"] for row in db.define(EDGES).relation(text).contributors(where)["E"].to_list()) == ids


@pytest.mark.parametrize("text", ["SAMPLE 1 ROWS (E)", "σ Rand() < 0.5 (E)"])
def test_random_rows_are_refused(db, text):
    with pytest.raises(relix.AnalysisError, match="cannot be traced"):
        db.define(EDGES).relation(text).contributors()


def test_why_not_names_the_conjunct_and_the_limit(db):
    db.define(EDGES)
    assert "none has w > 1" in str(db.relation("σ b > 2 ∧ w > 1 (E)").why_not("id = 2"))
    assert "the first is number 2" in str(db.relation("λ 1 (τ w DESC (E))").why_not("id = 6"))
