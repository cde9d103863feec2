"""Every operator class has an example here, and each example passes through every stage that has a case for it."""

import json

import pytest

from relix.algebra.node import postorder
from relix.algebra.relations import Rel
from relix.syntax.parser.parse import parse_relation
from relix.syntax.render.renderer import render

TABLES = """
    R := csv[
      a, b
      1, 2
      2, 3
    ];
    S := { ρ S (c, d) (R) };
    T := { π a, TIMESTAMP '2024-01-01T00:00:00Z' → t, [a, b] → l (R) };
    def f(k: NUMBER): RELATION := { σ c = k (S) };
"""
EXAMPLES = [
    *("UNIT", "f(1)", "σ a = 1 (R)", "π a (R)", "ρ Q (R)", "δ (R)", "τ a (R)", "λ 1 (R)", "λ 1 WITH TIES (τ a (R))"),
    *("γ a, SUM(b) → s (R)", "γ ROLLUP(a), SUM(b) → s (R)", "μ l (T)", "∀ a : b > 0 (R)", "TOP 1 b PER a (R)"),
    *(
        "R × S",
        "R ⋈ R",
        "R ⋈ USING (a) ρ Q (R)",
        "R ∘ ρ Q (b, c) (R)",
        "R ÷ π b (σ a = 1 (R))",
        "R ∪ R",
        "R ASOF a ≥ c S",
    ),
    *("R IJOIN MEETS (a, b, c, d) S", "R DIFF BY (a) λ 0 (R)", "R LATERAL f(a)", "R LATERAL (σ c = R.a (S))"),
    *("WINDOW RANK() SORT a AS n (R)", "ROLLING SUM(b) OVER 2 ROWS SORT a AS n (R)", "SESSIONIZE a GAP 1 AS n (R)"),
    *("DOWNSAMPLE t BY '5m' USING SUM (π a, t (T))", "PIVOT b BY a (R)", "UNPIVOT (a, b) AS (n, v) (R)"),
    *("SAMPLE 1 SEED 0 (R)", "SAMPLE 1 ROWS (R)", "SHUFFLE SEED 0 (R)", "λ 1 (ROLL (R))", "ω (R)", "COVER 1 (R)"),
    *("FIX X (R, σ a > 1 (X))", "ITERATE X (R, σ a > 1 (X)) ROUNDS 1", "CLOSURE a, b (R)", "CLUSTER a, b AS n (R)"),
    *("PATH a, b HOPS 1 TO 2 AS n (R)", "TRACE a, b VIA w MINIMIZE AS n (π a, b, 1 → w (R))", "TREE a BY b AS n (R)"),
    *("FIX ALL X (R, σ a > 9 (X))", "γ SUM(a) / 2 (R)", "λ $n (R)"),
    *("SOLVE b = a + 1 (R)", "OPTIMIZE MAXIMIZE SUM(a) SUBJECT TO SUM(b) ≤ 3 (R)"),
]
WITHOUT_SYNTAX = {"DifferingRows", "Widened", "Lookup", "Restored", "RemoteTableRead", "Provenance"}


def subclasses_of(cls):
    return {each for child in cls.__subclasses__() for each in (child, *subclasses_of(child))}


def test_every_operator_class_has_an_example():
    shown = {type(each) for text in EXAMPLES for each in postorder(parse_relation(text))}
    missing = {cls.__name__ for cls in subclasses_of(Rel) - shown if not cls.__subclasses__()}
    assert missing <= WITHOUT_SYNTAX


@pytest.mark.parametrize("text", EXAMPLES)
def test_an_operator_is_written_labelled_explained_and_run(db, text):
    tree = parse_relation(text)
    assert parse_relation(render(tree)) == tree
    relation = db.define(TABLES).relation(text, **{"n": 1} if "$n" in text else {})
    assert json.loads(relation.render_json())["label"]
    assert relation.explain()
    assert relation.to_list()
