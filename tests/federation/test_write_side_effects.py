"""A write touches its target only: every other table is compared, past Relix, after each mode."""

import sqlite3
from contextlib import closing, nullcontext
from functools import partial
from urllib.parse import urlsplit

import duckdb
import psycopg
import pytest
import sqlalchemy
from pymysql.constants import CLIENT

import relix
from tests.support.servers.mariadb import connect_mariadb

pytestmark = pytest.mark.slow


ACTIONS = ["NO ACTION", "RESTRICT", "CASCADE", "SET NULL", "SET DEFAULT"]
TARGET = "CREATE TABLE t (k INT PRIMARY KEY, code INT UNIQUE, v INT)"
FILLED = "INSERT INTO t VALUES (1, 10, 0), (2, 20, 0)"
OTHER = "CREATE TABLE other (n INT); INSERT INTO other VALUES (1), (2)"
PARTITIONED = f"""CREATE TABLE t (k INT, code INT, v INT) PARTITION BY RANGE (code);
    CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (15) PARTITION BY HASH (k);
    CREATE TABLE leaf PARTITION OF low (UNIQUE (k)) FOR VALUES WITH (MODULUS 1, REMAINDER 0);
    CREATE TABLE high PARTITION OF t DEFAULT; {FILLED}"""


class Tables:
    """`lend` gives a connection of the test's own."""

    def __init__(self, db, kind, lend):
        self.db, self.kind, self._lend = db, kind, lend

    def run(self, *statements):
        with self._lend() as connection, closing(connection.cursor()) as cursor:
            getattr(cursor, "executescript", cursor.execute)("; ".join(statements))
            while self.kind in ("mariadb", "mysql") and cursor.nextset():
                pass

    def rows(self, table):
        with self._lend() as connection, closing(connection.cursor()) as cursor:
            cursor.execute(f"SELECT * FROM {table}")
            return sorted(cursor.fetchall(), key=repr)

    def trigger(self, event, body, on="t"):
        start = f"CREATE TRIGGER on_{event} AFTER {event} ON {on} FOR EACH ROW"
        if self.kind == "postgres":
            code = (
                f"CREATE FUNCTION f_{event}() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {body}; RETURN NULL; END $$"
            )
            self.run(code, f"{start} EXECUTE FUNCTION f_{event}()")
        elif self.kind == "duckdb":
            self.run(f"{start.replace('ROW', 'STATEMENT')} {body}")
        else:
            self.run(f"{start} BEGIN {body}; END")

    def write(self, mode, *rows, table="t", others=("other",), refused=None):
        """Afterwards `others` are as they were, and so is the target if the write is refused."""
        kept = [*others, table] if refused else others
        before = list(map(self.rows, kept))
        given = self.db.table("Given", [dict(zip(("k", "code", "v"), row, strict=True)) for row in rows])
        keys = "k" if mode == "upsert" else None
        if refused:
            with pytest.raises(relix.QueryExecutionError, match=refused):
                given.write_table(f"d.{table}", mode, keys)
        else:
            assert given.write_table(f"d.{table}", mode, keys) == len(rows)
            assert set(rows) == set(self.rows(table)) if mode == "replace" else set(rows) <= set(self.rows(table))
        assert list(map(self.rows, kept)) == before


@pytest.fixture
def tables(request, db, tmp_path):
    kind, path = request.param, tmp_path / "file.db"
    if kind in ("sqlite", "duckdb"):
        # Only DuckDB's newest file format holds triggers.
        newest = partial(duckdb.connect, config={"storage_compatibility_version": "latest"})
        connect = newest if kind == "duckdb" else sqlite3.connect
        yield Tables(db.connection("d", f"{kind}:///{path}"), kind, lambda: closing(connect(path)))
        return
    url = request.getfixturevalue(f"{kind}_db")
    connect = psycopg.connect if kind == "postgres" else partial(connect_mariadb, client_flag=CLIENT.MULTI_STATEMENTS)
    with connect(url, **{"autocommit": True} if kind == "postgres" else {}) as connection:
        yield Tables(db.connection("d", url), kind, lambda: nullcontext(connection))


