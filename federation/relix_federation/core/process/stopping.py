"""Cancellation: the signal that stops one piece of work. Any call that may block for long registers a cancel hook on
it.
"""

from __future__ import annotations

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from contextvars import ContextVar, copy_context
from queue import Empty, SimpleQueue
from typing import TypeVar

from relix_dialects.checkpoints import checking, checkpoint

T = TypeVar("T")

# How long work that was told to stop is waited for. After that it is left to end by itself.
SECONDS_TO_STOP = 1.5
_SECONDS_BETWEEN_CHECKS = 0.05
_MOST_SECONDS_BETWEEN_CANCELS = 1.0


class Stop:
    """A cancellation signal. Any thread may request it, even from a finalizer. The work then raises `reason`."""

    def __init__(self) -> None:
        self.reason: BaseException | None = None
        self.seconds_preparing = 0.0  # they count towards its execution's timeout
        self._requested_at: float | None = None
        self._hooks: set[_Hook] = set()

    def request(self, reason: BaseException) -> None:
        """Requests the stop and returns at once: a cancel may have to reach a server that does not answer."""
        if self.reason is None:
            self.reason, self._requested_at = reason, time.monotonic()
            for hook in list(self._hooks):
                hook.fire()

    def patience(self) -> float:
        """The seconds left to wait for work to end. Several silent servers share them."""
        waited = 0.0 if self._requested_at is None else time.monotonic() - self._requested_at
        return max(_SECONDS_BETWEEN_CHECKS, SECONDS_TO_STOP - waited)

    def check(self) -> None:
        if self.reason is not None:
            raise self.reason from None

    @contextmanager
    def active(self) -> Iterator[None]:
        """Makes this the `current_stop()`. A generator must not yield within it."""
        token = _current.set(self)
        try:
            with checking(self.check):
                yield
        finally:
            _current.reset(token)

    @contextmanager
    def calling(self, cancel: Callable[[], object], writing: bool = False) -> Iterator[None]:
        """On a request, another thread calls `cancel` until the block ends, and never after.

        The block then raises, whatever it came to: what was cancelled may have ended short without an error.
        Only one that is `writing` may still succeed, since what it has committed stays.
        """
        hook = _Hook(cancel)
        self._hooks.add(hook)
        try:
            self.check()
            yield
        except KeyboardInterrupt:
            hook.cancel_once()  # a driver written in Python is out of its call before any request is made
            raise
        except Exception:
            self.check()
            raise
        finally:
            self._hooks.discard(hook)
            hook.end()
        if not writing:
            self.check()

    def take(self, waiting: SimpleQueue[T]) -> T:
        """The queue's next item, unless the stop comes first."""
        return _take(waiting, self.check)

    def sleep(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            self.check()
            time.sleep(min(left, _SECONDS_BETWEEN_CHECKS))


class _Hook:
    def __init__(self, cancel: Callable[[], object]) -> None:
        self._cancel = cancel
        self._cancelling = threading.RLock()
        self._ended: SimpleQueue[None] = SimpleQueue()
        self._thread: threading.Thread | None = None

    def fire(self) -> None:
        self._thread = start_background("relix-cancel", self._repeat)

    def end(self) -> None:
        self._ended.put(None)
        with self._cancelling:
            pass
        if self._thread:
            wait_for(self._thread)

    def cancel_once(self) -> None:
        with self._cancelling, suppress(Exception):  # a lost server has nothing to stop
            if self._ended.empty():
                self._cancel()

    def _repeat(self) -> None:
        """Cancels repeatedly, since a cancel that arrives between two statements is lost."""
        pause = _SECONDS_BETWEEN_CHECKS
        while True:
            self.cancel_once()
            with suppress(Empty):
                return self._ended.get(timeout=pause)
            pause = min(2 * pause, _MOST_SECONDS_BETWEEN_CANCELS)


NEVER = Stop()
_current = ContextVar("stop", default=NEVER)


def current_stop() -> Stop:
    return _current.get()


def on_stop(cancel: Callable[[], object], writing: bool = False) -> AbstractContextManager[None]:
    return current_stop().calling(cancel, writing)


def start_background(name: str, work: Callable[[], object]) -> threading.Thread | None:
    """Runs `work` with this thread's context. No thread starts once Python is shutting down."""
    if sys.is_finalizing():
        return None
    thread = threading.Thread(target=copy_context().run, args=(work,), name=name, daemon=True)
    thread.start()
    return thread


def wait_for(thread: threading.Thread | None) -> None:
    # The garbage collector ends an abandoned run in whichever thread it happens to be.
    if thread and thread is not threading.current_thread() and not sys.is_finalizing():
        thread.join(current_stop().patience())


def run_detached(work: Callable[[], T]) -> T:
    """Calls `work` in another thread, so that a stop need not wait for a server that will not answer a cancel."""
    thread, results, ended = _start_call(work)
    try:
        if error := current_stop().take(ended):
            raise error
    except KeyboardInterrupt as interrupt:
        if current_stop() is not NEVER:
            current_stop().request(interrupt)
        raise
    finally:
        wait_for(thread)
    return results[0]


def run_abandonable(work: Callable[[], T]) -> T:
    """Calls `work`, which has no checkpoint and holds nothing, in another thread. A stop leaves it at once."""
    _, results, ended = _start_call(work)
    if error := _take(ended, checkpoint):
        raise error
    return results[0]


def _take(waiting: SimpleQueue[T], check: Callable[[], None]) -> T:
    """The queue's next item, unless `check` raises first."""
    while True:
        check()
        with suppress(Empty):
            return waiting.get(timeout=_SECONDS_BETWEEN_CHECKS)


def _start_call(work: Callable[[], T]) -> tuple[threading.Thread | None, list[T], SimpleQueue[BaseException | None]]:
    """Gives the thread, the list that will get the result, and the queue that will get its error or None."""
    results: list[T] = []
    ended: SimpleQueue[BaseException | None] = SimpleQueue()

    def attempt() -> None:
        try:
            results.append(work())
            ended.put(None)
        except BaseException as error:
            ended.put(error)

    return start_background("relix-call", attempt), results, ended
