"""Detects that a file changed while it was read. A truncated text file would just seem to have fewer rows."""

from __future__ import annotations

import stat
from collections.abc import Callable, Hashable, Iterable, Iterator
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
        self._checks: dict[Hashable, Callable[[], object]] = {}  # of what is not on this machine

    @contextmanager
    def noting(self) -> Iterator[None]:
        token = _noted.set(self)
        try:
            yield
        finally:
            _noted.reset(token)

    @property
    def size(self) -> int | None:
        """The bytes in the files, if they are on this machine."""
        return sum(each.size for each in self._found.values() if each) or None

    def check(self) -> None:
        for check in self._checks.values():
            check()
        for file, before in self._found.items():
            now = _version(file)
            grew = before and now and now.inode == before.inode and now.size >= before.size
            if now != before and not (self._may_grow and grew):
                raise SourceError(f"{file} changed while it was being read")


_noted: ContextVar[FileVersions | None] = ContextVar("noted", default=None)


def record_versions(files: Iterable[Path]) -> None:
    if (versions := _noted.get()) is not None:
        for file in files:
            versions._found.setdefault(file, _version(file))


def record_check(subject: Hashable, check: Callable[[], object]) -> None:
    if (versions := _noted.get()) is not None:
        versions._checks[subject] = check


def _version(file: Path) -> _Version | None:
    try:
        found = file.stat()
    except OSError:
        return None
    return _Version(found.st_ino, found.st_size, found.st_mtime_ns) if stat.S_ISREG(found.st_mode) else None