def on(*kinds):
    """MySQL shares its code with MariaDB, and is slow to connect to."""
    marked = [pytest.param(each, marks=[pytest.mark.soak] * (each == "mysql")) for each in kinds]
    return pytest.mark.parametrize("tables", marked, indirect=True)


WITH_ACTIONS = on("postgres", "mariadb", "mysql", "sqlite")
EVERYWHERE = on("postgres", "mariadb", "mysql", "sqlite", "duckdb")


@WITH_ACTIONS
@pytest.mark.parametrize("event", ["DELETE", "UPDATE"])
@pytest.mark.parametrize("action", ACTIONS)
def test_no_action_of_a_foreign_key_fires(tables, event, action):
    key = f"FOREIGN KEY (n) REFERENCES t (code) ON {event} {action}"
    tables.run(TARGET, FILLED, f"CREATE TABLE other (n INT, {key})", "INSERT INTO other VALUES (10)")
    tables.write("create", (1, 1, 1), table="fresh", others=["t", "other"])
    tables.write("append", (3, 30, 0))
    tables.write("upsert", (1, 10, 5), (4, 40, 0))
    tables.write("upsert", (1, 11, 6), refused="other")
    tables.write("replace", (5, 50, 0), refused="other")


@on("duckdb")
def test_duckdb_enforces_foreign_keys_and_has_no_actions(tables):
    tables.run(TARGET, FILLED, "CREATE TABLE other (k INT, code INT REFERENCES t (code), v INT)")
    tables.write("append", (1, 10, 0), table="other", others=["t"])
    tables.write("append", (1, 99, 0), table="other", others=["t"], refused="foreign key")
    tables.write("append", (3, 30, 0))
    tables.write("upsert", (1, 11, 6), refused="foreign key")
    tables.write("replace", (5, 50, 0), refused="foreign key")


@WITH_ACTIONS
def test_a_row_must_have_what_it_refers_to(tables):
    child = "CREATE TABLE other (k INT PRIMARY KEY, code INT, v INT, FOREIGN KEY (code) REFERENCES t (code))"
    tables.run(TARGET, FILLED, child, "INSERT INTO other VALUES (1, 10, 0)")
    for mode, k in [("append", 2), ("upsert", 1), ("upsert", 2), ("replace", 1)]:
        tables.write(mode, (k, 99, 0), table="other", others=["t"], refused="foreign key")
    tables.write("replace", (7, 20, 0), (8, None, 0), table="other", others=["t"])


@WITH_ACTIONS
def test_a_table_may_cascade_to_itself(tables):
    key = "FOREIGN KEY (code) REFERENCES t (k) ON DELETE CASCADE"
    tables.run(f"CREATE TABLE t (k INT PRIMARY KEY, code INT, v INT, {key})", OTHER)
    tables.write("append", (1, None, 0), (2, 1, 0))
    tables.write("replace", (3, None, 0), (4, 3, 0))


@EVERYWHERE
@pytest.mark.parametrize("body", ["DELETE FROM other WHERE n = 1", "UPDATE other SET n = NULL WHERE n = 1"])
def test_replace_sets_off_no_trigger_that_loses_rows_elsewhere(tables, body):
    tables.run(TARGET, FILLED, OTHER)
    tables.trigger("DELETE", body)
    tables.write("append", (3, 30, 0))
    tables.write("upsert", (1, 11, 0))
    tables.write("replace", (1, 10, 0), refused="a trigger or a rule delete or update rows of ('other'|another table)")


@EVERYWHERE
def test_an_audit_trigger_runs_in_every_mode(tables):
    tables.run(TARGET, OTHER, "CREATE TABLE audit (event VARCHAR(9))")
    for event in ("INSERT", "UPDATE", "DELETE"):
        tables.trigger(event, f"INSERT INTO audit VALUES ('{event}')")
    for mode in ("append", "upsert", "replace"):
        tables.write(mode, (1, 10, len(mode) + (mode == "upsert")))
    assert {event for (event,) in tables.rows("audit")} == {"INSERT", "UPDATE", "DELETE"}


@on("mariadb", "mysql")
def test_a_trigger_is_not_tried_on_a_table_without_transactions(tables):
    tables.run(TARGET, FILLED, OTHER, "ALTER TABLE other ENGINE = MyISAM")
    tables.trigger("DELETE", "DELETE FROM other")
    tables.write("replace", (1, 10, 0), refused="rows of 'other'")


