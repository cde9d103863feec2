"""The symbol of an http source."""

from __future__ import annotations

from dataclasses import dataclass, field

from relix.algebra.node import node
from relix.algebra.scalars import Argument
from relix.algebra.symbols import FileTable


@dataclass(frozen=True)
class HttpColumn:
    """The origin of an http source's column: a path `at` in each record, or an input of the request."""

    name: str
    is_input: bool = False
    at: str | None = None
    sent_as: tuple[str, str] | None = None
    required: bool = False
    default: str | None = None

    @property
    def destination(self) -> tuple[str, str]:
        """For an input: query, path or header, and its name there."""
        return self.sent_as or ("query", self.name)


@node
class HttpTable(FileTable):
    """`path` is the URL. `sent` and `most_rows` are what the operators just above it ask of the request."""

    columns: tuple[HttpColumn, ...] = field(default=(), repr=False)
    sent: tuple[tuple[str, str | Argument], ...] = field(default=(), repr=False)
    most_rows: int | None = None
