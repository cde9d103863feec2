"""Reading a CSV file's fields as text in DuckDB, with the whole dialect given."""

from __future__ import annotations

import csv
import re
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from itertools import groupby
from pathlib import Path

from sqlglot import exp

from relix_dialects.portable import Expr
from relix_dialects.sql import cast, function
from relix_federation.errors import SourceError
from relix_federation.files.csv.layout import Layout, unnamed
from relix_federation.files.csv.records import LONGEST_ROW
from relix_federation.files.paths import compression, reader
from relix_federation.local import Workspace
from relix_federation.reading.templates import Part, column, select, sql, struct, union_all
from relix_federation.reading.texts import trimmed

# How many empty fields a ragged row may have beyond the header's.
_SPARE_FIELDS = 16


class Care(Enum):
    """How much a scan allows for, from the fastest to the slowest. What it does not allow for fails the query."""

    TRUSTING = auto()  # no row is empty
    REGULAR = auto()  # every row has the header's width
    RAGGED = auto()  # the lines end in one way
    REWRITTEN = auto()


@dataclass(frozen=True)
class Scan:
    """The rows of a source's files."""

    workspace: Workspace
    layouts: Sequence[Layout]
    declared: Sequence[str]  # the columns that every row must reach
    nulls: Sequence[str]
    care: Care
    _copies: dict[Path, exp.Table] = field(default_factory=dict)

    @property
    def is_direct(self) -> bool:
        """Whether making a query reads no rows."""
        return not any(map(self._needs_copy, self.layouts))

    def texts(self, names: Sequence[str]) -> Expr:
        """A query with the text of the named columns, as t0, t1, …; an empty field is NULL."""
        queries = [self._texts(list(alike), names) for _, alike in groupby(self.layouts, self._dialect)]
        nothing = select({f"t{i}": sql("CAST(NULL AS VARCHAR)") for i in range(len(names))}, sql("range(0)"))
        return union_all(queries or [nothing])

    def check_rows(self) -> None:
        """Raises a SourceError for the first row whose shape is wrong."""
        for layout in self.layouts:
            width, reach = len(layout.names), self._reach(layout)
            for row in layout.rows():
                if row.filled > width:
                    raise SourceError(
                        f"{layout.file}, line {row.line}: the row has {row.filled} values for {width} "
                        f"column{'s' * (width > 1)}. Quote a value that holds {layout.delimiter!r}; "
                        "or set delimiter, or skip if there is a title above the header"
                    )
                if row.filled and len(row.fields) < reach:
                    name = layout.names[reach - 1] or unnamed(reach - 1)
                    raise SourceError(f"{layout.file}, line {row.line}: the row ends before the column {name}")

    def place_of(self, name: str, text: str) -> str:
        """The file, the line and the column where a value first stands."""
        for layout in self.layouts:
            index = layout.index_of(name)
            for row in layout.rows():
                if index < len(row.fields) and row.fields[index].strip() == text.strip():
                    return f"{layout.file}, line {row.line}, column {name}"
        return f"{self.layouts[0].file}, column {name}"

    def _reach(self, layout: Layout) -> int:
        return 1 + max(map(layout.index_of, self.declared), default=0)

    def _dialect(self, layout: Layout) -> object:
        """Equal for files that one scan can read."""
        if self._needs_copy(layout):
            return layout.file
        return replace(layout, file=Path(), head=()), compression(layout.file)

    def _needs_copy(self, layout: Layout) -> bool:
        return self.care is Care.REWRITTEN or layout.encoding != "utf-8-sig" or not _can_skip_preamble(layout)

    def _texts(self, layouts: list[Layout], names: Sequence[str]) -> Expr:
        layout = layouts[0]
        indexes = [layout.index_of(name) for name in names]
        fields = [column(f"f{i}") for i in range(len(layout.names))]
        ragged = self.care in (Care.RAGGED, Care.REWRITTEN) or self._needs_copy(layout)
        # With one column, only a marker other than the empty text tells `""` from a blank line.
        keeps_empty = ragged or len(fields) == 1
        source = self._copy(layout) if self._needs_copy(layout) else _reader(layouts, ragged, keeps_empty)
        query = select(
            {
                f"t{i}": self._text(fields[index], keeps_empty, layout.spaced and index > 0)
                for i, index in enumerate(indexes)
            },
            source,
        )
        if ragged:
            spare = [column(f"f{len(fields) + i}") for i in range(_SPARE_FIELDS)]
            template = "CASE WHEN $long OR ($last IS NULL AND $filled) THEN $failure ELSE $filled OR $single END"
            test = sql(
                template,
                long=_any_filled(spare),
                last=fields[self._reach(layout) - 1],
                filled=_any_filled(fields),
                failure=unexpected(fields[0], "BOOLEAN"),
                single=len(fields) == 1,
            )
            return query.where(test, copy=False)
        return query if len(fields) == 1 else query.where(self._is_row(layout, fields, indexes), copy=False)

    def _is_row(self, layout: Layout, fields: list[Expr], read: Sequence[int]) -> Expr:
        """False for a row of bare delimiters. One field that is filled settles it, at next to no cost."""
        always_filled = (
            index
            for index in (*read, *range(len(fields)))
            if all(index < len(row.fields) and row.fields[index] >= "!" for row in layout.head)
        )
        witness = next(always_filled, None)
        first = fields[witness or 0]
        trusted = self.care is Care.TRUSTING and witness is not None
        # To look at the other fields is to make DuckDB extract them, from every row.
        otherwise = unexpected(first, "BOOLEAN") if trusted else _any_filled(fields)
        return sql("CASE WHEN $first >= '!' THEN TRUE ELSE $otherwise END", first=first, otherwise=otherwise)

    def _text(self, raw: Expr, keeps_empty: bool, spaced: bool) -> Expr:
        text = sql("regexp_replace($raw, '^ ', '')", raw=raw) if spaced else raw
        text = sql("NULLIF($text, '')", text=text) if keeps_empty or spaced else text
        if not self.nulls:
            return text.copy()
        template = "CASE WHEN NOT list_contains($nulls, $bare) THEN $text END"
        return sql(template, nulls=[marker.strip() for marker in self.nulls], bare=trimmed(raw), text=text)

    def _copy(self, layout: Layout) -> exp.Table:
        """A table of the fields of a file that DuckDB cannot take as it is, by way of a plain copy."""
        if layout.file not in self._copies:
            with tempfile.TemporaryDirectory() as folder:
                plain = replace(layout, file=Path(folder, "plain.csv"), delimiter=",", preamble=(), newline="\r\n")
                with plain.file.open("w", encoding="utf-8-sig", newline="") as text:
                    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(row.fields for row in layout.rows())
                everything = sql(
                    "SELECT * FROM $scan", scan=_reader([plain], ragged=True, keeps_empty=True, parallel=False)
                )
                self._copies[layout.file], _ = self.workspace.store(everything)
        return self._copies[layout.file]


