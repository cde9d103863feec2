"""What a notebook shows for rows, a relation and a plan's text. Colours are the page's, so any theme suits."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from relix.algebra.heading import Heading
from relix.algebra.types import NUMBER
from relix.algebra.values import display
from relix.analysis.introspection.markup import NO_MATH, escape_markup
from relix.api.results.table_text import CUT, format_table
from relix.planning.explain.plan_tree import Plan

_LONGEST_CELL, _LONGEST_TYPE, _LONGEST_UNWRAPPED = 200, 40, 40
_IN_ASCII = {"─": "-", "…": "~"}
_FAINT = "opacity:.6;font-weight:normal"
_CELL = "padding:.25em .7em;vertical-align:top;white-space:pre"
_WRAPPED = f"width:{_LONGEST_UNWRAPPED}ch;white-space:pre-wrap;overflow-wrap:anywhere"
_RULE = "border-bottom:1px solid #8888"


@dataclass(frozen=True)
class Table:
    """The first rows of a result. `total` is the number of all its rows, or None if there are more, uncounted."""

    heading: Heading
    rows: Sequence[Sequence[object]]
    total: int | None
    is_cut: bool = False  # by a sandbox

    @property
    def _count(self) -> str:
        shown = len(self.rows)
        count = shown if self.total is None else self.total
        which = "the first " if self.total is None else f"the first {shown} of " if shown < count else ""
        return f"{which}{count:,} row{'s' * (count != 1)}" + f"; {CUT}" * self.is_cut

    def __repr__(self) -> str:
        *lines, _ = format_table(self.heading.names, self.rows)
        return "\n".join([*(line.rstrip() for line in lines), f"({self._count})"])

    def _repr_html_(self) -> str:
        return _block(_table(self.heading, self.rows) + _remark(self._count))

    def show(self) -> None:
        """Displays the table under IPython, whose front end picks HTML or text, and prints it elsewhere."""
        ipython = sys.modules.get("IPython")
        if ipython and ipython.get_ipython():
            ipython.display.display(self)
        else:
            print(_encodable(repr(self), getattr(sys.stdout, "encoding", None) or "utf-8"))


def _encodable(text: str, encoding: str) -> str:
    """Text that a stream can take, such as a pipe on Windows. Rules become ASCII, and what else it lacks is escaped."""
    plain = {ord(glyph): spelling for glyph, spelling in _IN_ASCII.items() if not glyph.encode(encoding, "ignore")}
    return text.translate(plain).encode(encoding, "backslashreplace").decode(encoding)


class PlanText(str):
    """A plan as text, which a notebook displays as its picture."""

    plan: Plan

    @classmethod
    def of(cls, plan: Plan) -> PlanText:
        text = cls(plan.text())
        text.plan = plan
        return text

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return str, (str(self),)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(self.rstrip("\n"))

    def _repr_html_(self) -> str:
        lines = "\n".join(map(escape_markup, self.splitlines()))
        text = f'<pre style="white-space:pre;overflow-x:auto">{lines}</pre>'
        return _block(f"{self.plan.draw().svg}<details><summary>The plan as text</summary>{text}</details>")


def relation_html(expression: str, heading: Heading) -> str:
    more = "Schema-on-read: the rows name their own columns. " * heading.open
    return _block(
        f'<pre style="white-space:pre-wrap;word-break:normal;margin:0 0 .5em">{escape_markup(expression)}</pre>'
        + _table(heading, ())
        + _remark(f"{more}Nothing has run yet: show() gives the first rows.")
    )


def _block(content: str) -> str:
    return f'<div class="{NO_MATH}" style="overflow-x:auto">{content}</div>'


def _remark(text: str) -> str:
    return f'<div style="{_FAINT};font-size:.85em;margin:.3em 0">{text}</div>'


def _table(heading: Heading, rows: Sequence[Sequence[object]]) -> str:
    if not heading.columns:
        return ""
    sides = [
        "right" if column.type is NUMBER or _holds_only_numbers([row[position] for row in rows]) else "left"
        for position, column in enumerate(heading.columns)
    ]
    head = "".join(
        f'<th style="{_CELL};{_RULE};text-align:{side}">{_shortened(column.name, _LONGEST_CELL)}<br>'
        f'<small style="{_FAINT}">{_shortened(str(column.type), _LONGEST_TYPE)}</small></th>'
        for column, side in zip(heading.columns, sides, strict=True)
    )
    body = "".join(f"<tr>{''.join(map(_cell, row, sides))}</tr>" for row in rows)
    style = "border-collapse:collapse;table-layout:auto;margin:0;font-variant-numeric:tabular-nums"
    return f'<table style="{style}"><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>'


def _holds_only_numbers(values: Sequence[object]) -> bool:
    return {type(each) in (int, float, Decimal) for each in values if each is not None} == {True}


def _cell(value: object, side: str) -> str:
    text = display(value)
    content = f'<i style="{_FAINT}">{text}</i>' if value is None else _shortened(text, _LONGEST_CELL)
    if len(text) > _LONGEST_UNWRAPPED:
        content = f'<div style="{_WRAPPED}">{content}</div>'
    font = ";font-family:monospace" * isinstance(value, list | dict | bytes)
    return f'<td style="{_CELL};text-align:{side}{font}">{content}</td>'


def _shortened(text: str, length: int) -> str:
    return escape_markup(text if len(text) <= length else text[: length - 1] + "…")
