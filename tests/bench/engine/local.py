"""TPC-H at scale 1 over files, beside the standard SQL in plain DuckDB."""

import math

import duckdb

import relix
from tests.bench.sources.federation import rows_of
from tests.bench.timing import best_of, print_table, verdict
from tests.bench.tpch.data import Data
from tests.bench.tpch.placements import ALL_IN_PARQUET, placed
from tests.bench.tpch.questions import QUESTIONS

MOST_ON_AVERAGE, MOST_FOR_ONE, MOST_OVER_CSV = 1.1, 1.5, 1.4


def ratios(declarations, peer, questions, runs):
    with relix.open() as db:
        db.define(declarations)
        for question in questions:
            ours, found = best_of(runs, lambda q=question: db.script(q.script)[-1].to_arrow())
            theirs, expected = best_of(runs, lambda q=question: peer.sql(q.sql).to_arrow_table())
            assert not question.difference(rows_of(found), rows_of(expected)), question.name
            yield question.name, ours, theirs


def line(name, ours, theirs, most):
    return name, f"{ours:.3f}", f"{theirs:.3f}", f"{ours / theirs:.2f}×", f"{most}×: {verdict(ours / theirs <= most)}"


def parquet_lines(data, runs, questions=QUESTIONS):
    found = []
    with placed(data, ALL_IN_PARQUET) as declarations, data.in_duckdb() as peer:
        for name, ours, theirs in ratios(declarations, peer, questions, runs):
            found.append(ours / theirs)
            yield line(name, ours, theirs, MOST_FOR_ONE)
    mean = math.prod(found) ** (1 / len(found))
    yield "geometric mean", "", "", f"{mean:.2f}×", f"{MOST_ON_AVERAGE}×: {verdict(mean <= MOST_ON_AVERAGE)}"


def csv_lines(data, runs):
    with placed(data, {"lineitem": "csv"}) as declarations, duckdb.connect() as peer:
        described = peer.sql(f"DESCRIBE FROM '{data.file('lineitem', 'parquet')}'").fetchall()
        columns = {name: type_ for name, type_, *_ in described}
        path = data.file("lineitem", "csv")
        peer.execute(
            f"CREATE VIEW lineitem AS FROM read_csv('{path}', header=true, auto_detect=false, columns={columns})"
        )
        for measured in ratios(declarations, peer, [QUESTIONS[0], QUESTIONS[5]], runs):
            yield line(*measured, MOST_OVER_CSV)


def main(scale=1, runs=3):
    data, header = Data(scale), ("Question", "Relix, s", "DuckDB, s", "Ratio", "Target")
    print_table("TPC-H over Parquet", header, parquet_lines(data, runs))
    print()
    print_table("TPC-H over CSV, which DuckDB reads with typed columns", header, csv_lines(data, runs))
