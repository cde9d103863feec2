"""Detects that a file changed while it was read. A truncated text file would just seem to have fewer rows."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import NamedTuple

from relix_federation.core.errors import SourceError


class _Version(NamedTuple):
    inode: int
    size: int
    changed: int


class FileVersions:
    """The files that one source opened. If they `may_grow`, as a log does, what is added to them is no change."""

    def __init__(self, may_grow: bool) -> None:
        self._may_grow = may_grow
        self._found: dict[Path, _Version | None] = {}

    @contextmanager
    def noting(self) -> Iterator[None]:
        token = _noted.set(self._found)
        try:
            yield
        finally:
            _noted.reset(token)

    def check(self) -> None:
        for file, before in self._found.items():
            now = _version(file)
            grew = before and now and now.inode == before.inode and now.size >= before.size
            if now != before and not (self._may_grow and grew):
                raise SourceError(f"{file} changed while it was being read")


_noted: ContextVar[dict[Path, _Version | None] | None] = ContextVar("noted", default=None)


def record_versions(files: Iterable[Path]) -> None:
    if (found := _noted.get()) is not None:
        for file in files:
            found.setdefault(file, _version(file))


def forget_versions(files: Iterable[Path]) -> None:
    for file in files:
        (_noted.get() or {}).pop(file, None)


def _version(file: Path) -> _Version | None:
    try:
        found = file.stat()
    except OSError:
        return None
    return _Version(found.st_ino, found.st_size, found.st_mtime_ns) if file.is_file() else None
