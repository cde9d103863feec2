"""The reader of each format that is read whole, loaded on first use."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from relix_federation.core.errors import SourceError
from relix_federation.core.local_tables import Declared, FileSource
from relix_federation.files.source_files import SourceFiles

if TYPE_CHECKING:
    from relix_federation.files.rejects import Rejects


def open_reader(
    format: str,
    files: SourceFiles,
    options: Mapping[str, object],
    heading: Declared | None,
    rejects: Rejects | None = None,
) -> FileSource:
    """The reader of some files. `heading` is the declared one, if any, without the columns that paths give."""
    match format:
        case "csv":
            from relix_federation.files.csv.source import CsvSource

            return CsvSource(files, options, heading, rejects)
        case "json":
            from relix_federation.files.json_source import JsonSource

            return JsonSource(files, options, rejects)
        case "excel":
            from relix_federation.files.workbooks.source import WorkbookSource

            return WorkbookSource(files, options, heading)
    raise SourceError(f"'{format}' is not a file format; use csv, json, parquet or excel")
