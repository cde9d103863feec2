"""Compressed text files: gzip, zstd and bzip2, told by their first bytes."""

from __future__ import annotations

import bz2
import gzip
import io
import re
import shutil
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from relix_federation.core.errors import SourceError
from relix_federation.core.local_tables import Workspace
from relix_federation.core.process.stopping import current_stop
from relix_federation.files.paths import file_errors, read_cached

BYTES_PROBED, MOST_EXPANSION = 512 * 1024, 500
_DAMAGE = (OSError, EOFError, zlib.error)


@dataclass(frozen=True)
class _Codec:
    name: str
    suffix: str
    start: bytes  # a pattern for a file's first bytes
    damaged_start: bytes  # one for those bytes with one of them changed, or cut short
    open: Callable[[IO[bytes]], Any]


def _open_zstd(stream: IO[bytes]) -> IO[bytes]:
    return io.BufferedReader(pa.CompressedInputStream(stream, "zstd"))


_BZIP2_BLOCK = rb"(?:1AY&SY|\x17rE8P\x90)"
_CODECS = (
    _Codec("gzip", ".gz", rb"\x1f\x8b", rb"\x1f\Z|.\x8b\x08|\x1f.\x08", gzip.open),
    # A zstd file may start with a frame that readers skip, as pzstd's do.
    _Codec("zstd", ".zst", rb"\(\xb5/\xfd|[P-_]\*M\x18", rb".\xb5/\xfd|\(./\xfd|\(\xb5.\xfd", _open_zstd),
    _Codec("bzip2", ".bz2", rb"BZh[1-9]" + _BZIP2_BLOCK, rb"...." + _BZIP2_BLOCK, bz2.open),
)


def without_compression_suffix(name: str) -> str:
    return next((name[: -len(each.suffix)] for each in _CODECS if name.lower().endswith(each.suffix)), name)


def _first_bytes(file: Path) -> bytes:
    with file_errors(file), file.open("rb") as stream:
        return stream.read(10)


def _find_codec(file: Path) -> _Codec | None:
    start = _first_bytes(file)
    codec = next((each for each in _CODECS if re.match(each.start, start)), None)
    if codec and read_cached("expands", [file], lambda: _expands_too_far(file, codec)):
        raise SourceError(
            f"{file} expands to over {MOST_EXPANSION} times its size, so it is not read; unpack it if that is right"
        )
    return codec


def check_compressed(file: Path) -> None:
    """Unpacks a compressed file to its end before any row is used. DuckDB does not look at gzip's checksum, and takes
    a zstd file that is cut short for a whole one.
    """
    if codec := _find_codec(file):
        read_cached("checksum", [file], lambda: _unpack_to_end(file, codec))
        return
    start = _first_bytes(file)
    for each in _CODECS:
        if re.match(each.damaged_start, start, re.DOTALL) or (not start and file.suffix.lower() == each.suffix):
            raise _damaged_error(file, each, f"it does not start as {each.name} does")


def _unpack_to_end(file: Path, codec: _Codec) -> None:
    with open_bytes(file) as stream:
        try:
            while stream.read(2**20):
                current_stop().check()
        except _DAMAGE as error:
            raise _damaged_error(file, codec, str(error)) from error


def _damaged_error(file: Path, codec: _Codec, reason: str) -> SourceError:
    return SourceError(
        f"{file} cannot be read: it is damaged or cut short, and fails {codec.name}'s checksum ({reason}); "
        "get a new copy"
    )


def _expands_too_far(file: Path, codec: _Codec) -> bool:
    """Whether a file looks like a decompression bomb. It is judged by its start, so that it need not be unpacked."""
    with file_errors(file), file.open("rb") as stream:
        start = io.BytesIO(stream.read(BYTES_PROBED))
    with suppress(*_DAMAGE), codec.open(start) as unpacked:
        return all(unpacked.read(BYTES_PROBED) for _ in range(MOST_EXPANSION + 1))
    return False


@contextmanager
def open_bytes(file: Path) -> Iterator[IO[bytes]]:
    """A file's content, unpacked."""
    codec = _find_codec(file)
    with file_errors(file), file.open("rb") as packed, codec.open(packed) if codec else packed as stream:
        yield stream


def compression(file: Path) -> str:
    codec = _find_codec(file)
    return codec.name if codec else "uncompressed"


def duckdb_can_unpack(file: Path) -> bool:
    return compression(file) != "bzip2"


def readable_by_duckdb(workspace: Workspace, file: Path) -> Path:
    """The file itself, or an unpacked copy of it that lasts for the run."""

    def unpack() -> Path:
        copy = workspace.scratch_file()
        with open_bytes(file) as stream, copy.open("wb") as out:
            shutil.copyfileobj(stream, out)
        return copy

    return file if duckdb_can_unpack(file) else workspace.once(("unpacked", file), unpack)
