"""Connecting to Postgres: URLs, the catalog, streams and failures."""

import socket
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import islice
from urllib.parse import quote, urlsplit

import pytest

import relix
from tests.reliability.servers import eventually
from tests.support.databases import ask, execute, rows

ENDLESS = "CREATE VIEW endless AS SELECT generate_series(1, 1000000000000) AS n"


def others(pg, column="state"):
    """Something about each other connection to the database."""
    where = "datname = current_database() AND pid <> pg_backend_pid() AND backend_type = 'client backend'"
    return [value for (value,) in ask(pg.url, f"SELECT {column} FROM pg_stat_activity WHERE {where}")]


def failure(db, url, options=""):
    """A failed query's whole traceback, causes included."""
    db.define(f'connection c from jdbc {{ url: "{url}"{options} }};')
    db.define('source T from c { table: "t", schema: { n: NUMBER } };')
    with pytest.raises(relix.QueryExecutionError) as caught:
        db.relation("T").to_list()
    chain, error = [], caught.value
    while error:
        chain += traceback.format_exception_only(error)
        error = error.__cause__ or error.__context__
    return "".join(chain)


def test_every_form_of_url_connects(pg, db):
    password, role = "p@ss/w:rd#? +%", urlsplit(pg.url).path[1:]
    pg.create(
        f"CREATE ROLE {role} LOGIN SUPERUSER PASSWORD '{password}'; CREATE SCHEMA s; CREATE VIEW s.t AS SELECT 1 n"
    )
    place, encoded = pg.url.rpartition("@")[2], quote(password, safe="")
    forms = [
        f'url: "postgres://{role}:{encoded}@{place}?options=-c%20search_path=s"',
        f'url: "postgresql+psycopg://{role}:{encoded}@{place}?currentSchema=s"',
        f'url: "jdbc:postgresql://{place}?user={role}&password={encoded}&currentSchema=s&ssl=false"',
        f'url: "jdbc:postgresql://{place}?currentSchema=s", user: "{role}", password: "{password}"',
    ]
    try:
        for number, options in enumerate(forms):
            assert rows(db.define(f"connection c{number} from jdbc {{ {options} }};").relation(f"c{number}.t")) == [
                (1,)
            ]
    finally:
        pg.create(f"DROP ROLE {role}")


@pytest.mark.parametrize("password", ["hunter2", "hun%74er2", "hunter2/x", "hunter2#x", "1?hunter2", "hunter2%zz"])
def test_a_wrong_password_appears_nowhere(db, postgres, password):
    parts = urlsplit(postgres)
    report = failure(db, f"postgresql://{parts.username}:{password}@{parts.hostname}:{parts.port}/postgres")
    assert "authentication failed" in report or "percent-encode" in report
    assert "hun" not in report


def test_a_dead_server_is_an_error_with_the_drivers_as_its_cause(db):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        report = failure(db, f"postgresql://127.0.0.1:{reserved.getsockname()[1]}/x")
    assert "Connection refused" in report.splitlines()[0]
    assert "OperationalError" in report


def test_a_server_that_never_answers_times_out(db):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        assert "timeout" in failure(db, f"postgresql://127.0.0.1:{silent.getsockname()[1]}/x?connect_timeout=1")


def test_a_table_is_found_as_written_then_in_upper_then_in_lower_case(pg):
    pg.create('CREATE SCHEMA s; CREATE VIEW "Ab" AS SELECT 1 n; CREATE VIEW "AB" AS SELECT 2 n')
    pg.create("CREATE VIEW cd AS SELECT 3 n; CREATE MATERIALIZED VIEW s.cd AS SELECT 4 n")
    assert [pg.values(f"d.{name}") for name in ("Ab", "ab", "Cd", "S.CD", "public.cd")] == [[1], [2], [3], [4], [3]]
    with pytest.raises(relix.AnalysisError, match=r"cdd.*did you mean '(d\.)?cd'"):
        pg.rows("d.cdd")


def test_estimates_come_from_the_catalog(pg):
    pg.create("CREATE TABLE fresh (n int); CREATE TABLE t AS SELECT generate_series(1, 500) n; ANALYZE t")
    assert "~500 rows" in pg.plan("d.t")
    assert "~0" not in pg.plan("d.fresh")


def test_a_binding_converts_to_its_declared_types(pg):
    pg.create(
        "CREATE TABLE t (code int, price text, extra xml); INSERT INTO t VALUES (10, '1.50', NULL), (9, '2', NULL)"
    )
    pg.session.define('source T from d { table: "t", schema: { CODE: STRING, price: NUMBER } };')
    assert pg.rows("τ code (σ price > 1 (T))") == [("10", 1.5), ("9", 2)]


def test_no_rows_have_the_same_types(pg):
    pg.create("CREATE TABLE t (a int, b numeric(5, 2), c date, e text, f interval)")
    empty = pg.session.relation("d.t").to_arrow().schema
    pg.create("INSERT INTO t VALUES (1, 2, '2024-01-01', 'x', '1 day')")
    assert pg.session.relation("d.t").to_arrow().schema == empty


def test_a_read_cannot_write(pg):
    pg.create("CREATE SEQUENCE s; CREATE VIEW t AS SELECT nextval('s') n")
    with pytest.raises(relix.QueryExecutionError, match="read-only transaction"):
        pg.rows("d.t")


def test_closing_a_stream_stops_the_server(pg):
    with pg.create(ENDLESS).session.relation("d.endless").stream() as stream:
        assert len({row[0] for row in islice(stream, 3)}) == 3
    eventually(lambda: set(others(pg)) <= {"idle"})


def test_many_scans_are_open_at_once_and_may_change_threads(pg):
    relation = pg.create(ENDLESS).session.relation("d.endless")
    with ExitStack() as stack, ThreadPoolExecutor(2) as threads:
        streams = [stack.enter_context(relation.stream()) for _ in range(8)]
        assert [row[0] >= 1 for row in threads.map(next, streams)] == [True] * 8
    eventually(lambda: set(others(pg)) <= {"idle"})


def test_failed_and_abandoned_queries_leave_few_connections_and_none_after_close(pg):
    pg.create("CREATE TABLE t AS SELECT generate_series(0, 99) n")
    good, bad = pg.session.relation("d.t"), pg.session.relation("π 1 / n (d.t)")
    for _ in range(10):
        assert good.count() == 100
        with pytest.raises(relix.QueryExecutionError):
            bad.to_list()
        with good.stream() as stream:
            next(stream)
    eventually(lambda: others(pg) in ([], ["idle"]))
    pg.close()
    eventually(lambda: not others(pg))


def test_a_pooled_connection_that_died_is_replaced(pg):
    assert pg.create("CREATE VIEW t AS SELECT 1 n").values("d.t") == [1]
    assert others(pg, "pg_terminate_backend(pid, 5000)") == [True, True]  # the catalog's and the scan's
    assert pg.values("d.t") == [1]


def test_a_connection_lost_midway_is_an_error(pg):
    batches = iter(pg.create(ENDLESS).session.relation("d.endless").to_batches())
    next(batches)
    others(pg, "pg_terminate_backend(pid)")
    with pytest.raises(relix.QueryExecutionError, match="connection"):
        for _ in batches:
            pass


def test_a_column_dropped_since_the_catalog_was_read_is_an_error(pg):
    relation = pg.create("CREATE TABLE t (a int, b int)").session.relation("d.t")
    assert relation.to_list() == []
    execute(pg.url, "ALTER TABLE t DROP b")
    with pytest.raises(relix.QueryExecutionError, match="no column 'b'"):
        relation.to_list()
