"""The functions that the plans of a diff and a sync are made of, beside checksums. A query cannot name them."""

from __future__ import annotations

from relix.algebra.types import ANY, BOOLEAN, DATE, STRING, TIMESTAMP, ArrayType
from relix.lowering.functions.family import Family
from relix.lowering.functions.temporal.dates import convert_temporal
from relix.lowering.scalar_context import ScalarContext
from relix.lowering.scalars import nested
from relix.lowering.scalars.comparison import compare
from relix.lowering.scalars.display import as_text, quote_value
from relix.lowering.scalars.guards import fail_if
from relix_dialects import portable as sql
from relix_dialects.dialect import Declined
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, is_literal, type_of
from relix_dialects.types import ListOf, Plain

_FAMILY = Family("diff")


@_FAMILY.define("names_where", [ANY], returns=ArrayType(STRING), variadic=True, takes_null=True)
def _names_where(context: ScalarContext, *parts: Expr) -> Expr:
    """Of names that each come before a predicate, those whose predicate is TRUE."""
    names = (sql.case(Plain.STRING, [(test, name)]) for name, test in zip(parts[::2], parts[1::2], strict=True))
    return nested.filter_elements(sql.call(Op.ARRAY, ListOf(Plain.STRING), *names), sql.is_not_null)


@_FAMILY.define("raise", [ANY], returns=BOOLEAN, variadic=True, takes_null=True, can_fail=True)
def _raise(context: ScalarContext, *message: Expr) -> Expr:
    """An error whose message is constant texts, with values quoted between them."""
    if not context.local:
        raise Declined("the error is raised here")

    def show(part: Expr) -> Expr:
        if type_of(part) is Plain.NULL:
            return sql.literal("NULL")
        return part if is_literal(part) else sql.coalesce(Plain.STRING, quote_value(part), sql.literal("NULL"))

    return sql.fail(Plain.BOOLEAN, *map(show, message))


@_FAMILY.define("written_text", [ANY], returns=STRING)
def _written_text(context: ScalarContext, value: Expr) -> Expr:
    """What a text column is given for a value."""
    return as_text(value)


@_FAMILY.define("whole_day", [TIMESTAMP, STRING], returns=DATE, can_fail=True)
def _whole_day(context: ScalarContext, moment: Expr, column: Expr) -> Expr:
    """What a date column is given for a timestamp."""

    def convert(bound: Expr) -> Expr:
        day = convert_temporal(bound, DATE)
        has_time = compare(context, convert_temporal(day, TIMESTAMP), "≠", bound)
        problem = "column '", column, "' is a DATE, so ", quote_value(bound), " would lose its time of day"
        return fail_if(day, [], has_time, *problem)

    return sql.let(moment, convert)


NAMES_WHERE, RAISE, WRITTEN_TEXT, WHOLE_DAY = _FAMILY.functions
