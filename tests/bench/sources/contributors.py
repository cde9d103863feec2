"""The contributors of one row of TPC-H's Q3, Q5 and Q10 in Postgres, beside the query itself."""

import sys

import relix
from tests.bench.timing import best_of, print_table, verdict
from tests.bench.tpch import POSTGRES_SETTINGS
from tests.bench.tpch.data import Data
from tests.bench.tpch.placements import all_in_postgres
from tests.bench.tpch.questions import QUESTIONS
from tests.support.servers.postgres import missing_postgres, running_postgres

TARGET = 2
# Each question's number, and the column that names one of its rows.
KEYS = {3: "l_orderkey", 5: "n_name", 10: "c_custkey"}


def measure(db, number, runs=3):
    """Seconds for the query, and for asking for its first row's contributors and fetching those of every source."""
    query, key = db.script(QUESTIONS[number - 1].script)[0], KEYS[number]
    own, rows = best_of(runs, query.to_list)
    where = relix.col(key) == rows[0][key]
    ours, found = best_of(runs, lambda: {name: each.to_list() for name, each in query.contributors(where).items()})
    revenue = sum(row["l_extendedprice"] * (1 - row["l_discount"]) for row in found["pg.lineitem"])
    assert revenue == rows[0]["revenue"], f"Q{number}'s contributors do not add up"
    return own, ours


def main(scale=1):
    if missing := missing_postgres():
        sys.exit(missing)
    with (
        running_postgres(POSTGRES_SETTINGS) as server,
        all_in_postgres(Data(scale), server) as (_, declarations),
        relix.open() as db,
    ):
        db.define(declarations)

        def line(number):
            own, ours = measure(db, number)
            return f"Q{number}", f"{own:.3f}", f"{ours:.3f}", f"{ours / own:.2f}×", verdict(ours / own <= TARGET)

        header = ("Question", "Query, s", "All contributors, s", f"Ratio (≤ {TARGET}×)", "Target")
        print_table(f"The contributors of one row, TPC-H at scale {scale} in Postgres", header, map(line, KEYS))
