"""Writes a folder of Parquet files, perhaps partitioned. Nothing in it changes until every new file is finished."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate, chain
from pathlib import Path
from typing import Literal, get_args

import pyarrow as pa

from relix_dialects.types import Plain, kind_of
from relix_federation.core.arrow.stored_types import declared_as
from relix_federation.core.errors import SourceError
from relix_federation.core.process.stopping import current_stop
from relix_federation.files.datasets.listing import is_data_file, list_names
from relix_federation.files.datasets.partitions import NULL_WORD, format_folder, is_of_type, parse_folder
from relix_federation.files.datasets.table_folders import check_outside_tables, find_table_format
from relix_federation.files.lake_writing.partitioning import (
    Partition,
    Partitioner,
    check_partition_type,
    partition_texts,
)
from relix_federation.files.lake_writing.publishing import draft_folder, publish
from relix_federation.files.parquet.footers import (
    PARTITION_SCHEMA,
    DamagedFile,
    Footer,
    FooterReader,
    encode_partition_schema,
)
from relix_federation.files.source_files import DataFile
from relix_federation.files.stores.locations import Location, Remote
from relix_federation.files.writing.formats import write_row_groups

FolderMode = Literal["replace", "append", "replace_partitions"]
FOLDER_MODES: tuple[FolderMode, ...] = get_args(FolderMode)

# A folder without rows has this file, so that it still has its columns.
_EMPTY = "no-rows.parquet"
# How writers name one part of a table.
_PART = re.compile(r"(?:part|data|chunk)[-_.]?[0-9]|[0-9a-f]{6}|[0-9]+\.")
# What writers of Parquet leave in a folder. Nothing else is ever deleted.
_WRITERS_OWN = re.compile(
    r"(?:[^/=]+=[^/]*/)*(?:[^/]*\.(?:parquet|parq|pq|crc)|[0-9]+_[0-9]+(?:_copy_[0-9]+)?|_SUCCESS|_metadata"
    r"|_common_metadata|_(?:started|committed)_[^/]*|[^/]*_\$folder\$|\.DS_Store|(?:\.relix-\w+\.tmp|_temporary)(?:/.*)?)"
)


@dataclass(frozen=True)
class FolderWrite:
    folder: Location
    partition_by: Sequence[str]
    mode: FolderMode

    def write(self, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> None:
        keys = pa.schema([schema.field(name) for name in self.partition_by])
        for each in keys:
            check_partition_type(each)
        if len(keys) == len(schema):
            raise SourceError("partition_by names every column, which leaves none for the files")
        check_outside_tables(self.folder)
        with draft_folder(self.folder, whole=self.mode == "replace") as draft:
            self._check_target(list_names(self.folder), schema)
            written = self._write_files(draft, schema, keys, batches)
            # The query may have taken long, and others may have written since.
            names = list_names(self.folder)
            self._check_target(names, schema)
            folders = {} if self.mode == "replace" else self._partition_folders(names, keys)
            # A name that sorts after those of earlier writes keeps appended rows in order.
            file = f"part-{time.time_ns() // 1000}-{os.urandom(4).hex()}.parquet"
            new = {
                "/".join(filter(None, (folders.get(partition, [self._format_folders(partition)])[0], file))): path
                for partition, path in written.items()
            }
            if not new and (self.mode == "replace" or not any(is_data_file(name, "parquet") for name in names)):
                new[_EMPTY] = draft / _EMPTY
                others = [each for each in schema if each.name not in keys.names]
                write_row_groups(new[_EMPTY], pa.schema([*others, *keys]), [])
            for partition in written if self.mode == "replace_partitions" else ():
                _check_spelled_alike(folders.get(partition, ()), keys)
            replaced = {each for partition in written for each in folders.get(partition, ())}
            old = [name for name in names if self._is_replaced(name, replaced, bool(written)) and name not in new]
            old.sort(key=lambda name: not is_data_file(name, "parquet"))
            _check_deletable(old)
            if not isinstance(self.folder, Remote) and _ignores_case(draft):
                _check_distinct([*new, *(() if self.mode == "replace" else names)])
            current_stop().check()
            publish(self.folder, draft, new, old, whole=self.mode == "replace")

    def _is_replaced(self, name: str, replaced: set[str], has_rows: bool) -> bool:
        if self.mode == "replace" or (name == _EMPTY and has_rows):
            return True
        folder = "/".join(name.split("/")[: len(self.partition_by)])
        return self.mode == "replace_partitions" and folder in replaced and is_data_file(name, "parquet")

    def _format_folders(self, partition: Partition) -> str:
        return "/".join(map(format_folder, self.partition_by, partition))

    def _write_files(
        self, draft: Path, schema: pa.Schema, keys: pa.Schema, batches: Iterable[pa.RecordBatch]
    ) -> dict[Partition, Path]:
        if not keys:
            if (first := next(batches := iter(batches), None)) is None:
                return {}
            write_row_groups(draft / "0", schema, chain([first], batches))
            return {(): draft / "0"}
        partitioner = Partitioner(schema, keys.names, draft / "spill")
        files = {partition: draft / str(number) for number, partition in enumerate(partitioner.consume(batches))}
        stored = partitioner.schema.with_metadata({PARTITION_SCHEMA: encode_partition_schema(keys)})
        for partition, file in files.items():
            current_stop().check()
            write_row_groups(file, stored, partitioner.rows_of(partition))
        return files

    def _check_target(self, names: Sequence[str], schema: pa.Schema) -> None:
        if kind := find_table_format(names):
            hint = "; use write_delta" * (kind == "Delta")
            raise SourceError(f"it holds a table of {kind}'s, whose metadata would not know of the change{hint}")
        if self.mode == "replace":
            _check_deletable(names)
            self._check_one_table(names, schema)
            return
        files = [name for name in names if is_data_file(name, "parquet") and name != _EMPTY]
        wanted = list(map(str.lower, self.partition_by))
        for name in {name.rpartition("/")[0]: name for name in files}.values():
            found = [(parse_folder(each) or (each, None))[0] for each in name.split("/")[:-1]]
            if list(map(str.lower, found)) != wanted:
                how = f"partitioned by {', '.join(found)}" if found else "in no partition"
                raise SourceError(f'{name} is {how}; give that partition_by, or mode="replace" to start anew')
        if files:
            self._check_types(files[-1], schema)

    def _check_one_table(self, names: Sequence[str], schema: pa.Schema) -> None:
        """Refuses a folder that is likely to have a file for each of several tables, such as orders.parquet."""
        new = {name.lower() for name in schema.names}
        for name in names:
            if "/" not in name and is_data_file(name, "parquet") and name != _EMPTY and not _PART.match(name):
                with suppress(DamagedFile):
                    old = {each.lower() for each in self._read_footer(name).schema.names}
                    if not (old <= new or new <= old):
                        raise SourceError(
                            f"it holds {name}, which has other columns and may be another table; "
                            "write to a folder of its own, or delete that file"
                        )

    def _read_footer(self, name: str) -> Footer:
        location = self.folder / name
        store = location.store if isinstance(location, Remote) else None
        return FooterReader(store).read(DataFile(str(location), None, False, local=None if store else str(location)))

    def _check_types(self, name: str, schema: pa.Schema) -> None:
        """Columns may come and go, but one that changed its kind could no longer be read as one."""
        footer = self._read_footer(name)
        stored = {**footer.partition_types(), **{each.name.lower(): each.type for each in footer.schema}}
        for each in schema:
            old, new = (declared_as(t) for t in (stored.get(each.name.lower(), each.type), each.type))
            if kind_of(old) != kind_of(new) and Plain.ANY not in (old, new):
                raise SourceError(
                    f"the column '{each.name}' holds {kind_of(new).upper()} values, but {kind_of(old).upper()} values "
                    f"in {name}; cast it"
                )

    def _partition_folders(self, names: Sequence[str], keys: pa.Schema) -> dict[Partition, list[str]]:
        """The folders that each partition has. Another writer may spell a value otherwise, as in month=01."""
        found: dict[Partition, list[str]] = {}
        files = (name for name in names if is_data_file(name, "parquet") and name != _EMPTY)
        for folder in dict.fromkeys(name.rpartition("/")[0] for name in files):
            parts = zip(folder.split("/"), keys, strict=False)
            found.setdefault(tuple(_canonical_text(part, key) for part, key in parts), []).append(folder)
        return found


def _canonical_text(folder: str, key: pa.Field) -> str | None:
    _, text = parse_folder(folder) or ("", None)
    if text is None or declared_as(key.type) in (Plain.STRING, Plain.ANY):
        return text
    is_timestamp = pa.types.is_timestamp(key.type)
    for type_ in [pa.timestamp(key.type.unit, zone) for zone in (None, "UTC")] if is_timestamp else [key.type]:
        with suppress(pa.ArrowInvalid):
            return None if text == NULL_WORD else partition_texts(pa.array([text]).cast(type_))[0]
    if pa.types.is_integer(key.type) and re.fullmatch(r"-?[0-9]+\.0+", text):
        return str(int(text.partition(".")[0]))
    if declared_as(key.type) in (Plain.NUMBER, Plain.TIMESTAMP) and is_of_type([text], declared_as(key.type)):
        return text  # it is too wide or too fine to be any of the new rows' values
    raise SourceError(f"the folder {folder} is not of the type of the column '{key.name}', {key.type}; cast the column")


def _check_spelled_alike(folders: Sequence[str], keys: pa.Schema) -> None:
    """Readers tell `code=007` from `code=7`, so the number 7 does not replace both."""
    for place, key in enumerate(keys):
        names = {parse_folder(name): name for name in (each.split("/")[place] for each in folders)}
        if (
            declared_as(key.type) is Plain.NUMBER
            and len({text for _, text in filter(None, names)} - {None, NULL_WORD}) > 1
        ):
            raise SourceError(
                f"the folders {' and '.join(sorted(names.values()))} spell one number; "
                f"cast '{key.name}' to STRING to say which is replaced"
            )


def _ignores_case(draft: Path) -> bool:
    """Whether the file system does, as those of Windows and macOS usually do."""
    return draft.with_name(draft.name.upper()).exists()


def _check_distinct(names: Sequence[str]) -> None:
    """Two partitions in one folder would lose the rows of one, or give them the other's value."""
    seen: dict[str, str] = {}
    for name in names:
        for folder in accumulate(name.split("/")[:-1], "{}/{}".format):
            if (other := seen.setdefault(folder.lower(), folder)) != folder:
                raise SourceError(
                    f"{other} and {folder} would be one folder, as this file system ignores case; "
                    "partition by a column whose values differ in more than that"
                )


def _check_deletable(names: Sequence[str]) -> None:
    if other := next((name for name in names if not _WRITERS_OWN.fullmatch(name)), None):
        raise SourceError(f"it holds {other}, which is no Parquet file of a partition, so it is not replaced")
