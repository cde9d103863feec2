"""The timeout, cancel(), Ctrl-C and closing. Each piece of work would take hours, so ending at all is stopping."""

import select
import signal
import socket
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest

import relix
from relix import QueryExecutionError, RelixError
from tests.reliability.long_work import LONG_PHASES, LONG_WORK, in_duckdb, parsing
from tests.reliability.servers import PATIENCE, Postgres, eventually, our_threads
from tests.support.databases import execute
from tests.support.servers.proxy import proxy_to
from tests.support.servers.web import Reply, serving


@contextmanager
def once(ready, stop):
    """Calls `stop` from another thread, as soon as `ready()`."""

    def wait_and_stop():
        try:
            eventually(ready)
        finally:
            stop()

    with ThreadPoolExecutor(1) as pool:
        stopping = pool.submit(wait_and_stop)
        yield
        stopping.result()


def answers(db):
    db.define('source Three from generator { name: "Range", lo: "1", hi: "3" };')
    return db.relation("Three").count() == 3


@pytest.mark.parametrize("way", ["cancel", "ctrl-c"])
@pytest.mark.parametrize("work", LONG_WORK)
def test_local_work_stops_and_the_session_goes_on(tmp_path, ctrl_c, work, way):
    before, ended = our_threads(), threading.Event()

    def stop():
        while not ended.wait(0.4):
            if way == "ctrl-c":
                ctrl_c()
                return
            db.cancel()

    with relix.open(timeout=PATIENCE) as db:
        rows, stopper = work(db, tmp_path).stream(), threading.Thread(target=stop)
        try:
            with pytest.raises((QueryExecutionError, KeyboardInterrupt)) as caught:
                stopper.start(), next(rows)
        finally:
            ended.set()
            stopper.join()
        assert str(caught.value) == ("the query was cancelled" if way == "cancel" else "")
        assert answers(db)
    eventually(lambda: our_threads() <= before)


@pytest.mark.parametrize("phase", LONG_PHASES)
def test_each_phase_before_the_rows_stops(db, tmp_path, phase):
    """The cancels come all the time, so only a phase that never looks for one can end in another way."""
    work, ended = phase(db, tmp_path, 1000), threading.Event()

    def cancel():
        while not ended.wait(0.002):
            db.cancel()

    with ThreadPoolExecutor(1) as pool:
        pool.submit(cancel)
        try:
            with pytest.raises(QueryExecutionError, match="cancelled"):
                work()
        finally:
            ended.set()
    assert answers(db)


@pytest.mark.parametrize("call", ["glob.glob", "sqlglot.tokens.Tokenizer.tokenize"])
def test_a_library_call_without_checkpoints_is_left(db, tmp_path, monkeypatch, call):
    (tmp_path / "a.csv").write_text("k\n1\n")
    db.define('source S from csv("*.csv") { schema: { k: NUMBER } };')
    released, returned = threading.Event(), threading.Event()

    def stall(*arguments, **options):
        db.cancel()
        released.wait(30)
        returned.set()

    monkeypatch.setattr(call, stall)
    with pytest.raises(QueryExecutionError, match="cancelled"):
        db.relation("S").explain() if call == "glob.glob" else db.from_sql("SELECT 1")
    assert not returned.is_set()
    released.set()


@pytest.mark.slow
def test_the_timeout_stops_parsing(tmp_path):
    with relix.open(timeout=0.1) as db, pytest.raises(QueryExecutionError, match=r"timeout of 0\.1 s"):
        parsing(db, tmp_path, 150_000)()


@pytest.mark.slow
def test_a_long_statement_that_hears_no_interrupt_is_left(db):
    """DuckDB hears none while it plans. A function that does not return stands in for that."""
    before, entered, released = our_threads(), threading.Event(), threading.Event()
    db.function("Stuck", lambda text: entered.set() or released.wait(PATIENCE), ["STRING"], "BOOLEAN")
    db.table("T", [{"s": "a"}])
    stuck = db.relation(f"γ COUNT(*) → n (σ Stuck(s) = true ∧ s ≠ '{'x' * 20_000}' (T))")
    with once(entered.is_set, db.cancel), pytest.raises(QueryExecutionError, match="cancelled"):
        stuck.to_list()
    assert "relix-call" in {each.name for each in threading.enumerate()} and answers(db)
    released.set()
    db.close()
    eventually(lambda: our_threads() <= before)


