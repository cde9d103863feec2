"""Fixtures for every test: a session, real servers, and where snapshots live."""

import os
import signal
import sys
from pathlib import Path

import pytest
from syrupy.extensions.amber import AmberSnapshotExtension

import relix
from tests.support.servers.mariadb import fresh_mariadb_database, missing_mariadb, running_mariadb
from tests.support.servers.mongodb import (
    fresh_mongo_database,
    missing_mongodb,
    running_mongodb,
    running_mongodb_replicas,
)
from tests.support.servers.mysql import missing_mysql, running_mysql
from tests.support.servers.postgres import (
    fresh_database,
    missing_postgres,
    missing_postgres_18,
    running_postgres,
    running_postgres_18,
)
from tests.support.servers.spark import SETTINGS, missing_spark, running_spark
from tests.support.servers.spark_cluster import running_cluster

TESTS = Path(__file__).parent


class MirroredSnapshots(AmberSnapshotExtension):
    """Keeps the snapshots of tests/a/test_b.py in snapshots/a/test_b.ambr."""

    @classmethod
    def dirname(cls, *, test_location):
        return str(TESTS.parent / "snapshots" / Path(test_location.filepath).parent.relative_to(TESTS))


@pytest.fixture
def snapshot(snapshot):
    return snapshot.use_extension(MirroredSnapshots)


@pytest.fixture
def db(tmp_path):
    """A session that finds its files in `tmp_path` and sees no environment variable."""
    with relix.open(base_dir=tmp_path, env={}) as session:
        yield session


@pytest.fixture
def ctrl_c(monkeypatch):
    """Presses Ctrl-C, which is heeded even in a job that was started in the background."""
    report = sys.unraisablehook

    def unless_interrupted(dropped):
        """Python drops the KeyboardInterrupt if it happens to be in a finalizer. The query must stop all the same."""
        if dropped.exc_type is not KeyboardInterrupt:
            report(dropped)

    monkeypatch.setattr(sys, "unraisablehook", unless_interrupted)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield lambda: os.kill(os.getpid(), signal.SIGINT)
    signal.signal(signal.SIGINT, before)


def _require(request, missing):
    if request.config.getoption("--no-servers"):
        pytest.skip("it needs a server")
    if missing and os.environ.get("CI") == "true":
        pytest.fail(missing, pytrace=False)
    if missing:
        pytest.skip(missing)


@pytest.fixture(scope="session")
def postgres(request):
    """The URL of a Postgres server."""
    _require(request, missing_postgres())
    with running_postgres() as url:
        yield url


@pytest.fixture
def postgres_db(postgres):
    """The URL of an empty Postgres database."""
    with fresh_database(postgres) as url:
        yield url


@pytest.fixture(scope="session")
def postgres_18(request):
    """The URL of a Postgres 18 server, for tests marked `soak`."""
    _require(request, missing_postgres_18())
    with running_postgres_18() as url:
        yield url


@pytest.fixture(scope="session")
def mysql(request):
    """The URL of a MySQL server."""
    _require(request, missing_mysql())
    with running_mysql() as url:
        yield url


@pytest.fixture(scope="session")
def mysql_9(request):
    """The URL of a MySQL 9 server, for tests marked `soak`."""
    _require(request, missing_mysql("9"))
    with running_mysql("9") as url:
        yield url


@pytest.fixture
def mysql_db(mysql):
    """The URL of an empty MySQL database."""
    with fresh_mariadb_database(mysql) as url:
        yield url


@pytest.fixture(scope="session")
def mariadb(request):
    """The URL of a MariaDB server."""
    _require(request, missing_mariadb())
    with running_mariadb() as url:
        yield url


@pytest.fixture
def mariadb_db(mariadb):
    """The URL of an empty MariaDB database."""
    with fresh_mariadb_database(mariadb) as url:
        yield url


@pytest.fixture(scope="session")
def mongodb(request):
    """The URI of a MongoDB server."""
    _require(request, missing_mongodb())
    with running_mongodb() as uri:
        yield uri


@pytest.fixture(scope="session")
def mongodb_replicas(request):
    """The URI of a MongoDB replica set with a secondary, for tests marked `soak`."""
    _require(request, missing_mongodb())
    with running_mongodb_replicas() as uri:
        yield uri


@pytest.fixture(scope="session")
def mongodb_primary(request):
    """The URI of a MongoDB replica set of one member, which has transactions and snapshots."""
    _require(request, missing_mongodb())
    with running_mongodb_replicas(secondaries=0) as uri:
        yield uri


@pytest.fixture
def replicated_mongo_db(mongodb_primary):
    """An empty pymongo Database on the server `mongodb_primary`."""
    with fresh_mongo_database(mongodb_primary) as database:
        yield database


@pytest.fixture
def mongo_db(mongodb):
    """An empty pymongo Database on the server `mongodb`."""
    with fresh_mongo_database(mongodb) as database:
        yield database


@pytest.fixture(scope="session")
def spark(request):
    """The sc:// URL of a Spark Connect server."""
    _require(request, missing_spark())
    with running_spark() as url:
        yield url


@pytest.fixture(scope="module")
def spark_cluster(request):
    """A cluster whose workers may be killed, for tests marked `soak`."""
    _require(request, missing_spark())
    with running_cluster(SETTINGS) as cluster:
        yield cluster
