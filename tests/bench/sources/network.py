"""Keys and look-ups over a network, with the bytes that cross, and rows out of MariaDB. `distant` has TPC-H."""

import hashlib
import itertools
import sys
from urllib.parse import urlsplit

import psycopg
import pyarrow as pa

import relix
from tests.bench.peers import running_peers
from tests.bench.timing import best_of, print_table, verdict
from tests.bench.tpch import POSTGRES_SETTINGS
from tests.bench.tpch.data import Data
from tests.support.databases import execute
from tests.support.servers.link import Link
from tests.support.servers.mariadb import fresh_mariadb_database, missing_mariadb, running_mariadb
from tests.support.servers.postgres import fresh_database, missing_postgres, running_postgres

ROWS, ROUND_TRIP, RATE = 1_500_000, 0.02, 12.5e6
ITEMS = {
    "Postgres": f"""CREATE TABLE items AS SELECT i AS id, md5(i::text) AS code, repeat('x', 30) AS note
        FROM generate_series(1, {ROWS}) i; ALTER TABLE items ADD PRIMARY KEY (id); ANALYZE items""",
    "MariaDB": f"""CREATE TABLE items (id int PRIMARY KEY, code char(32), note varchar(30));
        INSERT INTO items SELECT seq, md5(seq), REPEAT('x', 30) FROM seq_1_to_{ROWS}; ANALYZE TABLE items""",
}


def link_to(url, *speed):
    return Link(urlsplit(url).port, *speed)


def key_lines(server, url):
    with link_to(url, ROUND_TRIP, RATE) as link, relix.open() as db:
        db.connection("d", link.url_for(url))
        for count in (3_000, 30_000, 300_000):
            ids = range(1, ROWS + 1, ROWS // count)
            db.table("Keys", pa.table({"code": [hashlib.md5(str(each).encode()).hexdigest() for each in ids]}))
            query = db.relation("Keys ⋈ d.items")
            link.moved()
            seconds, found = best_of(1, query.to_arrow)
            assert sorted(found["id"].to_pylist()) == list(ids)
            megabytes = link.moved() / 1e6
            target = f"under 8 MB: {verdict(megabytes < 8)}" if count == 30_000 else ""
            yield server, f"{count:,}", f"{seconds:.2f}", f"{megabytes:.1f}", target


def look_up_line(url, runs=200):
    """Each look-up is of another key, from the query's text."""
    keys = itertools.count(1)

    def ours(db):
        assert db.relation("σ id = $id (d.items)", id=(key := next(keys))).to_list()[0][0] == key

    def each_of(work, times):
        return best_of(3, lambda: [work() for _ in range(times)])[0] / times

    with link_to(url, ROUND_TRIP) as link, relix.open() as far, relix.open() as near, psycopg.connect(url) as peer:
        far.connection("d", link.url_for(url))
        near.connection("d", url)
        distant, local = each_of(lambda: ours(far), 10), each_of(lambda: ours(near), runs)
        theirs = each_of(lambda: peer.execute("SELECT * FROM items WHERE id = %s", [next(keys)]).fetchall(), runs)
    trips, ratio = (distant - local) / ROUND_TRIP, local / theirs
    return (
        f"{trips:.1f} (3: {verdict(round(trips) <= 3)})",
        f"{local * 1000:.1f}",
        f"{theirs * 1000:.3f}",
        f"{ratio:.0f}× (40×: {verdict(ratio <= 40)})",
    )


def mariadb_line(url):
    with relix.open() as db, running_peers(None, (), {}) as peers:
        orders = db.connection("d", url).read_parquet(Data(1).file("orders", "parquet"))
        orders.write_table("d.orders")
        ours, found = best_of(2, lambda: db.relation("d.orders").to_arrow())
        theirs, rows = peers.connectorx([url, "SELECT * FROM orders"], 2)
        assert found.sort_by("o_orderkey") == orders.to_arrow().cast(found.schema)
        assert rows.num_rows == found.num_rows
    return f"{ours:.2f}", f"{theirs:.2f}", f"{ours / theirs:.2f}× (1.5×: {verdict(ours / theirs <= 1.5)})"


def main():
    if missing := missing_postgres() or missing_mariadb():
        sys.exit(missing)
    with (
        running_postgres(POSTGRES_SETTINGS) as postgres,
        fresh_database(postgres) as postgres_url,
        running_mariadb({"innodb-buffer-pool-size": "2G", "innodb-log-file-size": "1G"}) as mariadb,
        fresh_mariadb_database(mariadb) as mariadb_url,
    ):
        urls = {"Postgres": postgres_url, "MariaDB": mariadb_url}
        for server, url in urls.items():
            execute(url, ITEMS[server])
        print_table(
            f"Text keys joined to {ROWS:,} rows with no index on them, at 20 ms and 100 Mbit/s",
            ("Server", "Keys", "Seconds", "MB moved", "Target"),
            (line for server, url in urls.items() for line in key_lines(server, url)),
        )
        header = "Round trips", "On loopback, ms", "psycopg, ms", "Ratio"
        print_table("\nA look-up by key, from text to rows", header, [look_up_line(postgres_url)])
        header = "Relix, s", "connectorx, s", "Ratio"
        print_table("\nAll of orders out of MariaDB", header, [mariadb_line(mariadb_url)])
