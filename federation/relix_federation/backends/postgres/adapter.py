"""Postgres's connection adapters for SQLAlchemy, for a caller's Engine and for the generic dialect."""

from __future__ import annotations

from contextlib import suppress
from typing import cast

import pyarrow as pa
from sqlalchemy import Connection, text

from relix_dialects.failures import message_in
from relix_dialects.stored import StoredTable
from relix_federation.alchemy.adapter import ConnectionAdapter
from relix_federation.backends.postgres import catalog
from relix_federation.backends.postgres.pool import CONFIGURE, Transaction
from relix_federation.core.connector import Batches
from relix_federation.core.errors import SourceError


class PostgresAdapter(ConnectionAdapter):
    def begin(self) -> None:
        # Rows stream only inside a transaction. SQLAlchemy puts the engine's own level back.
        self.connection.execution_options(isolation_level="READ COMMITTED")
        self.connection.exec_driver_sql("SET TRANSACTION READ ONLY")
        self.connection.exec_driver_sql(CONFIGURE)
        self._driver = self.connection.connection.driver_connection

    def begin_writing(self) -> None:
        self._driver = self.connection.connection.driver_connection

    def translate_error(self, error: BaseException) -> SourceError:
        message = str(error).partition("\nLINE ")[0]
        return SourceError(message_in(message) or message)

    def cancel(self) -> None:
        with suppress(Exception):  # not every driver can, and a lost server has nothing to stop
            self._driver.cancel()  # type: ignore[union-attr]


class PostgresEngineAdapter(PostgresAdapter):
    """The adapter for the Postgres dialect. The driver parses its intervals, and only in this style."""

    def begin(self) -> None:
        super().begin()
        self.connection.exec_driver_sql("SET LOCAL IntervalStyle = postgres")


class _Transaction:
    """The part of Transaction that the catalog uses, over SQLAlchemy."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def batches(self, sql: str, parameters: pa.RecordBatch | None = None) -> Batches:
        values = parameters.to_pylist()[0] if parameters else {}
        rows = self._connection.execute(text(sql.replace("$1", "CAST(:parameter AS text)")), values).mappings()
        yield pa.RecordBatch.from_pylist(list(map(dict, rows)))


def describe(connection: Connection, written: str) -> StoredTable:
    return catalog.describe(cast(Transaction, _Transaction(connection)), written)


def tables(connection: Connection) -> list[str]:
    return catalog.tables(cast(Transaction, _Transaction(connection)))
