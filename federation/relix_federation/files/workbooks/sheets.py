"""Opening a workbook, and reading one sheet's cells as Python values."""

from __future__ import annotations

import io
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from types import ModuleType
from typing import Any

from relix_federation.core.errors import SourceError, Unreachable
from relix_federation.core.process.stopping import current_stop
from relix_federation.files.compression import BYTES_PROBED, MOST_EXPANSION, check_compressed, open_bytes
from relix_federation.files.paths import file_errors

_ROWS_AT_A_TIME = 20_000
_STARTS = (b"PK", b"\xd0\xcf\x11\xe0")


@dataclass(frozen=True)
class Grid:
    """The cells of a sheet, row after row from its first, in the columns that have any. An empty one is None."""

    sheet: str
    others: list[str]  # the workbook's other sheets
    left: int  # the number of empty columns before them
    width: int
    cells: list[Any]

    @property
    def height(self) -> int:
        return len(self.cells) // (self.width or 1)

    def row(self, index: int) -> list[Any]:
        return self.cells[index * self.width : (index + 1) * self.width]

    def column(self, index: int, start: int, stop: int) -> list[Any]:
        return self.cells[start * self.width + index : stop * self.width : self.width]


def column_letters(index: int) -> str:
    """A for 0, and AA for 26."""
    letters = ""
    while index >= 0:
        index, letter = divmod(index, 26)
        letters, index = chr(ord("A") + letter) + letters, index - 1
    return letters


def read_grid(file: Path, shown: str, sheet: str | int | None) -> Grid:
    calamine = _import_calamine()
    _check_file(file, shown)
    # Given a path, calamine would go by its suffix.
    with _workbook_errors(calamine, shown), open_bytes(file) as stream:
        with calamine.CalamineWorkbook.from_filelike(io.BytesIO(stream.read())) as workbook:
            name = _choose_sheet(calamine, workbook, shown, sheet)
            others = [each for each in workbook.sheet_names if each != name]
            found = workbook.get_sheet_by_name(name, load_merged_cells=False)
        if found.start is None:
            return Grid(name, others, 0, 0, [])
        # One flat list, since a list for each row would keep the garbage collector busy.
        rows, cells = found.iter_rows(preserve_errors=True, empty_as_none=True), list[Any]()
        for _ in range(0, found.end[0] + 1, _ROWS_AT_A_TIME):
            current_stop().check()
            cells += chain.from_iterable(islice(rows, _ROWS_AT_A_TIME))
    return Grid(name, others, found.start[1], found.width, cells)


def _import_calamine() -> ModuleType:
    try:
        import python_calamine
    except ImportError:
        raise Unreachable("a workbook needs python-calamine: pip install 'relix-sql[excel]'") from None
    return python_calamine


def _check_file(file: Path, shown: str) -> None:
    check_compressed(file)
    with open_bytes(file) as stream:
        if not (start := stream.read(512)).startswith(_STARTS):
            text = start.lstrip(b"\xef\xbb\xbf \t\r\n")
            found = "HTML or XML" if text.startswith(b"<") else "text or something else" if text else "empty"
            advice = "; if it is a CSV file, read it with read_csv" if found.startswith("text") else ""
            raise SourceError(f"{shown} is no .xlsx, .xls or .ods workbook: it is {found}{advice}")
    with file_errors(file), suppress(zipfile.BadZipFile), zipfile.ZipFile(file) as archive:
        size = sum(each.file_size for each in archive.infolist())
        if size > MOST_EXPANSION * max(file.stat().st_size, BYTES_PROBED):
            raise SourceError(f"{shown} expands to over {MOST_EXPANSION} times its size, so it is not read")


@contextmanager
def _workbook_errors(calamine: ModuleType, shown: str) -> Iterator[None]:
    try:
        yield
    except calamine.PasswordError as error:
        raise SourceError(f"{shown} is protected by a password; save a copy without one") from error
    except BaseException as error:
        # A panic in Rust is no Exception, and its class cannot be imported.
        if not isinstance(error, calamine.CalamineError) and type(error).__name__ != "PanicException":
            raise
        if "Cell limit" in str(error):
            raise SourceError(f"{shown} has a cell too far from the others to read; clear it ({error})") from error
        raise SourceError(f"{shown} cannot be read: it is damaged, cut short or no workbook ({error})") from error


def _choose_sheet(calamine: ModuleType, workbook: Any, shown: str, sheet: str | int | None) -> str:
    sheets = workbook.sheets_metadata
    if sheet is None:
        is_table = (each for each in sheets if each.typ == calamine.SheetTypeEnum.WorkSheet)
        found = sorted(is_table, key=lambda each: each.visible != calamine.SheetVisibleEnum.Visible)
    elif isinstance(sheet, int):
        found = sheets[sheet - 1 : sheet] if sheet > 0 else []
    else:
        alike = (each for each in sheets if each.name.strip().casefold() == sheet.strip().casefold())
        found = sorted(alike, key=lambda each: each.name != sheet)
    if not found:
        listed = ", ".join(f"{number} '{each.name}'" for number, each in enumerate(sheets, 1))
        raise SourceError(f"{shown} has no sheet {'of cells' if sheet is None else repr(sheet)}; it has {listed}")
    if found[0].typ != calamine.SheetTypeEnum.WorkSheet:
        raise SourceError(f"{shown}: the sheet '{found[0].name}' is a chart or a macro, and has no cells")
    return str(found[0].name)
