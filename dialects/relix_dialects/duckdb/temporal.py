"""Dates, times and durations in DuckDB."""

from __future__ import annotations

from functools import partial
from typing import Any

from sqlglot import exp

from relix_dialects import interval_parts, temporal_text
from relix_dialects.dialect import Translation, Translations
from relix_dialects.duckdb import nanoseconds
from relix_dialects.duckdb.templates import bind, cast_to, evaluate_once, fail_by_cast, repeating_template, template
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, facts, operation, type_of
from relix_dialects.sql import cast, function, named
from relix_dialects.templates import fill
from relix_dialects.type_records import TEXT_FORMS
from relix_dialects.types import IN_MICROSECONDS, Plain, ValueType, kind_of

_BOOLEAN = "CASE lower(trim($a)) WHEN 'true' THEN TRUE WHEN 'false' THEN FALSE END"
_CLOCK_FORMS: dict[ValueType, str] = {Plain.TIME: temporal_text.TIME, Plain.TIMESTAMP: temporal_text.TIMESTAMP}
_FIELDS = {
    **{op: op.value for op in (Op.YEAR, Op.MONTH, Op.DAY, Op.HOUR, Op.MINUTE, Op.SECOND, Op.QUARTER)},
    Op.WEEKDAY: "dayofweek",
    Op.ISO_WEEKDAY: "isodow",
    Op.DAY_OF_YEAR: "dayofyear",
    Op.ISO_WEEK: "week",
    Op.ISO_YEAR: "isoyear",
}
# The operations whose result is never infinite.
_FINITE = (exp.Literal, Op.PARSE_TEXT, Op.PARSE_TIMESTAMP, Op.IN_ZONE)
# In nodes: what `evaluate_once` writes out, and does not bind. A larger one that is infinite is an error.
_LARGEST_MOVED = 8


def _parse_text(node: Expr, parts: dict[str, Any]) -> Expr:
    type_ = type_of(node)
    usual = IN_MICROSECONDS.get(type_, type_)

    def parse(text: Expr) -> Expr:
        value = fill(_BOOLEAN if type_ is Plain.BOOLEAN else TEXT_FORMS[usual].read_sql, a=text)
        if type_ in IN_MICROSECONDS:
            return nanoseconds.restore_nanoseconds(value, text, type_)
        if type_ not in _CLOCK_FORMS:
            return value
        return fill(
            "CASE WHEN $fine AND regexp_full_match($a, $form) THEN $failure ELSE $value END",
            fine=nanoseconds.has_nanoseconds(text),
            a=text,
            form=_CLOCK_FORMS[type_],
            failure=fail_by_cast("'", text, nanoseconds.UNEXPECTED),
            value=value,
        )

    return evaluate_once(node.expressions[0], parts["expressions"][0], parse)


def _may_be_infinite(value: Expr) -> bool:
    if operation(value) == Op.FROM_MICROSECONDS:
        return _moved_moment(value) is not None
    return kind_of(type_of(value)) in ("date", "timestamp") and operation(value) not in _FINITE


def _infinity_error(value: Expr, what: str) -> Expr:
    return fail_by_cast(f"an infinite date or timestamp has no {what}: ", value)


def _of_finite(name: str, what: str) -> Translation:
    """A function of one value. Of an infinite date or timestamp DuckDB gives NULL, and here it is an error."""

    def translation(node: Expr, parts: dict[str, Any]) -> Expr:
        (source,), (value,) = node.expressions, parts["expressions"]

        def checked(a: Expr) -> Expr:
            result = function(name, nanoseconds.floor_to_microseconds(a, type_of(source)))
            template = "COALESCE($result, CASE WHEN isinf($a) THEN $failure END)"
            return fill(template, result=result, a=a, failure=_infinity_error(a, what))

        is_plain = not _may_be_infinite(source) and type_of(source) is not Plain.TIMESTAMP_NS
        return function(name, value) if is_plain else evaluate_once(source, value, checked)

    return translation


def _of_all_finite(text: str, what: str) -> Translation:
    """A template whose dates and timestamps must be finite."""

    def require_finite(source: Expr, value: Expr) -> Expr:
        def checked(a: Expr) -> Expr:
            floored = nanoseconds.floor_to_microseconds(a, type_of(source))
            template = "CASE WHEN isinf($a) THEN $failure ELSE $floored END"
            return fill(template, a=a, failure=_infinity_error(a, what), floored=floored)

        is_plain = not _may_be_infinite(source) and type_of(source) is not Plain.TIMESTAMP_NS
        return value if is_plain else evaluate_once(source, value, checked)

    def translation(node: Expr, parts: dict[str, Any]) -> Expr:
        values = map(require_finite, node.expressions, parts["expressions"])
        return fill(text, **dict(zip("ab", values, strict=True)))

    return translation


