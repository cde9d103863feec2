"""Parquet files that Spark reads: a source's path as a Spark glob, and the order of their rows."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from relix_dialects.portable import identifier
from relix_dialects.stored import StoredColumn
from relix_dialects.types import COUNT, Plain
from relix_federation.core.errors import SourceError
from relix_federation.files.datasets.listing import list_files
from relix_federation.files.paths import URL

ORDER = (
    StoredColumn("relix_file", Plain.STRING, nullable=False),
    StoredColumn("relix_row", COUNT, nullable=False),
)

# Spark gives a file's name as a URL, which sorts otherwise than the name does.
_WITH_ORDER = (
    "SELECT *, URL_DECODE(REPLACE(_metadata.file_path, '+', '%2B')) AS relix_file, _metadata.row_index AS relix_row "
    "FROM parquet.{}"
)
_RESERVED_COLUMNS = {"_metadata", *(each.name for each in ORDER)}
_SKIPPED = re.compile(r"^[_.]|:|\._COPYING_$")


@dataclass(frozen=True)
class Files:
    """A file, a glob or a folder, at a path or a URL."""

    base_dir: Path
    written: str
    order_keys = ORDER

    @property
    def local(self) -> Path | None:
        return None if URL.match(self.written) else self.base_dir / self.written

    @property
    def path(self) -> tuple[str, str]:
        """The files' table path. Spark takes every path for a glob, and has braces and [^…] in those too."""
        if self.local is None:
            return "parquet", self.written
        there, rest = _folder_and_pattern(self.local)
        pattern = Path(escape_glob(there.as_posix()), re.sub(r"[{}^\\]", r"\\\g<0>", rest))
        return "parquet", f"file:{pattern.as_posix()}"

    @property
    def is_folder(self) -> bool:
        return self.written.endswith("/") or (self.local is not None and self.local.is_dir())

    @property
    def in_order(self) -> str | None:
        """A query of its rows with the columns of `ORDER`. A folder is a table, and has no order."""
        return None if self.is_folder else _WITH_ORDER.format(identifier(self.path[1]).sql("spark"))

    def _local_files(self) -> list[Path]:
        with suppress(SourceError):
            if self.local is not None:
                return (
                    [self.local]
                    if self.local.is_dir()
                    else [each.path for each in list_files(self.local, "parquet").files]
                )
        return []

    def version(self) -> Hashable:
        """A value that changes when the files do, as far as this machine can see."""
        with suppress(OSError):
            return tuple((each, each.stat().st_mtime_ns, each.stat().st_size) for each in self._local_files())
        return None

    def is_readable_by_spark(self) -> bool:
        """False for files that are seen here and that Spark would skip, refuse, or read as other types."""
        from relix_federation.files.parquet.footers import schema_of

        files = {each for each in self._local_files() if each.is_file()}
        with suppress(SourceError):
            if self.local is not None and files:
                schema, *others = {schema_of(each).remove_metadata() for each in files}
                is_plain = _is_plain(pa.struct(schema)) and _RESERVED_COLUMNS.isdisjoint(map(str.lower, schema.names))
                return _matched_by_spark(self.local) == files and not others and is_plain
        return True

    def duration_column(self) -> str | None:
        """A duration column of a locally visible folder, if any. Spark would read it as plain numbers."""
        from relix_federation.files.parquet.footers import schema_of

        parts = self.local.rglob("[!_.]*.parquet") if self.local is not None and self.local.is_dir() else ()
        part = next(filter(Path.is_file, parts), None)
        return next((each.name for each in schema_of(part) if _holds_duration(each.type)), None) if part else None


def _folder_and_pattern(path: Path) -> tuple[Path, str]:
    """Splits a path into the part that exists and a pattern, which is "." if all of it exists."""
    there = next(each for each in (path, *path.parents) if each.exists())
    rest = path.relative_to(there).as_posix()
    if "**" in rest:
        raise SourceError("Spark has no ** in a glob; write a * for each level")
    return there, rest


def _matched_by_spark(path: Path) -> set[Path]:
    """The paths that Spark's glob matches. They include folders, hidden ones too, whose contents it reads."""
    there, rest = _folder_and_pattern(path)
    found = [there] if rest == "." else there.glob(rest)
    return {each for each in found if each.is_dir() or not _SKIPPED.search(each.name)}


def escape_glob(path: str) -> str:
    """A glob that matches only this path."""
    return re.sub(r"[][*?{}\\]", r"\\\g<0>", path)


def _is_plain(root: pa.DataType) -> bool:
    is_unread = (pa.types.is_duration, pa.types.is_time, pa.types.is_float16, pa.types.is_null)
    for type_ in _types_in(root):
        is_nanoseconds = pa.types.is_timestamp(type_) and type_.unit == "ns"
        if is_nanoseconds or isinstance(type_, pa.BaseExtensionType) or any(test(type_) for test in is_unread):
            return False
    return True


def _holds_duration(root: pa.DataType) -> bool:
    return any(map(pa.types.is_duration, _types_in(root)))


def _types_in(root: pa.DataType) -> Iterator[pa.DataType]:
    pending = [root]
    while pending:
        yield (type_ := pending.pop())
        pending += [type_.field(index).type for index in range(type_.num_fields)]
