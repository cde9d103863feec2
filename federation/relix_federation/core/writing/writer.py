"""The writer protocol, and the load that a writer is given."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple, dataclass
from enum import Enum
from typing import Any, Protocol, runtime_checkable

import pyarrow as pa
import pyarrow.compute as pc

from relix_dialects.stored import StoredTable, StoredType
from relix_dialects.types import MAX_DIGITS, Exact, ValueType
from relix_federation.core.writing.target_columns import TargetColumn

_ROOM_FOR_PLACES = 10


class Mode(Enum):
    CREATE = "create"
    APPEND = "append"
    REPLACE = "replace"
    UPSERT = "upsert"
    DELETE = "delete"  # the rows with the load's keys, which are all its columns. A sync is made of these two


@dataclass(frozen=True)
class Changes:
    """What a write did to its table. A row that an upsert matches counts as updated, even if it is as it was."""

    inserted: int = 0
    updated: int = 0
    deleted: int = 0
    warnings: tuple[str, ...] = ()

    def __add__(self, other: Changes) -> Changes:
        return Changes(*(mine + theirs for mine, theirs in zip(astuple(self), astuple(other), strict=True)))


class LoadBatches:
    """A load's batches, which are counted as they are read. Each has the target columns, and was checked to fit."""

    def __init__(self, batches: Iterable[pa.RecordBatch], columns: Sequence[TargetColumn]) -> None:
        self._batches, self._columns = batches, columns
        self.rows = 0
        # The least and the greatest value of each column that has a sequence.
        self.id_ranges: dict[TargetColumn, tuple[int, int]] = {}

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        for batch in self._batches:
            self.rows += batch.num_rows
            for column, values in zip(self._columns, batch.columns, strict=True):
                if column.sequence and column.kind == "number" and values.null_count < len(values):
                    ends = [*self.id_ranges.get(column, ()), *(int(v.as_py()) for v in pc.min_max(values).values())]
                    self.id_ranges[column] = min(ends), max(ends)
            yield batch


@dataclass(frozen=True)
class Load:
    """Rows for one table, and the changes to its columns that they need."""

    path: tuple[str, ...]
    exists: bool
    mode: Mode
    target_columns: Sequence[TargetColumn]
    keys: Sequence[int]  # positions among `target_columns`
    batches: LoadBatches
    primary_key: Sequence[int] = ()  # the table's, if the load has all of it
    added: Sequence[TargetColumn] = ()
    widened: Sequence[tuple[TargetColumn, TargetColumn]] = ()  # as each is, and as it will be

    @property
    def key_names(self) -> list[str]:
        return [self.target_columns[each].name for each in self.keys]

    @property
    def needs_staging(self) -> bool:
        """Whether its rows are compared with the table's, and so cannot go straight into it."""
        return self.mode in (Mode.UPSERT, Mode.DELETE) or any(each.is_generated for each in self.target_columns)


class Writer(Protocol):
    """A backend's table writer. It raises only SourceError, and whatever the batches raise."""

    # Whether an array or a struct comes as Arrow's own. Otherwise it is JSON text.
    supports_nested: bool
    # Whether its dates and timestamps may be infinite.
    supports_infinity: bool
    # Whether a transaction may change a table's columns.
    supports_transactional_ddl: bool

    def target_columns(self, table: StoredTable, mode: Mode) -> Sequence[TargetColumn]:
        """The columns of a table that exists. Raises if it cannot be written in this mode, all or nothing."""

    def new_column(self, name: str, type_: ValueType, is_key: bool, stored: StoredType | None) -> TargetColumn:
        """The column to make for values of a type. `stored` is their type in the source, if they are only carried."""

    def can_widen(self, column: TargetColumn, stored: StoredType) -> bool:
        """Whether an existing column's type is a plain one, which a wider one can replace without loss."""

    def write(self, load: Load) -> Changes:
        """Makes or alters the table if need be. Readers see no change before the batches have ended."""


@runtime_checkable
class TakesSourceText(Protocol):
    """A Writer that can be given a carried column as its source's text, in a target column of the kind SOURCE_TEXT."""

    def takes_source_text(self, stored: StoredType, existing: TargetColumn | None) -> bool:
        """Whether the existing column, or else a new one, stores that text's value unchanged."""


@runtime_checkable
class Writable(Protocol):
    def writer(self) -> Any:
        """A Writer; or for a store of documents, a MongoWriter."""


def new_scale(type_: Exact) -> int:
    """The scale of a new DECIMAL column of 38 digits. A file's widths are only those of today's rows, so it leaves
    room.
    """
    return max(type_.scale, min(_ROOM_FOR_PLACES, MAX_DIGITS - type_.whole)) if type_.scale else 0


def stale_sequence_warning(column: TargetColumn, furthest: int, right: str) -> str:
    return (
        f"the sequence {column.sequence} of column '{column.name}' could not be moved past {furthest}, so it may give "
        f"an id that is taken; grant the user {right} on it"
    )
