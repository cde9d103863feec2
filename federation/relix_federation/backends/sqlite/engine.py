"""SQLite through a caller's SQLAlchemy Engine."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import cast

from sqlalchemy import Engine
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.pool import SingletonThreadPool, StaticPool

from relix_dialects.types import ValueType
from relix_federation.backends.sqlite.connector import SqliteReader
from relix_federation.core.connector import Batches
from relix_federation.core.errors import SourceError


class SqliteEngine(SqliteReader):
    def __init__(self, engine: Engine) -> None:
        super().__init__("SQLite", engine)
        self._engine = engine

    def open_query(self, native: str, types: Sequence[ValueType]) -> Batches:
        batches = super().open_query(native, types)
        if not isinstance(self._engine.pool, SingletonThreadPool | StaticPool):
            return batches
        # A database in memory is this thread's alone, and another may be the one to take the batches.
        return (batch for batch in list(batches))

    @contextmanager
    def _connect(self, writing: bool) -> Iterator[sqlite3.Connection]:
        try:
            borrowed = self._engine.raw_connection()
        except SQLAlchemyError as error:
            raise SourceError(f"cannot connect: {error}") from error
        with closing(borrowed):
            yield cast(sqlite3.Connection, borrowed.driver_connection)
