"""Hands warnings, such as the analyser's, to Python's `warnings`."""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Iterable

from relix.analysis.diagnostics import Diagnostic
from relix.errors import RelixWarning


def emit_warnings(lints: Iterable[Diagnostic]) -> None:
    for lint in lints:
        warn(_text_of(lint))


def warn(text: str, kind: type[RelixWarning] = RelixWarning) -> None:
    """Issues a warning that points at the line that called into this package."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith("relix."):
        frame, level = frame.f_back, level + 1
    warnings.warn(text, kind, stacklevel=level)


def _text_of(lint: Diagnostic) -> str:
    if lint.file:
        return f"{lint.file}:{lint.line}:{lint.column}: {lint.message}"
    return f"line {lint.line}, column {lint.column}: {lint.message}" if lint.line else lint.message
