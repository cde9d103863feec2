"""Checkpoints: the places where long work in Python, from parsing to printing SQL, can be stopped."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")

# A walk over fewer parts meets no checkpoint, so that a statement that cleans up after a stop is still made.
PARTS_BETWEEN_CHECKS = 2048

_check: ContextVar[Callable[[], None] | None] = ContextVar("checkpoint", default=None)


def checkpoint() -> None:
    """Raises if the work that this thread is doing has been told to stop."""
    if check := _check.get():
        check()


def checked(parts: Iterable[T]) -> Iterator[T]:
    """The same parts, with a checkpoint now and then."""
    for count, part in enumerate(parts, 1):
        if not count % PARTS_BETWEEN_CHECKS:
            checkpoint()
        yield part


def drain(stack: list[T]) -> Iterator[T]:
    """Pops a stack, which may grow meanwhile, until it is empty; with a checkpoint now and then."""
    count = 0
    while stack:
        if not (count := count + 1) % PARTS_BETWEEN_CHECKS:
            checkpoint()
        yield stack.pop()


@contextmanager
def checking(check: Callable[[], None]) -> Iterator[None]:
    """Within it, each checkpoint calls `check`. A generator must not yield within it."""
    token = _check.set(check)
    try:
        yield
    finally:
        _check.reset(token)
