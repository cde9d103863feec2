"""The errors and warnings that Relix raises, with their source locations."""

from __future__ import annotations

import difflib
import os
import pickle
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

_MAX_EXCERPT_WIDTH = 160


@dataclass(frozen=True)
class Span:
    """A range of a script: `text[start:end]`. `file` is None for text that came from no file."""

    text: str = field(repr=False)
    start: int
    end: int
    file: str | None = None

    @property
    def line(self) -> int:
        return self.text.count("\n", 0, self.start) + 1

    @property
    def column(self) -> int:
        return self.start - self.text.rfind("\n", 0, self.start)

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}:{self.column}" if self.file else f"line {self.line}, column {self.column}"

    def excerpt(self) -> tuple[str, str]:
        """The line of text, cut to a readable width, and the carets that go under it."""
        offset = self.column - 1
        line = self.text[self.start - offset :].split("\n", 1)[0].rstrip("\r").replace("\t", " ")
        skipped = max(0, offset - _MAX_EXCERPT_WIDTH // 2) if len(line) > _MAX_EXCERPT_WIDTH else 0
        line, offset = line[skipped : skipped + _MAX_EXCERPT_WIDTH], offset - skipped
        return line, " " * offset + "^" * max(1, min(self.end - self.start, len(line) - offset))


class RelixError(Exception):
    """The base of every error that Relix raises."""


class ScriptError(RelixError):
    """An error in Relix text or in a built expression. `line` and `column` count from 1, and are None without text."""

    def __init__(self, message: str, span: Span | None = None, hint: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.span = span
        self.hint = hint

    @property
    def file(self) -> str | None:
        """The script's file; None for text that came from no file."""
        return self.span.file if self.span else None

    @property
    def line(self) -> int | None:
        """The line on which the error starts."""
        return self.span.line if self.span else None

    @property
    def column(self) -> int | None:
        """The character of that line at which the error starts."""
        return self.span.column if self.span else None

    def __str__(self) -> str:
        if self.span is None:
            return f"{self.message}; {self.hint}" if self.hint else self.message
        line, carets = self.span.excerpt()
        return f"{self.span.place}: {self.message}\n  {line}\n  {carets} {self.hint or ''}".rstrip()


class ParseError(ScriptError):
    """The text is not Relix."""


class AnalysisError(ScriptError):
    """A name is unknown or types do not fit. No row has been read."""


class Mistake(AnalysisError):
    """The query could run, but would give a plausible answer to another question."""


class RelixWarning(UserWarning):
    """A warning about something that is allowed, but is probably a mistake."""


class TruncationWarning(RelixWarning):
    """A sandbox has cut a result at its limit of output rows."""


class UnboundedRelationError(RelixError):
    """An unbounded relation stands where all of its rows would be needed."""


class QueryExecutionError(RelixError):
    """A run failed. The message names the source or the expression."""


class CannotPickle(RelixError, pickle.PicklingError):
    """Something that belongs to one process was to be sent to another."""


def a_or_an(noun: object) -> str:
    """`a number`, `an array<number>`, `an upsert`."""
    return f"{'an' if str(noun).lower().startswith(('a', 'e', 'i', 'o', 'up')) else 'a'} {noun}"


class EnvironmentFault(QueryExecutionError):
    """A run failed for want of a server or a package, with nothing wrong in the query or the data."""


def expect(holds: bool, rule: str, given: object) -> None:
    """Refuses a caller's argument. Only its type is reported, since its value may be a secret."""
    if not holds:
        raise AnalysisError(f"{rule}, not {'None' if given is None else a_or_an(type(given).__name__)}")


def path_text(given: object, what: str) -> str:
    """A caller's path."""
    text = os.fspath(given) if isinstance(given, os.PathLike) else given
    expect(isinstance(text, str), f"{what} must be a path", given)
    if "\0" in str(text):
        raise AnalysisError(f"{what} holds a NUL character, which no path can")
    return str(text)


def did_you_mean(name: str, known: Iterable[str]) -> str | None:
    """A hint that offers the known name closest to `name`, if any is close."""
    spellings = {candidate.lower(): candidate for candidate in known}
    close = difflib.get_close_matches(name.lower(), spellings, n=1)
    return f"did you mean '{spellings[close[0]]}'?" if close else None


@contextmanager
def locate_errors(span: Span | None) -> Iterator[None]:
    """Gives `span` to an AnalysisError that has no location."""
    try:
        yield
    except AnalysisError as error:
        error.span = error.span or span
        raise
