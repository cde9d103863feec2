"""The planner catalog: the metadata that planning may ask about sources. None of it reads a row."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

from relix.algebra.symbols import ConnectionTable, Statistics, Table
from relix_dialects.dialect import Dialect
from relix_dialects.limits import Limits
from relix_dialects.stored import StoredColumn
from relix_dialects.types import ValueType


@dataclass(frozen=True)
class RemoteTable:
    dialect: Dialect | None  # None if it can only be read whole
    path: tuple[str, ...]
    # For each column of the heading: how it is stored and what it reads as. Schema-on-read has one, the document.
    columns: tuple[tuple[StoredColumn, ValueType], ...]
    raw_sql: str | None = None  # the user's SQL, to be read in place of `path`
    # For files, whose rows have an order: a query of them with more columns, and those, which are its keys.
    in_order: tuple[str, tuple[StoredColumn, ...]] | None = None
    # Why a column cannot be read, by its position: it was dropped or retyped after the relation was made.
    unreadable: Mapping[int, str] = field(default_factory=dict)
    round_trip: float | None = None  # in seconds, if it is known
    indexed: frozenset[str] = frozenset()  # as `StoredTable` has it
    is_sandboxed: bool = False  # it is then not asked to build texts or arrays, whose size only the engine can bound
    lowered_limits: Limits = field(default_factory=dict)  # since the server refused a query of this run


class PlannerCatalog(Protocol):
    def remote(self, table: ConnectionTable) -> RemoteTable:
        """As the catalog has it, if that has been read; otherwise each column has its natural type."""

    def statistics(self, table: Table) -> Statistics: ...

    def path_columns(self, table: Table) -> frozenset[str] | None:
        """The columns that have one value for each file, in lower case. None if no file can be pruned."""

    def forced(self, technique: str) -> bool | None:
        """Whether one of `TECHNIQUES` is to be used wherever it can be, or nowhere. None leaves that to its cost."""

    def hide(self, text: str, tables: list[ConnectionTable]) -> str:
        """`text` with the placeholders in these tables' names put back, and without the passwords in their raw SQL."""
