"""Dates, times and durations in Spark. The session is in UTC."""

from __future__ import annotations

from typing import Any

from sqlglot import exp

from relix_dialects import temporal_text
from relix_dialects.dialect import Declined, Translation, Translations, decline
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, MetaKey, operation, type_of
from relix_dialects.spark.casts_and_constants import apply_template, as_int, failure, unary_template
from relix_dialects.sql import cast, function, infix, named
from relix_dialects.templates import fill
from relix_dialects.types import Plain, ValueType, kind_of

TO_MICROSECONDS: dict[ValueType, str] = {
    Plain.TIMESTAMP: "f_UNIX_MICROS($x)",
    Plain.DATE: "f_UNIX_DATE($x) * 86400000000",
    Plain.DURATION: "CAST(CAST($x AS DECIMAL(19, 6)) * 1000000 AS BIGINT)",
    Plain.TIME: "$x",
    Plain.NULL: "CAST($x AS BIGINT)",
}
_PARTS_OF_A_TIME = {Op.HOUR: "$x // 3600000000", Op.MINUTE: "$x // 60000000 % 60", Op.SECOND: "$x // 1000000 % 60"}

_TIME = rf"\A{temporal_text.TIME}\z"
_TIMESTAMP = rf"\A(?!0000){temporal_text.TIMESTAMP}\z"
_DURATION = rf"(?i)\A{temporal_text.iso_duration()}(?<![PT])\z"

# On a duration: the microseconds that it was made from.
_COUNT = MetaKey[Expr]("count")


def _amount(group: int) -> str:
    """An amount too great for any duration makes the whole NULL."""
    text = f"f_REGEXP_REPLACE(f_REGEXP_EXTRACT($x, $duration, {group}), '^$', '0')"
    return f"TRY_CAST({text} AS DECIMAL(24, 6))"


# Spark's casts take far more than the language's forms, so the form is checked first. They take no offset past 18:00.
_DECODERS: dict[ValueType, str] = {
    Plain.BOOLEAN: r"""CASE WHEN f_RLIKE($x, '(?i)\A\p{Zs}*true\p{Zs}*\z') THEN TRUE
        WHEN f_RLIKE($x, '(?i)\A\p{Zs}*false\p{Zs}*\z') THEN FALSE END""",
    Plain.DATE: rf"CASE WHEN f_RLIKE($x, '\A(?!0000){temporal_text.DATE}\z') THEN TRY_CAST($x AS DATE) END",
    Plain.TIME: f"CASE WHEN f_RLIKE($x, '{_TIME}') THEN f_UNIX_MICROS(f_TIMESTAMP('1970-01-01 ' || $x)) END",
    Plain.TIMESTAMP: rf"""CASE WHEN f_RLIKE($x, '{_TIMESTAMP}') THEN f_TIMESTAMP_MICROS(
        f_UNIX_MICROS(f_TRY_TO_TIMESTAMP(f_REGEXP_EXTRACT($x, '.*T[0-9:.]+', 0))) - CASE WHEN f_RLIKE($x, 'T.*[+-]')
            THEN CAST(f_SUBSTRING($x, -6, 1) || '60000000' AS BIGINT)
                * (CAST(f_SUBSTRING($x, -5, 2) AS INT) * 60 + CAST(f_RIGHT($x, 2) AS INT)) ELSE 0 END) END""",
    Plain.DURATION: f"""CASE WHEN f_RLIKE($x, $duration) THEN $unit * TRY_CAST(
        (((({_amount(2)} * 7 + {_amount(3)}) * 24 + {_amount(4)}) * 60 + {_amount(5)}) * 60 + {_amount(6)})
            * CASE WHEN f_STARTSWITH($x, '-') THEN -1000000 ELSE 1000000 END AS BIGINT) END""",
}
_DURATION_TEXT = r"""CASE WHEN $x = 0 THEN 'PT0S' ELSE f_REGEXP_REPLACE(
    f_CONCAT('PT', $x // 3600000000, 'H', $x // 60000000 % 60, 'M', $x % 60000000 * 0.000001, 'S'),
    '(?<![0-9])0[HM]|(?<![-0-9])0\.0+S|\.?0+(?=S)', '') END"""


def _unit() -> Expr:
    """An interval times an integer is exact."""
    return exp.Var(this="INTERVAL '0.000001' SECOND")


def timestamp_text(moment: Expr) -> Expr:
    return fill("f_REPLACE($shown, ' ', 'T') || 'Z'", shown=_with_fraction_in_threes(moment))


