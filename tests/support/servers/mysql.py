"""A throwaway MySQL server, for the tests. mariadb.py has what the two share: connections and fresh databases."""

import os
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.support.servers.installed import command_of, folder_of
from tests.support.servers.mariadb import serving_mysql

# The version that CI runs, and that a server named by the environment stands for.
VERSION = "8.4"
RUNNING_SERVER = "RELIX_TEST_MYSQL"

# A zone that is not UTC, because that hides faults. The default collation ignores case and accents.
SETTINGS = {
    "bind-address": "127.0.0.1",
    "socket": "socket",
    "mysqlx": "OFF",
    "default-time-zone": "+09:00",
    "character-set-server": "utf8mb4",
    "skip-name-resolve": "1",
    "skip-log-bin": "1",
    "performance-schema": "OFF",
    "innodb-flush-log-at-trx-commit": "0",
    "innodb-file-per-table": "0",
}
_STORAGE = ["--innodb-use-native-aio=0", "--innodb-doublewrite=OFF", "--innodb-flush-method=nosync"]


def missing_mysql(version=VERSION):
    """How to get a server, or None if one can be had."""
    if _running(version) or command_of(f"mysql-{version}", "mysqld"):
        return None
    return (
        f"MySQL {version} is missing: run tests/support/servers/install.sh mysql-{version}, "
        f"or set {RUNNING_SERVER} to the URL of a server where databases may be created"
    )


@contextmanager
def running_mysql(version=VERSION, settings=None):
    """The URL of a server that lives as long as the block. `settings` add to its configuration."""
    if (url := _running(version)) and not settings:
        yield url
        return
    if missing := missing_mysql(version):
        raise RuntimeError(missing)
    with tempfile.TemporaryDirectory(prefix="relix-mysql-") as name:
        folder, server = Path(name), f"mysql-{version}"
        command = [*command_of(server, "mysqld"), "--no-defaults", f"--basedir={folder_of(server)}", *_STORAGE]
        command += [f"--datadir={folder / 'data'}", f"--tmpdir={folder}", *["--user=root"] * (os.geteuid() == 0)]
        done = subprocess.run([*command, "--initialize-insecure"], capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"mysqld --initialize-insecure failed:\n{done.stderr}")
        with serving_mysql(command, {**SETTINGS, **(settings or {})}, folder) as url:
            yield url


def _running(version):
    return os.environ.get(RUNNING_SERVER) if version == VERSION else None
