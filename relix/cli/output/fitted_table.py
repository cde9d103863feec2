"""Rows as a table that fits a terminal's width."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from decimal import Decimal

from wcwidth import wcswidth

from relix.algebra.values import display, escape_controls

# Text is cut to this before any column is left out.
_NARROWEST = 16
_GAP = 2


def fit_table(names: Sequence[str], rows: Sequence[Sequence[object]], width: int) -> tuple[list[str], Sequence[str]]:
    """The lines of the header, its rule and the rows; and the last columns, if there was no room for them.

    Long text is cut first. A number is not, as it would read as another.
    """
    # No more of a value can be shown, however many of its characters take no room.
    cells = [[escape_controls(display(value)[: 4 * width]) for value in row] for row in (names, *rows)]
    sizes = [[wcswidth(text) for text in row] for row in cells]
    wanted = [max(column) for column in zip(*sizes, strict=True)]
    least = [min(size, _NARROWEST) for size in wanted]
    for row, row_sizes in zip(rows, sizes[1:], strict=True):
        least = [max(n, size) if _stays_whole(v) else n for n, size, v in zip(least, row_sizes, row, strict=True)]
    widths = _share_out(least, wanted, width - 1 + _GAP)

    def line(values: Sequence[object], texts: Sequence[str], sizes: Sequence[int]) -> str:
        placed = zip(values, texts, sizes, widths, strict=False)
        return (" " + (" " * _GAP).join(_place(*each) for each in placed)).rstrip(" ")

    header, *body = map(line, (names, *rows), cells, sizes)
    return [header, " " + (" " * _GAP).join("─" * each for each in widths), *body], names[len(widths) :]


def cut(text: str, width: int) -> str:
    """A text in at most that many of a terminal's columns, with `…` if it was longer."""
    if wcswidth(text) <= width:
        return text
    text = text[: 2 * width]
    while text and (excess := wcswidth(text) - width + 1) > 0:
        text = text[: -max(1, excess // 2)]
    return text + "…"


def _is_number(value: object) -> bool:
    return type(value) in (int, float, Decimal)


def _stays_whole(value: object) -> bool:
    """Whether it is a number, a time or the like, which are short."""
    return not isinstance(value, str | bytes | list | dict)


def _share_out(least: Sequence[int], wanted: Sequence[int], room: int) -> list[int]:
    """The widths of as many columns as fit, and at least one. What room is left goes to the narrowest that were cut."""
    widths = list(_take_while_room(least, room)) or [max(room - _GAP, 1)][: len(least)]
    for _ in range(min(room - sum(widths) - _GAP * len(widths), sum(wanted) - sum(widths))):
        if not (short := [at for at, width in enumerate(widths) if width < wanted[at]]):
            break
        widths[min(short, key=widths.__getitem__)] += 1
    return widths


def _take_while_room(widths: Sequence[int], room: int) -> Iterator[int]:
    for width in widths:
        if (room := room - width - _GAP) < 0:
            return
        yield width


def _place(value: object, text: str, size: int, width: int) -> str:
    if size > width:
        size = wcswidth(text := cut(text, width))
    padding = " " * (width - size)
    return padding + text if _is_number(value) else text + padding
