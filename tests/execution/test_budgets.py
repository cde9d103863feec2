import pytest

import relix

TABLES = """
    E := [
    | a | b |
    | 1 | 2 |
    | 2 | 3 |
    | 3 | 4 |
    ];
    source N from generator { name: "Range", lo: "1", hi: "50" };
"""
REACH = "FIX R (E, π R.a, E.b (R ⨝ R.b = E.a E))"


def run(text, **budget):
    with relix.open(**budget) as db:
        return [tuple(row) for row in db.define(TABLES).relation(text).to_list()]


@pytest.mark.parametrize(
    ("option", "text", "needs", "operator"),
    [
        ("max_fixpoint_rounds", REACH, 3, "FIX R"),
        ("max_fixpoint_rounds", f"{REACH} ⊎ FIX S (E, π b, a (S))", 3, "FIX R"),
        ("max_fixpoint_rounds", "ITERATE R (E, R) ROUNDS 4", 4, "ITERATE R"),
        ("max_fixpoint_rounds", "ITERATE R (E, σ a > 1 (R)) UNTIL STABLE MAX 9 ROUNDS", 2, "ITERATE R"),
        ("max_materialized_rows", REACH, 6, "FIX R"),
        ("max_materialized_rows", "FIX R (π 1 → one (N), R)", 50, "FIX R"),
        ("max_materialized_rows", "ITERATE R (E, π a + 1, b (R)) ROUNDS 5", 6, "ITERATE R"),
        ("max_materialized_rows", "τ n DESC (N)", 50, "Sort"),
        ("max_materialized_rows", "γ SUM(n) (σ n ≤ 7 (N))", 7, "Aggregation"),
        ("max_materialized_rows", "δ (π n % 2 (N))", 50, "Distinct"),
        ("max_materialized_rows", "π a (E) ∪ N", 53, "Union"),
        ("max_materialized_rows", "N ⨝ n = a E", 3, "ThetaJoin"),
        ("max_materialized_rows", "E ▷ n = a + 49 N", 50, "AntiJoin"),
        ("max_materialized_rows", "N ⟗ n = a E", 53, "FullOuterJoin"),
        ("max_materialized_rows", "λ 4 (τ n DESC (N))", 4, "TOP"),
        ("max_materialized_rows", "WINDOW RANK() SORT n DESC AS place (N)", 50, "WINDOW"),
    ],
)
def test_an_operator_may_use_its_whole_budget_and_no_more(option, text, needs, operator):
    assert sorted(run(text, **{option: needs}), key=repr) == sorted(run(text), key=repr)
    with pytest.raises(relix.QueryExecutionError, match=rf"{operator}.* {needs - 1} .*{option}"):
        run(text, **{option: needs - 1})


def test_streaming_operators_hold_nothing():
    assert len(run("π n * 2 (σ n > 1 (N))", max_materialized_rows=1)) == 49


def test_order_survives_the_counting():
    assert run("γ COLLECT(a) (δ (τ a DESC (E)))", max_materialized_rows=3) == [([3, 2, 1],)]


@pytest.mark.parametrize("limit", [0, -1, 2.5, "3", True])
def test_a_budget_is_a_positive_whole_number(limit):
    with pytest.raises(relix.RelixError, match="max_fixpoint_rounds must be"):
        relix.open(max_fixpoint_rounds=limit)
