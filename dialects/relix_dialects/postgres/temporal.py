"""Dates and times in Postgres. The session is in UTC, so a timestamptz acts as its UTC timestamp."""

from __future__ import annotations

from typing import Any

from sqlglot import exp

from relix_dialects.dialect import Spelling, Spellings
from relix_dialects.portable import Expr, type_of
from relix_dialects.postgres.basics import typed_constant
from relix_dialects.sql import cast, function, infix, named, number, string
from relix_dialects.types import Plain


def _extract(field: str, value: Expr) -> Expr:
    """A NUMERIC, and exact."""
    return exp.Extract(this=exp.Var(this=field), expression=value)


def _field(name: str) -> Spelling:
    return lambda node, parts: _extract(name, parts["expressions"][0])


def _microseconds(node: Expr, parts: dict[str, Any]) -> Expr:
    return function("TRUNC", infix(exp.Mul, _extract("EPOCH", parts["expressions"][0]), number(1_000_000)))


def _from_microseconds(node: Expr, parts: dict[str, Any]) -> Expr:
    # Through text, because an interval times a number is computed in floating point.
    count = cast(parts["expressions"][0], "BIGINT")
    span = cast(infix(exp.DPipe, count, string(" microseconds")), "INTERVAL")
    if type_of(node) is Plain.DURATION:
        return span
    if type_of(node) is Plain.TIME:
        return infix(exp.Add, typed_constant("TIME", "00:00"), span)
    moment = infix(exp.Add, typed_constant("TIMESTAMP", "epoch"), span)
    return cast(moment, "DATE") if type_of(node) is Plain.DATE else moment


TEMPORAL: Spellings = {
    **{name: _field(name.upper()) for name in ("year", "month", "day", "hour", "minute")},
    "second": lambda node, parts: function("TRUNC", _extract("SECOND", parts["expressions"][0])),
    "date_trunc": named("DATE_TRUNC"),
    "microseconds": _microseconds,
    "from_microseconds": _from_microseconds,
}
