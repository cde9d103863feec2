"""OPTIMIZE with FOR EACH, held against trying every subset and against scipy's HiGHS."""

import itertools
import json
import random
import re
import subprocess
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from scipy.optimize import Bounds, LinearConstraint, milp

import relix
from relix import col

pytestmark = pytest.mark.slow

ONCE = ("1", "=", "1", "task")
# Each constraint is (what is summed, sign, bound, keys).
SHAPES = {
    "assignment": [ONCE, ("1", "<=", "places", "worker")],
    "matching": [("1", "<=", "1", "task"), ("1", "<=", "places", "worker"), ("1", ">=", "3", "")],
    "roster": [("1", "=", "1", "task"), ("1", "<=", "1", "worker day"), ("1", "<=", "places", "worker")],
    "nights": [ONCE, ("night", "<=", "2", "worker"), ("1", ">=", "1", "worker")],
    "hours": [ONCE, ("hours", "<=", "capacity", "worker")],
    "three ways": [("1", "<=", "1", "task"), ("1", "<=", "places", "worker"), ("1", "=", "1", "colour")],
    "signed": [("swing", "=", "0", "worker"), ("1", "<=", "1", "task"), ("1", ">=", "2", "")],
}


@pytest.fixture
def db():
    with relix.open() as session:
        yield session