def test_a_locked_sqlite_file_is_waited_for(db, tmp_path):
    with closing(sqlite3.connect(tmp_path / "t.db", isolation_level=None, check_same_thread=False)) as reader:
        reader.executescript("CREATE TABLE t (k INTEGER); BEGIN; SELECT * FROM t")
        rows = db.connection("lite", "sqlite:///t.db").table("T", [{"k": 1}])
        with once((tmp_path / "t.db-journal").exists, lambda: time.sleep(0.3) or reader.rollback()):
            rows.write_table("lite.t", mode="append")
    assert db.relation("lite.t").count() == 1


def test_the_timeout_is_for_each_execution(tmp_path):
    with relix.open(timeout=0.3) as db:
        relation = in_duckdb(db, tmp_path)
        for run in (relation.to_list, relation.to_batches, lambda: relation.write_csv(tmp_path / "out.csv")):
            with pytest.raises(QueryExecutionError, match=r"timeout of 0\.3 s"):
                run()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("timeout", [0, -1, "5", True, float("nan"), float("inf")])
def test_a_timeout_is_a_positive_number(timeout):
    with pytest.raises(RelixError, match="positive number of seconds"):
        relix.open(timeout=timeout)


def test_closing_a_stream_does_not_wait_for_more_rows(db):
    db.define('source R from generator { name: "Range", lo: "1", hi: "9000000000000" };')
    with db.relation("σ n % 9000000000000 < 1500000 (R)").stream() as rows:
        assert next(rows) == (1,)
    assert answers(db)


def test_a_cancel_with_nothing_running_is_forgotten(db):
    db.cancel()
    assert answers(db)


def test_a_cancelled_stream_fails_at_its_next_row(db):
    db.define('source N from generator { name: "Naturals" };')
    rows, batches = db.relation("N").stream(), db.relation("N").to_batches()
    unstarted = db.relation("N").stream()
    next(rows), next(batches)
    db.cancel()
    for each in (rows, batches, unstarted):
        with pytest.raises(QueryExecutionError, match="cancelled"):
            next(each)


def test_an_event_loops_signals_still_reach_it(db):
    def rows():
        signal.raise_signal(signal.SIGUSR1)
        eventually(lambda: select.select([heard], [], [], 0)[0])
        yield (1,)

    heard, told = socket.socketpair()
    told.setblocking(False)
    handler, before = signal.signal(signal.SIGUSR1, lambda *_: None), signal.set_wakeup_fd(told.fileno())
    with heard, told:
        try:
            db.source("S", {"n": "NUMBER"}, rows)
            assert db.relation("S").count() == 1
        finally:
            signal.signal(signal.SIGUSR1, handler)
            assert signal.set_wakeup_fd(before) == told.fileno()


@pytest.mark.parametrize("way", ["cancel", "ctrl-c", "close the stream"])
def test_the_server_stops(db, server, ctrl_c, way):
    rows = db.connection("d", server.url).relation("d.slow").stream()
    stop = {"cancel": db.cancel, "ctrl-c": ctrl_c, "close the stream": rows.close}[way]
    with once(server.is_slow, stop), pytest.raises(KeyboardInterrupt if way == "ctrl-c" else QueryExecutionError):
        next(rows)
    eventually(server.is_idle)
    assert db.relation("d.small").count() == 10


def test_closing_the_session_stops_the_server(db, server):
    slow = db.connection("d", server.url).relation("d.slow")
    with once(server.is_slow, db.close), pytest.raises(RelixError, match="session is closed"):
        slow.to_list()
    eventually(server.is_idle)


def test_the_timeout_frees_the_server_of_a_stream_that_nobody_reads(postgres_db):
    server = Postgres(postgres_db)
    with relix.open(timeout=1) as db, pytest.raises(QueryExecutionError, match="timeout"):
        rows = db.connection("d", server.url).relation("d.large").stream()
        next(rows)
        eventually(server.is_idle)
        list(rows)


