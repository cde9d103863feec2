"""Postgres through a caller's SQLAlchemy Engine."""

from __future__ import annotations

from contextlib import closing
from typing import cast

import pyarrow as pa
from sqlalchemy import Connection, Engine, text

from relix_dialects.stored import StoredTable
from relix_federation.alchemy.connector import AlchemyConnector
from relix_federation.backends.postgres import catalog
from relix_federation.backends.postgres.adapter import PostgresAdapter
from relix_federation.backends.postgres.pool import Transaction
from relix_federation.backends.postgres.raw_sql import describe_query
from relix_federation.core.connector import Batches
from relix_federation.core.writing.writer import Writer


class PostgresEngine(AlchemyConnector):
    def __init__(self, engine: Engine) -> None:
        super().__init__(engine, _Adapter, owned=False)

    def describe(self, table: str) -> StoredTable:
        with self._borrow() as adapter:
            return catalog.describe(cast(Transaction, _Transaction(adapter.connection)), table)

    def tables(self) -> list[str]:
        with self._borrow() as adapter:
            return catalog.tables(cast(Transaction, _Transaction(adapter.connection)))

    def describe_query(self, query: str) -> StoredTable:
        with self._borrow() as adapter, closing(adapter.connection.connection.cursor()) as cursor:
            return describe_query(cursor, query)

    def writer(self) -> Writer:
        from relix_federation.backends.postgres.writer import PostgresWriter

        return PostgresWriter(self._borrow_for_writing)


class _Adapter(PostgresAdapter):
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
