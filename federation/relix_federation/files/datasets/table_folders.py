"""The folders of Delta and Iceberg tables, whose Parquet files must not be read or replaced as plain ones."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, NoReturn

from relix_federation.core.errors import SourceError
from relix_federation.files.stores.locations import Location, Remote

_DELTA_LOG = "_delta_log/"
_METADATA = re.compile(r"((?:[^/]*/)*?)(?:(_delta_log)/.*|metadata/[^/]*\.metadata\.json)")


class FilesOfTable(SourceError):
    """Plain files were asked for, and they are a table's."""


class TableFolder(NamedTuple):
    location: Location | str
    format: str  # Delta or Iceberg

    def __str__(self) -> str:
        return f"the {self.format} table at {str(self.location).rstrip('/')}"

    def refuse_as_plain(self) -> NoReturn:
        kind = self.format.lower()
        raise FilesOfTable(
            f'the files of {self} also have its deleted rows; read it with read_{kind}, or from {kind}("…")'
        )


def find_table_format(names: Iterable[str]) -> str | None:
    """The format of the table whose own folder has these files, if there is one."""
    return next((format for folder, format in tables_among(names) if not folder), None)


def find_table(folder: Location, names: Iterable[str], files: Iterable[str]) -> TableFolder | None:
    """A table that one of a folder's `files` lies in. `names` are all the files that it is known to have."""
    tables = dict(tables_among(names))
    for inner in dict.fromkeys(each for file in files for each in folders_around(file)):
        # A glob gives only its matches.
        if format := tables.get(inner) or (isinstance(folder, Path) and _probe(folder / inner)):
            return TableFolder(folder / inner, format)
    return _find_table_above(folder)


def check_outside_tables(folder: Location) -> None:
    """Refuses to write a folder that is a part of a table."""
    if table := _find_table_above(folder):
        raise SourceError(f"it lies in {table}, whose metadata would not know of the change")


def _find_table_above(folder: Location) -> TableFolder | None:
    """The table of which a folder is a partition, or Iceberg's `data`."""
    folder = folder if isinstance(folder, Remote) else Path(os.path.realpath(folder))
    while "=" in folder.name or folder.name == "data":
        is_data, folder = folder.name == "data", folder.parent
        if "=" not in folder.name and (format := _probe(folder)) and (format == "Iceberg" or not is_data):
            return TableFolder(folder, format)
    return None


def tables_among(names: Iterable[str]) -> Iterator[tuple[str, str]]:
    """The folder and the format of each table whose metadata is among these files."""
    likely = (name for name in names if _DELTA_LOG in name or name.endswith(".metadata.json"))
    for found in filter(None, map(_METADATA.fullmatch, likely)):
        yield found[1], "Delta" if found[2] else "Iceberg"


def folders_around(file: str) -> Iterator[str]:
    """The folders around a file that could be a table's: no partition is."""
    yield (folder := "")
    for part in file.split("/")[:-1]:
        folder += f"{part}/"
        if "=" not in part:
            yield folder


def _probe(folder: Location) -> str | None:
    # The credentials may reach no further than the path that was given.
    with suppress(SourceError, OSError):
        if _is_folder(folder / _DELTA_LOG):
            return "Delta"
        metadata = folder / "metadata"
        if isinstance(metadata, Remote):
            names = [each.key.rpartition("/")[2] for each in metadata.store.list(metadata.key, recursive=False)]
        else:
            names = os.listdir(metadata)
        return find_table_format(f"metadata/{name}" for name in names)
    return None


def _is_folder(location: Location) -> bool:
    return location.store.is_folder(location.key) if isinstance(location, Remote) else location.is_dir()
