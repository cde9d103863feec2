"""A new process that answers one query over a small CSV file, against one that uses the libraries directly."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.bench.timing import best_of, print_table, verdict

OURS = """
import relix
with relix.open() as db:
    db.define('source Sales from csv("sales.csv") { schema: { item: STRING, sold: NUMBER } };')
    print([tuple(row) for row in db.relation("τ item (γ item, SUM(sold) (Sales))").to_list()])
"""
PEER = """
import duckdb, lark, pyarrow, sqlglot
print(duckdb.sql("SELECT item, sum(sold) FROM 'sales.csv' GROUP BY item ORDER BY item").fetchall())
"""
SALES = "item,sold\ntea,1\njam,2\ntea,3\n"


def main():
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "sales.csv").write_text(SALES)
        # Both get their bytecode cached by a first run, as an installed package has.
        environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": folder}

        def timed(program):
            command = [sys.executable, "-c", program]
            return best_of(8, lambda: subprocess.check_output(command, cwd=folder, env=environment))

        (ours, found), (theirs, expected) = timed(OURS), timed(PEER)
    assert found == expected
    row = (f"{ours:.2f}", f"{theirs:.2f}", f"{ours / theirs:.2f}×", verdict(ours <= 1.4 * theirs))
    print_table("A new process, to its first answer", ("Relix, s", "Peer, s", "Ratio", "At most 1.4×"), [row])
