"""The writer protocol, and the load that a writer is given."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any, Protocol, runtime_checkable

import pyarrow as pa

from relix_dialects.stored import StoredTable, StoredType
from relix_dialects.types import MAX_DIGITS, Exact, ValueType
from relix_federation.core.writing.target_columns import TargetColumn

_ROOM_FOR_PLACES = 10


class Mode(Enum):
    CREATE = "create"
    APPEND = "append"
    REPLACE = "replace"
    UPSERT = "upsert"


@dataclass(frozen=True)
class Load:
    """Rows for one table. Each batch has the target columns, and has been checked to fit them."""

    path: tuple[str, ...]
    exists: bool
    mode: Mode
    target_columns: Sequence[TargetColumn]
    keys: Sequence[int]  # positions among `target_columns`
    batches: Iterable[pa.RecordBatch]


class Writer(Protocol):
    """A backend's table writer. It raises only SourceError, and whatever the batches raise."""

    # Whether an array or a struct comes as Arrow's own. Otherwise it is JSON text.
    supports_nested: bool
    # Whether its dates and timestamps may be infinite.
    supports_infinity: bool

    def target_columns(self, table: StoredTable, mode: Mode) -> Sequence[TargetColumn]:
        """The columns of a table that exists. Raises if it cannot be written in this mode, all or nothing."""

    def new_column(self, name: str, type_: ValueType, is_key: bool, stored: StoredType | None) -> TargetColumn:
        """The column to make for values of a type. `stored` is their type in the source, if they are only carried."""

    def write(self, load: Load) -> None:
        """Makes the table if need be. The table is untouched until the batches have ended, or is so for readers."""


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
