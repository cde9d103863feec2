"""Confinement: keeps a sandbox's DuckDB to the folders of its sources, and its HTTP inputs out of their origins."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from itertools import takewhile
from pathlib import Path

from relix.algebra.http_tables import HttpTable
from relix.algebra.symbols import FILE_KINDS, Connection, FileTable, Symbol
from relix.errors import AnalysisError
from relix.execution.catalog.placeholders import Placeholders

# A lake's table may keep its files anywhere.
_IN_THEIR_FOLDERS = ("csv", "json", "parquet", "excel")


def folders_read(symbols: Iterable[Symbol], placeholders: Placeholders) -> set[Path] | None:
    """The folders that hold all the files of these sources and connections; None if some may be elsewhere."""
    folders: set[Path] = set()
    for each in symbols:
        if isinstance(each, Connection) and each.kind in FILE_KINDS:
            written = dict(each.options).get("path")
        elif isinstance(each, FileTable) and not isinstance(each, HttpTable) and not each.connection:
            written = each.path if each.format in _IN_THEIR_FOLDERS else None
        else:
            continue
        try:
            filled = placeholders.fill(written, each.name) if isinstance(written, str) else None
        except AnalysisError:
            return None
        if filled is None or re.match(r"\w\w+:/", filled):
            return None
        path = Path(each.base_dir, filled)
        if not os.path.exists(path):
            path = Path(*takewhile(lambda part: not re.search(r"[*?\[{]", part), path.parts))
        folders |= {form if os.path.isdir(form) else form.parent for form in (path, Path(os.path.realpath(path)))}
    return folders


def check_origin(table: HttpTable, url: str) -> None:
    """Refuses an http source whose input stands before its URL's path."""
    origin = re.match(r"(?:[^/?#]*//)?[^/?#]*", url)
    for column in table.columns:
        place, name = column.destination
        if column.is_input and place == "path" and origin and f"{{{name}}}" in origin[0]:
            message = f"in a sandbox the input column {column.name} of {table.name} cannot be part of the URL's host"
            raise AnalysisError(message, hint="declare a source for each host")
