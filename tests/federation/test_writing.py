"""write_table and sql, against each real database."""

import subprocess
import sys
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import duckdb
import pytest
import sqlalchemy

import relix
from relix import col, when
from tests.support.databases import execute, sent

pytestmark = pytest.mark.slow


ROW = {
    "id": 1,
    "price %": Decimal("-1200.75"),
    "ratio": 0.1 + 0.2,
    "Text": " a'\"b,\n\\.é🙂 ",
    "blank": "",
    "flag": True,
    "day": date(2024, 3, 1),
    "clock": time(9, 30, 0, 5),
    "at": datetime(2024, 3, 1, 9, 30, 0, 123456, tzinfo=UTC),
    "tags": ["a", None],
    "to": {"n": 1},
}
ROWS = [ROW, {**dict.fromkeys(ROW), "id": 2}]
PRICES = "CREATE TABLE t (k VARCHAR(3) PRIMARY KEY, price DECIMAL(6, 2), note VARCHAR(9) DEFAULT 'new' NOT NULL)"


class Target:
    def __init__(self, db, url):
        self.db, self.url = db.connection("d", url), url

    def run(self, script):
        if self.url.startswith("duckdb"):
            with duckdb.connect(self.url.removeprefix("duckdb:///")) as connection:
                connection.execute(script)
        else:
            execute(self.url, script)

    def write(self, data, *args, **options):
        return self.db.table("Given", data).write_table("d.t", *args, **options)

    def rows(self):
        return sorted(map(tuple, self.db.relation("d.t").to_list()), key=lambda row: row[0])


@pytest.fixture(params=["postgres", "mariadb", "sqlite", "duckdb"])
def target(request, db, tmp_path):
    is_server = request.param in ("postgres", "mariadb")
    url = request.getfixturevalue(f"{request.param}_db") if is_server else f"{request.param}:///{tmp_path}/file.db"
    target = Target(db, url)
    target.run("SELECT 1")
    return target


@pytest.fixture
def prices(target):
    target.run(f"{PRICES}; INSERT INTO t VALUES ('a', 1, 'old'), ('b', 2, 'old')")
    return target


def test_a_new_table_reads_back_the_same(target):
    assert target.write(ROWS) == 2
    assert target.rows() == [tuple(row.values()) for row in ROWS]
    assert target.db.tables("d") == ["t"]
    with pytest.raises(relix.QueryExecutionError, match="cannot write 't': the table exists"):
        target.write(ROWS)
    assert target.db.relation("d.t").write_table("d.t", "upsert", "id") == 2
    assert target.rows() == [tuple(row.values()) for row in ROWS]


def test_the_modes(prices):
    prices.write({"PRICE": [Decimal("3.500")], "k": ["c"]}, "append")
    assert prices.rows() == [("a", 1, "old"), ("b", 2, "old"), ("c", 3.5, "new")]
    assert prices.write({"k": ["b", "d"], "price": [0.25, None]}, "upsert", keys="k") == 2
    assert prices.rows() == [("a", 1, "old"), ("b", 0.25, "old"), ("c", 3.5, "new"), ("d", None, "new")]
    prices.db.relation("π k, price * 4 → price (σ price < 2 (d.t))").write_table("d.t", "replace")
    assert prices.rows() == [("a", 4, "new"), ("b", 1, "new")]


def test_an_upsert_makes_its_table_and_tells_keys_apart_exactly(target):
    for value in (1, 2):
        target.write({"k": ["a", "A", "a "], "v": [value] * 3}, "upsert", keys=["k"])
    assert target.rows() == [("A", 2), ("a", 2), ("a ", 2)]


def test_a_refused_write_changes_nothing(prices):
    faults = [
        ({"k": ["c", "c"]}, "upsert", "several rows have the key k = c"),
        ({"k": ["c", None]}, "upsert", "the key 'k' is NULL"),
        ({"k": ["c", "c"]}, "replace", "(?i)unique|duplicate"),
        ({"k": ["c"], "prise": [1]}, "replace", "did you mean 'price'"),
        ({"k": ["c"], "price": ["1"]}, "append", "does not hold a STRING"),
        ({"k": ["c"], "price": [Decimal("1.0000000000000000001")]}, "replace", "'price'.*would be rounded"),
    ]
    for data, mode, message in faults:
        with pytest.raises(relix.QueryExecutionError, match=message):
            prices.write(data, mode, keys="k" if mode == "upsert" else None)
    assert prices.rows() == [("a", 1, "old"), ("b", 2, "old")]


