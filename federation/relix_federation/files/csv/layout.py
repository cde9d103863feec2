"""CSV layout detection: finds the header line and the delimiter."""

from __future__ import annotations

import difflib
import os
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, islice, pairwise
from pathlib import Path

from relix_dialects.checkpoints import checkpoint
from relix_federation.core.errors import SourceError
from relix_federation.files.compression import compression
from relix_federation.files.csv.options import CsvOptions
from relix_federation.files.csv.records import Record, parse_escaped, parse_records
from relix_federation.files.csv.titles import (
    MOST_TITLE_ROWS,
    SAMPLE_ROWS,
    count_title_rows,
    find_table_above,
    has_uniform_width,
    stands_over_numbers,
)
from relix_federation.files.lines import UNDECODED, open_text, read_blocks, undecodable_message
from relix_federation.files.paths import file_errors

_HEAD_CHARACTERS = 2**17
_TAIL_LINES, _TAIL_BYTES = 50, 4096
# Excel's way to name the delimiter.
_SEP_LINE = re.compile(r'("?)sep=(\\t|[^"\r\n])\1[,;\t ]*[\r\n]*', re.IGNORECASE)
_NEEDS_QUOTES = re.compile('[",;|\t\r\n]|^ | $|^\ufeff|^$')


@dataclass(frozen=True)
class Layout:
    file: Path
    encoding: str
    delimiter: str
    names: tuple[str, ...]  # one for each field of a row; empty where the file gives none
    preamble: tuple[str, ...]  # the lines above the rows, the header's included
    newline: str
    spaced: bool  # whether a space after each delimiter is part of it
    has_empty_strings: bool  # whether `""` is one, and not NULL
    head: tuple[Record, ...]  # the first rows
    header: Record | None = field(default=None, compare=False)
    repeated_headers: str = "keep"  # or skip, or refuse
    line_count: int | None = None  # of the rows, if a footer follows them
    footer: int = 0
    lenient: bool = False
    escapes: bool = False

    @cached_property
    def _keys(self) -> list[str]:
        return _keys(self.names)

    def has(self, name: str) -> bool:
        return _fold_name(name) in self._keys

    def index_of(self, name: str) -> int:
        return self._keys.index(_fold_name(name))

    def indexes_of(self, names: Sequence[str]) -> list[int | None]:
        return [self.index_of(name) if self.has(name) else None for name in names]

    def cell(self, row: Record, name: str) -> str:
        index = self.index_of(name) if self.has(name) else len(row.fields)
        return row.fields[index].strip() if index < len(row.fields) else ""

    def is_reordered_header(self, row: Record) -> bool:
        keys = _keys([row.fields[0].removeprefix("\ufeff"), *row.fields[1:]])
        return keys != self._keys and sorted(keys) == sorted(self._keys)

    @contextmanager
    def open_blocks(self) -> Iterator[Iterator[list[str]]]:
        """The lines between the preamble and the footer, some at a time."""
        with open_text(self.file, self.encoding, lenient=self.lenient) as text:
            deque(islice(text, len(self.preamble)), 0)
            yield read_blocks(text, self.line_count)

    def rows(self) -> Iterator[Record]:
        """Every row, parsed by Python. That is slow, so it is kept for locating errors."""
        with self.open_blocks() as blocks:
            yield from self._parse(chain.from_iterable(blocks), len(self.preamble))

    def _parse(self, lines: Iterable[str], before: int) -> Iterator[Record]:
        return (parse_escaped if self.escapes else parse_records)(lines, self.delimiter, before)

    def last_line(self) -> str:
        """The last line that is not blank, or its end. A plain file is not read through for it."""
        if self.line_count is not None or self.encoding != "utf-8-sig" or compression(self.file) != "uncompressed":
            return "".join(self.delimiter.join(row.fields) for row in self.last_rows()[-1:])
        with file_errors(self.file), self.file.open("rb") as stream:
            stream.seek(max(0, stream.seek(0, os.SEEK_END) - _TAIL_BYTES))
            tail = stream.read().decode(errors="replace")
        return re.split("[\r\n]", tail.rstrip(f" \r\n{self.delimiter}"))[-1]

    def last_rows(self) -> list[Record]:
        """The rows on the last few lines, without the empty ones. The first may be the end of a longer one."""
        with self.open_blocks() as blocks:
            tail = deque(enumerate(chain.from_iterable(blocks), len(self.preamble)), _TAIL_LINES)
        rows = self._parse((line for _, line in tail), tail[0][0] if tail else 0)
        return [row for row in rows if row.filled]


