from contextlib import closing

import pytest

from tests.support.databases import Database
from tests.support.servers.s3 import S3Server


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


@pytest.fixture(scope="session")
def s3_server():
    with closing(S3Server()) as server:
        yield server


@pytest.fixture
def s3(s3_server, monkeypatch):
    """The server, with the usual variables set to it."""
    for name, value in s3_server.environment.items():
        monkeypatch.setenv(name, value)
    s3_server.requests.clear()
    return s3_server


@pytest.fixture
def bucket(s3):
    return s3.create_bucket()
