"""Decoders for CSV columns of declared types: guessed from the first rows, or found by profiling every value."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import duckdb

from relix_dialects.duckdb.nanoseconds import has_nanoseconds
from relix_dialects.duckdb.storage import type_name
from relix_dialects.duckdb.templates import cast_to, column, let, select, struct
from relix_dialects.portable import Expr
from relix_dialects.templates import fill
from relix_dialects.types import IN_NANOSECONDS, MAX_DIGITS, Exact, Mixed, Plain, ValueType, exact, is_number, kind_of
from relix_federation.core.errors import SourceError
from relix_federation.core.local_tables import Declared
from relix_federation.decoding import texts
from relix_federation.decoding.decoders import Decoder, identity_decoder
from relix_federation.decoding.failures import is_about_data
from relix_federation.decoding.scalars import measured_type, nanosecond_decoder
from relix_federation.files.csv.options import CsvOptions
from relix_federation.files.csv.scan import Scan, ScanMode, fail_on_field
from relix_federation.files.csv.spelling_detection import InvalidColumn, SpellingDetector
from relix_federation.files.csv.spelling_profiles import SpellingProfiles, trim_to_null
from relix_federation.files.csv.spellings import candidate_spellings

# Where the decimal mark is a comma, this is a whole number.
_THOUSANDS = r"[+-]?[1-9]\d{0,2}\.\d{3}"
# A pass for one column can end at its first bad value, but each pass parses the whole file.
_MOST_PROFILED_ALONE = 2
# The characters up to the sixth place of the seconds.
_LONGEST: dict[ValueType, int] = {Plain.TIME: 15, Plain.TIMESTAMP: 26}


@dataclass(frozen=True)
class Candidate:
    """A type to try on a column. Each value must also match `pattern`, if there is one."""

    name: str
    declared: ValueType
    pattern: str | None = None


def guess_decoder(scan: Scan, options: CsvOptions, name: str, declared: ValueType) -> Decoder | None:
    """Guesses a decoder that fails on any value unlike the first ones. None if those are not in the language's own
    form.
    """
    if declared is Plain.STRING:
        return identity_decoder(declared)
    if is_any(declared) or is_overridden(declared, options):
        return None
    if declared in IN_NANOSECONDS:
        return _microsecond_decoder(declared)
    if declared is not Plain.NUMBER:
        return _standard_decoder(declared)
    values = [text for text in head_texts(scan, name) if text not in options.nulls]
    if not all(re.fullmatch(texts.PLAIN_NUMBER, text, re.ASCII) for text in values):
        return None
    pointed = [text for text in values if "." in text]
    if pointed and _may_group_by_points(scan, options) and all(re.fullmatch(_THOUSANDS, text) for text in pointed):
        return None
    whole = max((len(text.partition(".")[0].lstrip("+-0")) for text in values), default=0)
    scale = max((len(text.partition(".")[2].rstrip("0")) for text in pointed), default=0)
    # Room to grow, but no more than 64 bits hold if the first values fit in those.
    most = (18 if whole + scale <= 18 else MAX_DIGITS) - scale
    if whole > most:
        return None
    return _plain_number_decoder(exact(min(max(whole + 4, 0 if scale else 9), most), scale), point=bool(pointed))


def head_texts(scan: Scan, name: str) -> list[str]:
    """A column's first values, without the empty ones."""
    places = ((layout.head, layout.index_of(name)) for layout in scan.layouts[:10] if layout.has(name))
    return [row.fields[i] for head, i in places for row in head[:1000] if i < len(row.fields) and row.fields[i]]


def profile_columns(
    scan: Scan, options: CsvOptions, candidates: Sequence[Candidate], heading: Declared
) -> list[Decoder | InvalidColumn]:
    """Finds each candidate's decoder for all values, or why there is none. One pass serves all tidy columns."""
    if scan.mode is ScanMode.REGULAR and (confirmed := _confirm_guesses(scan, options, candidates)):
        return list(confirmed)
    found = _run_aggregates(
        scan, candidates, [_profile_aggregate(candidate, column(f"t{i}")) for i, candidate in enumerate(candidates)]
    )
    pairs = zip(candidates, found, strict=True)
    untidy = [(each.name, each.declared) for each, facts in pairs if _is_untidy(each, facts, options)]
    profiles = SpellingProfiles(scan, options, heading, untidy if len(untidy) > _MOST_PROFILED_ALONE else ())
    results: list[Decoder | InvalidColumn] = []
    for candidate, facts in zip(candidates, found, strict=True):
        try:
            detector = SpellingDetector(scan, options, candidate.name, candidate.declared, profiles)
            decoder = _resolve_decoder(detector, candidate, facts)
            label = f"the column {candidate.name}"
            results.append(nanosecond_decoder(decoder, label) if facts.get("nanoseconds") else decoder)
        except InvalidColumn as invalid:
            results.append(invalid)
    return results


