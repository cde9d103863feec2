"""Misfits: the few values that keep a CSV column from having the type that its others have."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from relix_dialects.duckdb.templates import column, select
from relix_dialects.portable import Expr
from relix_dialects.templates import fill
from relix_dialects.types import Plain, kind_of
from relix_federation.core.errors import SourceError
from relix_federation.decoding import texts
from relix_federation.decoding.decoders import Decoder
from relix_federation.files.csv.columns import Candidate, is_unreadable
from relix_federation.files.csv.layout import Layout
from relix_federation.files.csv.odd_rows import (
    MOST_FOOTER_ROWS,
    REORDERED_HEADER,
    advise_on_units,
    find_footer,
    footer_option,
    is_total,
    is_units,
)
from relix_federation.files.csv.options import CsvOptions
from relix_federation.files.csv.records import Record
from relix_federation.files.csv.scan import Scan
from relix_federation.files.csv.spelling_profiles import trim_to_null

_AMONG_ROWS = (
    'If the line is a total or a header among the rows, set such lines aside with rejects: "rejects.csv"; '
    "if it is a row, declare a schema"
)


@dataclass(frozen=True)
class Misfits:
    """The values of a column that a type would not be inferred for."""

    candidate: Candidate
    values: int
    count: int
    first: str | None  # in the order of text
    last: str | None
    has_leading_zero: bool  # which makes the column one of codes


def _is_misfit(text: Expr, candidate: Candidate, options: CsvOptions) -> Expr:
    assert candidate.pattern
    is_unlike = fill("NOT $fits", fits=texts.matches(trim_to_null(text), candidate.pattern))
    template = "CASE WHEN $as_it_is THEN $unreadable ELSE COALESCE($unlike OR $unreadable, FALSE) END"
    unreadable = is_unreadable(text, candidate.declared, options)
    return fill(template, as_it_is=texts.matches(text, candidate.pattern), unlike=is_unlike, unreadable=unreadable)


def mask_misfit(text: Expr, candidate: Candidate, options: CsvOptions) -> Expr:
    return fill("CASE WHEN NOT $misfit THEN $text END", misfit=_is_misfit(text, candidate, options), text=text)


def count_misfits(scan: Scan, options: CsvOptions, candidates: Sequence[Candidate]) -> list[Misfits]:
    if not candidates:
        return []
    marked, facts = {}, {}
    for i, candidate in enumerate(candidates):
        text, misfit = column(f"t{i}"), column(f"m{i}")
        is_misfit = _is_misfit(text, candidate, options)
        marked[f"t{i}"] = text
        marked[f"m{i}"] = fill("CASE WHEN $odd THEN $bare END", odd=is_misfit, bare=trim_to_null(text))
        facts[f"s{i}"] = fill(
            "row(count($text), count($misfit), min($misfit), max($misfit), COALESCE(bool_or($code), FALSE))",
            text=text,
            misfit=misfit,
            code=texts.matches(misfit, r"[+-]?0\d[\d.,]*") if candidate.declared is Plain.NUMBER else False,
        )
    rows = select(marked, scan.texts([candidate.name for candidate in candidates]))
    [found] = scan.workspace.run(select(facts, rows)).fetchall()
    return [Misfits(candidate, *each) for candidate, each in zip(candidates, found, strict=True)]


def check_odd_rows(scan: Scan, options: CsvOptions, found: Sequence[Misfits]) -> None:
    """Refuses to read a column of numbers or dates as text only because of totals, units or headers among its rows."""
    few = [each for each in found if each.count <= (MOST_FOOTER_ROWS + 1) * len(scan.layouts) or _is_rare(each)]
    if not few:
        return
    odd = [each for layout in scan.layouts for each in _find_odd_rows(layout, options)]
    for misfits in few:
        name, kind = misfits.candidate.name, kind_of(misfits.candidate.declared)
        pattern = misfits.candidate.pattern or ""
        cells = ((each, each[0].cell(each[1], name)) for each in odd)
        places = [(each, text) for each, text in cells if text and not re.fullmatch(pattern, text)]
        if len(places) >= misfits.count and misfits.count < misfits.values:
            (layout, row, advice), text = places[0]
        elif _is_label(misfits.first, scan) and _is_label(misfits.last, scan) and _is_rare(misfits):
            text = misfits.first or ""
            if (options.footer == 0 and is_total(text)) or not (place := scan.locate(name, text)):
                continue
            if options.repeated_headers == "keep" and not is_total(text):
                continue
            layout, row = place
            if layout.is_reordered_header(row):
                advice = f"There {REORDERED_HEADER}"
            elif is_total(text) or all(layout.has(cell.strip('\ufeff"')) for cell in row.fields if cell):
                advice = _AMONG_ROWS
            else:
                continue
        else:
            continue
        raise SourceError(
            f"{layout.file}, line {row.line}: '{text[:80]}' would turn the column {name}, of {kind}s, into text. "
            + advice
        )


def check_sums(scan: Scan, options: CsvOptions, numbers: Mapping[str, Decoder], found: Sequence[Misfits]) -> None:
    """Refuses to read a last row as data if it is labelled as a total, and its `numbers` are those above it added up.

    Any word is such a label in a column that it would turn into text.
    """
    labels = {each.first for each in found if each.count == 1 and re.fullmatch(r"\D{4,}", each.first or "")}
    for layout in scan.layouts if numbers and options.footer is None else ():
        cells = {cell.strip(' "') for cell in layout.last_line().split(layout.delimiter)}
        if not (cells & labels or any(map(is_total, cells))) or len(rows := layout.last_rows()) < 3:
            continue
        sums = {name: text for name in numbers if (text := layout.cell(rows[-1], name)) and text not in options.nulls}
        tests = {
            f"s{i}": fill(
                "sum(CAST($each AS DOUBLE)) / NULLIF(CAST($last AS DOUBLE), 0) BETWEEN 2 - 1e-9 AND 2 + 1e-9",
                each=numbers[name].read(column(f"t{i}")),
                last=numbers[name].read(fill("$text", text=text)),
            )
            for i, (name, text) in enumerate(sums.items())
        }
        own = replace(scan, layouts=[layout])
        if tests and any(scan.workspace.run(select(tests, own.texts(list(sums)))).fetchall()[0]):
            raise SourceError(
                f"{layout.file}, line {rows[-1].line}: the row adds up those above it. If it is a total, say "
                "footer: 1; if it is a row, footer: 0"
            )


def _is_rare(misfits: Misfits) -> bool:
    return 2 * misfits.count < misfits.values


def _is_label(text: str | None, scan: Scan) -> bool:
    """Whether it labels a total, or names a column."""
    return text is not None and (is_total(text) or scan.layouts[0].has(text.strip('\ufeff"')))


def _find_odd_rows(layout: Layout, options: CsvOptions) -> Iterator[tuple[Layout, Record, str]]:
    """The first and last rows, if they look like no data and no option says that they are; with what to do."""
    if options.skip_after_header is None and layout.header and len(layout.head) > 1 and is_units(*layout.head[:2]):
        first = layout.head[0]
        yield layout, first, f"{advise_on_units(layout.header, first)}; if it is a row, skip_after_header: 0"
    if options.footer != 0 and (footer := find_footer(layout.last_rows(), len(layout.names))):
        advice = f"If it is a total or a note, say {footer_option(layout, footer)}; if it is a row, footer: 0"
        yield from ((layout, row, advice) for row in footer)
