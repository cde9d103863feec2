"""The table on a sheet: its header, and the rows between that and any footer."""

from __future__ import annotations

import difflib
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import islice
from pathlib import Path
from types import SimpleNamespace

import pyarrow as pa
import pyarrow.compute as pc

from relix_dialects.types import Plain
from relix_federation.core.errors import SourceError
from relix_federation.files.csv.layout import default_column_name
from relix_federation.files.csv.odd_rows import MOST_FOOTER_ROWS, advise_on_units, find_footer, is_total, is_units
from relix_federation.files.csv.options import CsvOptions
from relix_federation.files.csv.records import Record
from relix_federation.files.csv.titles import MOST_TITLE_ROWS, SAMPLE_ROWS, count_title_rows, find_table_above
from relix_federation.files.workbooks.cells import Cells
from relix_federation.files.workbooks.formulas import find_uncomputed
from relix_federation.files.workbooks.sheets import Grid, column_letters, read_grid

# Stands in a cell as calamine's errors do.
UNCOMPUTED = SimpleNamespace(value="a formula with no stored value")


@dataclass(frozen=True)
class SheetTable:
    place: str  # the file and the sheet
    left: int
    names: Sequence[str]  # empty where the header has none
    columns: Sequence[Cells]
    row_numbers: pa.Array
    # The rows that look like no data, by number, each with what to do about it.
    odd_rows: dict[int, str]

    def name_at(self, index: int) -> str:
        return self.names[index] or default_column_name(self.left + index)

    @cached_property
    def _indexes(self) -> dict[str, int]:
        return {self.name_at(index).casefold(): index for index in reversed(range(len(self.names)))}

    def index_of(self, name: str) -> int | None:
        return self._indexes.get(name.strip().casefold())

    def check_sums(self) -> None:
        """Refuses to read a row of the footer as data if it is labelled as a total, and adds up those above it."""
        numbers = self.row_numbers[-MOST_FOOTER_ROWS:].to_pylist()
        for position, number in enumerate(numbers, len(self.row_numbers) - len(numbers)):
            labels = (each.parts[Plain.STRING][position].as_py() for each in self.columns if Plain.STRING in each.parts)
            if position < 2 or number not in self.odd_rows or not any(map(is_total, filter(None, labels))):
                continue
            for values in (each.parts[Plain.FLOAT] for each in self.columns if Plain.FLOAT in each.parts):
                if (total := values[position].as_py()) and math.isclose(total, pc.sum(values[:position]).as_py() or 0):
                    raise SourceError(f"{self.place}, row {number}: it adds up those above it. {self.odd_rows[number]}")

    def describe_cell(self, name: str, position: int) -> str:
        letters = column_letters(self.left + (self.index_of(name) or 0))
        return f"{self.place}, cell {letters}{self.row_numbers[position]}"


def read_table(
    file: Path, shown: str, sheet: str | int | None, options: CsvOptions, declared: Sequence[str] | None
) -> SheetTable | None:
    """None for an empty sheet."""
    grid = read_grid(file, shown, sheet)
    place = f"{shown}, sheet '{grid.sheet}'"
    top = list(islice(_filled_rows(grid, range(options.skip or 0, grid.height)), MOST_TITLE_ROWS + SAMPLE_ROWS))
    if not top:
        return None
    header = top[_find_header(place, grid, top, options, declared)] if options.header else None
    names = _name_columns(place, grid, header, options.columns or (None if header else declared))
    start = header.line + (options.skip_after_header or 0) if header else options.skip or 0
    bottom = list(islice(_filled_rows(grid, range(grid.height - 1, -1, -1)), 1))
    stop = bottom[0].line - (options.footer or 0)
    if stop < (header.line if header else start):
        raise SourceError(f"{place} has too few rows for footer: {options.footer}")
    stop = max(start, stop)

    columns = [Cells.of_values(grid.column(index, start, stop)) for index in range(grid.width)]
    if _mark_uncomputed(grid, find_uncomputed(file, grid.sheet, stop * all(map(_is_full, columns))), start):
        stop = max(start, next(_filled_rows(grid, range(grid.height - 1, -1, -1))).line - (options.footer or 0))
        columns = [Cells.of_values(grid.column(index, start, stop)) for index in range(grid.width)]
    numbers = pa.arange(start + 1, stop + 1)
    if (is_row := _find_rows(columns, header, options)) is not None:
        columns, numbers = [each.filter(is_row) for each in columns], numbers.filter(is_row)
    columns += [Cells(len(numbers), {})] * (len(names) - len(columns))
    odd_rows = dict(_find_odd_rows(grid, header, range(start, stop), options))
    return SheetTable(place, grid.left, names, columns, numbers, odd_rows)


