"""Relations, results and errors cross to other processes."""

import copy
import gc
import multiprocessing
import pickle
import sqlite3
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from datetime import UTC, datetime
from functools import partial

import pyarrow as pa
import pytest
import sqlalchemy

import relix
from relix import col
from tests.hosts import workers
from tests.reliability.servers import our_threads
from tests.support.databases import execute, rows

SCRIPT = """
    source Numbers from generator { name: "Range", lo: "1", hi: "3" };
    Big := { σ n > 1 (T) };
    def Twice(x: NUMBER): NUMBER := { x * 2 };
"""


def sent_away(session, *relations):
    """Copies that no longer have their session to go back to."""
    pickled = [pickle.dumps(each) for each in relations]
    session.close()
    return [pickle.loads(each) for each in pickled]


@pytest.fixture
def db(db, tmp_path):
    db.table("T", {"n": [1, 2, 3], "next": [2, 3, 4]})
    (tmp_path / "a.csv").write_text("n,word\n2,two\n")
    (tmp_path / "a.json").write_text('[{"n": 2, "Deep": {"x": 1.5}}]')
    db.read_csv("a.csv", name="C"), db.read_json("a.json", name="J")
    db.function("Double", workers.double, ["NUMBER"], "NUMBER").source("S", {"n": "NUMBER"}, workers.three_rows)
    db.connector("mine", workers.connector).define('connection m from mine { n: "7" };')
    yield db.define(SCRIPT).define('source M from m { table: "t", schema: { n: NUMBER } };')
    gc.collect()


@pytest.mark.parametrize(
    "build",
    [
        lambda db: db.relation("π Twice(n) → a, Double(n) → b, Round(n / 3, 2) → c (Big ⋈ S)"),
        lambda db: db.relation("C").join(db.relation("T"), "n").optimized(),
        lambda db: db.relation("π Deep.x (J)").as_written(),
        lambda db: db.relation("M ⊎ Numbers").sort("n"),
        lambda db: db.relation("T").closure("n", "next").sort("n", "next"),
        lambda db: db.relation("π n (Big)").fix("F", lambda f: f.select("n < 6").project("n + 1 → n")).sort("n"),
        lambda db: db.from_sql("SELECT n / 2 AS h, upper(word) FROM T LEFT JOIN C USING (n) ORDER BY n"),
        lambda db: db.from_sql("SELECT n FROM T WHERE EXISTS (SELECT 1 FROM C WHERE C.n < T.n + $k) ORDER BY 1", k=1),
        lambda db: db.materialize("Kept", db.relation("J")),
        lambda db: db.relation('relix.schema("T")'),
        lambda db: db.script("query Big;")[0],
    ],
)
def test_a_relation_arrives_as_it_was(db, build):
    relation = build(db)
    expected = rows(relation), relation.schema(), relation.render(), relation.label, relation.model.definitions()
    (arrived,) = sent_away(db, relation)
    assert (rows(arrived), arrived.schema(), arrived.render(), arrived.label, arrived.model.definitions()) == expected
    assert pickle.loads(pickle.dumps(arrived)).limit(1).count() == 1


def test_a_long_chain_is_not_too_deep(db):
    db.define("V0 := { T };" + "".join(f"V{k + 1} := {{ δ (V{k}) }};" for k in range(400)))
    (arrived,) = sent_away(db, db.relation("V400"))
    assert arrived.count() == 3


def test_relations_that_arrive_apart_share_a_session_which_closes_with_them(db):
    threads = our_threads()
    left, right = sent_away(db, db.relation("T"), db.relation("C"))
    assert rows(left.join(right).project("Twice(Double(n)) → m")) == [(8,)]
    del left, right
    gc.collect()
    assert our_threads() <= threads


def test_a_copy_in_the_same_process_belongs_to_the_open_session(db):
    table = db.relation("T")
    assert pickle.loads(pickle.dumps(table)).intersect(copy.deepcopy(table)).count() == 3


def test_options_travel():
    clock = partial(datetime, 2020, 1, 2, tzinfo=UTC)
    db = relix.open(clock=clock, max_materialized_rows=2)
    table = db.table("T", {"n": [3, 1, 2]})
    now, ordered = sent_away(db, table.limit(1).project("NOW() → now"), table.sort("n"))
    assert now.scalar() == clock()
    with pytest.raises(relix.QueryExecutionError, match="max_materialized_rows"):
        ordered.to_list()


def test_only_the_rows_that_it_reads_travel(db):
    numbers = pa.table({"n": pa.array(range(100_000))})
    db.table("Other", numbers)
    few = db.table("Few", numbers.slice(5, 2))
    assert len(pickle.dumps(few)) < 20_000
    (arrived,) = sent_away(db, few)
    assert rows(arrived) == [(5,), (6,)]
    with pytest.raises(relix.QueryExecutionError, match="the table 'Other' did not travel"):
        arrived.select("n ∈ (π n (Other))").to_list()


