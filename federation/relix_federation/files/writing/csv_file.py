"""A CSV file that reads back as it was written.

A reader skips an empty row, and takes `""` for the empty string in a column of text and for NULL in any other.
Under a header that is quoted without need, `""` is always NULL. A line that is the header again is skipped, so a
row that spells it is quoted.
"""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from relix_federation.core.errors import SourceError
from relix_federation.files.writing.formats import text_file, write_texts
from relix_federation.files.writing.formulas import ESCAPE, FORMULA, Formulas, formula_message

# Any delimiter that a reader might guess, a space at either end, a byte order mark, and the empty text.
_NAME_NEEDS_QUOTES = '[",;|\t\r\n]|^ | $|^\ufeff|^$'
_VALUE_NEEDS_QUOTES = _NAME_NEEDS_QUOTES + r"|^[\pZ\pC]+$"
_MARKER = 'give write_csv and read_csv a marker such as nulls="NULL"'


@dataclass(frozen=True)
class CsvFile:
    names: Sequence[str]
    holds_text: Sequence[bool]  # for each column, whether it is read back as a STRING
    nulls: str | None
    formulas: Formulas

    @cached_property
    def _names(self) -> pa.Array:
        return self._guard_formulas(pa.array(self.names, pa.string()), "the header")

    @cached_property
    def _header(self) -> str:
        return ",".join(_quote(self._names, _NAME_NEEDS_QUOTES).to_pylist())

    def write(self, path: Path, batches: Iterable[pa.RecordBatch]) -> None:
        """The columns are text already."""
        header = self._header
        with text_file(path) as stream:
            if list(self.holds_text) == [True] and not self.nulls:
                self._write_one_text_column(stream, header, batches, path.resolve().parent)
                return
            stream.write(f"{header}\n".encode())
            for batch in batches:
                write_texts(stream, self._format_lines(batch))

    def _write_one_text_column(self, stream: Any, header: str, batches: Iterable[pa.RecordBatch], folder: Path) -> None:
        """Here NULL is `""`, as the empty string is, and the header says which. So the rows wait for it."""
        has_null = has_empty = False
        with tempfile.TemporaryFile(dir=folder) as rows:
            for batch in batches:
                has_null |= bool(batch.column(0).null_count)
                has_empty |= bool(pc.equal(batch.column(0), "").true_count)
                if has_null and (has_empty or header.startswith('"')):
                    raise SourceError(f"a NULL in its only column would be read as the empty string; {_MARKER}")
                write_texts(rows, self._format_lines(batch))
            stream.write((f'"{header}"\n' if has_null else f"{header}\n").encode())
            rows.seek(0)
            shutil.copyfileobj(rows, stream)

    def _format_lines(self, batch: pa.RecordBatch) -> pa.Array:
        fields = list(map(self._format_fields, batch.columns, self.names))
        if self.nulls or len(fields) == 1:
            null = _quote(pa.array([self.nulls or ""]), _VALUE_NEEDS_QUOTES)[0]
            fields = [each.fill_null(null) for each in fields]
        elif self.nulls is None and (empty := reduce(pc.and_, (each.is_null() for each in fields))).true_count:
            if all(self.holds_text):
                raise SourceError(
                    f"a row holds only NULLs, and would be read as an empty row and skipped; {_MARKER}, "
                    'or nulls="" to write it all the same'
                )
            typed = self.holds_text.index(False)
            fields[typed] = pc.if_else(empty, '""', fields[typed])
        lines = pc.binary_join_element_wise(*fields, ",", null_handling="replace")
        if (is_header := pc.equal(lines, self._header)).true_count:
            lines = pc.if_else(is_header, ",".join(_quote(self._names, "").to_pylist()), lines)
        return pc.binary_join_element_wise(lines, "\n", "")

    def _format_fields(self, texts: pa.Array, name: str) -> pa.Array:
        texts = self._guard_formulas(texts.cast(pa.string()), f"column '{name}'")
        # A reader overlooks the blanks around a marker.
        if self.nulls and pc.equal(pc.utf8_trim_whitespace(texts), self.nulls.strip()).true_count:
            raise SourceError(f"column '{name}' holds {self.nulls!r}, which would be read as NULL; choose other nulls")
        return _quote(texts, _VALUE_NEEDS_QUOTES)

    def _guard_formulas(self, texts: pa.Array, place: str) -> pa.Array:
        """Refuses or escapes the texts that a spreadsheet would run. The text of a number or a time is never one."""
        if self.formulas == "keep" or not (found := pc.match_substring_regex(texts, FORMULA)).true_count:
            return texts
        if self.formulas == "refuse":
            raise SourceError(
                formula_message(place, texts.filter(found)[0].as_py(), 'formulas="escape"', 'formulas="keep"')
            )
        return pc.if_else(found, pc.binary_join_element_wise(ESCAPE, texts, ""), texts)


def _quote(texts: pa.Array, pattern: str) -> pa.Array:
    if not (awkward := pc.match_substring_regex(texts, pattern)).true_count:
        return texts
    return pc.if_else(awkward, pc.binary_join_element_wise('"', pc.replace_substring(texts, '"', '""'), '"', ""), texts)
