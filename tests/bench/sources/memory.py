"""Peak memory while streaming, and TPC-H under a memory limit. A missed target is reported, not raised.

Run a part alone as `python -m tests.bench.sources.memory [streaming | spilling]`.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import duckdb

from tests.bench.timing import print_table, verdict
from tests.bench.tpch.data import Data
from tests.bench.tpch.placements import ALL_IN_PARQUET, placed
from tests.bench.tpch.questions import QUESTIONS
from tests.support.databases import execute
from tests.support.servers.mariadb import fresh_mariadb_database, running_mariadb
from tests.support.servers.postgres import fresh_database, running_postgres

ROWS, MOST_MEGABYTES, MOST_GROWTH = 6_000_000, 600, 1.5
LIMIT, MOST_TIMES = "2GB", 15

# A process of its own, so that its memory can be told. On Linux `getrusage` would count its parent's too.
PROGRAM = """
import json, re, resource, sys, time
import relix

options, scripts = json.load(sys.stdin)
rows, first, failed = 0, None, []
started, cpu = time.perf_counter(), time.process_time()
for name, script in scripts.items():
    try:
        with relix.open(**options) as db:
            for batch in db.script(script)[-1].to_batches():
                first = first or time.perf_counter() - started
                rows += batch.num_rows
    except relix.QueryExecutionError as error:
        failed.append(f"{name}: {error}")
if sys.platform == "linux":
    peak = int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1e3
else:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
seconds, cpu = time.perf_counter() - started, time.process_time() - cpu
print(json.dumps(dict(rows=rows, first=first, seconds=seconds, cpu=cpu, peak=peak, failed=failed)))
"""


def measured(scripts, **options):
    with tempfile.TemporaryDirectory() as folder:
        given, environment = json.dumps([options, scripts]), {**os.environ, "TMPDIR": folder}
        said = subprocess.check_output([sys.executable, "-c", PROGRAM], input=given, text=True, env=environment)
        assert not list(Path(folder).iterdir()), "something was left on disk"
    return json.loads(said)


def _view(url, query):
    def script(rows):
        execute(url, f"CREATE OR REPLACE VIEW t AS {query.format(rows)}")
        return f'connection d from database {{ url: "{url}" }}; query {{ d.t }};'

    return script


def _lineitem(format_):
    def script(rows):
        path = Data(1 if rows == ROWS else rows / ROWS).file("lineitem", format_)
        options = " { header: true }" if format_ == "csv" else ""
        return f'source T from {format_}("{path}"){options}; query {{ T }};'

    return script


def _json_lines(folder):
    def script(rows):
        file = Path(folder, "rows.jsonl")
        columns = (
            "n, (n / 100)::DECIMAL(15, 2) AS price, DATE '2000-01-01' + (n % 9000)::INT AS day, md5(n::TEXT) AS note"
        )
        duckdb.execute(f"COPY (SELECT {columns} FROM range({rows}) AS t(n)) TO ? (FORMAT json)", [str(file)])
        return f'source T from json("{file}"); query {{ T }};'

    return script


def _streamed(name, script, **options):
    tenth, whole = (measured({name: script(rows)}, **options) for rows in (ROWS // 10, ROWS))
    assert whole["rows"] >= ROWS, whole["failed"]
    growth = whole["peak"] / tenth["peak"]
    peaks = [f"{tenth['peak']:.0f} MB", f"{whole['peak']:.0f} MB", f"{growth:.2f}×"]
    met = whole["peak"] < MOST_MEGABYTES and growth <= MOST_GROWTH
    return name, *peaks, f"{whole['first']:.1f} s of {whole['seconds']:.1f}", verdict(met)


def _streams():
    in_postgres = (
        "SELECT n, (n / 100.0)::{} AS price, DATE '2000-01-01' + n % 9000 AS day, md5(n::text) AS note "
        "FROM (SELECT generate_series(1, {{}}) AS n) s"
    )
    in_mariadb = (
        "SELECT CAST(seq AS SIGNED) AS n, CAST(seq / 100 AS DECIMAL(15, 2)) AS price, "
        "DATE '2000-01-01' + INTERVAL seq % 9000 DAY AS day, md5(seq) AS note FROM seq_1_to_{}"
    )
    yield _streamed("Parquet", _lineitem("parquet"))
    with running_postgres() as server, fresh_database(server) as url:
        yield _streamed("Postgres", _view(url, in_postgres.format("numeric(15, 2)")))
        execute(url, "DROP VIEW t")
        bare = _view(url, in_postgres.format("numeric(15, 2)::numeric"))
        yield _streamed("Postgres, a NUMERIC of no stated scale", bare)
    yield _streamed("CSV", _lineitem("csv"))
    with tempfile.TemporaryDirectory() as folder:
        yield _streamed("JSON Lines", _json_lines(folder))
    with running_mariadb() as server, fresh_mariadb_database(server) as url:
        yield _streamed("MariaDB", _view(url, in_mariadb))


def streaming():
    header = ("Source", "A tenth", "Peak", "Growth", "First batch", f"{MOST_MEGABYTES} MB, {MOST_GROWTH}×")
    print_table(f"Streaming {ROWS:,} rows", header, _streams())


def _tpch(scale):
    with placed(Data(scale), ALL_IN_PARQUET) as tables:
        return measured({each.name: f"{tables}\n{each.script}" for each in QUESTIONS}, memory_limit=LIMIT)


def spilling():
    small, large = _tpch(1), _tpch(10)
    rows = [
        (scale, f"{each['seconds']:.1f} s", f"{each['cpu']:.1f} s", f"{each['peak']:.0f} MB", len(each["failed"]))
        for scale, each in ((1, small), (10, large))
    ]
    print_table(f"TPC-H over Parquet under {LIMIT}", ("Scale", "Time", "CPU", "Peak", "Failed"), rows)
    times = large["seconds"] / small["seconds"]
    met = times <= MOST_TIMES and not large["failed"]
    print(f"\nScale 10 takes {times:.1f}× as long; at most {MOST_TIMES}×: {verdict(met)}", *large["failed"], sep="\n")


PARTS = {"streaming": streaming, "spilling": spilling}


def main(*parts):
    for part in parts or PARTS:
        PARTS[part]()
        print()


if __name__ == "__main__":
    main(*sys.argv[1:])
