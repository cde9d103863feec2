"""The file system through which DuckDB reads byte ranges of open objects, so that it needs no extension."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

import duckdb
from fsspec import AbstractFileSystem

from relix_federation.core.process import forks
from relix_federation.files.stores.objects import OPEN_OBJECTS, PROTOCOL, RemoteObject

_registering = forks.Lock()


def register_file_system(connection: duckdb.DuckDBPyConnection) -> None:
    with _registering:
        if not connection.filesystem_is_registered(PROTOCOL):
            connection.register_filesystem(_FileSystem())


@contextmanager
def _noting_failure(remote: RemoteObject) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        remote.failure = error
        raise OSError(f"{remote.alias} cannot be read") from None


class _File:
    def __init__(self, remote: RemoteObject) -> None:
        self._remote = remote
        self._position = 0

    def seek(self, position: int) -> None:
        self._position = position

    def tell(self) -> int:
        return self._position

    def read(self, count: int) -> bytes:
        with _noting_failure(self._remote):
            content = self._remote.read(self._position, count)
        self._position += len(content)
        return content

    def close(self) -> None:
        """The object stays open for the run."""


class _FileSystem(AbstractFileSystem):  # type: ignore[misc]
    protocol = PROTOCOL
    cachable = False

    def glob(self, path: str) -> list[str]:
        return [path]

    def open(self, path: str, mode: str = "rb") -> _File:
        return _File(OPEN_OBJECTS[path])

    def size(self, path: str) -> int:
        with _noting_failure(OPEN_OBJECTS[path]):
            return OPEN_OBJECTS[path].size

    def modified(self, path: str) -> datetime:
        """An alias is never used for another version."""
        return datetime.fromtimestamp(0, UTC)
