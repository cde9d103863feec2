"""Runs docs/recipes.md against real servers."""

import re
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import relix
from tests.support.databases import ask, execute
from tests.support.servers.postgres import fresh_database

pytestmark = pytest.mark.slow


PAGE = (Path(__file__).parents[1] / "docs" / "recipes.md").read_text(encoding="utf-8")
RECONCILE, NIGHTLY, ROLL_UP = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)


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
