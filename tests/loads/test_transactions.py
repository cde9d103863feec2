"""`transaction`: a parent and its children load together or not at all."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import pytest
import sqlalchemy

import relix
from tests.support.warehouse import counts, only

pytestmark = pytest.mark.slow

TABLES = """CREATE TABLE parent (id int PRIMARY KEY, name varchar(9)); INSERT INTO parent VALUES (1, 'old');
    CREATE TABLE child (id int PRIMARY KEY, parent int, FOREIGN KEY (parent) REFERENCES parent (id))"""


def load(db, parents, children, connection="dw"):
    db.table("P", {"id": parents, "name": ["new"] * len(parents)}).write_table(f"{connection}.parent", "append")
    db.table("C", {"id": children, "parent": children}).write_table(f"{connection}.child", "append")


def test_writes_commit_together_and_reads_inside_see_them(dw):
    dw.run(TABLES)
    before = dw.db.relation("τ id (dw.parent)")
    with dw.db.transaction("dw"):
        load(dw.db, [2], [1, 2])
        assert before.to_list() == [(1, "old"), (2, "new")]
        assert dw.db.relation("dw.parent ⋈ dw.child").count() == 2
        assert dw.db.sql("dw", "SELECT count(*) AS n FROM child").scalar() == 2
        if dw.kind != "duckdb":  # whose file no one else may open
            assert dw.rows("child") == []
    assert dw.rows("child") == [(1, 1), (2, 2)]


def test_an_error_of_the_program_or_of_a_write_rolls_everything_back(dw):
    dw.run(TABLES)
    with pytest.raises(ZeroDivisionError), dw.db.transaction("dw"):
        load(dw.db, [2], [2])
        raise ZeroDivisionError
    with pytest.raises(relix.QueryExecutionError, match=r"(?i)foreign key"), dw.db.transaction("dw"):
        load(dw.db, [2], [3])
    with pytest.raises(relix.QueryExecutionError, match="rolled back, as a write in it failed"):  # noqa: SIM117
        with dw.db.transaction("dw"):
            load(dw.db, [2], [2])
            with pytest.raises(relix.QueryExecutionError, match="no column 'nope'"):
                dw.write({"nope": [1]}, "append", table="dw.parent")
    assert (dw.rows("parent"), dw.rows("child")) == ([(1, "old")], [])
    load(dw.db, [2], [2])
    assert dw.rows("child") == [(2, 2)]


def test_a_large_write_reads_what_its_transaction_wrote(dw):
    dw.run("CREATE TABLE s (n int); CREATE TABLE t (n int PRIMARY KEY)")
    dw.db.define('source N from generator { name: "Range", lo: "1", hi: "70000" };')
    with dw.db.transaction("dw"):
        dw.db.relation("N").write_table("dw.s", "append")
        with dw.db.relation("dw.s").stream() as abandoned:
            next(abandoned)
        rest = dw.db.relation("dw.s").stream()
        next(rest)
        assert counts(dw.db.relation("π n + 70000 → n (dw.s)").write_table("dw.s", "replace")) == (70_000,) * 2 + (
            0,
            70_000,
        )
        dw.db.relation("σ n > 139990 (dw.s)").write_table("dw.t", "upsert", "n")
    assert 1 + sum(1 for _ in rest) == 70_000
    assert dw.ask("SELECT min(n), count(*) FROM s") + dw.ask("SELECT count(*) FROM t") == [(70_001, 70_000), (10,)]


@only("postgres", "sqlite", "duckdb")
def test_tables_are_made_and_altered_inside_it(dw):
    dw.run(TABLES)
    for fails in (True, False):
        with pytest.raises(KeyError) if fails else nullcontext(), dw.db.transaction("dw"):
            dw.write({"id": [1]}, "create")
            dw.write({"id": [2], "extra": [0.5]}, "append", evolve=True)
            assert dw.db.relation("τ id (dw.t)").to_list() == [(1, None), (2, 0.5)]
            if fails:
                raise KeyError
        assert ("t" in dw.db.tables("dw")) != fails
    assert dw.rows() == [(1, None), (2, 0.5)]


@only("mariadb", "mysql")
def test_mysql_refuses_what_would_commit_early(dw):
    dw.run(TABLES)
    for table in ("dw.t", "dw.parent"):
        with pytest.raises(relix.QueryExecutionError, match="would commit the transaction"), dw.db.transaction("dw"):
            load(dw.db, [2], [2])
            dw.write({"id": [9], "extra": [1]}, "append", table=table, evolve=True)
    assert (dw.rows("parent"), dw.db.tables("dw")) == ([(1, "old")], ["child", "parent"])


@only("postgres", "mariadb", "sqlite")
def test_it_outlives_a_failed_read_and_an_inner_block_joins_it(dw):
    dw.run(TABLES)
    driver = dw.url.replace("mysql:", "mysql+pymysql:").replace("postgresql:", "postgresql+psycopg:")
    engine = sqlalchemy.create_engine(driver)
    dw.db.connection("own", engine)
    for number, name in enumerate(("dw", "own"), 2):
        with dw.db.transaction(name):
            with dw.db.transaction(name):
                load(dw.db, [number], [number], name)
            with pytest.raises(relix.QueryExecutionError, match="zero"):
                dw.db.relation(f"π 1 / (id - 1) ({name}.parent)").to_list()
            assert (dw.db.relation(f"{name}.child").count(), len(dw.rows("child"))) == (number - 1, number - 2)
    engine.dispose()
    assert dw.rows("child") == [(2, 2), (3, 3)]


@only("postgres")
def test_it_belongs_to_its_thread_and_to_every_name_of_its_database(dw):
    dw.run(TABLES)
    dw.db.connection("same", dw.url)
    with pytest.raises(KeyError), dw.db.transaction("dw"), ThreadPoolExecutor(1) as other:
        load(dw.db, [2], [2], "same")
        assert other.submit(dw.db.relation("dw.parent").count).result() == 1
        other.submit(load, dw.db, [3], [3]).result()
        raise KeyError
    assert dw.rows("child") == [(3, 3)]


@only("postgres")
def test_values_read_inside_it_are_those_read_outside(dw):
    dw.run("""CREATE TABLE t AS SELECT 1::smallint s, 1.50::numeric n, 6.1::real f, true b, '\\x00'::bytea y,
        'é'::text x, 'infinity'::date i, date '0001-01-01' d, time '23:59:59.000001' c,
        '-infinity'::timestamp m, now() z,
        interval '1 month' v, '{"a": [1]}'::jsonb j, '{1,NULL}'::int[] a; INSERT INTO t (s) VALUES (2)""")
    rows = dw.db.relation("τ s (dw.t)")
    with dw.db.transaction("dw"):
        inside = rows.to_list()
    assert inside == rows.to_list()


@only("postgres")
def test_a_deferred_key_is_checked_at_the_commit(dw):
    dw.run(f"{TABLES[:-1]} DEFERRABLE INITIALLY DEFERRED); INSERT INTO child VALUES (1, 1)")
    with dw.db.transaction("dw"):
        dw.write({"id": [2]}, "replace", table="dw.parent")
        dw.write({"id": [2], "parent": [2]}, "replace", table="dw.child")
    with pytest.raises(relix.QueryExecutionError, match="cannot commit the transaction"), dw.db.transaction("dw"):
        dw.write({"id": [3]}, "replace", table="dw.parent")
    assert dw.rows("parent") == [(2, None)]


def test_a_backend_without_transactions_refuses_at_the_start(db, mongo_db):
    db.connection("m", mongo_db).connector("own", lambda name, options: lambda table, schema: [])
    db.define("connection o from own {};")
    for name, message in [("m", "standalone MongoDB has no transactions"), ("o", "has no transaction")]:
        with pytest.raises(relix.QueryExecutionError, match=message), db.transaction(name):
            pytest.fail("the block ran")


def test_mongodb_commits_together_or_not_at_all(db, replicated_mongo_db):
    replicated_mongo_db.parent.insert_one({"id": 1})
    db.connection("dw", replicated_mongo_db)
    for fails in (True, False):
        with pytest.raises(KeyError) if fails else nullcontext(), db.transaction("dw"):
            assert counts(db.table("P", {"id": [2, 3]}).write_table("dw.parent", "replace")) == (2, 2, 0, 1)
            db.relation("π id → parent (dw.parent)").write_table("dw.child", "upsert", "parent")
            assert db.relation("π parent (dw.child) ⊎ π id (dw.parent)").count() == 4
            assert replicated_mongo_db.parent.distinct("id") == [1]
            if fails:
                raise KeyError
    assert replicated_mongo_db.parent.distinct("id") == replicated_mongo_db.child.distinct("parent") == [2, 3]


def test_a_mongodb_write_that_cannot_end_in_time_is_refused_early(db, replicated_mongo_db):
    admin, limit = replicated_mongo_db.client.admin, "transactionLifetimeLimitSeconds"
    replicated_mongo_db.t.insert_many({"k": -n} for n in range(5000))
    before = admin.command({"setParameter": 1, limit: 10})["was"]
    try:
        with pytest.raises(relix.QueryExecutionError, match="after 10 s, and its 50,000 documents would take about"):
            db.connection("m", replicated_mongo_db).table("T", {"k": list(range(50_000))}).write_table(
                "m.t", "upsert", "k"
            )
    finally:
        admin.command({"setParameter": 1, limit: before})
    assert replicated_mongo_db.t.count_documents({}) == 5000


@only("postgres", "mariadb")
@pytest.mark.parametrize("mode", ["replace", "upsert"])
def test_a_write_sees_the_rows_that_others_committed_since_the_block_began(dw, mode):
    dw.run("CREATE TABLE t (id int, v int)")
    with dw.db.transaction("dw"):
        assert dw.db.relation("dw.t").count() == 0
        dw.run("INSERT INTO t VALUES (1, 0)")
        dw.write({"id": [1], "v": [5]}, mode, "id" if mode == "upsert" else None)
    assert dw.rows() == [(1, 5)]


@only("duckdb")
def test_a_file_s_other_name_is_in_it_too(dw):
    dw.run(TABLES)
    with dw.db.connection("same", dw.url).transaction("dw"):
        load(dw.db, [2], [2], "same")
    assert dw.rows("child") == [(2, 2)]
