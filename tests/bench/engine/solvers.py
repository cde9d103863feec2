"""OPTIMIZE against one solve of its model, and COVER against the size of its product."""

import itertools
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from ortools.sat.python import cp_model
from scipy.optimize import milp
from scipy.sparse import csr_array

import relix
from tests.bench.timing import best_of, print_table, verdict

# Those that Relix solves with.
SETTINGS = "num_workers: 1 linearization_level: 2 cut_level: 0 search_branching: LP_SEARCH catch_sigint_signal: false"
PEER_SECONDS = 60

# In a process of its own. Linux's VmHWM, unlike getrusage, does not count the process that started it.
COVER_SCRIPT = """
import json, pathlib, re, relix
with relix.open() as db:
    for n in range(10):
        db.define(f'source F{n} from generator {{ name: "Range", lo: "1", hi: "5" }};')
    rows = db.relation("COVER 2 (" + " × ".join(f"(ρ G{n}(c{n}) (F{n}))" for n in range(10)) + ")").to_list()
print(json.dumps([rows, int(re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1])]))
"""


def optimize(folder, runs, rows=2000):
    value, *weights = np.random.default_rng(5).integers(1, 100, (4, rows)).tolist()
    columns, limit = {"value": value, **dict(zip("xyz", weights, strict=True))}, 12 * rows
    pq.write_table(pa.table(columns), Path(folder, "items.parquet"))
    query = f"OPTIMIZE MAXIMIZE SUM(value) SUBJECT TO {' AND '.join(f'SUM({c}) <= {limit}' for c in 'xyz')} (Items)"
    with relix.open(base_dir=folder) as db:
        db.define('source Items from parquet("items.parquet");')
        seconds, found = best_of(runs, lambda: db.relation(query).to_arrow())

    def one_solve():
        model, solver = cp_model.CpModel(), cp_model.CpSolver()
        taken = [model.new_bool_var("") for _ in value]
        for each in weights:
            model.add(cp_model.LinearExpr.weighted_sum(taken, each) <= limit)
        model.maximize(cp_model.LinearExpr.weighted_sum(taken, value))
        solver.parameters.merge_text_format(SETTINGS)
        solver.parameters.max_time_in_seconds = PEER_SECONDS
        assert solver.solve(model) in (cp_model.OPTIMAL, cp_model.FEASIBLE)
        return solver.objective_value, solver.best_objective_bound

    theirs, (best, bound) = best_of(1, one_solve)
    assert best <= sum(found["value"].to_pylist()) <= bound
    assert all(sum(found[name].to_pylist()) <= limit for name in "xyz")
    unproven = ", stopped before a proof" if best < bound else ""
    result = f"{seconds:.2f} s, {seconds / theirs:.2f}× one CP-SAT solve ({theirs:.2f} s{unproven})"
    return f"OPTIMIZE, {rows:,} rows, 3 constraints", result, "at most 4×", verdict(seconds <= 4 * theirs)


def assignment(runs, longest, tasks=2000, workers=5):
    """Each task once, and each worker within capacity. The first workers are the cheapest, so their capacities bind."""
    rng = np.random.default_rng(5)
    task, worker = np.divmod(np.arange(tasks * workers), workers)
    hours, cost = rng.integers(1, longest + 1, tasks)[task], rng.integers(1, 100, len(task)) + 2 * worker
    capacity = np.full(len(task), int(1.1 * hours.sum() / workers**2))
    subject = "SUM(1) = 1 FOR EACH task AND SUM(hours) <= capacity FOR EACH worker"
    with relix.open() as db:
        db.table("Bids", pa.table({"task": task, "worker": worker, "hours": hours, "cost": cost, "capacity": capacity}))
        query = f"OPTIMIZE MINIMIZE SUM(cost) SUBJECT TO {subject} (Bids)"
        seconds, found = best_of(runs, lambda: db.relation(query).to_arrow())

    def highs():
        columns = np.arange(len(task))
        once, within = csr_array((np.ones(len(task)), (task, columns))), csr_array((hours, (worker, columns)))
        constraints = [(once, 1, 1), (within, 0, capacity[0])]
        return milp(cost, integrality=1, bounds=(0, 1), constraints=constraints, options={"mip_rel_gap": 0})

    theirs, best = best_of(runs, highs)
    assert found["cost"].to_numpy().sum() == round(best.fun)
    assert found["task"].to_pylist() == list(range(tasks))
    assert np.bincount(found["worker"], found["hours"]).max() <= capacity[0]
    kind = "equal tasks" if longest == 1 else f"tasks of 1 to {longest} hours"
    work = f"OPTIMIZE, {tasks:,} {kind} to {workers} workers"
    result = f"{seconds:.2f} s, {seconds / theirs:.2f}× scipy's HiGHS ({theirs:.2f} s)"
    return work, result, "at most 3×", verdict(seconds <= 3 * theirs)


def cover():
    printed = subprocess.run([sys.executable, "-c", COVER_SCRIPT], check=True, stdout=subprocess.PIPE).stdout
    rows, kilobytes = json.loads(printed)
    assert len({pair for row in rows for pair in itertools.combinations(enumerate(row), 2)}) == 45 * 25
    result, met = f"{kilobytes // 1024} MB, {len(rows)} rows", kilobytes < 500 * 1024 and len(rows) <= 55
    return "COVER 2 of ten factors with five values each", result, "under 500 MB, at most 55 rows", verdict(met)


def main(runs=3):
    with tempfile.TemporaryDirectory() as folder:
        print_table(
            "Solvers",
            ["Work", "Result", "Target", ""],
            [optimize(folder, runs), assignment(runs, 1), assignment(runs, 8), cover()],
        )
