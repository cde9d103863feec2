"""Iceberg tables. pyiceberg plans the scan, and reads each file with its deletes and the table's present schema."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from relix_federation.core.errors import SourceError
from relix_federation.core.local_tables import Declared, FileSource, Workspace
from relix_federation.files.datasets.dataset import Comparison
from relix_federation.files.datasets.listing import walk_folder
from relix_federation.files.parquet.source import ParquetSource
from relix_federation.files.source_files import DataFile, SourceFiles
from relix_federation.files.stores.locations import Location, Remote
from relix_federation.files.tables.table_dataset import (
    Snapshot,
    TableDataset,
    call_library,
    can_prune_by,
    partition_text,
    require_library,
    spool,
)

_METADATA = ".metadata.json"
_HINT = "version-hint.text"
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_OPERATORS = {"=": "EqualTo", "<": "LessThan", "≤": "LessThanOrEqual", ">": "GreaterThan", "≥": "GreaterThanOrEqual"}


@dataclass(frozen=True, eq=False, kw_only=True)
class _IcebergSnapshot(Snapshot):
    scan: Any  # of all the rows
    tasks: dict[str, Any]  # by the path of their file


class IcebergDataset(TableDataset):
    @property
    def _adds_partitions(self) -> bool:
        return False

    @property
    def has_statistics(self) -> bool:
        return True

    def _list(self) -> Snapshot:
        require_library("pyiceberg", "an Iceberg table")
        return call_library(self._declaration.location, self._plan_scan)

    def _load(self) -> Any:
        """The table, on our own file systems: the library would take code to load from its properties."""
        from pyarrow.fs import LocalFileSystem
        from pyiceberg.catalog.noop import NoopCatalog
        from pyiceberg.io.pyarrow import PyArrowFileIO
        from pyiceberg.serializers import FromInputFile
        from pyiceberg.table import StaticTable

        def file_system(scheme: str, host: str | None) -> Any:
            root = self._declaration.locate("/" if scheme == "file" else f"{scheme}://{host}")
            return root.store.file_system if isinstance(root, Remote) else LocalFileSystem()

        io = PyArrowFileIO()
        io.fs_by_scheme = file_system
        file = str(_find_metadata(self._declaration.location, io))
        return StaticTable(("table",), FromInputFile.table_metadata(io.new_input(file)), file, io, NoopCatalog("none"))

    def _plan_scan(self) -> Snapshot:
        from pyiceberg.io.pyarrow import schema_to_pyarrow

        table, wanted = self._load(), self._declaration.options.get("snapshot")
        if wanted is not None and table.snapshot_by_id(wanted) is None:
            raise SourceError(f"{self._shown} has no snapshot {wanted}")
        scan = table.scan(snapshot_id=wanted)
        fields = scan.projection()
        schema = schema_to_pyarrow(fields, include_field_ids=False)
        tasks = {task.file.file_path: task for task in scan.plan_files()}
        # For each partition spec, the columns that it takes as they are, by their place in it.
        identities = {
            number: {
                place: field
                for place, part in enumerate(spec.fields)
                for field in map(schema.field, (f.name for f in fields.fields if f.field_id == part.source_id))
                if str(part.transform) == "identity" and can_prune_by(field.type)
            }
            for number, spec in table.specs().items()
        }
        files = []
        # The library gives the newest first.
        for path, task in reversed(tasks.items()):
            columns = identities[task.file.spec_id].items()
            values = {f.name.lower(): _identity_text(task.file.partition[place], f.type) for place, f in columns}
            files.append(DataFile(path, None, False, values))
        names = {field.name.lower(): field.name for each in identities.values() for field in each.values()}
        rows = sum(task.file.record_count for task in tasks.values())
        return _IcebergSnapshot(files, names, table=table, schema=schema, rows=rows, scan=scan, tasks=tasks)

    def prune_by_statistics(self, comparisons: Sequence[Comparison]) -> None:
        """The library also knows of partitions by a transform, such as a timestamp's day."""
        from pyiceberg import expressions

        snapshot = self.listing
        assert isinstance(snapshot, _IcebergSnapshot)
        fields, scan = {each.name.lower(): each for each in snapshot.schema}, snapshot.scan
        for name, operator, constant in comparisons:
            field = fields.get(name.lower())
            if field and "." not in name and (value := _to_literal(constant, field.type)) is not None:
                scan = scan.filter(getattr(expressions, _OPERATORS[operator])(field.name, value))
        if scan is not snapshot.scan:
            with suppress(SourceError):  # a filter that it cannot bind prunes nothing
                tasks = call_library(self._declaration.location, lambda: list(scan.plan_files()))
                paths = {task.file.file_path for task in tasks}
                self.keep({number for number, file in enumerate(snapshot.files) if file.name in paths}, ())

    def _open_reader(self, workspace: Workspace, files: SourceFiles, columns: Declared | None) -> FileSource:
        from pyiceberg.expressions import AlwaysTrue
        from pyiceberg.io.pyarrow import ArrowScan

        snapshot, names = self.listing, self._stored_names(columns)
        assert isinstance(snapshot, _IcebergSnapshot)
        schema, fields = self._projected_schema(names), snapshot.scan.projection()
        wanted = type(fields)(*(each for each in fields.fields if each.name in names))
        scan = ArrowScan(snapshot.table.metadata, snapshot.table.io, wanted, AlwaysTrue())

        def read(file: DataFile, copy: Path) -> DataFile:
            return spool(copy, schema, scan.to_record_batches([snapshot.tasks[file.name]]), file.name)

        def read_once(file: DataFile) -> DataFile:
            work = partial(call_library, self._declaration.location, partial(read, file, workspace.scratch_file()))
            return workspace.once((file, *names), work)

        return ParquetSource(replace(files, files=list(map(read_once, files.files)), pruned=()), None)