@pytest.mark.parametrize("target", ["postgres", "mariadb"], indirect=True)
def test_what_a_server_would_round_or_cut(target):
    target.run("CREATE TABLE t (i INT, s VARCHAR(2), c CHAR(3), f FLOAT4, ts TIMESTAMP(0) NULL, d DATE)")
    noon = datetime(2024, 3, 1, 12, tzinfo=UTC)
    wrong = {"i": 1.5, "s": "ab ", "c": "a ", "f": 16777217, "ts": noon + timedelta(milliseconds=1), "d": noon}
    for column, value in wrong.items():
        with pytest.raises(relix.QueryExecutionError, match=f"column '{column}' is .* would"):
            target.write([{column: value}], "append")
    target.write(
        [{"i": 2.0, "s": 12, "c": "a", "f": 6.1, "ts": "2024-03-01T14:00:00+02:00", "d": "2024-03-01"}], "append"
    )
    assert target.rows() == [(2, "12", "a", 6.1, noon, noon.date())]


@pytest.mark.parametrize("target", ["postgres"], indirect=True)
def test_postgres_arrays_and_intervals(target):
    target.run("CREATE TABLE t (words text[], took interval)")
    row = (['a"\\\n', None, "NULL"], timedelta(days=-400, microseconds=1))
    target.write([dict(zip(("words", "took"), row, strict=True))], "append")
    assert target.rows() == [row]


@pytest.mark.parametrize("target", ["postgres", "mariadb", "sqlite"], indirect=True)
def test_replace_does_not_cascade(prices):
    prices.run("CREATE TABLE child (k VARCHAR(3), FOREIGN KEY (k) REFERENCES t (k) ON DELETE CASCADE)")
    with pytest.raises(relix.QueryExecutionError, match="would change those of 'child'"):
        prices.write({"k": ["a"]}, "replace")


@pytest.mark.parametrize("target", ["postgres", "mariadb", "sqlite"], indirect=True)
def test_a_callers_engine_is_written_through(prices):
    engine = sqlalchemy.create_engine(
        prices.url.replace("mysql:", "mysql+pymysql:").replace("postgresql:", "postgresql+psycopg:")
    )
    prices.db.connection("e", engine).sql("e", "SELECT k, price FROM t WHERE k = :k", k="b").write_table(
        "e.t", "replace"
    )
    engine.dispose()
    assert prices.rows() == [("b", 2, "new")]


KILLED = """
import os, sys, relix
from relix.api.writing import table_write

def dying(values, column, convert=table_write.convert_for_target, seen=[]):
    if seen:
        os._exit(9)
    seen.append(column)
    return convert(values, column)

table_write.convert_for_target = dying
db = relix.open().connection("d", sys.argv[1])
db.define('source N from generator { name: "Range", lo: "1", hi: "70000" };')
db.relation("N").write_table("d.t", "replace")
"""


def test_a_writer_that_dies_after_its_first_batch_leaves_the_table_whole(target):
    target.write({"n": [-1]})
    assert subprocess.run([sys.executable, "-c", KILLED, target.url]).returncode == 9
    assert (target.rows(), target.db.tables("d")) == ([(-1,)], ["t"])


def test_own_sql_takes_parameters_and_more_is_pushed_on_top(prices):
    text = "SELECT k, price, ':k $k' AS fixed, :odd AS odd -- or :k\nFROM t WHERE k IN ($keys) AND price >-$low;"
    odd = "'\\ %s ${HOME} --"
    query = prices.db.sql("d", text, keys=["a", "b"], low=-1, odd=odd)
    assert query.to_list() == [("b", 2, ":k $k", odd)]
    counted = query.select(col("k") != "B").aggregate([], "COUNT(*)")
    assert counted.to_list() == [(1,)]
    assert "COUNT(*)" in sent(counted)[0]
    assert prices.db.sql("d", "SELECT k FROM t WHERE k = COALESCE(:k, 'a')", k=None).scalar() == "a"
    prices.db.define('source S from d { query: "SELECT max(k) AS last FROM t", schema: { last: STRING } };')
    assert prices.db.relation("S").scalar() == "b"


def test_own_sql_is_one_query_that_only_reads(prices):
    for text in (
        "DELETE FROM t",
        "SELECT 1; DELETE FROM t",
        "SELECT 1) AS a, (SELECT 2",
        "SELECT $a",
        "SELECT nope FROM t",
    ):
        with pytest.raises(relix.AnalysisError):
            prices.db.sql("d", text)
    with pytest.raises(relix.RelixError):
        prices.db.sql("d", "WITH gone AS (DELETE FROM t RETURNING k) SELECT * FROM gone").to_list()
    assert len(prices.rows()) == 2


