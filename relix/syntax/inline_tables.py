"""The raw text of inline tables, read into cells and written back."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from relix.algebra.statements import Field
from relix.algebra.types import SIZED_NUMBERS, ScalarType, read_sized_number
from relix.errors import ParseError
from relix.syntax.lexer.tokens import Token
from relix_dialects.checkpoints import checkpoint

Cells = tuple[str, ...]
Fields = tuple[Field, ...]

_RULE_CELL = re.compile(r":?-+:?")
_CSV_CELL = re.compile(r'\s*"((?:[^"]|"")*)"\s*(?=,|\Z)|([^,]*)')
_LINE = re.compile(r"[^\r\n]+")
# Other languages' words for our types. Taking one for part of a name would leave the column untyped.
_FOREIGN_TYPES = {
    **dict.fromkeys(("INT", "BIGINT"), "INTEGER"),
    "NUMERIC": "NUMBER",
    "FLOAT": "DOUBLE",
    **dict.fromkeys(("STR", "TEXT", "VARCHAR"), "STRING"),
    "DATETIME": "TIMESTAMP",
    "BOOL": "BOOLEAN",
    "INTERVAL": "DURATION",
}
_TYPE_WORDS = "|".join([*ScalarType.__members__, *SIZED_NUMBERS, *_FOREIGN_TYPES])
_TYPED_NAME = re.compile(rf"(.*\S)\s*:\s*({_TYPE_WORDS}|DECIMAL\s*\(.*\))", re.IGNORECASE)


def read_table(token: Token) -> tuple[str, Cells, tuple[Cells, ...]]:
    """The form, the header and the rows."""
    form = "markdown" if token.value.startswith("[") else "csv"
    rows: list[Cells] = []
    for line in _LINE.finditer(token.value, token.value.index("[") + 1, len(token.value) - 1):
        checkpoint()
        text = line[0].strip()
        cells = _markdown_cells(text, len(rows[0]) if rows else None) if form == "markdown" else tuple(_csv_cells(text))
        if cells:
            message = _row_error(cells, rows[0]) if rows else _header_error(cells)
        elif rows and _lacks_first_bar(text, len(rows[0])):
            message = "this row must start with '|'"
        else:
            continue
        if message:
            start = token.start + line.start() + line[0].index(text)
            raise ParseError(message, token.source.span(start, start + len(text)))
        rows.append(cells)
    if not rows:
        hint = "start each row with '|', or write csv[ … ]" if form == "markdown" else None
        raise token.error("this table has no header row", hint)
    return form, rows[0], tuple(rows[1:])


def with_header_types(header: Cells, schema: Fields | None, token: Token) -> tuple[Cells, Fields | None]:
    """Moves each `name: TYPE` of a header to the schema. A cell that the schema names in full is just a name."""
    declared = {field.name.lower(): field for field in schema or ()}
    names, fields = [], list(schema or ())
    for cell in header:
        typed = None if cell.lower() in declared else _TYPED_NAME.fullmatch(cell)
        if typed is None:
            names.append(cell)
            continue
        start = token.start + max(token.value.find(cell), 0)
        name, word, span = typed[1], typed[2].upper(), token.source.span(start, start + len(cell))
        type_ = read_sized_number(word, span) or ScalarType.__members__.get(word)
        if type_ is None:
            raise ParseError(f"{typed[2]} is not a type of Relix", span, f"write {name}: {_FOREIGN_TYPES[word]}")
        names.append(name)
        if (other := declared.get(name.lower())) is None:
            fields.append(Field(name, type_, span=span))
        elif other.type != type_:
            message = f"'{name}' is {word} in the header, but {str(other.type).upper()} in the schema"
            raise ParseError(message, span, "give its type once")
    if problem := _header_error(tuple(names)):
        raise token.error(problem)
    return tuple(names), tuple(fields) if fields else schema


def _markdown_cells(line: str, width: int | None) -> Cells:
    if not line.startswith("|"):
        return ()
    cells = [cell.strip() for cell in line[1:].split("|")]
    # A comment stands after the closing bar. The header's width tells it from a cell that starts with dashes.
    closing = len(cells) - 1 if width is None else width
    if 0 < closing < len(cells) and cells[closing].startswith("--"):
        del cells[closing:]
    elif not cells[-1]:
        cells.pop()
    return () if all(_RULE_CELL.fullmatch(cell) for cell in cells) else tuple(cells)


def _lacks_first_bar(line: str, width: int) -> bool:
    """Whether a line that would be passed over as prose has a row's cells."""
    return "|" in line and not line.startswith(("|", "--")) and len(_markdown_cells(f"|{line}", width)) == width


def _csv_cells(line: str) -> Iterator[str]:
    position = 0
    while line and position <= len(line):
        cell = _CSV_CELL.match(line, position)
        assert cell is not None
        yield (cell[2] if cell[1] is None else cell[1].replace('""', '"')).strip()
        position = cell.end() + 1


def _header_error(names: Cells) -> str | None:
    seen = set()
    for number, name in enumerate(names, 1):
        if not name:
            return f"column {number} of the header has no name"
        if name.lower() in seen:
            return f"the header has two columns called '{name}'"
        seen.add(name.lower())
    return None


def _row_error(cells: Cells, header: Cells) -> str | None:
    if len(cells) == len(header):
        return None
    return f"this row has {len(cells)} cell{'s' * (len(cells) != 1)}, but the header has {len(header)}"


def write_table(form: str, header: Cells, rows: Sequence[Cells]) -> str:
    if form == "csv":
        lines = ["  " + (", ".join(map(_csv_cell, cells)) or '""') for cells in (header, *rows)]
        return "\n".join(["csv[", *lines, "]"])
    lines = ["| " + " | ".join(cells) + " |" for cells in (header, *rows)]
    rule = "|" + "|".join("-" * (len(name) + 2) for name in header) + "|"
    return "\n".join(["[", lines[0], rule, *lines[1:], "]"])


def _csv_cell(cell: str) -> str:
    return '"' + cell.replace('"', '""') + '"' if re.search(r'[,"\[\]]', cell) else cell