def _fold_name(name: str) -> str:
    return name.strip().casefold()


def _keys(header: Sequence[str]) -> list[str]:
    return [_fold_name(name) or default_column_name(index) for index, name in enumerate(header)]


def default_column_name(index: int) -> str:
    """The name of a column whose header is empty."""
    return f"column{index + 1}"


@dataclass(frozen=True)
class _Split:
    """The head of a file as one delimiter splits it, without its empty rows."""

    delimiter: str
    rows: list[Record]


def find_layout(file: Path, options: CsvOptions, declared: Sequence[str] | None, is_one_of_many: bool) -> Layout | None:
    """Detects a file's layout. None for an empty file."""
    checkpoint()
    end = count_lines(file, options) - options.footer if options.footer else None
    with open_text(file, options.encoding, lenient=options.lenient) as text:
        skipped = list(islice(text, options.skip or 0))
        lines = text.readlines(_HEAD_CHARACTERS) + list(islice(text, SAMPLE_ROWS + (options.skip_after_header or 0)))
        whole = not text.read(1)
    if end is not None and end <= len(skipped) + len(lines):
        if lines and end < len(skipped) + options.header:
            raise SourceError(f"{file} has too few lines for footer: {options.footer}")
        lines, whole = lines[: end - len(skipped)], True
    if lines and "\0" in lines[0]:
        raise SourceError(f'{file} is not text in this encoding; if it is UTF-16, say so with encoding: "utf-16"')
    delimiters = options.delimiter or (";\t|," if options.decimal == "," else ",;\t|")  # the likeliest first
    if (top := skipped or lines) and (named := _SEP_LINE.fullmatch(top[0])):
        delimiters = options.delimiter or named[2].replace("\\t", "\t")
        skipped = skipped or [lines.pop(0)]

    def split(delimiter: str) -> _Split:
        found = list(parse_records(lines, delimiter, len(skipped)))
        return _Split(delimiter, [row for row in (found if whole else found[:-1] or found) if row.filled])

    splits = [split(delimiter) for delimiter in delimiters]
    splits = [each for each in splits if each.rows]
    names = options.columns or declared
    if not splits and (options.header or not names):
        return None
    if options.header and declared and not options.columns:
        chosen, start = _find_header_by_names(file, splits, declared, options, is_one_of_many)
    elif options.header:
        chosen, start = _find_header_by_shape(splits, options)
    elif names:
        splits = list(map(_without_odd_widths, splits)) if options.lenient else splits
        chosen, start = _choose_headerless_split(file, splits or [split(delimiters[0])], len(names)), 0
    else:
        raise SourceError(f"{file} has no header, so its columns need names: give a schema or columns")

    first = chosen.rows[start].fields if chosen.rows else []
    given = [name.strip() for name in first] if options.header and not options.columns else list(names or ())
    above = chosen.rows[start].end if options.header else len(skipped)
    every_line = skipped + lines
    header = chosen.rows[start] if options.header else None
    if header and UNDECODED.search("".join(header.fields)):
        raise SourceError(f"{file}, line {header.line}: {undecodable_message(options.encoding)}")
    above = min(above + (options.skip_after_header or 0), len(every_line))
    head = tuple(row for row in chosen.rows[start:] if row.line > above)
    repeated_headers = options.repeated_headers or "keep"
    if header and options.repeated_headers != "keep":
        bare = [line.rstrip("\r\n").removeprefix("\ufeff") for line in every_line]
        preamble = set(bare[:above]) if bare[header.line - 1] in bare[above:] else set()
        others = tuple(row for row in head if bare[row.line - 1] not in preamble)
        repeated_headers = options.repeated_headers or _judge_repeats(header, others)
        head = head if repeated_headers == "keep" else others
    newline = re.search("\r\n|\r|\n|$", every_line[max(above - 1, 0)] if every_line else "")
    return Layout(
        file,
        options.encoding,
        chosen.delimiter,
        names=(*given, *[""] * (len(first) - len(given))),
        preamble=tuple(every_line[:above]),
        newline=(newline and newline[0]) or "\n",
        spaced=options.header
        and not options.delimiter
        and _is_spaced("".join(every_line[chosen.rows[start].line - 1 :]), chosen.delimiter),
        has_empty_strings=not (chosen.rows and _quotes_all_text(chosen.rows[start])),
        head=head,
        header=header,
        repeated_headers=repeated_headers,
        line_count=None if end is None else max(end - above, 0),
        footer=options.footer or 0,
        lenient=options.lenient,
    )


