"""The soak: python -m tests.moved [PLACEMENT…] [--trees N] [--options JSON]"""

import argparse
import json
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from tests.moved.conformance import movable_cases, run_cases
from tests.moved.homes import PLACEMENTS, homes_of, servers_of
from tests.moved.trees import BATCH, Tally, run_trees
from tests.servers.mariadb import running_mariadb
from tests.servers.mongodb import running_mongodb
from tests.servers.postgres import running_postgres
from tests.servers.spark import running_spark

SERVERS = {"postgres": running_postgres, "mariadb": running_mariadb, "mongodb": running_mongodb, "spark": running_spark}


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.moved")
    parser.add_argument("placements", nargs="*", metavar="PLACEMENT", help="a backend, or two as a+b; all by default")
    parser.add_argument("--trees", type=int, help="for each placement; 20,000, or 2,000 with MongoDB or Spark")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--no-cases", action="store_true", help="leave the conformance cases out")
    parser.add_argument("--options", type=json.loads, default={}, help="for relix.open, as a JSON object")
    arguments = parser.parse_args()
    placements = arguments.placements or PLACEMENTS
    if unknown := {each for placement in placements for each in placement.split("+")} - set(PLACEMENTS):
        parser.error(f"there is no backend {', '.join(unknown)}")
    failures = 0
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="relix-soak-")))
        servers = {name: stack.enter_context(SERVERS[name]()) for name in set().union(*map(servers_of, placements))}
        cases = [] if arguments.no_cases else movable_cases(folder)
        for placement in placements:
            with homes_of(placement, servers, folder) as homes:
                failures += _soak(placement, homes, cases, folder, arguments)
    sys.exit(f"{failures} disagreed" if failures else 0)


def _soak(placement, homes, cases, folder, arguments):
    problems = run_cases(homes, cases, folder, **arguments.options)
    _tell(placement, problems)
    is_slow = "mongodb" in placement or "spark" in placement
    count = (2_000 if is_slow else 20_000) if arguments.trees is None else arguments.trees
    seeds, tally, started = range(arguments.first, arguments.first + count), Tally(), time.process_time()
    for start in range(0, count, BATCH):
        told = len(tally.problems)
        _tell(placement, run_trees(homes, seeds[start : start + BATCH], tally, **arguments.options).problems[told:])
    trees = max(tally.trees, 1)
    print(
        f"{placement}: {len(problems)} of {len(cases)} cases and {len(tally.problems)} of {tally.trees:,} trees "
        f"disagreed; {tally.pushed_whole / trees:.0%} of the trees were pushed whole; "
        f"{(time.process_time() - started) * 1000 / trees:.0f} s of this process's CPU for 1,000",
        flush=True,
    )
    return len(problems) + len(tally.problems)


def _tell(placement, problems):
    for problem in problems:
        print(f"── {placement}: {problem}\n", flush=True)


if __name__ == "__main__":
    main()
