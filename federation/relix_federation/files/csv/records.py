"""A CSV file's lines and records, as Python reads them."""

from __future__ import annotations

import io
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, NamedTuple

from relix_federation.core.errors import SourceError
from relix_federation.files.compression import open_bytes

LONGEST_ROW = 2**25
_INSIDE_QUOTES = re.compile(r'(?:[^"]++|"")*+')


class Record(NamedTuple):
    line: int  # where it starts, from 1
    end: int  # its last line
    fields: list[str]
    quoted: Sequence[int] = ()  # the indexes of the fields that are in quotes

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


def parse_records(
    lines: Iterable[str], delimiter: str, before: int = 0, *, strict_for: Path | None = None
) -> Iterator[Record]:
    """The records of lines that follow `before` others. Stray quotes are only an error in the file `strict_for`.

    The csv module does not tell which fields were quoted, and its limit on their length is the whole process's.
    """
    mark = re.escape(delimiter)
    # DuckDB lets one space stand between a delimiter and a quoted field, and spaces after one.
    lead, trail = ("", "") if delimiter == " " else (" ?", " *")
    opening, closing = re.compile(f'{lead}"'), re.compile(rf'"{trail}(?={mark}|[\r\n]|\Z)')
    bare = re.compile(rf"[^{mark}\r\n]*")
    numbered = enumerate(lines, before + 1)
    for line, first in numbered:
        if '"' not in first:
            text = first.rstrip("\r\n")
            yield Record(line, line, text.split(delimiter) if text else [])
            continue
        text, end, position = first, line, 0
        fields: list[str] = []
        quoted: list[int] = []
        while True:
            value = ""
            if opened := opening.match(text, position):
                parts = [_take(_INSIDE_QUOTES, text, opened.end())]
                stop = opened.end() + len(parts[0])
                while stop == len(text) and (following := next(numbered, None)):
                    end, text = following
                    parts.append(_take(_INSIDE_QUOTES, text, 0))
                    stop = len(parts[-1])
                closed = closing.match(text, stop)
                # After a space, quotes that do not enclose the field are part of it.
                if closed or len(parts) > 1 or opened[0] == '"':
                    if strict_for and not closed:
                        raise SourceError(
                            f"{strict_for}, line {line}: a quoted value does not end where its field does; "
                            "a quote inside one is written twice"
                        )
                    quoted.append(len(fields))
                    value = "".join(parts).replace('""', '"')
                    position = closed.end() if closed else min(stop + 1, len(text))
            rest = _take(bare, text, position)
            fields.append(value + rest)
            position += len(rest)
            if not text.startswith(delimiter, position):
                break
            position += 1
        yield Record(line, end, fields, quoted)


def _take(pattern: re.Pattern[str], text: str, position: int) -> str:
    found = pattern.match(text, position)
    return found[0] if found else ""
