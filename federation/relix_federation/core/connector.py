"""The Connector protocol: the engine's interface to a database."""

from __future__ import annotations

from collections.abc import Generator, Mapping, Sequence
from typing import NamedTuple, Protocol

import pyarrow as pa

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
        A connector may also have `open_small_query`, which does the same for a query that probably has few rows.
        """

    def close(self) -> None: ...


class Target(NamedTuple):
    """A connection's declaration, and the connector that serves it if it is not to be made from that."""

    kind: str
    options: Mapping[str, str]
    connector: Connector | None = None
