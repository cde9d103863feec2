"""Connection adapter: what differs between servers under SQLAlchemy. A backend subclasses it."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from sqlalchemy import URL, Connection, CursorResult, Engine
from sqlalchemy.types import TypeEngine

from relix_dialects.stored import StoredTable
from relix_dialects.types import ValueType
from relix_federation.alchemy.urls import engine_for
from relix_federation.core.connector import Batches
from relix_federation.core.errors import SourceError


class ConnectionAdapter:
    """Wraps one borrowed connection for one read or write, or for all those of a snapshot or a transaction."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.is_reusable = True  # not after a cancel, which may be late and would stop its next query

    @staticmethod
    def create_engine(url: URL) -> Engine:
        """Creates an Engine without connecting, with the server's default driver and options."""
        return engine_for(url)

    @staticmethod
    def map_reflected_type(reflected: TypeEngine[Any]) -> tuple[ValueType, str] | None:
        """For the generic dialect: a type that the driver would lose part of, or that is none of SQLAlchemy's own."""
        return None

    def begin(self) -> None:
        """Starts a transaction, read-only where there is a way to ask for that."""

    def begin_writing(self) -> None:
        """In place of `begin`, for a writer, which starts its own transaction: learns what `cancel` needs."""

    def begin_snapshot(self, tables: Sequence[StoredTable]) -> None:
        """In place of `begin`, for several reads that must see the same rows."""
        self.begin()

    def begin_transaction(self) -> None:
        """In place of `begin`, for several reads and writes. The connection is dropped after it."""

    def take_turn(self, writing: bool) -> AbstractContextManager[None]:
        """One read or write of several. If a read fails or is abandoned, the transaction goes on."""
        return nullcontext()

    def commit(self) -> None:
        self.connection.commit()

    def end(self) -> None:
        """Leaves the connection as it was found."""
        self.connection.rollback()

    def read(self, query: str, types: Sequence[ValueType]) -> Batches | None:
        """A query's batches, if the adapter has a better way to read them than through SQLAlchemy."""
        return None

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
