"""Finds a Delta or Iceberg table around Parquet files at a URL, which only the cluster may be able to see."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath
from typing import TYPE_CHECKING
from urllib.parse import unquote, urlsplit

from relix_federation.backends.spark.files import Files, escape_glob
from relix_federation.core.errors import SourceError, Unreachable
from relix_federation.files.datasets.table_folders import TableFolder, folders_around, tables_among

if TYPE_CHECKING:
    from relix_federation.backends.spark.session import Session

_MARKS = {"Delta": "_delta_log", "Iceberg": "metadata/*.metadata.json"}


def check_plain(session: Session, files: Files, urls: Sequence[str]) -> None:
    """Refuses the files of a table, as a listing here does. `urls` are those that Spark lists."""
    scheme, _, rest = files.url.partition("://")
    authority, _, path = rest.partition("/")
    start, *pattern = re.split(r"[*?[{]", path, maxsplit=1)
    root, store = PurePosixPath("/", start.rpartition("/")[0] if pattern else start), f"{scheme}://{authority}"
    names = _within(root, urls)
    if names == [""]:  # one file, by its own name
        return
    inner = dict.fromkeys(each for name in names for each in folders_around(name))
    _refuse_tables(session, store, root, inner, _MARKS)
    while "=" in root.name or root.name == "data":
        formats, root = ["Iceberg"] if root.name == "data" else list(_MARKS), root.parent
        if "=" not in root.name:
            _refuse_tables(session, store, root, [""], formats)


def _within(root: PurePosixPath, urls: Iterable[str]) -> list[str]:
    return ["/".join(PurePosixPath(unquote(urlsplit(url).path)).parts[len(root.parts) :]) for url in urls]


def _refuse_tables(
    session: Session, store: str, root: PurePosixPath, folders: Iterable[str], formats: Iterable[str]
) -> None:
    # Hadoop loses an escape between braces, so any character stands in for one that would need it.
    globs = [re.sub(r"[][*?{},\\]", "?", folder) + _MARKS[each] for folder in folders for each in formats]
    glob = f"{store}{escape_glob(str(root)).rstrip('/')}/{{{','.join(globs)}}}"
    try:
        found = session.call(lambda: session.spark.read.load(glob, "binaryFile").inputFiles()) if globs else []
    except Unreachable:
        raise
    except SourceError:  # nothing is there, or the cluster's credentials reach no further than the files
        return
    for folder, format in tables_among(_within(root, found)):
        if folder in folders:
            TableFolder(f"{store}{root / folder}", format).refuse_as_plain()
