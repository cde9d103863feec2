"""A Parquet file's footer: its schema and its number of rows."""

from __future__ import annotations

import base64
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from relix_federation.core.errors import SourceError
from relix_federation.core.process.stopping import current_stop
from relix_federation.files.paths import file_errors
from relix_federation.files.source_files import DataFile
from relix_federation.files.stores.objects import RemoteObject
from relix_federation.files.stores.store import ObjectStore, map_concurrently

# The key under which our partitioned files record the Arrow schema of the columns that only their folders name.
PARTITION_SCHEMA = b"relix:partition_schema"
_LENGTH_AND_MAGIC = 8
# DuckDB asks for this much of a file's end, and then finds it kept.
TAIL_BYTES = 32 << 10


class DamagedFile(SourceError):
    """A file that could be read is no Parquet file."""


@dataclass(frozen=True, slots=True)
class Footer:
    schema: pa.Schema
    rows: int
    int96_paths: tuple[str, ...]
    partition_schema: bytes | None
    row_bytes: float = field(compare=False)  # on average in the first row group, as they are encoded

    def partition_types(self) -> Mapping[str, pa.DataType]:
        with suppress(ValueError, OSError):
            schema = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(self.partition_schema or b"")))
            return {each.name.lower(): each.type for each in schema}
        return {}


def encode_partition_schema(schema: pa.Schema) -> bytes:
    return base64.b64encode(schema.serialize().to_pybytes())


class FooterReader:
    """Reads the footers of files that are mostly alike, so that they share one schema in memory."""

    def __init__(self, store: ObjectStore | None) -> None:
        self._store = store
        self._last: tuple[Any, Footer] | None = None
        self._likely_bytes = _LENGTH_AND_MAGIC

    def read(self, file: DataFile, opened: RemoteObject | None = None) -> Footer:
        """`opened` is its object, if a run is to read that."""
        found = file.read_once("footer", lambda: self._read(file, opened))
        if isinstance(found, str):
            raise DamagedFile(f"{file} is not a Parquet file, or is damaged: {found}")
        return found

    def read_all(self, files: Sequence[DataFile], *, skip_damaged: bool) -> list[tuple[DataFile, Footer]]:
        """With `skip_damaged`, one such file fails only if all do."""

        def read(file: DataFile) -> Footer | None:
            try:
                return self.read(file)
            except DamagedFile:
                if not skip_damaged:
                    raise
                return None

        if self._store:
            map_concurrently(read, [each for each in files if not each.knows("footer")])
        found = [(file, footer) for file in files if (footer := read(file))]
        return found or [(file, self.read(file)) for file in files]

    def _read(self, file: DataFile, opened: RemoteObject | None) -> Footer | str:
        import pyarrow.parquet

        current_stop().check()
        with file_errors(file.name), self._open(file, opened) as stream:
            try:
                return self._describe(pyarrow.parquet.read_metadata(stream))
            except (pa.ArrowException, OSError) as error:
                return str(error)

    def _open(self, file: DataFile, opened: RemoteObject | None) -> Any:
        if file.local is not None:
            return pa.OSFile(file.local)
        assert self._store is not None
        remote = opened or RemoteObject(self._store, file.name)
        end = remote.read_tail(TAIL_BYTES if opened else self._likely_bytes)[-_LENGTH_AND_MAGIC:]
        size = _LENGTH_AND_MAGIC + (int.from_bytes(end[:4], "little") if end.endswith(b"PAR1") else 0)
        self._likely_bytes = size + size // 8
        return pa.BufferReader(b"PAR1" + remote.read_tail(size))

    def _describe(self, metadata: Any) -> Footer:
        leaves, pairs = metadata.schema, metadata.metadata or {}
        hint, written = pairs.get(PARTITION_SCHEMA), (leaves, pairs.get(b"ARROW:schema"))
        first = metadata.row_group(0) if metadata.num_row_groups else None
        row_bytes = first.total_byte_size / max(1, first.num_rows) if first else 0
        if (last := self._last) and last[0] == written:
            return Footer(last[1].schema, metadata.num_rows, last[1].int96_paths, hint, row_bytes)
        int96 = tuple(each.path for each in map(leaves.column, range(len(leaves))) if each.physical_type == "INT96")
        footer = Footer(leaves.to_arrow_schema(), metadata.num_rows, int96, hint, row_bytes)
        self._last = written, footer
        return footer
