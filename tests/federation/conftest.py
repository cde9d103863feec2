from contextlib import closing

import pytest

from tests.support.databases import Database


@pytest.fixture
def pg(postgres_db, tmp_path):
    """An empty Postgres database."""
    with closing(Database(postgres_db, tmp_path)) as database:
        yield database


@pytest.fixture
def lite(tmp_path):
    """An empty SQLite database."""
    with closing(Database(f"sqlite:///{tmp_path}/test.db", tmp_path)) as database:
        yield database


@pytest.fixture
def maria(mariadb_db, tmp_path):
    """An empty MariaDB database."""
    with closing(Database(mariadb_db, tmp_path)) as database:
        yield database


@pytest.fixture(params=["mariadb", "mysql"])
def either(request, tmp_path):
    """An empty database, on MariaDB and then on MySQL."""
    with closing(Database(request.getfixturevalue(f"{request.param}_db"), tmp_path)) as database:
        database.server = request.param
        yield database
