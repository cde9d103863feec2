"""Forks: a child process makes its own connections, threads and locks, and never touches those that it inherited."""

from __future__ import annotations

import ctypes
import os
import sys
import threading
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from traceback import walk_stack
from typing import Protocol, TypeVar

_MOST_SECONDS_FOR_A_CALL, _MOST_SECONDS_TO_WAIT = 1.0, 10.0
_PACKAGES = ("relix", "relix_federation", "relix_dialects")


class Closeable(Protocol):
    def close(self) -> object: ...


C = TypeVar("C", bound=Closeable)


class Renewable(Protocol):
    def after_fork(self) -> None:
        """Replaces what belongs to the parent. It runs in the child, which has one thread, and must not block."""


_renewable: weakref.WeakSet[Renewable] = weakref.WeakSet()
_delays: dict[object, float] = {}


def renew_after_fork(subject: Renewable) -> None:
    """Has a child call `subject.after_fork()`. The values that its attributes had until then are abandoned."""
    _renewable.add(subject)


def abandon(inherited: object) -> None:
    """Keeps an object from ever being finalized, even as Python exits.

    A finalizer would roll back or close the parent's connection, or wait for threads that the child does not have.
    """
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(inherited))


@contextmanager
def delaying_forks() -> Iterator[None]:
    """Work that would leave a library locked in a child. Another thread's fork waits for its first second."""
    _delays[token := object()] = time.monotonic() + _MOST_SECONDS_FOR_A_CALL
    try:
        yield
    finally:
        _delays.pop(token, None)


@contextmanager
def closing_here(subject: C) -> Iterator[C]:
    """`contextlib.closing`, except in a child that was forked within the block."""
    process = os.getpid()
    try:
        yield subject
    finally:
        if os.getpid() == process:
            subject.close()
        else:
            abandon(subject)


class Lock:
    """A lock that is free in a child, whichever thread of the parent held it."""

    def __init__(self) -> None:
        self.after_fork()
        renew_after_fork(self)

    def after_fork(self) -> None:
        self._lock = threading.Lock()

    def __enter__(self) -> None:
        self._lock.acquire()

    def __exit__(self, *exception: object) -> None:
        self._lock.release()


def _is_ours(module: object) -> bool:
    return str(module).partition(".")[0] in _PACKAGES


def _is_importing_for_us() -> bool:
    """Whether another thread is in one of our lazy imports. A child would wait for its end for ever."""
    for thread, innermost in sys._current_frames().items():
        modules = [frame.f_globals.get("__name__") for frame, _ in walk_stack(innermost)]
        if thread != threading.get_ident() and "importlib._bootstrap" in modules:
            outermost = max((depth for depth, each in enumerate(modules) if _is_ours(each)), default=0)
            if modules.index("importlib._bootstrap") < outermost:
                return True
    return False


def _wait_for_other_threads() -> None:
    give_up = time.monotonic() + _MOST_SECONDS_TO_WAIT
    while (now := time.monotonic()) < give_up:
        if not _is_importing_for_us() and all(until < now for until in list(_delays.values())):
            return
        time.sleep(0.005)


def _renew() -> None:
    _delays.clear()
    subjects = list(_renewable)
    if inherited := [dict(vars(each)) for each in subjects if not isinstance(each, Lock)]:
        abandon(inherited)
    for each in subjects:
        each.after_fork()
    if sys.version_info < (3, 12):
        _unlock_cached_properties()


def _unlock_cached_properties() -> None:
    """Until Python 3.12, each has a lock that all instances share."""
    modules = [module for name, module in sys.modules.items() if _is_ours(name) and module]
    for cls in {each for module in modules for each in vars(module).values() if isinstance(each, type)}:
        for each in vars(cls).values():
            if isinstance(each, cached_property):
                vars(each)["lock"] = threading.RLock()


if sys.platform != "win32":
    os.register_at_fork(before=_wait_for_other_threads, after_in_child=_renew)