def _microseconds(node: Expr, parts: dict[str, Any]) -> Expr:
    (source,), (value,) = node.expressions, parts["expressions"]

    def require_whole(a: Expr) -> Expr:
        failure = fail_by_cast(a, " has nanoseconds, which this operation would cut")
        return fill("CASE WHEN epoch_ns($a) % 1000 <> 0 THEN $failure ELSE $a END", a=a, failure=failure)

    if type_of(source) in IN_MICROSECONDS:
        parts = {"expressions": [evaluate_once(source, value, require_whole)]}
    count: Expr = _of_finite("epoch_us", "distance from another")(node, parts)
    return count


def _moved_moment(node: Expr) -> Expr | None:
    """The date or timestamp that a FROM_MICROSECONDS moves or converts, if it may be infinite, and so the result."""
    count = node.expressions[0]
    terms = (
        [count.this, count.expression] if type(count) is exp.Add else [count.this if type(count) is exp.Sub else count]
    )
    moments = (each.expressions[0] for each in terms if operation(each) == Op.MICROSECONDS)
    if type_of(node) not in (Plain.DATE, Plain.TIMESTAMP):
        return None
    return next((each for each in moments if facts(each).size <= _LARGEST_MOVED and _may_be_infinite(each)), None)


def _formatted_moment(node: Expr, parts: dict[str, Any]) -> Expr:
    text, format, earliest = parts["expressions"]
    # DuckDB also takes words such as `epoch`, whatever the format.
    digits = fill("nullif(regexp_extract($a, '(?s).*[0-9].*'), '')", a=text)
    moment = fill("CAST(try_strptime($a, $format) AS TIMESTAMP)", a=digits, format=format)
    return bind("x", moment, fill("CASE WHEN year(x) BETWEEN $earliest AND 9999 THEN x END", earliest=earliest))


def _keep_infinity(node: Expr, parts: dict[str, Any]) -> Expr:
    value = _from_microseconds(node, parts)
    if _moved_moment(node) is None:
        return value
    # The check that `_of_finite` put around the moment is the outermost one.
    check = next(each for each in parts["expressions"][0].find_all(exp.Anonymous) if each.name == "isinf")
    (moment,) = check.expressions
    return fill("CASE WHEN isinf($a) THEN $same ELSE $v END", a=moment, same=cast_to(moment, type_of(node)), v=value)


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


def _sum_of(first: str, second: str) -> Translation:
    """An INTERVAL made of two whole numbers, each through a template."""

    def translation(node: Expr, parts: dict[str, Any]) -> Expr:
        a, b = (
            evaluate_once(source, cast(value, "BIGINT"), partial(_fill_operand, text))
            for source, value, text in zip(node.expressions, parts["expressions"], (first, second), strict=True)
        )
        return fill("$a + $b", a=a, b=b)

    return translation


def _fill_operand(text: str, operand: Expr) -> Expr:
    return fill(text.format("$a"), a=operand)


TEMPORAL: Translations = {
    Op.WITH_OFFSET: _sum_of(interval_parts.IN_DAYS, interval_parts.AT_OFFSET),
    Op.WITH_MONTHS: _sum_of("to_months(CAST({0} AS INTEGER))", interval_parts.IN_DAYS),
    Op.OFFSET_PART: repeating_template(interval_parts.OFFSET.format("$a")),
    Op.MONTHS_PART: repeating_template(interval_parts.MONTHS.format("$a")),
    Op.EXACT_PART: repeating_template(interval_parts.EXACT.format("$a")),
    **{op: _of_finite(name, op.replace("_", " ")) for op, name in _FIELDS.items()},
    Op.LAST_DAY: repeating_template("COALESCE(last_day($a), CAST($a AS DATE))"),  # an infinity stays one
    Op.DAYS_BETWEEN: _of_all_finite("CAST($b AS DATE) - CAST($a AS DATE)", "distance from another"),
    Op.INFINITE_TIME: lambda node, parts: cast_to(parts["expressions"][0], type_of(node)),
    Op.ADD_DAYS: _add("to_days"),
    Op.ADD_MONTHS: _add("to_months"),
    Op.IN_ZONE: _of_all_finite("timezone($b, make_timestamptz(epoch_us($a)))", "local time"),
    Op.DATE_TRUNC: lambda node, parts: cast_to(named("date_trunc")(node, parts), Plain.TIMESTAMP),
    Op.MICROSECONDS: _microseconds,
    Op.FROM_MICROSECONDS: _keep_infinity,
    Op.PARSE_TEXT: _parse_text,
    Op.PARSE_TIMESTAMP: _formatted_moment,
}
