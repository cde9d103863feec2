"""A throwaway MariaDB server, for the tests."""

import os
import secrets
import shutil
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pymysql

from tests.support.servers.postgres import free_port

RUNNING_SERVER = "RELIX_TEST_MARIADB"
STARTUP_SECONDS = 300

# A zone that is not UTC and a collation that ignores case, accents and trailing spaces: the plain ones hide faults.
SETTINGS = {
    "bind-address": "127.0.0.1",
    "socket": "socket",
    "default-time-zone": "+09:00",
    "character-set-server": "utf8mb4",
    "collation-server": "utf8mb4_general_ci",
    "skip-name-resolve": "1",
    "innodb-flush-log-at-trx-commit": "0",
    "innodb-file-per-table": "0",
    "innodb-doublewrite": "0",
    "debug-no-sync": "1",
}


def missing_mariadb():
    """How to get a server, or None if one can be had."""
    if os.environ.get(RUNNING_SERVER) or (_program("mariadbd") and _program("mariadb-install-db")):
        return None
    return (
        "MariaDB is not installed: install it (apt-get install mariadb-server, brew install mariadb), "
        f"or set {RUNNING_SERVER} to the URL of a server where databases may be created"
    )


@contextmanager
def running_mariadb(settings=None):
    """The URL of a server that lives as long as the block. `settings` add to its configuration."""
    if (url := os.environ.get(RUNNING_SERVER)) and not settings:
        yield url
        return
    if missing := missing_mariadb():
        raise RuntimeError(missing)
    with tempfile.TemporaryDirectory(prefix="relix-mariadb-") as name:
        folder = Path(name)
        common = ["--no-defaults", f"--datadir={folder / 'data'}", "--innodb-log-file-size=8M"]
        common += [f"--tmpdir={folder}"]  # a server that starts deletes the temporary tables that it finds there
        common += ["--user=root"] if os.geteuid() == 0 else []
        _initialise(common)
        with serving_mysql([_program("mariadbd"), *common], {**SETTINGS, **(settings or {})}, folder) as url:
            yield url


@contextmanager
def serving_mysql(command, settings, folder):
    """Runs MariaDB or MySQL on a data folder that is ready, with a user who may do anything. Gives the URL."""
    password, port, login, log = secrets.token_hex(12), free_port(), folder / "login.sql", folder / "log"
    login.write_text(
        f"CREATE USER relix@'127.0.0.1' IDENTIFIED BY '{password}';\n"
        "GRANT ALL ON *.* TO relix@'127.0.0.1' WITH GRANT OPTION;\n"
    )
    options = [f"--{key}={value}" for key, value in {**settings, "port": port, "init-file": login}.items()]
    with log.open("w") as output:
        server = subprocess.Popen([*command, *options], stdout=output, stderr=output, start_new_session=True)
    try:
        url = f"mysql://relix:{password}@127.0.0.1:{port}/mysql"
        _wait_until_ready(url, server, log)
        yield url
    finally:
        server.kill()  # nothing here is worth a checkpoint
        server.wait()


@contextmanager
def fresh_mariadb_database(url):
    """The URL of a new, empty database on that server, dropped after the block."""
    name = f"relix_{secrets.token_hex(6)}"
    _administer(url, f"CREATE DATABASE {name}")
    try:
        yield urlsplit(url)._replace(path=f"/{name}").geturl()
    finally:
        _administer(url, f"DROP DATABASE {name}")


def connect_mariadb(url, **options):
    """A PyMySQL connection that commits each statement."""
    parts = urlsplit(url)
    login = {"user": unquote(parts.username), "password": unquote(parts.password or "")}
    place = {"host": parts.hostname, "port": parts.port or 3306, "database": parts.path[1:] or None}
    return pymysql.connect(**login, **place, autocommit=True, **options)


def _administer(url, statement):
    with connect_mariadb(url) as connection, connection.cursor() as cursor:
        cursor.execute(statement)


def _program(name):
    """Debian keeps the server off an ordinary user's PATH."""
    return shutil.which(name) or shutil.which(name, path="/usr/sbin")


def _initialise(options):
    command = [_program("mariadb-install-db"), *options, "--skip-test-db", "--skip-name-resolve"]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"mariadb-install-db failed:\n{done.stdout}{done.stderr}")


def _wait_until_ready(url, server, log):
    deadline = time.monotonic() + STARTUP_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        try:
            connect_mariadb(url).close()
        except pymysql.OperationalError:
            time.sleep(0.05)
        else:
            return
    raise RuntimeError(f"The server did not start:\n{log.read_text()}")
