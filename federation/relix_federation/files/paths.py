"""Local files: their errors, and small facts about them that are cached."""

from __future__ import annotations

import re
import time
import zlib
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import TypeVar, cast

from relix_federation.core.errors import SourceError
from relix_federation.files.source_files import SECONDS_UNTIL_STABLE

URL = re.compile(r"[a-zA-Z][\w+.-]+:/")

T = TypeVar("T")


@contextmanager
def file_errors(file: Path | str) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, zlib.error) as error:
        raise SourceError(f"{file} cannot be read: {getattr(error, 'strerror', None) or error}") from error


def read_cached(fact: str, files: Sequence[Path], read: Callable[[], T]) -> T:
    """Reads a small fact about files, and caches it for as long as they stay unchanged."""
    versions = []
    for file in files:
        with file_errors(file):
            found = file.stat()
        if time.time() - max(found.st_mtime, found.st_ctime) < SECONDS_UNTIL_STABLE:
            return read()
        versions.append((file, found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns))
    kept = _cache_entry(fact, tuple(versions))
    if not kept:
        kept.append(read())
    return cast(T, kept[0])


@lru_cache(maxsize=1024)
def _cache_entry(fact: str, versions: Hashable) -> list[object]:
    return []
