"""The ways in which people write numbers, dates and times, each as a rewriting into the language's own text."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

from relix_dialects.duckdb.templates import Transform, field, let
from relix_dialects.portable import Expr
from relix_dialects.templates import fill
from relix_dialects.types import Plain, ValueType
from relix_federation.decoding import texts
from relix_federation.files.csv.options import CsvOptions

CURRENCY = "[$€£¥₹]"
_SPACES = " \u00a0\u202f"
_CLOCK = r"\d{1,2}:\d\d.*"
_WEEKDAY = r"(?i)^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? "
_PLAIN_DATES = ["%Y %m %d", "%Y%m%d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%Y %b %d", "%Y %B %d"]


@dataclass(frozen=True)
class Spelling:
    """One way to write a type's values. `read` takes trimmed text, and gives a number's plain text, another type's
    value, or NULL.
    """

    option: str  # what chooses it
    read: Transform


def candidate_spellings(declared: ValueType, options: CsvOptions) -> list[Spelling]:
    """The spellings that a column may have. There are two where only its values can decide."""
    match declared:
        case Plain.NUMBER:
            return [
                Spelling(f'decimal: "{mark}"', partial(_parse_number, mark=mark)) for mark in options.decimal or ".,"
            ]
        case Plain.FLOAT:
            as_numbers = candidate_spellings(Plain.NUMBER, options)
            return [Spelling(each.option, partial(_parse_double, as_number=each.read)) for each in as_numbers]
        case Plain.DATE | Plain.TIMESTAMP if options.date_format:
            read = partial(_parse_with_format, declared=declared, format_=options.date_format)
            return [Spelling(f'date_format: "{options.date_format}"', read)]
        case Plain.DATE | Plain.TIMESTAMP:
            return [
                Spelling(
                    f'date_format: "{order.replace(" ", "/")}"', partial(_parse_date, declared=declared, order=order)
                )
                for order in ("%d %m %Y", "%m %d %Y")
            ]
        case Plain.TIME:
            return [Spelling("", lambda text: texts.parse_text(_normalize_clock(text), declared))]
    return [Spelling("", lambda text: texts.parse_text(text, declared))]


def grouped_number(mark: str, separators: str) -> str:
    """The pattern of a number with its digits in groups of three, or in the Indian way."""
    groups = [rf"[1-9]\d{{0,2}}(?:[{each}]\d{{3}})+" for each in separators]
    if mark == ".":
        groups.append(r"[1-9]\d?(?:,\d\d)+,\d{3}")
    return rf"[+−-]?(?:{'|'.join(groups)})(?:[{mark}]\d*)?"


def _parse_double(text: Expr, as_number: Transform) -> Expr:
    return texts.parse_text(as_number(text), Plain.FLOAT)


def _parse_number(text: Expr, mark: str) -> Expr:
    other = "," if mark == "." else "."
    separators = f"{other}{_SPACES}'’"
    signed = fill(
        r"regexp_replace(regexp_replace(replace($text, '−', '-'), $currency, '\1\2'), $negative, '-\1\2')",
        text=text,
        currency=rf"^([-+(]?){CURRENCY}[{_SPACES}]*|[{_SPACES}]*{CURRENCY}(\)?)$",
        negative=r"^\(([\d.,].*)\)$|^([\d.,].*)-$",
    )

    def ungrouped(number: Expr) -> Expr:
        template = """replace(CASE WHEN $grouped THEN translate($number, $separators, '')
                                   WHEN NOT contains($number, $other) THEN $number END, $mark, '.')"""
        grouped = texts.matches(number, grouped_number(mark, separators))
        return fill(template, grouped=grouped, number=number, separators=separators, other=other, mark=mark)

    return texts.plain_number(let(signed, ungrouped))


def _normalize_clock(text: Expr) -> Expr:
    """`9:30 pm` as `21:30`, and a zone after it as `Z` or `+02:00`."""
    pattern = (
        r"(?i)^(\d{1,2})(:\d\d(?::\d\d(?:[.,]\d+)?)?)"
        rf"[{_SPACES}]?(?:([ap])\.?m\.?)? ?(?:(Z|UTC|GMT)|(?:UTC|GMT)?([+-]\d\d)(?::?(\d\d))?)?$"
    )
    names = ["hour", "rest", "half", "utc", "hours", "minutes"]
    template = """
        lpad(CAST(CASE WHEN $half = '' THEN TRY_CAST($hour AS INT) WHEN CAST($hour AS INT) BETWEEN 1 AND 12
                       THEN CAST($hour AS INT) % 12 + CASE WHEN lower($half) = 'p' THEN 12 ELSE 0 END END AS VARCHAR),
             2, '0') || replace($rest, ',', '.') ||
        CASE WHEN $hours <> '' THEN $hours || ':' || lpad($minutes, 2, '0') WHEN $utc <> '' THEN 'Z' ELSE '' END"""
    parts = fill("regexp_extract($text, $pattern, $names)", text=text, pattern=pattern, names=names)
    return let(parts, lambda found: fill(template, **{name: field(found, name) for name in names}))


def _parse_date(text: Expr, declared: ValueType, order: str) -> Expr:
    def day(written: Expr) -> Expr:
        words = fill(
            r"""regexp_replace(regexp_replace(regexp_replace(regexp_replace(lower($written), $weekday, ''),
                    '(\d)(?:st|nd|rd|th)\b', '\1'), '\bsept\b', 'sep'), '[-/., ]+', ' ', 'g')""",
            written=written,
            weekday=_WEEKDAY,
        )
        # Without the lengths checked, 2024111 would pass for a date.
        template = "CASE WHEN NOT $digits THEN try_strptime($words, $formats) END"
        return fill(template, digits=texts.matches(written, r"\d{0,7}"), words=words, formats=[*_PLAIN_DATES, order])

    return _with_clock(text, declared, day)


def _parse_with_format(text: Expr, declared: ValueType, format_: str) -> Expr:
    def parsed(written: Expr) -> Expr:
        return fill("try_strptime($written, $format)", written=written, format=format_)

    if any(f"%{letter}" in format_.replace("%-", "%") for letter in "HIXTc"):
        moment = let(parsed(text), lambda found: _format_if_valid(found, text, "%Y-%m-%dT%H:%M:%S.%f"))
        value = _as_declared(moment, declared)
    else:
        value = _with_clock(text, declared, parsed)
    if format_.startswith("%Y-"):
        return value
    # The option is the whole file's, and another column may well be in the standard form.
    return fill("COALESCE($value, $standard)", value=value, standard=texts.parse_text(text, declared))


def _format_if_valid(moment: Expr, written: Expr, form: str) -> Expr:
    """Formats the timestamp that strptime found, unless the text was a word such as `epoch`, or had a year of too few
    digits.
    """
    template = """CASE WHEN regexp_matches($written, '[0-9]') AND year($moment) >= 1000
                  THEN strftime(make_timestamp(epoch_us($moment)), $form) END"""
    return fill(template, written=written, moment=moment, form=form)


def _with_clock(text: Expr, declared: ValueType, day: Transform) -> Expr:
    """The value of a date that `day` reads, and of the time of day after it."""
    pattern = rf"^(.*?)(?:(?:T|,? +(?:at )?)({_CLOCK}))?$"

    def joined(parts: Expr) -> Expr:
        written, clock = field(parts, "day"), field(parts, "clock")
        date = let(day(written), lambda found: _format_if_valid(found, written, "%Y-%m-%d"))
        template = "$date || CASE WHEN $written = '' THEN '' ELSE 'T' || $clock END"
        return fill(template, date=date, written=clock, clock=_normalize_clock(clock))

    parts = fill("regexp_extract($text, $pattern, ['day', 'clock'])", text=text, pattern=pattern)
    return _as_declared(let(parts, joined), declared)


def _as_declared(text: Expr, declared: ValueType) -> Expr:
    if declared is Plain.DATE:
        text = fill(r"regexp_replace($text, 'T00:00(?::00(?:\.0+)?)?Z?$', '')", text=text)
    return texts.parse_text(text, declared)