def unexpected(text: Expr, type_name: str) -> Expr:
    """A failure that leaves the explaining to a second look at the file. Unlike `error`, it lets filters pass it."""
    return cast(sql("concat('unexpected CSV field ', $text)", text=text), type_name)


def _can_skip_preamble(layout: Layout) -> bool:
    """DuckDB loses rows in silence when the lines that it skips end in different ways or have odd quotes."""
    fields = (part for line in layout.preamble for part in line.removesuffix(layout.newline).split(layout.delimiter))
    ended = all(line.endswith(layout.newline) for line in layout.preamble)
    return ended and all(re.fullmatch(r'[^"\r\n]*|"[^"\r\n]*"', part) for part in fields)


def _any_filled(fields: Sequence[Expr]) -> Expr:
    return sql("$joined <> ''", joined=trimmed(function("concat", *(each.copy() for each in fields))))


def _reader(layouts: Sequence[Layout], ragged: bool, keeps_empty: bool, parallel: bool = True) -> Expr:
    """Only a `parallel` scan notices a quote that never closes; only another pads rows that hold line breaks."""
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
        "parallel": parallel,
        "compression": compression(layout.file),
        "columns": struct(**{f"f{i}": "VARCHAR" for i in range(width)}),
    }
    if keeps_empty:
        # No field that is not quoted can be a line break, so NULL is left to mean a field that the row lacks.
        options |= {"nullstr": "\n", "allow_quoted_nulls": False}
    if ragged:
        options |= {
            "null_padding": True,
            "max_line_size": LONGEST_ROW,
            "buffer_size": 2 * LONGEST_ROW,
        }
    return reader("read_csv", [each.file for each in layouts], **options)
