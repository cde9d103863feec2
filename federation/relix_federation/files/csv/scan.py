"""Reading a CSV file's fields as text in DuckDB, with the whole dialect given."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import partial
from itertools import groupby
from pathlib import Path

from sqlglot import exp

from relix_dialects.duckdb.templates import (
    Transform,
    cases,
    column,
    file_number,
    reader_call,
    select,
    struct,
    union_all,
)
from relix_dialects.portable import Expr
from relix_dialects.sql import cast, function
from relix_dialects.templates import Part, fill
from relix_federation.core.local_tables import FILE_NUMBER, Workspace
from relix_federation.core.process.temporary_folders import discard
from relix_federation.decoding.spooled_queries import read_spool, spool_query
from relix_federation.decoding.texts import trim_blanks
from relix_federation.files.compression import compression, duckdb_can_unpack, open_bytes
from relix_federation.files.csv.layout import Layout
from relix_federation.files.csv.odd_rows import raise_bad_row
from relix_federation.files.csv.records import LONGEST_ROW, Record
from relix_federation.files.lines import LAST, NUMBER, Refuse

# How many empty fields a ragged row may have beyond the header's.
_SPARE_FIELDS = 16
_NAMES_COMPARED = 3
_NO_TEXT = "CAST(NULL AS VARCHAR)"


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
    # The spools of numbered rows that are read in place of some files.
    spools: Mapping[Path, Path] = field(default_factory=dict)
    # For some columns, what to make of their text.
    masks: Mapping[str, Transform] = field(default_factory=dict)
    _has_empty_quotes: dict[Path, bool] = field(default_factory=dict)
    can_be_pruned: bool = False  # whether another query may read only some of the files

    @property
    def is_direct(self) -> bool:
        """Whether making a query reads no rows."""
        return not any(map(self._needs_copy, self.layouts))

    def texts(self, names: Sequence[str], strings: Collection[int] = ()) -> Expr:
        """A query with the text of the named columns, as t0, t1, …. Only those at `strings` can be the empty string."""
        groups = (list(alike) for _, alike in groupby(self.layouts, self._dialect))
        queries = [self._texts(alike, alike[0].indexes_of(names), strings) for alike in groups]
        nulls = {f"t{i}": fill(_NO_TEXT) for i in range(len(names))}
        rows = union_all(queries or [select({**nulls, FILE_NUMBER: fill("0")}, fill("range(0)"))])
        if not self.masks:
            return rows
        masks = (self.masks.get(name, lambda text: text) for name in names)
        return select({f"t{i}": mask(column(f"t{i}")) for i, mask in enumerate(masks)}, rows)

    def numbered_texts(self, layout: Layout, names: Sequence[str], strings: Collection[int]) -> Expr:
        """The same for one file that has a spool, with each row's lines."""
        query = self._texts([layout], layout.indexes_of(names), strings)
        return query.select(NUMBER.copy(), LAST.copy(), copy=False)

    def locate(self, name: str, text: str) -> tuple[Layout, Record] | None:
        """The row where a value first stands."""
        rows = ((layout, row) for layout in self.layouts for row in layout.rows())
        return next(((layout, row) for layout, row in rows if layout.cell(row, name) == text.strip()), None)

    def spool_rows(self, layout: Layout, refuse: Refuse) -> Path:
        """Spools a file's rows with their lines. Those of a wrong shape are left out, once `refuse` has been told."""
        from relix_federation.files.csv.copies import write_numbered_copy
        from relix_federation.files.csv.escaped import write_unescaped_copy

        plain = self._plain_layout(layout)
        if layout.escapes:
            has_long_rows = write_unescaped_copy(layout, self.nulls, plain.file, refuse)
        else:
            has_long_rows = write_numbered_copy(layout, self._required_width(layout), plain.file, refuse)
        plain = replace(plain, newline="\r\n", names=("", "", *layout.names))
        lines = {name.name: cast(column(f"f{i}"), "BIGINT") for i, name in enumerate((NUMBER, LAST))}
        fields = {f"f{i}": column(f"f{i + 2}") for i in range(len(layout.names))}
        return self._spool(plain, select({**lines, **fields}, _reader([plain], long_rows=has_long_rows)))

    def _required_width(self, layout: Layout) -> int:
        return 1 + max((index for index in layout.indexes_of(self.declared) if index is not None), default=0)

    def _dialect(self, layout: Layout) -> object:
        """A grouping key, equal for files that one scan can read."""
        if self._needs_copy(layout):
            return layout.file
        return replace(layout, file=Path(), head=()), compression(layout.file)

    def _needs_copy(self, layout: Layout) -> bool:
        if self.mode is ScanMode.REWRITTEN or layout.encoding != "utf-8-sig" or not _can_skip_preamble(layout):
            return True
        if layout.escapes or layout.line_count is not None or not duckdb_can_unpack(layout.file):
            return True
        # DuckDB tells an empty field from one that is missing or from `""`, but not from both.
        if self.mode is ScanMode.RAGGED and layout.has_empty_strings and layout.file not in self._has_empty_quotes:
            self._has_empty_quotes[layout.file] = _has_empty_quotes(layout)
        return self.mode is ScanMode.RAGGED and self._has_empty_quotes.get(layout.file, False)

    def _texts(self, layouts: list[Layout], indexes: Sequence[int | None], strings: Collection[int]) -> exp.Select:
        layout = layouts[0]
        fields = [column(f"f{i}") for i in range(len(layout.names))]
        copied = self._needs_copy(layout)
        ragged = self.mode is ScanMode.RAGGED and not copied
        gives_empty = layout.has_empty_strings or (not copied and (ragged or len(fields) == 1))
        results = {}
        for i, index in enumerate(indexes):
            if index is None:
                results[f"t{i}"] = fill(_NO_TEXT)
                continue
            # A guess fails on the empty string as on any surprise, so a clean file is spared the test.
            stays = layout.has_empty_strings and not ragged and (i in strings or self.mode is ScanMode.OPTIMISTIC)
            text = self._text(fields[index], gives_empty and not stays, layout.spaced and index > 0)
            # Where there are escapes, the copy has told NULL from a text that only spells its marker.
            results[f"t{i}"] = text if layout.escapes else self._without_nulls(fields[index], text)
        if self.file_numbers is not None:
            numbers = [self.file_numbers[each.file] for each in layouts]
            results[FILE_NUMBER] = fill("$n", n=numbers[0]) if copied else file_number(numbers)
        if copied:
            return select(results, read_spool(self._copy(layout)))
        query = select(results, _reader(layouts, ragged=ragged))
        if ragged:
            return query.where(_unless_header(layout, fields, self._is_ragged_row(layout, fields)), copy=False)
        if len(fields) > 1:
            return query.where(self._is_row(layout, fields, [i for i in indexes if i is not None]), copy=False)
        if layout.repeated_headers == "keep":
            return query
        return query.where(_unless_header(layout, fields, exp.true()), copy=False)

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
            otherwise = _unless_header(layout, fields, otherwise)
        is_plain = fill("$first >= '!'", first=first)
        if layout.repeated_headers != "keep":
            is_plain = fill("$plain AND NOT $named", plain=is_plain, named=_is_name(layout, fields, witness or 0))
        return fill("CASE WHEN $plain THEN TRUE ELSE $otherwise END", plain=is_plain, otherwise=otherwise)

    def _text(self, raw: Expr, empty_is_null: bool, spaced: bool) -> Expr:
        text = fill("regexp_replace(NULLIF($raw, ' '), '^ ', '')", raw=raw) if spaced else raw
        return fill("NULLIF($text, '')", text=text) if empty_is_null else text

    def _without_nulls(self, raw: Expr, text: Expr) -> Expr:
        if not self.nulls:
            return text
        template = "CASE WHEN NOT list_contains($nulls, $bare) THEN $text END"
        return fill(template, nulls=[marker.strip() for marker in self.nulls], bare=trim_blanks(raw), text=text)

    def _copy(self, layout: Layout) -> Path:
        """A spool of the fields of a file that DuckDB cannot take as it is, by way of a plain copy."""
        if layout.file in self.spools:
            return self.spools[layout.file]
        is_regular = self.mode is ScanMode.REGULAR and not layout.escapes
        markers = tuple(self.nulls) if layout.escapes else ()
        key = "csv", replace(layout, head=()), self._required_width(layout), is_regular, markers
        if is_regular:
            return self.workspace.once(key, lambda: self._transcode(layout))
        return self.workspace.once(key, lambda: self.spool_rows(layout, partial(raise_bad_row, layout)))

    def _plain_layout(self, layout: Layout) -> Layout:
        file = self.workspace.scratch_file()
        return replace(layout, file=file, encoding="utf-8-sig", preamble=(), spaced=False, line_count=None)

    def _transcode(self, layout: Layout) -> Path:
        """Spools a file whose rows are regular."""
        plain = self._plain_layout(layout)
        # What could not be decoded stays so, and fails the scan.
        with (
            layout.open_blocks() as blocks,
            plain.file.open("w", encoding="utf-8-sig", errors="surrogatepass", newline="") as out,
        ):
            out.writelines(map("".join, blocks))
        every = range(len(layout.names))
        rows = replace(self, nulls=(), file_numbers=None)._texts([plain], every, every)
        return self._spool(plain, select({f"f{i}": column(f"t{i}") for i in every}, rows))

    def _spool(self, plain: Layout, rows: Expr) -> Path:
        try:
            return spool_query(self.workspace, rows)
        finally:
            discard(plain.file)


def _is_name(layout: Layout, fields: Sequence[Expr], index: int) -> Expr:
    """Whether a field is as in the header. A file that was joined on may have brought its byte order mark."""
    assert layout.header
    name = layout.header.fields[index] if index < len(layout.header.fields) else ""
    marked = ["\ufeff" + (f'"{name}"' if 0 in layout.header.quoted else name)] if index == 0 else []
    return exp.paren(exp.or_(*(fill("$text = $name", text=fields[index], name=each) for each in (name, *marked))))


def _unless_header(layout: Layout, fields: Sequence[Expr], is_row: Expr) -> Expr:
    """`is_row`, made to fail on a row that has the header's names. Only Python can tell if it is the same line."""
    if layout.header is None or layout.repeated_headers == "keep":
        return is_row
    named = [index for index, name in enumerate(layout.header.fields) if name][:_NAMES_COMPARED]
    is_header = exp.and_(*(_is_name(layout, fields, index) for index in named))
    return cases([(exp.paren(is_header), fail_on_field(fields[named[0]], "BOOLEAN"))], is_row)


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
