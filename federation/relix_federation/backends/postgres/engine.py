"""Postgres through a caller's SQLAlchemy Engine."""

from __future__ import annotations

from contextlib import closing
from typing import Any

from sqlalchemy import Connection, Engine, text

from relix_dialects.stored import StoredTable
from relix_federation.alchemy.connector import TransactionalConnector
from relix_federation.backends.postgres import catalog
from relix_federation.backends.postgres.adapter import PostgresAdapter
from relix_federation.backends.postgres.pool import CONFIGURE, WITHOUT_JIT
from relix_federation.backends.postgres.raw_sql import describe_query
from relix_federation.core.writing.writer import Writer


class PostgresEngine(TransactionalConnector):
    def __init__(self, engine: Engine) -> None:
        super().__init__(engine, _Adapter, owned=False)
        self._catalog = catalog.Catalog()

    def describe(self, table: str) -> StoredTable:
        with self._borrow() as adapter:
            return self._catalog.describe(_fetch_without_jit(adapter.connection), table)

    def tables(self) -> list[str]:
        with self._borrow() as adapter:
            return catalog.tables(_fetch_without_jit(adapter.connection))

    def describe_query(self, query: str) -> StoredTable:
        with self._borrow() as adapter, closing(adapter.connection.connection.cursor()) as cursor:
            return describe_query(cursor, query)

    def writer(self) -> Writer:
        from relix_federation.backends.postgres.writing.writer import PostgresWriter

        return PostgresWriter(self._borrow_for_writing)


class _Adapter(PostgresAdapter):
    """The adapter for the Postgres dialect. The driver parses its intervals, and only in this style."""

    settings = f"{CONFIGURE}, set_config('IntervalStyle', 'postgres', true)"


def _fetch_without_jit(connection: Connection) -> catalog.Fetch:
    def fetch(sql: str, parameter: str | None = None) -> list[dict[str, Any]]:
        rows = connection.execute(text(sql.replace("$1", ":parameter")), {"parameter": parameter})
        return list(map(dict, rows.mappings()))

    connection.exec_driver_sql(f"SELECT {WITHOUT_JIT}")
    return fetch