def candidates(rng, tasks, workers, costs):
    hours, places = [rng.randint(1, 5) for _ in range(tasks)], -(-tasks // workers)
    capacities = [sum(hours) // workers + rng.randint(0, 2) for _ in range(workers)]
    rows = [
        {"task": t, "worker": w, "day": t // 2, "night": t % 2, "hours": hours[t], "capacity": capacities[w]}
        | {"places": places + w % 2, "cost": rng.choice(costs), "colour": rng.randrange(3), "swing": rng.randint(-2, 2)}
        for t in range(tasks)
        for w in range(workers)
    ]
    rng.shuffle(rows)
    return [{"id": n, **row} for n, row in enumerate(rows)]


def text_of(constraints):
    return " AND ".join(
        f"SUM({value}) {sign} {bound}" + f" FOR EACH {', '.join(keys.split())}" * bool(keys)
        for value, sign, bound, keys in constraints
    )


def model_of(rows, constraints):
    """The matrix, its bounds, and each of its rows as (constraint, group)."""
    matrix, lows, highs, labels = [], [], [], []
    for index, (value, sign, bound, keys) in enumerate(constraints):
        groups = [tuple(row[key] for key in keys.split()) for row in rows]
        for group in dict.fromkeys(groups):
            matrix.append([(row.get(value, 1)) * (own == group) for row, own in zip(rows, groups, strict=True)])
            limit = int(rows[groups.index(group)].get(bound, bound))
            lows.append(-np.inf if sign == "<=" else limit)
            highs.append(np.inf if sign == ">=" else limit)
            labels.append((index, group))
    return np.array(matrix), np.array(lows), np.array(highs), labels


def highs_solution(costs, *constraints, bounds=(0, 1), whole=True):
    linear = [LinearConstraint(*each) for each in constraints]
    found = milp(costs, constraints=linear, integrality=whole, bounds=Bounds(*bounds), options={"mip_rel_gap": 0})
    assert found.status in (0, 2)
    return found.x


def chosen_ids(db, constraints, options=""):
    query = f"OPTIMIZE MINIMIZE SUM(cost) SUBJECT TO {text_of(constraints)} {options} SKIP INFEASIBLE (R)"
    return [row["id"] for row in db.relation(query).to_list()]


@pytest.mark.parametrize("shape", SHAPES)
def test_against_every_subset(db, shape):
    subsets = np.array(list(itertools.product((1, 0), repeat=15)))  # the earliest first
    for seed in range(4):
        rows = candidates(random.Random(f"{shape}{seed}"), 5, 3, [[0], [-1, 0, 1], range(9), [1, 2]][seed])
        db.table("R", rows)
        matrix, lows, highs, _ = model_of(rows, SHAPES[shape])
        sums = subsets @ matrix.T
        allowed = subsets[((lows <= sums) & (sums <= highs)).all(axis=1)]
        ranks = allowed @ [16 * row["cost"] + 1 for row in rows]
        expected = np.flatnonzero(allowed[ranks.argmin()]).tolist() if len(allowed) else []
        assert chosen_ids(db, SHAPES[shape]) == expected


def earliest_optimum(rows, constraints):
    """Has HiGHS find the best sum and size, and then decide twelve rows at a time."""
    model, size = model_of(rows, constraints)[:3], len(rows)
    ranks = np.array([(size + 1) * row["cost"] + 1 for row in rows])
    if (x := highs_solution(ranks, model)) is None:
        return []
    best, lows, highs = (ranks, -np.inf, ranks @ x.round()), np.zeros(size), np.ones(size)
    for block in np.array_split(np.arange(size), size // 12):
        weights = np.zeros(size)
        weights[block] = -(2.0 ** (block[-1] - block))
        lows[block] = highs[block] = highs_solution(weights, model, best, bounds=(lows, highs)).round()[block]
    return np.flatnonzero(lows).tolist()


@pytest.mark.parametrize("costs", [[1], [-1, 0, 1], range(30)], ids=["equal", "ties", "spread"])
@pytest.mark.parametrize("shape", SHAPES)
def test_larger_problems_against_highs(db, shape, costs):
    rows = candidates(random.Random(shape), 16 if shape == "nights" else 24, 4, costs)
    db.table("R", rows)
    assert chosen_ids(db, SHAPES[shape]) == earliest_optimum(rows, SHAPES[shape])


@pytest.mark.parametrize("shape", SHAPES)
def test_allocations_against_highs(db, shape):
    rows = candidates(random.Random(shape), 30, 8, range(-3, 20))
    db.table("R", rows)
    query = f"OPTIMIZE ALLOCATE (-0.1, hours / 4) MINIMIZE SUM(cost) SUBJECT TO {text_of(SHAPES[shape])} -> x (R)"
    shares = np.array([float(row["x"]) for row in db.relation(query).to_list()])
    (matrix, lows, highs, _), costs = model_of(rows, SHAPES[shape]), [row["cost"] for row in rows]
    most = np.array([row["hours"] / 4 for row in rows])
    assert shares @ costs == pytest.approx(
        highs_solution(costs, (matrix, lows, highs), bounds=(-0.1, most), whole=False) @ costs
    )
    assert np.all((lows - 1e-8 <= matrix @ shares) & (matrix @ shares <= highs + 1e-8))
    assert np.all((shares >= -0.1) & (shares <= most))


@pytest.mark.parametrize(
    ("shape", "solver"),
    [*((each, "minimum-cost flow") for each in ("assignment", "roster", "nights")), ("hours", "MIP")],
)
def test_the_shape_picks_the_solver(db, shape, solver):
    db.table("R", candidates(random.Random(0), 12, 4, range(30)))
    events = db.relation(f"OPTIMIZE MINIMIZE SUM(cost) SUBJECT TO {text_of(SHAPES[shape])} (R)").run().events
    assert [each.description for each in events if each.code == "SOLVER"] == [f"{solver} decided 1 problem"]


@pytest.mark.parametrize("gap", ["0", "0.02", "0.5"])
def test_a_gap_is_proven(db, gap):
    rows = candidates(random.Random(3), 60, 5, range(10, 60))
    db.table("R", [row | {"cost": Decimal(row["cost"]) / 10} for row in rows])
    relation = db.relation(f"OPTIMIZE MINIMIZE SUM(cost) SUBJECT TO {text_of(SHAPES['hours'])} WITHIN {gap} (R)")
    result, costs = relation.run(), [row["cost"] for row in rows]
    best = Decimal(round(highs_solution(costs, model_of(rows, SHAPES["hours"])[:3]) @ costs)) / 10
    (told,) = (each.description for each in result.events if each.code == "OPTIMIZE")
    total, bound, percent = map(Decimal, re.findall(r"\d[\d.]*", told))
    assert bound <= best <= total == sum(row["cost"] for row in result.rows)
    assert (total - bound) / total <= percent / 100 <= Decimal(gap)
    assert db.relation(relation.render()).node == relation.node
    assert f'"gap": {float(gap)}' in json.dumps(json.loads(relation.explain_json()))


@pytest.mark.parametrize("allocate", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_a_conflict_is_infeasible_and_has_no_idle_part(db, seed, allocate):
    rng = random.Random(seed)
    rows = [row for row in candidates(rng, 12, 6, [1]) if row["task"] > 3 or row["worker"] < 2]
    rows = [row | {"capacity": 5 if row["worker"] < 2 else 40, "hours": 3 + row["task"] % 2} for row in rows]
    db.table("R", rows)
    before, after = ("ALLOCATE (0, 1)", "-> x") if allocate else ("", "")
    with pytest.raises(relix.QueryExecutionError, match="These conflict") as raised:
        db.relation(f"OPTIMIZE {before} MINIMIZE SUM(cost) SUBJECT TO {text_of(SHAPES['hours'])} {after} (R)").run()
    *model, labels = model_of(rows, SHAPES["hours"])
    named = re.findall(r"(task|worker) = (\d+)", str(raised.value))
    conflict = [labels.index((int(key == "worker"), (int(value),))) for key, value in named]

    def is_feasible(kept):
        return highs_solution(np.zeros(len(rows)), [each[kept] for each in model], whole=not allocate) is not None

    assert not is_feasible(conflict)
    assert all(is_feasible([each for each in conflict if each != left_out]) for left_out in conflict)


def test_a_conflict_that_only_whole_rows_have(db):
    db.table("R", [{"task": t, "worker": w} for t in "abcd" for w in ("xy" if t != "d" else "z")])
    query = (
        "OPTIMIZE MINIMIZE SUM(1) SUBJECT TO SUM(1) = 1 FOR EACH task AND SUM(1) >= 0 AND SUM(2) <= 3 FOR EACH worker"
    )
    with pytest.raises(relix.QueryExecutionError) as raised:
        db.relation(f"{query} (R)").run()
    assert (
        "These conflict: SUM(1) = 1 FOR EACH task (task = 'a'; task = 'b'; task = 'c') AND "
        "SUM(2) ≤ 3 FOR EACH worker (worker = 'x'; worker = 'y')."
    ) in str(raised.value)


JOBS = [
    {"site": "n", "task": "a", "worker": "x", "cost": 1, "cap": 1},
    {"site": "n", "task": "a", "worker": None, "cost": 2, "cap": 2},
    {"site": "n", "task": "b", "worker": "x", "cost": 1, "cap": 1},
    {"site": "n", "task": "b", "worker": None, "cost": 5, "cap": 2},
    {"site": "s", "task": "a", "worker": "x", "cost": 7, "cap": 3},
    {"site": "s", "task": "b", "worker": "x", "cost": 8, "cap": 3},
]
ASSIGN = "OPTIMIZE MINIMIZE SUM(cost) SUBJECT TO SUM(1) = 1 FOR EACH task AND SUM(1) <= {} FOR EACH worker {}"


def test_groups_lie_within_per_and_null_is_a_key(db):
    db.table("R", JOBS)
    relation = db.relation(f"π cost ({ASSIGN.format('cap', 'PER site (R)')})")
    assert relation.to_list() == [(2,), (1,), (7,), (8,)]
    assert db.relation(f"σ worker = 'x' ∧ site = 'n' ({ASSIGN.format('cap', 'PER site (R)')})").count() == 1


def test_text_parameters_and_builders_agree(db):
    jobs = db.table("R", JOBS)
    written = db.relation(ASSIGN.format("cap + 1", "PER site WITHIN 0.1 (R)"))
    once, room = relix.lit(1).sum() == 1, relix.lit(1).sum() <= col("cap") + 1
    for constraints in (
        "SUM(1) = 1 FOR EACH task AND SUM(1) <= cap + 1 FOR EACH worker",
        [once.for_each("task"), room.for_each("worker")],
        [("1", "=", 1, "task"), ("1", "<=", "cap + 1", ["worker"])],
    ):
        assert jobs.optimize("minimize", "cost", constraints, "site", within=0.1).node == written.node
    assert db.relation(written.render(ascii=True)).node == written.node
    limited = db.relation(ASSIGN.format("$most", "(σ site = 'n' (R))"), most=2)
    assert [row["cost"] for row in limited.to_list()] == [1, 1]


def test_each_is_still_a_name(db):
    db.table("R", [{"each": 1, "skip": 1}, {"each": 1, "skip": 1}])
    query = "OPTIMIZE MAXIMIZE SUM(each) SUBJECT TO SUM(1) <= skip FOR EACH each SKIP INFEASIBLE (R)"
    assert db.relation(query).count() == 1


@pytest.mark.parametrize(
    ("query", "message"),
    [
        (ASSIGN.format("cap", "(R)"), "one value for worker = 'x', but is both 1 and 3"),
        (ASSIGN.format("NULLIF(cap, 3)", "PER site (R)"), "is NULL for site = 's', worker = 'x'"),
        ("OPTIMIZE MINIMIZE SUM(cost) SUBJECT TO SUM(1) <= cap / 2 (R)", "for the input, but is both 0.5 and 1."),
        (ASSIGN.format("task", "(R)"), "a bound in OPTIMIZE"),
        (ASSIGN.format("1", ", wroker (R)"), "wroker"),
        (ASSIGN.format("1", "WITHIN 5 (R)"), "WITHIN 0.01"),
        (
            ASSIGN.format("9", "(π task, worker, CASE WHEN task = 'a' THEN cost END → cost (R))"),
            r"by itself: SUM\(1\) = 1 FOR EACH task \(task = 'b'\). \(3 rows with a NULL",
        ),
        ("OPTIMIZE ALLOCATE (2, cap) MINIMIZE SUM(1) SUBJECT TO SUM(1) <= 9 -> x (R)", "2 is above its upper bound 1"),
        ("OPTIMIZE ALLOCATE (0, NULLIF(cap, 1)) MINIMIZE SUM(1) SUBJECT TO SUM(1) <= 9 -> x (R)", "NULL in a row"),
    ],
)
def test_errors(db, query, message):
    db.table("R", JOBS)
    with pytest.raises(relix.RelixError, match=message):
        db.relation(query).to_list()


def test_no_rows(db):
    db.table("R", pa.Table.from_pylist(JOBS).slice(0, 0))
    assert db.relation(ASSIGN.format("cap", "(R)")).to_list() == []


def hard_assignment(db, tasks):
    """Hours that depend on the worker too, and the cheapest bids take the longest."""
    rng = random.Random(1)
    rows = [row | {"hours": rng.randint(5, 25), "capacity": 12 * tasks // 5} for row in candidates(rng, tasks, 5, [0])]
    rows = [row | {"cost": 40 - row["hours"] + rng.randint(-8, 8)} for row in rows]
    db.table("R", rows)
    return rows


@pytest.fixture
def children(monkeypatch):
    """The processes that are started, where CP-SAT gives way to HiGHS at once."""
    started, popen = [], subprocess.Popen
    monkeypatch.setattr("relix.operators.optimize.integer_solver._FIRST_EFFORT", 0)
    monkeypatch.setattr(subprocess, "Popen", lambda *a, **k: started.append(popen(*a, **k)) or started[-1])
    return started


def test_a_hard_problem_goes_to_highs(db, children):
    rows = hard_assignment(db, 14)
    assert chosen_ids(db, SHAPES["hours"]) == earliest_optimum(rows, SHAPES["hours"])
    assert [child.poll() is None for child in children] == [False]


def test_a_timeout_ends_highs(children):
    with relix.open(timeout=2) as db:
        db.table("R", [row | {"cost": 2000 - row["hours"]} for row in market_split()])
        with pytest.raises(relix.QueryExecutionError, match="timeout"):
            chosen_ids(db, [("hours", "=", "capacity", "worker"), ("1", "<=", "1", "task")])
    assert all(child.poll() is not None for child in children)


def market_split():
    rng = random.Random(0)
    return [
        {"id": 0, "task": t, "worker": w, "hours": rng.randint(50_000, 99_999), "capacity": 600_001}
        for t in range(90)
        for w in range(10)
    ]


def test_ties_that_cost_too_much_are_reported(db, monkeypatch):
    monkeypatch.setattr("relix.operators.optimize.subset._EFFORT_FOR_TIES", 1e-9)
    rows = [row | {"capacity": 21, "hours": 3 + row["task"] // 12} for row in candidates(random.Random(0), 24, 4, [1])]
    db.table("R", rows)
    result = db.relation(f"OPTIMIZE MINIMIZE SUM(cost) SUBJECT TO {text_of(SHAPES['hours'])} (R)").run()
    assert sorted(row["task"] for row in result.rows) == list(range(24))
    assert ["earlier rows" in each.description for each in result.events if each.code == "OPTIMIZE"] == [True]
