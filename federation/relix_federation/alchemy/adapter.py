"""Connection adapter: wraps one borrowed connection for one read. Server-specific behaviour is in subclasses."""

from __future__ import annotations

from typing import Any

from sqlalchemy import Connection, CursorResult

from relix_federation.core.errors import SourceError


class ConnectionAdapter:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection

    def begin(self) -> None:
        """Starts a transaction, read-only where there is a way to ask for that."""

    def begin_writing(self) -> None:
        """In place of `begin`, for a writer, which starts its own transaction: learns what `cancel` needs."""

    def end(self) -> None:
        """Leaves the connection as it was found."""
        self.connection.rollback()

    def check(self) -> None:
        """Raises if the result cannot be trusted. Called after its last row."""

    def translate_error(self, error: BaseException) -> SourceError:
        """Translates the driver's error into a SourceError."""
        return SourceError(str(error))

    def cancel(self) -> None:
        """Stops the running query where there is a way to. Any thread may call it."""

    def abandon(self, result: CursorResult[Any]) -> None:
        """Ends a result that has rows left."""
        result.close()

    def drop(self) -> None:
        """Closes the connection, where it is not fit to be used again."""
        self.connection.invalidate()
