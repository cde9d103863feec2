"""Reaching MariaDB: URLs, names, streams, connections and secrets."""

import gc
import subprocess
import sys
import traceback
from contextlib import closing
from urllib.parse import urlsplit

import pytest

import relix
from tests.reliability.servers import eventually
from tests.support.databases import Database, rows
from tests.support.servers.mariadb import connect_mariadb
from tests.support.servers.proxy import proxy_to

ENDLESS = "CREATE VIEW big AS SELECT seq AS n, REPEAT('x', 200) AS filling FROM seq_1_to_100000000000"


def others(url):
    """The id and the command of each other connection to that database."""
    with connect_mariadb(url) as connection, connection.cursor() as cursor:
        listed = "SELECT id, command FROM information_schema.processlist WHERE db = DATABASE()"
        cursor.execute(f"{listed} AND id <> CONNECTION_ID()")
        return cursor.fetchall()


@pytest.mark.parametrize(
    "keys",
    [
        'url: "mariadb://{user}:{password}@{place}"',
        'url: "mysql+pymysql://{user}:{password}@{place}?connect_timeout=5"',
        'url: "jdbc:mysql://{place}?user={user}&password={password}&useSSL=false&serverTimezone=UTC"',
        'url: "jdbc:mariadb://{place}", user: "{user}", password: "{password}"',
    ],
)
def test_each_form_of_url_connects(maria, db, keys):
    url = urlsplit(maria.create("CREATE TABLE t (s TEXT); INSERT INTO t VALUES ('a'), ('A')").url)
    keys = keys.format(user=url.username, password=url.password, place=f"{url.hostname}:{url.port}{url.path}")
    assert rows(db.define(f"connection c from database {{ {keys} }};").relation('σ s = "a" (c.t)')) == [("a",)]


@pytest.mark.parametrize(("dialect", "collation"), [("mysql", "utf8mb4_0900_bin"), ("mariadb", "utf8mb4_nopad_bin")])
def test_a_plan_made_offline_names_the_servers_own_collation(db, dialect, collation):
    db.define(f"""
        connection c from database {{ url: "${{URL}}", dialect: {dialect} }};
        source T from c {{ table: "t", schema: {{ s: STRING, n: NUMBER }} }};
    """)
    plan = db.relation('γ SUM(n) → total (σ s = "a" (T))').optimized().explain()
    assert plan.startswith("PushedScan") and f"COLLATE {collation} = 'a'" in plan


def test_names_may_be_qualified_mixed_in_case_or_awkward(maria):
    maria.create('CREATE TABLE "Mixed" ("a`b\\" INT); CREATE TABLE mixed (c INT); INSERT INTO "Mixed" VALUES (1)')
    schema = urlsplit(maria.url).path[1:]
    assert (
        maria.session.relation("d.Mixed").schema().names == maria.session.relation(f"d.{schema}.Mixed").schema().names
    )
    assert maria.rows("d.Mixed") == [(1,)]
    assert maria.rows("d.mixed") == []
    assert maria.values("γ COUNT(*) (d.mysql.time_zone_leap_second)") == [0]
    with pytest.raises(relix.AnalysisError, match=r"did you mean '[Mm]ixed'"):
        maria.rows("d.mixd")


def test_rows_stream_and_closing_stops_the_query(maria):
    with maria.create(ENDLESS).session.relation("d.big").stream() as stream:
        assert next(iter(stream))["n"] >= 1
    maria.close()
    eventually(lambda: not others(maria.url))


def test_failed_and_abandoned_queries_leave_few_connections_and_no_transaction(maria):
    maria.create(f"{ENDLESS}; CREATE TABLE t (n INT); INSERT INTO t VALUES (0)")
    for _ in range(20):
        assert maria.rows("d.t") == [(0,)]
        with pytest.raises(relix.QueryExecutionError):
            maria.rows("π 1 / n (d.t)")
    with maria.session.relation("d.big").stream() as stream:
        next(iter(stream))
    maria.create("SET lock_wait_timeout = 5; DROP TABLE t; DROP VIEW big")
    assert len(others(maria.url)) <= 2


def test_a_lost_connection_is_an_error_and_the_next_query_runs(maria):
    maria.create(ENDLESS)
    with pytest.raises(relix.QueryExecutionError), maria.session.relation("d.big").stream() as stream:
        next(iter(stream))
        for number, _ in others(maria.url):
            maria.create(f"KILL {number}")
        for _ in stream:
            pass
    assert maria.rows("λ 1 (π n (d.big))") == [(1,)]


def test_a_read_cannot_write(maria):
    maria.create("""
        CREATE TABLE t (n INT);
        CREATE FUNCTION f() RETURNS INT BEGIN INSERT INTO t VALUES (1); RETURN 1; END;
        CREATE VIEW v AS SELECT f() AS n
    """)
    with pytest.raises(relix.QueryExecutionError):
        maria.rows("d.v")
    assert maria.rows("d.t") == []


@pytest.mark.parametrize("password", ["hunter2", "hun@ter2", "hun/ter2@x"])
def test_a_wrong_password_is_never_shown(mariadb_db, db, password):
    db.connection("c", mariadb_db.replace(urlsplit(mariadb_db).password, password))
    with pytest.raises(relix.RelixError) as caught:
        db.relation("c.t")
    assert "ter2" not in "".join(traceback.format_exception(caught.value)) + repr(db.statements())


def test_a_character_set_that_would_lose_text_is_refused(mariadb_db, db):
    with pytest.raises(relix.RelixError, match="must be utf8mb4"):
        db.connection("c", f"{mariadb_db}?charset=latin1").relation("c.t")


def test_a_missing_driver_says_what_to_install(mariadb_db):
    program = f"""if True:
        import sys, relix
        sys.modules["pymysql"] = None
        try:
            relix.open().connection("c", {mariadb_db!r}).relation("c.t")
        except relix.RelixError as error:
            print(error)
    """
    said = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout
    assert "pip install 'relix-sql[mysql]'" in said.splitlines()[0]


@pytest.mark.parametrize("options", [{}, {"dialect": "generic"}], ids=["own", "generic"])
def test_a_connection_that_is_cut_mid_read_gives_the_error_alone(maria, tmp_path, options, caplog, capfd):
    maria.create("CREATE VIEW large AS SELECT REPEAT('x', 200) AS pad FROM seq_1_to_50000")
    with proxy_to(maria.url) as proxy, closing(Database(proxy.url, tmp_path, **options)) as database:
        proxy.most = 2_000_000
        with pytest.raises(relix.QueryExecutionError, match="Lost connection"):
            database.relation("d.large").to_arrow()
    gc.collect()
    assert (caplog.text, capfd.readouterr().err) == ("", "")
