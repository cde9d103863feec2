"""A CSV file's lines and records, as Python reads them."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, NamedTuple

from relix_federation.errors import SourceError
from relix_federation.files.paths import open_bytes

LONGEST_ROW = 2**25
# Python's own limit is 128 kB, and can only be set for the whole process.
csv.field_size_limit(max(csv.field_size_limit(), LONGEST_ROW))


class Record(NamedTuple):
    line: int  # where it starts, from 1
    end: int  # its last line
    fields: list[str]

    @property
    def filled(self) -> int:
        """The number of fields up to the last that is not blank."""
        return next((i for i in range(len(self.fields), 0, -1) if self.fields[i - 1].strip()), 0)


@contextmanager
def open_text(file: Path, encoding: str) -> Iterator[IO[str]]:
    try:
        with open_bytes(file) as stream, io.TextIOWrapper(stream, encoding, newline="") as text:
            yield text
    except UnicodeError as error:
        name = encoding.removesuffix("-sig").upper()
        raise SourceError(
            f"{file}, line {_undecodable_line(file, encoding)}: the text is not {name}; "
            'name its encoding, as in encoding: "windows-1252" or encoding: "utf-16"'
        ) from error


def _undecodable_line(file: Path, encoding: str) -> int:
    with open_bytes(file) as stream, io.TextIOWrapper(stream, encoding, errors="replace") as text:
        try:
            return next((number for number, line in enumerate(text, 1) if "\ufffd" in line), 1)
        except UnicodeError:
            return 1


def records(
    lines: Iterable[str], delimiter: str, before: int = 0, *, strict_for: Path | None = None
) -> Iterator[Record]:
    """The records of lines that follow `before` others. Stray quotes are only an error in the file `strict_for`."""
    # DuckDB lets one space stand between a delimiter and a quoted field, and spaces after one.
    mark = re.escape(delimiter)
    spaced = re.compile(rf'(?:^|(?<={mark})) ?("(?:[^"]|"")*") *(?={mark}|[\r\n]|$)')
    end = before

    def tightened() -> Iterator[str]:
        for number, text in enumerate(lines, before):
            # Any line but a record's first starts inside quotes, where a space is data.
            applies = number == end and delimiter != " " and (' "' in text or '" ' in text)
            yield spaced.sub(r"\1", text) if applies else text

    reader = csv.reader(tightened(), delimiter=delimiter, strict=strict_for is not None)
    try:
        for fields in reader:
            line, end = end + 1, before + reader.line_num
            yield Record(line, end, fields)
    except csv.Error as error:
        if strict_for:
            raise SourceError(
                f"{strict_for}, line {end + 1}: a quoted value does not end where its field does; "
                "a quote inside one is written twice"
            ) from error
