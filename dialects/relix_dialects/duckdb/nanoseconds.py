"""Nanoseconds in DuckDB. Its own casts round them, so they are split from the microseconds and put back."""

from __future__ import annotations

from typing import Any

from relix_dialects import temporal_text
from relix_dialects.dialect import Translations
from relix_dialects.duckdb.templates import evaluate_once, fail_by_cast, let, repeating_template
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, type_of
from relix_dialects.templates import fill
from relix_dialects.temporal_values import NANOSECOND_RANGE, NANOSECOND_YEARS
from relix_dialects.type_records import TEXT_FORMS
from relix_dialects.types import IN_MICROSECONDS, IN_NANOSECONDS, Plain, ValueType

# The ends of the errors that call for another attempt, in which the values are measured.
OUT_OF_RANGE = f" is out of range: {NANOSECOND_YEARS}. DATE_TRUNC('microsecond', t) drops them"
UNEXPECTED = "' has nanoseconds, which are not read here; convert the text first, with to_timestamp or to_time"

_FLOORS: dict[ValueType, str] = {
    Plain.TIMESTAMP_NS: "COALESCE(make_timestamp(epoch_us($a)), CAST($a AS TIMESTAMP))",
    Plain.TIME_NS: "CAST('00:00:00' AS TIME) + to_microseconds(epoch_us($a))",
}
_NANOSECOND = "CASE WHEN $a IS NOT NULL THEN COALESCE((epoch_ns($a) % 1000 + 1000) % 1000, 0) END"
_ORDINAL = f"""COALESCE(CAST(epoch_us($a) AS DECIMAL(30, 0)) * 1000 + $rest,
    CASE WHEN $a = 'infinity' THEN {10**30} WHEN $a = '-infinity' THEN -{10**30} END)"""


def calls_for_measuring(error: str) -> bool:
    return OUT_OF_RANGE in error or UNEXPECTED in error


def floor_to_microseconds(value: Expr, type_: ValueType) -> Expr:
    """A value that may be repeated, of any temporal type, without nanoseconds."""
    return fill(_FLOORS[type_], a=value) if type_ in _FLOORS else value


def nanosecond_of(value: Expr) -> Expr:
    return fill(_NANOSECOND, a=value)


def add_nanoseconds(value: Expr, nanosecond: Expr | int, type_: ValueType, place: str = "") -> Expr:
    """A TIME or TIMESTAMP of microseconds in `type_`, which has nanoseconds. `place` starts an error's message."""
    if type_ is Plain.TIME_NS:
        return fill("CAST(make_timestamp_ns(epoch_us($a) * 1000 + $n) AS TIME_NS)", a=value, n=nanosecond)
    first, last = (str(each.replace(tzinfo=None)) for each in NANOSECOND_RANGE)
    template = """CASE WHEN $a BETWEEN $first AND $last THEN make_timestamp_ns(epoch_us($a) * 1000 + $n)
        WHEN isinf($a) THEN CAST($a AS TIMESTAMP_NS) WHEN $a IS NOT NULL THEN $failure END"""

    def within_range(a: Expr) -> Expr:
        failure = fail_by_cast(place, a, OUT_OF_RANGE)
        return fill(template, a=a, n=nanosecond, first=first, last=last, failure=failure)

    return let(value, within_range)


def has_nanoseconds(text: Expr) -> Expr:
    """Whether the text of a time has a digit other than 0 in its seventh to ninth place."""
    template = "(strlen($a) > 14 AND regexp_matches($a, $pattern))"
    return fill(template, a=text, pattern=rf":\d\d[.,]{temporal_text.NANOSECONDS}")


def restore_nanoseconds(value: Expr, text: Expr, type_: ValueType, place: str = "") -> Expr:
    """`value`, which was read from `text` down to the microsecond, with the digits that follow."""
    template = "CAST(rpad(regexp_extract($a, $pattern, 1), 3, '0') AS INT)"
    digits = fill(template, a=text, pattern=r":\d\d[.,]\d{6}(\d{1,3})")
    return add_nanoseconds(value, digits, IN_NANOSECONDS.get(type_, type_), place)


def display_nanoseconds(value: Expr, type_: ValueType) -> Expr:
    """The display text of a value that may be repeated."""
    fine = "strftime(make_timestamp_ns(epoch_ns($a)), '%H:%M:%S.%n')"
    if type_ is Plain.TIMESTAMP_NS:
        fine = "strftime($a, '%Y-%m-%dT%H:%M:%S.%nZ')"
    usual = TEXT_FORMS[IN_MICROSECONDS[type_]].show_sql
    coarse = let(floor_to_microseconds(value, type_), lambda a: fill(usual, a=a))
    return fill(f"CASE WHEN epoch_ns($a) % 1000 <> 0 THEN {fine} ELSE $coarse END", a=value, coarse=coarse)


def _floor(node: Expr, parts: dict[str, Any]) -> Expr:
    (source,), (value,) = node.expressions, parts["expressions"]
    return evaluate_once(source, value, lambda a: floor_to_microseconds(a, type_of(source)))


def _add(node: Expr, parts: dict[str, Any]) -> Expr:
    value, nanosecond = parts["expressions"]
    return add_nanoseconds(value, nanosecond, type_of(node))


def _ordinal(node: Expr, parts: dict[str, Any]) -> Expr:
    (source,), (value,) = node.expressions, parts["expressions"]
    is_fine = type_of(source) is Plain.TIMESTAMP_NS
    ordinal = evaluate_once(source, value, lambda a: fill(_ORDINAL, a=a, rest=nanosecond_of(a) if is_fine else 0))
    return fill("CAST($a AS DECIMAL(38, 0))", a=ordinal)


NANOSECONDS: Translations = {
    Op.NANOSECOND: repeating_template(_NANOSECOND),
    Op.WITHOUT_NANOSECONDS: _floor,
    Op.WITH_NANOSECONDS: _add,
    Op.TIME_ORDINAL: _ordinal,
}
