"""How long work goes on after a cancel: here, and for a server until it reports itself idle."""

import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import relix
from tests.bench.timing import print_table, verdict
from tests.reliability.long_work import LONG_PHASES, LONG_WORK
from tests.reliability.servers import MariaDB, MongoDB, Postgres, eventually
from tests.support.servers.mariadb import fresh_mariadb_database, running_mariadb
from tests.support.servers.mongodb import fresh_mongo_database, running_mongodb
from tests.support.servers.postgres import fresh_database, running_postgres

MOST_SECONDS = 2


def _stopped(name, work, wait_for_start, is_idle=lambda: True):
    with tempfile.TemporaryDirectory() as folder, relix.open() as db, ThreadPoolExecutor(1) as pool:
        running = pool.submit(next, work(db, Path(folder)).stream())
        wait_for_start()
        started = time.perf_counter()
        db.cancel()
        assert "cancelled" in str(running.exception())
        eventually(is_idle)
        seconds = time.perf_counter() - started
    return name, f"{seconds:.2f} s", verdict(seconds <= MOST_SECONDS)


def _stopped_in(phase):
    with tempfile.TemporaryDirectory() as folder, relix.open() as db, ThreadPoolExecutor(1) as pool:
        running = pool.submit(phase(db, Path(folder), 20_000))
        time.sleep(0.7)
        started = time.perf_counter()
        db.cancel()
        assert "cancelled" in str(running.exception())
        seconds = time.perf_counter() - started
    return phase.__name__.replace("_", " "), f"{seconds:.2f} s", verdict(seconds <= MOST_SECONDS)


def planning_in_duckdb(db, folder, size):
    """It takes DuckDB several seconds, in which it hears no interrupt."""
    db.table("T", [{"k": 1, "v": 2}])
    counts = ", ".join(f"count(DISTINCT v + {n}) AS c{n}" for n in range(200))
    return db.from_sql(f"SELECT k, {counts} FROM T GROUP BY k").to_list


def _on(server):
    def work(db, folder):
        return db.connection("d", server.url).relation("d.slow")

    return _stopped(f"on {type(server).__name__}", work, partial(eventually, server.is_slow), server.is_idle)


def _rows():
    yield from map(_stopped_in, LONG_PHASES)
    for work in LONG_WORK:
        yield _stopped(work.__name__.replace("_", " "), work, partial(time.sleep, 3))
    with running_postgres() as server, fresh_database(server) as url:
        yield _on(Postgres(url))
    with running_mariadb() as server, fresh_mariadb_database(server) as url:
        yield _on(MariaDB(url))
    with running_mongodb() as uri, fresh_mongo_database(uri) as database:
        yield _on(MongoDB(uri, database))
    yield _stopped_in(planning_in_duckdb)  # last, as DuckDB goes on in the background


def main():
    print_table("Stopping", ("Work", "After cancel()", f"{MOST_SECONDS} s"), _rows())
