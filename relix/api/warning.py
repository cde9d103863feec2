"""Hands the analyser's warnings to Python's `warnings`."""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Iterable

from relix.analysis.diagnostics import Diagnostic
from relix.errors import RelixWarning


def warn_of(doubts: Iterable[Diagnostic]) -> None:
    """Each warning points at the line that called into this package."""
    for doubt in doubts:
        frame, level = inspect.currentframe(), 1
        while frame and frame.f_globals.get("__name__", "").startswith("relix."):
            frame, level = frame.f_back, level + 1
        warnings.warn(_text_of(doubt), RelixWarning, stacklevel=level)


def _text_of(doubt: Diagnostic) -> str:
    if doubt.file:
        return f"{doubt.file}:{doubt.line}:{doubt.column}: {doubt.message}"
    return f"line {doubt.line}, column {doubt.column}: {doubt.message}" if doubt.line else doubt.message
