"""An access log grouped by status, against a Python loop with a compiled regular expression."""

import random
import re
import tempfile
from collections import Counter
from pathlib import Path

import relix
from tests.bench.timing import best_of, print_table, verdict

COMBINED = re.compile(r'(\S+) (\S+) (\S+) \[([^\]]*)\] "([^"]*)" (\d+) (\S+) "([^"]*)" "([^"]*)"$')
AGENTS = ("Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0", "curl/8.5.0")


def write_log(file, lines):
    pick = random.Random(1)
    with file.open("w") as log:
        for n in range(lines):
            time = f"05/Jan/2025:{n // 3600 % 24:02}:{n // 60 % 60:02}:{n % 60:02} +0000"
            answer = f"{pick.choice((200, 200, 200, 304, 404, 500))} {pick.randrange(50_000)}"
            request = f"GET /items/{pick.randrange(10_000)} HTTP/1.1"
            log.write(f'10.0.{n % 251}.{n % 241} - - [{time}] "{request}" {answer} "-" "{pick.choice(AGENTS)}"\n')


def by_loop(file):
    counts = Counter()
    with file.open() as log:
        for line in log:
            counts[int(COMBINED.match(line)[6])] += 1
    return dict(counts)


def by_relix(file):
    with relix.open(base_dir=file.parent) as db:
        db.define('connection web from log { path: "access.log", format: "combined" };')
        return dict(db.relation("γ status, COUNT(*) (web.access.log)").to_list())


def main(lines=1_000_000):
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "access.log")
        write_log(file, lines)
        ours, found = best_of(3, lambda: by_relix(file))
        theirs, expected = best_of(3, lambda: by_loop(file))
    assert found == expected
    row = (f"{lines:,}", f"{ours:.2f}", f"{theirs:.2f}", f"{theirs / ours:.1f}×", verdict(theirs >= 2 * ours))
    print_table("An access log, grouped by status", ("Lines", "Relix, s", "Python, s", "Faster by", "2× faster"), [row])