@on("mariadb", "mysql")
def test_a_foreign_key_that_the_user_cannot_see_passes_no_deletion_on(tables, request):
    tables.run(TARGET, FILLED, "CREATE TABLE other (n INT, FOREIGN KEY (n) REFERENCES t (k) ON DELETE CASCADE)")
    url = urlsplit(request.getfixturevalue(f"{tables.kind}_db"))
    user = url.path[-16:]
    tables.run("INSERT INTO other VALUES (1)", f"CREATE USER '{user}' IDENTIFIED BY 'loader'")
    try:
        tables.run(f"GRANT ALL ON t TO '{user}'", f"GRANT CREATE TEMPORARY TABLES ON * TO '{user}'")
        with relix.open() as tables.db:
            tables.db.connection("d", url._replace(netloc=f"{user}:loader@{url.hostname}:{url.port}").geturl())
            tables.write("replace", (1, 11, 0))
            assert tables.db.relation("d.t").to_list() == [(1, 11, 0)]  # reading needs no other privilege either
    finally:
        tables.run(f"DROP USER '{user}'")


@EVERYWHERE
def test_a_view_is_not_written_through(tables):
    tables.run(TARGET, FILLED, "CREATE VIEW seen AS SELECT * FROM t")
    for mode in ("create", "append", "replace", "upsert"):
        tables.write(mode, (3, 30, 0), table="seen", others=["t"], refused="a view|exists")


@on("postgres")
@pytest.mark.parametrize("action", ["CASCADE", "SET NULL", "SET DEFAULT"])
def test_a_key_that_refers_to_a_partition(tables, action):
    tables.run(PARTITIONED, f"CREATE TABLE other (n INT REFERENCES leaf (k) ON DELETE {action})")
    tables.run("INSERT INTO other VALUES (1)")
    for table in ("t", "low", "leaf"):
        tables.write("replace", (1, 10, 0), table=table, refused="would change those of 'other'")
    tables.write("upsert", (1, 99, 0), refused="would change those of 'other'")  # it would leave its partition
    tables.write("upsert", (1, 11, 0), (2, 12, 0))
    tables.write("replace", (7, 70, 0), table="high", others=["other", "low"])


@on("postgres")
def test_a_partition_is_replaced_without_its_siblings(tables):
    tables.run(PARTITIONED, OTHER)
    tables.write("replace", (1, 10, 1), (2, 20, 1))
    tables.run("DROP TABLE t", "CREATE TABLE t (k INT PRIMARY KEY, code INT, v INT) PARTITION BY LIST (k)")
    tables.run("CREATE TABLE one PARTITION OF t FOR VALUES IN (1)", "CREATE TABLE rest PARTITION OF t DEFAULT")
    tables.run("ALTER TABLE t ADD FOREIGN KEY (code) REFERENCES t ON DELETE CASCADE")
    tables.write("replace", (1, None, 0), (2, 1, 0))
    tables.write("replace", (1, None, 0), table="one", others=["rest"], refused="would change those of 't'")


@on("postgres")
def test_a_partitioned_table_that_refers_to_the_target(tables):
    other = "CREATE TABLE other (n INT REFERENCES t (code) ON UPDATE CASCADE) PARTITION BY LIST (n)"
    tables.run(TARGET, FILLED, other, "CREATE TABLE rest PARTITION OF other DEFAULT", "INSERT INTO other VALUES (10)")
    tables.write("upsert", (1, 11, 0), refused="would change those of 'other'")


@on("postgres")
def test_inheritance(tables):
    tables.run(TARGET, FILLED, "CREATE TABLE other () INHERITS (t)", "INSERT INTO other VALUES (7, 70, 0)")
    tables.write("append", (3, 30, 0))
    tables.write("upsert", (1, 11, 0), (4, 40, 0))
    tables.write("upsert", (7, 71, 0), refused="a row of 'other', which inherits from it")
    tables.write("replace", (1, 10, 0), refused="those of 'other', which inherits from it")
    for mode in ("append", "upsert", "replace"):
        tables.write(mode, (1, 12, len(mode)), table="other", others=["ONLY t"])