def test_a_query_that_was_sent_ahead_stops_when_the_run_fails(tmp_path, server):
    def rows():
        eventually(server.is_slow)
        raise ValueError("no rows today")

    with relix.open(techniques={"keys": False}) as db:
        db.connection("d", server.url).connection("e", server.url).source("S", {"m": "NUMBER"}, rows)
        with pytest.raises(QueryExecutionError, match="no rows today"):
            db.relation("S × π n → a (e.small) × π n (d.slow)").as_written().to_list()
        eventually(server.is_idle)


@pytest.mark.parametrize("read", ["rows", "catalog"])
def test_a_silent_server_is_left(db, proxy, read):
    small = db.connection("d", proxy.url).relation("d.small")
    assert small.count() == 10
    proxy.silent = True
    with once(proxy.ignored.is_set, db.cancel), pytest.raises(QueryExecutionError, match="cancelled"):
        small.to_list() if read == "rows" else db.tables("d")
    proxy.silent = False
    proxy.cut()


def test_a_request_is_hung_up_on(db):
    with serving([]) as web, proxy_to(web.url) as proxy:
        db.define(f'source S from http {{ url: "{proxy.url}/rows" }};')
        proxy.silent = True
        with once(proxy.ignored.is_set, db.cancel), pytest.raises(QueryExecutionError, match="cancelled"):
            db.relation("S").to_list()
        eventually(lambda: not proxy.clients)


def test_the_wait_before_a_retry_ends(db):
    with serving(lambda seen: Reply(status=503, headers={"Retry-After": 59})) as web:
        db.define(f'source S from http {{ url: "{web.url}/rows" }};')
        with once(lambda: web.seen, db.cancel), pytest.raises(QueryExecutionError, match="cancelled"):
            db.relation("S").to_list()
        assert len(web.seen) == 1


@pytest.mark.parametrize("way", ["cancel", "ctrl-c"])
@pytest.mark.parametrize("server", ["postgres", "mariadb"], indirect=True)
def test_a_write_stops_and_changes_nothing(db, server, ctrl_c, way):
    in_postgres = "CREATE TABLE t (n int CHECK (pg_sleep(10000) IS NOT NULL))"
    in_mariadb = "CREATE TABLE t (n int); CREATE TRIGGER slowly BEFORE INSERT ON t FOR EACH ROW DO sleep(10000)"
    execute(server.url, in_postgres if isinstance(server, Postgres) else in_mariadb)
    rows = db.connection("d", server.url).relation("d.small")
    stop, error = (db.cancel, QueryExecutionError) if way == "cancel" else (ctrl_c, KeyboardInterrupt)
    with once(server.is_slow, stop), pytest.raises(error):
        rows.write_table("d.t", mode="append")
    eventually(server.is_idle)
    assert db.relation("d.t").count() == 0


def test_ctrl_c_that_is_heard_late_spares_the_next_query(db, ctrl_c, monkeypatch):
    """Python raises at once, and the thread that listens for the signal may not have had its turn yet."""
    receive, heard, next_query = socket.socket.recv, threading.Event(), threading.Event()

    def late(self, size):
        numbers = receive(self, size)
        if threading.current_thread().name == "relix-ctrl-c" and not heard.is_set():
            next_query.wait(0.3)
            threading.Timer(0.1, heard.set).start()
        return numbers

    def rows():
        next_query.set()
        heard.wait(PATIENCE)
        return [(1,)]

    monkeypatch.setattr(socket.socket, "recv", late)
    first = db.source("A", {"n": "NUMBER"}, lambda: ctrl_c() or eventually(lambda: False))
    second = db.source("B", {"n": "NUMBER"}, rows)
    with pytest.raises(KeyboardInterrupt):
        first.to_list()
    try:
        assert second.to_list() == [(1,)]
    except KeyboardInterrupt:
        pytest.fail("the earlier Ctrl-C stopped this query")
