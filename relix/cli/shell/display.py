"""How the shell prints a result: the most rows, the width, and the time that it took."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import click

import relix
from relix.api.results.table_text import CUT
from relix.cli.output.formats import OutputFormat
from relix.cli.output.printing import with_notes
from relix.cli.terminal import Terminal

_ROWS = 40
_UNLIMITED_WIDTH = 100_000


class Display:
    """A terminal starts with a cap on rows, fitted columns and timing. A pipe starts with none of them."""

    def __init__(self, terminal: Terminal) -> None:
        self._terminal = terminal
        self.most_rows = _ROWS if terminal.is_tty else None
        self._width: int | None = None  # the terminal's own, if None
        self.is_timing = terminal.is_tty

    def set_rows(self, given: str) -> list[str]:
        if given:
            self.most_rows = None if given.lower() == "all" else _parse_count(given, 1, ":rows N, or :rows all")
        return [
            f"at most {self.most_rows:,} row{'s' * (self.most_rows > 1)} of a result" if self.most_rows else "all rows"
        ]

    def set_width(self, given: str) -> list[str]:
        words = {"": self._width, "auto": None, "off": _UNLIMITED_WIDTH}
        usage = ":width N from 20 on, :width auto or :width off"
        self._width = words[given.lower()] if given.lower() in words else _parse_count(given, 20, usage)
        if self._width is None:
            return ["tables fit the terminal"]
        return ["no column is left out" if self._width >= _UNLIMITED_WIDTH else f"tables are {self._width} wide"]

    def set_timing(self, given: str) -> list[str]:
        if given.lower() not in ("", "on", "off"):
            raise click.UsageError("write :timing on or :timing off")
        self.is_timing = given.lower() == "on" if given else not self.is_timing
        return [f"timing is {'on' if self.is_timing else 'off'}"]

    def run(self, query: relix.Relation, label: str | None = None) -> Iterator[str]:
        """A query's table. Under a cap it runs with a λ, which reads one more row than is shown."""
        result = (replace(query.limit(self.most_rows + 1), _label=query.label) if self.most_rows else query).run()
        listener = with_notes(None, self._terminal)
        for event in result.events:
            listener(event)
        shown = result.rows[: self.most_rows]
        more = ":rows N or :rows all shows more" if len(shown) < len(result.rows) else None
        more = more or (CUT if result.truncated else None)
        return self._layout().table(label or query.label or "", result.schema.names, shown, more)

    def table(self, label: str, names: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[str]:
        """A list of the shell's own, which is never cut short."""
        return self._layout().table(label, names, rows)

    def _layout(self) -> OutputFormat:
        return OutputFormat("table", width=self._width or self._terminal.width, wider=":width off")


def format_time(seconds: float) -> str:
    return f"Time: {seconds * 1000:.0f} ms" if seconds < 1 else f"Time: {seconds:.2f} s"


def _parse_count(given: str, least: int, usage: str) -> int:
    if not (given.isascii() and given.isdigit() and len(given) < 10 and int(given) >= least):
        raise click.UsageError(f"write {usage}")
    return int(given)
