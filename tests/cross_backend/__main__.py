"""The soak: python -m tests.cross_backend [PLACEMENT…] [--trees N] [--options JSON]

It starts each server that it needs, unless the environment names a running one, as for the tests.
"""

import argparse
import gc
import json
import sys
import tempfile
import time
import warnings
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from relix import RelixWarning
from tests.cross_backend.conformance import movable_cases, run_cases
from tests.cross_backend.homes import BACKENDS, OTHER_VERSIONS, PLACEMENTS, homes_of, servers_of
from tests.cross_backend.trees import BATCH, Tally, forced_techniques, run_trees
from tests.support.servers.mariadb import running_mariadb
from tests.support.servers.mongodb import running_mongodb, running_mongodb_replicas
from tests.support.servers.mysql import running_mysql
from tests.support.servers.postgres import running_postgres, running_postgres_18
from tests.support.servers.spark import running_spark

SERVERS = {
    "postgres": running_postgres,
    "postgres_18": running_postgres_18,
    "mariadb": running_mariadb,
    "mysql": running_mysql,
    "mysql_8_0": partial(running_mysql, "8.0"),
    "mysql_9": partial(running_mysql, "9"),
    "mongodb": running_mongodb,
    "mongodb_replicas": running_mongodb_replicas,
    "spark": running_spark,
}
# These get a tenth of the trees, as does a placement over two backends.
SLOW = {"mongodb", "spark", *OTHER_VERSIONS}


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.cross_backend")
    parser.add_argument("placements", nargs="*", metavar="PLACEMENT", help="a backend, or two as a+b; all by default")
    parser.add_argument("--trees", type=int, help="for each placement; 20,000, or 2,000 with a slow server or two")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--no-cases", action="store_true", help="leave the conformance cases out")
    parser.add_argument("--options", type=json.loads, default={}, help="for relix.open, as a JSON object")
    arguments = parser.parse_args()
    placements = arguments.placements or [*PLACEMENTS, *OTHER_VERSIONS]
    if unknown := {each for placement in placements for each in placement.split("+")} - set(BACKENDS):
        parser.error(f"there is no backend {', '.join(unknown)}")
    # Plans are many small objects, and at Python's default the collector keeps walking them.
    gc.set_threshold(50_000, 20, 20)
    # Random queries are often doubtful ones.
    warnings.simplefilter("ignore", RelixWarning)
    failures = 0
    with tempfile.TemporaryDirectory(prefix="relix-soak-") as name:
        folder = Path(name)
        cases = [] if arguments.no_cases else movable_cases(folder)
        for placement in placements:
            with ExitStack() as stack:
                servers = {name: stack.enter_context(SERVERS[name]()) for name in servers_of(placement)}
                homes = stack.enter_context(homes_of(placement, servers, folder))
                failures += _soak(placement, homes, cases, folder, arguments)
    sys.exit(f"{failures} disagreed" if failures else 0)


def _soak(placement, homes, cases, folder, arguments):
    problems = run_cases(homes, cases, folder, **arguments.options) if cases else []
    _tell(f"{placement}, a failed case", problems)
    is_slow = servers_of(placement) & SLOW or len(homes) > 1 or placement == "generic"
    count = (2_000 if is_slow else 20_000) if arguments.trees is None else arguments.trees
    seeds, tally, started = range(arguments.first, arguments.first + count), Tally(), time.process_time()
    for start in range(0, count, BATCH):
        options = {"techniques": forced_techniques(seeds[start] // BATCH), **arguments.options}
        batch = run_trees(homes, seeds[start : start + BATCH], **options)
        _tell(f"{placement}, a wrong answer", batch.wrong_answers)
        _tell(f"{placement}, a needless error", batch.needless_errors)
        tally.include(batch)
    print(
        f"{placement}: {len(problems)} of {len(cases)} cases failed; of {tally.trees:,} trees, "
        f"{len(tally.wrong_answers)} gave a wrong answer, {len(tally.needless_errors)} gave a needless error, and "
        f"{tally.pushed_whole / max(tally.trees, 1):.0%} were pushed whole; "
        f"they took {time.process_time() - started:.0f} s of this process's CPU",
        flush=True,
    )
    return len(problems) + len(tally.problems)


def _tell(heading, problems):
    for problem in problems:
        print(f"── {heading}: {problem}\n", flush=True)


if __name__ == "__main__":
    main()
