"""Dates and times in Postgres. The session is in UTC, so a timestamptz acts as its UTC timestamp."""

from __future__ import annotations

from datetime import datetime, timedelta
from typing import Any

from sqlglot import exp

from relix_dialects.dialect import Translation, Translations, decline
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, constant_of, is_literal, operation, stored_column, type_of
from relix_dialects.postgres.casts_and_constants import constant, failure, typed_constant
from relix_dialects.sql import cast, function, infix, named, number, string
from relix_dialects.types import Plain, ValueType, kind_of

_EPOCH = datetime(1970, 1, 1)


def _extract(field: str, value: Expr) -> Expr:
    """A NUMERIC, and exact."""
    return exp.Extract(this=exp.Var(this=field), expression=value)


def _field(name: str) -> Translation:
    """Of infinity, Postgres gives an infinite year, and NULL for any other field."""

    def translation(node: Expr, parts: dict[str, Any]) -> Expr:
        (argument,), (value,) = node.expressions, parts["expressions"]
        field = function("TRUNC", _extract(name, value)) if name == "SECOND" else _extract(name, value)
        column, stored = argument.find(exp.Column), stored_column(argument)
        if column is None or type_of(argument) is Plain.TIME or (stored and stored.native is None):
            return field
        refusal = failure(type_of(node), [string(f"column '{column.name}' holds an infinite date or timestamp")])
        return exp.Case(ifs=[exp.If(this=exp.Not(this=function("ISFINITE", value)), true=refusal)], default=field)

    return translation


def _microseconds(node: Expr, parts: dict[str, Any]) -> Expr:
    return cast(infix(exp.Mul, _extract("EPOCH", parts["expressions"][0]), number(1_000_000)), "BIGINT")


def _from_microseconds(node: Expr, parts: dict[str, Any]) -> Expr:
    (count,), (translated,), result = node.expressions, parts["expressions"], type_of(node)
    if result in (Plain.TIMESTAMP, Plain.DURATION) and _is_plain_sum(count):
        return _sum(count, translated, result)
    if result is Plain.TIMESTAMP and operation(count) == Op.MICROSECONDS:
        return cast(_unwrap_microseconds(translated), "TIMESTAMP")
    if result is Plain.DATE and _is_start_of_day(count):
        return cast(_unwrap_microseconds(translated.this), "DATE")
    # Through text, because an interval times a number is computed in floating point.
    span = cast(infix(exp.DPipe, cast(translated, "BIGINT"), string(" microseconds")), "INTERVAL")
    if result is Plain.DURATION:
        return span
    if result is Plain.TIME:
        return infix(exp.Add, typed_constant("TIME", "00:00"), span)
    moment = infix(exp.Add, constant(_EPOCH), span)
    return cast(moment, "DATE") if result is Plain.DATE else moment


def _unwrap_microseconds(microseconds: Expr) -> Expr:
    """The value in a translated `microseconds`."""
    value: Expr = next(microseconds.find_all(exp.Extract)).expression
    return value


def _is_start_of_day(count: Expr) -> bool:
    """Whether it is a timestamp less its time of day, which is the only way that a DATE is made."""
    operations = [operation(term) for term in count.iter_expressions()]
    return type(count) is exp.Sub and operations == [Op.MICROSECONDS, Op.REMAINDER]


def _is_plain_sum(count: Expr) -> bool:
    """Whether it adds or subtracts two temporal values, at most one of them a constant."""
    if type(count) not in (exp.Add, exp.Sub):
        return False
    computed = [term for term in (count.this, count.expression) if not is_literal(term)]
    return bool(computed) and all(operation(term) == Op.MICROSECONDS for term in computed)


def _sum(count: Expr, translated: Expr, result: ValueType) -> Expr:
    """As a person writes it, `placed + INTERVAL '2 days'`, which also spares the server two conversions."""
    terms = (count.this, count.expression)
    known = next(type_of(term.expressions[0]) for term in terms if not is_literal(term))

    def value(term: Expr, native: Expr) -> Expr:
        if is_literal(term):
            length = timedelta(microseconds=int(constant_of(term)))
            is_duration = (known is Plain.DURATION) == (result is Plain.DURATION)
            return constant(length if is_duration else _EPOCH + length)
        inner = _unwrap_microseconds(native)
        # One date less another would be a number.
        needs_cast = type_of(term.expressions[0]) is Plain.DATE and result is Plain.DURATION
        return cast(inner, "TIMESTAMP") if needs_cast else inner

    return infix(type(count), *map(value, terms, (translated.this, translated.expression)))


def _as(type_: Plain, node: Expr, value: Expr) -> Expr:
    return value if type_of(node) is type_ else cast(value, type_.name)


def _days_between(node: Expr, parts: dict[str, Any]) -> Expr:
    start, end = (_as(Plain.DATE, *each) for each in zip(node.expressions, parts["expressions"], strict=True))
    return infix(exp.Sub, end, start)


def _last_day(node: Expr, parts: dict[str, Any]) -> Expr:
    first = function("DATE_TRUNC", string("month"), _as(Plain.TIMESTAMP, node.expressions[0], parts["expressions"][0]))
    return cast(infix(exp.Add, first, typed_constant("INTERVAL", "1 month -1 day")), "DATE")


def _add(unit: str) -> Translation:
    def translation(node: Expr, parts: dict[str, Any]) -> Expr:
        count, (value, translated) = node.expressions[1], parts["expressions"]
        if is_literal(count):
            span = typed_constant("INTERVAL", f"{int(constant_of(count))} {unit}s")
        else:
            span = infix(exp.Mul, translated, typed_constant("INTERVAL", f"1 {unit}"))
        moment = infix(exp.Add, value, span)
        return cast(moment, "DATE") if type_of(node) is Plain.DATE else moment

    return translation


TEMPORAL: Translations = {
    **{name: _field(name.upper()) for name in (Op.YEAR, Op.MONTH, Op.DAY, Op.HOUR, Op.MINUTE, Op.SECOND, Op.QUARTER)},
    Op.WEEKDAY: _field("DOW"),
    Op.ISO_WEEKDAY: _field("ISODOW"),
    Op.DAY_OF_YEAR: _field("DOY"),
    Op.ISO_WEEK: _field("WEEK"),
    Op.ISO_YEAR: _field("ISOYEAR"),
    Op.INFINITE_TIME: lambda node, parts: typed_constant(
        kind_of(type_of(node)).upper(), constant_of(node.expressions[0])
    ),
    Op.DAYS_BETWEEN: _days_between,
    Op.LAST_DAY: _last_day,
    Op.ADD_DAYS: _add("day"),
    Op.ADD_MONTHS: _add("month"),
    Op.IN_ZONE: decline("the rules of a time zone depend on the server's copy of them"),
    Op.PARSE_TEXT: decline("Postgres reads text as a date, time or boolean by looser rules"),
    Op.DATE_TRUNC: named("DATE_TRUNC"),
    Op.MICROSECONDS: _microseconds,
    Op.FROM_MICROSECONDS: _from_microseconds,
}
