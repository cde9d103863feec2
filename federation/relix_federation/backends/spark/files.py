"""Parquet files that Spark reads: a source's path as a Spark glob, and the order of their rows."""

from __future__ import annotations

import os
import re
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pyarrow as pa

from relix_dialects.portable import Expr, identifier
from relix_dialects.spark.dialect import SPARK
from relix_dialects.stored import StoredColumn
from relix_dialects.types import COUNT, Plain, ValueType
from relix_federation.core.arrow.stored_types import declared_as
from relix_federation.core.errors import SourceError
from relix_federation.files.datasets.listing import Listing, list_files, list_names
from relix_federation.files.datasets.table_folders import FilesOfTable
from relix_federation.files.parquet.footers import Footer, FooterReader
from relix_federation.files.paths import URL

ORDER = (
    StoredColumn("relix_file", Plain.STRING, nullable=False),
    StoredColumn("relix_row", COUNT, nullable=False),
)

# Spark gives a file's name as a URL, which sorts otherwise than the name does.
_ORDER_KEYS = "URL_DECODE(REPLACE(_metadata.file_path, '+', '%2B')) AS relix_file, _metadata.row_index AS relix_row"
_WITH_ORDER = f"SELECT *, {_ORDER_KEYS} FROM parquet.{{}}"
_EVERY_FILE = "SELECT {} FROM parquet.{} WITH (recursiveFileLookup = true, mergeSchema = true)"
_RESERVED_COLUMNS = {"_metadata", *(each.name for each in ORDER)}
_SKIPPED = re.compile(r"^[_.]|:|\._COPYING_$")


@dataclass(frozen=True)
class Files:
    """A file, a glob or a folder, at a path or a URL."""

    base_dir: Path
    written: str
    filename: str | None = None  # the column for each row's file
    declared: tuple[tuple[str, ValueType], ...] = ()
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
    def url(self) -> str:
        """The path as a URL with an authority. A folder's ends in a slash."""
        written = self.written if self.local is None else f"file://{os.path.abspath(self.local)}"
        return re.sub("^file:/(?!/)", "file:///", written).rstrip("/") + "/" * self.is_folder

    def queries(self, columns: Sequence[Expr]) -> tuple[str, str]:
        """Queries of these columns of every file, whatever folder it is in: without and with those of `ORDER`."""
        listed, path = ", ".join(map(SPARK.print, columns)), identifier(self.path[1]).sql("spark")
        return _EVERY_FILE.format(listed, path), _EVERY_FILE.format(f"{listed}, {_ORDER_KEYS}", path)

    def partition_types(self) -> dict[str, ValueType]:
        """The types that are declared, or that files which are seen here were written with; by name in lower case."""
        written = (each.partition_types() for each in reversed(self._footers()) if each.partition_schema)
        known = {name: declared_as(type_) for name, type_ in next(written, {}).items()}
        return known | {name.lower(): type_ for name, type_ in self.declared}

    @property
    def is_folder(self) -> bool:
        return self.written.endswith("/") or (self.local is not None and self.local.is_dir())

    @property
    def in_order(self) -> str | None:
        """A query of its rows with the columns of `ORDER`. A folder is a table, and has no order."""
        return None if self.is_folder else _WITH_ORDER.format(identifier(self.path[1]).sql("spark"))

    @cached_property
    def _listing(self) -> Listing:
        """The files, as far as this machine sees them."""
        with suppress(SourceError):
            if self.local is not None:
                return list_files(self.local, "parquet")
        return Listing([])

    def _footers(self) -> list[Footer]:
        with suppress(SourceError):
            return [footer for _, footer in FooterReader(None).read_all(self._listing.files, skip_damaged=False)]
        return []

    def version(self) -> Hashable:
        """A value that changes when the files do, as far as this machine can see."""
        return tuple((each.name, each.version) for each in self._listing.files)

    def _is_in_table(self) -> bool:
        try:
            if self.local and not self._listing.files:
                list_files(self.local, "parquet")
        except SourceError as error:
            return isinstance(error, FilesOfTable)
        return False

    def is_readable_by_spark(self) -> bool:
        """False for files that are seen here and that Spark would skip, refuse, or read otherwise."""
        if self.local is None:
            return True
        if self._is_in_table():
            return False
        names = list_names(self.local) if self.local.is_dir() else []
        if not (footers := self._footers()):
            return True
        schemas = {id(each.schema): each.schema for each in footers}.values()
        fields = {(each.name, each.type) for schema in schemas for each in schema}
        folded = {name.lower() for name, _ in fields}
        keys = self._listing.partition_columns.keys()
        if len(folded) < len(fields) or not _RESERVED_COLUMNS.isdisjoint(folded):
            return False
        if any(each.partition.keys() != keys for each in self._listing.files):
            return False
        if not all(_is_plain(type_) for type_ in (*(t for _, t in fields), *footers[-1].partition_types().values())):
            return False
        files = {each.path for each in self._listing.files}
        if self.local.is_dir():
            return files == {self.local / name for name in names if not _is_skipped(name)}
        with suppress(SourceError):
            return _matched_by_spark(self.local) == files
        return False


def _is_skipped(name: str) -> bool:
    *folders, file = name.split("/")
    return not file or bool(_SKIPPED.search(file)) or any(re.match(r"\.|_[^=]*$", each) for each in folders)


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


def _types_in(root: pa.DataType) -> Iterator[pa.DataType]:
    pending = [root]
    while pending:
        yield (type_ := pending.pop())
        pending += [type_.field(index).type for index in range(type_.num_fields)]
