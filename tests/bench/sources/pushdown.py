"""TPC-H with all eight tables in Postgres, beside the standard SQL sent to the same server."""

import sys
from statistics import geometric_mean

import psycopg

import relix
from tests.bench.timing import best_of, print_table, verdict
from tests.bench.tpch import POSTGRES_SETTINGS
from tests.bench.tpch.data import Data
from tests.bench.tpch.placements import all_in_postgres
from tests.bench.tpch.questions import QUESTIONS
from tests.support.servers.postgres import missing_postgres, running_postgres

TARGET = 1.3
RUNS = 3


def main(scale=1):
    if missing := missing_postgres():
        sys.exit(missing)
    data, ratios = Data(scale), []
    with (
        running_postgres(POSTGRES_SETTINGS) as server,
        all_in_postgres(data, server) as (url, declarations),
        psycopg.connect(url, autocommit=True) as peer,
        relix.open() as db,
        data.in_duckdb() as oracle,
    ):
        db.define(declarations)

        def line(question):
            ours, result = best_of(RUNS, lambda: db.script(question.script)[0].run())
            theirs, _ = best_of(RUNS, lambda: peer.execute(question.postgres_sql, prepare=False).fetchall())
            if difference := question.difference(result.rows, oracle.execute(question.sql).fetchall()):
                sys.exit(f"{question.name} is wrong: {difference}")
            if (sent := sum(event.code == "PUSHDOWN" for event in result.events)) != 1:
                sys.exit(f"{question.name} took {sent} queries")
            ratios.append(ours / theirs)
            return question.name, f"{ours:.3f}", f"{theirs:.3f}", f"{ratios[-1]:.2f}"

        header = ("Question", "Relix, s", "Standard SQL, s", "Ratio")
        print_table(f"TPC-H at scale {scale}, all in Postgres, best of {RUNS}", header, map(line, QUESTIONS))
    mean = geometric_mean(ratios)
    print(f"\nGeometric mean {mean:.2f}× (target {TARGET}×): {verdict(mean <= TARGET)}")
