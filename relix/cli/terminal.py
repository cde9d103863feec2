"""Standard output and standard error."""

from __future__ import annotations

import logging
import os
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import click

from relix.algebra.values import escape_controls
from relix.api.logs import LOGGER

_ERASE_LINE = "\r\x1b[K"


def escape_for_terminal(text: str) -> str:
    """Escapes all the control characters in a text but its tabs and line ends."""
    return "\n".join("\t".join(map(escape_controls, line.split("\t"))) for line in text.split("\n"))


class Terminal:
    """The output streams. A pipe gets every character as it is; a terminal gets control characters escaped."""

    def __init__(self, quiet: bool = False, flush: bool = False) -> None:
        self.is_tty = sys.stdout.isatty()
        self.quiet = quiet
        self._flush = flush or self.is_tty

    @property
    def width(self) -> int | None:
        """How many columns the terminal has now. None for a pipe."""
        return shutil.get_terminal_size().columns if self.is_tty else None

    def page(self, lines: Sequence[str]) -> None:
        """Writes lines, through $PAGER if they would not fit on the terminal."""
        if not self.is_tty or len(lines) < shutil.get_terminal_size().lines:
            self.write(lines)
            return
        os.environ.setdefault("LESS", "-X")  # what was read stays on the screen
        click.echo_via_pager("\n".join(lines))

    def write(self, lines: Iterable[str], bold: int = 0) -> None:
        """Writes lines to standard output, the first `bold` of them in bold."""
        write = sys.stdout.write
        for index, line in enumerate(lines):
            text = escape_for_terminal(line) if self.is_tty else line
            write(f"\x1b[1m{text}\x1b[0m\n" if index < bold else f"{text}\n")
            if self._flush:
                sys.stdout.flush()

    def report(self, message: object) -> None:
        over_progress = _ERASE_LINE * (sys.stderr.isatty() and not self.quiet)
        print(over_progress + escape_for_terminal(str(message)), file=sys.stderr, flush=True)

    def note(self, text: str) -> None:
        if not self.quiet:
            self.report(f"relix: note: {text}")

    @contextmanager
    def showing_log(self, verbosity: int) -> Iterator[None]:
        """Reports the logger's lines while the block runs: those at INFO for 1, and at DEBUG too for more."""
        if not verbosity:
            yield
            return
        handler, level = _Reporter(self), LOGGER.level
        handler.setFormatter(logging.Formatter("relix: %(asctime)s %(message)s", "%H:%M:%S"))
        LOGGER.addHandler(handler)
        LOGGER.setLevel(logging.INFO if verbosity == 1 else logging.DEBUG)
        try:
            yield
        finally:
            LOGGER.removeHandler(handler)
            LOGGER.setLevel(level)


class _Reporter(logging.Handler):
    def __init__(self, terminal: Terminal) -> None:
        super().__init__()
        self._terminal = terminal

    def emit(self, record: logging.LogRecord) -> None:
        self._terminal.report(self.format(record))
