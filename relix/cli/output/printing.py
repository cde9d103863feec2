"""Running queries and printing their rows."""

from __future__ import annotations

import itertools
from collections.abc import Generator
from contextlib import closing

import relix
from relix.algebra.events import UNTRACED, Event, Listener
from relix.algebra.values import escape_controls
from relix.api.results.table_text import CUT
from relix.cli.output.formats import OutputFormat
from relix.cli.terminal import Terminal


def print_rows(
    query: relix.Relation,
    layout: OutputFormat,
    terminal: Terminal,
    listener: Listener | None = None,
    color: bool = False,
) -> bool:
    """Runs a query and prints its rows. Returns whether there was a row."""
    label = query.label or ""
    listener = with_notes(listener, terminal)
    if layout.format == "table":
        result = query.run()
        for event in result.events:
            listener(event)
        lines = layout.table(label, result.schema.names, result.rows, CUT if result.truncated else None)
        terminal.write(lines, bold=2 * (color and layout.header))
        return bool(result.rows)
    with _open_stream(query, listener) as rows:
        first = list(itertools.islice(rows, 1))
        names = list(first[0].as_dict()) if first and query.schema().open else query.schema().names
        terminal.write(layout.lines(label, names, itertools.chain(first, rows)))
    return bool(first)


def print_events(query: relix.Relation, terminal: Terminal) -> None:
    with _open_stream(query, lambda event: terminal.write([escape_controls(str(event))])) as rows:
        for _ in rows:
            pass


def with_notes(listener: Listener | None, terminal: Terminal) -> Listener:
    """A listener that also tells the user, once for each operator, where a WHY stopped."""
    told = set()

    def listen(event: Event) -> None:
        if event.code == UNTRACED and event.description not in told:
            told.add(event.description)
            terminal.note(event.description)
        if listener:
            listener(event)

    return listen


def _open_stream(query: relix.Relation, listener: Listener) -> closing[Generator[relix.Row, None, None]]:
    """Opens a stream whose listener also gets the event that counts the delivered rows."""

    def rows() -> Generator[relix.Row, None, None]:
        with query.stream(listener=listener) as stream:
            yield from stream
        listener(query._runtime.last_events[-1])

    return closing(rows())
