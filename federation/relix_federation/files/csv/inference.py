"""The heading of a CSV file that has no declared one."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import replace
from functools import partial
from itertools import accumulate

from relix_dialects.templates import fill
from relix_dialects.types import Plain, ValueType
from relix_federation.core.errors import SourceError
from relix_federation.core.local_tables import Declared
from relix_federation.decoding.decoders import Decoder
from relix_federation.files.csv.columns import Candidate, head_texts, profile_columns
from relix_federation.files.csv.layout import Layout, default_column_name
from relix_federation.files.csv.misfits import check_odd_rows, check_sums, count_misfits, mask_misfit
from relix_federation.files.csv.options import CsvOptions
from relix_federation.files.csv.scan import Scan
from relix_federation.files.csv.spelling_detection import TooWide
from relix_federation.files.csv.spellings import grouped_number
from relix_federation.files.outliers import are_few

# A leading zero makes it a code.
_UNGROUPED = r"[+−-]?(?:(?:0|[1-9]\d*)(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+)?"
_DAY = r"(?:\d{4}[-/.]\w{1,9}[-/.]\d\d?|[\w ,./-]{3,25}[ ./-]\d{4})"
_CLOCK = r"(?:T|,? )\d\d?:\d\d.*"

# Of a column's first values, how many must look like a type for the others to be looked into.
_LEAST_SHARE = 0.4


def column_names(layout: Layout) -> list[str]:
    names = [name or default_column_name(index) for index, name in enumerate(layout.names)]
    seen: set[str] = set()
    for name in names:
        if name.casefold() in seen:
            raise SourceError(f"{layout.file} has two columns called '{name}'; name them all with columns: [a, b, …]")
        seen.add(name.casefold())
    return names


def _heading_names(scan: Scan) -> dict[str, bool]:
    """The columns of all the files, in the order first met, each with whether a header names it."""
    found: dict[str, tuple[str, bool]] = {}
    for layout in scan.layouts:
        for name, given in zip(column_names(layout), layout.names, strict=True):
            if given or layout is scan.layouts[0]:
                found.setdefault(name.casefold(), (name, bool(given)))
    return dict(found.values())


def _find_candidates(scan: Scan, options: CsvOptions, *, share: float = 1) -> list[Candidate]:
    """The types that each column's first values look like, or that a `share` of them do."""
    patterns = _patterns(options, scan.layouts[0])
    candidates = []
    for name in _heading_names(scan):
        head = Counter(text.strip() for text in head_texts(scan, name))
        head = Counter({text: count for text, count in head.items() if text and text not in options.nulls})
        for type_, pattern in patterns.items():
            misfits = accumulate(count for text, count in head.items() if not re.fullmatch(pattern, text))
            most = (1 - share) * head.total()
            if all(count <= most for count in misfits):
                candidates.append(Candidate(name, type_, pattern))
    return candidates


def likely_types(scan: Scan, options: CsvOptions) -> Declared:
    """A provisional heading, used when none is declared and a file's other columns are searched for decimal commas."""
    return (
        [(candidate.name, candidate.declared) for candidate in _find_candidates(scan, options)] if scan.layouts else []
    )


def infer_heading(scan: Scan, options: CsvOptions) -> Declared:
    """Infers the heading: each column has the first type that all its values fit in just one way, or else STRING.

    Where bad rows are rejected, a few values need not fit.
    """
    likely = likely_types(scan, options)
    likeliest = _find_candidates(scan, options)
    types, numbers = _choose_types(scan, options, likeliest, likely)
    near = [each for each in _find_candidates(scan, options, share=_LEAST_SHARE) if each.name not in types]
    counted = count_misfits(scan, options, near)
    # The first lines may hold what is no row, such as the footer of one export above the header of the next.
    if clean := [
        each.candidate for each in counted if each.values and not each.count and each.candidate not in likeliest
    ]:
        types |= _choose_types(scan, options, clean, likely)[0]
    found = [each for each in counted if each.count and not each.has_leading_zero and each.candidate.name not in types]
    if options.lenient:
        few = {each.candidate.name: each for each in reversed(found) if are_few(each.count, each.values)}
        masks = {name: partial(mask_misfit, candidate=each.candidate, options=options) for name, each in few.items()}
        types |= _choose_types(replace(scan, masks=masks), options, [each.candidate for each in few.values()], likely)[
            0
        ]
    else:
        check_odd_rows(scan, options, found)
        check_sums(scan, options, numbers, found)
    return [
        (name, types.get(name, Plain.STRING))
        for name, is_given in _heading_names(scan).items()
        if is_given or (not options.columns and _has_value(scan, name))
    ]


def _choose_types(
    scan: Scan, options: CsvOptions, candidates: list[Candidate], likely: Declared
) -> tuple[dict[str, ValueType], dict[str, Decoder]]:
    """The columns that have a type, and the decoders of those that are numbers."""
    types: dict[str, ValueType] = {}
    numbers: dict[str, Decoder] = {}
    for candidate, result in zip(candidates, profile_columns(scan, options, candidates, likely), strict=True):
        # Numbers that are too wide fail the queries that read them. As text they would sort wrongly.
        if isinstance(result, Decoder | TooWide):
            types.setdefault(candidate.name, candidate.declared)
        if isinstance(result, Decoder) and candidate.declared is Plain.NUMBER:
            numbers[candidate.name] = result
    return types, numbers


def _has_value(scan: Scan, name: str) -> bool:
    query = fill("SELECT 1 FROM $rows WHERE trim(t0) <> '' LIMIT 1", rows=scan.texts([name]))
    return bool(scan.workspace.run(query).fetchall())


def _patterns(options: CsvOptions, layout: Layout) -> dict[ValueType, str]:
    """The pattern that text must match for each type to be inferred."""
    # Between commas, "3,5" is as likely a list as a number.
    marks = options.decimal or ("." if layout.delimiter == "," else ".,")
    day = r"[^:]*\d[^:]*" if options.date_format else _DAY
    return {
        Plain.NUMBER: number_pattern(marks),
        Plain.BOOLEAN: "(?i:true|false)",
        Plain.DATE: day,
        Plain.TIMESTAMP: day + _CLOCK,
    }


def number_pattern(marks: str) -> str:
    """The pattern of the text that is inferred to be a number, with one of some decimal marks."""
    numbers = [_UNGROUPED.format(mark=mark) for mark in marks]
    numbers += [grouped_number(mark, ("," if mark == "." else ".") + "\u00a0\u202f'’") for mark in marks]
    # Without a fraction, "(2)" is as likely a footnote, and "18-" a range.
    amount = f"(?:0|[1-9][0-9.,\u00a0\u202f'’]*)[{marks}][0-9]+"
    numbers += [rf"\({amount}\)", f"{amount}-"]
    return "|".join(numbers)
