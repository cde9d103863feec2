"""Lays out a tree of boxes: children side by side under their parent, in several rows where one would be too wide."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from relix.algebra.node import fold

T = TypeVar("T")
Point = tuple[float, float]

WIDEST = 1000
_ACROSS, _DOWN, _INDENT = 16, 26, 32


class Placed(NamedTuple, Generic[T]):
    """A box's top left corner, and the corners of the line from it to each of its children."""

    box: T
    x: float
    y: float
    lines: list[list[Point]]


@dataclass(frozen=True)
class Layout(Generic[T]):
    """A subtree in its bounding rectangle, with its root's box at the top."""

    box: T
    box_x: float
    box_width: float
    width: float
    height: float
    children: Sequence[tuple[Layout[T], Point]] = ()
    lines: Sequence[list[Point]] = ()

    @property
    def centre(self) -> float:
        return self.box_x + self.box_width / 2

    def placed(self, left: float, top: float) -> Iterator[Placed[T]]:
        """The boxes, parents first."""
        pending = [(self, left, top)]
        while pending:
            tree, x, y = pending.pop()
            yield Placed(tree.box, x + tree.box_x, y, [[(x + a, y + b) for a, b in line] for line in tree.lines])
            pending += [(child, x + a, y + b) for child, (a, b) in reversed(tree.children)]


def lay_out(root: T, size: Callable[[T], Point], children: Callable[[T], Sequence[T]]) -> Layout[T]:
    def visit(box: T, below: list[Layout[T]]) -> Layout[T]:
        width, height = size(box)
        if not below:
            return Layout(box, 0, width, width, height)
        fits = len(below) == 1 or sum(each.width + _ACROSS for each in below) - _ACROSS <= WIDEST
        return (_in_a_row if fits else _in_rows)(box, width, height, below)

    return fold(root, visit, children)


def _in_a_row(box: T, width: float, height: float, below: Sequence[Layout[T]]) -> Layout[T]:
    lefts = [0.0]
    for each in below:
        lefts.append(lefts[-1] + each.width + _ACROSS)
    centres = [left + each.centre for left, each in zip(lefts, below, strict=False)]
    centre = (centres[0] + centres[-1]) / 2
    shift = max(0, width / 2 - centre)
    top, fork = height + _DOWN, height + _DOWN * 0.6
    return Layout(
        box,
        shift + centre - width / 2,
        width,
        shift + max(lefts[-1] - _ACROSS, centre + width / 2),
        top + max(each.height for each in below),
        [(each, (shift + left, top)) for left, each in zip(lefts, below, strict=False)],
        [[(shift + centre, height), (shift + centre, fork), (shift + x, fork), (shift + x, top)] for x in centres],
    )


def _in_rows(box: T, width: float, height: float, below: Sequence[Layout[T]]) -> Layout[T]:
    """The rows hang from a rail at the left."""
    children, lines, rail = list[tuple[Layout[T], Point]](), [], _INDENT / 2
    left, top, bottom, widest = float(_INDENT), height + _DOWN, height, width
    for each in below:
        if children and left + each.width > WIDEST:
            left, top = _INDENT, bottom + _DOWN + _ACROSS
        x, fork = left + each.centre, top - _DOWN * 0.4
        children.append((each, (left, top)))
        lines.append([(rail, height), (rail, fork), (x, fork), (x, top)])
        bottom, widest = max(bottom, top + each.height), max(widest, left + each.width)
        left += each.width + _ACROSS
    return Layout(box, 0, width, widest, bottom, children, lines)
