"""A text file's lines, read by DuckDB."""

from __future__ import annotations

from pathlib import Path

from relix_dialects.duckdb.templates import reader_call, struct
from relix_dialects.portable import Expr
from relix_federation.core.local_tables import Workspace
from relix_federation.files.compression import compression, readable_by_duckdb

LONGEST_LINE = 2_000_000


def lines_of(workspace: Workspace, file: Path, *, skip_unreadable: bool = False) -> Expr:
    """A table function with the column `line`. A line that is too long, or is not UTF-8, is unreadable."""
    file = readable_by_duckdb(workspace, file)
    return reader_call(
        "read_csv",
        [file],
        columns=struct(line="VARCHAR"),
        auto_detect=False,
        header=False,
        delim="\n",
        quote="",
        escape="",
        comment="",
        strict_mode=False,
        ignore_errors=skip_unreadable,
        max_line_size=LONGEST_LINE,
        compression=compression(file),
    )