def string_positions(types: Sequence[ValueType]) -> set[int]:
    """The positions of the types that have the empty string among their values."""
    return {index for index, type_ in enumerate(types) if type_ in (Plain.STRING, Plain.BINARY, Plain.ANY)}


def _run_aggregates(scan: Scan, candidates: Sequence[Candidate], aggregates: Sequence[Expr]) -> list[dict[str, Any]]:
    items = {f"s{i}": each for i, each in enumerate(aggregates)}
    rows = scan.texts(
        [candidate.name for candidate in candidates], string_positions([candidate.declared for candidate in candidates])
    )
    [(*found, _)] = scan.workspace.run(select({**items, "rows": fill("count(*)")}, rows)).fetchall()
    return found


def _confirm_guesses(scan: Scan, options: CsvOptions, candidates: Sequence[Candidate]) -> list[Decoder] | None:
    """Returns the guesses, narrowed, if every value confirms them. That takes half the time of profiling the texts."""
    guesses = [
        each for candidate in candidates if (each := guess_decoder(scan, options, candidate.name, candidate.declared))
    ]
    if len(guesses) < len(candidates):
        return None
    try:
        found = _run_aggregates(
            scan, candidates, [_check_aggregate(candidates[i], each, column(f"t{i}")) for i, each in enumerate(guesses)]
        )
    except duckdb.Error as error:
        if not is_about_data(error):
            raise
        return None
    if any(candidate.pattern and not facts["matches"] for candidate, facts in zip(candidates, found, strict=True)):
        return None
    return [_narrow(each, facts["largest"]) for each, facts in zip(guesses, found, strict=True)]


def _check_aggregate(candidate: Candidate, guessed: Decoder, text: Expr) -> Expr:
    value, is_number = guessed.read(text), candidate.declared is Plain.NUMBER
    facts = {"largest": fill("max(abs($value))" if is_number else "count($value)", value=value)}
    if candidate.pattern:
        # A plain number misses the pattern only by a leading zero.
        template = "bool_and(CASE WHEN $text >= '1' THEN TRUE ELSE $fits END)" if is_number else "bool_and($fits)"
        facts["matches"] = fill(template, text=text, fits=texts.matches(text, candidate.pattern))
    return struct(**facts)


def _narrow(guessed: Decoder, largest: Any) -> Decoder:
    if not isinstance(guessed.type, Exact):
        return guessed
    return _plain_number_decoder(measured_type(len(str(int(largest or 0)).lstrip("0")), guessed.type.scale), point=True)


def _profile_aggregate(candidate: Candidate, text: Expr) -> Expr:
    facts = {"count": fill("count($text)", text=text)}
    if candidate.pattern:
        template = "bool_and(CASE WHEN $as_it_is THEN TRUE ELSE $bare END)"
        bare = texts.matches(fill("NULLIF($bare, '')", bare=texts.trim_blanks(text)), candidate.pattern)
        facts["matches"] = fill(template, as_it_is=texts.matches(text, candidate.pattern), bare=bare)
    if is_any(candidate.declared):
        text = texts.plain_number(texts.trim_blanks(text))
        facts["standard"] = fill("count($number)", number=text)
    elif candidate.declared is Plain.NUMBER:
        facts["standard"] = fill("count_if($fits)", fits=texts.matches(text, texts.PLAIN_NUMBER))
        template = "bool_and(CASE WHEN contains($text, '.') THEN $grouped END)"
        facts["thousands"] = fill(template, text=text, grouped=texts.matches(text, _THOUSANDS))
    elif candidate.declared is not Plain.STRING:
        facts["standard"] = fill("count($value)", value=texts.parse_text(text, candidate.declared))
    if candidate.declared in IN_NANOSECONDS:
        facts["nanoseconds"] = fill("bool_or($fine)", fine=has_nanoseconds(text))
    if candidate.declared is Plain.NUMBER or is_any(candidate.declared):
        facts["whole"] = fill("max($digits)", digits=texts.whole_digits(text))
        facts["scale"] = fill("max($digits)", digits=texts.scale_digits(text))
    return struct(**facts)


def _is_untidy(candidate: Candidate, facts: dict[str, Any], options: CsvOptions) -> bool:
    """Whether a column may be of its type, but has values that are not in the language's own form."""
    if candidate.declared is Plain.STRING or is_any(candidate.declared) or (candidate.pattern and not facts["matches"]):
        return False
    return (facts["standard"] or 0) < facts["count"] or is_overridden(candidate.declared, options)


def _resolve_decoder(detector: SpellingDetector, candidate: Candidate, facts: dict[str, Any]) -> Decoder:
    declared = candidate.declared
    if candidate.pattern and not facts["matches"]:
        raise InvalidColumn(lambda: SourceError(f"the column {candidate.name} is no {kind_of(declared).upper()}"))
    if declared is Plain.STRING:
        return identity_decoder(declared)
    if is_any(declared):
        return _number_or_string(detector, facts)
    if _is_untidy(candidate, facts, detector.options):
        if 2 * (facts["standard"] or 0) > facts["count"] and not detector.profiles.untidy:
            detector.check_readable(partial(is_unreadable, declared=declared, options=detector.options))
        return detector.build_decoder()
    if declared is not Plain.NUMBER:
        return _standard_decoder(declared)
    if (
        facts["thousands"]
        and _may_group_by_points(detector.scan, detector.options)
        and not detector.points_are_decimal()
    ):
        return detector.build_decoder()
    return _plain_number_decoder(detector.number_type(facts["whole"], facts["scale"]), point=True)


