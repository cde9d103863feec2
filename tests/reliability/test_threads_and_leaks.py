"""Many queries on one session, at once and one after another."""

import gc
import itertools
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import relix
from relix import QueryExecutionError, col
from tests.reliability.servers import Postgres, eventually, our_threads
from tests.support.databases import execute, rows


def test_16_threads_get_their_own_answers(db, server, tmp_path):
    (tmp_path / "here.csv").write_text("n\n" + "".join(f"{n}\n" for n in range(1, 21)))
    small, here = db.connection("d", server.url).relation("d.small").project("n"), db.read_csv("here.csv")
    shared = small.join(here).aggregate([], [col("n").sum().alias("total")])

    def work(k):
        own = small.join(here.select(col("n") <= k)).count()
        return rows(shared), own, db.table(f"T{k}", [{"n": k}]).join(here).scalar()

    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(work, range(1, 17))) == [([(55,)], min(k, 10), k) for k in range(1, 17)]


def test_more_scans_than_the_pool_holds(db, postgres_db):
    db.connection("d", Postgres(postgres_db).url).function("Same", lambda n: n, ["NUMBER"], "NUMBER")
    union = db.relation(" ⊎ ".join(f"π Same(n) → n (σ n ≤ {k} (d.small))" for k in range(1, 11)))
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda _: len(union.as_written().to_list()), range(4))) == [55] * 4


def _mixed_queries(db, count):
    """Mostly good ones; some that fail on the server or here, and some that are closed or just dropped."""
    db.define('source Large from d { table: "large", schema: { pad: STRING } };')
    good, joined, large = db.relation("d.small"), db.relation("π n (d.small) ⋈ Here"), db.relation("Large")
    failing = itertools.cycle([db.relation("π 1 / (n - 3) → q (d.small)"), joined.project("1 / (n - 1) → q")])
    for number in range(count):
        if number % 10 == 1:
            with pytest.raises(QueryExecutionError, match="zero"):
                next(failing).to_list()
        elif number % 25 == 2:
            batches = large.to_batches()
            del batches
        elif number % 10 == 3:
            with good.stream() as stream:
                next(stream)
        else:
            assert len((joined if number % 10 == 4 else good).to_list()) in (1, 10)


def test_queries_leave_nothing_behind(server, proxy):
    before = our_threads()
    with relix.open() as db:
        db.connection("d", proxy.url).table("Here", [{"n": 1}])
        _mixed_queries(db, 25)
        eventually(lambda: len(proxy.clients) <= 8)
        eventually(server.is_idle)
    eventually(lambda: not proxy.clients)
    eventually(lambda: our_threads() <= before)


def test_1000_queries_do_not_grow(postgres_db):
    server = Postgres(postgres_db)
    execute(server.url, "CREATE OR REPLACE VIEW large AS SELECT generate_series(1, 1000) AS n, 'x'::text AS pad")

    def blocks():
        gc.collect()
        return sys.getallocatedblocks()

    with relix.open() as db:
        db.connection("d", server.url).table("Here", [{"n": 1}])
        _mixed_queries(db, 200)
        settled = blocks()
        _mixed_queries(db, 800)
        assert blocks() - settled < 2400  # a run that stayed would be hundreds of blocks
        eventually(lambda: server.connections() <= 8)
        eventually(server.is_idle)
