"""The work on a query before it runs: parsing, analysis, rewriting and planning. It stops at its checkpoints."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from relix.errors import RelixError
from relix_dialects.checkpoints import checking
from relix_federation.core.process.stopping import SECONDS_TO_STOP, Stop


@dataclass
class _Clock:
    started: float

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.started


_clock: ContextVar[_Clock | None] = ContextVar("preparation", default=None)


def is_preparing() -> bool:
    return _clock.get() is not None


@contextmanager
def prepare(stop: Stop, timeout: float | None, late: Callable[[], RelixError]) -> Iterator[None]:
    """Needs no thread. A short timeout is stretched, as a process's first query also loads the code."""
    clock = _Clock(time.monotonic())

    def check() -> None:
        if timeout is not None and clock.seconds > max(timeout, SECONDS_TO_STOP):
            stop.request(late())
        stop.check()

    token = _clock.set(clock)
    try:
        with checking(check):
            yield
    except Exception:
        stop.check()
        raise
    finally:
        _clock.reset(token)
        stop.seconds_preparing += clock.seconds


@contextmanager
def pause_preparation() -> Iterator[None]:
    """For an execution within a preparation, such as a catalog read, which has a timeout of its own."""
    clock, paused = _clock.get(), time.monotonic()
    try:
        yield
    finally:
        if clock:
            clock.started += time.monotonic() - paused
