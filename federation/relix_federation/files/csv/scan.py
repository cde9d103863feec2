"""Reading a CSV file's fields as text in DuckDB, with the whole dialect given."""

from __future__ import annotations

import re
import shutil
import tempfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from itertools import groupby, islice
from pathlib import Path

from sqlglot import exp

from relix_dialects.duckdb.templates import column, file_number, reader_call, select, struct, union_all
from relix_dialects.portable import Expr
from relix_dialects.sql import cast, function
from relix_dialects.templates import Part, fill
from relix_federation.core.errors import SourceError
from relix_federation.core.local_tables import FILE_NUMBER, Workspace
from relix_federation.decoding.texts import trim_blanks
from relix_federation.files.compression import compression, duckdb_can_unpack, open_bytes
from relix_federation.files.csv.layout import Layout, default_column_name
from relix_federation.files.csv.records import LONGEST_ROW, Record, open_text

# How many empty fields a ragged row may have beyond the header's.
_SPARE_FIELDS = 16


class ScanMode(Enum):
    """A scan's tolerance of irregular rows, from the fastest mode to the slowest. A row that it does not tolerate fails
    the query.
    """

    OPTIMISTIC = auto()  # no row is empty
    REGULAR = auto()  # every row has the header's width, and none holds only blanks
    RAGGED = auto()  # the lines end in one way
    REWRITTEN = auto()


