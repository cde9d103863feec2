"""TPC-H's lineitem from Parquet into Postgres and MariaDB, and an upsert of a hundredth of it, beside their own ways.

Run it alone as `python -m tests.bench.sources.loading [SCALE [CASE…]]`. Scale 1 has 6 million rows.
"""

import subprocess
import sys
import tempfile
from contextlib import closing

import duckdb

from tests.bench.timing import print_table, verdict
from tests.bench.tpch.data import Data
from tests.support.databases import ask, execute
from tests.support.servers.mariadb import connect_mariadb, fresh_mariadb_database, running_mariadb
from tests.support.servers.postgres import fresh_database, running_postgres

MOST_MEGABYTES = 400

TABLE = """DROP TABLE IF EXISTS lineitem; CREATE TABLE lineitem (
    l_orderkey bigint, l_partkey bigint, l_suppkey bigint, l_linenumber int, l_quantity numeric(15, 2),
    l_extendedprice numeric(15, 2), l_discount numeric(15, 2), l_tax numeric(15, 2), l_returnflag varchar(1),
    l_linestatus varchar(1), l_shipdate date, l_commitdate date, l_receiptdate date, l_shipinstruct varchar(25),
    l_shipmode varchar(10), l_comment varchar(44))"""
FINGERPRINT = "SELECT count(*), sum(hashtext(lineitem::text)) FROM lineitem"

# Each runs in a process of its own, so that its memory can be told. Imports are not timed.
PROGRAM = """
import re, sys, time
url, path = sys.argv[1:]
{}
started = time.perf_counter()
{}
with open("/proc/self/status") as status:  # getrusage would count the parent's peak too
    peak = int(re.search(r"VmHWM:\\s*(\\d+)", status.read())[1])
print(time.perf_counter() - started, peak / 1e3)
"""
# A write to an empty table of its own loads the modules that the timed one needs.
WARM = """import relix, psycopg, pyarrow.parquet
db = relix.open().connection("d", url)
db.read_parquet(path, name="T").limit(0).write_table("d.warm", "replace")"""
APPEND = PROGRAM.format(WARM, 'db.relation("T").write_table("d.lineitem", "append")')
UPSERT = PROGRAM.format(WARM, 'db.relation("T").write_table("d.lineitem", "upsert", ["l_orderkey", "l_linenumber"])')
ADBC = PROGRAM.format(
    "import adbc_driver_postgresql.dbapi as adbc, pyarrow.dataset",
    """
with adbc.connect(url) as connection, connection.cursor() as cursor:
    cursor.adbc_ingest("lineitem", pyarrow.dataset.dataset(path).scanner().to_reader(), "append")
    connection.commit()""",
)
LOAD_DATA = PROGRAM.format(
    "from tests.support.servers.mariadb import connect_mariadb",
    """
with connect_mariadb(url, local_infile=True) as connection, connection.cursor() as cursor:
    cursor.execute(
        "LOAD DATA LOCAL INFILE %s INTO TABLE lineitem FIELDS TERMINATED BY ',' OPTIONALLY ENCLOSED BY '\\"' "
        "IGNORE 1 LINES", [path])""",
)
MERGE = PROGRAM.format(
    "import psycopg",
    """
with psycopg.connect(url) as connection, open(path, "rb") as file:
    names = file.readline().decode().strip().split(",")
    connection.execute("CREATE TEMPORARY TABLE s (LIKE lineitem)")
    with connection.cursor().copy("COPY s FROM STDIN (FORMAT csv)") as copy:
        while block := file.read(1 << 20):
            copy.write(block)
    connection.execute("ANALYZE s")
    sets = ", ".join(f"{each} = s.{each}" for each in names if each not in ("l_orderkey", "l_linenumber"))
    connection.execute(f'''MERGE INTO lineitem t USING s
        ON (t.l_orderkey, t.l_linenumber) = (s.l_orderkey, s.l_linenumber)
        WHEN MATCHED THEN UPDATE SET {sets} WHEN NOT MATCHED THEN INSERT VALUES (s.*)''')""",
)


def run(program, url, path):
    """The seconds and the peak megabytes."""
    return tuple(map(float, subprocess.check_output([sys.executable, "-c", program, url, path]).split()))


