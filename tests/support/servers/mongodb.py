"""A throwaway MongoDB server, on loopback, in a temporary folder."""

import os
import shutil
import subprocess
import tempfile
import time
import uuid
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pymongo

from tests.support.servers.installed import command_of
from tests.support.servers.postgres import free_port

VARIABLE = "RELIX_TEST_MONGODB"
REPLICAS_VARIABLE = "RELIX_TEST_MONGODB_REPLICAS"
SECONDS_TO_START = 120


def missing_mongodb():
    """How to get a server, or None if one can be had."""
    if os.environ.get(VARIABLE) or _mongod_command():
        return None
    return f"MongoDB is missing: run tests/support/servers/install.sh mongodb, or set {VARIABLE} to a URI"


@contextmanager
def running_mongodb():
    """Gives the URI of a standalone server. One that was started here is stopped afterwards, and its data removed."""
    if uri := os.environ.get(VARIABLE):
        yield uri
        return
    with _serving() as host:
        yield f"mongodb://{host}"


@contextmanager
def running_mongodb_replicas(secondaries=1):
    """Gives the URI of a replica set, which has transactions, once all of its members are ready."""
    if uri := os.environ.get(REPLICAS_VARIABLE):
        yield uri
        return
    with ExitStack() as stack:
        hosts = [stack.enter_context(_serving("--replSet", "relix")) for _ in range(1 + secondaries)]
        members = [{"_id": n, "host": host, "priority": int(n == 0)} for n, host in enumerate(hosts)]
        with pymongo.MongoClient(hosts[0], directConnection=True) as client:
            client.admin.command("replSetInitiate", {"_id": "relix", "members": members})
        uri = f"mongodb://{','.join(hosts)}/?replicaSet=relix&serverSelectionTimeoutMS={SECONDS_TO_START * 1000}"
        with pymongo.MongoClient(uri, w=len(hosts)) as client:
            client.relix.ready.insert_one({})
        yield uri


@contextmanager
def _serving(*more_options):
    with tempfile.TemporaryDirectory(prefix="relix-mongodb-") as folder:
        port, log = free_port(), Path(folder) / "mongod.log"
        options = ["--dbpath", folder, "--bind_ip", "127.0.0.1", "--port", str(port), "--nounixsocket", *more_options]
        frugal = ["--wiredTigerCacheSizeGB", "0.25", "--setParameter", "diagnosticDataCollectionEnabled=false"]
        # A zone far from UTC shows up any reading of dates that depends on it.
        environment = {**os.environ, "TZ": "Asia/Tokyo"}
        with log.open("wb") as output:
            server = subprocess.Popen(
                [*_mongod_command(), *options, *frugal], stdout=output, stderr=subprocess.STDOUT, env=environment
            )
        try:
            _wait_until_listening(server, log)
            yield f"127.0.0.1:{port}"
        finally:
            server.kill()
            server.wait()


@contextmanager
def fresh_mongo_database(uri):
    """Gives an empty pymongo Database, and drops it afterwards."""
    with pymongo.MongoClient(uri) as client:
        database = client[f"relix_{uuid.uuid4().hex}"]
        try:
            yield database
        finally:
            client.drop_database(database)


def _mongod_command():
    found = shutil.which("mongod")
    return [found] if found else command_of("mongodb", "mongod")


def _wait_until_listening(server, log):
    deadline = time.monotonic() + SECONDS_TO_START
    while b"Waiting for connections" not in log.read_bytes():
        if server.poll() is not None or time.monotonic() > deadline:
            raise RuntimeError(f"mongod did not start:\n{log.read_text()[-2000:]}")
        time.sleep(0.1)
