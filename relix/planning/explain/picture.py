"""Draws a plan as SVG. Each box brings its own background, so the picture suits light and dark pages alike."""

from __future__ import annotations

import itertools
import os
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from relix.algebra.values import escape_controls
from relix.analysis.introspection.markup import NO_MATH, escape_markup
from relix.errors import AnalysisError, RelixError, path_text
from relix.planning.explain.layout import WIDEST, Placed, lay_out


class Place(NamedTuple):
    """Where an operator runs: in a connection of some `kind`, or in a part of the engine."""

    kind: str
    name: str


DUCKDB, PYTHON = Place("", "DuckDB"), Place("", "Python")

# Fill and outline.
_OWN_COLOURS = {DUCKDB: ("#fff6cf", "#b8920a"), PYTHON: ("#ece2fc", "#8250df")}
_SPARK_COLOURS = ("#ffe0cc", "#e25a1c")
_CONNECTION_COLOURS = (
    ("#d9eaff", "#2f74d0"),
    ("#d6f5dd", "#2a9147"),
    ("#ffdff0", "#c93d8b"),
    ("#cff3f3", "#128a8f"),
    ("#e8ecf0", "#66717d"),
    ("#eadbc8", "#96622b"),
)
_INK, _FAINT_INK, _LINE = "#1f2328", "#4b535c", "#8b949e"
_FONT = "Menlo,Consolas,'DejaVu Sans Mono',monospace"
# In pixels, for such a font at 12.
_CHARACTER, _LEADING, _PADDING, _MARGIN = 7.3, 16, 8, 6
_COLUMNS, _MOST_LINES = 41, 8


@dataclass(frozen=True)
class Picture:
    """A plan's picture. `svg` is its text, and a notebook displays it."""

    svg: str = field(repr=False)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the picture to an `.svg` file."""
        file = Path(path_text(path, "a picture's file"))
        if file.suffix.lower() != ".svg":
            raise AnalysisError(f"a picture is SVG, so its file must end in .svg, unlike '{file.name}'")
        try:
            file.write_text(self.svg, encoding="utf-8")
        except OSError as error:
            raise RelixError(f"cannot write {file}: {error.strerror}") from error

    def _repr_svg_(self) -> str:
        return self.svg

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text("<a plan's picture; save(path) writes it>")


@dataclass(frozen=True, eq=False)
class Box:
    """One operator. One that `is_reference` stands for rows that are drawn elsewhere."""

    title: str
    detail: str
    remarks: Sequence[str]
    figures: str
    place: Place
    is_reference: bool
    children: Sequence[Box] = field(repr=False)

    @cached_property
    def lines(self) -> list[tuple[str, str]]:
        """Each line's text, and its attributes."""
        faint = f' fill="{_FAINT_INK}"'
        parts = [
            (self.title, ' font-weight="bold"'),
            (self.detail, ""),
            *((each, f'{faint} font-style="italic"') for each in self.remarks),
            (self.figures, faint),
        ]
        return [(line, look) for text, look in parts for line in _wrapped(text)]

    @property
    def size(self) -> tuple[float, float]:
        columns = max(12, *(_width(text) for text, _ in self.lines))
        return round(columns * _CHARACTER) + 2 * _PADDING, len(self.lines) * _LEADING + 2 * _PADDING - 2


def draw(root: Box, caption: Sequence[str]) -> Picture:
    """The legend, then the tree, then the lines of `caption`."""
    tree = lay_out(root, lambda box: box.size, lambda box: box.children)
    colours = _colours([each.box.place for each in tree.placed(0, 0)])
    legend, legend_width, top = _chips([(_name(place), *colours[place]) for place in colours], _MARGIN)
    placed = list(tree.placed(_MARGIN, top + _LEADING))
    notes = [(each, "#f6f8fa", _LINE) for each in caption]
    foot, foot_width, bottom = _chips(notes, top + _LEADING + tree.height + _LEADING * bool(notes))
    width, height = round(max(tree.width, legend_width, foot_width) + 2 * _MARGIN), round(bottom + _MARGIN)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" class="{NO_MATH}" role="img" aria-label="A query plan" '
        f'width="{width}" height="{height}" viewBox="0 0 {width} {height}" '
        f'font-family="{_FONT}" font-size="12" fill="{_INK}">',
        *legend,
        *filter(None, map(_edges, placed)),
        *(_box(each, *colours[each.box.place]) for each in placed),
        *foot,
        "</svg>\n",
    ]
    return Picture("\n".join(parts))


