"""Spark on this machine, in a process of its own.

pyspark's own way to start one listens on every interface at a fixed port, and changes the caller's environment.
"""

from __future__ import annotations

import os
import re
import secrets
import shutil
import subprocess
import sys
import tempfile
import weakref
from collections.abc import Mapping
from pathlib import Path

from relix_federation.core.errors import Unreachable
from relix_federation.core.process.stopping import current_stop

MASTER = re.compile(r"local(\[(\*|[1-9]\d*)(, *\d+)?\])?|local-cluster\[[1-9]\d*, *[1-9]\d*, *\d+\]")

_POLL_SECONDS = 0.1
# These would have pyspark use another server.
_NOT_INHERITED = ("SPARK_REMOTE", "SPARK_CONNECT_MODE_ENABLED", "PYSPARK_GATEWAY_PORT")
_ERROR_LINE = re.compile(r"^(?!\s).*(?:Error|Exception)\b.*$", re.MULTILINE)


def missing_java() -> str | None:
    """An error message with the remedy, if Spark would find no Java."""
    home = os.environ.get("JAVA_HOME")
    if shutil.which("java", path=os.path.join(home, "bin") if home else None):
        return None
    where = f"JAVA_HOME ({home}) holds none" if home else "there is none on PATH"
    return f"Spark on this machine needs Java 17 or later, and {where}; install it, or use an sc:// URL"


class LocalServer:
    """A server, started at once, that listens on loopback, asks for a token, and uses a temporary folder."""

    def __init__(self, master: str, settings: Mapping[str, str] | None = None) -> None:
        if missing := missing_java():
            raise Unreachable(missing)
        self._folder, self._token = Path(tempfile.mkdtemp(prefix="relix-spark-")), secrets.token_hex(16)
        environment = {name: value for name, value in os.environ.items() if name not in _NOT_INHERITED}
        environment |= {"SPARK_LOCAL_IP": "127.0.0.1", "SPARK_CONNECT_AUTHENTICATE_TOKEN": self._token}
        command = [sys.executable, "-m", "relix_federation.backends.spark.serve", str(self._folder), master]
        with (self._folder / "log").open("wb") as log:
            self._process = subprocess.Popen(
                [*command, *(f"{name}={value}" for name, value in (settings or {}).items())],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                cwd=self._folder,
                env={"PYSPARK_PYTHON": sys.executable, **environment},
                start_new_session=True,  # Ctrl-C is for the query
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),  # the same, on Windows
            )
        self.close = weakref.finalize(self, _end, self._process, self._folder, os.getpid())

    def url(self) -> str:
        """Waits until it listens."""
        while not (port := self._folder / "port").exists():
            if self._process.poll() is not None:
                log = self._folder / "log"  # gone if it was closed meanwhile
                found = _ERROR_LINE.search(log.read_text(errors="replace") if log.exists() else "")
                raise Unreachable(
                    f"Spark did not start (it needs Java 17 or later): {found[0] if found else 'it ended'}"
                )
            current_stop().sleep(_POLL_SECONDS)
        # Only to this name does the client send a token without TLS.
        return f"sc://localhost:{port.read_text()}/;token={self._token}"


def _end(process: subprocess.Popen[bytes], folder: Path, owner: int) -> None:
    if os.getpid() != owner:
        return
    process.communicate(b"\n")  # a child that was forked meanwhile would keep the pipe from ending
    shutil.rmtree(folder, ignore_errors=True)
