"""The Connector and Backend protocols: the engine's interface to a database."""

from __future__ import annotations

from collections.abc import Generator, Mapping, Sequence
from pathlib import Path
from typing import Protocol

import pyarrow as pa

from relix_dialects.dialect import Dialect
from relix_dialects.stored import StoredTable
from relix_dialects.types import ValueType

Batches = Generator[pa.RecordBatch, None, None]


class Connector(Protocol):
    """One declared connection. Making it contacts nothing. Any thread may call it, and it raises only SourceError."""

    def describe(self, table: str) -> StoredTable:
        """The catalog's entry for a name as the user wrote it, or UnknownTable. Reads no rows."""

    def tables(self) -> list[str]: ...

    def open_query(self, native: str, types: Sequence[ValueType]) -> Batches:
        """Runs a native query, read-only. The batches have the schema `to_arrow_schema(types)`.

        Any number may be open at once. Closing the generator stops the work and frees what it held.
        """

    def close(self) -> None: ...


class Backend(Protocol):
    """One kind of database: a module of `relix_federation` that `backends.backend_for` picks."""

    @property
    def dialect(self) -> Dialect: ...

    def connect(self, options: Mapping[str, str], base_dir: Path) -> Connector: ...
