"""Running queries and printing their rows."""

from __future__ import annotations

import itertools
from collections.abc import Generator
from contextlib import closing

import relix
from relix.algebra.events import Listener
from relix.api.results.table_text import escape_controls
from relix.cli.formats import OutputFormat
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
    if layout.format == "table":
        result = query.run()
        if listener:
            for event in result.events:
                listener(event)
        terminal.write(layout.lines(label, result.schema.names, result.rows), bold=2 * (color and layout.header))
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


def _open_stream(query: relix.Relation, listener: Listener | None) -> closing[Generator[relix.Row, None, None]]:
    """Opens a stream whose listener also gets the event that counts the delivered rows."""

    def rows() -> Generator[relix.Row, None, None]:
        with query.stream(listener=listener) as stream:
            yield from stream
        if listener:
            listener(query._runtime.last_events[-1])

    return closing(rows())
