"""Servers, files and disks that fail. Each is an error that names the source, never a short result or a hang."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import relix
from relix import QueryExecutionError
from tests.reliability.servers import LARGE, Postgres, eventually
from tests.support.servers.proxy import proxy_to
from tests.support.servers.web import serving


@pytest.mark.parametrize("query", ["d.large", "π n, pad (d.large) ⋈ Here"])
def test_a_connection_that_is_cut_mid_result(proxy, query):
    with relix.open(techniques={"keys": False}) as db:
        db.connection("d", proxy.url).table("Here", [{"n": 1}])
        proxy.most = 4_000_000
        with pytest.raises(QueryExecutionError, match="connection 'd', reading"):
            db.relation(query).to_arrow()
        assert db.relation("d.small").count() == 10


def test_a_query_that_the_server_kills(db, server):
    slow = db.connection("d", server.url).relation("d.slow")
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(slow.to_list)
        eventually(server.is_slow)
        server.kill_queries()
        with pytest.raises(QueryExecutionError, match="connection 'd', reading"):
            running.result()


def test_a_connection_that_died_while_idle_is_replaced(proxy, db):
    small = db.connection("d", proxy.url).relation("d.small")
    for _ in range(3):
        assert small.count() == 10
        proxy.cut()


def test_servers_that_accept_and_never_answer(db):
    """The proxy passes nothing on, so any server will do behind it. Each driver's wait is shortened."""
    urls = {
        "p": "postgresql://u@{}/d?connect_timeout=2",
        "m": "mysql://u@{}/d?connect_timeout=1",
        "g": "mongodb://{}/d?serverSelectionTimeoutMS=500&connectTimeoutMS=500",
    }
    with serving([]) as web, proxy_to(web.url) as proxy, ThreadPoolExecutor(3) as pool:
        proxy.silent = True
        for name, url in urls.items():
            db.connection(name, url.format(proxy.url.removeprefix("http://")))
        for name, asked in {name: pool.submit(db.tables, name) for name in urls}.items():
            with pytest.raises(QueryExecutionError, match=f"connection '{name}'"):
                asked.result()


def _numbers(file, rows):
    if file.suffix == ".parquet":
        pq.write_table(pa.table({"n": range(rows)}), file, row_group_size=10_000)
    else:
        file.write_text("n\n" + "".join(f"{n:07}\n" for n in range(1_000_000, 1_000_000 + rows)))


@pytest.mark.parametrize("kind", ["csv", "parquet"])
@pytest.mark.parametrize("change", ["truncated", "rewritten", "removed"])
def test_a_file_that_changes_mid_read(db, tmp_path, kind, change):
    file = tmp_path / f"numbers.{kind}"
    _numbers(file, 300_000)
    batches = getattr(db, f"read_{kind}")(file).to_batches()
    if change == "truncated":
        os.truncate(file, 802)
    else:
        _numbers(file, 400_000) if change == "rewritten" else file.unlink()
    with pytest.raises(QueryExecutionError, match=r"source 'numbers'.*changed while it was being read"):
        batches.read_all()


def test_a_log_may_grow_but_not_shrink(db, tmp_path):
    line, file = '10.0.0.1 - - [01/Mar/2024:09:00:00 +0000] "GET / HTTP/1.1" 200 5\n', tmp_path / "access.log"
    file.write_text(line * 3)
    log = db.define('connection web from log { path: "access.log", format: "common" };').relation("web.access.log")
    batches = log.to_batches()
    with file.open("a") as more:
        more.write(line)
    assert batches.read_all().num_rows >= 3
    batches = log.to_batches()
    file.write_text(line)
    with pytest.raises(QueryExecutionError, match="changed while it was being read"):
        batches.read_all()


FULL_DISK = """
import resource, relix

resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
with relix.open(memory_limit="40MB", threads=1) as db:
    db.define('source R from generator { name: "Range", lo: "1", hi: "8000000" };')
    numbers = db.relation("R")
    for work in (lambda: numbers.write_csv("out.csv"), lambda: numbers.write_parquet("out.parquet"),
                 lambda: numbers.sort("n % 1000", "n").to_arrow()):
        try:
            work()
        except relix.QueryExecutionError as error:
            print(error)
    print(numbers.limit(3).count())
"""


def test_a_full_disk(tmp_path):
    environment = {**os.environ, "TMPDIR": str(tmp_path), "PYTHONDONTWRITEBYTECODE": "1"}
    said = subprocess.check_output([sys.executable, "-c", FULL_DISK], cwd=tmp_path, env=environment, text=True)
    csv, parquet, spill, count = said.splitlines()
    assert (csv, parquet) == ("cannot write out.csv: File too large", "cannot write out.parquet: File too large")
    assert "File too large" in spill and count == "3"
    assert not list(tmp_path.iterdir())


def test_a_fetched_input_that_does_not_fit_spills_and_leaves_nothing(postgres_db, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    server, spilled = Postgres(postgres_db), []

    def look(event):
        spilled.extend(tmp_path.glob("relix-*/*.tmp"))

    with relix.open(memory_limit="40MB", threads=1, techniques={"keys": False}) as db:
        db.connection("d", server.url).table("Here", [{"n": 1}, {"n": LARGE}])
        joined = db.relation("Here ⋈ π n, pad, UCase(pad) → more (d.large)")
        assert len(list(joined.stream(listener=look))) == 2
        assert spilled
        assert not list(tmp_path.glob("relix-*/*.tmp"))
    assert not list(tmp_path.iterdir())
