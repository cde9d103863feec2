"""The pipelines that MongoDB receives, and their rows."""

import json
import re
from datetime import date, datetime

import pytest

TICKETS = [
    {"state": "open", "hours": 2, "opened": datetime(2024, 3, 1, 9)},
    {"state": "closed", "hours": 0.5, "opened": "2023-12-31"},
    {"state": "open", "hours": "8"},
    {"state": "on hold"},
]
CASES = {
    "columns": ("π state, id → number (λ 1 (T))", [("open", 0)]),
    "text equality": ("π id (σ state ∈ {'open', 'closed'} (T))", [(0,), (1,), (2,)]),
    "like": ("π id (σ state LIKE 'o%n%d' (T))", [(3,)]),
    "number": ("π id (σ hours > 0.6 ∧ state = 'open' (T))", [(0,), (2,)]),
    "date": ("π opened (σ opened < DATE '2024-01-01' (T))", [(date(2023, 12, 31),)]),
    "filter above limit": ("π id (σ state = 'open' (λ 1, 2 (T)))", [(2,)]),
    "limit above filter": ("λ 1, 2 (π id (σ state = 'open' (T)))", [(2,)]),
    "limit zero": ("λ 0 (π id (T))", []),
    "computed": ("σ is_open = false (π 1.5 → one, (state = 'open') → is_open (λ 2 (T)))", [(1.5, False)]),
}


@pytest.fixture
def tickets(bind):
    return bind("state: STRING, hours: NUMBER, opened: DATE", TICKETS)


@pytest.mark.parametrize("case", CASES)
def test_pipeline(tickets, snapshot, case):
    query, expected = CASES[case]
    relation = tickets.relation(query).as_written()
    [stages] = re.fullmatch(r"PushedScan \[mongodb/docs\] t\.aggregate\((.*)\).*\s*", relation.explain()).groups()
    assert "\n".join(map(json.dumps, json.loads(stages))) == snapshot
    assert [tuple(row) for row in relation.to_list()] == expected


def test_a_limit_is_not_pushed_past_a_filter_that_stays_here(bind):
    db = bind("s: STRING", [{"s": "x"}] * 97 + [{"s": "y"}] * 3)
    relation = db.relation("λ 2 (σ UCase(s) = 'Y' (T))")
    assert "$limit" not in relation.optimized().explain()
    assert len(relation.to_list()) == 2


def test_order_and_aggregates_stay_here_and_the_filter_still_goes(tickets):
    relation = tickets.relation("τ total DESC (γ state, SUM(hours) → total (σ state ≠ 'closed' (T)))")
    result = relation.run()
    assert [tuple(row) for row in result.rows] == [("open", 10), ("on hold", None)]
    assert [event.rows for event in result.events if event.code == "SCAN"] == [3]


def test_a_view_used_twice(tickets):
    tickets.define("Open := { σ state = 'open' (T) };")
    assert tickets.relation("λ 1 (Open) ⊎ σ hours > 5 (Open) ⊎ Open").count() == 4


def test_a_deep_condition_is_answered(tickets):
    test = "id = 0"
    for level in range(50):
        test = f"id < 3 ∧ (id = {level + 10} ∨ {test})"
    assert [row["id"] for row in tickets.relation(f"σ {test} (T)").to_list()] == [0]


def test_a_chain_that_doubles_at_each_step_is_answered(tickets):
    query = "π (state = 'open') → b (T)"
    for _ in range(30):
        query = f"π (b = b) → b (λ 9 ({query}))"
    assert [row["b"] for row in tickets.relation(query).as_written().to_list()] == [True] * 4
