"""The same two tables in each SQL database."""

from contextlib import closing

import pytest

from tests.support.databases import Database
from tests.support.servers.mariadb import fresh_mariadb_database
from tests.support.servers.postgres import fresh_database

TABLES = """
CREATE TABLE orders (
    id INTEGER PRIMARY KEY, customer INTEGER, status TEXT, amount NUMERIC(10, 2), qty INTEGER,
    weight DOUBLE PRECISION, paid BOOLEAN, placed DATE, shipped TIMESTAMP
);
INSERT INTO orders VALUES
    (1, 10, 'open', 120.50, 3, 2.5, TRUE, '2024-01-31', '2024-02-02 09:30:15.25'),
    (2, 10, 'Open', 99.99, 2147483647, -0.5, FALSE, '2024-02-29', '2024-03-01 23:59:59'),
    (3, 20, ' é%_ ', -0.05, 0, 0.1, TRUE, '1969-12-31', '1969-12-31 23:59:59.999999'),
    (4, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
    (5, 40, 'open', 120.50, -7, 1024.125, FALSE, '2023-12-31', '2024-01-01 00:00:00'),
    (6, 20, '', 0, 3, 0, TRUE, '2024-02-29', '2024-02-29 12:00:00');
CREATE TABLE customers (customer INTEGER PRIMARY KEY, name TEXT NOT NULL, credit INTEGER);
INSERT INTO customers VALUES (10, 'ann', 3), (20, 'Bob', NULL), (30, 'Émile', 100);
"""


@pytest.fixture(scope="module")
def postgres_shop(postgres, tmp_path_factory):
    with fresh_database(postgres) as url, closing(Database(url, tmp_path_factory.mktemp("postgres"))) as database:
        yield database.create(TABLES)


@pytest.fixture(scope="module")
def sqlite_shop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sqlite")
    with closing(Database(f"sqlite:///{folder}/shop.db", folder)) as database:
        yield database.create(TABLES)


@pytest.fixture(scope="module")
def mariadb_shop(mariadb, tmp_path_factory):
    yield from _shop_on_mysql(mariadb, tmp_path_factory.mktemp("maria"))


@pytest.fixture(scope="module")
def mysql_shop(mysql, tmp_path_factory):
    yield from _shop_on_mysql(mysql, tmp_path_factory.mktemp("mysql"))


def _shop_on_mysql(server, folder):
    with fresh_mariadb_database(server) as url, closing(Database(url, folder)) as database:
        yield database.create(
            TABLES.replace("TIMESTAMP", "DATETIME(6)").replace("BOOLEAN", "BIT(1)").replace("TEXT", "VARCHAR(20)")
        )


@pytest.fixture(scope="module")
def generic_shop(postgres_shop, tmp_path_factory):
    with closing(Database(postgres_shop.url, tmp_path_factory.mktemp("generic"), dialect="generic")) as database:
        yield database


@pytest.fixture(scope="module")
def duckdb_shop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("duckdb")
    with closing(Database(f"duckdb:///{folder}/shop.duckdb", folder)) as database:
        yield database.create(TABLES)
