"""The connector for the generic dialect. It only reads, and knows the columns of raw SQL only if they are declared."""

from __future__ import annotations

from sqlalchemy import Engine

from relix_dialects.stored import StoredTable
from relix_federation.alchemy.adapter import ConnectionAdapter
from relix_federation.alchemy.connector import AlchemyConnector
from relix_federation.backends.generic import catalog
from relix_federation.core.errors import SourceError
from relix_federation.core.registry import sql_backend
from relix_federation.core.writing.writer import Writer


class GenericConnector(AlchemyConnector):
    def __init__(self, engine: Engine, owned: bool) -> None:
        super().__init__(engine, adapter_for(engine.dialect.name), owned)

    def describe(self, table: str) -> StoredTable:
        with self._borrow() as adapter:
            return catalog.describe(adapter, table)

    def tables(self) -> list[str]:
        with self._borrow() as adapter:
            return catalog.tables(adapter.connection)

    def writer(self) -> Writer:
        raise SourceError("the generic dialect only reads")


def adapter_for(server: str) -> type[ConnectionAdapter]:
    """A server that has a backend gets that backend's session settings under the generic dialect too."""
    backend = sql_backend(server)
    return getattr(backend.load("adapter"), backend.adapter) if backend.adapter else ConnectionAdapter
