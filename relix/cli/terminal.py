"""Standard output and standard error, and the line of progress that a terminal shows between them."""

from __future__ import annotations

import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from relix.api.results.table_text import escape_controls

_QUIET_SECONDS = 1.0
_TICK_SECONDS = 0.2
_ERASE = "\r\x1b[K"


def escape_for_terminal(text: str) -> str:
    """Escapes all the control characters in a text but its tabs and line ends."""
    return "\n".join("\t".join(map(escape_controls, line.split("\t"))) for line in text.split("\n"))


class Terminal:
    """The output streams. A pipe gets every character as it is; a terminal gets control characters escaped."""

    def __init__(self, quiet: bool = False, flush: bool = False) -> None:
        self.is_tty = sys.stdout.isatty()
        self.quiet = quiet
        self._flush = flush or self.is_tty
        self._lock = threading.Lock()
        self._progress_shown = False
        self._lines = 0
        self._last_shown = 0.0

    def write(self, lines: Iterable[str], bold: int = 0) -> None:
        """Writes lines to standard output, the first `bold` of them in bold."""
        write = sys.stdout.write
        for index, line in enumerate(lines):
            self._lines += 1
            text = escape_for_terminal(line) if self.is_tty else line
            text = f"\x1b[1m{text}\x1b[0m\n" if index < bold else f"{text}\n"
            if not self._flush:
                write(text)
                continue
            with self._lock:
                if self.is_tty:
                    self._erase()
                write(text)
                sys.stdout.flush()

    def report(self, message: object) -> None:
        with self._lock:
            self._erase()
            print(escape_for_terminal(str(message)), file=sys.stderr, flush=True)

    def _erase(self) -> None:
        self._last_shown = time.monotonic()
        if self._progress_shown:
            print(_ERASE, end="", file=sys.stderr, flush=True)
            self._progress_shown = False

    @contextmanager
    def progress(self) -> Iterator[None]:
        """While the block runs, says so on a terminal that has had nothing else to show for a second."""
        if self.quiet or not sys.stderr.isatty():
            yield
            return
        started = self._last_shown = time.monotonic()
        self._lines, done = 0, threading.Event()

        def show() -> None:
            while not done.wait(_TICK_SECONDS):
                with self._lock:
                    if time.monotonic() - self._last_shown >= _QUIET_SECONDS:
                        written = f", {self._lines:,} lines written" * bool(self._lines)
                        text = f"{_ERASE}relix: working, {time.monotonic() - started:.0f} s{written}"
                        print(text, end="", file=sys.stderr, flush=True)
                        self._progress_shown = True

        ticker = threading.Thread(target=show, daemon=True)
        ticker.start()
        try:
            yield
        finally:
            done.set()
            ticker.join()
            self._erase()