@pytest.mark.parametrize(
    ("query", "named"),
    [
        ("π Lambda(n) (T)", "the function 'Lambda'"),
        ("Local", "the source 'Local'"),
        ("Custom", "the connector 'local'"),
        ("live.t", "connection 'live' cannot be pickled, as it is an Engine"),
    ],
)
def test_what_cannot_travel_is_named_and_hinders_no_other_relation(db, tmp_path, query, named):
    execute(url := f"sqlite:///{tmp_path}/a.db", "CREATE TABLE t (n INTEGER)")
    db.connection("live", sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool))
    db.function("Lambda", lambda n: n, ["NUMBER"], "NUMBER").source("Local", {"n": "NUMBER"}, lambda: [(1,)])
    db.connector("local", lambda *_: lambda *_: []).define("connection l from local { };")
    db.define('source Custom from l { table: "t", schema: { n: NUMBER } };')
    with pytest.raises(relix.RelixError, match=named) as caught:
        pickle.dumps(db.relation(query))
    assert isinstance(caught.value, pickle.PicklingError)
    (arrived,) = sent_away(db, db.relation("T"))
    assert arrived.count() == 3
    with pytest.raises(relix.RelixError, match="the function 'Lambda' did not travel"):
        arrived.project("Lambda(n)").to_list()
    with pytest.raises(relix.RelixError, match="connection 'live' did not travel"):
        arrived.write_table("live.u")


def test_a_session_a_stream_and_a_lambda_clock_are_refused(db):
    with relix.open(clock=lambda: None) as other, db.relation("T").stream() as stream:
        for subject, named in ((db, "a session"), (stream, "a stream"), (other.table("T", {"n": [1]}), "clock")):
            with pytest.raises(relix.RelixError, match=f"{named} cannot be pickled"):
                pickle.dumps(subject)


def test_a_sessions_own_env_limits_the_variables_that_a_worker_reads(monkeypatch, tmp_path):
    monkeypatch.setenv("HIDDEN", str(tmp_path))
    db = relix.open(env={})
    (arrived,) = sent_away(db, db.read_csv("${HIDDEN}/a.csv", schema={"n": "NUMBER"}))
    with pytest.raises(relix.RelixError, match="HIDDEN}, which is not set"):
        arrived.to_list()


def test_results_pickle(db):
    table = db.relation("T")
    result, provenance, why_not = table.run(), table.provenance("counting"), table.select("n > 1").why_not("n = 1")
    plain = [result, table.schema(), db.validate("query Nope;"), db.capture_catalog(), db.statements()[-3:]]
    assert pickle.loads(pickle.dumps(plain)) == plain
    assert list(pickle.loads(pickle.dumps(provenance))) == list(provenance)
    assert str(pickle.loads(pickle.dumps(why_not))) == str(why_not)
    assert table.select(pickle.loads(pickle.dumps(col("n") > 1))).count() == 2


@pytest.mark.parametrize("query", ["σ (", "π nope (T)", "Nope", "π 1 / (n - 1) (T)", 'σ "n" = 1 (T)'])
def test_errors_pickle(db, query):
    with pytest.raises(relix.RelixError) as caught:
        db.relation(query).to_list()
    arrived = pickle.loads(pickle.dumps(caught.value))
    assert (type(arrived), str(arrived), vars(arrived)) == (caught.type, str(caught.value), vars(caught.value))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("method", sorted({"spawn", "fork"} & set(multiprocessing.get_all_start_methods())))
def test_a_worker_runs_a_relation_with_its_own_variables(method, tmp_path, monkeypatch):
    for number, name in enumerate(("hunter2", "worker")):
        with closing(sqlite3.connect(tmp_path / f"{name}.db")) as connection:
            connection.executescript(f"CREATE TABLE t (n INTEGER); INSERT INTO t VALUES ({number})")
    monkeypatch.setenv("SHOP", "sqlite:///hunter2.db")
    with relix.open(base_dir=tmp_path) as db, ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
        db.connection("shop", "${SHOP}").function("Double", workers.double, ["NUMBER"], "NUMBER")
        words = db.table("Words", {"n": [0, 1], "word": ["here", "there"]})
        joined = pool.submit(workers.join, db.relation("shop.t"), words).result().project("word", "Double(n) → d")
        assert rows(joined) == [("here", 0)]
        assert b"hunter2" not in pickle.dumps(joined)
        (row,) = pool.submit(workers.run, joined, SHOP="sqlite:///worker.db").result().rows
        assert row.as_dict() == {"word": "there", "d": 2}
        with pytest.raises(relix.QueryExecutionError, match="zero"):
            pool.submit(workers.run, words.project("1 / n")).result()


def test_a_sandboxs_relation_is_refused():
    with (
        relix.open(sandbox={"declarations": SCRIPT.splitlines()[1]}) as db,
        pytest.raises(relix.RelixError, match="a sandbox's relation cannot be pickled"),
    ):
        pickle.dumps(db.relation("Numbers"))
