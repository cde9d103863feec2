"""A cache of bounded size, for what a long-lived session learns of ever new files and addresses."""

from __future__ import annotations

from contextlib import suppress
from typing import TypeVar

MOST_CACHED_SOURCES = 512

K = TypeVar("K")
V = TypeVar("V")


class BoundedCache(dict[K, V]):
    """A dict that drops its oldest entries as new ones are assigned."""

    def __init__(self, most: int) -> None:
        super().__init__()
        self._most = most

    def __setitem__(self, key: K, value: V) -> None:
        super().__setitem__(key, value)
        if len(self) > self._most:
            with suppress(RuntimeError):  # another thread has changed it, and drops them
                for each in list(self)[: -self._most]:
                    self.pop(each, None)
