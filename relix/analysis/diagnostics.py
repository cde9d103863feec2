"""Diagnostics: the errors and warnings that `validate` reports."""

from __future__ import annotations

from dataclasses import dataclass, field

from relix.errors import ScriptError


@dataclass(frozen=True)
class Diagnostic:
    """An error or a warning, by `severity`. `file` is None for the text itself, else a file that it imports."""

    severity: str
    message: str
    line: int | None
    column: int | None
    file: str | None = field(default=None, kw_only=True)

    def __str__(self) -> str:
        place = "".join(f"{part}:" for part in (self.file, self.line, self.column) if part)
        return f"{place} {self.severity}: {self.message}".lstrip()


def diagnostic(severity: str, error: ScriptError) -> Diagnostic:
    message = f"{error.message}; {error.hint}" if error.hint else error.message
    return Diagnostic(severity, message, error.line, error.column, file=error.file)