def _find_metadata(location: Location, io: Any) -> Location:
    """A table's folder stands for the file that its version hint names, or else for that of the highest version."""
    if location.name.endswith(_METADATA):
        return location
    folder = location / "metadata"
    if isinstance(folder, Remote):
        names = [each.key.rpartition("/")[2] for each in folder.store.list(folder.key, recursive=False)]
    else:
        names = list(walk_folder(str(folder))) if folder.is_dir() else []
    versions = {name: int(found[1]) for name in names if (found := re.match(r"v?([0-9]+).*\.metadata\.json$", name))}
    if not versions:
        raise SourceError(f"there is no Iceberg table at {location}: it has no metadata/*{_METADATA}")
    wanted = max(versions.values())
    if _HINT in names:
        with io.new_input(str(folder / _HINT)).open() as stream:
            hint: str = stream.read().decode().strip()
        if not hint.isdecimal():
            return folder / (hint.removesuffix(_METADATA) + _METADATA)
        # The hint is written after the commit, so it may lag.
        wanted = int(hint)
        while f"v{wanted + 1}{_METADATA}" in versions:
            wanted += 1
    found_names = [name for name, version in versions.items() if version == wanted]
    if len(found_names) != 1:
        raise SourceError(
            f"{folder} has {len(found_names)} files of version {wanted}, so only its catalog knows which is the "
            f"table; name that {_METADATA} file"
        )
    return folder / found_names[0]


def _identity_text(value: Any, type_: pa.DataType) -> str | None:
    """A manifest counts days and microseconds."""
    if type(value) is int and pa.types.is_date(type_):
        return str(_EPOCH.date() + timedelta(days=value))
    if type(value) is int and pa.types.is_timestamp(type_):
        return str(pa.array([value], type_).cast(pa.string())[0])
    return partition_text(value)


def _to_literal(constant: object, type_: pa.DataType) -> object:
    """A constant as the library takes it, if it then compares as it does here."""
    types = pa.types
    match constant:
        case Decimal() if types.is_integer(type_) and constant == int(constant):
            return int(constant) if abs(constant) < 2 ** (type_.bit_width - 1) else None
        case str() if types.is_string(type_) or types.is_large_string(type_):
            return constant
        case datetime() if type(constant) is datetime and types.is_timestamp(type_) and type_.unit == "us":
            moment = constant.astimezone(UTC) if constant.tzinfo else constant
            return moment.replace(tzinfo=UTC if type_.tz else None).isoformat()
        case date() if type(constant) is date and types.is_date(type_):
            return constant.isoformat()
    return None
