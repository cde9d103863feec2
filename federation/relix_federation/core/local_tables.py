"""Tables that the local DuckDB can read, and the FileSource protocol."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, TypeVar, cast, runtime_checkable

import duckdb
from sqlglot import exp

from relix_dialects.duckdb.dialect import DUCKDB
from relix_dialects.large_trees import copy_tree
from relix_dialects.portable import Expr, identifier
from relix_dialects.stored import StoredTable
from relix_dialects.templates import fill
from relix_dialects.types import ValueType
from relix_federation.core.duckdb_statements import start_statement
from relix_federation.core.process.temporary_folders import TemporaryFolder

POSITION = "position"
# The BIGINT column in which a reader gives each row's file, if it is asked to: the file's place among those it reads.
FILE_NUMBER = "file_number"

T = TypeVar("T")


@dataclass(frozen=True)
class LocalTable:
    """A DuckDB query that gives columns c0, c1, … of resolved types, in the source's order.

    Each column has exactly the DuckDB type that `storage.type_name` gives for its value type.
    """

    query: Expr
    names: tuple[str, ...]
    types: tuple[ValueType, ...]
    # Whether it also gives a column `position`, rising with the order, at no cost when it is not used.
    positioned: bool = False
    # For schema-on-read: each column i here, which some rows lack, comes with a BOOLEAN column p<i> that says which.
    sparse: frozenset[int] = frozenset()
    # Whether a type was guessed from the first rows. A later row that does not fit then fails the query.
    guessed: bool = False
    # For schema-on-read: whether some column holds a field that the rows spell in several ways.
    merges_spellings: bool = False


class Workspace:
    """One run's DuckDB connection. Its temporary tables go when the connection closes, and its files at `close`."""

    def __init__(self, connection: duckdb.DuckDBPyConnection, folder: Path | None = None) -> None:
        self.connection = connection
        self._folder = folder  # for temporary files, which a confined DuckDB can read nowhere else
        # Whether the result's types are handed over, and so must follow from the sources' types and not their values.
        self.needs_stable_types = False
        # The average size in bytes of the rows of the widest source that has told it.
        self.row_bytes = 0.0
        # How many rows a source has just rejected, until the engine has reported it.
        self.rejected: list[int] = []
        self._numbers = itertools.count(1)
        self._scratch: TemporaryFolder | None = None
        self._made: dict[Hashable, Any] = {}

    def note_row_bytes(self, size: float) -> None:
        self.row_bytes = max(self.row_bytes, size)

    def fresh_name(self) -> str:
        return f"stage{next(self._numbers)}"

    def scratch_file(self) -> Path:
        """A path for a temporary file that lasts for the run."""
        self._scratch = self._scratch or TemporaryFolder(self._folder)
        return self._scratch.path / self.fresh_name()

    def scratch_folder(self) -> TemporaryFolder:
        """A temporary folder for a `with` block."""
        return TemporaryFolder(self.scratch_file().parent)

    def once(self, key: Hashable, make: Callable[[], T]) -> T:
        """What `make` gives, made once for all the scans and attempts of the run."""
        if key not in self._made:
            self._made[key] = make()
        return cast(T, self._made[key])

    def close(self) -> None:
        if self._scratch:
            self._scratch.close()

    def run(self, query: Expr) -> duckdb.DuckDBPyConnection:
        """Runs a query that is in DuckDB's own terms."""
        return self.execute(DUCKDB.print(copy_tree(query)))

    def execute(self, text: str) -> duckdb.DuckDBPyConnection:
        return start_statement(self.connection, text, lambda: self.connection.execute(text))

    def store(self, query: Expr) -> tuple[exp.Table, int]:
        """Keeps a query's rows, in order, in a temporary table. Gives the table and the number of rows."""
        table = exp.Table(this=identifier(self.fresh_name()))
        temporary = exp.Properties(expressions=[exp.TemporaryProperty()])
        created = self.run(exp.Create(this=table.copy(), kind="TABLE", expression=query, properties=temporary))
        return table, created.fetchall()[0][0]

    def drop(self, table: exp.Table) -> None:
        self.run(fill("DROP TABLE $table", table=table))


# A heading as declared. NUMBER and ANY are Plain.NUMBER and Plain.ANY, at any depth.
Declared = Sequence[tuple[str, ValueType]]


class FileSource(Protocol):
    """One declared file source. Making it opens nothing. It raises only SourceError."""

    def heading(self, workspace: Workspace) -> Declared:
        """The columns that the file itself names, for a source that declares none and is not schema-on-read."""

    def row_count(self) -> int | None:
        """The number of rows, if metadata tells it without reading any. Never raises."""

    def open(self, workspace: Workspace, columns: Declared | None, *, profile: bool) -> LocalTable:
        """The rows, with just `columns` (perhaps none); or with every field met, if that is None.

        With `profile`, no type is guessed.
        """

    def diagnose(self, workspace: Workspace, error: duckdb.Error) -> None:
        """Raises a SourceError that names the line and column, if bad data in this file caused a query's `error`."""


@runtime_checkable
class HasStoredTypes(Protocol):
    """A FileSource whose format has types."""

    def describe(self) -> StoredTable:
        """The columns that have one stored type in all the files."""