def time_text(time: Expr) -> Expr:
    text = _with_fraction_in_threes(function("TIMESTAMP_MICROS", time))
    return fill("f_REGEXP_REPLACE($shown, '^.* |:00$', '')", shown=text)


def duration_text(duration: Expr) -> Expr:
    return apply_template(_DURATION_TEXT, apply_template(TO_MICROSECONDS[Plain.DURATION], duration))


def _with_fraction_in_threes(moment: Expr) -> Expr:
    return apply_template(r"f_REGEXP_REPLACE(CAST($x AS VARCHAR) || '00', '(\.(?:\d{3})+)\d*$|00$', '$1')", moment)


def _microseconds(node: Expr, parts: dict[str, Any]) -> Expr:
    (source,), (value,) = node.expressions, parts["expressions"]
    if operation(source) == Op.FROM_MICROSECONDS and (count := _COUNT.get(value)):
        return cast(count, "BIGINT")
    return apply_template(TO_MICROSECONDS[type_of(source)], value)


def _from_microseconds(node: Expr, parts: dict[str, Any]) -> Expr:
    (count,), (value,), result = node.expressions, parts["expressions"], type_of(node)
    whole = value if getattr(type_of(count), "integer", False) else cast(value, "BIGINT")
    if result is Plain.TIME:
        return cast(value, "BIGINT")
    if result is Plain.DURATION:
        duration = infix(exp.Mul, _unit(), whole)
        _COUNT.set(duration, value)
        return duration
    moment = function("TIMESTAMP_MICROS", whole)
    return cast(moment, "DATE") if result is Plain.DATE else moment


def _of_the_clock(name: Op) -> Translation:
    def translation(node: Expr, parts: dict[str, Any]) -> Expr:
        (value,) = parts["expressions"]
        is_time = type_of(node.expressions[0]) is Plain.TIME
        return apply_template(_PARTS_OF_A_TIME[name], value) if is_time else function(name.upper(), value)

    return translation


def _add(unit: str, to_a_date: str) -> Translation:
    def translation(node: Expr, parts: dict[str, Any]) -> Expr:
        value, count = parts["expressions"]
        if type_of(node) is Plain.DATE:
            return function(to_a_date, value, as_int(count))
        return function("TIMESTAMPADD", exp.Var(this=unit), as_int(count), value)

    return translation


def _parse_text(node: Expr, parts: dict[str, Any]) -> Expr:
    if type_of(node) not in _DECODERS:
        raise Declined(f"Spark reads text as a {kind_of(type_of(node)).upper()} by looser rules")
    placeholders: dict[str, Expr] = {"duration": exp.Literal.string(_DURATION), "unit": _unit()}
    template = _DECODERS[type_of(node)]
    if form := {"time": _TIME, "timestamp": _TIMESTAMP}.get(kind_of(type_of(node))):
        is_fine = f"f_RLIKE($x, '[.]{temporal_text.NANOSECONDS}') AND f_RLIKE($x, '{form}')"
        template = f"CASE WHEN {is_fine} THEN $failure ELSE {template} END"
        placeholders["failure"] = failure(
            exp.Literal.string("the text of a time has nanoseconds, which Spark would cut")
        )
    return apply_template(template, parts["expressions"][0], **placeholders)


TEMPORAL: Translations = {
    **{name: named(name.upper()) for name in (Op.YEAR, Op.QUARTER, Op.MONTH, Op.DAY, Op.LAST_DAY, Op.DATE_TRUNC)},
    Op.DAY_OF_YEAR: named("DAYOFYEAR"),
    Op.WEEKDAY: unary_template("f_DAYOFWEEK($x) - 1"),
    Op.ISO_WEEKDAY: unary_template("f_WEEKDAY($x) + 1"),
    Op.ISO_WEEK: named("WEEKOFYEAR"),
    Op.ISO_YEAR: unary_template("f_DATE_PART('YEAROFWEEK', $x)"),
    Op.DAYS_BETWEEN: lambda node, parts: function("DATEDIFF", *reversed(parts["expressions"])),
    Op.ADD_DAYS: _add("DAY", "DATE_ADD"),
    Op.ADD_MONTHS: _add("MONTH", "ADD_MONTHS"),
    Op.IN_ZONE: decline("the rules of a time zone depend on Spark's copy of them"),
    **{name: _of_the_clock(name) for name in _PARTS_OF_A_TIME},
    Op.MICROSECONDS: _microseconds,
    Op.FROM_MICROSECONDS: _from_microseconds,
    Op.PARSE_TEXT: _parse_text,
}
