"""The errors that a source raises."""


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