def export(query, stem):
    """The same rows as Parquet and as CSV."""
    duckdb.sql(f"COPY ({query}) TO '{stem}.parquet'; COPY (FROM '{stem}.parquet') TO '{stem}.csv'")
    return f"{stem}.parquet", f"{stem}.csv"


def into_postgres(url, source):
    found = []
    for program in (ADBC, APPEND):
        execute(url, f"{TABLE}; CHECKPOINT")
        found.append((run(program, url, source), ask(url, FINGERPRINT)[0]))
    (peer, wanted), (ours, loaded) = found
    assert loaded == wanted, "the two loads gave different rows"
    return line(f"{loaded[0]:,} rows into Postgres", "ADBC's ingest", ours, peer, 1)


def upsert(url, source, folder, runs=3):
    """Each run has a hundredth of its own: half of those rows are there already, and half are new."""
    execute(url, "ALTER TABLE lineitem ADD PRIMARY KEY (l_orderkey, l_linenumber)")
    execute(url, "VACUUM ANALYZE lineitem")
    ((rows, _),), times = ask(url, FINGERPRINT), {MERGE: [], UPSERT: []}
    for number, program in enumerate([MERGE, UPSERT] * runs):
        changed = f"l_linenumber + 10 * (l_partkey % 2)::int AS l_linenumber, 'run {number}' AS l_comment"
        query = f"SELECT * REPLACE ({changed}) FROM '{source}' WHERE hash(l_orderkey, l_linenumber) % 100 = {number}"
        parquet, csv = export(query, f"{folder}/changes")
        ((given, new),) = duckdb.sql(f"SELECT count(*), count_if(l_linenumber > 10) FROM '{parquet}'").fetchall()
        execute(url, "CHECKPOINT")
        times[program].append(run(program, url, csv if program is MERGE else parquet))
        found = ask(url, f"SELECT count(*), count(*) FILTER (WHERE l_comment = 'run {number}') FROM lineitem")
        assert found == [(rows := rows + new, given)]
    return line(f"an upsert of {given:,} rows into that", "COPY and MERGE", min(times[UPSERT]), min(times[MERGE]), 1.3)


def into_mariadb(source, folder):
    parquet, csv = export(f"FROM '{source}' LIMIT 25%", f"{folder}/quarter")
    settings = {"innodb-buffer-pool-size": "2G", "innodb-log-file-size": "1G", "innodb-file-per-table": "1"}
    with running_mariadb(settings) as server, fresh_mariadb_database(server) as url:
        found = []
        for program, path in ((LOAD_DATA, csv), (APPEND, parquet)):
            execute(url, TABLE)
            timed = run(program, url, path)
            with closing(connect_mariadb(url)) as connection, connection.cursor() as cursor:
                cursor.execute("SELECT count(*), sum(l_extendedprice), sum(crc32(l_comment)) FROM lineitem")
                found.append((timed, cursor.fetchone()))
    (peer, wanted), (ours, loaded) = found
    assert loaded == wanted, "the two loads gave different rows"
    return line(f"{loaded[0]:,} rows into MariaDB", "LOAD DATA", ours, peer, 1.5)


def line(work, peer_name, ours, peer, most):
    (seconds, megabytes), ratio = ours, ours[0] / peer[0]
    met = verdict(ratio <= most and megabytes < MOST_MEGABYTES)
    return (
        work,
        f"{seconds:.2f}",
        f"{peer_name}: {peer[0]:.2f}",
        f"{ratio:.2f}×",
        f"{megabytes:.0f} MB",
        f"{most}×: {met}",
    )


def lines(source, cases):
    with tempfile.TemporaryDirectory() as folder:
        if "postgres" in cases:
            with (
                running_postgres({"shared_buffers": "2GB", "max_wal_size": "8GB"}) as server,
                fresh_database(server) as url,
            ):
                yield into_postgres(url, source)
                yield upsert(url, source, folder)
        if "mariadb" in cases:
            yield into_mariadb(source, folder)


def main(scale=1, *cases):
    header = "Load", "Relix, s", "Peer, s", "Ratio", f"Peak memory (< {MOST_MEGABYTES} MB)", "Target"
    source = str(Data(scale).file("lineitem", "parquet"))
    print_table("Loads from Parquet", header, lines(source, cases or ("postgres", "mariadb")))


if __name__ == "__main__":
    main(*sys.argv[1:])
