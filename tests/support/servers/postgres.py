"""A throwaway Postgres server, for the tests, the demo and the benchmark."""

import os
import pwd
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import psycopg
from psycopg import sql

from tests.support.servers.installed import command_of, folder_of

RUNNING_SERVER = "RELIX_TEST_POSTGRES"
RUNNING_SERVER_18 = "RELIX_TEST_POSTGRES_18"
STARTUP_SECONDS = 60

# A zone that is not UTC and a locale that is not C, because the plain ones hide faults.
SETTINGS = {
    "listen_addresses": "127.0.0.1",
    "unix_socket_directories": "",
    "timezone": "Asia/Tokyo",
    "fsync": "off",
    "synchronous_commit": "off",
    "full_page_writes": "off",
}
INITDB_OPTIONS = ["--encoding=UTF8", "--locale=C", "--locale-provider=icu", "--icu-locale=en-US", "--no-sync"]


def missing_postgres():
    """How to get a server, or None if one can be had."""
    if os.environ.get(RUNNING_SERVER) or _programs():
        return None
    return (
        "Postgres 15 or later is not installed: install it (apt-get install postgresql, brew install postgresql), "
        f"or set {RUNNING_SERVER} to the URL of a server where databases may be created"
    )


@contextmanager
def running_postgres(settings=None):
    """The URL of a server that lives as long as the block. `settings` add to its configuration."""
    if (url := os.environ.get(RUNNING_SERVER)) and not settings:
        yield url
        return
    programs = _programs()
    if programs is None:
        raise RuntimeError(missing_postgres())
    with _serving([programs / "initdb"], programs / "postgres", settings) as url:
        yield url


def missing_postgres_18():
    if os.environ.get(RUNNING_SERVER_18) or command_of("postgres-18", "initdb"):
        return None
    return (
        f"Postgres 18 is missing: run tests/support/servers/install.sh postgres-18, or set {RUNNING_SERVER_18} to a URL"
    )


@contextmanager
def running_postgres_18():
    if url := os.environ.get(RUNNING_SERVER_18):
        yield url
        return
    if missing := missing_postgres_18():
        raise RuntimeError(missing)
    with _serving(command_of("postgres-18", "initdb"), folder_of("postgres-18") / "bin" / "postgres", None) as url:
        yield url


@contextmanager
def running_replica(url):
    """The URL of the same database on a hot standby, which follows its server."""
    parts, programs = urlsplit(url), _programs()
    with tempfile.TemporaryDirectory(prefix="relix-replica-") as name:
        folder = Path(name)
        options = ["--write-recovery-conf", "--checkpoint=fast", "--no-sync", "--no-manifest"]
        copy = [programs / "pg_basebackup", f"--dbname={url}", "-D", folder / "data", *options]
        subprocess.run(copy, check=True, capture_output=True, **unprivileged(folder))
        with _started(programs / "postgres", folder, parts.password, {"hot_standby_feedback": "on"}) as started:
            yield urlsplit(started)._replace(path=parts.path).geturl()


@contextmanager
def _serving(initdb, postgres, settings):
    with tempfile.TemporaryDirectory(prefix="relix-postgres-") as name:
        folder, password = Path(name), secrets.token_hex(12)
        _initialise(initdb, folder, password, unprivileged(folder))
        with _started(postgres, folder, password, settings) as url:
            yield url


@contextmanager
def _started(postgres, folder, password, settings):
    port, log = free_port(), folder / "log"
    options = [f"--{key}={value}" for key, value in {**SETTINGS, "port": port, **(settings or {})}.items()]
    with log.open("w") as output:
        command = [postgres, "-D", folder / "data", *options]
        server = subprocess.Popen(command, stdout=output, stderr=output, start_new_session=True, **unprivileged(folder))
    try:
        url = f"postgresql://relix:{password}@127.0.0.1:{port}/postgres"
        wait_until_ready(url, server, log)
        yield url
    finally:
        server.send_signal(signal.SIGQUIT)  # an immediate shutdown: nothing here is worth a checkpoint
        server.wait()


@contextmanager
def fresh_database(url, options=""):
    """The URL of a new, empty database on that server, dropped after the block."""
    name = f"relix_{secrets.token_hex(6)}"
    _administer(url, f"CREATE DATABASE {{}} {options}", name)
    try:
        yield urlsplit(url)._replace(path=f"/{name}").geturl()
    finally:
        _administer(url, "DROP DATABASE {} WITH (FORCE)", name)


def _administer(url, statement, name):
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(sql.SQL(statement).format(sql.Identifier(name)))


def _programs():
    """The folder that holds `initdb` and `postgres`. Debian keeps it off the PATH."""
    folders = []
    if initdb := shutil.which("initdb"):
        folders.append(Path(initdb).resolve().parent)
    if pg_config := shutil.which("pg_config"):
        folders.append(Path(subprocess.run([pg_config, "--bindir"], capture_output=True, text=True).stdout.strip()))
    folders += sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    return next((folder for folder in folders if (folder / "postgres").exists()), None)


def unprivileged(folder):
    """Arguments for subprocess that run a program in `folder`, and not as root, which Postgres refuses."""
    if os.geteuid() != 0:
        return {"cwd": folder}
    users = {user.pw_name: user for user in pwd.getpwall()}
    user = users.get("postgres") or users["nobody"]
    os.chown(folder, user.pw_uid, user.pw_gid)
    return {"cwd": folder, "user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}


def _initialise(initdb, folder, password, run_as):
    password_file = folder / "password"
    password_file.write_text(password)
    password_file.chmod(0o644)  # the folder is what keeps others out
    login = ["--username=relix", f"--pwfile={password_file}", "--auth=scram-sha-256"]
    command = [*initdb, "-D", folder / "data", *login, *INITDB_OPTIONS]
    done = subprocess.run(command, capture_output=True, text=True, **run_as)
    if done.returncode:
        raise RuntimeError(f"initdb failed:\n{done.stderr}")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until_ready(url, server, log):
    deadline = time.monotonic() + STARTUP_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        try:
            psycopg.connect(url, connect_timeout=5).close()
        except psycopg.OperationalError:
            time.sleep(0.05)
        else:
            return
    raise RuntimeError(f"Postgres did not start:\n{log.read_text()}")
