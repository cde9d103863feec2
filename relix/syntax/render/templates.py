"""Clause templates: an operator's text and label, from the `syntax` that its node declares.

`{field}` is written as its type asks; a string is a column's name, unless marked `:alias`, `:word` or `:string`.
An empty list that is marked `:star` is written as `*`.
A part in `[…]` is left out if its field is None, false or empty. A flag has no text of its own.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from decimal import Decimal
from string import Formatter

from relix.algebra.operators.window_frames import CURRENT, FIRST, Bound, Frame
from relix.algebra.relations import Rel, SortKey
from relix.algebra.scalars import Scalar
from relix.algebra.values import display
from relix.syntax.render.scalars import Piece, alias_text, as_value, join_pieces, name_text, quote_string

_OrderText = Callable[[Sequence[SortKey]], Piece]
_STRINGS: dict[str, Callable[[str], str]] = {
    "": name_text,
    "alias": alias_text,
    "word": str,
    "string": lambda text: quote_string(text, "'"),
}


def fill_template(relation: Rel, order_text: _OrderText) -> Piece:
    """Writes an operator without its input. Text and labels differ in how they write sort keys."""
    assert relation.syntax, f"{type(relation).__name__} declares no syntax"
    pieces: list[Piece] = []
    for index, part in enumerate(re.split(r"[][]", relation.syntax)):
        fields = [(text, name and getattr(relation, name), mark) for text, name, mark, _ in Formatter().parse(part)]
        if index % 2 == 0 or (fields[0][1] not in (None, ()) and fields[0][1] is not False):
            pieces += ([text, "" if mark is None else _write(value, mark, order_text)] for text, value, mark in fields)
    return pieces


def _write(value: object, mark: str, order_text: _OrderText) -> Piece:
    match value:
        case bool():
            return ""
        case str():
            return _STRINGS[mark](value)
        case Scalar():
            return as_value(value)
        case Frame():
            return frame_text(value)
        case tuple() if value and isinstance(value[0], SortKey):
            return order_text(value)
        case tuple() if mark == "star":
            return _write(value, "", order_text) if value else "*"
        case tuple():
            return join_pieces([_write(each, mark, order_text) for each in value])
    return format(value, "f" if isinstance(value, Decimal) else "")


def frame_text(frame: Frame) -> str:
    if frame.unit == "PARTITION":
        return frame.unit
    if frame.last_rows or frame == Frame("ROWS", FIRST, CURRENT):
        return f"{frame.last_rows or 'ALL'} ROWS"
    return f"{frame.unit} BETWEEN {_bound_text(frame.start)} AND {_bound_text(frame.end)}"


def _bound_text(bound: Bound) -> str:
    if bound.distance is None:
        return bound.kind
    distance = display(bound.distance)
    return f"{distance} {bound.kind}" if isinstance(bound.distance, Decimal) else f"DURATION '{distance}' {bound.kind}"
