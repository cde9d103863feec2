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
_FORMULA = re.compile(FORMULA)

Values = Sequence[object]


@dataclass(frozen=True)
class OutputFormat:
    """An output format. `null` overrides its text for NULL. With `labelled`, each JSON object names its query."""

    format: str
    header: bool = True
    null: str | None = None
    labelled: bool = False
    formulas: Formulas = "refuse"

    def lines(self, label: str, names: Sequence[str], rows: Iterable[Values]) -> Iterator[str]:
        match self.format:
            case "table":
                return self._table(label, names, rows)
            case "csv":
                # A blank line would be no row at all to a reader.
                lines = self._delimit(names, rows, ",", _csv_field)
                return (line or '""' for line in lines) if len(names) == 1 else lines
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

    def _table(self, label: str, names: Sequence[str], rows: Iterable[Values]) -> Iterator[str]:
        lines = list(format_table(names, [[self.null if value is None else value for value in row] for row in rows]))
        yield from [title(label), *lines] if self.header else lines[2:-1]

    def _delimit(
        self, names: Sequence[str], rows: Iterable[Values], between: str, escaped: Callable[[str], str]
    ) -> Iterator[str]:
        null = self.null or ""
        if self.header and names:
            yield between.join(escaped(self._guard_formula(name, "the header")) for name in names)
        places = [f"column '{name}'" for name in names]
        for row in rows:
            texts = (self._guard_formula(v, at) if type(v) is str else v for v, at in zip(row, places, strict=True))
            yield between.join([null if value is None else escaped(display(value)) for value in texts])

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


def title(label: str) -> str:
    return f"── {escape_controls(label)} ".ljust(WIDTH, "─")


def _csv_field(text: str) -> str:
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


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
