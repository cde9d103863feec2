"""What a source's catalog says about a table."""

from __future__ import annotations

from dataclasses import dataclass

from relix_dialects.types import ValueType

# As a column's collation: the user says that it compares and orders by code point.
CLAIMED_EXACT = "claimed exact"


@dataclass(frozen=True)
class StoredColumn:
    """One column. The defaults are what planning assumes before a catalog has been read."""

    name: str
    type: ValueType  # what it reads as where no heading is declared
    native: str | None = None  # the backend's name for its type; None is the natural one for `type`
    nullable: bool = True
    collation: str | None = None  # None is the database's own
    distinct_count: int | None = None
    null_count: int | None = None


@dataclass(frozen=True)
class StoredTable:
    """A table, view or collection. `columns` is None where the store has no catalog of them."""

    path: tuple[str, ...]
    columns: tuple[StoredColumn, ...] | None
    keys: tuple[tuple[str, ...], ...] = ()
    row_count: int | None = None  # the server's estimate
    server: str = ""  # for `Dialect.for_server`
