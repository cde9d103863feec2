"""Counting provenance of a join, beside the same join with GROUP BY ALL in DuckDB."""

import tempfile

import duckdb

import relix
from tests.bench.timing import best_of, print_table, verdict

ROWS = 1_000_000
MOST_OF_PEER = 1.5

# Each order meets one customer. hash() stands in for chance, so each run has the same data.
TABLES = {
    "orders": """
        SELECT i AS id, CAST(hash(i) % ({rows} // 10) AS BIGINT) AS customer, CAST(hash(i + 1) % 1000 AS BIGINT) AS item
        FROM range({rows}) t(i)""",
    "customers": "SELECT i AS customer, 'region ' || i % 50 AS region FROM range({rows} // 10) t(i)",
}
WORK = {
    "the whole join": ("orders ⋈ customers", "id, customer, item, region"),
    "two of its columns": ("π item, region (orders ⋈ customers)", "item, region"),
}


def measure(rows, runs=5):
    """Seconds for Relix and for the peer, from query text over Parquet to a result that is held in Arrow.

    Neither is sorted: Relix puts the rows in order when it makes Python objects of them.
    """
    with tempfile.TemporaryDirectory() as folder, duckdb.connect() as peer, relix.open(base_dir=folder) as db:
        for name, query in TABLES.items():
            peer.execute(f"COPY ({query.format(rows=rows)}) TO '{folder}/{name}.parquet'")
            peer.execute(f"CREATE VIEW {name} AS FROM '{folder}/{name}.parquet'")
            db.define(f'source {name} from parquet("{name}.parquet");')
        for name, (text, columns) in WORK.items():
            query = f"SELECT {columns}, count(*) FROM orders JOIN customers USING (customer) GROUP BY ALL"
            ours, found = best_of(runs, lambda text=text: db.relation(text).provenance("counting"))
            theirs, _ = best_of(runs, lambda query=query: peer.sql(query).to_arrow_table())
            assert dict(found) == {row[:-1]: row[-1] for row in peer.sql(query).fetchall()}
            yield name, ours, theirs


def main():
    lines = (
        (name, f"{ours:.2f}", f"{theirs:.2f}", f"{ours / theirs:.2f}×", verdict(ours / theirs <= MOST_OF_PEER))
        for name, ours, theirs in measure(ROWS)
    )
    header = ("Counting", "Relix, s", "SQL, s", f"Ratio (≤ {MOST_OF_PEER}×)", "Target")
    print_table(f"Provenance of a join of {ROWS:,} rows", header, lines)
