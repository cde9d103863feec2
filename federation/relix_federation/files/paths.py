"""Finding a source's files, and opening them."""

from __future__ import annotations

import glob
import gzip
import io
import re
import time
import zlib
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import IO, TypeVar, cast

from relix_federation.core.errors import SourceError
from relix_federation.core.stopping import current_stop
from relix_federation.files.versions import record_versions

URL = re.compile(r"[a-zA-Z][\w+.-]+:/")

T = TypeVar("T")

_SECONDS_UNTIL_STABLE = 3
BYTES_PROBED, MOST_EXPANSION = 512 * 1024, 500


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


@contextmanager
def file_errors(file: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, zlib.error) as error:
        raise SourceError(f"{file} cannot be read: {getattr(error, 'strerror', None) or error}") from error


def is_gzip(file: Path) -> bool:
    with file_errors(file), file.open("rb") as stream:
        found = stream.read(2) == b"\x1f\x8b"
    if found and read_cached("expands", [file], lambda: _expands_too_far(file)):
        raise SourceError(
            f"{file} expands to over {MOST_EXPANSION} times its size, so it is not read; unpack it if that is right"
        )
    return found


def check_gzip(file: Path) -> None:
    """Unpacks a gzipped file to its end before any row is used, since DuckDB does not look at its checksum."""
    with file_errors(file), file.open("rb") as stream:
        start = stream.read(3)
    is_cut = start == b"\x1f" or (not start and file.suffix.lower() == ".gz")
    if is_gzip(file):
        read_cached("checksum", [file], lambda: _unpack_to_end(file))
    elif is_cut or start[1:] == b"\x8b\x08" or start[::2] == b"\x1f\x08":
        raise _damaged_error(file, "it does not start as gzip does")


def _unpack_to_end(file: Path) -> None:
    with file_errors(file), gzip.open(file) as stream:
        try:
            while stream.read(2**20):
                current_stop().check()
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise _damaged_error(file, str(error)) from error


def _damaged_error(file: Path, reason: str) -> SourceError:
    return SourceError(
        f"{file} cannot be read: it is damaged or cut short, and fails gzip's checksum ({reason}); get a new copy"
    )


def _expands_too_far(file: Path) -> bool:
    """Whether a file looks like a gzip bomb. It is judged by its start, so that it need not be unpacked."""
    with file_errors(file), file.open("rb") as stream:
        start = io.BytesIO(stream.read(BYTES_PROBED))
    with suppress(OSError, EOFError, zlib.error), gzip.open(start) as unpacked:
        return all(unpacked.read(BYTES_PROBED) for _ in range(MOST_EXPANSION + 1))
    return False


@contextmanager
def open_bytes(file: Path) -> Iterator[IO[bytes]]:
    with file_errors(file), gzip.open(file) if is_gzip(file) else file.open("rb") as stream:
        yield cast("IO[bytes]", stream)


def compression(file: Path) -> str:
    return "gzip" if is_gzip(file) else "uncompressed"


def read_cached(fact: str, files: Sequence[Path], read: Callable[[], T]) -> T:
    """Reads a small fact about files, and caches it for as long as they stay unchanged."""
    versions = []
    for file in files:
        with file_errors(file):
            found = file.stat()
        # A file's times are coarse, so one that has just changed could change again unnoticed.
        if time.time() - max(found.st_mtime, found.st_ctime) < _SECONDS_UNTIL_STABLE:
            return read()
        versions.append((file, found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns))
    kept = _cache_entry(fact, tuple(versions))
    if not kept:
        kept.append(read())
    return cast(T, kept[0])


@lru_cache(maxsize=1024)
def _cache_entry(fact: str, versions: Hashable) -> list[object]:
    return []
