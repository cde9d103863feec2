"""Reaching a cluster: its catalog, the caller's session, bad input, secrets and stopping."""

import logging
import os
import subprocess
import sys
import threading
import traceback
from datetime import UTC, datetime

import pytest

import relix
from relix.cli.main import main
from tests.support.servers.postgres import free_port

FOREVER = "SELECT MAX(XXHASH64(id)) AS h FROM RANGE(0, 1000000000000000, 1, 2)"


def run_python(program, **env):
    done = subprocess.run([sys.executable, "-c", program], env=os.environ | env, capture_output=True, text=True)
    return done.stdout + done.stderr


def test_a_declared_connection_reads_the_catalog_and_sees_others_writes(spark, client, tmp_path):
    client.sql("CREATE DATABASE shop")
    try:
        client.sql("CREATE TABLE shop.orders USING parquet AS SELECT 1 AS id")
        with relix.open(env={"LAKE": spark}) as db:
            db.define('connection lake from spark { url: "${LAKE}" };')
            total = db.relation("γ SUM(id) → n (lake.shop.orders)")
            assert total.explain().startswith("PushedScan [spark/lake] SELECT")
            assert total.scalar() == 1
            client.sql("INSERT INTO shop.orders VALUES (2)")
            assert total.scalar() == 3
            assert "shop.orders" in db.tables("lake")
            with pytest.raises(relix.AnalysisError, match=r"did you mean 'shop\.orders'"):
                db.relation("lake.shop.order")
    finally:
        client.sql("DROP DATABASE shop CASCADE")


def test_the_callers_session_keeps_its_settings_and_shows_its_latest_views(client):
    client.conf.set("spark.sql.session.timeZone", "Asia/Tokyo")
    client.conf.set("spark.sql.ansi.enabled", "false")
    client.sql("SELECT TIMESTAMP '2024-03-01 20:00:00Z' AS at").createOrReplaceTempView("seen")
    before = client.conf.getAll
    with relix.open(spark=client) as db:
        days = db.relation("π at, DAY(at) → day (spark.seen)")
        assert days.to_list()[0].as_dict() == {"at": datetime(2024, 3, 1, 20, tzinfo=UTC), "day": 1}
        client.sql("SELECT TIMESTAMP '2024-03-05 20:00:00Z' AS at").createOrReplaceTempView("seen")
        assert days.to_list()[0]["day"] == 5
    assert client.conf.getAll == before
    assert client.sql("SELECT DAY(at) FROM seen").first()[0] == 6


def test_overflow_is_an_error_or_the_exact_value(both, caplog, capfd):
    both.parquet("T", n=[2**63 - 1, 2**63 - 1])
    assert both.run("γ SUM(n) → s (T)").rows[0][0] == 2**64 - 2
    with pytest.raises(relix.QueryExecutionError, match="38 digits"):
        both.big.relation("π n * n * n → cube (T)").to_list()
    assert (caplog.text, capfd.readouterr().err) == ("", "")


def test_own_sql_is_only_ever_a_query(big):
    assert big.sql("spark", "SELECT $n + 1 AS n", n=1).scalar() == 2
    assert big.sql("spark", "SELECT 7L + 0.5BD AS n").scalar() == 7.5
    with pytest.raises(relix.AnalysisError, match=r"Spark failed: .*INSERT"):
        big.sql("spark", "WITH a AS (SELECT 1) INSERT INTO t SELECT * FROM a")


@pytest.mark.parametrize(("value", "fault"), [("STRING(X'FF')", "not UTF-8"), ("DATE '+12000-01-01'", "years 1 to")])
def test_a_value_that_its_type_cannot_hold_is_refused(big, value, fault):
    with pytest.raises(relix.QueryExecutionError, match=f"column 'v' holds .*{fault}"):
        big.sql("spark", f"SELECT ARRAY({value}) AS v").to_list()


def test_results_stream_in_batches(big):
    with big.sql("spark", "SELECT id FROM RANGE(0, 200000, 1, 2)").to_batches() as batches:
        sizes = [batch.num_rows for batch in batches]
    assert sum(sizes) == 200_000
    assert max(sizes) <= 65_536


