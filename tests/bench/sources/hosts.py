"""A long-lived host: 50,000 queries from four threads must leave one session's use of resources level.

Run fewer as `python -m tests.bench.sources.hosts 2000`. It reads /proc, so it needs Linux.
"""

import gc
import os
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

import relix
from relix import col
from tests.bench.timing import print_table
from tests.reliability.servers import Postgres
from tests.support.databases import execute
from tests.support.servers.postgres import fresh_database, running_postgres

QUERIES, SAMPLES, THREADS = 50_000, 10, 4
# Caches fill, and pools and allocators grow, until then.
WARM_SAMPLES = 3


class Usage(NamedTuple):
    megabytes: int
    objects: int
    descriptors: int
    threads: int
    connections: int
    files: int


# What a later sample may have over the most that the warm-up had. The pools have 4 idle connections each.
SLACK = Usage(megabytes=25, objects=10_000, descriptors=4, threads=2, connections=4, files=0)
SOURCES = ("pg.small", "lite.small", "Csv", "Parquet", "Memory")


def _filtered(db, k):
    assert db.relation(f"π n + {k} → m (σ n = {k % 10 + 1} ({SOURCES[k % 5]}))").scalar() == k % 10 + 1 + k


def _with_parameter(db, k):
    assert db.relation(f"σ n ≤ $most ({SOURCES[k % 5]})", most=k).count() == min(k, 10)


def _built(db, k):
    assert db.relation(SOURCES[k % 5]).select(col("n") == -k).to_arrow().num_rows == 0


def _from_sql(db, k):
    assert db.from_sql(f"SELECT max(n) + $k AS m{k} FROM {SOURCES[k % 5]}", k=k).scalar() == 10 + k


def _joined(db, k):
    assert db.relation(f"σ n < {k + 11} (pg.small ⋈ {SOURCES[k % 4 + 1]})").count() == 10


def _raw_sql(db, k):
    assert db.sql(("pg", "lite")[k % 2], "SELECT n FROM small WHERE n > $k", k=-k).count() == 10


def _declared_anew(db, k):
    match k % 6:
        case 0:
            found = db.table("T", pa.table({"n": pa.repeat(k, 1_000_000)})).limit(1)
        case 1:
            found = db.materialize("T", db.relation(f"π {k} → n (λ 1 (Memory))"))
        case 2:
            found = db.source("T", {"n": "NUMBER"}, lambda: [(k,)])
        case 3:
            found = db.function("F", lambda n: k, ["NUMBER"], "NUMBER").relation("π F(n) (λ 1 (Memory))")
        case 4:
            found = db.define(f"V := {{ π {k} → n (λ 1 (Memory)) }};").relation("V")
        case _:
            found = db.read_csv("small.csv", name="T", nulls=[f"none{k}"]).limit(1).project(f"{k} → n")
    assert found.scalar() == k


def _failing(db, k):
    query = (f"π {k} / (n - 3) ({SOURCES[k % 5]})", f"σ n > ({k}", f"π missing{k} (Memory)")[k % 3]
    try:
        db.relation(query).to_list()
    except relix.RelixError:
        return
    raise AssertionError(f"{query} did not fail")


def _abandoned(db, k):
    next(db.relation(f"π n + {k} → m ({('pg.large', *SOURCES)[k % 6]})").stream())


def _writing(db, k):
    rows = db.relation(f"π n + {k} → n (Memory)")
    if k % 4 < 2:
        assert rows.write_table(("pg.written", "lite.written")[k % 2], "replace") == 10
    else:
        assert (rows.write_csv("out.csv") if k % 2 else rows.write_parquet("out.parquet")) == 10


# A prime number of them, so that each meets every source.
MIX = (
    *[_filtered] * 16,
    *[_with_parameter] * 3,
    *[_failing] * 3,
    *[_declared_anew] * 2,
    *(_built, _from_sql, _joined, _raw_sql, _abandoned, _writing, _built),
)


def _usage(server, temporary):
    gc.collect()
    resident = int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    descriptors, threads = (len(os.listdir(f"/proc/self/{each}")) for each in ("fd", "task"))
    files = len(list(temporary.rglob("*")))
    return Usage(resident >> 20, len(gc.get_objects()), descriptors, threads, server.connections(), files)


def _count_by_type():
    return Counter(type(each).__qualname__ for each in gc.get_objects())


def _samples(queries, folder, server):
    (temporary := folder / "tmp").mkdir()
    execute(server.url, "CREATE TABLE written (n bigint)")
    execute(lite := f"sqlite:///{folder}/a.db", "CREATE TABLE written (n INTEGER)")
    tempfile.tempdir = str(temporary)
    with relix.open(base_dir=folder, timeout=600) as db:
        memory = db.connection("pg", server.url).connection("lite", lite).table("Memory", {"n": list(range(1, 11))})
        memory.write_table("lite.small"), memory.write_csv("small.csv"), memory.write_parquet("small.parquet")
        db.read_csv("small.csv", name="Csv", schema={"n": "NUMBER"}), db.read_parquet("small.parquet", name="Parquet")
        step, one_at_a_time = queries // SAMPLES, threading.Lock()

        def work(first, end):
            for k in range(first, end, THREADS):
                query = MIX[k % len(MIX)]
                with one_at_a_time if query in (_declared_anew, _writing) else nullcontext():  # they share names
                    query(db, k)

        with ThreadPoolExecutor(THREADS) as pool:
            for done in range(step, queries + 1, step):
                list(pool.map(work, range(done - step + 1, done - step + 1 + THREADS), [done + 1] * THREADS))
                yield done, _usage(server, temporary)


def main(queries=QUERIES):
    rows, usages = [], []
    with running_postgres() as postgres, fresh_database(postgres) as url, tempfile.TemporaryDirectory() as folder:
        try:
            for done, usage in _samples(int(queries), Path(folder), Postgres(url)):
                usages.append(usage)
                rows.append((f"{done:,}", *(f"{each:,}" for each in usage), f"{time.process_time():.0f} s"))
                print(*rows[-1], sep="\t", file=sys.stderr)
                if len(usages) == WARM_SAMPLES:
                    warm = _count_by_type()
                if len(usages) == SAMPLES:
                    grown = (_count_by_type() - warm).most_common(10)
        finally:
            tempfile.tempdir = None
    print_table("One session's use of resources", ("Queries", *map(str.title, Usage._fields), "CPU"), rows)
    for name, slack, values in zip(Usage._fields, SLACK, zip(*usages, strict=True), strict=True):
        assert max(values[WARM_SAMPLES:]) <= max(values[:WARM_SAMPLES]) + slack, f"{name} grew; new objects: {grown}"


if __name__ == "__main__":
    main(*sys.argv[1:])
