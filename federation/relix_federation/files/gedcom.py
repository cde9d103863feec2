"""The people and families of a GEDCOM file."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

import duckdb

from relix_dialects.duckdb.templates import column, fail, select
from relix_dialects.types import ListOf, Plain, StructOf
from relix_federation.core.errors import SourceError, UnknownTable
from relix_federation.core.local_tables import Declared, LocalTable, Workspace
from relix_federation.core.process.stopping import current_stop
from relix_federation.decoding import tagged_json
from relix_federation.decoding.failures import source_errors
from relix_federation.decoding.records import records_table
from relix_federation.files.compression import check_compressed, open_bytes
from relix_federation.files.lines import lines_of
from relix_federation.python.json_encoding import encode

_TEXT = Plain.STRING
_EVENT = StructOf((("date", Plain.DATE), ("text", _TEXT), ("place", _TEXT)))
_HEADINGS: dict[str, Declared] = {
    "individuals": [
        *((name, _TEXT) for name in ("id", "name", "surname", "sex")),
        ("birth", _EVENT),
        ("death", _EVENT),
    ],
    "families": [("id", _TEXT), ("husband", _TEXT), ("wife", _TEXT), ("children", ListOf(_TEXT))],
}
_LINE = re.compile(r"\s*([0-9]{1,2}) +(?:@([^@]+)@ +)?(\w+)(?: (.*))?")
# A line that is malformed is passed over, as the rest of a note is, unless it was meant to give a value that is read.
_KNOWN_TAG = re.compile(r"\s*[0-9]{1,2}\s*(?:@?\w+@?\s*)??(INDI|FAM|NAME|SEX|BIRT|DEAT|DATE|PLAC|HUSB|WIFE|CHIL)\b")
_MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")


@dataclass
class _Line:
    id: str | None
    tag: str
    value: str | None
    below: list[_Line] = field(default_factory=list)

    def first(self, tag: str) -> _Line | None:
        return next((each for each in self.below if each.tag == tag), None)

    def value_of(self, tag: str) -> str | None:
        line = self.first(tag)
        return line.value if line else None


class GedcomSource:
    """A GEDCOM table. `locate` gives the file, and may have to fetch it. `shown` is its name in messages."""

    def __init__(self, locate: Callable[[], Path], shown: str, table: str) -> None:
        if table.lower() not in _HEADINGS:
            raise UnknownTable(f"a GEDCOM file has no table '{table}'; it has {' and '.join(_HEADINGS)}")
        self._locate = locate
        self._shown = shown
        self._table = table.lower()

    def heading(self, workspace: Workspace) -> Declared:
        return _HEADINGS[self._table]

    def row_count(self) -> int | None:
        return None

    def diagnose(self, workspace: Workspace, error: duckdb.Error) -> None:
        """`open` has read the whole file, and a value that does not fit names itself."""

    def open(self, workspace: Workspace, columns: Declared | None, *, profile: bool) -> LocalTable:
        tag, row_of = ("INDI", _individual_row) if self._table == "individuals" else ("FAM", _family_row)
        place = f"{self._shown}: "
        with source_errors(place), workspace.scratch_folder() as folder:
            file = Path(folder, "records")
            with file.open("w", encoding="utf-8") as kept:
                kept.writelines(f"{encode(row_of(each))}\n" for each in self._records() if each.id and each.tag == tag)
            records = select(
                {"v": tagged_json.to_tagged_json(column("line"), fail(place, "a record is unreadable"))},
                lines_of(workspace, file),
            )
            return records_table(workspace, records, self.heading(workspace) if columns is None else columns, place)

    def _records(self) -> Iterator[_Line]:
        trail: list[_Line] = []
        for number, text in enumerate(self._lines(), 1):
            found = _LINE.fullmatch(text)
            if not found and (meant := _KNOWN_TAG.match(text)):
                raise SourceError(
                    f"{self._shown}, line {number}: the {meant[1]} line is malformed; "
                    "write it like '0 @I1@ INDI' or '1 NAME Ann /Lee/', with spaces between the parts"
                )
            if not found:
                continue
            level, line = int(found[1]), _Line(found[2], found[3].upper(), (found[4] or "").strip() or None)
            if level > len(trail):
                continue
            if level:
                trail[level - 1].below.append(line)
            else:
                yield from trail[:1]
            trail[level:] = [line]
        yield from trail[:1]

    def _lines(self) -> Iterator[str]:
        check_compressed(self._locate())
        with open_bytes(self._locate()) as stream:
            for number, content in enumerate(stream, 1):
                current_stop().check()
                try:
                    yield from content.decode("utf-8-sig").removesuffix("\n").removesuffix("\r").split("\r")
                except UnicodeDecodeError:
                    raise SourceError(f"{self._shown}, line {number}: the text is not UTF-8") from None


def _individual_row(record: _Line) -> dict[str, object]:
    name = record.value_of("NAME") or ""
    surname = re.search("/([^/]*)/", name)
    return {
        "id": record.id,
        "name": " ".join(name.replace("/", " ").split()) or None,
        "surname": (surname[1].strip() or None) if surname else None,
        "sex": record.value_of("SEX"),
        "birth": _parse_event(record.first("BIRT")),
        "death": _parse_event(record.first("DEAT")),
    }


def _family_row(record: _Line) -> dict[str, object]:
    children = [_parse_pointer(each.value) for each in record.below if each.tag == "CHIL" and each.value]
    spouses = {"husband": _parse_pointer(record.value_of("HUSB")), "wife": _parse_pointer(record.value_of("WIFE"))}
    return {"id": record.id, **spouses, "children": children}


def _parse_pointer(text: str | None) -> str | None:
    return text and text.strip("@")


def _parse_event(line: _Line | None) -> dict[str, object] | None:
    if line is None:
        return None
    text = line.value_of("DATE")
    return {"date": _parse_date(text or ""), "text": text, "place": line.value_of("PLAC")}


def _parse_date(text: str) -> date | None:
    found = re.fullmatch("([0-9]{1,2}) +([A-Z]{3}) +([0-9]{3,4})", text.upper())
    try:
        return date(int(found[3]), _MONTHS.index(found[2]) + 1, int(found[1])) if found else None
    except ValueError:
        return None
