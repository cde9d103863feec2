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


def cover():
    printed = subprocess.run([sys.executable, "-c", COVER_SCRIPT], check=True, stdout=subprocess.PIPE).stdout
    rows, kilobytes = json.loads(printed)
    assert len({pair for row in rows for pair in itertools.combinations(enumerate(row), 2)}) == 45 * 25
    result, met = f"{kilobytes // 1024} MB, {len(rows)} rows", kilobytes < 500 * 1024 and len(rows) <= 55
    return "COVER 2 of ten factors with five values each", result, "under 500 MB, at most 55 rows", verdict(met)


def main(runs=3):
    with tempfile.TemporaryDirectory() as folder:
        print_table("Solvers", ["Work", "Result", "Target", ""], [optimize(folder, runs), cover()])
