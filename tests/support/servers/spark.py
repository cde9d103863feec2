"""A throwaway Spark Connect server in local mode, on loopback."""

import os
import warnings
from contextlib import closing, contextmanager
from importlib.util import find_spec

from relix_federation.backends.spark.local_server import LocalServer, missing_java

RUNNING_SERVER = "RELIX_TEST_SPARK"

# A zone that is not UTC and no ANSI mode, because the plain ones hide faults. The rest suits small tables.
SETTINGS = {
    "spark.sql.session.timeZone": "Asia/Tokyo",
    "spark.sql.ansi.enabled": "false",
    "spark.sql.shuffle.partitions": "2",
    "spark.driver.memory": "2g",
    "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m -XX:+UseSerialGC",
}


def missing_spark():
    """How to get a server, or None if one can be had."""
    if not find_spec("pyspark"):
        return "Spark is missing: install the extra with `make spark`, and Java 17 or later"
    return None if os.environ.get(RUNNING_SERVER) else missing_java()


@contextmanager
def running_spark(master="local[2]", settings=SETTINGS):
    """The sc:// URL of a server that lives as long as the block."""
    if url := os.environ.get(RUNNING_SERVER):
        yield url
        return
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
