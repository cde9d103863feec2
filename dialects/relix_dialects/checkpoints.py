"""Checkpoints: the places where long work in Python, from parsing to printing SQL, can be stopped."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_check: ContextVar[Callable[[], None] | None] = ContextVar("checkpoint", default=None)


def checkpoint() -> None:
    """Raises if the work that this thread is doing has been told to stop."""
    if check := _check.get():
        check()


@contextmanager
def checking(check: Callable[[], None]) -> Iterator[None]:
    """Within it, each checkpoint calls `check`. A generator must not yield within it."""
    token = _check.set(check)
    try:
        yield
    finally:
        _check.reset(token)