def test_short_forms_are_pushed(prices):
    table = prices.db.relation("d.t")
    joined = table.left_join(table.project("k", "note").select("k = 'a'"), "k")
    changed = joined.select(col("note").is_distinct_from(col("note_r")))
    query = changed.project("k", when(col("k") == "b", "yes").otherwise("no"), col("note").cast("STRING"))
    assert query.to_list() == [("b", "yes", "old")]
    assert query.optimized().explain().strip().startswith("PushedScan")


def test_mongodb_creates_and_replaces(db, mongo_db):
    db.connection("d", mongo_db)
    row = {"n": Decimal("0.1"), "big": 2**70, "at": datetime(2024, 3, 1, tzinfo=UTC), "to": {"$x": ["$n"]}}
    assert db.table("Given", [row]).write_table("d.t") == 1
    assert db.relation("π n, big, at, `to` (d.t)").to_list() == [tuple(row.values())]
    mongo_db.t.create_index("n", unique=True)
    key = mongo_db.t.find_one()["_id"]
    db.relation("π _id, 2 → n (d.t)").write_table("d.t", "replace")
    faults = [
        ({"n": [1, 1]}, "replace", "duplicate key"),
        ({"n": [datetime(2024, 3, 1, microsecond=1)]}, "replace", "would be cut"),
        ({"n": [1]}, "append", "standalone MongoDB has no transactions"),
    ]
    for data, mode, message in faults:
        with pytest.raises(relix.QueryExecutionError, match=message):
            db.table("Given", data).write_table("d.t", mode)
    assert (list(mongo_db.t.find()), db.tables("d")) == ([{"_id": key, "n": 2}], ["t"])


def test_a_mongodb_replica_set_appends_and_upserts(db, replicated_mongo_db):
    db.connection("d", replicated_mongo_db)
    db.table("Given", {"k": ["a"], "v": [1], "kept": [True]}).write_table("d.t", "upsert", "k")
    count = db.table("Given", {"k": ["a", "A"], "v": ["$k", 3]}).write_table("d.t", "upsert", "k")
    assert (count, count.inserted, count.updated) == (2, 1, 1)
    db.table("Given", {"k": ["b"]}).write_table("d.t", "append")
    for mode, keys, message in [("append", None, "duplicate key"), ("upsert", "k", "several rows")]:
        with pytest.raises(relix.QueryExecutionError, match=message):
            db.table("Given", {"k": ["c", "c"]}).write_table("d.t", mode, keys)
    found = list(replicated_mongo_db.t.find({}, {"_id": 0}))
    assert found == [{"k": "a", "v": "$k", "kept": True}, {"k": "A", "v": 3}, {"k": "b"}]


def test_a_table_made_for_durations_takes_more_of_them(target):
    first, second = timedelta(hours=30, microseconds=5), timedelta(minutes=-90)
    target.write({"id": [1], "took": [first]}, "upsert", "id")
    target.write({"id": [2], "took": [second]}, "upsert", "id")
    target.db.define('source Took from d { table: "t", schema: { id: NUMBER, took: DURATION } };')
    assert target.db.relation("τ id (Took)").to_list() == [(1, first), (2, second)]


@pytest.mark.parametrize("before", ["INTEGER", "DECIMAL(6, 1)"])
def test_a_column_that_gains_places_during_a_session_is_never_rounded(target, before):
    target.run(f"CREATE TABLE t (v {before}); INSERT INTO t VALUES (1)")
    assert target.rows() == [(1,)]
    target.run("DROP TABLE t; CREATE TABLE t (v DECIMAL(6, 2)); INSERT INTO t VALUES (1.55)")
    try:
        assert target.rows() == [(Decimal("1.55"),)]
    except relix.QueryExecutionError as error:
        assert "'v'" in str(error)


def test_a_postgres_boolean_that_becomes_a_number_is_not_read_as_true(db, postgres_db):
    target = Target(db, postgres_db)
    target.write({"v": [True]})
    older = db.relation("d.t")
    assert older.to_list() == [(True,)]
    target.run("ALTER TABLE t ALTER v TYPE integer USING 5")
    with pytest.raises(relix.QueryExecutionError, match="column 'v' is a number, not a boolean"):
        older.to_list()
    assert target.rows() == [(5,)]
