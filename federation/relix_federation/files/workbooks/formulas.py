"""Finding the formulas of an .xlsx file that have no stored value. calamine gives them as empty cells."""

from __future__ import annotations

import posixpath
import re
import zipfile
from functools import partial
from itertools import chain
from pathlib import Path
from xml.etree import ElementTree

_START_BYTES, _BLOCK_BYTES = 2**12, 2**22
_EXTENT = re.compile(rb'<dimension ref="[A-Z]+[0-9]+:[A-Z]+([0-9]+)"')
# The end of a formula, and of its cell with no value between them.
_NO_VALUE = re.compile(rb"</f>\s*(?:<v\s*/>|<v></v>)?\s*</c>")
_CELL = re.compile(rb'<c [^>]*?\br="([A-Z]+)([0-9]+)"[^>]*>')


def find_uncomputed(file: Path, sheet: str, filled_to: int) -> dict[str, list[int]]:
    """For each column's letters, the numbers of the rows where a program wrote a formula that nothing has computed.

    Down to the row `filled_to`, no cell that matters is empty.
    """
    found: dict[str, list[int]] = {}
    if not zipfile.is_zipfile(file):
        return found
    with zipfile.ZipFile(file) as archive:
        if (part := _find_part(archive, sheet)) is None:
            return found
        with archive.open(part) as stream:
            rest = stream.read(_START_BYTES)
            if (extent := _EXTENT.search(rest)) and 1 < int(extent[1]) <= filled_to:
                return found
            for block in chain(iter(partial(stream.read, _BLOCK_BYTES), b""), [b""]):
                text, _, rest = (rest + block).rpartition(b"</row>")
                for formula in _NO_VALUE.finditer(text):
                    cell = _CELL.match(text, text.rfind(b"<c ", 0, formula.start()))
                    # A formula whose value is text may well give none.
                    if cell and b't="str"' not in cell[0]:
                        found.setdefault(cell[1].decode(), []).append(int(cell[2]))
    return found


def _find_part(archive: zipfile.ZipFile, sheet: str) -> str | None:
    """The name of a sheet's XML in the archive, if that is laid out as an .xlsx file's is."""
    names, book, links = archive.namelist(), "xl/workbook.xml", "xl/_rels/workbook.xml.rels"
    if book not in names or links not in names:
        return None
    entries = ElementTree.fromstring(archive.read(book)).iterfind(".//{*}sheet")
    ids = [value for each in entries if each.get("name") == sheet for key, value in each.items() if key.endswith("}id")]
    targets = (each.get("Target", "") for each in ElementTree.fromstring(archive.read(links)) if each.get("Id") in ids)
    parts = (posixpath.normpath(posixpath.join("/xl", target)).lstrip("/") for target in targets)
    return next((part for part in parts if part in names), None)
