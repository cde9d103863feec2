"""The errors that a source raises."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from relix_dialects.limits import Limits


class SourceError(Exception):
    """A source cannot be read. The message gives the cause and the place, and holds no secret.

    The engine adds the name of the source and raises it as its own error.
    """


class UnknownTable(SourceError):
    """The connection has no such table."""


class Unreachable(SourceError):
    """The server cannot be connected to, or the driver is missing."""


class TooWide(SourceError):
    """A number does not fit the 38 digits of its transfer type. It may still be transferred as Plain.NUMBER."""


class ServerLimit(SourceError):
    """A query passed a limit of the server's, and a simpler one may not. `limits` would keep it within, if known."""

    def __init__(self, message: str, limits: Limits | None = None) -> None:
        super().__init__(message)
        self.limits = limits
