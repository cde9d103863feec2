"""The objects through which a session reaches its connections and files."""

from __future__ import annotations

from collections.abc import Mapping

from relix.execution.catalog.connections import Connections
from relix.execution.catalog.placeholders import Placeholders
from relix.execution.catalog.readers import Readers
from relix.execution.catalog.session_catalog import SessionCatalog
from relix.execution.catalog.snapshots import CatalogSnapshot
from relix.execution.catalog.source_errors import SourceErrors
from relix.execution.engine.duckdb_engine import Engine


class Sources:
    def __init__(
        self, engine: Engine, env: Mapping[str, str], snapshot: CatalogSnapshot | None, techniques: Mapping[str, bool]
    ) -> None:
        self.placeholders = Placeholders(env)
        self.errors = SourceErrors(self.placeholders)
        self.connections = Connections(engine, self.placeholders, self.errors)
        self.readers = Readers(self.connections, self.placeholders)
        self.catalog = SessionCatalog(
            engine, self.placeholders, self.errors, self.connections, self.readers, snapshot, techniques
        )
