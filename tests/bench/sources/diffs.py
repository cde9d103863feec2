"""Diff and sync of orders in Postgres against copies in MariaDB and Parquet. The argument is the scale factor."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import duckdb

import relix
from tests.bench.peers import running_peers
from tests.bench.sources.network import RATE, ROUND_TRIP, link_to
from tests.bench.timing import best_of, print_table, verdict
from tests.bench.tpch import POSTGRES_SETTINGS
from tests.bench.tpch.data import Data
from tests.support.databases import execute
from tests.support.servers.mariadb import fresh_mariadb_database, missing_mariadb, running_mariadb
from tests.support.servers.postgres import fresh_database, missing_postgres, running_postgres

KEY, CHANGED = "o_orderkey", 30
GROWTH = """
import json, re, sys, time, relix
db = relix.open().connection("p", sys.argv[1])
copy = db.read_parquet(sys.argv[2])
started = time.perf_counter()
rows = db.relation("p." + sys.argv[3]).diff(copy, "o_orderkey").count()
peak = int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
print(json.dumps([rows, time.perf_counter() - started, peak / 1e3]))
"""


def write_copy(path, source, times=1, changed=CHANGED):
    """The orders, repeated under other keys, with about evenly spaced ones changed."""
    with duckdb.connect() as connection:
        ((count, last),) = connection.execute(f"SELECT count(*), max({KEY}) FROM '{source}'").fetchall()
        step = count * times // changed if changed else count * times + 1
        connection.execute(
            f"""COPY (SELECT * EXCLUDE (i, n) REPLACE (if(n % {step} = 0, o_comment || '!', o_comment) AS o_comment)
            FROM (SELECT * REPLACE ({KEY} + i * {last} AS {KEY}), row_number() OVER () AS n
                FROM '{source}', range({times}) r(i))) TO '{path}'"""
        )
    return path


def load(db, path, table, url):
    db.read_parquet(path).write_table(table)
    name = table.partition(".")[2]
    analyze = "VACUUM ANALYZE" if url.startswith("postgres") else "ANALYZE TABLE"
    execute(url, f"ALTER TABLE {name} ADD PRIMARY KEY ({KEY})")
    execute(url, f"{analyze} {name}")


def distant_lines(postgres, mariadb, few):
    with (
        link_to(postgres, ROUND_TRIP, RATE) as one,
        link_to(mariadb, ROUND_TRIP, RATE) as other,
        relix.open() as db,
        running_peers(None, (), {}) as peers,
    ):
        urls = one.url_for(postgres), other.url_for(mariadb)
        db.connection("p", urls[0]).connection("m", urls[1])
        orders, copy, file = db.relation("p.orders"), db.relation("m.orders"), db.read_parquet(few)

        def measure(work):
            one.moved(), other.moved()
            seconds, result = best_of(1, work)
            return seconds, (one.moved() + other.moved()) / 1e6, result

        def line(name, measured, *slower):
            seconds, megabytes, rows = measured
            assert not slower or rows == CHANGED
            targets = [f"under 3 MB: {verdict(megabytes < 3)}"] * bool(slower)
            targets += [f"faster: {verdict(seconds < min(slower))}"] if slower else []
            return name, f"{seconds:.1f}", f"{megabytes:.2f}", "; ".join(targets)

        asked = [urls, "orders", KEY, orders.schema().names[1:]]
        _, moved, (seconds, found) = measure(lambda: peers.reladiff(asked, 1))
        assert found.num_rows == 2 * CHANGED
        yield line("reladiff, against MariaDB", (seconds, moved, None))
        reload = measure(lambda: orders.write_table("m.reloaded"))
        yield line("A full reload of MariaDB", reload)
        peer = seconds, reload[0]
        yield line("diff, against MariaDB", measure(lambda: len(orders.diff(copy, KEY).to_list())), *peer)
        yield line("diff, against Parquet", measure(lambda: len(orders.diff(file, KEY).to_list())), *peer)
        yield line("sync of MariaDB", measure(lambda: orders.write_table("m.orders", "sync", KEY)), *peer)
        yield line("sync from Parquet", measure(lambda: file.write_table("p.orders", "sync", KEY)), *peer)


def half_changed_line(db, half):
    orders, copy = db.relation("p.orders"), db.read_parquet(half)
    ours, found = best_of(2, orders.diff(copy, KEY).to_arrow)
    plain, rows = best_of(2, orders.symmetric_difference(copy).to_arrow)
    assert 2 * found.num_rows == rows.num_rows
    return f"{ours:.2f}", f"{plain:.2f}", f"{ours / plain:.2f}× (1.5×: {verdict(ours / plain <= 1.5)})"


def growth(url, path, table):
    done = subprocess.run([sys.executable, "-c", GROWTH, url, path, table], check=True, capture_output=True)
    rows, seconds, megabytes = json.loads(done.stdout)
    assert rows == CHANGED
    return seconds, megabytes


def main(scale=1):
    if missing := missing_postgres() or missing_mariadb():
        sys.exit(missing)
    source = Data(scale).file("orders", "parquet")
    with (
        running_postgres(POSTGRES_SETTINGS) as server,
        fresh_database(server) as postgres,
        running_mariadb({"innodb-buffer-pool-size": "2G", "innodb-log-file-size": "1G"}) as other_server,
        fresh_mariadb_database(other_server) as mariadb,
        tempfile.TemporaryDirectory() as name,
        relix.open() as db,
    ):
        folder = Path(name)
        db.connection("p", postgres).connection("m", mariadb)
        same, few = write_copy(folder / "same.parquet", source, changed=0), write_copy(folder / "few.parquet", source)
        load(db, same, "p.orders", postgres)
        load(db, few, "m.orders", mariadb)
        count = db.relation("p.orders").count()
        half = write_copy(folder / "half.parquet", source, changed=count // 2)
        header = "diff, s", "∆, s", "Ratio"
        print_table("Half the rows changed, against Parquet on loopback", header, [half_changed_line(db, half)])
        small = growth(postgres, few, "orders")
        title = f"\n{count:,} orders in Postgres, of which {CHANGED} differ, at 20 ms and 100 Mbit/s"
        print_table(title, ("Work", "Seconds", "MB moved", "Targets"), distant_lines(postgres, mariadb, few))
        load(db, write_copy(folder / "same.parquet", source, 10, changed=0), "p.large", postgres)
        large = growth(postgres, write_copy(folder / "large.parquet", source, 10), "large")
        ratio = large[0] / small[0]
        lines = [
            (f"{count:,}", f"{small[0]:.1f}", f"{small[1]:.0f}", ""),
            (f"{10 * count:,}", f"{large[0]:.1f}", f"{large[1]:.0f}", f"{ratio:.1f}× (12×: {verdict(ratio <= 12)})"),
        ]
        print_table("\nTen times the rows, against Parquet on loopback", ("Rows", "Seconds", "Peak MB", "Time"), lines)


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
