"""A text file's lines, read by DuckDB."""

from __future__ import annotations

from pathlib import Path

from relix_dialects.duckdb.templates import reader_call, struct
from relix_dialects.portable import Expr
from relix_federation.files.paths import compression

LONGEST_LINE = 2_000_000


def lines_of(file: Path, *, skip_unreadable: bool = False) -> Expr:
    """A table function with the column `line`. A line that is too long, or is not UTF-8, is unreadable."""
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
