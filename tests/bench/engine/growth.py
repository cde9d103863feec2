"""Each dimension of a query at its usual size and at ten times that. A missed target is reported, not raised.

Run some alone as `python -m tests.bench.engine.growth [DIMENSION[:PLACE]…]`, such as `steps` or `steps:Postgres`.
"""

import json
import re
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing, contextmanager
from functools import cache
from pathlib import Path

import relix
from tests.bench.engine.dimensions import DIMENSIONS, Place
from tests.bench.timing import print_table, verdict

MOST_TIME, MOST_MEMORY = 15, 3
_LONGEST_SECONDS = 60


def _measure(name, place, url):
    """Runs in a process of its own, so that its memory can be told. The first, small run loads the code."""
    dimension = DIMENSIONS[name]
    for size in (max(2, dimension.usual // 10), dimension.usual, 10 * dimension.usual):
        with tempfile.TemporaryDirectory() as folder, relix.open(timeout=_LONGEST_SECONDS) as db:
            home = Place(db, place, url, Path(folder))
            work = dimension.prepare(home, size)
            started, cpu = time.perf_counter(), time.process_time()
            sent = work()
            seconds, cpu = time.perf_counter() - started, time.process_time() - cpu
            found = {"seconds": seconds, "cpu": cpu, "peak": _peak(), "planner": _planner(home, sent)}
        print(json.dumps(found))


def _peak():
    """In megabytes. On Linux `getrusage` would count the parent's too."""
    if sys.platform == "linux":
        return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1e3
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def _planner(home, queries):
    """The seconds that a server takes to plan the queries that were sent."""
    if not queries or home.name not in ("Postgres", "MariaDB", "SQLite"):
        return None
    with closing(home.connect()) as connection, closing(connection.cursor()) as cursor:
        started = time.perf_counter()
        for query in queries:
            cursor.execute(f"EXPLAIN {'QUERY PLAN' * (home.name == 'SQLite')} {query}")
            cursor.fetchall()
        return time.perf_counter() - started


@contextmanager
def _databases():
    """A function from a place to the URL of an empty database there. A server starts when it is first needed."""
    from tests.support.servers.mariadb import fresh_mariadb_database, running_mariadb
    from tests.support.servers.postgres import fresh_database, running_postgres

    servers = {"Postgres": (running_postgres, fresh_database), "MariaDB": (running_mariadb, fresh_mariadb_database)}
    with ExitStack() as stack:
        server = cache(lambda place: stack.enter_context(servers[place][0]()))
        yield lambda place: stack.enter_context(servers[place][1](server(place))) if place in servers else ""


def _row(name, place, url):
    program = f"from {__spec__.name} import _measure; import sys; _measure(*sys.argv[1:])"
    done = subprocess.run(
        [sys.executable, "-c", program, name, place, url], capture_output=True, text=True, check=False
    )
    if done.returncode:
        raise RuntimeError(f"{name} in {place} failed:\n{done.stderr[-1000:]}")
    _, usual, large = map(json.loads, done.stdout.splitlines())
    times, cpu, memory = (large[each] / usual[each] for each in ("seconds", "cpu", "peak"))
    return (
        f"{DIMENSIONS[name].title}, {DIMENSIONS[name].usual:,}",
        place,
        f"{usual['seconds']:.2f} → {large['seconds']:.2f} s",
        f"{times:.1f}×",
        f"{cpu:.1f}× to {large['cpu']:.2f} s",
        f"{memory:.1f}× to {large['peak']:.0f} MB",
        f"{1000 * usual['planner']:.0f} → {1000 * large['planner']:.0f} ms" if large["planner"] else "",
        verdict(times <= MOST_TIME and memory <= MOST_MEMORY),
    )


def _cases(chosen):
    for name, _, place in (each.partition(":") for each in chosen or DIMENSIONS):
        if name not in DIMENSIONS:
            raise SystemExit(f"no dimension is called {name}; they are {', '.join(DIMENSIONS)}")
        yield from ((name, each) for each in ([place] if place else DIMENSIONS[name].places))


def main(*chosen):
    header = "Dimension, usual size", "Place", "Time", "Growth", "Our CPU", "Peak memory", "Server's planner"
    with _databases() as database:
        rows = (_row(name, place, database(place)) for name, place in _cases(chosen))
        print_table("At ten times the usual size", (*header, f"{MOST_TIME}×, {MOST_MEMORY}×"), rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
