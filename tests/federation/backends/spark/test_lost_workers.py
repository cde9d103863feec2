"""A worker is killed with its executor. An answer is whole or an error, and a write is all or nothing."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import pyarrow.parquet as pq
import pytest

import relix
from tests.support.servers.spark import spark_client
from tests.support.servers.spark_cluster import wait_until

pytestmark = pytest.mark.soak

ROWS, TASKS = 400_000, 8
LOST = "the cluster lost an executor"
# Each task sleeps half way, so that a kill finds it running.
PAUSE = f"IF(id % {ROWS // TASKS} = {ROWS // TASKS // 2}, REFLECT('java.lang.Thread', 'sleep', 700L), '')"
SLOW = f"SELECT id FROM RANGE(0, {ROWS}, 1, {TASKS}) WHERE {PAUSE} IS DISTINCT FROM 'never'"


@pytest.fixture
def cluster(spark_cluster):
    spark_cluster.restore_workers()
    return spark_cluster


@pytest.fixture
def slow(cluster, tmp_path):
    with relix.open(spark=cluster.url, base_dir=tmp_path, env={}) as db:
        db.define(f'source Slow from spark {{ query: "{SLOW}", schema: {{ id: NUMBER }} }};')
        yield db


def killed_during(cluster, work, is_under_way):
    """The result of work during which a worker is killed."""
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(work)
        wait_until(lambda: running.done() or is_under_way(), "the work to get under way")
        if running.done():
            pytest.fail(f"it ended before the kill, with {running.result()}")
        cluster.kill_worker()
        return running.result()


def after_tasks(cluster, count):
    """Tells when the worker that will be killed has begun so many more tasks."""
    worker = cluster.workers[0]
    before = worker.tasks_started()
    return lambda: worker.tasks_started() >= before + count


def test_a_query_loses_no_group_of_a_shuffle(cluster, slow):
    groups = slow.relation("τ k (γ k, COUNT(*) → n, SUM(id) → total (π id, id % 3 → k (Slow)))")
    found = killed_during(cluster, groups.to_list, after_tasks(cluster, 2))
    assert found == [(k, len(range(k, ROWS, 3)), sum(range(k, ROWS, 3))) for k in range(3)]


def test_a_stream_that_has_delivered_rows_gives_each_once(cluster, slow):
    with slow.relation("Slow").to_batches() as batches:
        ids = next(iter(batches))["id"].to_pylist()
        cluster.kill_worker()
        ids += [each for batch in batches for each in batch["id"].to_pylist()]
    assert sorted(ids) == list(range(ROWS))


def test_a_loop_whose_state_is_lost_says_so_and_can_be_run_again(cluster, slow):
    paths = slow.relation("π id → a, id + 1 → b (σ id % 50000 < 5 (Slow))").closure("a", "b")
    with pytest.raises(relix.QueryExecutionError, match=LOST):
        killed_during(cluster, paths.count, after_tasks(cluster, 2 * TASKS))  # the edges are stored by then
    assert paths.count() == TASKS * 15


def test_a_folder_gets_each_row_once(cluster, slow, tmp_path):
    slow.relation("π -1 → id (UNIT)").write_parquet("out/")
    assert killed_during(cluster, lambda: slow.relation("Slow").write_parquet("out/"), after_tasks(cluster, 2)) == ROWS
    assert sorted(pq.read_table(tmp_path / "out")["id"].to_pylist()) == list(range(ROWS))
    assert [each.name for each in tmp_path.iterdir()] == ["out"]


@pytest.mark.parametrize("mode", ["create", "append", "replace"])
def test_a_table_gets_all_rows_or_none(cluster, slow, mode):
    """The kill comes while the files are written, once the first of them is whole."""
    rows, before = slow.relation("π id, SHA256(CStr(id)) → note (Slow)"), 0 if mode == "create" else 1
    with spark_client(cluster.url) as client:
        client.sql(f"CREATE DATABASE {mode}_db")
        folder, table = Path(urlsplit(client.catalog.getDatabase(f"{mode}_db").locationUri).path), f"{mode}_db.t"
        if before:
            client.sql(f"CREATE TABLE {table} USING parquet AS SELECT -1L AS id, '' AS note")

        attempts = set()

        def begun():
            with suppress(FileNotFoundError):
                attempts.update(folder.glob("*/_temporary/0/_temporary/attempt_*"))
            return len(attempts) >= 3

        def counts():
            client.catalog.refreshTable(table)
            return tuple(client.sql(f"SELECT COUNT(*), COUNT(DISTINCT id) FROM {table}").first())

        try:
            killed_during(cluster, lambda: rows.write_table(f"spark.{table}", mode), begun)
        except relix.QueryExecutionError as error:
            assert LOST in str(error)
            assert [each.name for each in client.catalog.listTables(f"{mode}_db")] == ["t"] * before
            assert not before or counts() == (1, 1)
            assert rows.write_table(f"spark.{table}", mode) == ROWS
        assert counts() == (ROWS + (mode == "append"),) * 2
