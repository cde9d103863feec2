"""TPC-H at scale 1 across Postgres, CSV and MongoDB, beside the standard SQL in DuckDB."""

import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

import relix
from tests.bench.tpch.data import Data
from tests.bench.tpch.placements import FEDERATED, placed
from tests.bench.tpch.questions import QUESTIONS
from tests.support.servers.mongodb import missing_mongodb, running_mongodb
from tests.support.servers.postgres import missing_postgres, running_postgres

MEMORY_LIMIT = 4 * 10**9
POSTGRES_SETTINGS = {"shared_buffers": "2GB", "work_mem": "64MB", "maintenance_work_mem": "512MB"}


class Answer(NamedTuple):
    rows: list
    seconds: float
    crossed: int


def main(scale=1):
    if missing := missing_postgres() or missing_mongodb():
        sys.exit(missing)
    data = Data(scale)
    print(f"TPC-H at scale {scale}: orders, lineitem, partsupp in Postgres; customer, part in CSV; the rest in MongoDB")
    with (
        running_postgres(POSTGRES_SETTINGS) as postgres,
        running_mongodb() as mongodb,
        placed(data, FEDERATED, postgres=postgres, mongodb=mongodb) as declarations,
        # A process of its own, so that the peak is Relix's alone.
        ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as process,
    ):
        answers, peak = process.submit(_answer_all, declarations).result()
    wrong = _report(data, answers)
    print(f"Peak memory of the process that ran Relix: {peak / 10**6:,.0f} MB (limit {MEMORY_LIMIT / 10**6:,.0f} MB)")
    if wrong or peak >= MEMORY_LIMIT:
        sys.exit(f"Wrong answers: {', '.join(wrong)}" if wrong else "Too much memory")


def _answer_all(declarations):
    with relix.open() as db:
        db.define(declarations)
        answers = [_answer(db, question) for question in QUESTIONS]
    unit = 1 if sys.platform == "darwin" else 1024
    return answers, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


def _answer(db, question):
    start = time.perf_counter()
    [relation] = db.script(question.script)
    result = relation.run()
    seconds = time.perf_counter() - start
    crossed = sum(event.rows for event in result.events if event.code == "SCAN")
    return Answer([tuple(row) for row in result.rows], seconds, crossed)


def _report(data, answers):
    """Prints a line for each question, and gives the names of those answered wrongly."""
    print("| Question | Relix, s | DuckDB on Parquet, s | Rows that crossed | Answer |\n|---|--:|--:|--:|---|")
    wrong, peer_total = [], 0
    with data.in_duckdb() as duckdb:
        for question, answer in zip(QUESTIONS, answers, strict=True):
            start = time.perf_counter()
            expected = duckdb.execute(question.sql).fetchall()
            peer = time.perf_counter() - start
            peer_total += peer
            if difference := question.difference(answer.rows, expected):
                wrong.append(question.name)
            verdict = difference or "right"
            print(f"| {question.name} | {answer.seconds:.2f} | {peer:.2f} | {answer.crossed:,} | {verdict} |")
    seconds, crossed = sum(each.seconds for each in answers), sum(each.crossed for each in answers)
    print(f"| all | {seconds:.2f} | {peer_total:.2f} | {crossed:,} | {len(answers) - len(wrong)} right |")
    return wrong