@pytest.mark.parametrize("how", ["timeout", "cancel"])
def test_a_stop_ends_the_job(spark, client, how):
    with relix.open(spark=spark, timeout=3 if how == "timeout" else None) as db:
        db.define(f'source Long from spark {{ query: "{FOREVER}", schema: {{ h: NUMBER }} }};')

        def cancel_later(event):
            if how == "cancel" and event.code == "PUSHDOWN":
                threading.Timer(2, db.cancel).start()

        with pytest.raises(relix.QueryExecutionError, match=how):
            list(db.relation("Long").stream(listener=cancel_later))
        # The job had both cores, so this would wait behind it for ever.
        assert client.range(0, 10, 1, 2).count() == 10


def test_an_unreachable_cluster_is_one_line_without_the_token(spark, caplog):
    caplog.set_level(logging.DEBUG)
    for url, message in [
        (f"sc://localhost:{free_port()}/;token=sesame", "cannot reach the cluster at localhost"),
        ("sc://localhost:port/;token=sesame", "the URL must be like"),
        ("sc://localhost/;token=sesame=", "the URL must be like"),
    ]:
        with relix.open(spark=url) as db, pytest.raises(relix.RelixError, match=message) as caught:
            db.tables("spark")
        assert "\n" not in str(caught.value)
        assert "sesame" not in "".join([*traceback.format_exception(caught.value)[-1:], db.definitions(), db.ir()])
        assert "sesame" not in repr([caught.value.__cause__, caught.value.__context__, caplog.text])


def test_a_plan_needs_no_cluster_and_shows_no_token(tmp_path):
    with relix.open(spark=f"sc://localhost:{free_port()}/;token=sesame", base_dir=tmp_path) as db:
        table = db.read_parquet("lake/", schema={"n": "NUMBER"}).select("n > 1")
        assert table.explain().startswith("PushedScan [spark/spark] SELECT `n` FROM `parquet`.`file:")
        assert "sesame" not in table.explain_json() + repr(db.relation("relix.connections").to_list())


@pytest.mark.parametrize("target", ["yarn", "http://host/;token=sesame", 15002])
def test_what_is_no_cluster_is_refused(target):
    with pytest.raises(relix.RelixError, match="sc://") as caught:
        relix.open(spark=target)
    assert "sesame" not in str(caught.value)


ATTEMPT = """
import relix
try:
    relix.open(spark="local[1]").tables("spark")
except relix.RelixError as error:
    print(error)
"""


def test_no_extra():
    said = run_python(f"import sys; sys.modules['pyspark'] = None{ATTEMPT}")
    assert said == "connection 'spark': Spark needs the extra: pip install 'relix-sql[spark]'\n"


def test_a_local_spark_asks_for_its_token_and_ends_with_the_session(spark):
    environment = dict(os.environ)
    with relix.open(spark="local[1]") as db:
        assert db.sql("spark", "SELECT 1 AS n").scalar() == 1
        server = db._runtime.sources.connections.connector(db.model().connection("spark"))._sessions._server
        url, inherited = server.url(), os.dup(server._process.stdin.fileno())  # as a forked worker has it
        with relix.open(spark=f"{url}x") as other, pytest.raises(relix.RelixError, match="refused the login"):
            other.tables("spark")
    os.close(inherited)
    with relix.open(spark=url) as late, pytest.raises(relix.RelixError, match="cannot reach the cluster"):
        late.tables("spark")
    assert os.environ == environment


def test_no_java(spark, tmp_path):
    (line,) = run_python(ATTEMPT, JAVA_HOME=str(tmp_path)).splitlines()
    assert "needs Java 17 or later" in line


def test_the_command_takes_a_cluster(spark, both, capsys):
    both.parquet("T", n=[1, 2])
    script = both.folder / "sum.relix"
    script.write_text('source T from parquet("T.parquet"); query { γ SUM(n) → total (T) };', encoding="utf-8")
    assert main(["explain", "--spark", spark, str(script)]) == 0
    assert "PushedScan [spark/spark]" in capsys.readouterr().out
