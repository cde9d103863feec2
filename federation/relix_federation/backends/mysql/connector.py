"""The connector for a MySQL or MariaDB database."""

from __future__ import annotations

from contextlib import closing

from sqlalchemy import Engine

from relix_dialects.stored import StoredTable
from relix_federation.alchemy.connector import TransactionalConnector
from relix_federation.backends.mysql import catalog
from relix_federation.backends.mysql.adapter import MySqlAdapter, is_mariadb, server_name
from relix_federation.backends.mysql.raw_sql import describe_query
from relix_federation.backends.mysql.writer import MySqlWriter
from relix_federation.core.writing.writer import Writer


class MySqlConnector(TransactionalConnector):
    def __init__(self, engine: Engine, owned: bool) -> None:
        super().__init__(engine, MySqlAdapter, owned)

    def describe(self, table: str) -> StoredTable:
        with self._borrow() as adapter:
            return catalog.describe(adapter.connection, table)

    def tables(self) -> list[str]:
        with self._borrow() as adapter:
            return catalog.tables(adapter.connection)

    def describe_query(self, query: str) -> StoredTable:
        with self._borrow() as adapter, closing(adapter.connection.connection.cursor()) as cursor:
            return describe_query(cursor, query, server_name(adapter.connection))

    def writer(self) -> Writer:
        with self._borrow() as adapter:
            return MySqlWriter(self._borrow_for_writing, is_mariadb(adapter.connection), self._shared is not None)
