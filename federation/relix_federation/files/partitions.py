"""Hive-style partition folders such as `day=2024-01-02`, whose names hold a column that their files lack."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from relix_federation.core.errors import SourceError


def partition_folders(path: Path, files: Sequence[Path]) -> dict[str, Path]:
    """For each column that is named by a folder which the glob `path` matched, the first such folder."""
    spelled_out = set(path.absolute().parts)
    found: dict[str, Path] = {}
    for parent in dict.fromkeys(file.parent for file in files):
        for folder in (*reversed(parent.parents), parent):
            if folder.name not in spelled_out and (named := re.match("([^=]+)=", folder.name)):
                found.setdefault(named[1], folder)
    return found


def check_partitions(folders: dict[str, Path], columns: Iterable[str]) -> None:
    """Refuses to lose a column that only the folders have."""
    present = {name.casefold() for name in columns}
    for name, folder in folders.items():
        if name.casefold() not in present:
            raise SourceError(
                f"{folder}: the column '{name}' is only in the folder's name, which is not read. Name one folder in "
                f"the path; or, to do without '{name}', declare the other columns, as in schema: {{ amount: NUMBER }}"
            )
