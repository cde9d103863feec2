"""TPC-H over Parquet on Spark, beside the standard SQL on the same Spark.

At another scale, or with executor processes: python -m tests.bench.sources.spark [SCALE [MASTER]]
"""

import multiprocessing
import resource
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache

import relix
from tests.bench.timing import print_table, verdict
from tests.bench.tpch.data import TABLES, Data
from tests.bench.tpch.placements import ALL_IN_PARQUET, placed
from tests.bench.tpch.questions import QUESTIONS
from tests.support.servers.spark import missing_spark, running_spark, spark_client

MOST_TIMES, MOST_MEGABYTES = 1.3, 500
# Both sides first run every question at this scale, so that neither pays for a cold JVM.
WARMING_SCALE = 0.01
SETTINGS = {"spark.driver.memory": "4g", "spark.sql.shuffle.partitions": "8"}


def main(scale=1, master="local[2]"):
    if missing := missing_spark():
        sys.exit(missing)
    with (
        running_spark(master, SETTINGS) as url,
        spark_client(url) as client,
        # A process of its own, so that the peak is Relix's alone.
        ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as process,
    ):
        list(_compared(Data(WARMING_SCALE), url, client, process))
        found = []
        title = f"TPC-H at scale {scale} over Parquet, on Spark {client.version} {master}"
        lines = (found.append(each) or _line(*each) for each in _compared(Data(scale), url, client, process))
        print_table(title, ["Question", "Relix, s", "Standard SQL, s", "Times", "Answer"], lines)
        peak = process.submit(_peak_megabytes).result()
    mean = statistics.geometric_mean(ours / theirs for _, ours, theirs, _ in found)
    print(f"\nGeometric mean: {mean:.2f} times the standard SQL (at most {MOST_TIMES}: {verdict(mean <= MOST_TIMES)})")
    print(f"Peak memory of Relix's process: {peak:.0f} MB (under {MOST_MEGABYTES}: {verdict(peak < MOST_MEGABYTES)})")
    if wrong := [name for name, _, _, fault in found if fault]:
        sys.exit(f"Wrong answers: {', '.join(wrong)}")


def _compared(data, url, client, process):
    """Each question's name, both times, and what is wrong if anything is. The two sides take turns to go first."""
    for table in TABLES:
        client.read.parquet(str(data.file(table, "parquet"))).createOrReplaceTempView(table)
    with placed(data, ALL_IN_PARQUET) as declarations, data.in_duckdb() as duckdb:
        for number, question in enumerate(QUESTIONS):
            theirs = _standard(client, question) if number % 2 else None
            rows, ours, is_pushed = process.submit(_answer, url, declarations, question).result()
            theirs = theirs or _standard(client, question)
            fault = question.difference(rows, duckdb.execute(question.sql).fetchall())
            yield question.name, ours, theirs, fault if is_pushed else "not one PushedScan"


def _standard(client, question):
    started = time.perf_counter()
    client.sql(question.sql).toArrow()
    return time.perf_counter() - started


@cache
def _session(url, declarations):
    return relix.open(spark=url).define(declarations)


def _answer(url, declarations, question):
    db = _session(url, declarations)
    started = time.perf_counter()
    [relation] = db.script(question.script)
    rows = relation.to_list()
    seconds = time.perf_counter() - started
    plan = relation.optimized().plan().plan
    return list(map(tuple, rows)), seconds, plan.op == "PushedScan" and not plan.children


def _peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def _line(name, ours, theirs, fault):
    return name, f"{ours:.2f}", f"{theirs:.2f}", f"{ours / theirs:.2f}", fault or "right"


if __name__ == "__main__":
    main(*sys.argv[1:])
