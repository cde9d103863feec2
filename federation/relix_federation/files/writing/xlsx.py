"""A workbook of one sheet. Text is always a string cell, never a formula or a link."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any

from relix_dialects.temporal_values import Infinity, NanoDatetime, NanoTime
from relix_federation.core.errors import SourceError
from relix_federation.core.process.temporary_folders import TemporaryFolder
from relix_federation.files.writing.atomic_replace import replace_atomically

_MAX_ROWS, _MAX_COLUMNS, _LONGEST_TEXT, _MAX_DIGITS = 1_048_576, 16_384, 32_767, 15
_WIDTHS = range(10, 61)
# Spreadsheets count days from here, and disagree about those before March 1900.
_DAY_ZERO, _FIRST_DAY, _DAY = datetime(1899, 12, 30), date(1900, 3, 1), timedelta(days=1)
_FORMATS = {date: "yyyy-mm-dd", datetime: "yyyy-mm-dd hh:mm:ss", time: "hh:mm:ss", timedelta: "[h]:mm:ss", int: "0"}


class _Double(float):
    """XlsxWriter would keep 16 digits, and a double may need 17."""

    def __format__(self, spec: str) -> str:
        return float.__repr__(self).removesuffix(".0")


def write_xlsx(path: Path, names: Sequence[str], rows: Iterable[Sequence[Any]], as_text: Callable[[Any], str]) -> None:
    """`as_text` gives the text of a value that a cell has no type for."""
    try:
        import xlsxwriter
    except ImportError:
        raise SourceError("a workbook needs XlsxWriter: pip install 'relix-sql[excel]'") from None
    if len(names) > _MAX_COLUMNS:
        raise SourceError(f"a sheet holds {_MAX_COLUMNS:,} columns")
    with replace_atomically(path) as draft, TemporaryFolder() as folder:
        book = xlsxwriter.Workbook(draft, {"constant_memory": True, "tmpdir": folder, "use_zip64": True})
        sheet = _Sheet(book, as_text)
        try:
            sheet.fill(names, rows)
            book.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None
        finally:
            sheet.cells.fh.close()


class _Sheet:
    def __init__(self, book: Any, as_text: Callable[[Any], str]) -> None:
        self.cells, self._as_text = book.add_worksheet(), as_text
        self._bold = book.add_format({"bold": True})
        self._formats = {cls: book.add_format({"num_format": code}) for cls, code in _FORMATS.items()}

    def fill(self, names: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
        self.cells.freeze_panes(1, 0)
        widths = [len(name) for name in names]
        for column, name in enumerate(names):
            if problem := self._write_text(0, column, name, self._bold):
                raise SourceError(f"the name of column {column + 1}: {problem}")
        for number, row in enumerate(rows, 1):
            if number == _MAX_ROWS:
                raise SourceError(f"a sheet holds {_MAX_ROWS - 1:,} rows below its header, and there are more")
            if all(value is None for value in row):
                # A row without a cell is left out of the file.
                self.cells.write_blank(number, 0, None, self._formats[int])
            for column, value in enumerate(row):
                if value is not None:
                    widths[column] = max(widths[column], len(str(value)))
                    if problem := self._write_cell(number, column, value):
                        raise SourceError(f"row {number}, column '{names[column]}': {problem}")
        for column, width in enumerate(widths):
            self.cells.set_column(column, column, min(max(width + 2, _WIDTHS[0]), _WIDTHS[-1]))

    def _write_cell(self, row: int, column: int, value: Any) -> str | None:
        """Writes a value, or tells why it cannot."""
        if isinstance(value, bool):
            self.cells.write_boolean(row, column, value)
            return None
        if isinstance(value, int | Decimal) and _digits(value) > _MAX_DIGITS:
            return f"a cell holds {_MAX_DIGITS} digits, so {value} would be rounded; use Round, or cast it to STRING"
        if isinstance(value, Infinity) or (isinstance(value, float) and not math.isfinite(value)):
            return f"a cell cannot hold {value}"
        number = value if isinstance(value, int | float | Decimal) else _days(value)
        if number is not None:
            self.cells.write_number(row, column, _Double(number), self._formats.get(type(value)))
            return None
        return self._write_text(row, column, value if isinstance(value, str) else self._as_text(value))

    def _write_text(self, row: int, column: int, text: str, format: Any = None) -> str | None:
        if len(text.encode("utf-16-le")) > 2 * _LONGEST_TEXT:
            return f"a cell holds {_LONGEST_TEXT:,} characters, so this text would be cut"
        if text.startswith("<r>") and text.endswith("</r>"):
            # XlsxWriter would take it for markup of its own.
            self.cells.write_rich_string(row, column, text[0], text[1], text[2:])
        else:
            self.cells.write_string(row, column, text, format)
        return None


def _digits(number: int | Decimal) -> int:
    return len("".join(map(str, Decimal(number).as_tuple().digits)).strip("0"))


def _days(value: object) -> float | None:
    """A time as a spreadsheet counts it, if it can."""
    match value:
        case NanoDatetime() | NanoTime():
            return None
        case datetime() if value.utcoffset():
            return None
        case datetime() if value.date() >= _FIRST_DAY:
            return _exact_days(value.replace(tzinfo=None) - _DAY_ZERO)
        case date() if type(value) is date and value >= _FIRST_DAY:
            return (value - _DAY_ZERO.date()).days
        case time():
            return (datetime.combine(_DAY_ZERO, value) - _DAY_ZERO) / _DAY
        case timedelta() if value >= timedelta():
            return _exact_days(value)
    return None


def _exact_days(span: timedelta) -> float | None:
    """None if a double would lose a microsecond, as it may after the year 2079."""
    days = span / _DAY
    return days if days * _DAY == span else None
