"""The manual's Markdown as plain text of some width."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence

from relix.cli.manual.pages import CODE, LINK, is_code, is_table, table_cells

_INDENT = "    "
_MARKUP = re.compile(rf"{CODE.pattern}|\*\*", re.DOTALL)
_ITEM = re.compile(r"(?m)^( *(?:-|\d+\.) )")


def plain(text: str) -> str:
    """A text without its links and marks."""
    return _MARKUP.sub(lambda found: found[2] or "", LINK.sub(r"\1", text))


def wrap(text: str, width: int, first: str = "", rest: str | None = None) -> list[str]:
    later = first if rest is None else rest
    return textwrap.wrap(
        text, width, initial_indent=first, subsequent_indent=later, break_long_words=False, break_on_hyphens=False
    )


def render_blocks(blocks: Iterable[str], width: int) -> Iterator[str]:
    """Each block, with an empty line after it."""
    for block in blocks:
        yield from _render_block(block, width)
        yield ""


def _render_block(block: str, width: int) -> Iterator[str]:
    if is_code(block):
        opening, *lines, _ = block.split("\n")
        yield from (f"{_INDENT}{file}:" for file in opening.split()[1:2])
        yield from ((_INDENT + line).rstrip() for line in lines)
    elif is_table(block):
        yield from _render_table([[plain(cell) for cell in row] for row in table_cells(block)], width)
    elif found := re.match("(#+) (.*)", block):
        yield from (title := plain(found[2]), "─" * len(title))
    else:
        lead, *items = _ITEM.split(block)
        for mark, text in zip(["", *items[::2]], [lead, *items[1::2]], strict=True):
            yield from wrap(" ".join(plain(text).split()), width, mark, " " * len(mark))


def _render_table(rows: Sequence[Sequence[str]], width: int) -> Iterator[str]:
    """Columns side by side if the last has room to wrap; otherwise each row's cells below its first."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=False)]
    start = 2 + sum(each + 2 for each in widths[:-1])
    if start + min(widths[-1], max(width // 2, 30)) <= width:
        for *cells, last in (rows[0], ["─" * min(each, width - start) for each in widths], *rows[1:]):
            lead = "  " + "".join(cell.ljust(each + 2) for cell, each in zip(cells, widths, strict=False))
            yield from wrap(last, width, lead, " " * start) or [lead.rstrip()]
        return
    for first, *cells in rows[1:]:
        yield from wrap(first, width, "  ")
        for label, cell in zip(rows[0][1:], cells, strict=False):
            yield from wrap(f"{label}: {cell}" if len(cells) > 1 and cell else cell, width, "      ")