@on("postgres")
@pytest.mark.parametrize(
    ("rule", "mode", "refused"),
    [
        ("DELETE TO t DO ALSO DELETE FROM other", "replace", "rows of 'other'"),
        ("DELETE TO t DO INSTEAD NOTHING", "replace", "keeps rows in it"),
        ("DELETE TO t DO INSTEAD UPDATE t SET v = 1 WHERE k = OLD.k", "replace", "keeps rows in it"),
        ("INSERT TO t DO INSTEAD INSERT INTO other VALUES (NEW.k)", "upsert", "its rule 'r'"),
        ("INSERT TO t DO INSTEAD INSERT INTO other VALUES (NEW.k)", "append", None),
        ("UPDATE TO t DO INSTEAD DELETE FROM other", "upsert", "its rule 'r'"),
    ],
)
def test_rules(tables, rule, mode, refused):
    tables.run(TARGET, FILLED, OTHER, f"CREATE RULE r AS ON {rule}")
    tables.write(mode, (3, 30, 0), refused=refused)


@on("postgres")
@pytest.mark.parametrize("body", ["TRUNCATE other", "DELETE FROM other"])
@pytest.mark.parametrize(
    "trigger",
    [
        "TRIGGER g AFTER DELETE ON t",
        "TRIGGER g BEFORE DELETE ON leaf FOR EACH ROW",
        "CONSTRAINT TRIGGER g AFTER DELETE ON t INITIALLY DEFERRED FOR EACH ROW",
    ],
)
def test_triggers_of_statements_of_partitions_and_deferred(tables, trigger, body):
    code = f"CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {body}; RETURN OLD; END $$"
    tables.run(PARTITIONED, OTHER, code, f"CREATE {trigger} EXECUTE FUNCTION f()")
    tables.write("replace", (3, 30, 0), refused="rows of 'other'")


@on("sqlite")
def test_sqlite_replaces_a_table_whose_keys_come_back(tables):
    tables.run(TARGET, FILLED, "CREATE TABLE other (n INT REFERENCES T (code))", "INSERT INTO other VALUES (10)")
    tables.write("replace", (5, 10, 0))
    tables.write("replace", (5, 11, 0), refused=r"the foreign key \(n\) of 'other' would match no row of 'T'")


@on("sqlite")
def test_sqlite_drops_no_row_to_settle_a_conflict(tables):
    tables.run(TARGET.replace("UNIQUE", "UNIQUE ON CONFLICT REPLACE"), FILLED, OTHER)
    tables.write("upsert", (1, 20, 0), refused="UNIQUE")
    tables.run("CREATE TRIGGER keep BEFORE DELETE ON t BEGIN SELECT RAISE(IGNORE); END")
    tables.write("replace", (3, 30, 0), refused="keeps rows in it")


@on("sqlite")
def test_sqlite_keeps_a_full_text_index_in_step(tables):
    tables.run(TARGET, OTHER, "CREATE VIRTUAL TABLE words USING fts5(code)")
    tables.trigger("INSERT", "INSERT INTO words (rowid, code) VALUES (NEW.k, NEW.code)")
    tables.trigger("DELETE", "DELETE FROM words WHERE rowid = OLD.k")
    tables.write("append", (1, 10, 0))
    tables.write("replace", (2, 20, 0))
    assert tables.rows("words") == [(20,)]


@pytest.mark.parametrize("enforced", [0, 1])
def test_a_callers_sqlite_connection_is_checked_and_keeps_its_setting(db, enforced):
    engine = sqlalchemy.create_engine("sqlite://", poolclass=sqlalchemy.StaticPool)
    connection = engine.raw_connection().driver_connection
    connection.executescript(f"{TARGET}; CREATE TABLE c (p REFERENCES t); PRAGMA foreign_keys = {enforced}")
    with pytest.raises(relix.QueryExecutionError, match="foreign key"):
        db.connection("d", engine).table("Given", {"p": [99]}).write_table("d.c", "append")
    assert connection.execute("SELECT *, (SELECT COUNT(*) FROM c) FROM pragma_foreign_keys").fetchall() == [
        (enforced, 0)
    ]
    engine.dispose()
