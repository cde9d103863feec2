"""Documents and per-row queries: paths into JSON columns, MongoDB's indexes and batches, and LATERAL."""

import json
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from datetime import datetime, timedelta
from pathlib import Path
from urllib.parse import urlsplit

import adbc_driver_postgresql.dbapi as adbc
import duckdb

import relix
from tests.bench.peers import ENVIRONMENT, installed_python
from tests.bench.timing import best_of, print_table, verdict
from tests.bench.tpch import POSTGRES_SETTINGS
from tests.federation.backends.mongodb.answers import work_of
from tests.support.databases import execute, sent
from tests.support.servers.link import Link
from tests.support.servers.mariadb import fresh_mariadb_database, missing_mariadb, running_mariadb
from tests.support.servers.mongodb import fresh_mongo_database, missing_mongodb, running_mongodb
from tests.support.servers.postgres import fresh_database, missing_postgres, running_postgres

RUNS = 2
KEYS = """'id', n, 'kind', CONCAT('kind', n % 20), 'amount', n % 1000 * 0.25, 'note', MD5(CONCAT(n)),
    'user', {0}('name', CONCAT('user', n % 5000), 'age', n % 80)"""
GROUPED = "γ doc.kind, SUM(doc.amount) (d.events)"
# Each with its SQL over the documents' text.
QUESTIONS = {
    "two fields, grouped": (
        GROUPED,
        "SELECT doc->>'kind', sum((doc->>'amount')::DECIMAL(18, 2)) FROM texts GROUP BY 1",
    ),
    "the same, by a key that no document has": (
        "γ doc.rare, SUM(doc.amount) (d.events)",
        "SELECT doc->>'rare', sum((doc->>'amount')::DECIMAL(18, 2)) FROM texts GROUP BY 1",
    ),
    "a filter on a path": (
        "π doc.id (σ doc.user.name = 'user7' (d.events))",
        "SELECT (doc->>'id')::INT FROM texts WHERE (doc->>'$.user.name') = 'user7'",
    ),
    "two fields extracted, and grouped here": (
        "γ UCase(doc.kind), SUM(doc.amount) (d.events)",
        "SELECT upper(doc->>'kind'), sum((doc->>'amount')::DECIMAL(18, 2)) FROM texts GROUP BY 1",
    ),
}
LATEST = "π id, number (ρ P (σ id ≤ 1000 (d.people)) LATERAL (TOP 3 number DESC (σ buyer = P.id (d.sales))))"
FIELDS = {"n": "int64", "kind": "string", "price": "double", "at": "timestamp[ms]", "paid": "bool"}
SCHEMA = "n: NUMBER, kind: STRING, price: NUMBER, at: TIMESTAMP, paid: BOOLEAN"


def _rows(result):
    return sorted(map(tuple, result))


def _megabytes(count):
    return f"{count / 1e6:.3g}"


@contextmanager
def _session(url, **techniques):
    with relix.open(techniques=techniques) as db:
        yield db.define(f'connection d from database {{ url: "{url}" }};')


def _measure(url, query, runs=RUNS, **techniques):
    """Seconds on loopback, the rows, and the bytes that cross. Counting them is slow, so that is a run of its own."""
    with _session(url, **techniques) as db:
        seconds, rows = best_of(runs, lambda: db.relation(query).to_list())
    with Link(urlsplit(url).port) as link, _session(link.url_for(url), **techniques) as db:
        relation = db.relation(query)
        link.moved()
        relation.to_list()
        return seconds, _rows(rows), link.moved()


def _text_and_duckdb(url, query):
    with adbc.connect(url) as connection, connection.cursor() as cursor, duckdb.connect() as local:
        cursor.execute("SELECT doc::text AS doc FROM events")
        local.register("texts", cursor.fetch_arrow_table())
        return local.execute(query).fetchall()


def jsonb(url, count=1_000_000):
    document = f"jsonb_build_object({KEYS.format('jsonb_build_object')})"
    execute(url, f"CREATE TABLE events AS SELECT {document} AS doc FROM generate_series(1, {count}) n")
    execute(url, "VACUUM ANALYZE")
    with Link(urlsplit(url).port) as link:
        _text_and_duckdb(link.url_for(url), "SELECT 1")
        text_bytes = link.moved()

    def line(name):
        query, standard = QUESTIONS[name]
        ours, rows, moved = _measure(url, query)
        theirs, expected = best_of(RUNS, lambda: _text_and_duckdb(url, standard))
        if rows != _rows(expected):
            sys.exit(f"{name} is wrong")
        target = f"1×: {verdict(ours <= theirs)}" if query == GROUPED else ""
        return (
            name,
            f"{ours:.2f}",
            _megabytes(moved),
            f"{theirs:.2f}",
            _megabytes(text_bytes),
            f"{ours / theirs:.2f}×",
            target,
        )

    header = ("Work", "Relix, s", "MB", "Text and DuckDB, s", "MB", "Ratio", "Target")
    print_table(f"{count:,} jsonb documents in Postgres", header, map(line, QUESTIONS))


def _on_and_off(title, technique, cases):
    def line(case):
        name, url, query = case
        (on, rows, moved), (off, expected, more) = _measure(url, query), _measure(url, query, 1, **{technique: False})
        if rows != expected:
            sys.exit(f"{name} is wrong")
        return name, f"{on:.3f}", _megabytes(moved), f"{off:.3f}", _megabytes(more)

    print_table(title, ("Work", "Relix, s", "MB", f"Without `{technique}`, s", "MB"), map(line, cases))


