"""Distinguishes a title above a CSV file's header from rows of data. Unclear rows count as data, so none is silently
lost.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import groupby, pairwise

from relix_federation.files.csv.records import Record

MOST_TITLE_ROWS = 50
SAMPLE_ROWS = 100
_STARTS_AS_NUMBER = re.compile(r"\s*[-+$€£]?\d")
_LABEL = re.compile(r"# |\s*[^\W\d][^:]*:(?:\s|$)")
_DATE = re.compile(r"\s*\d{1,4}([-/.])\w{1,9}\1\d{1,4}\b.*")
_NUMBERS = re.compile(r"[-+$€£(\s]*\d[-+\d\s.,;|%)$€£]*")


def has_uniform_width(rows: Sequence[Record]) -> bool:
    """Whether the first rows have one width."""
    first, *rest = rows[:SAMPLE_ROWS]
    return all(row.filled <= len(first.fields) and first.filled <= len(row.fields) for row in rest)


def count_title_rows(rows: Sequence[Record]) -> int:
    """How many rows stand above the header, where no declared names tell which row that is."""
    for start in range(1, min(MOST_TITLE_ROWS, len(rows))):
        title, header, body = rows[:start], rows[start], rows[start + 1 : start + SAMPLE_ROWS]
        if header.filled <= max(row.filled for row in title) or not has_uniform_width(rows[start:]):
            continue
        if _STARTS_AS_NUMBER.match(header.fields[0]) or find_table_above(rows, start):
            return 0
        set_apart = any(_is_set_apart(above, below) for above, below in pairwise([*title, header]))
        named = not any(map(_STARTS_AS_NUMBER.match, header.fields))
        over_numbers = _names_over_numbers(header, body) if named else []
        # A code such as `A1` above numbers may be one of them.
        is_plain_header = any(not re.search(r"\d", name) for name in over_numbers)
        last = title[-1]
        if _is_text(last, header):
            word = last.fields[0].strip()
            if len(title) > 1 or last.filled > 1 or " " in word:
                return start if set_apart or over_numbers else 0
            # One word may be the header of one column, and is taken for it if it is written as a name is.
            return start if set_apart or (is_plain_header and not word.islower()) else 0
        # A row of several cells may be the header itself, above rows that have too many values.
        is_names = set(_kinds(last)) == {"text"}
        if _is_set_apart(last, header):
            return start if is_plain_header or not is_names else 0
        return start if is_plain_header and _kinds(last)[-1] == "date" else 0
    return 0


def find_table_above(rows: Sequence[Record], start: int) -> Record | None:
    """The first of the rows above the header at `start` that are a table, or part of one."""
    title, header = rows[:start], rows[start]
    if not title:
        return None
    adjoins = not _is_set_apart(title[-1], header)
    for is_text, run in groupby(title, lambda row: _is_text(row, header)):
        block = list(run)
        touches = adjoins and block[-1] is title[-1]
        if is_text:
            found = _is_data(block, touches and header.filled == 1)
        elif len(block) == 1:
            found = _is_row_of(block[0], header, rows[start + 1 : start + 2], touches)
        else:
            found = not _is_properties(block, header, touches)
        if found:
            return block[0]
    return None


def _is_set_apart(above: Record, below: Record) -> bool:
    return below.line > above.end + 1


def _kinds(row: Record) -> list[str]:
    cells = row.fields[: row.filled]
    return ["date" if _DATE.fullmatch(cell) else "number" if _NUMBERS.fullmatch(cell) else "text" for cell in cells]


def _is_text(row: Record, header: Record) -> bool:
    """Whether the row is one cell, a label with its value, a comment, or a sentence that a comma has split."""
    cells = [cell for cell in row.fields if cell.strip()]
    if len(cells) == 1 or _LABEL.match(cells[0]):
        return True
    return all(cell.startswith(" ") for cell in cells[1:]) and not any(name.startswith(" ") for name in header.fields)


def _is_data(block: Sequence[Record], touches_one_name: bool) -> bool:
    """Whether lines of text are values, one below another, or a table with another delimiter."""
    lines = [",".join(row.fields[: row.filled]).strip() for row in block]
    numbers = sum(bool(_NUMBERS.fullmatch(line)) and not _DATE.fullmatch(line) for line in lines)
    for mark, fewest in ((";", 2), ("\t", 2), ("|", 2), (",", 3)):
        counts = (line.count(mark) * (":" + mark not in line) for line in lines)
        if any(count and len(list(run)) >= fewest for count, run in groupby(counts)):
            return True
    words = sum(" " not in line for line in lines)
    return numbers > 1 or (touches_one_name and (numbers > 0 or words > 1))


def _is_row_of(row: Record, header: Record, body: Sequence[Record], touches: bool) -> bool:
    """Whether a lone row is like those below the header, as when a file was sorted with its header."""
    kinds = _kinds(row)
    if row.filled != header.filled or not all(cell.strip() for cell in row.fields[: row.filled]):
        return False
    return kinds[0] == "number" or (touches and any(kinds == _kinds(other) for other in body))


def _is_properties(block: Sequence[Record], header: Record, touches: bool) -> bool:
    """Whether rows are names with a value each, such as `Account,Main`, above a wider table."""
    kinds = [_kinds(row) for row in block]
    if header.filled <= 2 or any(len(each) != 2 or each[0] != "text" for each in kinds):
        return False
    first, *rest = (value for _, value in kinds)
    if first != "text" or len(set(rest)) > 1:
        return True
    # They could be a header over one kind of value.
    if len(rest) == 1:
        return not (touches and rest == ["number"])
    return not touches and rest[0] == "text"


def _names_over_numbers(header: Record, body: Sequence[Record]) -> list[str]:
    """The names of the columns that hold only numbers or dates."""
    names = []
    for index, name in enumerate(header.fields[: header.filled]):
        values = [row.fields[index] for row in body if index < len(row.fields) and row.fields[index]]
        if values and all(map(_STARTS_AS_NUMBER.match, values)):
            names.append(name)
    return names


def stands_over_numbers(header: Record, body: Sequence[Record]) -> bool:
    """Whether some name that is no number or date has mostly those below it."""
    for index, name in enumerate(header.fields):
        values = [row.fields[index] for row in body[:SAMPLE_ROWS] if index < len(row.fields) and row.fields[index]]
        numbers = sum(bool(_NUMBERS.fullmatch(each) or _DATE.fullmatch(each)) for each in values)
        if name.strip() and not _STARTS_AS_NUMBER.match(name) and numbers * 2 > len(values):
            return True
    return False
