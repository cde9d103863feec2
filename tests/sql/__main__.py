"""Runs a folder of sqllogictest files through `from_sql`: python -m tests.sql FOLDER [--postgres]

The files' own results assume that `/` truncates, so DuckDB's answer on the same tables is taken as the right one.
"""

import argparse
import os
import sys
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from tests.sql.sqllogictest import run_file
from tests.support.servers.postgres import running_postgres

VERDICTS = ("right", "wrong", "refused", "unanswered")
LEAST_RIGHT = 0.98


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.sql", description=__doc__)
    parser.add_argument("path", type=Path, help="a folder of .test and .test.gz files, or one of them")
    parser.add_argument("--postgres", action="store_true", help="put the tables in Postgres, not in memory")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="run only each N-th query")
    given = parser.parse_args()
    files = (
        [given.path] if given.path.is_file() else sorted([*given.path.rglob("*.test"), *given.path.rglob("*.test.gz")])
    )
    if not files:
        parser.error(f"{given.path} holds no .test file")
    print("| File | Right | Wrong | Refused | DuckDB gives no answer | Slowest, s |\n|---|--:|--:|--:|--:|--:|")
    total = Counter()
    with ExitStack() as stack:
        server = given.postgres and (os.environ.get("RELIX_TEST_POSTGRES") or stack.enter_context(running_postgres()))
        for file in files:
            counts, slowest = Counter(), 0
            for outcome in run_file(file, server or None, given.every):
                counts[outcome.verdict] += 1
                slowest = max(slowest, outcome.seconds)
                if outcome.verdict in ("wrong", "refused"):
                    print(
                        f"{file.name}:{outcome.line}: {outcome.verdict}: {outcome.reason}\n{outcome.sql}\n",
                        file=sys.stderr,
                    )
            print(f"| {file.name} | {' | '.join(str(counts[each]) for each in VERDICTS)} | {slowest:.2f} |", flush=True)
            total += counts
    answered = total.total() - total["unanswered"]
    share = total["right"] / max(answered, 1)
    print(f"\n{total['right']:,} of {answered:,} are right ({share:.2%}); {total['wrong']} wrong")
    sys.exit(bool(total["wrong"]) or total["right"] < LEAST_RIGHT * answered)


if __name__ == "__main__":
    main()
