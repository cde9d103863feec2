"""A CSV source's options."""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from relix_federation.core.errors import SourceError

_FORMAT_LETTERS = {"yyyy": "%Y", "yy": "%y", "mmmm": "%B", "mmm": "%b", "mm": "%m", "m": "%m", "dd": "%d", "d": "%d"}


@dataclass(frozen=True)
class CsvOptions:
    """The validated options. One that is None is detected from the file."""

    header: bool
    columns: tuple[str, ...] | None
    delimiter: str | None
    skip: int | None
    nulls: tuple[str, ...]
    decimal: str | None
    date_format: str | None  # as strptime takes it
    encoding: str  # Python's name for it
    skip_after_header: int | None = None
    footer: int | None = None
    repeated_headers: str | None = None  # skip or keep
    union_by_name: bool = False
    escapes: bool = False  # whether backslashes take the place of quoting
    lenient: bool = False  # whether bad rows are rejected, and so must not mislead detection

    @staticmethod
    def read(options: Mapping[str, object]) -> CsvOptions:
        given = {name: str(value) for name, value in options.items() if value is not None}
        # A declaration's strings have no escapes, so a tab is written as two characters.
        delimiter = given["delimiter"].replace("\\t", "\t") if "delimiter" in given else None
        if delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n\0'):
            raise SourceError(f"delimiter must be one character, and no quote or line break, not '{delimiter}'")
        if given.get("repeated_headers", "skip") not in ("skip", "keep"):
            raise SourceError(f'repeated_headers must be "skip" or "keep", not \'{given["repeated_headers"]}\'')
        if options.get("header") is False and (needs := {"skip_after_header", "repeated_headers"} & given.keys()):
            raise SourceError(f"{min(needs)} needs a header, but header is false")
        if given.get("decimal", ".") not in (".", ","):
            raise SourceError(f'decimal must be "." or ",", not \'{given["decimal"]}\'')
        if escapes := options.get("escapes") is True:
            if delimiter == "\\":
                raise SourceError("with escapes, the delimiter cannot be a backslash")
            # Every line is a row, whatever it looks like.
            given = {"skip_after_header": "0", "footer": "0", "repeated_headers": "keep", **given}
        return CsvOptions(
            header=options.get("header") is not False,
            columns=_as_strings(options.get("columns")) or None,
            delimiter=delimiter,
            skip=_count_lines(given, "skip"),
            nulls=_as_strings(options.get("nulls")),
            decimal=given.get("decimal"),
            date_format=strptime_format(given["date_format"]) if "date_format" in given else None,
            encoding=_resolve_encoding(given.get("encoding", "utf-8")),
            skip_after_header=_count_lines(given, "skip_after_header"),
            footer=_count_lines(given, "footer"),
            repeated_headers=given.get("repeated_headers"),
            union_by_name=options.get("union_by_name") is True,
            escapes=escapes,
            lenient="rejects" in given,
        )


def _count_lines(given: Mapping[str, str], name: str) -> int | None:
    if not re.fullmatch("[0-9]{1,9}", given.get(name, "0")):
        raise SourceError(f"{name} must be a number of lines, not '{given[name]}'")
    return int(given[name]) if name in given else None


def _as_strings(value: object) -> tuple[str, ...]:
    if isinstance(value, Iterable) and not isinstance(value, str):
        return tuple(map(str, value))
    return () if value is None else (str(value),)


def strptime_format(text: str) -> str:
    written = text
    if "%" not in text:
        text = re.sub("y+|m+|d+", lambda run: _FORMAT_LETTERS.get(run[0], run[0]), text.lower())
    if not (re.search("%-?[Yy]", text) and re.search("%-?[mbBj]", text)):
        raise SourceError(f'date_format must be like "%d/%m/%Y" or "dd/mm/yyyy", not \'{written}\'')
    return text


def _resolve_encoding(name: str) -> str:
    try:
        "".encode(name)
    except (LookupError, ValueError):
        raise SourceError(f"'{name}' is not an encoding; try utf-8, utf-16, latin-1 or windows-1252") from None
    codec = codecs.lookup(name).name
    return "utf-8-sig" if codec == "utf-8" else codec
