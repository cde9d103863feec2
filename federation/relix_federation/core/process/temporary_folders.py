"""Temporary folders, which only the process that made them removes."""

from __future__ import annotations

import os
import shutil
import tempfile
import weakref
from contextlib import suppress
from pathlib import Path


class TemporaryFolder:
    """A private folder that goes at `close`, or else when it is collected or Python exits."""

    def __init__(self, within: Path | None = None) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="relix-", dir=within)).resolve()  # macOS has it behind a link
        self.close = weakref.finalize(self, _remove, self.path, os.getpid())

    def __enter__(self) -> Path:
        return self.path

    def __exit__(self, *exception: object) -> None:
        self.close()


def discard(file: Path) -> None:
    """Frees a file's space before its temporary folder goes, unless Windows keeps it for a reader."""
    with suppress(PermissionError):
        file.unlink()


def _remove(folder: Path, owner: int) -> None:
    if os.getpid() == owner:
        shutil.rmtree(folder, ignore_errors=True)  # Windows keeps a file that is still open