@dataclass(frozen=True)
class Scan:
    """The rows of a source's files."""

    workspace: Workspace
    layouts: Sequence[Layout]
    declared: Sequence[str]  # the columns that every row must reach
    nulls: Sequence[str]
    mode: ScanMode
    file_numbers: Mapping[Path, int] | None = None  # if each row is to come with its file's
    _copies: dict[Path, exp.Table] = field(default_factory=dict)
    _has_empty_quotes: dict[Path, bool] = field(default_factory=dict)

    @property
    def is_direct(self) -> bool:
        """Whether making a query reads no rows."""
        return not any(map(self._needs_copy, self.layouts))

    def texts(self, names: Sequence[str], strings: Collection[int] = ()) -> Expr:
        """A query with the text of the named columns, as t0, t1, …. Only those at `strings` can be the empty string."""
        groups = (list(alike) for _, alike in groupby(self.layouts, self._dialect))
        queries = [self._texts(alike, [alike[0].index_of(name) for name in names], strings) for alike in groups]
        nulls = {f"t{i}": fill("CAST(NULL AS VARCHAR)") for i in range(len(names))}
        return union_all(queries or [select({**nulls, FILE_NUMBER: fill("0")}, fill("range(0)"))])

    def check_rows(self) -> None:
        """Raises a SourceError for the first row whose shape is wrong."""
        for layout in self.layouts:
            for _ in self._checked_rows(layout):
                pass

    def _checked_rows(self, layout: Layout) -> Iterator[Record]:
        width, reach = len(layout.names), self._required_width(layout)
        for row in layout.rows():
            if len(row.fields) > width and row.filled > width:
                raise SourceError(
                    f"{layout.file}, line {row.line}: the row has {row.filled} values for {width} "
                    f"column{'s' * (width > 1)}. Quote a value that holds {layout.delimiter!r}; "
                    "or set delimiter, or skip if there is a title above the header"
                )
            if len(row.fields) < reach and row.filled:
                name = layout.names[reach - 1] or default_column_name(reach - 1)
                raise SourceError(f"{layout.file}, line {row.line}: the row ends before the column {name}")
            if len(row.fields) >= reach and _holds_values(layout, row):
                yield row

    def place_of(self, name: str, text: str) -> str:
        """The file, the line and the column where a value first stands."""
        for layout in self.layouts:
            index = layout.index_of(name)
            for row in layout.rows():
                if index < len(row.fields) and row.fields[index].strip() == text.strip():
                    return f"{layout.file}, line {row.line}, column {name}"
        return f"{self.layouts[0].file}, column {name}"

    def _required_width(self, layout: Layout) -> int:
        return 1 + max(map(layout.index_of, self.declared), default=0)

    def _dialect(self, layout: Layout) -> object:
        """A grouping key, equal for files that one scan can read."""
        if self._needs_copy(layout):
            return layout.file
        return replace(layout, file=Path(), head=()), compression(layout.file)

    def _needs_copy(self, layout: Layout) -> bool:
        if self.mode is ScanMode.REWRITTEN or layout.encoding != "utf-8-sig" or not _can_skip_preamble(layout):
            return True
        if not duckdb_can_unpack(layout.file):
            return True
        # DuckDB tells an empty field from one that is missing or from `""`, but not from both.
        if self.mode is ScanMode.RAGGED and layout.has_empty_strings and layout.file not in self._has_empty_quotes:
            self._has_empty_quotes[layout.file] = _has_empty_quotes(layout)
        return self.mode is ScanMode.RAGGED and self._has_empty_quotes.get(layout.file, False)

    def _texts(self, layouts: list[Layout], indexes: Sequence[int], strings: Collection[int]) -> Expr:
        layout = layouts[0]
        fields = [column(f"f{i}") for i in range(len(layout.names))]
        copied = self._needs_copy(layout)
        ragged = self.mode is ScanMode.RAGGED and not copied
        gives_empty = layout.has_empty_strings or (not copied and (ragged or len(fields) == 1))
        results = {}
        for i, index in enumerate(indexes):
            # A guess fails on the empty string as on any surprise, so a clean file is spared the test.
            stays = layout.has_empty_strings and not ragged and (i in strings or self.mode is ScanMode.OPTIMISTIC)
            results[f"t{i}"] = self._text(fields[index], gives_empty and not stays, layout.spaced and index > 0)
        if self.file_numbers is not None:
            numbers = [self.file_numbers[each.file] for each in layouts]
            results[FILE_NUMBER] = fill("$n", n=numbers[0]) if copied else file_number(numbers)
        if copied:
            return select(results, self._copy(layout))
        query = select(results, _reader(layouts, ragged=ragged))
        if ragged:
            return query.where(self._is_ragged_row(layout, fields), copy=False)
        return query if len(fields) == 1 else query.where(self._is_row(layout, fields, indexes), copy=False)

    def _is_ragged_row(self, layout: Layout, fields: list[Expr]) -> Expr:
        spare = [column(f"f{len(fields) + i}") for i in range(_SPARE_FIELDS)]
        template = """CASE WHEN $long OR ($last IS NULL AND $filled) THEN $failure WHEN $filled OR $single THEN TRUE
                           WHEN $second IS NOT NULL AND $joined <> '' THEN $failure ELSE FALSE END"""
        return fill(
            template,
            long=_any_filled(spare),
            last=fields[self._required_width(layout) - 1],
            filled=_any_filled(fields),
            failure=fail_on_field(fields[0], "BOOLEAN"),
            single=len(fields) == 1,
            second=column("f1"),
            joined=_concat_fields(fields),
        )

    def _is_row(self, layout: Layout, fields: list[Expr], read: Sequence[int]) -> Expr:
        """A predicate that is false for a row of bare delimiters. One filled field decides it, at next to no cost."""
        always_filled = (
            index
            for index in (*read, *range(len(fields)))
            if all(index < len(row.fields) and row.fields[index] >= "!" for row in layout.head)
        )
        witness = next(always_filled, None)
        first = fields[witness or 0]
        trusted = self.mode is ScanMode.OPTIMISTIC and witness is not None
        # To look at the other fields is to make DuckDB extract them, from every row.
        otherwise = fail_on_field(first, "BOOLEAN")
        if not trusted:
            # Whether blanks were quoted, and so are values, only Python can tell.
            otherwise = fill(
                "CASE WHEN $filled THEN TRUE WHEN $joined <> '' THEN $failure ELSE $any IS NOT NULL END",
                filled=_any_filled(fields),
                joined=_concat_fields(fields),
                failure=otherwise,
                any=function("coalesce", *(each.copy() for each in fields)),
            )
        return fill("CASE WHEN $first >= '!' THEN TRUE ELSE $otherwise END", first=first, otherwise=otherwise)

    def _text(self, raw: Expr, empty_is_null: bool, spaced: bool) -> Expr:
        text = fill("regexp_replace(NULLIF($raw, ' '), '^ ', '')", raw=raw) if spaced else raw
        text = fill("NULLIF($text, '')", text=text) if empty_is_null else text
        if not self.nulls:
            return text
        template = "CASE WHEN NOT list_contains($nulls, $bare) THEN $text END"
        return fill(template, nulls=[marker.strip() for marker in self.nulls], bare=trim_blanks(raw), text=text)

    def _copy(self, layout: Layout) -> exp.Table:
        """A table of the fields of a file that DuckDB cannot take as it is, by way of a plain copy."""
        if layout.file not in self._copies:
            with tempfile.TemporaryDirectory() as folder:
                plain = replace(layout, file=Path(folder, "plain.csv"), encoding="utf-8-sig", preamble=(), spaced=False)
                copy = self._transcode if self.mode is ScanMode.REGULAR else self._rewrite
                self._copies[layout.file], _ = self.workspace.store(copy(layout, plain))
        return self._copies[layout.file]

    def _transcode(self, layout: Layout, plain: Layout) -> Expr:
        """Writes the text below the header to `plain`'s file, and gives a query of its fields."""
        with (
            open_text(layout.file, layout.encoding) as text,
            plain.file.open("w", encoding="utf-8-sig", newline="") as out,
        ):
            list(islice(text, len(layout.preamble)))
            shutil.copyfileobj(text, out)
        every = range(len(layout.names))
        rows = replace(self, nulls=(), file_numbers=None)._texts([plain], every, every)
        return select({f"f{i}": column(f"t{i}") for i in every}, rows)

    def _rewrite(self, layout: Layout, plain: Layout) -> Expr:
        """Like `_transcode`, but row by row."""
        plain = replace(plain, delimiter=",", newline="\r\n", names=(*layout.names, ""), has_empty_strings=True)
        with plain.file.open("w", encoding="utf-8-sig", newline="") as out:
            out.writelines(_plain_line(layout, row) for row in self._checked_rows(layout))
        return fill("SELECT * FROM $scan", scan=_reader([plain], long_rows=True))


