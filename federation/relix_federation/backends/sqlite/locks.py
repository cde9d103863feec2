"""Waiting for a locked SQLite file. SQLite's own wait cannot be interrupted, so it is asked for in short turns."""

from __future__ import annotations

import sqlite3
import time
from collections.abc import Callable
from typing import Any, Literal, TypeVar

from relix_federation.core.process.stopping import current_stop

T = TypeVar("T")

_SECONDS_TO_WAIT, _SECONDS_IN_A_TURN = 5, 0.1


class WaitingConnection(sqlite3.Connection):
    """A connection whose wait for a lock ends at a stop. A write takes its lock at BEGIN, so none is half done."""

    def __init__(self, uri: str) -> None:
        super().__init__(uri, timeout=_SECONDS_IN_A_TURN, uri=True, check_same_thread=False)

    def execute(self, *arguments: Any) -> sqlite3.Cursor:
        return _once_unlocked(super().execute, *arguments)

    def commit(self) -> None:
        _once_unlocked(super().commit)

    def __exit__(self, kind: type[BaseException] | None, *rest: Any) -> Literal[False]:
        try:
            if kind is None:
                self.commit()
        finally:
            self.rollback()
        return False


def _once_unlocked(attempt: Callable[..., T], *arguments: Any) -> T:
    end = time.monotonic() + _SECONDS_TO_WAIT
    while True:
        try:
            return attempt(*arguments)
        except sqlite3.OperationalError as error:
            # A snapshot that has gone stale has a code of its own, and stays so.
            is_locked = error.sqlite_errorname in ("SQLITE_BUSY", "SQLITE_BUSY_RECOVERY")
            if not is_locked or time.monotonic() > end:
                raise
        current_stop().sleep(0.01)
