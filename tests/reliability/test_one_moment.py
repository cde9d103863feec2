"""All that one execution reads from one database comes from one snapshot of it, while others write."""

import sqlite3
import threading
from contextlib import closing, contextmanager

import psycopg
import pytest
import sqlalchemy

import relix
from tests.support.databases import execute
from tests.support.servers.mariadb import connect_mariadb
from tests.support.servers.pgbouncer import missing_pgbouncer, running_pgbouncer
from tests.support.servers.postgres import running_postgres, running_replica

RUNS = 8
TABLES = "; ".join(f"CREATE TABLE {each} (id int, n int); INSERT INTO {each} VALUES (1, 0)" for each in "ab")
# No server is sent a Python function, so each table has a scan of its own.
BOTH = "π n (π Same(n) → n ({0}.a)) ⊎ π n ({1}.b)"
JOINED = "π x, n ((π Same(id) → id, n → x ({0}.a)) ⋈ π id, n ({1}.b))"


@contextmanager
def writing(step):
    """Calls `step` again and again, in another thread."""
    done, failures = threading.Event(), []

    def repeat():
        try:
            while not done.wait(0.001):
                step()
        except Exception as error:
            failures.append(error)

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
    assert failures == []


@contextmanager
def counting_up(url, statements=("UPDATE a SET n = n + 1", "UPDATE b SET n = n + 1")):
    if url.startswith("sqlite"):
        connection = sqlite3.connect(url.partition(":///")[2], check_same_thread=False, isolation_level=None)
    else:
        connection = connect_mariadb(url) if url.startswith("mysql") else psycopg.connect(url, autocommit=True)
    cursor = connection.cursor()
    with closing(connection), writing(lambda: [cursor.execute(each) for each in ("BEGIN", *statements, "COMMIT")]):
        yield


def assert_one_moment(db, first="d", second="d", runs=RUNS):
    db.function("Same", lambda value: value, ["NUMBER"], "NUMBER")
    both, joined = (db.relation(each.format(first, second)) for each in (BOTH, JOINED))
    assert both.optimized().explain().count("PushedScan") == joined.optimized().explain().count("PushedScan") == 2
    pairs = [tuple(row[0] for row in both.to_list()) for _ in range(runs)]
    pairs += [tuple(row) for _ in range(runs) for row in joined.stream()]
    assert [each for each in pairs if len(each) != 2 or each[0] != each[1]] == []
    assert len(pairs) == 2 * runs
    assert len(set(pairs)) > 1, "the writer never ran"


@pytest.fixture(params=["postgres", "mariadb", "sqlite", pytest.param("mysql", marks=pytest.mark.soak)])
def url(request, tmp_path):
    if request.param == "sqlite":
        execute(found := f"sqlite:///{tmp_path}/d.db", "PRAGMA journal_mode = WAL")
    else:
        found = request.getfixturevalue(f"{request.param}_db")
    execute(found, TABLES)
    return found


@pytest.mark.parametrize("way", ["url", "two names", "engine"])
def test_two_scans_agree_under_a_writer(db, url, way):
    driver = url.replace("mysql:", "mysql+pymysql:").replace("postgresql:", "postgresql+psycopg:")
    options = {} if url.startswith("sqlite") else {"isolation_level": "READ COMMITTED"}
    engine = sqlalchemy.create_engine(driver, **options)
    db.connection("d", engine if way == "engine" else url).connection("e", url)
    with counting_up(url):
        assert_one_moment(db, "d", "e" if way == "two names" else "d")
    engine.dispose()


def test_a_table_that_is_truncated_and_filled_again_never_looks_empty(db, postgres_db):
    execute(postgres_db, TABLES)
    with counting_up(postgres_db, ["UPDATE a SET n = n + 1", "TRUNCATE b", "INSERT INTO b TABLE a"]):
        assert_one_moment(db.connection("d", postgres_db))


