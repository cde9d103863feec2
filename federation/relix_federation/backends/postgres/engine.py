"""Postgres through a caller's SQLAlchemy Engine."""

from __future__ import annotations

from contextlib import closing
from typing import cast

import pyarrow as pa
from sqlalchemy import Connection, Engine, text

from relix_dialects.stored import StoredTable
from relix_federation.alchemy.connector import TransactionalConnector
from relix_federation.backends.postgres import catalog
from relix_federation.backends.postgres.adapter import PostgresAdapter
from relix_federation.backends.postgres.pool import CONFIGURE, Reader
from relix_federation.backends.postgres.raw_sql import describe_query
from relix_federation.core.connector import Batches
from relix_federation.core.writing.writer import Writer


class PostgresEngine(TransactionalConnector):
    def __init__(self, engine: Engine) -> None:
        super().__init__(engine, _Adapter, owned=False)

    def describe(self, table: str) -> StoredTable:
        with self._borrow() as adapter:
            return catalog.describe(cast(Reader, _CatalogReader(adapter.connection)), table)

    def tables(self) -> list[str]:
        with self._borrow() as adapter:
            return catalog.tables(cast(Reader, _CatalogReader(adapter.connection)))

    def describe_query(self, query: str) -> StoredTable:
        with self._borrow() as adapter, closing(adapter.connection.connection.cursor()) as cursor:
            return describe_query(cursor, query)

    def writer(self) -> Writer:
        from relix_federation.backends.postgres.writer import PostgresWriter

        return PostgresWriter(self._borrow_for_writing)


class _Adapter(PostgresAdapter):
    """The adapter for the Postgres dialect. The driver parses its intervals, and only in this style."""

    settings = f"{CONFIGURE}, set_config('IntervalStyle', 'postgres', true)"


class _CatalogReader:
    """The part of Reader that the catalog uses, over SQLAlchemy."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def batches(self, sql: str, parameter: str | None = None) -> Batches:
        rows = self._connection.execute(text(sql.replace("$1", ":parameter")), {"parameter": parameter}).mappings()
        yield pa.RecordBatch.from_pylist(list(map(dict, rows)))