def count_lines(file: Path, options: CsvOptions) -> int:
    """The number of the last line that is no empty row."""
    read = last = 0
    blank = f" \t\r\n\x1a,;|{options.delimiter or ''}"
    with open_text(file, options.encoding, lenient=True) as text:
        for block in read_blocks(text):
            last = next((read + i for i in range(len(block), 0, -1) if block[i - 1].strip(blank)), last)
            read += len(block)
    return last


def _without_odd_widths(split: _Split) -> _Split:
    """The split without the few rows that have another width than most, below the first that has theirs."""
    usual, count = Counter(len(row.fields) for row in split.rows).most_common(1)[0]
    start = next(i for i, row in enumerate(split.rows) if len(row.fields) == usual)
    # A title may outnumber the rows of a short table.
    if usual == 1 or count * 2 <= len(split.rows) - start:
        return split
    return _Split(split.delimiter, [row for i, row in enumerate(split.rows) if i < start or len(row.fields) == usual])


def _first_export(split: _Split) -> _Split:
    """The split without the exports that were joined on, if they have titles: those are no rows of its table."""
    rows = split.rows
    start = next((i for i, row in enumerate(rows[:MOST_TITLE_ROWS]) if row.filled > 1), 0)
    again = (i - start for i in range(2 * start + 2, len(rows)) if rows[i].fields == rows[start].fields)
    return _Split(split.delimiter, rows[: next(again, None)]) if start else split


def _judge_repeats(header: Record, rows: Sequence[Record]) -> str:
    """What to do with a line that is the header again. Among numbers it is no row, but among texts it may be one."""
    if not any(map(str.isalpha, "".join(header.fields))):
        return "keep"
    if stands_over_numbers(header, rows):
        return "skip"
    return "refuse" if header.filled > 1 else "keep"


def _is_spaced(table: str, delimiter: str) -> bool:
    """Whether the table was typed as `a, b`: with a space after every delimiter, and none at the end of a value."""
    mark = re.escape(delimiter)
    if re.search(f'{mark} ?" ', table):
        return False  # a space that was quoted could not be told from the delimiter's
    unquoted = re.sub('"[^"]*"', '"', table)
    otherwise = rf'{mark}[^ "\r\n]|[^\s{mark}] +(?:{mark}|[\r\n]|$)'
    return f"{delimiter} " in unquoted.splitlines()[0] and not re.search(otherwise, unquoted)


