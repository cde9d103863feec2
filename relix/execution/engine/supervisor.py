"""The supervisor: stops a session's work on its timeout, `cancel`, `close` and Ctrl-C."""

from __future__ import annotations

import os
import signal
import socket
import sys
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import partial
from queue import Empty, SimpleQueue

from relix.errors import QueryExecutionError, RelixError
from relix.execution.engine.preparation import is_preparing, pause_preparation, prepare
from relix.execution.engine.progress import Progress
from relix_federation.core.process.forks import renew_after_fork
from relix_federation.core.process.stopping import NEVER, SECONDS_TO_STOP, Stop, current_stop, wait_for

_NO_SIGNAL = b"\0"


class Supervisor:
    def __init__(self, timeout: float | None, progress: Progress) -> None:
        is_number = isinstance(timeout, int | float) and not isinstance(timeout, bool)
        if timeout is not None and not (is_number and 0 < timeout <= threading.TIMEOUT_MAX):
            raise RelixError(f"timeout must be a positive number of seconds, not {timeout!r}")
        self._timeout, self._progress = timeout, progress
        self._closed = False
        self._keyboard: _Keyboard | None = None
        self.after_fork()
        renew_after_fork(self)

    def after_fork(self) -> None:
        if self._keyboard:
            self._keyboard.leave()
        self._running: set[Stop] = set()
        self._preparing: weakref.WeakSet[Stop] = weakref.WeakSet()
        self._lock = threading.RLock()
        self._keyboard = None

    @property
    def is_alone(self) -> bool:
        """Whether no execution is under way but the caller's."""
        return not self._running - {current_stop()}

    def new_stop(self) -> Stop:
        """For an execution that is still to be rewritten or asked for a row, which a cancel must not miss."""
        stop = Stop()
        with self._lock:
            self._preparing.add(stop)
        return stop

    @contextmanager
    def watching(self, stop: Stop) -> Iterator[None]:
        """The whole of one execution, with the pauses between its batches."""
        timer = None
        with self._lock:
            self._running.add(stop)
            self._preparing.discard(stop)
        try:
            if self._timeout is not None:
                timer = threading.Timer(self._timeout - stop.seconds_preparing, stop.request, [self._late()])
                timer.name, timer.daemon = "relix-timeout", True
                timer.start()
            with self._progress.showing():
                yield
        finally:
            self._running.discard(stop)
            if timer:
                timer.cancel()
                wait_for(timer)

    @contextmanager
    def working(self, stop: Stop) -> Iterator[None]:
        """A span of an execution in this thread. However a stop makes it fail, it raises the stop's reason."""
        try:
            with stop.active(), self._watch_ctrl_c(stop):
                stop.check()
                yield
        except Exception:
            stop.check()
            raise

    @contextmanager
    def stoppable(self) -> Iterator[None]:
        """Work that does not pause, such as a write or a catalog read. Within an execution it is part of that."""
        if current_stop() is not NEVER:
            yield
            return
        stop = Stop()
        with pause_preparation(), self.watching(stop), self.working(stop):
            yield

    def preparing(self, stop: Stop | None = None) -> AbstractContextManager[None]:
        """Work on a query before it runs, which a cancel and the timeout stop as well."""
        if current_stop() is not NEVER or is_preparing():
            return nullcontext()
        return prepare(stop or self.new_stop(), self._timeout, self._late)

    def _late(self) -> QueryExecutionError:
        return QueryExecutionError(f"the query was stopped at its timeout of {self._timeout:g} s")

    def stop_all(self, reason: Callable[[], RelixError]) -> None:
        with self._lock:
            stops = [*self._running, *self._preparing]
        for stop in stops:
            stop.request(reason())

    def close(self) -> None:
        """Gives the work that other threads are in the time to reach its servers with its cancels."""
        self._closed = True
        end = time.monotonic() + SECONDS_TO_STOP
        while not self.is_alone and time.monotonic() < end:
            time.sleep(0.01)
        if self._keyboard:
            self._keyboard.close()

    @contextmanager
    def _watch_ctrl_c(self, stop: Stop) -> Iterator[None]:
        """A program that handles the signal in its own way is left to."""
        in_main = threading.current_thread() is threading.main_thread()
        if self._closed or not in_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
            yield
            return
        self._keyboard = self._keyboard or _Keyboard()
        with self._keyboard.stopping(stop):
            yield


class _Keyboard:
    """Python raises KeyboardInterrupt only once a library's call returns, but tells a socket of the signal at once."""

    def __init__(self) -> None:
        heard, self._wakeup = socket.socketpair()
        self._wakeup.setblocking(False)
        # Each span of work that the main thread is in, and the descriptor that was told of signals before it.
        self._within: list[tuple[Stop, int]] = []
        self._caught_up: SimpleQueue[None] = SimpleQueue()
        listen = partial(_listen, heard, self._within, self._caught_up)
        self._thread = threading.Thread(target=listen, name="relix-ctrl-c", daemon=True)
        self._thread.start()
        weakref.finalize(self, self._wakeup.close)

    @contextmanager
    def stopping(self, stop: Stop) -> Iterator[None]:
        ours = self._wakeup.fileno()
        before = signal.set_wakeup_fd(ours)
        try:
            self._within.append((stop, -1 if before == ours else before))
            yield
        except (Exception, KeyboardInterrupt):
            # DuckDB or Python may see Ctrl-C before the listener does, which must not take it for the next query's.
            with suppress(OSError, Empty):
                self._wakeup.send(_NO_SIGNAL)
                self._caught_up.get(timeout=SECONDS_TO_STOP)
            raise
        finally:
            signal.set_wakeup_fd(before)
            self._within.pop()

    def leave(self) -> None:
        """In a forked child, whose signals are not the parent's."""
        if self._within:
            signal.set_wakeup_fd(-1)

    def close(self) -> None:
        with suppress(OSError):
            self._wakeup.shutdown(socket.SHUT_WR)
        wait_for(self._thread)
        if not self._within:
            self._wakeup.close()


def _listen(heard: socket.socket, within: list[tuple[Stop, int]], caught_up: SimpleQueue[None]) -> None:
    with heard, suppress(OSError):
        while numbers := heard.recv(64):
            for stop, before in list(within):
                if signal.SIGINT in numbers:
                    stop.request(KeyboardInterrupt())
                if before != -1:
                    with suppress(OSError):
                        _forward(numbers.replace(_NO_SIGNAL, b""), before)  # an event loop learns of its signals so
            if _NO_SIGNAL in numbers:
                caught_up.put(None)


def _forward(numbers: bytes, descriptor: int) -> None:
    if sys.platform == "win32":  # where a socket is no file
        with socket.socket(fileno=socket.dup(descriptor)) as other:
            other.send(numbers)
    else:
        os.write(descriptor, numbers)
