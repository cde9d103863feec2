"""TIMEZONE and FROM_TZ: conversion between an instant and the local time of a time zone."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from functools import cache, partial

from sqlglot import exp

from relix.algebra.types import INSTANTS, STRING, TIMESTAMP, TIMESTAMPTZ, Type
from relix.errors import AnalysisError
from relix.lowering.functions.family import Family
from relix.lowering.scalar_context import ScalarContext
from relix.lowering.scalars import nanoseconds
from relix.lowering.scalars.comparison import membership
from relix.lowering.scalars.display import quote_value
from relix.lowering.scalars.guards import fail_if, fail_unless_null
from relix.lowering.scalars.times import intervals
from relix.lowering.scalars.times.calendar import quotient
from relix.lowering.scalars.times.temporal import SECOND, from_microseconds, microsecond_arithmetic, microseconds
from relix_dialects import portable as sql
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, constant_of, is_literal, type_of
from relix_dialects.types import INT64, Plain

FAMILY = Family("datetime")

# DuckDB also knows offsets, and abbreviations of which few are IANA's. Its BST, for one, is Bangladesh.
_NO_REGION = re.compile(r".*GMT[+-].*|SystemV/.*|Factory|(?!CET|EET|EST|GMT|HST|MET|MST|PRC|RO[CK]|UCT|UTC|WET)...")
_NOT_A_CLOCK = "FROM_TZ needs a TIMESTAMP; to move a TIMESTAMPTZ to another zone, use AT TIME ZONE"


@cache
def _regions() -> frozenset[str]:
    """The zones that the local engine has rules for, in lower case."""
    import duckdb

    with duckdb.connect() as connection:
        listed = connection.execute("SELECT name FROM pg_timezone_names()").fetchall()
    return frozenset(name.lower() for (name,) in listed if not _NO_REGION.fullmatch(name))


def _in_region(context: ScalarContext, function: str, name: Expr, value: Expr, body: Callable[[Expr], Expr]) -> Expr:
    """`body(region)`, or where `value` is not NULL an error if the zone's name is unknown."""
    problem = f"{function} needs a zone such as 'Europe/Paris' or 'UTC', not ", quote_value(name)
    if not is_literal(name):
        lowered = sql.call(Op.LOWER, Plain.STRING, name)
        known = membership(context, lowered, [sql.literal(each) for each in sorted(_regions())])
        return fail_if(body(lowered), [value], sql.negation(known), *problem)
    result = body(sql.literal(region := constant_of(name).lower()))
    return result if region in _regions() else fail_if(sql.null(type_of(result)), [value], True, *problem)


def _local_time(moment: Expr, region: Expr) -> Expr:
    is_utc = is_literal(region) and constant_of(region) == "utc"
    return moment if is_utc else sql.call(Op.IN_ZONE, Plain.TIMESTAMP, moment, region)


def _at_region(context: ScalarContext, instant: Expr, region: Expr) -> Expr:
    """The TIMESTAMPTZ of some microseconds since 1970, at the region's offset."""

    def of_bound(count: Expr) -> Expr:
        local = microseconds(_local_time(from_microseconds(count, Plain.TIMESTAMP), region))
        return intervals.with_offset(count, quotient(context, microsecond_arithmetic(exp.Sub, local, count), SECOND))

    return sql.let(instant, of_bound)


@FAMILY.define(
    "TIMEZONE",
    [STRING, INSTANTS],
    returns=lambda types: TIMESTAMPTZ if types[1] is TIMESTAMPTZ else TIMESTAMP,
    can_fail=True,
)
def _in_zone(context: ScalarContext, zone: Expr, moment: Expr) -> Expr:
    def convert(name: Expr, value: Expr) -> Expr:
        if intervals.has_offset(value):
            return _in_region(context, "TIMEZONE", name, value, partial(_at_region, context, microseconds(value)))
        return _in_region(context, "TIMEZONE", name, value, partial(_local_time, value))

    return nanoseconds.keep(context, moment, lambda value: sql.let_all([zone, value], convert))


def _from_zone_type(types: Sequence[Type | None]) -> Type:
    if types[0] is TIMESTAMPTZ:
        raise AnalysisError(_NOT_A_CLOCK)
    return TIMESTAMPTZ


@FAMILY.define("FROM_TZ", [INSTANTS, STRING], returns=_from_zone_type, can_fail=True)
def from_zone(context: ScalarContext, clock: Expr, zone: Expr) -> Expr:
    """A reading that occurs twice is the later one, and one that is skipped moves on by the gap."""
    if intervals.has_offset(clock):
        return fail_unless_null([clock], _NOT_A_CLOCK)

    def convert(name: Expr, value: Expr) -> Expr:
        def in_region(region: Expr) -> Expr:
            return _at_region(context, sql.call(Op.FROM_ZONE, INT64, value, region), region)

        return _in_region(context, "FROM_TZ", name, value, in_region)

    # Counted in microseconds, a reading with nanoseconds is an error.
    return sql.let_all([zone, from_microseconds(microseconds(clock), Plain.TIMESTAMP)], convert)
