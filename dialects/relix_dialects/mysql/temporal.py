"""Dates and times in MySQL. The session is in UTC, so a TIMESTAMP column acts as its UTC DATETIME."""

from __future__ import annotations

from datetime import datetime, time, timedelta
from typing import Any

from sqlglot import exp

from relix_dialects.dialect import Declined, Translation, Translations, decline
from relix_dialects.mysql.casts_and_constants import (
    cast_to,
    constant,
    failure,
    require_repeatable,
    unless,
)
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, constant_of, type_of
from relix_dialects.sql import function, infix, named, number, string
from relix_dialects.translations.failures import BEYOND_THE_SERVER
from relix_dialects.types import Plain, ValueType

_EPOCH = datetime(1970, 1, 1)
_MICROSECOND = exp.Var(this="MICROSECOND")
_FIRST, _LAST = ((moment - _EPOCH) // timedelta(microseconds=1) for moment in (datetime.min, datetime.max))
_ISO_MODE = 3
_STARTS = {
    "year": "%Y-01-01",
    "month": "%Y-%m-01",
    "day": "%Y-%m-%d",
    "hour": "%Y-%m-%d %H:00:00",
    "minute": "%Y-%m-%d %H:%i:00",
    "second": "%Y-%m-%d %H:%i:%s",
}


def time_in_microseconds(value: Expr, signed: bool = False) -> Expr:
    """By its fields, as TIME_TO_SEC keeps the fraction in MariaDB and drops it in MySQL."""
    total = function("HOUR", require_repeatable(value))
    for factor, field in ((60, "MINUTE"), (60, "SECOND"), (1_000_000, "MICROSECOND")):
        total = infix(exp.Add, infix(exp.Mul, total, number(factor)), function(field, value))
    if not signed:
        return total
    return infix(exp.Mul, unless(infix(exp.LT, value, constant(time.min)), number(-1), number(1)), total)


def to_microseconds(value: Expr, type_: ValueType) -> Expr:
    if type_ is Plain.DURATION:
        return value
    if type_ is Plain.TIME:
        return time_in_microseconds(value)
    return function("TIMESTAMPDIFF", _MICROSECOND.copy(), constant(_EPOCH), value)


def _from_microseconds(node: Expr, parts: dict[str, Any]) -> Expr:
    type_, count = type_of(node), parts["expressions"][0]
    if type_ is Plain.DURATION:
        return count  # type: ignore[no-any-return]
    moment = cast_to(function("TIMESTAMPADD", _MICROSECOND.copy(), count, constant(_EPOCH)), type_)
    if type_ is not Plain.TIMESTAMP:
        return moment
    # The server would give NULL.
    within = exp.Between(this=exp.Paren(this=require_repeatable(count)), low=number(_FIRST), high=number(_LAST))
    refusal = failure(type_, [string(f"{BEYOND_THE_SERVER}a timestamp outside the years 1 to 9999")])
    return unless(exp.Not(this=exp.Paren(this=within)), refusal, moment)


def _date_trunc(node: Expr, parts: dict[str, Any]) -> Expr:
    unit = constant_of(node.expressions[0])
    if unit not in _STARTS:
        raise Declined(f"MySQL cannot cut a timestamp to the {unit}")
    return cast_to(function("DATE_FORMAT", parts["expressions"][1], string(_STARTS[unit])), Plain.TIMESTAMP)


def _add(unit: str) -> Translation:
    def translation(node: Expr, parts: dict[str, Any]) -> Expr:
        value, count = parts["expressions"]
        return function("TIMESTAMPADD", exp.Var(this=unit), count, value)

    return translation


def _hundreds(count: Expr) -> Expr:
    """sqlglot would print DIV as a cast of a quotient, which rounds."""
    return function("FLOOR", infix(exp.Mul, count, number("0.01")))


def _iso_week(name: str, parts: dict[str, Any]) -> Expr:
    return function(name, *parts["expressions"], number(_ISO_MODE))


TEMPORAL: Translations = {
    **{name: named(name.upper()) for name in (Op.YEAR, Op.MONTH, Op.DAY, Op.HOUR, Op.MINUTE, Op.SECOND)},
    **{name: named(name.upper()) for name in (Op.QUARTER, Op.LAST_DAY)},
    Op.WEEKDAY: lambda node, parts: infix(exp.Sub, function("DAYOFWEEK", *parts["expressions"]), number(1)),
    Op.ISO_WEEKDAY: lambda node, parts: infix(exp.Add, function("WEEKDAY", *parts["expressions"]), number(1)),
    Op.DAY_OF_YEAR: named("DAYOFYEAR"),
    Op.ISO_WEEK: lambda node, parts: _iso_week("WEEK", parts),
    Op.ISO_YEAR: lambda node, parts: _hundreds(_iso_week("YEARWEEK", parts)),
    Op.DAYS_BETWEEN: lambda node, parts: function("DATEDIFF", *reversed(parts["expressions"])),
    Op.ADD_DAYS: _add("DAY"),
    Op.ADD_MONTHS: _add("MONTH"),
    Op.IN_ZONE: decline("the rules of a time zone depend on the server's copy of them"),
    Op.PARSE_TEXT: decline("MySQL reads text as a date, time or boolean by looser rules"),
    Op.DATE_TRUNC: _date_trunc,
    Op.MICROSECONDS: lambda node, parts: to_microseconds(parts["expressions"][0], type_of(node.expressions[0])),
    Op.FROM_MICROSECONDS: _from_microseconds,
}
