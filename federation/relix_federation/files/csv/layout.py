"""CSV layout detection: finds the header line and the delimiter."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, pairwise
from pathlib import Path

from relix_federation.core.errors import SourceError
from relix_federation.files.csv.options import CsvOptions
from relix_federation.files.csv.records import Record, open_text, parse_records
from relix_federation.files.csv.titles import (
    MOST_TITLE_ROWS,
    SAMPLE_ROWS,
    count_title_rows,
    find_table_above,
    has_uniform_width,
)

_HEAD_CHARACTERS = 2**17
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

    @cached_property
    def _keys(self) -> list[str]:
        return _keys(self.names)

    def has(self, name: str) -> bool:
        return _fold_name(name) in self._keys

    def index_of(self, name: str) -> int:
        return self._keys.index(_fold_name(name))

    def rows(self) -> Iterator[Record]:
        """Every row, parsed by Python. That is slow, so it is kept for locating errors and rewriting files."""
        with open_text(self.file, self.encoding) as text:
            skipped = len(self.preamble)
            yield from parse_records(islice(text, skipped, None), self.delimiter, skipped, strict_for=self.file)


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


def find_layout(file: Path, options: CsvOptions, declared: Sequence[str] | None) -> Layout | None:
    """Detects a file's layout. None for an empty file."""
    with open_text(file, options.encoding) as text:
        skipped = list(islice(text, options.skip or 0))
        lines = text.readlines(_HEAD_CHARACTERS) + list(islice(text, SAMPLE_ROWS))
        whole = not text.read(1)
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
        chosen, start = _find_header_by_names(file, splits, declared, options)
    elif options.header:
        chosen, start = _find_header_by_shape(splits, options)
    elif names:
        chosen, start = _choose_headerless_split(file, splits or [split(delimiters[0])], len(names)), 0
    else:
        raise SourceError(f"{file} has no header, so its columns need names: give a schema or columns")

    first = chosen.rows[start].fields if chosen.rows else []
    given = [field.strip() for field in first] if options.header and not options.columns else list(names or ())
    above = chosen.rows[start].end if options.header else len(skipped)
    every_line = skipped + lines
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
        head=tuple(chosen.rows[start + options.header :]),
    )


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
    bare = (field for index, field in enumerate(row.fields) if index not in row.quoted)
    is_needless = (not _NEEDS_QUOTES.search(row.fields[index]) for index in row.quoted)
    return any(is_needless) and all(re.fullmatch(r"[-+\d.\s]*", field) for field in bare)


def _find_header_by_names(
    file: Path, splits: list[_Split], declared: Sequence[str], options: CsvOptions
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
    if absent := missing(row):
        if len(absent) == len(declared):
            chosen, start = _find_header_by_shape(splits, options)
            row = chosen.rows[start]
        header = [field.strip() for field in row.fields]
        close = difflib.get_close_matches(_fold_name(absent[0]), [_fold_name(field) for field in header], 1)
        hint = f"Did you mean '{close[0]}'?" if close else "If that is not the header, set delimiter, skip or header"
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
