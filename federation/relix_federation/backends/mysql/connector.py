"""The connector for a MySQL or MariaDB database."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import closing

import pyarrow as pa
from sqlalchemy import Engine

from relix_dialects.stored import StoredTable
from relix_dialects.types import ValueType
from relix_federation.alchemy.connector import TransactionalConnector
from relix_federation.backends.mysql import catalog
from relix_federation.backends.mysql.adapter import MySqlAdapter, is_mariadb, server_name
from relix_federation.backends.mysql.raw_sql import describe_query
from relix_federation.backends.mysql.text_protocol import TextResult
from relix_federation.backends.mysql.writer import MySqlWriter
from relix_federation.core.arrow_types import to_arrow_schema
from relix_federation.core.connector import Batches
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

    def open_query(self, native: str, types: Sequence[ValueType]) -> Batches:
        is_pymysql = self._engine.dialect.driver == "pymysql"
        return self._read_text_protocol(native, types) if is_pymysql else super().open_query(native, types)

    def _read_text_protocol(self, native: str, types: Sequence[ValueType]) -> Batches:
        schema = to_arrow_schema(types)
        with self._borrow() as adapter:
            result = TextResult(adapter.connection.connection.driver_connection, native)
            try:
                while not result.has_ended:
                    columns = result.read(types)
                    if result.has_ended:
                        adapter.check()  # the last rows are held back until the result is known to be sound
                    if columns:
                        yield pa.RecordBatch.from_arrays(columns, schema=schema)
            finally:
                if not result.has_ended:
                    adapter.is_reusable = False
                    adapter.cancel()
                    result.drain()

    def writer(self) -> Writer:
        with self._borrow() as adapter:
            return MySqlWriter(self._borrow_for_writing, is_mariadb(adapter.connection), self._shared is not None)