def _name(place: Place) -> str:
    return f"in {place.name} ({place.kind})" if place.kind else f"here, in {place.name}"


def _colours(places: Sequence[Place]) -> dict[Place, tuple[str, str]]:
    """The colours of the places that a plan uses, in the order of the legend."""
    free = itertools.cycle(_CONNECTION_COLOURS)
    remote = {p: _SPARK_COLOURS if p.kind == "spark" else next(free) for p in dict.fromkeys(places) if p.kind}
    return remote | {place: pair for place, pair in _OWN_COLOURS.items() if place in places}


def _chips(chips: Sequence[tuple[str, str, str]], top: float) -> tuple[list[str], float, float]:
    """Short texts on their colours, in as many rows as they need. Also gives their width and their lower edge."""
    drawn, x, y, widest, height = [], 0, top, 0, _LEADING + 6
    for text, fill, outline in chips:
        line = _wrapped(text, int((WIDEST - 2 * _PADDING) / _CHARACTER), 1)[0]
        width = round(_width(line) * _CHARACTER) + 2 * _PADDING
        if x and x + width > WIDEST:
            x, y = 0, y + height + _MARGIN
        drawn.append(
            f'<g transform="translate({_MARGIN + x} {y:.0f})">'
            f'<rect width="{width}" height="{height}" rx="11" fill="{fill}" stroke="{outline}"/>'
            f'<text x="{_PADDING}" y="15">{escape_markup(line)}</text></g>'
        )
        widest, x = max(widest, x + width), x + width + _MARGIN
    return drawn, widest, y + height * bool(chips)


def _edges(placed: Placed[Box]) -> str:
    """The lines to a box's inputs, and an arrowhead where their rows arrive."""
    if not placed.lines:
        return ""
    path = "".join("M" + "L".join(f"{x:.0f} {y:.0f}" for x, y in line) for line in placed.lines)
    x, y = placed.lines[0][0]
    return (
        f'<path d="{path}" fill="none" stroke="{_LINE}" stroke-width="1.5"/>'
        f'<path d="M{x:.0f} {y:.0f}l4.5 9h-9z" fill="{_LINE}"/>'
    )


def _box(placed: Placed[Box], fill: str, outline: str) -> str:
    box = placed.box
    width, height = box.size
    whole = " ".join(filter(None, (box.title, box.detail)))
    dashes = ' stroke-dasharray="5 3"' * box.is_reference
    texts = "".join(
        f'<text x="{_PADDING}" y="{_PADDING + 11 + number * _LEADING}"{look}>{escape_markup(text)}</text>'
        for number, (text, look) in enumerate(box.lines)
    )
    return (
        f'<g transform="translate({placed.x:.0f} {placed.y:.0f})">'
        f"<title>{escape_markup(f'{whole} — runs {_name(box.place)}')}</title>"
        f'<rect width="{width}" height="{height}" rx="6" fill="{fill}" stroke="{outline}" stroke-width="1.5"{dashes}/>'
        f"{texts}</g>"
    )


def _width(text: str) -> int:
    """The columns that a text takes."""
    return len(text) if text.isascii() else sum(1 + (unicodedata.east_asian_width(each) in "WF") for each in text)


def _wrapped(text: str, columns: int = _COLUMNS, most: int = _MOST_LINES) -> list[str]:
    lines = list(itertools.islice(_lines(escape_controls(text), columns), most + 1))
    return lines if len(lines) <= most else [*lines[: most - 1], lines[most - 1][: columns - 1] + "…"]


def _lines(text: str, columns: int) -> Iterator[str]:
    """Breaks a text at spaces, or anywhere in a longer word. `textwrap` would take wide characters for narrow ones."""
    line = ""
    for found in re.finditer(r"( *)([^ ]+)", text):
        space, word = found.groups()
        for piece in [space + word] if _width(word) <= columns else space + word:
            if line and _width(line + piece) > columns:
                yield line
                line = ""
            line += piece if line else piece.lstrip(" ")
    if line:
        yield line
