"""A dataset whose schema and files are given by a table's metadata."""

from __future__ import annotations

import importlib
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any, TypeVar

import pyarrow as pa

from relix_dialects.stored import StoredColumn, StoredTable
from relix_federation.core.arrow.stored_types import declared_as, describe_arrow_type
from relix_federation.core.errors import SourceError
from relix_federation.core.local_tables import Declared, Workspace
from relix_federation.core.process.stopping import current_stop, run_detached
from relix_federation.core.secrecy import redact
from relix_federation.files.datasets.dataset import Dataset
from relix_federation.files.datasets.listing import Listing
from relix_federation.files.parquet.source import ParquetSource
from relix_federation.files.source_files import DataFile, SourceFiles
from relix_federation.files.stores.locations import Location, Remote

T = TypeVar("T")

_COLOURS = re.compile(r"\x1b\[[0-9;]*m")


@dataclass(frozen=True, eq=False, kw_only=True)
class Snapshot(Listing):
    """One version of a table."""

    table: Any  # the library's own
    schema: pa.Schema
    rows: int | None


def require_library(name: str, format: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError:
        raise SourceError(f"{format} needs {name}: pip install 'relix-sql[lake]'") from None


def call_library(location: Location, call: Callable[[], T], *, writing: bool = False) -> T:
    """Calls a table's library. A stop does not wait for it, unless it is `writing`."""

    def attempt() -> T:
        try:
            return call()
        except (SourceError, KeyboardInterrupt, MemoryError):
            raise
        except BaseException as error:  # a panic in Rust is no Exception
            current_stop().check()
            reason = " ".join(_COLOURS.sub("", str(error) or type(error).__name__).replace("↳", ":").split())
        secrets = location.store.options.secrets if isinstance(location, Remote) else ()
        raise SourceError(redact(reason if writing else f"{location} cannot be read: {reason}", secrets))

    return attempt() if writing else run_detached(attempt)


def partition_text(value: object) -> str | None:
    return None if value is None else format(value, "f") if isinstance(value, Decimal) else str(value)


def can_prune_by(type_: pa.DataType) -> bool:
    """Whether a partition's value of this type is the same when it is read from its text."""
    types = pa.types
    tests = (types.is_string, types.is_large_string, types.is_integer, types.is_decimal, types.is_boolean)
    return any(test(type_) for test in (*tests, types.is_date, types.is_timestamp))


class TableDataset(Dataset):
    @property
    def _snapshot(self) -> Snapshot:
        assert isinstance(self.listing, Snapshot)
        return self.listing

    def row_count(self) -> int | None:
        try:
            return self._snapshot.rows if self.is_at_hand else None
        except SourceError:
            return None

    def describe(self) -> StoredTable:
        fields = self._snapshot.schema if self.is_at_hand else ()
        columns = (StoredColumn(f.name, declared_as(f.type), stored_type=describe_arrow_type(f.type)) for f in fields)
        return StoredTable((), tuple(columns))

    def _stored_heading(self, workspace: Workspace) -> Declared:
        empty = spool(workspace.scratch_file(), self._snapshot.schema, [], self._shown)
        return ParquetSource(SourceFiles(self._shown, [empty]), None).heading(workspace)

    def _stored_names(self, columns: Declared | None) -> list[str]:
        """The table's own names for these columns; or for one of its columns, so that there are rows to count."""
        names: Mapping[str, str] = {name.lower(): name for name in self._snapshot.schema.names}
        for name, _ in (*(self._declaration.heading or ()), *(columns or ())):
            if name.lower() not in (*names, (self._filename or "").lower()):
                raise SourceError(f"{self._shown} has no column '{name}'; it has {', '.join(names.values())}")
        return [names[name.lower()] for name, _ in columns or ()] or list(names.values())[:1]

    def _projected_schema(self, names: Sequence[str]) -> pa.Schema:
        return pa.schema([self._snapshot.schema.field(name) for name in names])


def spool(file: Path, schema: pa.Schema, batches: Iterable[pa.RecordBatch], shown: str) -> DataFile:
    """Keeps a library's rows in a Parquet file, which DuckDB can read more than once and in parallel."""
    import pyarrow.parquet

    with pyarrow.parquet.ParquetWriter(file, schema, compression="lz4", use_dictionary=False) as writer:
        for batch in batches:
            current_stop().check()
            writer.write_batch(batch.select(schema.names).cast(schema))
    found = DataFile.of_path(str(file), {})
    return DataFile(shown, found.version, True, local=str(file))
