"""The session pool for one Spark server. All work runs in our own sessions, so nobody else's settings change."""

from __future__ import annotations

import os
import threading
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

from relix_federation.backends.spark.errors import secrets_in
from relix_federation.backends.spark.local_server import MASTER, LocalServer
from relix_federation.core.errors import SourceError, Unreachable
from relix_federation.core.process.stopping import run_detached
from relix_federation.core.registry import BY_KIND, SPARK_KIND

if TYPE_CHECKING:
    from pyspark.sql.connect.session import SparkSession

    from relix_federation.backends.spark.session import Session

# A server forgets a session that is idle for long.
_MAX_IDLE_SECONDS = 120
# The processes that have started gRPC: this one, or one that it was forked from.
_grpc_started_in: set[int] = set()


def check_url(url: str) -> None:
    """The URL is not quoted, as it may hold a token."""
    if not url.startswith("sc://") and not MASTER.fullmatch(url):
        raise SourceError("Spark is reached at a URL such as sc://host:15002, or started here with local[2]")


@cache
def require_client() -> None:
    """Checks that pyspark is installed. Call it before importing a module that imports pyspark."""
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")  # we only use Arrow
            import_module("pyspark.sql.connect.session")
    except ImportError as error:
        raise Unreachable(f"Spark needs the extra: {BY_KIND[SPARK_KIND].install_command}") from error


class SessionPool:
    """`target` is a URL, a local master, or the caller's session, of which ours are then copies."""

    def __init__(self, target: str | SparkSession) -> None:
        if isinstance(target, str):
            check_url(target)
        self._target = target
        self._lock = threading.RLock()  # collecting an abandoned run gives its session back, at any moment
        self._server: LocalServer | None = None
        self._idle: list[tuple[float, Session]] = []
        self._closed = False

    @contextmanager
    def session(self, fresh: bool) -> Iterator[Session]:
        """A session that nothing else uses meanwhile. One that need not be `fresh` may have served before."""
        session = (None if fresh else self._take_idle()) or run_detached(self._create_session)
        is_kept = False
        try:
            yield session
            with self._lock:
                if is_kept := not fresh and not self._closed:
                    self._idle.append((time.monotonic(), session))
        finally:
            if not is_kept:
                session.close()

    def _take_idle(self) -> Session | None:
        while True:
            with self._lock:
                if not self._idle:
                    return None
                since, session = self._idle.pop()
            if time.monotonic() - since < _MAX_IDLE_SECONDS:
                return session
            session.close()

    def _create_session(self) -> Session:
        if _grpc_started_in - {os.getpid()}:
            raise SourceError("Spark's client does not survive a fork once it is in use; start workers with spawn")
        require_client()
        _grpc_started_in.add(os.getpid())
        from relix_federation.backends.spark.session import Session

        target = self._target
        if isinstance(target, str) and MASTER.fullmatch(target):
            with self._lock:
                if self._closed:
                    raise SourceError("the connection is closed")
                server = self._server = self._server or LocalServer(target)
            target = server.url()
        return Session(target, secrets_in(target if isinstance(target, str) else f";token={target.client.token or ''}"))

    def refresh(self, table: str) -> None:
        """The caller's session would go on reading the files that a table had before we wrote it."""
        if not isinstance(self._target, str):
            with suppress(Exception):  # the write stands, whatever has become of that session
                self._target.catalog.refreshTable(table)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            idle, self._idle = self._idle, []
        for _, session in idle:
            session.close()
        if self._server:
            self._server.close()
