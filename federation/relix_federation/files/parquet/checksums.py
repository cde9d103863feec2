"""The checksums of a Parquet file's pages, which DuckDB does not look at."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import pyarrow as pa

from relix_federation.core.errors import SourceError
from relix_federation.core.process.stopping import current_stop
from relix_federation.files.paths import file_errors
from relix_federation.files.source_files import DataFile

# The first page's header, in Thrift's compact form: its type and two sizes, and then the optional checksum.
_STARTS_WITH_CHECKSUM = re.compile(rb"PAR1(?:\x15[\x80-\xff]{0,4}[\x00-\x7f]){3}\x15")


def check_pages(file: DataFile, names: Sequence[str]) -> None:
    """Reads these columns an extra time, if the file was written with checksums."""
    for name in names if file.read_once("has checksums", partial(_has_checksums, file)) else ():
        file.read_once(("checksums", name), partial(_check_column, file.path, name))


def _has_checksums(file: DataFile) -> bool:
    with file_errors(file.name), open(file.path, "rb", buffering=0) as stream:
        return bool(_STARTS_WITH_CHECKSUM.match(stream.read(32)))


def _check_column(file: Path, name: str) -> None:
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(file, page_checksum_verification=True, buffer_size=2**20) as parquet:
            for _ in parquet.iter_batches(8192, columns=[name], use_threads=False):
                current_stop().check()
    except (pa.ArrowException, OSError) as error:
        raise SourceError(f"{file}: the column {name} is damaged ({error}); get a new copy of the file") from error