def _filled_rows(grid: Grid, indexes: range) -> Iterator[Record]:
    """The rows that are not empty, as the records of a CSV file, to be judged as those are."""
    for index in indexes:
        row = Record(index + 1, index + 1, list(map(_show, grid.row(index))))
        if row.filled:
            yield row


def _show(cell: object) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    return "" if cell is None else str(getattr(cell, "value", cell))


def _count_filled(row: Record) -> int:
    return sum(bool(cell.strip()) for cell in row.fields)


def _find_header(place: str, grid: Grid, top: list[Record], options: CsvOptions, declared: Sequence[str] | None) -> int:
    if declared and not options.columns:
        return _find_header_by_names(place, grid, top, options, declared)
    return 0 if options.skip is not None else _find_header_by_shape(place, grid, top)


def _find_header_by_names(
    place: str, grid: Grid, top: list[Record], options: CsvOptions, declared: Sequence[str]
) -> int:
    def missing(index: int) -> list[str]:
        cells = enumerate(top[index].fields, grid.left)
        present = {cell.strip().casefold() or default_column_name(at) for at, cell in cells}
        return [name for name in declared if name.strip().casefold() not in present]

    reach = 1 if options.skip is not None else min(MOST_TITLE_ROWS, len(top))
    start = min(range(reach), key=lambda index: len(missing(index)))
    row, absent = top[start], missing(start)
    if absent and not (options.union_by_name and len(absent) < len(declared)):
        names = [cell.strip() for cell in row.fields if cell.strip()]
        close = difflib.get_close_matches(absent[0].casefold(), [name.casefold() for name in names], 1)
        hint = f"Did you mean '{close[0]}'?" if close else "If that is not the header, set skip or header"
        if len(absent) == len(declared) and grid.others:
            hint += f"; or set sheet, as there are also {', '.join(map(repr, grid.others))}"
        raise SourceError(f"{place} has no column '{absent[0]}': row {row.line} names {', '.join(names)[:300]}. {hint}")
    if table := find_table_above(top, start):
        raise SourceError(
            f"{place}, row {table.line}: rows of a table stand above the header in row {row.line}, and a table is "
            f"no title. To leave them out, say skip: {row.line - 1}"
        )
    return start


