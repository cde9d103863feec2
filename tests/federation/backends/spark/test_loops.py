"""Loops whose rounds run in the cluster."""

import pytest

import relix

RAN = "its rounds ran on 'spark'"


@pytest.fixture(autouse=True)
def edges(both):
    both.parquet("E", a=[1, 2, 3, 3, None, 1], b=[2, 3, 4, 1, 9, 2])


@pytest.mark.parametrize(
    "text", ["CLOSURE a, b (E)", "σ b ∈ {2, 4} (RCLOSURE a, b (E))", "σ a = 2 (CLOSURE a ↔ b (σ a < 3 (E)))"]
)
def test_closure(both, text, monkeypatch):
    monkeypatch.setattr("relix_federation.backends.spark.remote_tables._MAX_PARTS", 3)  # so that few rounds reach it
    assert both.fetched(text) == [RAN]


def test_a_fix_from_a_seed_that_is_sent_and_whose_numbers_grow(both):
    step = "π b → a, cost * 10.5 → cost (σ b ≠ 1 (R ⋈ E))"
    assert both.fetched(f"FIX R (π 1 → a, 1 → cost (UNIT), {step})") == ["sent 1 row to 'spark'", RAN]


def test_a_step_reads_rows_that_are_sent_and_the_result_of_another_loop(both):
    text = "FIX R (π a (σ a = 1 (E)), π b ((R ⋈ E) ▷ USING (b) (π 3 → b (UNIT))))"
    assert both.fetched(text) == ["sent 1 row to 'spark'", RAN]
    direct = "FIX R (π a (σ a = 1 (E)), π b (R ⋈ (CLOSURE a, b (E))))"
    assert both.big.relation(direct).explain().count("Rounds [spark/spark]") == 2


def test_page_rank(both):
    both.define("Links := { δ (σ a > 0 ∧ b < 4 (E)) }; Degrees := { γ a, COUNT(*) → degree (Links) };")
    step = "π b, Round(0.15 + 0.5 * inflow, 10) (γ b, SUM(rank / degree) → inflow (Rank ⋈ Degrees ⋈ Links))"
    text = f"ITERATE Rank (π a, 1 → rank (Degrees), {step}) UNTIL rank WITHIN 0.2 PER a MAX 9 ROUNDS"
    assert both.fetched(text) == [RAN]


def test_many_rounds_of_a_step_that_joins_the_state_with_itself(both):
    """Left alone, Spark's estimate of the size would have 3¹⁴ digits."""
    step = "π a, n + 1 (R ⋈ (ρ X(a, m) (R)) ⋈ (ρ Y(a, k) (R)))"
    assert both.fetched(f"ITERATE R (π a, 0 → n (σ a = 2 (E)), {step}) ROUNDS 14") == [RAN]


def test_a_step_that_spark_declines_runs_here_and_the_plan_says_so(both):
    for session in (both.big, both.small):
        session.function("Same", lambda n: n, ["NUMBER"], "NUMBER")
    text = "FIX R (π a (σ a = 2 (E)), π Same(b) (R ⋈ E))"
    assert "its rounds run here, on inputs fetched from spark: Same is a Python" in both.big.relation(text).explain()
    both.run(text)


def test_places_that_outgrow_spark_start_again_here(both):
    step = "π a, (v + a * 1000000 - a * 1000000) * 0.0000000000000007 (R)"
    found = both.run(f"ITERATE R (π a, 1 → v (σ a = 2 (E)), {step}) ROUNDS 2")
    assert any("its rounds start again here" in event.description for event in found.events)


def test_other_operators_fetch_their_reduced_input(both):
    text = "CLUSTER a, b AS part (σ a > 1 (E))"
    assert "its reduced input is fetched from spark" in both.big.relation(text).explain()
    assert [event.rows for event in both.run(text).events if event.code == "SCAN"] == [3]


def test_the_budget_of_rounds_holds(spark, tmp_path):
    with relix.open(spark=spark, base_dir=tmp_path, max_fixpoint_rounds=1) as db:
        db.read_parquet("E.parquet")
        with pytest.raises(relix.QueryExecutionError, match="max_fixpoint_rounds"):
            db.relation("FIX R (π a (E), π a + 1 (R))").run()