def json_text(postgres, mariadb, count=100_000):
    document = f"json_build_object({KEYS.format('json_build_object')})"
    execute(
        postgres, f"CREATE TABLE texts AS SELECT {document} AS doc FROM generate_series(1, {count}) n; ANALYZE texts"
    )
    numbers, document = f"(SELECT seq AS n FROM seq_1_to_{count}) s", f"JSON_OBJECT({KEYS.format('JSON_OBJECT')})"
    execute(mariadb, f"CREATE TABLE events (doc JSON); INSERT INTO events SELECT {document} FROM {numbers}")
    cases = [("Postgres's json", postgres, GROUPED.replace("events", "texts")), ("MariaDB's JSON", mariadb, GROUPED)]
    _on_and_off(f"\nTwo fields of {count:,} documents that are stored as text, grouped", "json_paths", cases)


def lateral(url, count=1_000_000):
    execute(
        url,
        f"""CREATE TABLE people AS SELECT n AS id FROM generate_series(1, {count // 100}) n;
            CREATE TABLE sales AS SELECT n AS number, n % {count // 100} AS buyer FROM generate_series(1, {count}) n;
            CREATE INDEX ON sales (buyer); ANALYZE people, sales""",
    )
    cases = [("the last three sales of 1,000 people", url, LATEST)]
    _on_and_off(f"\nLATERAL over {count:,} rows in Postgres", "laterals", cases)


def _cpu_seconds(work):
    """The least of this process's, on all its threads."""
    times = []
    for _ in range(RUNS):
        started = time.process_time()
        result = work()
        times.append(time.process_time() - started)
    return min(times), result


def _pymongoarrow(uri, database, types):
    python = installed_python(ENVIRONMENT.with_name("pymongoarrow"), ("pymongoarrow",))
    script, request = (
        Path(__file__).parents[1] / "peers" / "mongo_arrow.py",
        json.dumps([uri, database, "t", types, RUNS]),
    )
    return json.loads(
        subprocess.run([python, "-W", "ignore", script, request], check=True, stdout=subprocess.PIPE).stdout
    )


def mongodb(uri, database, count=100_000):
    start = datetime(2024, 1, 1)
    database.t.insert_many(
        {"n": n, "kind": f"kind{n % 20}", "price": n % 1000 / 4, "at": start + timedelta(seconds=n), "paid": n % 2 == 0}
        for n in range(count)
    )
    # An emulated server takes too long over a full scan of them all.
    database.t.aggregate([{"$limit": count // 10}, {"$out": "few"}])
    database.few.create_index("n")

    @contextmanager
    def connected(uri, **techniques):
        with relix.open(techniques=techniques) as db:
            yield db.define(f"""connection d from mongodb {{ uri: "{uri}", database: "{database.name}" }};
                source T from d {{ table: "t", schema: {{ {SCHEMA} }} }};""")

    def search(is_on):
        with Link(urlsplit(uri).port) as link, connected(link.url_for(uri), document_indexes=is_on) as db:
            db.relation("λ 1 (d.few)").to_list()
            link.moved()
            relation = db.relation("π kind (σ n = 7 (d.few))")
            seconds, [pipeline] = best_of(1, lambda: sent(relation))
            return (
                "on" if is_on else "off",
                f"{seconds:.3f}",
                _megabytes(link.moved()),
                work_of(database, pipeline, "few"),
            )

    header = ("`document_indexes`", "s", "MB", "Documents or keys examined")
    print_table(f"\nOne of {count // 10:,} MongoDB documents, with no schema", header, map(search, (True, False)))

    def read(case):
        name, query, types = case
        with Link(urlsplit(uri).port) as link, connected(link.url_for(uri)) as db:
            ours, table = _cpu_seconds(lambda: db.relation(query).to_arrow())
            moved = link.moved() / RUNS
            theirs, rows = _pymongoarrow(link.url_for(uri), database.name, types)
            if not table.num_rows == rows == count or sum(table["n"].to_pylist()) != sum(range(count)):
                sys.exit(f"{name} is wrong")
            return (
                name,
                f"{ours:.2f}",
                _megabytes(moved),
                f"{theirs:.2f}",
                _megabytes(link.moved() / RUNS),
                f"{ours / theirs:.1f}×",
            )

    header = ("Read", "Relix, CPU s", "MB", "pymongoarrow, CPU s", "MB", "Ratio")
    cases = [("five declared fields", "T", FIELDS), ("no schema", "d.t", None)]
    print_table(f"\n{count:,} MongoDB documents to Arrow: the client's CPU", header, map(read, cases))


def main():
    if missing := missing_postgres() or missing_mariadb() or missing_mongodb():
        sys.exit(missing)
    with ExitStack() as stack:
        postgres = stack.enter_context(fresh_database(stack.enter_context(running_postgres(POSTGRES_SETTINGS))))
        jsonb(postgres)
        json_text(postgres, stack.enter_context(fresh_mariadb_database(stack.enter_context(running_mariadb()))))
        lateral(postgres)
    with running_mongodb() as uri, fresh_mongo_database(uri) as database:
        mongodb(uri, database)
