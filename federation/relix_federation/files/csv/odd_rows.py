"""Rows that an export puts among its data: a line of units under the header, and totals and notes at the end."""

from __future__ import annotations

import re
from collections.abc import Sequence

from relix_federation.core.errors import SourceError
from relix_federation.files.csv.layout import Layout
from relix_federation.files.csv.records import Record

MOST_FOOTER_ROWS = 5
REORDERED_HEADER = (
    "the header comes again with its columns in another order; keep the exports in separate files and use a glob"
)
_TOTAL = re.compile(
    r"(?i)\W*(?:(?:grand|sub|sous)[ -]?)?(?:total(?:s|e|es|en|t)?|totaal|totaux|sum(?:me|ma|a)?|somme|soma|gesamt\w*"
    r"|insgesamt|overall|average|razem|celkem|toplam|yhteensä|i alt"
    r"|итого|всего|合計|合计|总计|總計|합계)(?:\W.*)?|.* totals?:?"
)
_UNIT = re.compile(
    r"(?i)[(\[].*[)\]]|.{0,8}[%‰°µμ²³$€£¥].{0,8}|[a-z]{1,4}[23]?/[a-z]{1,4}[23]?|in \w+|yyyy.*|.*yyyy|units?"
    r"|[kmcn]?(?:g|m|l|s|w|wh|v|pa|hz|j|b)[23]?|t|h|min|sec|lbs?|oz|ft|in|mi|mph|bar|psi|rpm|ppm|pcs|deg\w?|mol"
    r"|hpa|eur|usd|gbp|chf|jpy|euros?|dollars?|(?:year|month|day|hour|minute|second|meter|metre|gram|piece)s?"
)
_NO_VALUE = re.compile(r"(?i)[-–—.?*\s]*|n/?a|#n/a|nan|null|none|nil|unknown|missing|tbd")

_NOTE = re.compile(r"\w\W* \W*\w|^[-=*]{3}|^#|^(?i:end|eof)$")
_NUMERIC = re.compile(r"[-+($€£\s]*\d")


def is_total(text: str) -> bool:
    return bool(_TOTAL.fullmatch(text.strip()))


def is_units(row: Record, below: Record) -> bool:
    """Whether a first row holds no number or date, but a unit, or words above several of those."""
    cells = {index: cell.strip() for index, cell in enumerate(row.fields) if not _NO_VALUE.fullmatch(cell.strip())}
    if any(map(_NUMERIC.match, cells.values())) or row.filled > len(below.fields):
        return False
    over_numbers = [cell for index, cell in cells.items() if _NUMERIC.match(below.fields[index])]
    is_letter = len(row.fields) == 1 and len(row.fields[0].strip()) == 1
    return len(over_numbers) > 1 or (any(map(_UNIT.fullmatch, cells.values())) and not is_letter)


def advise_on_units(header: Record, row: Record) -> str:
    """What to do about a row that `is_units`. Under a header with gaps, it may be the real one."""
    advice = f"If that line holds units, say skip_after_header: {row.end - header.end}"
    is_fuller = sum(map(bool, row.fields)) > sum(map(bool, header.fields))
    return advice + f"; if it is the header, skip: {row.line - 1}" * is_fuller


def is_total_or_note(row: Record, width: int) -> bool:
    cells = [cell.strip() for cell in row.fields if cell.strip()]
    is_note = width > 1 and len(cells) == 1 and bool(_NOTE.search(cells[0]))
    return is_note or any(map(is_total, cells))


def find_footer(last_rows: Sequence[Record], width: int) -> list[Record]:
    """Those of a table's last rows that look like a footer: from a total, an empty row or a lone remark on."""

    def numbers_in(row: Record) -> list[int]:
        return [index for index, cell in enumerate(row.fields) if _NUMERIC.match(cell)]

    rows = list(last_rows[-MOST_FOOTER_ROWS - 1 :])
    gaps = [at for at in range(1, len(rows)) if rows[at].line > rows[at - 1].end + 1]
    for start in range(1, len(rows)):
        others = [row for row in rows[start:] if not is_total_or_note(row, width)]
        # A row that has its numbers where the table's have theirs is one of those.
        is_data = any(numbers_in(row) == numbers_in(rows[start - 1]) for row in others)
        if (rows[start] not in others or gaps == [start]) and not is_data:
            return rows[start:]
    return []


def footer_option(layout: Layout, footer: Sequence[Record]) -> str:
    """The option that leaves out some last rows, with whatever is left out below them already."""
    last = footer[-1].end if layout.line_count is None else len(layout.preamble) + layout.line_count + layout.footer
    return f"footer: {last - footer[0].line + 1}"


def suggest_for_row(layout: Layout, row: Record) -> str:
    """The end of a message about a bad row that is likely none at all; otherwise nothing."""
    if layout.header and layout.is_reordered_header(row):
        return f". There {REORDERED_HEADER}"
    if layout.header and len(layout.head) > 1 and row.line == layout.head[0].line and is_units(*layout.head[:2]):
        return f". {advise_on_units(layout.header, row)}" if row.filled <= len(layout.names) else ""
    footer = find_footer(layout.last_rows(), len(layout.names))
    if any(each.line == row.line for each in footer):
        return f". If that line is a total or a note, leave it out with {footer_option(layout, footer)}"
    return ""


def raise_bad_row(layout: Layout, line: int, last: int, name: str, reason: str) -> None:
    row = next((each for each in (*layout.head[:1], *layout.last_rows()) if each.line == line), None)
    raise SourceError(f"{layout.file}, line {line}: {reason}{suggest_for_row(layout, row) if row else ''}")
