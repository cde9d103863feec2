"""The dataset of a file, a folder or a glob, in any file format."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, cast

import duckdb
import pyarrow as pa

from relix_dialects.duckdb.templates import column, select, union_all
from relix_dialects.stored import StoredColumn, StoredTable
from relix_dialects.types import ValueType
from relix_federation.core.arrow.stored_types import declared_as, describe_arrow_type
from relix_federation.core.errors import SourceError
from relix_federation.core.local_tables import Declared, FileSource, LocalTable, Workspace
from relix_federation.decoding.common_types import common_type, widen
from relix_federation.decoding.failures import source_error
from relix_federation.files.datasets.dataset import Dataset
from relix_federation.files.datasets.listing import Listing, list_files
from relix_federation.files.datasets.partitions import can_hold, infer_type, is_of_type
from relix_federation.files.formats import open_reader
from relix_federation.files.source_files import DataFile, SourceFiles
from relix_federation.files.stores.objects import open_objects
from relix_federation.files.stores.store import map_concurrently
from relix_federation.files.versions import record_versions

if TYPE_CHECKING:
    from relix_federation.files.parquet.source import ParquetSource

_FILES_PER_SCAN = 1_000


class FolderDataset(Dataset):
    """Files of a format that is read whole. Those of an object store are copied here for the run."""

    def _list(self) -> Listing:
        found, rejects = list_files(self._declaration.location, self._declaration.format), self._declaration.rejects
        return replace(found, files=rejects.exclude_own_file(found.files)) if rejects else found

    def version(self) -> Hashable:
        return repr(self._declaration.options), *((each.name, each.version) for each in self.listing.files)

    def row_count(self) -> int | None:
        return None

    def _stored_heading(self, workspace: Workspace) -> Declared:
        partitions = self.listing.partition_columns
        with self._naming_originals():
            reader = self._open_reader(workspace, SourceFiles(self._shown, self.listing.files), None)
            assert reader is not None
            own = reader.heading(workspace)
        heading = {name.lower(): (name, type_) for name, type_ in own}
        added = [(name, self._partition_type(key)) for key, name in partitions.items() if key not in heading]
        return [*own, *added]

    def _partition_type(self, key: str) -> ValueType:
        return infer_type(self._partition_texts(key))

    @property
    def _own_heading(self) -> Declared | None:
        """The declared columns that the files must have."""
        declared, from_paths = self._declaration.heading or (), self.path_columns()
        return [each for each in declared if each[0].lower() not in from_paths] or None

    def _open_reader(self, workspace: Workspace, files: SourceFiles, columns: Declared | None) -> FileSource | None:
        if not files.files:
            return None
        if self._store:
            files = replace(files, files=self._fetch(workspace, files))
        else:
            record_versions(files.paths)
        if rejects := self._declaration.rejects:
            rules = tuple(each for each in rejects.columns if each.name.lower() not in self.path_columns())
            rejects = replace(rejects, columns=rules)
        return open_reader(self._declaration.format, files, self._declaration.options, self._own_heading, rejects)

    @cached_property
    def _originals(self) -> dict[str, str]:
        """For each copy's path, its object's URL."""
        return {}

    def _fetch(self, workspace: Workspace, files: SourceFiles) -> list[DataFile]:
        assert self._store is not None
        objects = open_objects(workspace, self._store, [each.name for each in files.files])
        folders = [workspace.once(("folder", each), workspace.scratch_file) for each in objects]

        def fetch(place: int) -> DataFile:
            # Readers tell some things by a file's extension.
            copy = Path(folders[place], "copy" + "".join(re.findall(r"\.\w{1,10}", files.files[place].name)[-2:]))
            workspace.once(("copy", objects[place]), partial(objects[place].download, copy))
            self._originals[str(copy)] = files.files[place].name
            return replace(files.files[place], local=str(copy))

        return map_concurrently(fetch, range(len(objects)))

    def _name_originals(self, message: str) -> str:
        for copy, url in self._originals.items():
            message = message.replace(copy, url)
        return message

    @contextmanager
    def _naming_originals(self) -> Iterator[None]:
        try:
            yield
        except SourceError as error:
            error.args = (self._name_originals(str(error)),)
            raise

    def open(self, workspace: Workspace, columns: Declared | None, *, profile: bool) -> LocalTable:
        with self._naming_originals():
            return super().open(workspace, columns, profile=profile)

    def diagnose(self, workspace: Workspace, error: duckdb.Error) -> None:
        with self._naming_originals():
            super().diagnose(workspace, error)
            if any(copy in str(error) for copy in self._originals):
                raise source_error(error)


class ParquetDataset(FolderDataset):
    """Parquet files, of which an object store sends only the byte ranges that are needed."""

    @cached_property
    def _all_files(self) -> ParquetSource:
        return self._parquet(SourceFiles(self._shown, self.listing.files))

    def _parquet(self, files: SourceFiles) -> ParquetSource:
        from relix_federation.files.parquet.source import ParquetSource

        files = replace(files, optional=frozenset(self.listing.partition_columns))
        declared = self._declaration.heading and (self._own_heading or ())
        return ParquetSource(files, declared, self._store)

    @property
    def _may_read_footers(self) -> bool:
        """Those of an inferred heading were read for it. With a declared one, no file is opened before pruning."""
        return self.is_at_hand and not (self._declaration.heading and self.listing.partition_columns)

    def version(self) -> Hashable:
        return super().version() if all(each.is_stable for each in self.listing.files) else None

    def _open_reader(self, workspace: Workspace, files: SourceFiles, columns: Declared | None) -> FileSource:
        return self._parquet(files)

    def open(self, workspace: Workspace, columns: Declared | None, *, profile: bool) -> LocalTable:
        """DuckDB copies a path column's list for each chunk of rows, so many files are read by several scans."""
        kept = self.kept
        if len(kept) <= _FILES_PER_SCAN or self.path_columns().isdisjoint(name.lower() for name, _ in columns or ()):
            return super().open(workspace, columns, profile=profile)
        parts = []
        for start in range(0, len(kept), _FILES_PER_SCAN):
            self._kept = list(kept[start : start + _FILES_PER_SCAN])
            parts.append(super().open(workspace, columns, profile=profile))
        self._kept, names = list(kept), parts[0].names
        types = tuple(
            common_type([part.types[i] for part in parts], f"{self._shown}: the column {name}")
            for i, name in enumerate(names)
        )
        queries = [
            select({f"c{i}": widen(column(f"c{i}"), own, types[i]) for i, own in enumerate(part.types)}, part.query)
            for part in parts
        ]
        return LocalTable(union_all(queries), names, types)

    def _partition_type(self, key: str) -> ValueType:
        written = self._written_types.get(key)
        return super()._partition_type(key) if written is None else declared_as(written)

    @cached_property
    def _written_types(self) -> Mapping[str, pa.DataType]:
        """The types that the partition columns had when they were written, where the folders' names still fit them."""
        return self._that_fit(self._all_files.partition_types()) if self.listing.partition_columns else {}

    def _that_fit(self, types: Mapping[str, pa.DataType]) -> Mapping[str, pa.DataType]:
        return {key: each for key, each in types.items() if is_of_type(self._partition_texts(key), declared_as(each))}

    def row_count(self) -> int | None:
        with suppress(SourceError):
            return self._all_files.row_count() if self._may_read_footers else None
        return None

    def describe(self) -> StoredTable:
        if not self._may_read_footers:
            return StoredTable((), ())
        return self._with_partitions(self._all_files.describe(), self._written_types)

    @staticmethod
    def describe_opened(scans: Sequence[ParquetDataset]) -> StoredTable | None:
        """The stored types in the files that a run's scans of one source have opened, if `describe` could give none."""
        from relix_federation.files.parquet.source import describe_footers

        if not scans or scans[0]._may_read_footers:
            return None
        readers = (cast("ParquetSource", reader) for scan in scans for reader in scan._readers)
        footers = [footer for reader in readers for footer in reader.opened_footers]
        written = next((each.partition_types() for each in reversed(footers) if each.partition_schema), {})
        return scans[0]._with_partitions(describe_footers(footers), scans[0]._that_fit(written))

    def _with_partitions(self, stored: StoredTable, types: Mapping[str, pa.DataType]) -> StoredTable:
        columns = {each.name.lower(): each for each in stored.columns or ()}
        for key, type_ in types.items():
            if can_hold(type_, self._partition_texts(key)):
                columns.setdefault(key, StoredColumn(key, declared_as(type_), stored_type=describe_arrow_type(type_)))
        return StoredTable((), tuple(columns.values()))
