"""Dates, times and durations in DuckDB."""

from __future__ import annotations

from typing import Any

from relix_dialects.dialect import Translation, Translations
from relix_dialects.duckdb.templates import bind, cast_to, evaluate_once, template
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, type_of
from relix_dialects.sql import cast, named
from relix_dialects.templates import fill
from relix_dialects.type_records import TEXT_FORMS
from relix_dialects.types import Plain

_BOOLEAN = "CASE lower(trim($a)) WHEN 'true' THEN TRUE WHEN 'false' THEN FALSE END"


def _parse_text(node: Expr, parts: dict[str, Any]) -> Expr:
    text = _BOOLEAN if type_of(node) is Plain.BOOLEAN else TEXT_FORMS[type_of(node)].read_sql
    return evaluate_once(node.expressions[0], parts["expressions"][0], lambda a: fill(text, a=a))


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
