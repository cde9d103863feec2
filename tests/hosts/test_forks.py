"""A forked worker uses its parent's session, and neither disturbs the other."""

import multiprocessing
import os
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from relix_federation.core.duckdb_instances import Instance
from tests.reliability.servers import LARGE, MariaDB, MongoDB, Postgres
from tests.support.databases import execute
from tests.support.servers.web import serving

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not hasattr(os, "fork"), reason="this system does not fork")]

TABLES = f"""
    CREATE TABLE large (n INTEGER);
    INSERT INTO large WITH RECURSIVE r(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM r WHERE n < {LARGE // 1000 - 1}),
        s(m) AS (SELECT 1 UNION ALL SELECT m + 1 FROM s WHERE m < 1000) SELECT n * 1000 + m FROM r, s;
    CREATE TABLE small (n INTEGER);
    INSERT INTO small SELECT n FROM large WHERE n <= 10;
"""


def run(tmp_path, *arguments):
    (temporary := tmp_path / "tmp").mkdir()
    environment = {**os.environ, "TMPDIR": str(temporary)}
    command, root = [sys.executable, *arguments], Path(__file__).parents[2]
    ended = subprocess.run(command, cwd=root, env=environment, capture_output=True, text=True, timeout=900)
    assert (ended.stderr, ended.stdout, ended.returncode) == ("", "done\n", 0), ended.stderr
    assert not list(temporary.iterdir())


def test_children_and_their_parent_get_right_answers(tmp_path, postgres_db, mariadb_db, mongodb, mongo_db):
    urls = {kind: f"{kind}:///{tmp_path}/{kind}.db" for kind in ("sqlite", "duckdb")}
    for url in urls.values():
        execute(url, TABLES)
    urls |= {"postgres": Postgres(postgres_db).url, "mariadb": MariaDB(mariadb_db).url}
    urls |= {"mongodb": MongoDB(mongodb, mongo_db).url}
    with serving(lambda _: [{"n": n} for n in range(1, 11)]) as web:
        run(tmp_path, "-m", "tests.hosts.forking", f"web={web.url}", *map("=".join, urls.items()))


FIRST_CALLS = """
import faulthandler, multiprocessing, pathlib, sqlite3, sys, threading, warnings
from concurrent.futures import ThreadPoolExecutor
import relix

warnings.filterwarnings("ignore", ".*fork")
faulthandler.dump_traceback_later(600, exit=True)
folder = pathlib.Path(sys.argv[1])
(folder / "a.csv").write_text("n\\n1\\n2\\n")
(folder / "a.json").write_text('[{"n": 1}, {"n": 2}]')
sqlite3.connect(folder / "a.db").executescript("CREATE TABLE t (n INTEGER); INSERT INTO t VALUES (1), (2)").close()
db = relix.open(base_dir=folder).connection("d", "sqlite:///a.db")
CALLS = [
    lambda k: db.table(f"T{k}", [{"n": 1}, {"n": 2}]),
    lambda k: db.from_sql("SELECT n FROM d.t"),
    lambda k: db.read_csv("a.csv"),
    lambda k: db.read_json("a.json"),
    lambda k: db.relation("d.t").write_parquet(f"{k}.parquet") and db.read_parquet(f"{k}.parquet"),
    lambda k: db.table(f"E{k}", {"a": [1], "b": [2]}).closure("a", "b", reflexive=True).project("a").distinct(),
]

def work(k):
    # Four threads start with the same call, and two with others.
    first = max(0, k - 3)
    return [call(k).count() for call in CALLS[first:] + CALLS[:first]]

with ThreadPoolExecutor(6) as threads:
    answers = threads.map(work, range(6))
    with multiprocessing.get_context("fork").Pool(1) as workers:
        assert [*answers, workers.apply(work, [6])] == [[2] * len(CALLS)] * 7
db.close()
print("done")
"""


def test_threads_and_a_fork_make_the_first_calls_of_a_process(tmp_path):
    run(tmp_path, "-c", FIRST_CALLS, tmp_path)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_childs_database_keeps_a_sandboxs_restrictions(tmp_path):
    def settings():
        names = ("memory_limit", "max_temp_directory_size", "enable_external_access")
        with instance.connection() as connection:
            return [connection.execute("SELECT current_setting(?)", [each]).fetchall() for each in names]

    with closing(Instance({})) as instance:
        instance.restrict(memory=100 << 20, spill=50 << 20)
        instance.confine([tmp_path])
        expected, folder = settings(), instance.folder
        child = multiprocessing.get_context("fork").Process(
            target=lambda: sys.exit((settings(), instance.folder == folder) != (expected, False))
        )
        child.start()
        child.join()
    assert (child.exitcode, expected[-1]) == (0, [(False,)])
