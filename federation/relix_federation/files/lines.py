"""A text file's lines, as DuckDB and Python read them."""

from __future__ import annotations

import io
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from relix_dialects.duckdb.templates import column, reader_call, struct
from relix_dialects.portable import Expr
from relix_federation.core.errors import SourceError
from relix_federation.core.local_tables import Workspace
from relix_federation.core.process.stopping import current_stop
from relix_federation.files.compression import compression, open_bytes, readable_by_duckdb

LONGEST_LINE = 2_000_000
# The columns of numbered rows: where each starts and ends, counting lines from 1.
NUMBER, LAST = column("number"), column("last")
UNDECODED = re.compile("[\udc80-\udcff]")
_BLOCK_CHARACTERS = 2**21

# Is told of a bad row: its first and last line, the column if it is one's fault, and the reason.
Refuse = Callable[[int, int, str, str], None]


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


@contextmanager
def open_text(file: Path, encoding: str, *, lenient: bool = False) -> Iterator[IO[str]]:
    """A file's lines with their endings. If `lenient`, a byte that cannot be decoded becomes a lone surrogate."""
    errors = "surrogateescape" if lenient else "strict"
    try:
        with open_bytes(file) as stream, io.TextIOWrapper(stream, encoding, errors, newline="") as text:
            yield text
    except UnicodeError as error:
        raise SourceError(
            f"{file}, line {_undecodable_line(file, encoding)}: {undecodable_message(encoding)}"
        ) from error


def undecodable_message(encoding: str) -> str:
    name = encoding.removesuffix("-sig").upper()
    return f'the text is not {name}; name its encoding, as in encoding: "windows-1252" or encoding: "utf-16"'


def _undecodable_line(file: Path, encoding: str) -> int:
    with open_bytes(file) as stream, io.TextIOWrapper(stream, encoding, errors="replace") as text:
        try:
            return next((number for number, line in enumerate(text, 1) if "\ufffd" in line), 1)
        except UnicodeError:
            return 1


def read_blocks(text: IO[str], most: int | None = None) -> Iterator[list[str]]:
    """The next lines, or the `most` next, a few megabytes at a time."""
    while block := text.readlines(_BLOCK_CHARACTERS)[:most]:
        current_stop().check()
        most = None if most is None else most - len(block)
        yield block
