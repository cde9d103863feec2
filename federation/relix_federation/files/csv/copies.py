"""A plain copy of an irregular CSV file, for DuckDB. Arrow passes the regular lines on; Python parses the rest."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from relix_federation.core.errors import SourceError
from relix_federation.files.arrow_lines import to_arrow_lines
from relix_federation.files.csv.layout import Layout, default_column_name
from relix_federation.files.csv.odd_rows import REORDERED_HEADER, is_total_or_note
from relix_federation.files.csv.records import LONG_ROW, LONGEST_ROW, Record, parse_records
from relix_federation.files.lines import UNDECODED, Refuse, undecodable_message
from relix_federation.files.writing.formats import write_texts

_STRAY_QUOTE = "a quoted value does not end where its field does; a quote inside one is written twice"
# RE2 repeats a pattern at most a thousand times.
_MOST_REPEATS = 1000
_MOST_BLANK_LINES = 2


def write_numbered_copy(layout: Layout, reach: int, copy: Path, refuse: Refuse) -> bool:
    """Writes each row with the header's width, after its first and last line. Gives whether a row is very long.

    A row must have `reach` fields.
    """
    with layout.open_blocks() as blocks, copy.open("wb") as out:
        copier = _Copier(layout, reach, blocks, out, refuse)
        copier.copy_all()
    return copier.has_long_rows


class _Copier:
    def __init__(self, layout: Layout, reach: int, blocks: Iterator[list[str]], out: IO[bytes], refuse: Refuse) -> None:
        self.has_long_rows = False
        self._layout = layout
        self._reach = reach
        self._blocks = blocks
        self._out = out
        self._refuse = refuse
        self._lines: list[str] = []
        self._before = len(layout.preamble)  # the number of lines before `_lines`
        header = layout.header if layout.repeated_headers != "keep" else None
        above = [line.rstrip("\r\n") for line in layout.preamble]
        self._header = "\n".join(above[header.line - 1 : header.end]) if header else None
        self._titles = above[: header.line - 1] if header else []
        self._between_exports = len(self._titles) + layout.footer + _MOST_BLANK_LINES * bool(layout.footer)
        self._lines_of_units = len(above) - header.end if header else 0

    def copy_all(self) -> None:
        while self._lines or self._read_more():
            done = self._copy_block()
            self._lines, self._before = self._lines[done:], self._before + done

    def _read_more(self) -> bool:
        more = next(self._blocks, [])
        self._lines += more
        return bool(more)

    def _copy_block(self) -> int:
        """Copies the rows that start on the lines at hand. Gives the number of lines that they took."""
        texts, mark = to_arrow_lines(self._lines), self._layout.delimiter
        self.has_long_rows |= max(map(len, self._lines)) > LONG_ROW
        numbers = pa.arange(self._before + 1, self._before + 1 + len(texts)).cast(pa.string())
        between = f'"{mark}"'
        ready = pc.binary_join_element_wise('"', numbers, between, numbers, f'"{mark}', texts, "\r\n", "")
        done = 0
        for index in pc.indices_nonzero(pc.invert(self._are_regular(texts)).fill_null(True)).to_pylist():
            if index > done:
                write_texts(self._out, ready[done:index])
            if index >= done:
                done = index + self._copy_row(index)
        if done < len(texts):
            write_texts(self._out, ready[done:])
        return max(done, len(texts))

    def _are_regular(self, texts: pa.Array) -> pa.Array:
        """Which lines are a whole row of the header's width, with a value, that cannot be a header."""
        mark = f"\\x{{{ord(self._layout.delimiter):x}}}"
        cell, others = f'(?:"(?:[^"]|"")*"|[^"{mark}]*)', len(self._layout.names) - 1
        if others > _MOST_REPEATS:
            return pa.repeat(False, len(texts))
        whole = pc.match_substring_regex(texts, f"^{cell}(?:{mark}{cell}){{{others}}}$")
        filled = pc.match_substring_regex(texts, f'[^\\pZ\\pC"{mark}]')
        regular = pc.and_(pc.and_(whole, filled), pc.less(pc.binary_length(texts), LONG_ROW))
        if self._header is None or self._layout.header is None:
            return regular
        names = "|".join(re.sub(r"[^\w\x80-\U0010ffff]", r"\\\g<0>", name) for name in self._layout.header.fields)
        named = pc.match_substring_regex(texts, f'(?i)^\ufeff?"?(?:{names})"?(?:{mark}|$)')
        regular = pc.and_not(regular, named)
        if not self._between_exports:
            return regular
        # What ends one export and starts the next stands above a header, which may be in the next block.
        is_far = np.ones(len(texts), bool)
        is_header = pc.equal(pc.utf8_ltrim(texts, "\ufeff"), self._header).fill_null(False)
        for index in (*pc.indices_nonzero(is_header).to_pylist(), len(texts)):
            is_far[max(0, index - self._between_exports) : index] = False
        return pc.and_(regular, pa.array(is_far))

    def _lines_from(self, index: int) -> Iterator[str]:
        """The lines from one on, as far as a row can reach."""
        size = 0
        while size <= LONGEST_ROW and (index < len(self._lines) or self._read_more()):
            yield self._lines[index]
            size, index = size + len(self._lines[index]), index + 1

    def _copy_row(self, index: int) -> int:
        """Copies, refuses or passes over the row that starts on a line. Gives the number of its lines."""
        layout = self._layout
        row = next(parse_records(self._lines_from(index), layout.delimiter, self._before + index))
        # A quote that is left open would take the good rows after it along.
        count = 1 if row.has_stray_quote else row.end - row.line + 1
        text = "\n".join(line.rstrip("\r\n") for line in self._lines[index : index + count]).removeprefix("\ufeff")
        if text == self._header and layout.repeated_headers == "skip":
            return len(list(islice(self._lines_from(index), count + self._lines_of_units)))
        if self._between_exports and self._is_between_exports(index, row, text):
            return count
        if fault := self._find_fault(row, text):
            self._refuse(row.line, row.line + count - 1, *fault)
        elif len(row.fields) >= self._reach and _holds_values(layout, row):
            self.has_long_rows |= len(text) > LONG_ROW
            self._out.write(_plain_line(layout, row).encode())
        return count

    def _is_between_exports(self, index: int, row: Record, text: str) -> bool:
        """Whether a row is the title of an export that was joined on, or the footer of the one before."""
        layout, width = self._layout, len(self._layout.names)
        below = [
            line.rstrip("\r\n").lstrip("\ufeff") for line in islice(self._lines_from(index), self._between_exports + 1)
        ]
        if self._header is None or self._header not in below[1:]:
            return False
        if (distance := below.index(self._header, 1)) <= len(self._titles):
            title = self._titles[-distance]
            is_alike = len(row.fields) < width or title.split()[:1] == text.split()[:1]
            return text == title or (row.filled == 1 < width and is_alike and not text[:1].isdigit())
        rest = [line for line in below[: distance - len(self._titles)] if line.strip(f" {layout.delimiter}")]
        return len(rest) <= layout.footer and is_total_or_note(row, width)

    def _find_fault(self, row: Record, text: str) -> tuple[str, str] | None:
        """What is wrong with a row's shape: the column, if there is one, and the reason."""
        layout, width = self._layout, len(self._layout.names)
        if UNDECODED.search(text):
            return "", undecodable_message(layout.encoding)
        if row.has_stray_quote:
            return "", _STRAY_QUOTE
        if len(text) > LONG_ROW and len(text.encode()) > LONGEST_ROW - 1000:
            return "", f"the row is longer than {LONGEST_ROW // 2**20} MB"
        if text == self._header:
            return "", (
                'the row is the header again. If files were joined, say repeated_headers: "skip"; '
                'if it is a row, repeated_headers: "keep"'
            )
        if layout.repeated_headers == "skip" and row.filled > 1 and layout.is_reordered_header(row):
            raise SourceError(f"{layout.file}, line {row.line}: {REORDERED_HEADER}")
        if len(row.fields) > width and row.filled > width:
            return "", (
                f"the row has {row.filled} values for {width} column{'s' * (width > 1)}. Quote a value that holds "
                f"{layout.delimiter!r}; or set delimiter, or skip if there is a title above the header"
            )
        if len(row.fields) < self._reach and row.filled:
            name = layout.names[self._reach - 1] or default_column_name(self._reach - 1)
            return name, f"the row ends before the column {name}"
        return None


def _plain_line(layout: Layout, row: Record) -> str:
    """A row with every value quoted and NULL bare."""
    width = len(layout.names)
    written = [""] * width
    for index, text in enumerate(row.fields[:width]):
        if text or (layout.has_empty_strings and index in row.quoted):
            written[index] = '"' + text.replace('"', '""') + '"'
    return layout.delimiter.join([f'"{row.line}"', f'"{row.end}"', *written]) + "\r\n"


def _holds_values(layout: Layout, row: Record) -> bool:
    if len(layout.names) == 1:
        return bool(row.fields)
    return bool(row.filled) or any(row.fields[index] or layout.has_empty_strings for index in row.quoted)