def fail_on_field(text: Expr, type_name: str) -> Expr:
    """A failure that leaves `diagnose` to explain why. Unlike `error`, it does not block filter pushdown."""
    return cast(fill("concat('unexpected CSV field ', $text)", text=text), type_name)


def _can_skip_preamble(layout: Layout) -> bool:
    """Whether DuckDB can skip the preamble. It silently loses rows when those lines end in different ways or have odd
    quotes.
    """
    fields = (part for line in layout.preamble for part in line.removesuffix(layout.newline).split(layout.delimiter))
    ended = all(line.endswith(layout.newline) for line in layout.preamble)
    return ended and all(re.fullmatch(r'[^"\r\n]*|"[^"\r\n]*"', part) for part in fields)


def _any_filled(fields: Sequence[Expr]) -> Expr:
    return fill("$joined <> ''", joined=trim_blanks(_concat_fields(fields)))


def _concat_fields(fields: Sequence[Expr]) -> Expr:
    return function("concat", *(each.copy() for each in fields))


def _has_empty_quotes(layout: Layout) -> bool:
    """Whether a field may be `""`."""
    mark = re.escape(layout.delimiter.encode())
    pattern = re.compile(rb'""(?<![^ \r\n%b]"")(?![^ \r\n%b])' % (mark, mark))
    with open_bytes(layout.file) as stream:
        return any(map(pattern.search, iter(lambda: stream.read(2**20) + stream.readline(), b"")))


def _plain_line(layout: Layout, row: Record) -> str:
    """A row with every value quoted and NULL bare, and one more field, so that no line is blank."""
    width = len(layout.names)
    written = [""] * width
    for index, text in enumerate(row.fields[:width]):
        if text or (layout.has_empty_strings and index in row.quoted):
            written[index] = '"' + text.replace('"', '""') + '"'
    return ",".join(written) + ",0\r\n"


def _holds_values(layout: Layout, row: Record) -> bool:
    if len(layout.names) == 1:
        return bool(row.fields)
    return bool(row.filled) or any(row.fields[index] or layout.has_empty_strings for index in row.quoted)


def _reader(layouts: Sequence[Layout], *, ragged: bool = False, long_rows: bool = False) -> Expr:
    layout = layouts[0]
    width = len(layout.names) + _SPARE_FIELDS * ragged
    # Strict mode is the default. Asking for it, beside a new_line of CRLF, makes DuckDB drop rows.
    options: dict[str, Part] = {
        "auto_detect": False,
        "header": False,
        "skip": len(layout.preamble),
        "delim": layout.delimiter,
        "quote": '"',
        "escape": '"',
        "comment": "",
        "new_line": layout.newline.replace("\r", "\\r").replace("\n", "\\n"),
        # Only a parallel scan notices a quote that never closes, and only another is safe with a copy's long rows.
        "parallel": not long_rows,
        "allow_quoted_nulls": not layout.has_empty_strings,
        "compression": compression(layout.file),
        "columns": struct(**{f"f{i}": "VARCHAR" for i in range(width)}),
    }
    if ragged or width == 1:
        # No field that is not quoted can be a line break, so NULL is left to mean a field that the row lacks.
        options |= {"nullstr": "\n", "allow_quoted_nulls": False}
    if ragged:
        options["null_padding"] = True
    if ragged or long_rows:
        options |= {"max_line_size": LONGEST_ROW, "buffer_size": 2 * LONGEST_ROW}
    return reader_call("read_csv", [each.file for each in layouts], **options)
