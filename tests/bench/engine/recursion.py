"""FIX beside DuckDB's recursive CTE, and PageRank by ITERATE beside a loop of DuckDB statements."""

import tempfile

import duckdb

import relix
from tests.bench.timing import best_of, print_table, verdict

MOST_OF_PEER = 1.5
ROUNDS = 20

# hash() stands in for chance, so each run has the same graph.
EDGES = """
    SELECT CAST(hash(2 * i) % {nodes} AS BIGINT) AS a, CAST(hash(2 * i + 1) % {nodes} AS BIGINT) AS b
    FROM range({edges}) t(i)"""

REACH = "FIX R (E, π R.a, E.b (R ⨝ R.b = E.a E))"
PAGE_RANK = f"""
    ITERATE R (
        π a, 1 → rank (γ a, COUNT(*) → degree (E)),
        π b, Round(0.15 + 0.85 * inflow, 10)
            (γ b, SUM(share) → inflow (π a, rank / degree → share (R ⋈ γ a, COUNT(*) → degree (E)) ⋈ E))
    ) ROUNDS {ROUNDS}"""


def recursive_cte(peer):
    return peer.sql("""
        WITH RECURSIVE edges AS MATERIALIZED (FROM E),
            R AS (FROM edges UNION SELECT R.a, edges.b FROM R JOIN edges ON R.b = edges.a)
        FROM R""").to_arrow_table()


def loop_of_statements(peer):
    """Exact to 10 places, halves rounded up: DuckDB's own `/` would give a double."""
    peer.execute("""
        CREATE OR REPLACE TEMP TABLE edges AS FROM E;
        CREATE OR REPLACE TEMP TABLE degrees AS SELECT a, count(*) AS degree FROM edges GROUP BY a;
        CREATE OR REPLACE TEMP TABLE R AS SELECT a, CAST(1 AS DECIMAL(18, 10)) AS rank FROM degrees""")
    for _ in range(ROUNDS):
        peer.execute("""
            CREATE OR REPLACE TEMP TABLE R AS
            WITH shares AS (
                SELECT a, (2 * CAST(rank * 10000000000 AS BIGINT) + degree) // (2 * degree) AS units
                FROM R JOIN degrees USING (a))
            SELECT b AS a, CAST(round(0.15 + 0.85 * (sum(units) * 0.0000000001), 10) AS DECIMAL(18, 10)) AS rank
            FROM shares JOIN edges USING (a) GROUP BY b""")
    return peer.sql("FROM R").to_arrow_table()


WORK = {
    "Reachability by FIX": (REACH, recursive_cte, 3_000, 6_000),
    f"PageRank by ITERATE, {ROUNDS} rounds": (PAGE_RANK, loop_of_statements, 100_000, 1_000_000),
}


def measure(text, by_hand, nodes, edges, runs=3):
    """Seconds for Relix and for the peer, from query text over Parquet to an Arrow table."""
    with tempfile.TemporaryDirectory() as folder, duckdb.connect() as peer, relix.open(base_dir=folder) as db:
        peer.execute(f"COPY ({EDGES.format(nodes=nodes, edges=edges)}) TO '{folder}/e.parquet'")
        peer.execute(f"CREATE VIEW E AS FROM '{folder}/e.parquet'")
        db.define('source E from parquet("e.parquet");')
        ours, found = best_of(runs, lambda: db.relation(text).to_arrow())
        theirs, expected = best_of(runs, lambda: by_hand(peer))
        assert len(found) == len(expected) > 0
        assert not peer.from_arrow(expected).except_(peer.from_arrow(found)).limit(1).fetchall()
        return ours, theirs


def main():
    def lines():
        for name, (text, by_hand, nodes, edges) in WORK.items():
            ours, theirs = measure(text, by_hand, nodes, edges)
            met = verdict(ours / theirs <= MOST_OF_PEER)
            yield name, f"{edges:,}", f"{ours:.2f}", f"{theirs:.2f}", f"{ours / theirs:.2f}×", met

    header = ("Work", "Edges", "Relix, s", "DuckDB, s", f"Ratio (≤ {MOST_OF_PEER}×)", "Target")
    print_table("Recursion", header, lines())