def _quotes_all_text(row: Record) -> bool:
    """Whether the row's writer quotes text needlessly. Such a writer gives a missing value as `""` too."""
    bare = (text for index, text in enumerate(row.fields) if index not in row.quoted)
    is_needless = (not _NEEDS_QUOTES.search(row.fields[index]) for index in row.quoted)
    return any(is_needless) and all(re.fullmatch(r"[-+\d.\s]*", text) for text in bare)


def _find_header_by_names(
    file: Path, splits: list[_Split], declared: Sequence[str], options: CsvOptions, is_one_of_many: bool
) -> tuple[_Split, int]:
    """The first row that has every declared name."""

    def missing(row: Record) -> list[str]:
        present = set(_keys(row.fields))
        return [name for name in declared if _fold_name(name) not in present]

    reach = 1 if options.skip is not None else MOST_TITLE_ROWS
    places = [(each, start) for each in splits for start in range(min(reach, len(each.rows)))]

    def distance(place: tuple[_Split, int]) -> tuple[int, int]:
        row = place[0].rows[place[1]]
        return len(missing(row)), row.line

    chosen, start = min(places, key=distance)
    row = chosen.rows[start]
    absent = missing(row)
    if absent and not (options.union_by_name and len(absent) < len(declared)):
        if len(absent) == len(declared):
            chosen, start = _find_header_by_shape(splits, options)
            row = chosen.rows[start]
        header = [name.strip() for name in row.fields]
        close = difflib.get_close_matches(_fold_name(absent[0]), [_fold_name(name) for name in header], 1)
        hint = f"Did you mean '{close[0]}'?" if close else "If that is not the header, set delimiter, skip or header"
        if is_one_of_many and len(absent) < len(declared):
            hint += f"{'' if close else '.'} To read NULL where a file lacks a column, say union_by_name: true"
        shown = ", ".join(header)[:300]
        raise SourceError(f"{file} has no column '{absent[0]}': line {row.line} names {shown}. {hint}")
    if table := find_table_above(chosen.rows, start):
        raise SourceError(
            f"{file}, line {table.line}: rows of a table stand above the header on line {row.line}, and a table is "
            f"no title. To leave them out, say skip: {row.line - 1}"
        )
    return chosen, start


def _find_header_by_shape(splits: list[_Split], options: CsvOptions) -> tuple[_Split, int]:
    """Finds the header without declared names: the delimiter that gives a table, under whatever is plainly a title."""
    splits = [_first_export(_without_odd_widths(each) if options.lenient else each) for each in splits]
    places = [(each, 0 if options.skip is not None else count_title_rows(each.rows)) for each in splits]

    def merit(place: tuple[_Split, int]) -> tuple[int, ...]:
        each, start = place
        width = each.rows[start].filled
        fits = width > 1 and has_uniform_width(each.rows[start:])
        named = not options.columns or width == len(options.columns)
        return named and fits, fits, not _splits_numbers(each, start + 1) and width > 1, width

    return max(places, key=merit)


def _splits_numbers(split: _Split, start: int) -> bool:
    """Whether the delimiter is a comma that only ever stands between two digits, and so may be a decimal mark."""
    joints = [pair for row in split.rows[start : start + SAMPLE_ROWS] for pair in pairwise(row.fields)]
    return split.delimiter == "," and bool(joints) and all(a[-1:].isdigit() and b[:1].isdigit() for a, b in joints)


def _choose_headerless_split(file: Path, splits: list[_Split], width: int) -> _Split:
    """The delimiter that gives every row enough fields."""
    fitting = [each for each in splits if all(len(row.fields) >= width for row in each.rows[:SAMPLE_ROWS])]
    if width == 1 or not fitting:
        return splits[0] if width == 1 else max(splits, key=lambda each: len(each.rows[0].fields))
    if len(fitting) > 1 and _splits_numbers(fitting[0], 0):
        raise SourceError(
            f"{file}, line {fitting[0].rows[0].line}: both ',' and {fitting[1].delimiter!r} could separate "
            "the fields; say which with delimiter"
        )
    return fitting[0]
