"""TPC-H with its three largest tables in a Postgres that is 20 ms and 100 Mbit/s away, beside the Postgres scanner.

The scanner needs minutes for its rows. Run it alone as `python -m tests.bench.sources.distant [SCALE]`.
"""

import sys
from statistics import geometric_mean

import relix
from tests.bench.peers import running_peers
from tests.bench.sources.federation import IN_POSTGRES, PLACEMENT, rows_of
from tests.bench.sources.network import RATE, ROUND_TRIP, link_to
from tests.bench.timing import best_of, print_table, verdict
from tests.bench.tpch import POSTGRES_SETTINGS
from tests.bench.tpch.data import Data
from tests.bench.tpch.placements import placed
from tests.bench.tpch.questions import QUESTIONS
from tests.support.servers.postgres import missing_postgres, running_postgres


def lines(db, peers, link):
    """Each question runs once, after one that opens the connections."""
    speedups = []
    for number, question in enumerate([QUESTIONS[1], *QUESTIONS]):
        link.moved()
        ours, found = best_of(1, lambda q=question: db.script(q.script)[-1].to_arrow())
        moved = link.moved()
        theirs, expected = peers.scanner(question.sql, 1)
        assert not question.difference(rows_of(found), rows_of(expected)), question.name
        if number:
            speedups.append(theirs / ours)
            sizes = (f"{each / 1e6:.2f}" for each in (moved, link.moved()))
            yield question.name, f"{ours:.2f}", f"{theirs:.2f}", f"{theirs / ours:.1f}×", *sizes
    mean, worst = geometric_mean(speedups), min(speedups)
    yield "geometric mean", "", "", f"{mean:.1f}× (10×: {verdict(mean >= 10)})", "", ""
    yield "worst", "", "", f"{worst:.1f}× (1×: {verdict(worst >= 1)})", "", ""


def main(scale=1):
    if missing := missing_postgres():
        sys.exit(missing)
    data = Data(scale)
    files = {table: str(data.file(table, "parquet")) for table in PLACEMENT if table not in IN_POSTGRES}
    with (
        running_postgres(POSTGRES_SETTINGS) as postgres,
        placed(data, PLACEMENT, postgres=postgres) as declarations,
        link_to(postgres, ROUND_TRIP, RATE) as link,
        relix.open() as db,
    ):
        url = declarations.split('url: "')[1].split('"')[0]
        db.define(declarations.replace(url, link.url_for(url)))
        with running_peers(link.url_for(url), IN_POSTGRES, files) as peers:
            header = "Question", "Relix, s", "Scanner, s", "Times as fast", "Relix, MB", "Scanner, MB"
            print_table(f"TPC-H at scale {scale}, at 20 ms and 100 Mbit/s", header, lines(db, peers, link))


if __name__ == "__main__":
    main(*sys.argv[1:])
