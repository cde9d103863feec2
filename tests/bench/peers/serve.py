"""Runs in the peers' environment: reads requests as lines of JSON, and answers each with seconds and an Arrow file."""

import json
import sys
import time

import connectorx
import duckdb
import duckdb_extensions
import ibis
import pyarrow as pa
import reladiff

url, in_postgres, files, result = json.loads(sys.stdin.readline())

duckdb_extensions.import_extension("postgres_scanner")
scanner = duckdb.connect()
scanner.execute("SET enable_progress_bar = false; LOAD postgres_scanner")
if url:
    scanner.execute(f"ATTACH '{url}' AS pg (TYPE postgres, READ_ONLY)")
for table in in_postgres:
    scanner.execute(f"CREATE VIEW {table} AS FROM pg.{table}")
for table, path in files.items():
    scanner.execute(f"CREATE VIEW {table} AS FROM '{path}'")

postgres, local = url and ibis.connect(url), ibis.duckdb.from_connection(scanner)


def run_ibis(expression):
    """Ibis runs an expression on one backend: Postgres if that has every table, else DuckDB with the scanner."""
    names = [name for name in compile(expression, "<ibis>", "eval").co_names if name in (*in_postgres, *files)]
    backend = postgres if set(names) <= set(in_postgres) else local
    return eval(expression, {name: backend.table(name) for name in names}).to_pyarrow()


def run_reladiff(asked):
    urls, table, key, columns = asked
    sides = (reladiff.connect_to_table(each, table, key, extra_columns=tuple(columns)) for each in urls)
    return pa.table({"sign": [sign for sign, _ in reladiff.diff_tables(*sides)]})


RUNNERS = {
    "reladiff": run_reladiff,
    "scanner": lambda sql: scanner.execute(sql).to_arrow_table(),
    "ibis": run_ibis,
    "connectorx": lambda asked: connectorx.read_sql(*asked, return_type="arrow"),
}

for line in sys.stdin:
    peer, work, runs = json.loads(line)
    times = []
    for _ in range(runs):
        started = time.perf_counter()
        rows = RUNNERS[peer](work)
        times.append(time.perf_counter() - started)
    with pa.ipc.new_stream(result, rows.schema) as writer:
        writer.write_table(rows)
    print(min(times), flush=True)
