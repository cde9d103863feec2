"""Listing: the data files that a path names, be it a file, a folder or a glob, and their partitions."""

from __future__ import annotations

import fnmatch
import glob
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from relix_dialects.checkpoints import checked, checkpoint
from relix_federation.core.errors import SourceError
from relix_federation.core.process.stopping import run_abandonable
from relix_federation.files.compression import without_compression_suffix
from relix_federation.files.datasets.partitions import parse_folder
from relix_federation.files.datasets.table_folders import TableFolder, find_table, find_table_format
from relix_federation.files.paths import file_errors
from relix_federation.files.source_files import DataFile
from relix_federation.files.stores.locations import Location, Remote
from relix_federation.files.stores.store import StoredObject

_SUFFIXES = {
    "csv": {"csv", "tsv", "tab", "txt"},
    "json": {"json", "jsonl", "ndjson", "txt"},
    "parquet": {"parquet", "parq", "pq"},
    "excel": {"xlsx", "xlsm", "xlsb", "xls", "ods"},
}
# A folder's files of these kinds are passed over, unless they are of the format. Any other is read, or fails.
_KNOWN_SUFFIXES = {"md", "html", "pdf", "png", "jpg", "yaml", "yml", "ini", "db", "tmp"}.union(*_SUFFIXES.values())
_MARKER = re.compile(r"^[.]|^~\$|\.crc$|_\$folder\$$|^_(?:[A-Z_]+|(?:common_)?metadata|(?:started|committed)_\w+)$")


@dataclass(frozen=True, eq=False)
class Listing:
    files: Sequence[DataFile]
    partition_columns: Mapping[str, str] = field(default_factory=dict)  # each name, by itself in lower case

    def with_facts_of(self, earlier: Listing) -> Listing:
        """The listing, with what was learnt of the files that have not changed since."""
        known = {each.name: each for each in earlier.files}

        def latest(file: DataFile) -> DataFile:
            old = known.get(file.name)
            if not old or old.version != file.version:
                return file
            # An object's footer costs requests. Those of the objects that are read are fetched anew in any case.
            return old if old.is_stable or not old.local else replace(file, facts_by_digest=old.facts_by_digest)

        return replace(self, files=list(map(latest, self.files)))


def list_files(location: Location, format: str) -> Listing:
    """The files in name order. A path that exists is never a glob."""
    if isinstance(location, Remote):
        return _list_remote(location, format)
    with file_errors(location):
        return _list_local(location, format)


def _list_local(path: Path, format: str) -> Listing:
    if path.is_dir():
        root, pattern, names = path, "", list(walk_folder(str(path)))
    elif path.exists():
        return Listing([DataFile.of_path(str(path), {})])
    elif not glob.has_magic(str(path)):
        raise SourceError(f"the file {path} does not exist")
    else:
        # The folders that exist are no part of the pattern, whatever their names hold.
        root = next(folder for folder in path.absolute().parents if folder.is_dir())
        pattern = path.absolute().relative_to(root).as_posix()
        # It may search many folders between two matches, so it runs where a stop can leave it.
        found = run_abandonable(lambda: glob.glob(pattern, root_dir=root, recursive=True))
        matched = [name.replace(os.sep, "/") for name in found]
        names = [name for name in checked(matched) if os.path.isfile(f"{root}/{name}")]
        if not names:
            folders = [name for name in matched if not any(map(_is_hidden_folder, name.split("/")))]
            names = [f"{name}/{inner}" for name in folders for inner in walk_folder(f"{root}/{name}")]
            names = [name for name in names if _is_data(name, format, None)]
    _check_plain(root, names, names, format, pattern)
    chosen, columns = _choose(str(path), sorted(set(names)), format, pattern)
    return Listing([DataFile.of_path(os.path.join(root, name), values) for name, values in chosen], columns)


def walk_folder(root: str) -> Iterator[str]:
    """The paths of a folder's files within it. Links are followed, and hidden folders are only looked into."""
    pending: list[tuple[str, tuple[str, ...]]] = [("", (os.path.realpath(root),))]
    while pending:
        checkpoint()
        folder, around = pending.pop()
        with os.scandir(os.path.join(root, folder)) as entries:
            for entry in checked(entries):
                if not entry.is_dir():
                    yield folder + entry.name
                elif _is_hidden_folder(entry.name):
                    yield f"{folder}{entry.name}/"
                else:
                    real = os.path.realpath(entry) if entry.is_symlink() else os.path.join(around[-1], entry.name)
                    if real in around:
                        raise SourceError(f"{entry.path} is a link to a folder that holds it")
                    pending.append((f"{folder}{entry.name}/", (*around, real)))