@pytest.mark.skipif(bool(missing_pgbouncer()), reason=missing_pgbouncer() or "")
@pytest.mark.parametrize("connections", [1, 4])
def test_behind_a_pooler_even_one_with_a_single_connection(db, postgres_db, connections):
    execute(postgres_db, f"{TABLES}; CREATE TABLE big AS SELECT generate_series(1, 1500000) AS n")
    with running_pgbouncer(postgres_db, connections) as pooled, counting_up(postgres_db):
        assert_one_moment(db.connection("d", pooled))
        assert db.relation("π n (d.big) ⊎ π n (σ Same(n) ≥ 0 (d.a))").to_arrow().num_rows == 1_500_001


def test_on_a_replica(db, postgres):
    """The primary is its own, as all of that is copied."""
    with running_postgres({"max_wal_senders": 2}) as primary:
        execute(primary, TABLES)
        with running_replica(primary) as replica, counting_up(primary):
            assert_one_moment(db.connection("d", replica))


def test_a_retry_is_inside_the_snapshot(db, url, tmp_path):
    """The file's last number is wider than its first rows let one guess, so the query is run twice."""
    (tmp_path / "wide.csv").write_text("id,v\n" + "2,1\n" * 30_000 + "1,0.0000000000000000000001\n")
    db.connection("d", url).read_csv("wide.csv", schema={"id": "NUMBER", "v": "NUMBER"})
    db.function("Same", lambda value: value, ["NUMBER"], "NUMBER")
    query = db.relation("π x, n, v ((π Same(id) → id, n → x (d.a)) ⋈ wide ⋈ d.b)")
    with counting_up(url):
        assert [x - n for _ in range(3) for x, n, _ in query.to_list()] == [0] * 3


def test_large_scans_that_are_open_at_once_take_turns(db, url):
    db.connection("d", url).define('source N from generator { name: "Range", lo: "1", hi: "70000" };')
    db.relation("N").write_table("d.big")
    db.define("One := [\n| n |\n| 0 |\n];")
    rows = db.relation("σ n > 1 (d.big) ⊎ One ⊎ σ n < 70000 (d.big)")
    assert rows.optimized().explain().count("PushedScan") == 2
    assert sum(row["n"] for row in rows.stream()) == 2 * sum(range(70_001)) - 70_001
    with rows.stream() as abandoned:
        next(abandoned)
    assert rows.write_table("d.big", "append") == 139_999


def test_a_duckdb_file_is_locked_between_two_scans(db, tmp_path):
    execute(url := f"duckdb:///{tmp_path}/d.db", TABLES)
    refusals = []

    def try_to_write(value):
        try:
            db.table("T", {"id": [1], "n": [1]}).write_table("d.b", "replace")
        except relix.QueryExecutionError as error:
            refusals.append(str(error))
        return value

    db.connection("d", url).function("Same", try_to_write, ["STRING"], "STRING")
    assert db.relation("π x, n ((π CInt(Same(CStr(id))) → id, n → x (d.a)) ⋈ d.b)").to_list() == [(0, 0)]
    assert "still using the file" in refusals[0]


def test_mongodb_where_it_has_snapshots(db, replicated_mongo_db):
    database = replicated_mongo_db
    for name in "ab":
        database[name].insert_one({"id": 1, "n": 0})

    def step():
        with database.client.start_session() as session, session.start_transaction():
            for name in "ab":
                database[name].update_one({}, {"$inc": {"n": 1}}, session=session)

    with writing(step):
        assert_one_moment(db.connection("d", database))


@pytest.mark.parametrize("url", ["postgres", "mariadb"], indirect=True)
def test_inside_a_transaction_that_has_written(db, url):
    execute(url, "CREATE TABLE w (n int)")
    db.connection("d", url).function("Same", lambda value: value, ["NUMBER"], "NUMBER")
    with counting_up(url), db.transaction("d"):
        db.table("T", {"n": [-1]}).write_table("d.w", "replace")
        three = db.relation(f"τ n ({BOTH.format('d', 'd')} ⊎ π Same(n) → n (d.w))")
        assert {(written, a == b) for (written,), a, b in (three.to_list() for _ in range(RUNS))} == {(-1, True)}
