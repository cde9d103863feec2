"""A throwaway MongoDB server, on loopback, in a temporary folder."""

import os
import platform
import shutil
import subprocess
import tempfile
import time
import uuid
from contextlib import contextmanager
from pathlib import Path

import pymongo

from tests.servers.postgres import free_port

VARIABLE = "RELIX_TEST_MONGODB"
# Where install-mongodb.sh puts it.
INSTALLED = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "relix" / "mongodb"
SECONDS_TO_START = 120


def missing_mongodb():
    """How to get a server, or None if one can be had."""
    if os.environ.get(VARIABLE) or _mongod_command():
        return None
    return f"MongoDB is missing: run tests/servers/install-mongodb.sh, put mongod on PATH, or set {VARIABLE} to a URI"


@contextmanager
def running_mongodb(replica_set=False):
    """Gives the URI of a server. One that was started here is stopped afterwards, and its data removed."""
    if (uri := os.environ.get(VARIABLE)) and not replica_set:
        yield uri
        return
    with tempfile.TemporaryDirectory(prefix="relix-mongodb-") as folder:
        port, log = free_port(), Path(folder) / "mongod.log"
        options = ["--dbpath", folder, "--bind_ip", "127.0.0.1", "--port", str(port), "--nounixsocket"]
        options += ["--replSet", "relix"] * replica_set
        frugal = ["--wiredTigerCacheSizeGB", "0.25", "--setParameter", "diagnosticDataCollectionEnabled=false"]
        # A zone far from UTC shows up any reading of dates that depends on it.
        environment = {**os.environ, "TZ": "Asia/Tokyo"}
        with log.open("wb") as output:
            server = subprocess.Popen(
                [*_mongod_command(), *options, *frugal], stdout=output, stderr=subprocess.STDOUT, env=environment
            )
        try:
            _wait_until_listening(server, log)
            if replica_set:
                with pymongo.MongoClient("127.0.0.1", port, directConnection=True) as client:
                    client.admin.command("replSetInitiate")
            yield f"mongodb://127.0.0.1:{port}" + "/?replicaSet=relix&serverSelectionTimeoutMS=60000" * replica_set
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
    if found := shutil.which("mongod"):
        return [found]
    program = INSTALLED / "bin" / "mongod"
    if not program.exists():
        return None
    if platform.machine() == "x86_64":
        return [program]
    # conda-forge builds MongoDB for x86-64 only.
    emulator = shutil.which("qemu-x86_64")
    return emulator and [emulator, "-cpu", "max", "-L", INSTALLED / "x86_64-conda-linux-gnu" / "sysroot", program]


def _wait_until_listening(server, log):
    deadline = time.monotonic() + SECONDS_TO_START
    while b"Waiting for connections" not in log.read_bytes():
        if server.poll() is not None or time.monotonic() > deadline:
            raise RuntimeError(f"mongod did not start:\n{log.read_text()[-2000:]}")
        time.sleep(0.1)
