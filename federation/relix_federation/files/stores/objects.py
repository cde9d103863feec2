"""An object that one run reads: by byte ranges, or as a copy on this machine."""

from __future__ import annotations

import itertools
import threading
from collections.abc import Hashable, Sequence
from functools import partial
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from relix_federation.core.errors import SourceError
from relix_federation.core.local_tables import Workspace
from relix_federation.core.process.stopping import current_stop
from relix_federation.files.paths import file_errors
from relix_federation.files.stores.store import BLOCK_BYTES, ObjectStore, map_concurrently
from relix_federation.files.versions import record_check

PROTOCOL = "relix-store"
# The open objects, by the name under which DuckDB asks for them.
OPEN_OBJECTS: WeakValueDictionary[str, RemoteObject] = WeakValueDictionary()
_numbers = itertools.count(1)


class RemoteObject:
    """Nothing is requested until it is needed. Its end is kept, as a Parquet footer is read several times."""

    def __init__(self, store: ObjectStore, url: str) -> None:
        self.url = url
        self.alias = f"{PROTOCOL}://{next(_numbers)}/"
        self.failure: BaseException | None = None  # that DuckDB met, and would only report as its own
        self._store, self._key = store, store.key_of(url)
        self._stop = current_stop()  # DuckDB reads from threads of its own
        self._lock = threading.RLock()
        self._file: Any = None
        self._tail = b""
        OPEN_OBJECTS[self.alias] = self

    def _opened(self) -> Any:
        with self._lock, self._stop.active():
            if self._file is None:
                self._file = self._store.open(self._key)
            return self._file

    @property
    def size(self) -> int:
        return int(self._opened().size())

    def read(self, start: int, count: int) -> bytes:
        end = min(start + count, self.size)
        if end == self.size or start >= self.size - len(self._tail):
            return self.read_tail(self.size - start)[: end - start]
        return self._fetch(start, end - start)

    def read_tail(self, count: int) -> bytes:
        with self._lock:
            count = max(0, min(count, self.size))
            if count > len(self._tail):
                self._tail = self._fetch(self.size - count, count - len(self._tail)) + self._tail
            return self._tail[len(self._tail) - count :]

    def _fetch(self, start: int, count: int) -> bytes:
        file = self._opened()
        with self._stop.active():
            content: bytes = self._store.request(self._key, lambda: file.read_at(count, start))
        if len(content) != count:
            raise self._changed_error()
        return content

    def download(self, copy: Path) -> None:
        with file_errors(copy):
            copy.parent.mkdir(exist_ok=True)
            with copy.open("wb") as out:
                for start in range(0, self.size, BLOCK_BYTES):
                    out.write(self._fetch(start, min(BLOCK_BYTES, self.size - start)))

    def check_unchanged(self) -> None:
        """Ranges of two versions of an object would make a file that never was."""
        if self._file is not None and _version(self._store.open(self._key)) != _version(self._file):
            raise self._changed_error()

    def _changed_error(self) -> SourceError:
        return SourceError(f"{self.url} changed while it was being read")


def open_objects(workspace: Workspace, store: ObjectStore, urls: Sequence[str]) -> list[RemoteObject]:
    """A run's objects, each the same for all its scans. The run checks at its end that they have not changed."""
    objects = [workspace.once((store, url), partial(RemoteObject, store, url)) for url in urls]
    record_check(tuple(objects), lambda: map_concurrently(RemoteObject.check_unchanged, objects))
    return objects


def _version(file: Any) -> Hashable:
    return file.size(), frozenset(file.metadata().items())
