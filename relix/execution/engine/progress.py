"""The progress bar: says on standard error what a session is doing, once that has taken a while."""

from __future__ import annotations

import shutil
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import duckdb

from relix.errors import expect
from relix_federation.core.process.forks import renew_after_fork
from relix_federation.core.process.stopping import wait_for

_QUIET_SECONDS, _TICK_SECONDS = 2.0, 0.2


class Progress:
    """One bar for all of a session's work. Without `enabled`, it is drawn on a terminal and in a notebook."""

    def __init__(self, enabled: bool | None) -> None:
        expect(isinstance(enabled, bool | None), "progress must be True or False", enabled)
        self.enabled = (_is_terminal(sys.stderr) or "ipykernel" in sys.modules) if enabled is None else enabled
        self.after_fork()
        renew_after_fork(self)

    def after_fork(self) -> None:
        self._lock = threading.RLock()
        self._executions = 0
        self._done = threading.Event()
        self._thread: threading.Thread | None = None
        self._activity = ""
        self._percentages: list[Callable[[], float]] = []

    def report(self, activity: str) -> None:
        self._activity = activity

    def report_rows(self, activity: str, rows: int) -> None:
        self._activity = f"{activity}: {rows:,} rows"

    @contextmanager
    def showing(self) -> Iterator[None]:
        """The whole of one execution or write."""
        if not self.enabled:
            yield
            return
        with self._lock:
            self._executions += 1
            if self._executions == 1:
                self._done, self._activity = threading.Event(), "working"
                self._thread = threading.Thread(
                    target=self._draw, args=[self._done], name="relix-progress", daemon=True
                )
                self._thread.start()
        try:
            yield
        finally:
            with self._lock:
                self._executions -= 1
                if not self._executions:
                    self._erase()

    def yield_to_output(self) -> None:
        """Ends the bar where a stream's rows may be printed over it."""
        if self.enabled and _is_terminal(sys.stdout):
            self._erase()

    @contextmanager
    def following(self, connection: duckdb.DuckDBPyConnection) -> Iterator[None]:
        """DuckDB tells how much of its statement's input it has read."""
        if not self.enabled:
            yield
            return
        connection.execute("SET enable_progress_bar_print = false; SET enable_progress_bar = true")
        self._percentages.append(percentage := connection.query_progress)
        try:
            yield
        finally:
            self._percentages.remove(percentage)

    def _erase(self) -> None:
        self._done.set()
        wait_for(self._thread)

    def _draw(self, done: threading.Event) -> None:
        started = time.monotonic()
        if done.wait(_QUIET_SECONDS):
            return
        from tqdm import tqdm

        class Bar(tqdm):  # type: ignore[type-arg]
            monitor_interval = 0  # else it leaves a thread behind

        width, height = shutil.get_terminal_size()  # tqdm draws nothing on a terminal that tells no size
        Bar.set_lock(threading.RLock())  # else it fixes the process's way to start others
        with Bar(total=100, file=sys.stderr, leave=False, ncols=width - 1, nrows=height, bar_format=" ") as bar:
            while not done.is_set():
                bar.n = max(0, percentage := self._percentage())
                bar.bar_format = "{desc} {percentage:3.0f}%|{bar}|" if 0 < percentage < 100 else "{desc}"
                bar.set_description_str(f"relix: {self._activity}, {time.monotonic() - started:.0f} s")
                done.wait(_TICK_SECONDS)

    def _percentage(self) -> float:
        with suppress(IndexError, duckdb.Error):  # the run may have just ended
            return self._percentages[-1]()
        return 0


def _is_terminal(stream: object) -> bool:
    with suppress(AttributeError, ValueError):  # a program may have none, or have closed it
        return bool(stream.isatty())  # type: ignore[attr-defined]
    return False
