"""Joins across sources at TPC-H scale 1, beside DuckDB with its Postgres scanner, and beside Ibis."""

import math
import sys
import tempfile
from pathlib import Path
from random import Random
from typing import NamedTuple

import relix
from tests.bench.chart import speedup_chart
from tests.bench.peers import running_peers
from tests.bench.timing import best_of, print_table, verdict
from tests.bench.tpch import POSTGRES_SETTINGS
from tests.bench.tpch.data import CACHE, Data
from tests.bench.tpch.placements import ALL_IN_PARQUET, placed
from tests.bench.tpch.questions import QUESTIONS
from tests.support.servers.postgres import missing_postgres, running_postgres

IN_POSTGRES = ("orders", "lineitem", "partsupp")
PLACEMENT = {**ALL_IN_PARQUET, **dict.fromkeys(IN_POSTGRES, "postgres")}
KEYS = 2000
CHART = CACHE.parent / "speedups.svg"


class Work(NamedTuple):
    name: str
    relix: str
    sql: str
    ibis: str  # an expression over the tables, by their names
    least_speedup: float


WORK = [
    Work(
        f"{KEYS:,} CSV keys joined to lineitem",
        "π l_orderkey, l_linenumber, l_extendedprice (wanted ⨝ k = l_orderkey lineitem)",
        "SELECT l_orderkey, l_linenumber, l_extendedprice FROM wanted JOIN lineitem ON k = l_orderkey",
        """(wanted.join(lineitem, wanted.k == lineitem.l_orderkey)
            .select('l_orderkey', 'l_linenumber', 'l_extendedprice'))""",
        10,
    ),
    Work(
        "one customer's orders and lines",
        """π c_name, o_orderkey, l_linenumber, l_extendedprice (
            σ c_name = "Customer#000000370" (customer) ⨝ c_custkey = o_custkey orders
            ⨝ o_orderkey = l_orderkey lineitem)""",
        """SELECT c_name, o_orderkey, l_linenumber, l_extendedprice FROM customer
           JOIN orders ON c_custkey = o_custkey JOIN lineitem ON o_orderkey = l_orderkey
           WHERE c_name = 'Customer#000000370'""",
        """(customer.filter(customer.c_name == 'Customer#000000370')
            .join(orders, customer.c_custkey == orders.o_custkey)
            .join(lineitem, orders.o_orderkey == lineitem.l_orderkey)
            .select('c_name', 'o_orderkey', 'l_linenumber', 'l_extendedprice'))""",
        10,
    ),
    Work(
        "the ten dearest orders",
        "λ 10 (τ o_totalprice DESC (orders))",
        "SELECT * FROM orders ORDER BY o_totalprice DESC LIMIT 10",
        "orders.order_by(orders.o_totalprice.desc()).limit(10)",
        10,
    ),
    Work("all of orders", "orders", "SELECT * FROM orders", "orders", 1),
]


def timed(db, script, runs):
    """Seconds from text to Arrow table, the table, and the rows that crossed from Postgres."""
    seconds, table = best_of(runs, lambda: db.script(script)[-1].to_arrow())
    crossed = db.relation("γ SUM(rows) (σ code = 'SCAN' ∧ target LIKE 'pg.%' (relix.events))").to_list()[0][0]
    return seconds, table, crossed or 0


def in_order(table):
    return table.sort_by([(name, "ascending") for name in table.column_names[:3]])


def work_lines(db, peers, runs, charted):
    for work in WORK:
        ours, found, crossed = timed(db, f"query {{ {work.relix} }};", runs)
        theirs, expected = peers.scanner(work.sql, runs)
        assert found.num_rows > 0
        assert in_order(found.cast(expected.schema)) == in_order(expected), work.name
        ibis, _ = peers.ibis(work.ibis, 1 if found.num_rows > 10**5 else runs)
        charted[work.name] = theirs / ours
        times = (f"{each:.3f}" for each in (ours, theirs, ibis))
        target = f"{work.least_speedup:.3g}×: {verdict(theirs / ours >= work.least_speedup)}"
        yield work.name, *times, f"{theirs / ours:.2f}×", f"{crossed:,}", target


def question_lines(db, peers, runs, charted):
    speedups = []
    for question in QUESTIONS:
        ours, found, crossed = timed(db, question.script, runs)
        theirs, expected = peers.scanner(question.sql, runs)
        assert not question.difference(rows_of(found), rows_of(expected)), question.name
        speedups.append(theirs / ours)
        charted[question.name] = theirs / ours
        yield question.name, f"{ours:.2f}", f"{theirs:.2f}", f"{theirs / ours:.2f}×", f"{crossed:,}"
    mean = math.prod(speedups) ** (1 / len(speedups))
    yield "geometric mean", "", "", f"{mean:.2f}×", f"2.5×: {verdict(mean >= 2.5)}"
    yield "worst", "", "", f"{min(speedups):.2f}×", f"0.77×: {verdict(min(speedups) >= 1 / 1.3)}"


def rows_of(table):
    return list(zip(*(column.to_pylist() for column in table.columns), strict=True))


def main(scale=1, runs=2):
    if missing := missing_postgres():
        sys.exit(missing)
    data, charted = Data(scale), {}
    with (
        tempfile.TemporaryDirectory() as folder,
        running_postgres(POSTGRES_SETTINGS) as postgres,
        placed(data, PLACEMENT, postgres=postgres) as declarations,
        relix.open() as db,
    ):
        wanted = Path(folder, "wanted.csv")
        keys = Random(1).sample(
            [row[0] for row in db.define(declarations).relation("π o_orderkey (orders)").to_list()], KEYS
        )
        wanted.write_text("".join(f"{key}\n" for key in ("k", *keys)))
        db.define(f'source wanted from csv("{wanted}") {{ schema: {{ k: NUMBER }} }};')
        files = {table: str(data.file(table, "parquet")) for table in PLACEMENT if table not in IN_POSTGRES}
        url = declarations.split('url: "')[1].split('"')[0]
        with running_peers(url, IN_POSTGRES, {**files, "wanted": str(wanted)}) as peers:
            header = (
                "Work",
                "Relix, s",
                "Scanner, s",
                "Ibis, s",
                "Times as fast as the scanner",
                "Rows that crossed",
                "Target",
            )
            print_table("Small and large results out of Postgres", header, work_lines(db, peers, runs + 1, charted))
            print()
            header = "Question", "Relix, s", "Scanner, s", "Times as fast", "Rows that crossed"
            print_table(
                f"TPC-H with {', '.join(IN_POSTGRES)} in Postgres, the rest in Parquet",
                header,
                question_lines(db, peers, runs, charted),
            )
    CHART.write_text(speedup_chart("Times as fast as DuckDB with its Postgres scanner", charted), encoding="utf-8")
    print(f"\nThe chart for docs/ is {CHART}")
