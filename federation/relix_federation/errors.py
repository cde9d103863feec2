"""How a source fails."""


class SourceError(Exception):
    """A source cannot be read. The message gives the cause and the place, and holds no secret.

    The engine adds the name of the source and raises it as its own error.
    """


class UnknownTable(SourceError):
    """The connection has no such table."""
