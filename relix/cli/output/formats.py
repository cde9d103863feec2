"""Rows as text for a person or a pipe."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from relix.algebra.values import display, escape_controls
from relix.api.results.json_text import json_text
from relix.api.results.table_text import format_table
from relix.errors import QueryExecutionError
from relix_federation.files.writing.formulas import ESCAPE, FORMULA, Formulas, formula_message

FORMATS = ("table", "csv", "tsv", "json", "ndjson", "markdown")
WIDTH = 80

_TSV_ESCAPES = str.maketrans({"\\": "\\\\", "\t": "\\t", "\n": "\\n", "\r": "\\r"})
_NEEDS_QUOTES = re.compile('[,"\r\n]')
_NEEDS_QUOTES_BESIDE_NULL = re.compile('[,"\r\n]|^$')
# A reader tells the delimiter, and whether a space is part of it, from the header.
_NAME_NEEDS_QUOTES = re.compile('[,"\r\n;|\t]|^ ')
_ANYTHING = re.compile("")
_FORMULA = re.compile(FORMULA)

Values = Sequence[object]


@dataclass(frozen=True)
class OutputFormat:
    """An output format. `null` overrides its text for NULL. With `labelled`, each JSON object names its query.

    A table with a `width` fits that many of a terminal's columns. `wider` says how to see those that it leaves out.
    """

    format: str
    header: bool = True
    null: str | None = None
    labelled: bool = False
    formulas: Formulas = "refuse"
    width: int | None = None
    wider: str = "-o markdown"

    def lines(self, label: str, names: Sequence[str], rows: Iterable[Values]) -> Iterator[str]:
        match self.format:
            case "table":
                return self.table(label, names, rows)
            case "csv":
                return self._csv(names, rows)
            case "tsv":
                return self._delimit(names, rows, "\t", lambda text: text.translate(_TSV_ESCAPES))
            case "markdown":
                return self._markdown(label, names, rows)
        start = [f'"_query":{json_text(label)}'] * self.labelled
        keys = [f"{json_text(name)}:" for name in names]
        objects = (
            "{" + ",".join([*start, *(key + json_text(value) for key, value in zip(keys, row, strict=True))]) + "}"
            for row in rows
        )
        return objects if self.format == "ndjson" else _array(objects)

    def table(self, label: str, names: Sequence[str], rows: Iterable[Values], more: str | None = None) -> Iterator[str]:
        """The rows as a table. If they are only the first, `more` says why, or how to see the others."""
        shown = [[self.null if value is None else value for value in row] for row in rows]
        left_out: Sequence[str] = ()
        if self.width is None:
            *lines, _ = format_table(names, shown)
        else:
            from relix.cli.output.fitted_table import cut, fit_table

            lines, left_out = fit_table(names, shown, self.width)
        count = f"{len(shown)} row{'s' * (len(shown) != 1)}"
        footer = [f"(the first {count}; {more})" if more else f"({count})"] * self.header
        if self.width and left_out:
            note = f"({len(left_out)} of {len(names)} columns left out; {self.wider} shows "
            footer.append(f"{note}{cut(escape_controls(', '.join(left_out)), max(self.width - len(note) - 1, 10))})")
        yield from [title(label, min(self.width or WIDTH, WIDTH)), *lines] if self.header else lines[2:]
        yield from footer

    def _csv(self, names: Sequence[str], rows: Iterable[Values]) -> Iterator[str]:
        """A field is quoted where CSV needs it, and where a reader would otherwise lose it or its row."""
        null, header = self.null or "", None
        needs_quotes = _NEEDS_QUOTES_BESIDE_NULL if null else _NEEDS_QUOTES
        for texts in self._texts(names, rows):
            if header is None and self.header and names:
                yield (header := _csv_line(texts, _NAME_NEEDS_QUOTES, null))
                continue
            line = _csv_line(texts, needs_quotes, null)
            if line == header or not line.replace(",", "").strip():
                line = _csv_line(texts, _ANYTHING, null)
            yield line or '""' * len(names)

    def _delimit(
        self, names: Sequence[str], rows: Iterable[Values], between: str, escaped: Callable[[str], str]
    ) -> Iterator[str]:
        null = self.null or ""
        for texts in self._texts(names, rows):
            yield between.join([null if text is None else escaped(text) for text in texts])

    def _texts(self, names: Sequence[str], rows: Iterable[Values]) -> Iterator[Sequence[str | None]]:
        """The header, if there is to be one, and then each row, as display texts."""
        if self.header and names:
            yield [self._guard_formula(name, "the header") for name in names]
        places = [f"column '{name}'" for name in names]
        for row in rows:
            yield [
                self._guard_formula(value, place) if type(value) is str else None if value is None else display(value)
                for value, place in zip(row, places, strict=True)
            ]

    def _guard_formula(self, text: str, place: str) -> str:
        """Refuses or escapes a text that a spreadsheet would run."""
        # TSV has no quoting, so a spreadsheet takes a value's own quote marks for that, and drops them.
        seen = text.replace('"', "") if self.format == "tsv" and text.startswith('"') else text
        if self.formulas == "keep" or self.format == "markdown" or not _FORMULA.match(seen):
            return text
        if self.formulas == "refuse":
            raise QueryExecutionError(formula_message(place, text, "--formulas escape", "--formulas keep"))
        return ESCAPE + text

    def _markdown(self, label: str, names: Sequence[str], rows: Iterable[Values]) -> Iterator[str]:
        lines = (f"| {line} |" for line in self._delimit(names, rows, " | ", _markdown_cell))
        if self.header:
            yield from (f"### {label}", "")
            if names:
                yield from (next(lines), "|" + " --- |" * len(names))
        yield from lines
        yield ""


def title(label: str, width: int = WIDTH) -> str:
    return f"── {escape_controls(label)} ".ljust(width, "─")


def _csv_line(texts: Sequence[str | None], needs_quotes: re.Pattern[str], null: str) -> str:
    return ",".join(
        null if text is None else '"' + text.replace('"', '""') + '"' if needs_quotes.search(text) else text
        for text in texts
    )


def _markdown_cell(text: str) -> str:
    # Backslashes just before a bar would undo its escape.
    return re.sub(r"(\\*)\|", r"\1\1\\|", re.sub("\r\n|[\r\n]", " ", text))


def _array(objects: Iterator[str]) -> Iterator[str]:
    pending = next(objects, None)
    if pending is None:
        yield "[]"
        return
    yield "["
    for following in objects:
        yield f"  {pending},"
        pending = following
    yield from (f"  {pending}", "]")