def _find_header_by_shape(place: str, grid: Grid, top: list[Record]) -> int:
    """The header is the first row, unless that is narrower than a row of names below it."""

    def is_names(row: Record) -> bool:
        cells = [cell for cell in grid.row(row.line - 1) if cell is not None]
        # Years and months name columns too, after a first that is named in words.
        return isinstance(cells[0], str) or not row.fields[0]

    def is_text(row: Record) -> bool:
        return all(isinstance(cell, str | None) for cell in grid.row(row.line - 1))

    if start := count_title_rows(top):
        return start
    counts = list(map(_count_filled, top))
    if max(counts) == 1:
        # In one column, only the change from text to other values shows where a title ends.
        texts = next((index for index, row in enumerate(top) if not is_text(row)), 0)
        return texts - 1 if texts > 1 and top[texts - 1].line > top[texts - 2].line + 1 else 0
    reach = range(1, min(MOST_TITLE_ROWS, len(top)))
    wider = [index for index in reach if counts[0] < counts[index] >= max(counts[:index]) and is_names(top[index])]
    # A first row of values ends the search, unless an empty row sets a later one apart.
    likely = (i for i in wider if is_text(top[i]) and (i == wider[0] or top[i].line > top[i - 1].line + 1))
    start = next(likely, wider[0] if wider else 0)
    if not start:
        return 0
    row, above = top[start], top[start - 1]
    is_set_apart, is_over_values = (
        row.line > above.line + 1,
        is_text(row) and not all(map(is_text, top[start + 1 : start + 2])),
    )
    is_title = max(counts[:start]) == 1 or is_set_apart
    # One cell does not name a table that is wider throughout, unless the first column is its index.
    is_too_narrow = counts[0] == 1 and bool(top[0].fields[0]) and 2 * counts[start:].count(1) < len(counts) - start
    if (
        is_title
        and (is_set_apart or is_over_values or (is_too_narrow and is_text(row)))
        and not find_table_above(top, start)
    ):
        return start
    if is_over_values or is_too_narrow or counts[0] == 1 < counts[start] - 1 or (is_title and is_set_apart):
        raise SourceError(
            f"{place}: both row {top[0].line} and row {row.line} could be the header; "
            f"say which with skip: {top[0].line - 1} or skip: {row.line - 1}"
        )
    return 0


def _name_columns(place: str, grid: Grid, header: Record | None, given: Sequence[str] | None) -> list[str]:
    if given:
        if len(given) > grid.width and header:
            raise SourceError(f"{place} has {grid.width} columns, but columns names {len(given)}")
        return [*given, *[""] * (grid.width - len(given))]
    if header is None:
        raise SourceError(f"{place} has no header, so its columns need names: give a schema or columns")
    return [cell.strip() for cell in header.fields]


def _is_full(column: Cells) -> bool:
    return sum(len(part) - part.null_count for part in column.parts.values()) == column.count > 0


def _mark_uncomputed(grid: Grid, found: dict[str, list[int]], start: int) -> bool:
    """Puts an error in each cell from the row `start` on whose formula has no value. Gives whether there is one."""
    cells = [
        (number - 1) * grid.width + index
        for index in range(grid.width)
        for number in found.get(column_letters(grid.left + index), ())
        if number > start
    ]
    grid.cells.extend([None] * ((max(cells, default=0) // grid.width + 1) * grid.width - len(grid.cells)))
    for at in cells:
        grid.cells[at] = UNCOMPUTED
    return bool(cells)


def _find_rows(columns: Sequence[Cells], header: Record | None, options: CsvOptions) -> pa.Array | None:
    """Which rows are neither empty nor the header again, if any is."""
    if any(_is_full(each) and Plain.STRING not in each.parts for each in columns):
        return None
    is_row = pa.repeat(False, columns[0].count)
    for column in columns:
        is_row = reduce(pc.or_, (part.is_valid() for part in column.without((), blanks=True).parts.values()), is_row)
    has_values = any(each.parts.keys() - {Plain.STRING} for each in columns)
    if header and (options.repeated_headers or ("skip" if has_values else "keep")) == "skip":
        are_same = (
            pc.equal(each.texts().fill_null(""), name) for each, name in zip(columns, header.fields, strict=True)
        )
        is_row = pc.and_not(is_row, reduce(pc.and_, are_same))
    return is_row if is_row.false_count else None


def _find_odd_rows(grid: Grid, header: Record | None, body: range, options: CsvOptions) -> Iterator[tuple[int, str]]:
    first = list(islice(_filled_rows(grid, body), 2))
    if header and len(first) > 1 and options.skip_after_header is None and is_units(*first):
        yield first[0].line, f"{advise_on_units(header, first[0])}; if it is data, skip_after_header: 0"
    last = list(islice(_filled_rows(grid, body[::-1]), MOST_FOOTER_ROWS + 1))[::-1]
    if options.footer != 0 and (footer := find_footer(last, grid.width)):
        option = f"footer: {body.stop + (options.footer or 0) - footer[0].line + 1}"
        yield from ((row.line, f"If it is a total or a note, say {option}; if it is data, footer: 0") for row in footer)
