"""TPC-DS's 99 queries as SQL: over Parquet beside plain DuckDB, and split over Postgres beside its scanner."""

import re
import sys
from statistics import geometric_mean

import relix
from tests.bench.peers import running_peers
from tests.bench.timing import best_of, print_table, verdict
from tests.bench.tpcds.data import Data
from tests.bench.tpcds.placements import FACTS, declarations, facts_in_postgres
from tests.bench.tpch import POSTGRES_SETTINGS
from tests.sql.reference import difference
from tests.support.servers.postgres import missing_postgres, running_postgres

# Relix's time over the peer's, by the geometric mean.
LOCAL_TARGET, SPLIT_TARGET = 1.5, 1 / 1.5
RUNS = 2


def main(scale=1, names=()):
    """Runs the queries of these `names`, or all."""
    if missing := missing_postgres():
        sys.exit(missing)
    data = Data(scale)
    if unknown := set(names) - set(data.queries):
        sys.exit(f"No query is called {', '.join(sorted(unknown))}. They are q01 to q99.")
    data.queries = {name: data.queries[name] for name in names or data.queries}
    with data.in_duckdb() as duck:

        def plain(sql):
            return best_of(RUNS, lambda: duck.sql(sql).to_arrow_table())[0]

        wrong = _compare(data, f"TPC-DS at scale {scale:g} over Parquet", None, "DuckDB", plain, LOCAL_TARGET)
    files = {table: str(path) for table, path in data.files.items() if table not in FACTS}
    with (
        running_postgres(POSTGRES_SETTINGS) as server,
        facts_in_postgres(data, server) as url,
        running_peers(url, list(FACTS), files) as peers,
    ):
        title = f"\nTPC-DS at scale {scale:g}, with the fact tables in Postgres"
        wrong += _compare(data, title, url, "The scanner", lambda sql: peers.scanner(sql, RUNS)[0], SPLIT_TARGET)
    if wrong:
        sys.exit(f"Wrong answers: {', '.join(wrong)}")


def _fault(sql, rows, duck):
    """DuckDB rounds 23 / 40 to 0.57, as the double is under 0.575. Where it differs, it is asked to round decimals."""
    if difference(sql, rows, duck) is None:
        return None
    duck.execute("CREATE OR REPLACE MACRO round_exactly(x, places := 0) AS round(x::DECIMAL(38, 10), places)")
    return difference(re.sub(r"(?i)\bround\s*\(", "round_exactly(", sql), rows, duck)


def _compare(data, title, url, peer, time_peer, target):
    """Prints a line for each query, and gives the names of those answered wrongly. Relix's time starts at the text."""
    ratios, wrong = [], []

    def lines():
        for name, sql in data.queries.items():
            ours, table = best_of(RUNS, lambda sql=sql: db.from_sql(sql).to_arrow())
            theirs = time_peer(sql)
            fault = _fault(sql, list(zip(*(each.to_pylist() for each in table.columns), strict=True)), duck)
            ratios.append(ours / theirs)
            wrong.extend([name] * bool(fault))
            yield name, f"{ours:.3f}", f"{theirs:.3f}", f"{ratios[-1]:.2f}", fault or "right"

    with relix.open() as db, data.in_duckdb() as duck:
        db.define(declarations(data, url))
        print_table(title, ("Query", "Relix, s", f"{peer}, s", "Ratio", "Answer"), lines())
    mean = geometric_mean(ratios)
    print(f"\nGeometric mean of the ratios: {mean:.2f} (at most {target:.2f}: {verdict(mean <= target)})")
    return wrong
