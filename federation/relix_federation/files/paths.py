"""Finding a source's files, and opening them."""

from __future__ import annotations

import glob
import re
import time
import zlib
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import TypeVar, cast

from relix_federation.core.errors import SourceError
from relix_federation.files.source_files import SECONDS_UNTIL_STABLE, SourceFiles
from relix_federation.files.versions import record_versions

URL = re.compile(r"[a-zA-Z][\w+.-]+:/")

T = TypeVar("T")


def find_files(path: Path) -> list[Path]:
    """The file itself if it exists; otherwise the files that it matches as a glob, in name order."""
    with file_errors(path):
        if path.is_dir():
            raise SourceError(f"{path} is a folder; name a file in it, or several with a glob such as {path / '*'}")
        if path.exists():
            record_versions([path])
            return [path]
        # The folders that exist are no part of the pattern, whatever their names hold.
        root = next(folder for folder in path.absolute().parents if folder.is_dir())
        names = glob.glob(str(path.absolute().relative_to(root)), root_dir=root, recursive=True)
    files = [root / name for name in sorted(names) if (root / name).is_file()]
    if not files:
        raise SourceError(f"no file matches {path}" if glob.has_magic(str(path)) else f"the file {path} does not exist")
    record_versions(files)
    return files


def source_files(path: Path) -> SourceFiles:
    return SourceFiles(str(path), [SourceFiles.of_file(file).files[0] for file in find_files(path)])


@contextmanager
def file_errors(file: Path) -> Iterator[None]:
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
