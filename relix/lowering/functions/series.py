"""Series of numbers and of dates, as arrays."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import timedelta

from sqlglot import exp

from relix.algebra.types import ANY, DATE, DURATION, NUMBER, TIMESTAMP, ArrayType, SizedNumber, Type
from relix.errors import AnalysisError
from relix.lowering.functions.family import Family
from relix.lowering.functions.sized_numbers import read_sized
from relix.lowering.functions.temporal.dates import convert_temporal
from relix.lowering.scalar_context import ScalarContext
from relix.lowering.scalars import nested
from relix.lowering.scalars.guards import fail_if, fail_unless_null
from relix.lowering.scalars.numbers import compare_to_constant
from relix.lowering.scalars.times import temporal
from relix_dialects import portable as sql
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, type_of
from relix_dialects.types import INT64, ListOf, Plain, kind_of

FAMILY = Family("nested")

_ENDS = (NUMBER, DATE, TIMESTAMP)
_KINDS = "of numbers with a number as its step, or of DATEs or TIMESTAMPs with a DURATION"


def _result_type(types: Sequence[Type | None]) -> Type:
    ends, step = {each for each in types[:2] if each not in (None, ANY)}, [*types[2:], None][0]
    if len(ends) > 1 or (ends and step not in (None, ANY) and (step is NUMBER) != (NUMBER in ends)):
        raise AnalysisError(f"a series is {_KINDS}")
    return ArrayType(next(iter(ends), None) or ANY)


def _define(name: str, operation: Op) -> None:
    def of_numbers(context: ScalarContext, *given: Expr) -> Expr:
        whole = [read_sized(context, each, SizedNumber("INTEGER"), name) for each in given]
        first, last, step = (sql.call(Op.PHYSICAL_CAST, INT64, each) for each in whole)
        series = sql.call(operation, ListOf(INT64), first, last, step)
        return fail_if(series, [first, last], compare_to_constant(given[2], exp.EQ, 0), f"the step of {name} is 0")

    def of_times(first: Expr, last: Expr, step: Expr) -> Expr:
        are_dates = type_of(first) is Plain.DATE
        ends = [convert_temporal(each, TIMESTAMP) for each in (first, last)]
        series = sql.call(operation, ListOf(Plain.TIMESTAMP), *ends, step, can_fail=True)
        if are_dates:
            rest = compare_to_constant(temporal.floor_mod(temporal.exact_part(step), temporal.DAY), exp.GT, 0)
            days = nested.map_elements(series, lambda each: convert_temporal(each, DATE))
            series = fail_if(days, [first, last], rest, f"{name} cannot move a DATE by part of a day; use to_timestamp")
        is_still = compare_to_constant(temporal.microseconds(step), exp.EQ, 0)
        return fail_if(series, [first, last], is_still, f"the step of {name} is 0")

    @FAMILY.define(name, [_ENDS, _ENDS], [_ENDS, _ENDS, (NUMBER, DURATION)], returns=_result_type, can_fail=True)
    def lower(context: ScalarContext, first: Expr, last: Expr, step: Expr | None = None) -> Expr:
        counts = kind_of(type_of(first)) == "number"
        given = [first, last, step or sql.literal(1 if counts else timedelta(1))]
        kinds = [kind_of(type_of(each)) for each in given]
        if kinds[0] != kinds[1] or counts != (kinds[2] == "number"):
            return fail_unless_null(given, f"a series is {_KINDS}")
        return sql.let_all(given, lambda *bound: of_numbers(context, *bound) if counts else of_times(*bound))


_define("GENERATE_SERIES", Op.SERIES_THROUGH)
_define("SQL_RANGE", Op.SERIES_BEFORE)
