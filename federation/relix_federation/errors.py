"""How a source fails."""


class SourceError(Exception):
    """A source cannot be read. The message gives the cause and the place, and holds no secret.

    The engine adds the name of the source and raises it as its own error.
    """


class UnknownTable(SourceError):
    """The connection has no such table."""


class Unreachable(SourceError):
    """The server cannot be connected to, or the driver is missing."""


class TooWide(SourceError):
    """A number does not fit the 38 digits that it was to cross in. It may still cross as Plain.NUMBER."""
