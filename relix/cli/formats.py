"""Rows as text for a person or a pipe."""

from __future__ import annotations

from collections.abc import Iterable

from relix.algebra.values import display
from relix.api.table_text import printable, table

__all__ = ["printable", "table", "title", "tsv_line"]

_LINE = 80
_TSV_ESCAPES = str.maketrans({"\\": "\\\\", "\t": "\\t", "\n": "\\n", "\r": "\\r"})


def title(label: str) -> str:
    return f"── {printable(label)} ".ljust(_LINE, "─")


def tsv_line(values: Iterable[object]) -> str:
    return "\t".join("" if value is None else display(value).translate(_TSV_ESCAPES) for value in values)
