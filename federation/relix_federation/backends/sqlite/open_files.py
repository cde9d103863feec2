"""The SQLite files that are open, which matters to a forked child.

SQLite counts a file's locks for the whole process. A child inherits the count but not the locks, so it believes that
it holds some that it does not: it could never write that file, and nothing would keep a writer from its reads.
"""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from relix_federation.backends.sqlite.locks import WaitingConnection
from relix_federation.core.errors import SourceError
from relix_federation.core.process.forks import delaying_forks, renew_after_fork
from relix_federation.files.versions import FileVersions, record_versions


class _OpenFiles:
    def __init__(self) -> None:
        self.own: dict[object, Path] = {}
        self.inherited: set[Path] = set()
        renew_after_fork(self)

    def after_fork(self) -> None:
        self.own, self.inherited = {}, self.inherited | set(self.own.values())


_files = _OpenFiles()


@contextmanager
def open_file(path: Path, writing: bool) -> Iterator[sqlite3.Connection]:
    if not path.is_file():
        raise SourceError(f"there is no SQLite file {path}")
    journal, versions = path.with_name(f"{path.name}-journal"), FileVersions(may_grow=False)
    if _files.inherited and any(each.exists() and each.samefile(path) for each in _files.inherited):
        with versions.noting():
            record_versions([path, path.with_name(f"{path.name}-wal")])
        if writing or _is_hot(journal):
            raise SourceError(
                f"{path.name} was in use as this process was forked, so SQLite cannot lock it here; "
                "fork while no query or transaction has it open, or start workers with spawn"
            )
    # Even a reader may have to undo what a killed writer left, which a read-only file forbids.
    mode = "rw" if writing or journal.exists() else "ro"
    # A Windows share is file:////host/share to SQLite, which takes no host.
    uri = path.as_uri().replace("file://", "file:////", path.drive.startswith("\\\\"))
    _files.own[token := object()] = path
    try:
        with (
            delaying_forks(),
            closing(WaitingConnection(f"{uri}?mode={mode}")) as connection,
        ):
            yield connection
    finally:
        _files.own.pop(token, None)
    versions.check()


def _is_hot(journal: Path) -> bool:
    """Whether a writer has begun to change the database. Until then its journal starts with zeros."""
    with suppress(FileNotFoundError), journal.open("rb") as stream:
        return any(stream.read(1))
    return False
