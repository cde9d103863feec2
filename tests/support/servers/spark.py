"""A throwaway Spark Connect server on loopback: in local mode, or with RELIX_TEST_SPARK=cluster on a cluster."""

import os
import warnings
from contextlib import closing, contextmanager
from importlib.util import find_spec

from relix_federation.backends.spark.local_server import LocalServer, missing_java
from tests.support.servers.spark_cluster import SMALL_JVM, running_cluster

RUNNING_SERVER = "RELIX_TEST_SPARK"
CLUSTER = "cluster"

# A zone that is not UTC and no ANSI mode, because the plain ones hide faults. The rest suits small tables.
SETTINGS = {
    "spark.sql.session.timeZone": "Asia/Tokyo",
    "spark.sql.ansi.enabled": "false",
    "spark.sql.shuffle.partitions": "2",
    "spark.driver.memory": "2g",
    "spark.driver.extraJavaOptions": SMALL_JVM,
}


def missing_spark():
    """How to get a server, or None if one can be had."""
    if not find_spec("pyspark"):
        return "Spark is missing: install the extra with `make spark`, and Java 17 or later"
    return None if os.environ.get(RUNNING_SERVER, "").startswith("sc://") else missing_java()


@contextmanager
def running_spark(master="local[2]", settings=SETTINGS):
    """The sc:// URL of a server that lives as long as the block."""
    url = os.environ.get(RUNNING_SERVER)
    if url == CLUSTER:
        with running_cluster(settings) as cluster:
            yield cluster.url
    elif url:
        yield url
    else:
        with closing(LocalServer(master, settings)) as server:
            yield server.url()


@contextmanager
def spark_client(url):
    """A plain SparkSession on that server, as a caller would have."""
    with warnings.catch_warnings(action="ignore", category=FutureWarning):  # of pandas 3
        from pyspark.sql.connect.session import SparkSession

    session = SparkSession(url)
    try:
        yield session
    finally:
        session.stop()
