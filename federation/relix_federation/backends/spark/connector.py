"""The connector for Spark."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from relix_dialects.stored import StoredTable
from relix_dialects.types import ValueType
from relix_federation.backends.spark import catalog
from relix_federation.backends.spark.files import Files
from relix_federation.backends.spark.session_pool import SessionPool, require_client
from relix_federation.core.connector import Batches

if TYPE_CHECKING:
    from pyspark.sql.connect.session import SparkSession

    from relix_federation.backends.spark.remote_tables import RemoteTables
    from relix_federation.core.writing.writer import Writer

# The database of the views that all sessions share.
_SHARED_VIEWS = "global_temp"


class SparkConnector:
    """A session remembers which files a catalog's table had, and a copy of the caller's keeps the views that it had.

    So once such a table is in use, each query gets a new session. Until then they are used again, which is faster.
    """

    def __init__(self, target: str | SparkSession) -> None:
        self._sessions = SessionPool(target)
        self._reads_catalog = False

    def describe(self, table: str) -> StoredTable:
        self._reads_catalog |= catalog.path_of(table)[:-1] != (_SHARED_VIEWS,)
        with self._sessions.session(self._reads_catalog) as session:
            return catalog.describe(session, table)

    def describe_files(self, files: Files) -> StoredTable:
        with self._sessions.session(fresh=False) as session:
            return catalog.describe_files(session, files)

    def describe_query(self, query: str) -> StoredTable:
        self._reads_catalog = True
        with self._sessions.session(fresh=True) as session:
            return catalog.describe_query(session, query)

    def tables(self) -> list[str]:
        with self._sessions.session(fresh=True) as session:
            return catalog.tables(session)

    def open_query(self, native: str, types: Sequence[ValueType]) -> Batches:
        with self._sessions.session(self._reads_catalog) as session:
            yield from session.open_query(native, types)

    @contextmanager
    def open_remote_tables(self) -> Iterator[RemoteTables]:
        """Opens a session for one run's remote temporary tables."""
        with self._sessions.session(fresh=True) as session:
            from relix_federation.backends.spark.remote_tables import RemoteTables

            yield RemoteTables(session)

    def writer(self) -> Writer:
        require_client()
        from relix_federation.backends.spark.table_writer import SparkWriter

        return SparkWriter(self.open_remote_tables, self._sessions.refresh)

    def close(self) -> None:
        self._sessions.close()
