"""Rows as a table for a person to read."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal

from relix.algebra.values import display, escape_controls

# What a footer adds if a sandbox has left rows out.
CUT = "cut by the sandbox"
_MAX_CELL_WIDTH = 30


def format_table(names: Sequence[str], rows: Sequence[Sequence[object]]) -> Iterator[str]:
    def cell(text: str) -> str:
        text = escape_controls(text)
        return text if len(text) <= _MAX_CELL_WIDTH else text[: _MAX_CELL_WIDTH - 1] + "…"

    header = [cell(name) for name in names]
    cells = [[cell(display(value)) for value in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(header, *cells, strict=True)]

    def line(texts: Iterable[str]) -> str:
        return " " + "  ".join(texts)

    yield line(name.ljust(width) for name, width in zip(header, widths, strict=True))
    yield line("─" * width for width in widths)
    for row, texts in zip(rows, cells, strict=True):
        aligned = zip(row, texts, widths, strict=True)
        yield line(text.rjust(n) if type(v) in (int, float, Decimal) else text.ljust(n) for v, text, n in aligned)
    yield f"({len(rows)} row{'s' * (len(rows) != 1)})"
