"""The reader of each file format, loaded on first use."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from relix_federation.core.errors import SourceError
from relix_federation.core.local_tables import Declared, FileSource


def open_file(format: str, path: Path, options: Mapping[str, object], heading: Declared | None) -> FileSource:
    """The source for a file or a glob. `heading` is the whole declared heading, if there is one."""
    match format:
        case "csv":
            from relix_federation.files.csv.source import CsvSource

            return CsvSource(path, options, heading)
        case "json":
            from relix_federation.files.json_source import JsonSource

            return JsonSource(path, options)
        case "parquet":
            from relix_federation.files.parquet_source import ParquetSource

            return ParquetSource(path, heading)
    raise SourceError(f"'{format}' is not a file format; use csv, json or parquet")
