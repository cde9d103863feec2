"""Delimited text with backslash escapes in place of quoting, as the command prints TSV.

A program wrote it, so nothing is detected: the first line is the header, and each line after it is a row.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from relix_federation.core.errors import SourceError
from relix_federation.files.arrow_lines import to_arrow_lines
from relix_federation.files.csv.layout import Layout, count_lines
from relix_federation.files.csv.options import CsvOptions
from relix_federation.files.csv.records import ESCAPES, LONG_ROW, LONGEST_ROW, parse_escaped
from relix_federation.files.lines import UNDECODED, Refuse, open_text, undecodable_message
from relix_federation.files.writing.formats import write_texts

_HEAD_CHARACTERS = 2**17
_WELL_ESCAPED = r"^(?:[^\\]|\\[\\tnr])*$"


def find_escaped_layout(file: Path, options: CsvOptions, declared: Sequence[str] | None) -> Layout | None:
    """A file's layout, as its options give it. None for an empty file."""
    delimiter, skip = options.delimiter or "\t", options.skip or 0
    end = count_lines(file, options) - options.footer if options.footer else None
    with open_text(file, options.encoding, lenient=options.lenient) as text:
        preamble = list(islice(text, skip + options.header + (options.skip_after_header or 0)))
        lines = text.readlines(_HEAD_CHARACTERS)
    header = next(parse_escaped(preamble[skip : skip + options.header], delimiter, skip), None)
    if options.header and not header:
        return None
    if header and "\0" in preamble[skip]:
        raise SourceError(f'{file} is not text in this encoding; if it is UTF-16, say so with encoding: "utf-16"')
    if header and UNDECODED.search(preamble[skip]):
        raise SourceError(f"{file}, line {header.line}: {undecodable_message(options.encoding)}")
    names = options.columns or (header.fields if header else declared)
    if not names:
        raise SourceError(f"{file} has no header, so its columns need names: give a schema or columns")
    count = None if end is None else max(end - len(preamble), 0)
    head = tuple(parse_escaped(lines[:count], delimiter, len(preamble)))
    width = len(header.fields if header else head[0].fields if head else ())
    layout = Layout(
        file,
        options.encoding,
        delimiter,
        names=(*names, *[""] * (width - len(names))),
        preamble=tuple(preamble),
        newline="\n",
        spaced=False,
        has_empty_strings=bool(options.nulls) and "" not in options.nulls,
        head=head,
        header=header,
        repeated_headers=options.repeated_headers or "keep",
        line_count=count,
        lenient=options.lenient,
        escapes=True,
    )
    if twice := next((name for at, name in enumerate(names) if name.strip() and layout.index_of(name) != at), None):
        raise SourceError(f"{file} has two columns called '{twice.strip()}'; name them all with columns: [a, b, …]")
    return layout


def write_unescaped_copy(layout: Layout, nulls: Sequence[str], copy: Path, refuse: Refuse) -> bool:
    """Writes the rows as CSV, each after its first and last line. Gives whether a row is very long."""
    first, longest, mark = len(layout.preamble) + 1, 0, layout.delimiter
    markers = pa.array(nulls if layout.has_empty_strings else [*nulls, ""], pa.string())
    with layout.open_blocks() as blocks, copy.open("wb") as out:
        for block in blocks:
            lines, numbers = to_arrow_lines(block), pa.arange(first, first + len(block))
            fields = pc.split_pattern(lines.fill_null(""), mark)
            is_row, is_bad = _find_rows(layout, lines), _find_bad_lines(layout, lines, fields, markers)
            for at in pc.indices_nonzero(pc.and_(is_row, is_bad)).to_pylist():
                refuse(first + at, first + at, *_describe_fault(layout, block[at].rstrip("\r\n"), nulls))
            values = fields.flatten()
            written = pc.if_else(pc.is_in(values, markers), "", _to_csv_fields(values))
            rows = pc.binary_join(pa.ListArray.from_arrays(fields.offsets, written), mark)
            number = pc.binary_join_element_wise('"', numbers.cast(pa.string()), f'"{mark}', "")
            ready = pc.binary_join_element_wise(number, number, rows, "\r\n", "").filter(pc.and_not(is_row, is_bad))
            if len(ready):
                write_texts(out, ready)
            first, longest = first + len(block), max(longest, *map(len, block))
    return longest > LONG_ROW


def _find_rows(layout: Layout, lines: pa.Array) -> pa.Array:
    """Which lines are rows. An empty one is only in a file of one column."""
    others = [""] * (len(layout.names) > 1)
    if layout.header and layout.repeated_headers == "skip":
        others.append(layout.preamble[layout.header.line - 1].rstrip("\r\n"))
    return pc.invert(pc.is_in(lines, pa.array(others, pa.string())))


def _find_bad_lines(layout: Layout, lines: pa.Array, fields: pa.Array, markers: pa.Array) -> pa.Array:
    values = fields.flatten()
    is_readable = pc.or_(pc.invert(pc.match_substring(values, "\\")), pc.is_in(values, markers))
    if is_readable.false_count:
        is_readable = pc.or_(is_readable, pc.match_substring_regex(values, _WELL_ESCAPED))
    unreadable = pc.list_parent_indices(fields).filter(pc.invert(is_readable))
    is_misshapen = pc.or_(
        pc.not_equal(pc.list_value_length(fields), len(layout.names)),
        pc.greater(pc.binary_length(lines), LONGEST_ROW // 2),
    )
    return pc.or_(is_misshapen.fill_null(True), pc.is_in(pa.arange(0, len(lines)), unreadable))


def _describe_fault(layout: Layout, line: str, nulls: Sequence[str]) -> tuple[str, str]:
    """What is wrong with a line: the column, if it is one's fault, and the reason."""
    fields, width = line.split(layout.delimiter), len(layout.names)
    otherwise = "if the file quotes its values, as CSV does, say escapes: false"
    if UNDECODED.search(line):
        return "", undecodable_message(layout.encoding)
    if len(fields) != width:
        counts = f"{len(fields)} value{'s' * (len(fields) > 1)} for {width} column{'s' * (width > 1)}"
        return "", f"the row has {counts}; {otherwise}"
    for name, text in zip(layout.names, fields, strict=True):
        if text not in nulls and not pc.match_substring_regex(text, _WELL_ESCAPED).as_py():
            if text == "\\N":
                return name, 'if \\N stands for no value, add nulls: ["\\N"]'
            return name, (
                f"'{text[:80]}' has a backslash that starts none of \\\\, \\t, \\n and \\r; "
                "if a backslash is just that in this file, say escapes: false"
            )
    return "", f"the row is longer than {LONGEST_ROW // 2**21} MB"


def _to_csv_fields(values: pa.Array) -> pa.Array:
    if pc.match_substring(values, "\\").true_count:
        # A backslash waits as `\b`, so that it does not start an escape with the letter after it.
        values = pc.replace_substring(values, "\\\\", "\\b")
        for escape, character in ESCAPES.items():
            values = pc.replace_substring(values, escape, character) if character != "\\" else values
        values = pc.replace_substring(values, "\\b", "\\")
    return pc.binary_join_element_wise('"', pc.replace_substring(values, '"', '""'), '"', "")
