"""What crosses a network: many keys, composite keys, round trips, and rows that are quicker to group here."""

import hashlib
import statistics
import uuid

import pytest

import relix
from relix_federation.backends.postgres.psycopg_reader import PipelinedReader
from tests.support.databases import execute, sent
from tests.support.servers.proxy import proxy_to

pytestmark = pytest.mark.slow

ROWS = 60_000
KEYS = range(0, ROWS, 5)
TABLES = {
    "postgres": f"""CREATE TABLE t AS SELECT i AS id, (i - 30000)::bigint * 300000000000000 AS big,
        'Zoë "\\' || i AS name,
        md5(i::text)::uuid AS code, i % 300 AS a, (i / 300)::text AS b, date '1900-01-01' + i AS day
        FROM generate_series(0, {ROWS - 1}) i; CREATE INDEX ON t (code); ANALYZE t""",
    "mariadb": f"""CREATE TABLE t (id int, big bigint, name varchar(20) CHARACTER SET latin1, code char(36), a int,
        b varchar(9), day date); INSERT INTO t SELECT seq, (CAST(seq AS SIGNED) - 30000) * 300000000000000,
        CONCAT('Zoë "\\', seq), NULL, seq % 300, seq DIV 300, DATE '1900-01-01' + INTERVAL seq DAY
        FROM seq_0_to_{ROWS - 1}""",
}


@pytest.fixture(params=list(TABLES))
def server(request, db):
    execute(url := request.getfixturevalue(f"{request.param}_db"), TABLES[request.param])
    db.connection("d", url)
    return request.param


def join(db, keys):
    """The ids that match, the rows that crossed, and what was sent."""
    db.table("K", keys)
    result = db.relation("π id (d.t ⋈ K)").run()
    (crossed,) = (each.rows for each in result.events if each.code == "SCAN" and each.target == "d.t")
    (how,) = (each.description for each in result.events if (each.stage, each.code) == ("EXECUTE", "KEYS"))
    return sorted(row["id"] for row in result.rows), crossed, how


def test_many_keys_of_each_kind_keep_every_match_and_few_other_rows(db, server, monkeypatch):
    found, crossed, how = join(db, {"name": [*(f'Zoë "\\{i}' for i in KEYS), 'zoë "\\1', "\0", "NULL", None]})
    assert (found, "Bloom" in how) == (list(KEYS), server == "mariadb")
    assert crossed < len(KEYS) * 1.03

    days = db.relation("π day (σ id < 11000 (d.t))").to_arrow()
    assert join(db, days) == (list(range(11_000)), 11_000, "sent the range of 11000 keys for day")

    pairs = {"a": [i % 300 for i in range(0, ROWS, 301)], "b": [str(i // 300) for i in range(0, ROWS, 301)]}
    pairs = {name: values[:90] for name, values in pairs.items()}
    found, crossed, how = join(db, pairs)
    assert (found, "a Bloom filter of 90 keys for a, b" in how) == (list(range(0, 90 * 301, 301)), True)
    assert crossed < 200  # the two lists alone admit 8,100

    monkeypatch.setattr("relix.execution.local.dynamic_filters.MOST_LISTED", 100)
    found, crossed, how = join(db, {"big": [(i - 30_000) * 300_000_000_000_000 for i in KEYS]})
    assert (found, how.startswith("sent a Bloom filter of 12000 keys for big")) == (list(KEYS), True)
    assert crossed < len(KEYS) * 1.03


@pytest.mark.parametrize("server", ["postgres"], indirect=True)
def test_many_uuids_are_sent_as_their_index_has_them(db, server):
    codes = [str(uuid.UUID(hashlib.md5(str(i).encode()).hexdigest())) for i in KEYS]
    assert join(db, {"code": [*codes[1:], codes[0].upper(), "x"]})[:2] == (list(KEYS[1:]), len(KEYS) - 1)
    assert '"code" = ANY(CAST(' in sent(db.relation("π id (d.t ⋈ K)"))[0]


@pytest.mark.parametrize("analysed", [False, True])
def test_a_look_up_by_key_takes_two_round_trips(db, postgres_db, analysed):
    execute(postgres_db, "CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a'), (2, 'b')")
    execute(postgres_db, "ANALYZE" if analysed else "SELECT")
    with proxy_to(postgres_db) as proxy:
        db.connection("d", proxy.url).relation("σ id = 1 (d.t)").to_list()
        # An answer that overtakes the rest of a pipeline would count as a trip of its own.
        proxy.answer_delay, trips = 0.02, []
        for _ in range(7):
            proxy.round_trips = 0
            assert db.relation("σ id = $id (d.t)", id=2).to_list() == [(2, "b")]
            trips.append(proxy.round_trips)
        assert statistics.median(trips) == 2
        execute(postgres_db, "ALTER TABLE t ADD COLUMN w int DEFAULT 7")
        proxy.cut()
        assert db.relation("σ id = $id (d.t)", id=2).to_list() == [(2, "b", 7)]


def test_a_wrong_guess_of_few_rows_still_gives_them_all(db, postgres_db):
    execute(postgres_db, "CREATE TABLE t (n int) WITH (autovacuum_enabled = off); INSERT INTO t VALUES (0); ANALYZE")
    execute(postgres_db, "INSERT INTO t SELECT generate_series(1, 5000)")
    assert sorted(db.connection("d", postgres_db).relation("d.t").to_arrow()["n"].to_pylist()) == list(range(5001))


def test_many_groups_are_made_here_only_if_the_server_is_near(postgres_db, monkeypatch):
    execute(postgres_db, "CREATE TABLE t AS SELECT i / 2 AS k, 1 AS v FROM generate_series(2, 800001) i; ANALYZE")
    plans = []
    for seconds in (0.0001, 0.02):
        monkeypatch.setattr(PipelinedReader, "measure_round_trip", lambda self, seconds=seconds: seconds)
        with relix.open() as db:
            db.connection("d", postgres_db).table("Sizes", {"n": [2]})
            query = db.relation("γ COUNT(*) (σ n > 1 (γ k, SUM(v) → n (d.t)) ⋈ Sizes)")
            plans.append(query.optimized().explain())
            assert query.scalar() == 400_000
    assert ["quicker to copy" in each for each in plans] == [True, False]
    assert ["GROUP BY" in each for each in plans] == [False, True]
