"""Runs docs/recipes.md against real servers."""

import csv
import re
import subprocess
import sys
import time
from datetime import UTC, datetime
from pathlib import Path

import psycopg
import pyarrow.parquet as pq
import pytest

import relix
from tests.support.databases import ask, execute
from tests.support.servers.postgres import fresh_database

pytestmark = pytest.mark.slow


PAGE = (Path(__file__).parents[1] / "docs" / "recipes.md").read_text(encoding="utf-8")
RECONCILE, NIGHTLY, LEFT_ALONE, ROLL_UP = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)


@pytest.fixture
def shop(postgres_db, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SHOP_URL", postgres_db)
    return postgres_db


def test_reconciling(shop, mongodb, mongo_db, monkeypatch):
    monkeypatch.setenv("CRM_URL", mongodb)
    monkeypatch.setenv("CRM_DATABASE", mongo_db.name)
    execute(
        shop,
        """CREATE TABLE invoices (invoice text, customer int, due numeric(8, 2));
        INSERT INTO invoices VALUES ('001', 1, 10.10), ('002', 1, 20), ('003', 2, 30)""",
    )
    mongo_db.contacts.insert_one({"customer": 1, "email": "one@example.com"})
    Path("bank.csv").write_text("invoice,paid\n001,10.1\n002,19.5\n009,5\n")
    exec(RECONCILE, {})
    assert [tuple(row.values()) for row in pq.read_table("differences.parquet").to_pylist()] == [
        (1, "002", 20, 19.5, "differs", "one@example.com"),
        (2, "003", 30, None, "unpaid", None),
        (None, "009", None, 5, "unknown", None),
    ]


def test_the_nightly_load(shop, postgres, monkeypatch, capsys):
    execute(
        shop,
        """CREATE TABLE orders (id int, amount numeric(8, 2), updated_at timestamptz);
        INSERT INTO orders VALUES (1, 10, '2024-03-01Z'), (2, 20, '2024-03-02Z'), (3, 30, '2024-03-03Z')""",
    )
    changes = """UPDATE orders SET amount = 0.5, updated_at = now() WHERE id = 1;
        INSERT INTO orders VALUES (4, 4, '2024-03-03Z')"""
    with fresh_database(postgres) as warehouse:
        monkeypatch.setenv("WAREHOUSE_URL", warehouse)
        for before, loaded in [("", 3), ("", 1), (changes, 3)]:
            execute(shop, before)
            exec(NIGHTLY, {})
            assert capsys.readouterr().out == f"{loaded} rows loaded\n"
            assert ask(warehouse, "TABLE orders ORDER BY id") == ask(shop, "TABLE orders ORDER BY id")


def test_the_roll_up_counts_each_way(shop, capsys):
    execute(
        shop,
        """CREATE TABLE bom (line serial PRIMARY KEY, parent text, child text, qty int);
        INSERT INTO bom (parent, child, qty) VALUES
            ('bicycle', 'wheel', 2), ('bicycle', 'frame', 1), ('wheel', 'bolt', 2), ('frame', 'bolt', 4)""",
    )
    exec(ROLL_UP, {})
    assert capsys.readouterr().out.split()[4:10] == ["bolt", "8", "frame", "1", "wheel", "2"]
    execute(shop, "INSERT INTO bom (parent, child, qty) VALUES ('bolt', 'frame', 1)")
    with pytest.raises(relix.QueryExecutionError, match="50"):
        exec(ROLL_UP, {})


def test_three_nights_with_a_new_column_bad_rows_and_a_kill(shop, mongodb, mongo_db, monkeypatch):
    for name, value in {"WAREHOUSE_URL": shop, "CRM_URL": mongodb, "CRM_DATABASE": mongo_db.name}.items():
        monkeypatch.setenv(name, value)
    execute(
        shop,
        """CREATE TABLE customers (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, name varchar(5) NOT NULL);
        CREATE TABLE tickets (id text PRIMARY KEY, customer int NOT NULL REFERENCES customers, opened timestamptz)""",
    )
    job, opened = [sys.executable, "-c", LEFT_ALONE], datetime(2024, 3, 1, tzinfo=UTC)

    def prepare(export, **tickets):
        Path("customers.csv").write_text(export)
        mongo_db.tickets.insert_many({"_id": key, "customer": each, "opened": opened} for key, each in tickets.items())

    def run():
        done = subprocess.run(job, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stderr

    def tables():
        return ask(shop, "TABLE customers ORDER BY id"), ask(shop, "SELECT id, customer FROM tickets ORDER BY id")

    prepare("id,name,city\n1,Ann,Oslo\n2,Bartholomew,\n", a=1, b=2)
    assert "added column 'city' as text; widened column 'name'" in run()
    first = [(1, "Ann", "Oslo"), (2, "Bartholomew", None)]
    assert tables() == (first, [("a", 1), ("b", 2)])

    prepare("id,name,city\n1,Ann,Bergen\n3,Cy,Rome,Italy\n4,Di,Bern\n", c=3, d=4)
    assert "rejected 1 row" in run()
    second = [(1, "Ann", "Bergen"), first[1], (4, "Di", "Bern")], [("a", 1), ("b", 2), ("d", 4)]
    assert tables() == second
    with Path("rejected.csv").open(newline="") as rejected:
        assert [(row["line"], row["text"]) for row in csv.DictReader(rejected)] == [("3", "3,Cy,Rome,Italy")]

    prepare("id,name,city,vip\n3,Cy,Rome,true\n5,Ed,Graz,false\n", e=5)
    with psycopg.connect(shop) as blocker:
        blocker.execute("LOCK TABLE tickets IN SHARE MODE")  # the job stops here, with its customers written
        with subprocess.Popen(job, stderr=subprocess.DEVNULL) as killed:
            while not ask(shop, "SELECT FROM pg_locks WHERE NOT granted AND relation = 'tickets'::regclass"):
                assert killed.poll() is None
                time.sleep(0.05)
            killed.kill()
    assert tables() == second
    run()
    assert tables() == (
        [
            (*second[0][0], None),
            (*first[1], None),
            (3, "Cy", "Rome", True),
            (4, "Di", "Bern", None),
            (5, "Ed", "Graz", False),
        ],
        [("a", 1), ("b", 2), ("c", 3), ("d", 4), ("e", 5)],
    )
    assert ask(shop, "INSERT INTO customers (name) VALUES ('app') RETURNING id") == [(6,)]
