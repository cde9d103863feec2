"""Correlated subqueries over a million rows, beside the joins that they stand for. Both are run by Relix."""

import tempfile

import duckdb

import relix
from tests.bench.engine.operators import assert_same_rows
from tests.bench.timing import best_of, print_table, verdict

ROWS, MOST = 1_000_000, 2

TABLES = {
    "customers": "SELECT i AS id, 'c' || i AS name, CAST(hash(i) % 1000 AS BIGINT) AS budget FROM range({rows}) t(i)",
    "orders": """
        SELECT i AS number, CAST(hash(i + 1) % {rows} AS BIGINT) AS buyer, CAST(hash(i + 2) % 1000 AS BIGINT) AS amount
        FROM range({rows}) t(i)""",
}
OWN = "σ buyer = customers.id (orders)"

# A file has an order, which σ and π keep and a join does not. So the join that they stand for ends with a τ.
WORK = {
    "EXISTS": (f"σ EXISTS ({OWN}) (customers)", "τ id (customers ⋉ buyer = id orders)"),
    "NOT EXISTS": (
        "σ NOT EXISTS (σ buyer = customers.id ∧ amount > customers.budget (orders)) (customers)",
        "τ id (customers ▷ buyer = id ∧ amount > budget orders)",
    ),
    "IN": (
        f"γ COUNT(*) → n (σ budget IN (π amount ({OWN})) (customers))",
        "γ COUNT(*) → n (customers ⋉ buyer = id ∧ amount = budget orders)",
    ),
    "NOT IN": (
        f"σ budget NOT IN (π amount ({OWN})) (customers)",
        "τ id (customers ▷ buyer = id ∧ (amount = budget ∨ amount = ⊥ ∨ budget = ⊥) orders)",
    ),
    "COUNT in π": (
        f"π id, (γ COUNT(*) ({OWN})) → n (customers)",
        "τ id (π id, Coalesce(n, 0) → n (customers ⟕ buyer = id γ buyer, COUNT(*) → n (orders)))",
    ),
    "SUM in σ, counted": (
        f"γ COUNT(*) → n (σ budget < (γ SUM(amount) ({OWN})) (customers))",
        "γ COUNT(*) → n (σ budget < spent (customers ⨝ buyer = id γ buyer, SUM(amount) → spent (orders)))",
    ),
    "one value": (
        "π number, (π name (σ id = orders.buyer (customers))) → name (orders)",
        "τ number (π number, name (orders ⟕ id = buyer customers))",
    ),
}


def measure(rows, runs=5):
    """Seconds for each subquery and for its join, from query text over Parquet to an Arrow table."""
    with tempfile.TemporaryDirectory() as folder, duckdb.connect() as judge, relix.open(base_dir=folder) as db:
        for name, query in TABLES.items():
            judge.execute(f"COPY ({query.format(rows=rows)}) TO '{folder}/{name}.parquet'")
            db.define(f'source {name} from parquet("{name}.parquet");')
        for name, queries in WORK.items():
            (ours, found), (theirs, expected) = (best_of(runs, db.relation(each).to_arrow) for each in queries)
            assert_same_rows(judge, found, expected)
            yield name, ours, theirs


def main():
    lines = (
        (name, f"{ours:.2f}", f"{theirs:.2f}", f"{ours / theirs:.2f}×", verdict(ours <= MOST * theirs))
        for name, ours, theirs in measure(ROWS)
    )
    header = "Subquery", "Subquery, s", "Join, s", f"Ratio (≤ {MOST}×)", "Target"
    print_table(f"Correlated subqueries over {ROWS:,} rows", header, lines)