def list_names(folder: Location) -> list[str]:
    """The paths within a folder of all its files."""
    if isinstance(folder, Remote):
        if folder.store.find(folder.key):
            raise SourceError("it is a file, not a folder")
        return [each.key[len(folder.key.rstrip("/")) :].lstrip("/") for each in folder.store.list(folder.key)]
    if folder.exists() and not folder.is_dir():
        raise SourceError("it is a file, not a folder")
    return sorted(walk_folder(str(folder))) if folder.exists() else []


def _list_remote(location: Remote, format: str) -> Listing:
    store, key = location.store, location.key

    def describe(found: StoredObject, values: Mapping[str, str | None]) -> DataFile:
        return DataFile(store.url_of(found.key), found.version, found.is_stable, values)

    if found := store.find(key):
        return Listing([describe(found, {})])
    root, pattern, objects = key.rstrip("/"), "", store.list(key)
    if not objects and glob.has_magic(key):
        root = re.split(r"[*?[]", key)[0].rpartition("/")[0]
        pattern = key[len(root) :].strip("/")
        objects = store.list(root)
    elif not objects:
        raise SourceError(f"there is no file or folder at {location}")
    by_name = {each.key[len(root) :].lstrip("/"): each for each in objects}
    names = list(by_name)
    if pattern:
        inside = (name for name in by_name if _matches(name, f"{pattern}/**") and _is_data(name, format, None))
        names = [name for name in by_name if _matches(name, pattern)] or list(inside)
    _check_plain(Remote(store, root), list(by_name), names, format, pattern)
    chosen, columns = _choose(str(location), names, format, pattern)
    return Listing([describe(by_name[name], values) for name, values in chosen], columns)


def _matches(name: str, pattern: str) -> bool:
    """Whether a path matches a glob, in which `**` stands for any number of folders."""
    segments, reached = name.split("/"), {0}
    for part in pattern.split("/"):
        if part == "**":
            reached = set(range(min(reached, default=len(segments) + 1), len(segments) + 1))
        else:
            reached = {at + 1 for at in reached if at < len(segments) and fnmatch.fnmatchcase(segments[at], part)}
    return len(segments) in reached


def _is_hidden_folder(name: str) -> bool:
    return name.startswith(".") or (name.startswith("_") and "=" not in name)


def _is_data(name: str, format: str, pattern: Sequence[str] | None) -> bool:
    """Whether a file is neither hidden nor a marker. A glob, given as its parts, chooses the kind of file itself."""
    *folders, file = name.split("/")
    asked = {part[:1] for part in (pattern or ())[:-1]}
    if not file or any(_is_hidden_folder(each) and each[0] not in asked for each in folders):
        return False
    if pattern is not None:
        return pattern[-1][0] == file[0] in "._~" or not _MARKER.search(file)
    if _MARKER.search(file) or file.startswith("_") or file.endswith("._COPYING_"):
        return False
    suffix = without_compression_suffix(file.lower()).rpartition(".")[2] if "." in file else ""
    return suffix in _SUFFIXES[format] or suffix not in _KNOWN_SUFFIXES


def is_data_file(name: str, format: str) -> bool:
    """Whether a folder's reader takes the file at this path within it."""
    return _is_data(name, format, None)


def _check_plain(root: Location, names: Sequence[str], matched: Iterable[str], format: str, pattern: str) -> None:
    """Refuses the files of a table. Its own folder is refused in any format."""
    parts = pattern.split("/") if pattern else None
    files = (name for name in matched if _is_data(name, format, parts))
    table = find_table(root, names, files) if format == "parquet" else None
    if not pattern and (kind := find_table_format(names)):
        table = TableFolder(root, kind)
    if table:
        table.refuse_as_plain()


def _choose(
    shown: str, names: Sequence[str], format: str, pattern: str
) -> tuple[list[tuple[str, Mapping[str, str | None]]], dict[str, str]]:
    """The data files among those of a folder or a glob, each with its partition; and the partition columns."""
    parts = pattern.split("/") if pattern else None
    columns: dict[str, str] = {}
    partitions: dict[str, dict[str, str | None]] = {}
    chosen: list[tuple[str, Mapping[str, str | None]]] = []
    for name in names:
        if not _is_data(name, format, parts):
            continue
        folder = name.rpartition("/")[0]
        if folder not in partitions:
            values = partitions.setdefault(folder, {})
            # A folder that the path spells out is the same for all the files, and is no column.
            matched = (each for each in folder.split("/") if each not in (parts or ()))
            for column, value in filter(None, map(parse_folder, matched)):
                if values.setdefault(column.lower(), value) != value:
                    raise SourceError(f"{shown}: the folders of {name} give the column '{column}' two values")
                columns.setdefault(column.lower(), column)
        chosen.append((name, partitions[folder]))
    if not chosen:
        raise SourceError(f"no file matches {shown}" if pattern else f"the folder {shown} holds no {format} files")
    return chosen, columns
