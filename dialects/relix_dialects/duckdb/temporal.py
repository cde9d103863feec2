"""Dates, times and durations in DuckDB."""

from __future__ import annotations

from typing import Any

from relix_dialects import temporal_patterns as patterns
from relix_dialects.dialect import Translation, Translations
from relix_dialects.duckdb.templates import bind, cast_to, evaluate_once, template
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, type_of
from relix_dialects.sql import cast, named, string
from relix_dialects.templates import fill
from relix_dialects.types import Plain, ValueType

_DURATION = f"(?i){patterns.iso_duration()}"

# DuckDB's casts take far more than the language's forms, so the form is checked first. There is no year 0.
_DECODERS: dict[ValueType, str] = {
    Plain.DATE: f"CASE WHEN regexp_full_match($a, '{patterns.DATE}') AND $a >= '0001' THEN TRY_CAST($a AS DATE) END",
    Plain.TIME: f"CASE WHEN regexp_full_match($a, '{patterns.TIME}') THEN TRY_CAST($a AS TIME) END",
    Plain.TIMESTAMP: f"""CASE WHEN regexp_full_match($a, '{patterns.TIMESTAMP}') AND $a >= '0001'
        THEN TRY_CAST(left($a, 10) AS DATE) + TRY_CAST(regexp_extract($a, 'T([0-9:.]+)', 1) AS TIME)
            - COALESCE(
                TRY_CAST(nullif(ltrim(regexp_extract($a, '[+-][0-9]{{2}}:[0-9]{{2}}$'), '+'), '') AS INTERVAL),
                to_microseconds(0)) END""",
    Plain.BOOLEAN: "CASE lower(trim($a)) WHEN 'true' THEN TRUE WHEN 'false' THEN FALSE END",
}


def parse_duration(text: Expr) -> Expr:
    """The duration that an ISO text spells, or NULL. The text is evaluated several times."""

    def part(group: int) -> str:
        return f"CAST(COALESCE(nullif(regexp_extract($a, $form, {group}), ''), '0') AS DECIMAL(24, 6))"

    seconds = f"((({part(2)} * 7 + {part(3)}) * 24 + {part(4)}) * 60 + {part(5)}) * 60 + {part(6)}"
    return fill(
        f"""CASE WHEN regexp_full_match($a, $form) AND regexp_matches($a, '(?i)[YWDHMS]$') THEN to_microseconds(
            TRY(CAST(({seconds}) * CASE WHEN starts_with($a, '-') THEN -1000000 ELSE 1000000 END AS BIGINT))) END""",
        a=text,
        form=string(_DURATION),
    )


def _parse_text(node: Expr, parts: dict[str, Any]) -> Expr:
    type_ = type_of(node)
    read = parse_duration if type_ is Plain.DURATION else lambda a: fill(_DECODERS[type_], a=a)
    return evaluate_once(node.expressions[0], parts["expressions"][0], read)


def _formatted_moment(node: Expr, parts: dict[str, Any]) -> Expr:
    text, format, earliest = parts["expressions"]
    # DuckDB also takes words such as `epoch`, whatever the format.
    digits = fill("nullif(regexp_extract($a, '(?s).*[0-9].*'), '')", a=text)
    moment = fill("CAST(try_strptime($a, $format) AS TIMESTAMP)", a=digits, format=format)
    return bind("x", moment, fill("CASE WHEN year(x) BETWEEN $earliest AND 9999 THEN x END", earliest=earliest))


def _from_microseconds(node: Expr, parts: dict[str, Any]) -> Expr:
    count = cast(parts["expressions"][0], "BIGINT")
    match type_of(node):
        case Plain.DURATION:
            return fill("to_microseconds($n)", n=count)
        case Plain.TIME:
            return fill("CAST('00:00:00' AS TIME) + to_microseconds($n)", n=count)
        case Plain.DATE:
            return bind("x", count, fill("CAST(make_timestamp(x) AS DATE)"))
    return fill("make_timestamp($n)", n=count)


def _add(interval: str) -> Translation:
    added = template(f"$a + {interval}(CAST($b AS INTEGER))")
    return lambda node, parts: cast_to(added(node, parts), type_of(node))


TEMPORAL: Translations = {
    **{
        name: named(name)
        for name in (Op.YEAR, Op.MONTH, Op.DAY, Op.HOUR, Op.MINUTE, Op.SECOND, Op.QUARTER, Op.LAST_DAY)
    },
    Op.WEEKDAY: named("dayofweek"),
    Op.ISO_WEEKDAY: named("isodow"),
    Op.DAY_OF_YEAR: named("dayofyear"),
    Op.ISO_WEEK: named("week"),
    Op.ISO_YEAR: named("isoyear"),
    Op.DAYS_BETWEEN: template("CAST($b AS DATE) - CAST($a AS DATE)"),
    Op.ADD_DAYS: _add("to_days"),
    Op.ADD_MONTHS: _add("to_months"),
    Op.IN_ZONE: template("timezone($b, make_timestamptz(epoch_us($a)))"),
    Op.DATE_TRUNC: lambda node, parts: cast_to(named("date_trunc")(node, parts), Plain.TIMESTAMP),
    Op.MICROSECONDS: template("epoch_us($a)"),
    Op.FROM_MICROSECONDS: _from_microseconds,
    Op.PARSE_TEXT: _parse_text,
    Op.PARSE_TIMESTAMP: _formatted_moment,
}
