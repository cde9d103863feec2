"""A CSV file's lines and records, as Python reads them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

LONGEST_ROW = 2**25
# In characters, of up to four bytes. DuckDB's own limit is 2 MB.
LONG_ROW = 400_000
ESCAPES = {"\\\\": "\\", "\\t": "\t", "\\n": "\n", "\\r": "\r"}
_ESCAPE = re.compile("|".join(map(re.escape, ESCAPES)))
_INSIDE_QUOTES = re.compile(r'(?:[^"]++|"")*+')


class Record(NamedTuple):
    line: int  # where it starts, from 1
    end: int  # its last line
    fields: list[str]
    quoted: Sequence[int] = ()  # the indexes of the fields that are in quotes
    has_stray_quote: bool = False

    @property
    def filled(self) -> int:
        """The number of fields up to the last that is not blank."""
        return next((i for i in range(len(self.fields), 0, -1) if self.fields[i - 1].strip()), 0)


def parse_records(lines: Iterable[str], delimiter: str, before: int = 0) -> Iterator[Record]:
    """The records of lines that follow `before` others.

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
        text, end, position, has_stray_quote = first, line, 0, False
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
                    has_stray_quote |= not closed
                    quoted.append(len(fields))
                    value = "".join(parts).replace('""', '"')
                    position = closed.end() if closed else min(stop + 1, len(text))
            rest = _take(bare, text, position)
            fields.append(value + rest)
            position += len(rest)
            if not text.startswith(delimiter, position):
                break
            position += 1
        yield Record(line, end, fields, quoted, has_stray_quote)


def parse_escaped(lines: Iterable[str], delimiter: str, before: int = 0) -> Iterator[Record]:
    """`parse_records` for lines with backslash escapes and no quoting."""
    for line, text in enumerate(lines, before + 1):
        fields = text.rstrip("\r\n").split(delimiter)
        yield Record(line, line, [_ESCAPE.sub(lambda found: ESCAPES[found[0]], each) for each in fields])


def _take(pattern: re.Pattern[str], text: str, position: int) -> str:
    found = pattern.match(text, position)
    return found[0] if found else ""
