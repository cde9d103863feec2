"""TIMEZONE: converts a timestamp to the local time of a time zone."""

from __future__ import annotations

import re
from functools import cache

from relix.algebra.types import STRING, TIMESTAMP
from relix.lowering.functions.family import Family
from relix.lowering.scalar_context import ScalarContext
from relix.lowering.scalars import nanoseconds
from relix.lowering.scalars.comparison import membership
from relix.lowering.scalars.display import quote_value
from relix.lowering.scalars.guards import fail_if
from relix_dialects import portable as sql
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, constant_of, is_literal
from relix_dialects.types import Plain

FAMILY = Family("datetime")

# DuckDB also knows offsets, and abbreviations of which few are IANA's. Its BST, for one, is Bangladesh.
_NO_REGION = re.compile(r".*GMT[+-].*|SystemV/.*|Factory|(?!CET|EET|EST|GMT|HST|MET|MST|PRC|RO[CK]|UCT|UTC|WET)...")


@cache
def _regions() -> frozenset[str]:
    """The zones that the local engine has rules for, in lower case."""
    import duckdb

    with duckdb.connect() as connection:
        listed = connection.execute("SELECT name FROM pg_timezone_names()").fetchall()
    return frozenset(name.lower() for (name,) in listed if not _NO_REGION.fullmatch(name))


@FAMILY.define("TIMEZONE", [STRING, TIMESTAMP], returns=TIMESTAMP, can_fail=True)
def _in_zone(context: ScalarContext, zone: Expr, moment: Expr) -> Expr:
    def to_local_time(name: Expr, value: Expr) -> Expr:
        problem = "TIMEZONE needs a zone such as 'Europe/Paris' or 'UTC', not ", quote_value(name)
        if not is_literal(name):
            lowered = sql.call(Op.LOWER, Plain.STRING, name)
            known = membership(context, lowered, [sql.literal(each) for each in sorted(_regions())])
            result = sql.call(Op.IN_ZONE, Plain.TIMESTAMP, value, lowered)
            return fail_if(result, [value], sql.negation(known), *problem)
        region = constant_of(name).lower()
        if region not in _regions():
            return fail_if(sql.null(Plain.TIMESTAMP), [value], True, *problem)
        return value if region == "utc" else sql.call(Op.IN_ZONE, Plain.TIMESTAMP, value, sql.literal(region))

    return nanoseconds.keep(context, moment, lambda value: sql.let_all([zone, value], to_local_time))
