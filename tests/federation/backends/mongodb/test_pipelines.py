"""The pipelines that MongoDB receives, and their rows."""

import json
import re
from datetime import date, datetime

import pytest

from tests.federation.backends.mongodb.answers import pipeline_in

TICKETS = [
    {"state": "open", "hours": 2, "opened": datetime(2024, 3, 1, 9)},
    {"state": "closed", "hours": 0.5, "opened": "2023-12-31"},
    {"state": "open", "hours": "8"},
    {"state": "on hold", "tags": ["a", "b"], "owner": {"team": "x"}},
]
# A λ without a τ may keep any rows. This server keeps the first that were inserted.
CASES = {
    "columns": ("π state, id → number (λ 1 (T))", [("open", 0)]),
    "text equality": ("π id (σ state ∈ {'open', 'closed'} (T))", [(0,), (1,), (2,)]),
    "like": ("π id (σ state LIKE 'o%n%d' (T))", [(3,)]),
    "number": ("π id (σ hours > 0.6 ∧ state = 'open' (T))", [(0,), (2,)]),
    "date": ("π opened (σ opened < DATE '2024-01-01' (T))", [(date(2023, 12, 31),)]),
    "filter above limit": ("π id (σ state = 'open' (λ 1, 2 (T)))", [(2,)]),
    "limit above filter": ("λ 1, 2 (π id (σ state = 'open' (T)))", [(2,)]),
    "limit zero": ("λ 0 (π id (T))", []),
    "null test": ("π id (σ hours = NULL (T))", [(3,)]),
    "two fields": ("π id (σ id > hours (T))", [(1,)]),
    "choosing": ("π IIf(id > 0, 1, 2), Coalesce(id, 0) (λ 1 (T))", [(2, 0)]),
    "parts of a date": ("π YEAR(opened), MONTH(opened), DAY(opened) (λ 1 (T))", [(2024, 3, 1)]),
    "sort": ("π id (τ hours DESC (T))", [(2,), (0,), (1,), (3,)]),
    "first by an index": ("λ 1 (π id (τ state (T)))", [(1,)]),
    "distinct": ("δ (π state (σ state = 'open' (T)))", [("open",)]),
    "count": ("γ COUNT(*) (T)", [(4,)]),
    "group": ("σ n > 1 (γ state, COUNT(state) → n, MIN(state), MAX(hours) (T))", [("open", 2, "open", 8)]),
    "sum": ("γ SUM(hours), AVG(hours) (T)", [(10.5, 3.5)]),
    "unnest": ("π tags, i (μ tags WITH ORDINALITY i (T))", [("a", 1), ("b", 2)]),
    "path": ("π owner.team (σ owner.team = 'x' (T))", [("x",)]),
    "computed": ("σ is_open = false (π 1.5 → one, (state = 'open') → is_open (λ 2 (T)))", [(1.5, False)]),
}


@pytest.fixture
def tickets(bind):
    return bind("state: STRING, hours: NUMBER, opened: DATE, tags: [STRING], owner: { team: STRING }", TICKETS)


@pytest.mark.parametrize("case", CASES)
def test_pipeline(tickets, snapshot, case):
    query, expected = CASES[case]
    relation = tickets.relation(query).as_written()
    [stages] = re.fullmatch(r"PushedScan \[mongodb/docs\] t\.aggregate\((.*)\).*\s*", relation.explain()).groups()
    assert "\n".join(map(json.dumps, json.loads(stages))) == snapshot
    found = [tuple(row) for row in relation.to_list()]
    assert (found if "τ" in query else sorted(found)) == expected


def test_pipeline_without_a_schema(tickets, snapshot):
    relation = tickets.relation("π state (σ owner.team = 'x' (docs.t))")
    assert "\n".join(map(json.dumps, json.loads(pipeline_in(relation.explain())))) == snapshot
    assert [tuple(row) for row in relation.to_list()] == [("on hold",)]


def test_a_limit_is_not_pushed_past_a_filter_that_stays_here(bind):
    db = bind("s: STRING", [{"s": "x"}] * 97 + [{"s": "y"}] * 3)
    relation = db.relation("λ 2 (σ UCase(s) = 'Y' (T))")
    assert "$limit" not in relation.optimized().explain()
    assert len(relation.to_list()) == 2


def test_only_the_groups_cross(tickets):
    relation = tickets.relation("τ total DESC (γ state, SUM(hours) → total (σ state ≠ 'closed' (T)))")
    result = relation.run()
    assert [tuple(row) for row in result.rows] == [("open", 10), ("on hold", None)]
    assert [event.rows for event in result.events if event.code == "SCAN"] == [2]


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
