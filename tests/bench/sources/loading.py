"""TPC-H's lineitem from Parquet into Postgres, against psycopg's COPY of a ready CSV.

Run it alone as `python -m tests.bench.sources.loading [SCALE]`. Scale 1 has 6 million rows.
"""

import subprocess
import sys

from tests.bench.timing import print_table, verdict
from tests.bench.tpch.data import Data
from tests.support.databases import ask, execute
from tests.support.servers.postgres import fresh_database, running_postgres

MOST_TIMES, MOST_MEGABYTES = 1.5, 600

TABLE = """DROP TABLE IF EXISTS lineitem; CREATE TABLE lineitem (
    l_orderkey bigint, l_partkey bigint, l_suppkey bigint, l_linenumber int, l_quantity numeric(15, 2),
    l_extendedprice numeric(15, 2), l_discount numeric(15, 2), l_tax numeric(15, 2), l_returnflag text,
    l_linestatus text, l_shipdate date, l_commitdate date, l_receiptdate date, l_shipinstruct text, l_shipmode text,
    l_comment text); CHECKPOINT"""
FINGERPRINT = "SELECT count(*), sum(hashtext(lineitem::text)) FROM lineitem"

# Each runs in a process of its own, so that its memory can be told. Imports are not timed.
PROGRAM = """
import resource, sys, time
import psycopg, relix

url, path = sys.argv[1:]
started = time.perf_counter()
if path.endswith(".parquet"):
    with relix.open() as db:
        db.connection("d", url).read_parquet(path).write_table("d.lineitem", "append")
else:
    with psycopg.connect(url) as connection, open(path, "rb") as file:
        with connection.cursor().copy("COPY lineitem FROM STDIN (FORMAT csv, HEADER)") as copy:
            while block := file.read(1 << 20):
                copy.write(block)
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
print(time.perf_counter() - started, peak / (1e6 if sys.platform == "darwin" else 1e3))
"""


def loaded(url, path):
    """The seconds, the peak megabytes, and what the table then holds."""
    execute(url, TABLE)
    seconds, megabytes = map(float, subprocess.check_output([sys.executable, "-c", PROGRAM, url, path]).split())
    return seconds, megabytes, ask(url, FINGERPRINT)[0]


def main(scale=1):
    data = Data(scale)
    with running_postgres() as server, fresh_database(server) as url:
        peer, _, wanted = loaded(url, data.file("lineitem", "csv"))
        seconds, megabytes, found = loaded(url, data.file("lineitem", "parquet"))
    assert found == wanted, "the two loads gave different rows"
    met = seconds <= MOST_TIMES * peer and megabytes < MOST_MEGABYTES
    print_table(
        "Parquet to Postgres",
        ("Rows", "Relix", "COPY of a CSV", "Ratio", "Peak memory", f"{MOST_TIMES}×, {MOST_MEGABYTES} MB"),
        [
            (
                f"{found[0]:,}",
                f"{seconds:.1f} s",
                f"{peer:.1f} s",
                f"{seconds / peer:.2f}×",
                f"{megabytes:.0f} MB",
                verdict(met),
            )
        ],
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
