"""What `validate` reports."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from relix.algebra.analytics import Top
from relix.algebra.node import postorder
from relix.algebra.statements import Statement, TableDeclaration
from relix.errors import ScriptError


@dataclass(frozen=True)
class Diagnostic:
    """`severity` is error or warning. `file` is None for the text itself, else a file that it imports."""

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


def doubts(statement: Statement) -> Iterator[ScriptError]:
    """What is allowed in a statement, but is probably not what was meant."""
    if isinstance(statement, TableDeclaration) and statement.form == "markdown":
        cells = (cell for row in statement.rows for cell in row)
        if quoted := next((cell for cell in cells if len(cell) > 1 and cell[0] == cell[-1] in "\"'"), None):
            yield ScriptError(f"in {statement.name}, the quotes of {quoted} are part of the value", statement.span)
    for node in postorder(statement):
        if type(node) is Top and (span := node.order[0].span):
            ascends = re.search(r"(?i)ASC(\s+NULLS\s+\w+)?$", span.text[span.start : span.end])
            if not node.order[0].descending and not ascends:
                yield ScriptError("TOP keeps the smallest values of this key", span, "write ASC or DESC")