def is_unreadable(text: Expr, declared: ValueType, options: CsvOptions) -> Expr:
    """Whether text is no value of a type, in any spelling."""
    if declared is Plain.STRING or is_any(declared):
        return fill("FALSE")

    def has_no_reading(bare: Expr) -> Expr:
        readings = [each.read(bare) for each in candidate_spellings(declared, options)]
        value = fill("COALESCE($a, $b)", a=readings[0], b=readings[-1])
        return fill("CASE WHEN $bare IS NULL THEN FALSE ELSE $value IS NULL END", bare=bare, value=value)

    # The spellings are slow, so text in the language's own form is let through first.
    is_standard = fill("FALSE")
    if declared is Plain.NUMBER and not is_overridden(declared, options):
        is_standard = texts.matches(text, texts.PLAIN_NUMBER)
    elif not is_overridden(declared, options):
        is_standard = fill("$value IS NOT NULL", value=texts.parse_text(text, declared))
    template = "CASE WHEN $text IS NULL OR $standard THEN FALSE ELSE $other END"
    return fill(template, text=text, standard=is_standard, other=let(trim_to_null(text), has_no_reading))


def is_any(declared: ValueType) -> bool:
    return kind_of(declared) in ("any", "array", "struct")


def is_overridden(declared: ValueType, options: CsvOptions) -> bool:
    """Whether an option may give text in the language's own form another meaning."""
    if is_number(declared):
        return options.decimal == ","
    return declared in (Plain.DATE, Plain.TIMESTAMP) and options.date_format is not None


def _may_group_by_points(scan: Scan, options: CsvOptions) -> bool:
    return options.decimal is None and any(layout.delimiter != "," for layout in scan.layouts)


def _standard_decoder(type_: ValueType) -> Decoder:
    def read(text: Expr) -> Expr:
        template = "COALESCE($value, CASE WHEN $text IS NOT NULL THEN $failure END)"
        return fill(
            template, value=texts.parse_text(text, type_), text=text, failure=fail_on_field(text, type_name(type_))
        )

    return Decoder(type_, read)


def _microsecond_decoder(type_: ValueType) -> Decoder:
    """The standard decoder, made to fail on a time that it would cut."""

    def read(text: Expr) -> Expr:
        return fill(
            "CASE WHEN $fine THEN $failure ELSE $value END",
            fine=fill("strlen($text) > $most AND $fine", text=text, most=_LONGEST[type_], fine=has_nanoseconds(text)),
            failure=fail_on_field(text, type_name(type_)),
            value=_standard_decoder(type_).read(text),
        )

    return Decoder(type_, read)


def _plain_number_decoder(type_: Exact, *, point: bool) -> Decoder:
    """A decoder for plain numbers. DuckDB's cast would round, and takes `0x1F` and `1_000`; so unexpected text is
    replaced by a word that fails it.
    """
    pattern = rf"[+-]?0*\d{{0,{type_.whole}}}" + rf"(?:\.\d{{0,{type_.scale}}}0*)?" * point
    # Common forms are matched in a third of the pattern's time. Two places leave no room for a negative exponent.
    usual = "FALSE"
    if type_.integer:
        usual = f"strlen($text) <= {type_.whole} AND CAST(TRY_CAST($text AS BIGINT) AS VARCHAR) = $text"
    elif type_.scale in (1, 2):
        usual = f"$text LIKE '%.{'_' * type_.scale}' AND NOT contains($text, '_')"
    template = f"CASE WHEN {usual} THEN $text WHEN NOT $fits THEN 'unexpected CSV field' ELSE $text END"
    return Decoder(type_, lambda text: cast_to(fill(template, fits=texts.matches(text, pattern), text=text), type_))


def _number_or_string(detector: SpellingDetector, facts: dict[str, Any]) -> Decoder:
    if not facts["standard"]:
        return identity_decoder(Plain.STRING)
    type_ = detector.number_type(facts["whole"], facts["scale"])

    def number(text: Expr) -> Expr:
        return cast_to(texts.plain_number(texts.trim_blanks(text)), type_)

    def either(text: Expr) -> Expr:
        template = """CASE WHEN $text IS NOT NULL
                      THEN {'number': $number, 'string': CASE WHEN $number IS NULL THEN $text END} END"""
        return fill(template, text=text, number=number(text))

    return (
        Decoder(type_, number) if facts["standard"] == facts["count"] else Decoder(Mixed((type_, Plain.STRING)), either)
    )
