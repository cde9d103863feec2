"""`to_timestamptz`: makes a TIMESTAMPTZ from text, a DATE or a TIMESTAMP."""

from __future__ import annotations

from relix.algebra.types import DATE, STRING, TIMESTAMP, TIMESTAMPTZ
from relix.lowering.functions.family import Family
from relix.lowering.functions.temporal.zones import from_zone
from relix.lowering.scalar_context import ScalarContext
from relix.lowering.scalars.times import intervals, temporal
from relix_dialects import portable as sql
from relix_dialects.portable import Expr, constant_of, is_literal, type_of
from relix_dialects.temporal_text import split_region
from relix_dialects.types import Plain

FAMILY = Family("datetime")


def try_timestamptz(context: ScalarContext, value: Expr) -> Expr:
    """A DATE, a TIMESTAMP or text as a TIMESTAMPTZ; NULL where text spells none."""
    if type_of(value) is not Plain.STRING:
        return value if intervals.has_offset(value) else temporal.at_offset(value, sql.literal(0))
    clock, region = split_region(constant_of(value)) if is_literal(value) else ("", None)
    if region:
        return from_zone(context, temporal.try_parse(sql.literal(clock), TIMESTAMP), sql.literal(region))
    return temporal.try_parse(value, TIMESTAMPTZ)


@FAMILY.define("to_timestamptz", [(STRING, TIMESTAMPTZ, TIMESTAMP, DATE)], returns=TIMESTAMPTZ, can_fail=True)
def _to_timestamptz(context: ScalarContext, value: Expr) -> Expr:
    if type_of(value) is not Plain.STRING:
        return try_timestamptz(context, value)
    return sql.let(
        value, lambda text: temporal.require_parsed(try_timestamptz(context, text), text, "to_timestamptz cannot read")
    )
