"""PgBouncer in front of a test's own Postgres, lending its connections for one transaction at a time."""

import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from tests.support.servers.postgres import free_port, unprivileged, wait_until_ready


def missing_pgbouncer():
    return None if _program() else "PgBouncer is not installed: apt-get install pgbouncer"


@contextmanager
def running_pgbouncer(url, connections):
    """The URL of the same database through a pool of so many connections."""
    parts, port = urlsplit(url), free_port()
    with tempfile.TemporaryDirectory(prefix="relix-pgbouncer-") as name:
        folder = Path(name)
        (folder / "users").write_text(f'"{parts.username}" "{parts.password}"\n')
        (folder / "ini").write_text(
            f"[databases]\n* = host={parts.hostname} port={parts.port}\n[pgbouncer]\n"
            f"listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = plain\nauth_file = users\n"
            f"pool_mode = transaction\ndefault_pool_size = {connections}\n"
        )
        with (folder / "log").open("w") as log:
            server = subprocess.Popen([_program(), "ini"], stdout=log, stderr=log, **unprivileged(folder))
        try:
            pooled = parts._replace(netloc=f"{parts.username}:{parts.password}@127.0.0.1:{port}").geturl()
            wait_until_ready(pooled, server, folder / "log")
            yield pooled
        finally:
            server.kill()
            server.wait()


def _program():
    return shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")
