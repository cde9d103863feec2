"""Functions of dates, times and durations. All read in UTC."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime, timedelta
from decimal import Decimal
from functools import partial

from sqlglot import exp

from relix.algebra.types import ANY, DATE, DURATION, NUMBER, STRING, TIME, TIMESTAMP, TIMESTAMPTZ, ScalarType
from relix.lowering.functions.family import Family
from relix.lowering.representation import default_physical_type, language_type
from relix.lowering.scalar_context import ScalarContext
from relix.lowering.scalars import nanoseconds, numbers
from relix.lowering.scalars.comparison import compare, membership
from relix.lowering.scalars.display import display, quote_value
from relix.lowering.scalars.guards import fail_if, fail_unless_null
from relix.lowering.scalars.mixed import choose, convert
from relix.lowering.scalars.times import intervals, temporal
from relix.lowering.scalars.times.calendar import field
from relix.lowering.scalars.times.temporal import (
    DAY,
    SECOND,
    floor_mod,
    from_microseconds,
    microsecond_arithmetic,
    microseconds,
)
from relix_dialects import portable as sql
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, constant_of, is_literal, type_of
from relix_dialects.types import INT64, Exact, Plain, exact

FAMILY = Family("datetime")
define = FAMILY.define

_UNITS = ("year", "month", "day", "hour", "minute", "second")
# In seconds since 1970: the start of the year 1, and of the year 10000.
_EPOCH_RANGE = -62_135_596_800, 253_402_300_800

define("NOW", [], returns=TIMESTAMP, repeatable=False)(lambda context: sql.literal(context.now))
define("CURRENT_DATE", [], returns=DATE, repeatable=False)(lambda context: sql.literal(context.now.date()))
define("CURRENT_TIME", [], returns=TIME, repeatable=False)(lambda context: sql.literal(context.now.time()))


def _define_part(name: str, operation: Op, takes: ScalarType) -> None:
    define(name, [(takes, TIMESTAMP)], returns=NUMBER)(lambda context, value: field(operation, value))


for _unit in _UNITS:
    _define_part(_unit.upper(), Op(_unit), DATE if _unit in _UNITS[:3] else TIME)
_define_part("DOW", Op.WEEKDAY, DATE)
_define_part("ISODOW", Op.ISO_WEEKDAY, DATE)
_define_part("DOY", Op.DAY_OF_YEAR, DATE)
_define_part("QUARTER", Op.QUARTER, DATE)
_define_part("WEEK", Op.ISO_WEEK, DATE)
_define_part("ISOYEAR", Op.ISO_YEAR, DATE)


@define("EPOCH", [(DATE, TIMESTAMP, TIMESTAMPTZ, TIME, DURATION)], returns=NUMBER)
def _seconds_since(context: ScalarContext, value: Expr) -> Expr:
    return numbers.arithmetic(
        context, temporal.exact_microseconds(context, value), "*", sql.literal(Decimal(1) / SECOND)
    )


def dispatch_on_unit(
    context: ScalarContext,
    function: str,
    units: Mapping[str, Sequence[str]],
    unit: Expr,
    operands: Sequence[Expr],
    body: Callable[..., Expr],
) -> Expr:
    """`body(name, *operands)` for the one of `units` that `unit` names, which may differ by row."""
    problem = f"{function} takes {', '.join(units)}; not "
    if is_literal(unit):
        name = next((name for name, spellings in units.items() if constant_of(unit).lower() in spellings), None)
        return body(name, *operands) if name else fail_unless_null(operands, problem, quote_value(unit))

    def by_row(given: Expr, lowered: Expr, *values: Expr) -> Expr:
        predicates = (
            membership(context, lowered, [sql.literal(each) for each in spelled]) for spelled in units.values()
        )
        branches = [(predicate, body(name, *values)) for predicate, name in zip(predicates, units, strict=True)]
        return choose(context, branches, fail_unless_null([given, *values], problem, quote_value(given)))

    return sql.let(
        unit, lambda given: sql.let_all([sql.call(Op.LOWER, Plain.STRING, given), *operands], partial(by_row, given))
    )


def _start_of(name: str, moment: datetime) -> datetime:
    if name == "week":
        return _start_of("day", moment) - timedelta(moment.weekday())
    if name == "quarter":
        return _start_of("month", moment).replace(month=moment.month - (moment.month - 1) % 3)
    finer = (*_UNITS, "microsecond")[_UNITS.index(name) + 1 :]
    return moment.replace(**{each: getattr(datetime.min, each) for each in finer})


@define("DATE_TRUNC", [STRING, (DATE, TIMESTAMP)], returns=lambda types: types[1] or ANY, can_fail=True)
def _truncate(context: ScalarContext, unit: Expr, moment: Expr) -> Expr:
    def truncate(name: str, value: Expr) -> Expr:
        if name == "microsecond":
            return value
        if type_of(value) is Plain.DATE:
            return convert_temporal(truncate(name, convert_temporal(value, TIMESTAMP)), DATE)
        if not is_literal(value):
            return sql.call(Op.DATE_TRUNC, Plain.TIMESTAMP, sql.literal(name), value)
        return sql.literal(_start_of(name, constant_of(value)))

    units = {each: [each] for each in ("year", "quarter", "month", "week", *_UNITS[2:], "microsecond")}
    return dispatch_on_unit(context, "DATE_TRUNC", units, unit, [nanoseconds.floor(moment)], truncate)


def _define_total(name: str, unit: int, rounds_down: bool = False) -> None:
    def whole_units(count: Expr) -> Expr:
        length = sql.literal(unit)
        rest = floor_mod(count, unit) if rounds_down else sql.call(Op.REMAINDER, INT64, count, length)
        quotient = sql.call(Op.DIVIDE, Exact(19, 10), microsecond_arithmetic(exp.Sub, count, rest), length)
        return sql.call(Op.TRUNC, exact(14), quotient)

    define(name, [DURATION], returns=NUMBER)(lambda context, length: sql.let(microseconds(length), whole_units))


_define_total("DAYS", DAY)
_define_total("MINUTES", 60 * SECOND)
_define_total("SECONDS", SECOND, rounds_down=True)


def convert_temporal(value: Expr, target: ScalarType) -> Expr:
    """A DATE or TIMESTAMP as one of the temporal types. A TIMESTAMPTZ gives its instant, or its own date or time."""
    if intervals.has_offset(value):
        if target is TIMESTAMP:
            return temporal.as_instant(value)
        value = sql.let(value, temporal.clock_of)
    if target is TIME and nanoseconds.is_in_nanoseconds(value):
        return sql.let(value, _time_of_day)
    count = microseconds(nanoseconds.floor(value))
    if target is DATE:
        count = sql.let(count, lambda bound: microsecond_arithmetic(exp.Sub, bound, floor_mod(bound, DAY)))
    return from_microseconds(floor_mod(count, DAY) if target is TIME else count, default_physical_type(target))


def _time_of_day(moment: Expr) -> Expr:
    clock = convert_temporal(nanoseconds.floor(moment), TIME)
    return sql.call(Op.WITH_NANOSECONDS, Plain.TIME_NS, clock, nanoseconds.nanosecond(moment))


def parse_either(context: ScalarContext, text: Expr, target: ScalarType, other: ScalarType) -> Expr:
    """The text of a DATE or of a TIMESTAMP, as the one of them that is the `target`; NULL where it is neither."""
    value = temporal.try_parse(text, target, context)
    if temporal.is_parsed(value):
        return value
    converted = convert_temporal(temporal.try_parse(text, other, context), target)
    return sql.coalesce(type_of(value), value, convert(converted, type_of(value)))


def _from_epoch(context: ScalarContext, seconds: Expr) -> Expr:
    """The TIMESTAMP so many seconds after 1970 began. Only a double is rounded to the microsecond."""

    def of(given: Expr) -> Expr:
        exactly = numbers.arithmetic(context, given, "*", sql.literal(SECOND))
        count = numbers.round_number(exactly, 0)
        moment = from_microseconds(sql.call(Op.CONVERT, INT64, count), Plain.TIMESTAMP)
        problem = "to_timestamp cannot take ", display(given), " seconds"
        if count is not exactly and type_of(given) is not Plain.FLOAT:
            moment = fail_if(moment, [], compare(context, count, "≠", exactly), *problem, "; round them to 6 places")
        ends = zip("<≥", _EPOCH_RANGE, strict=True)
        outside = sql.any_of([compare(context, given, sign, sql.literal(end)) for sign, end in ends])
        return fail_if(moment, [], outside, *problem, ", which is outside the years 1 to 9999")

    return sql.let(seconds, of)


def _define_conversion(target: ScalarType, other: ScalarType, reads_other: bool) -> None:
    """to_date and its kin take the type itself, its text, the `other` type, and perhaps that type's text."""
    name = f"to_{target}"

    def from_text(context: ScalarContext, text: Expr) -> Expr:
        value = parse_either(context, text, target, other) if reads_other else temporal.try_parse(text, target, context)
        return temporal.require_parsed(value, text, f"{name} cannot read")

    @define(
        name, [(STRING, target, other, TIMESTAMPTZ, *[NUMBER] * (target is TIMESTAMP))], returns=target, can_fail=True
    )
    def lower(context: ScalarContext, value: Expr) -> Expr:
        own = language_type(type_of(value))
        if own is NUMBER:
            return _from_epoch(context, value)
        if own is STRING:
            return sql.let(value, partial(from_text, context))
        return value if own is target else convert_temporal(value, target)


_define_conversion(DATE, TIMESTAMP, reads_other=True)
_define_conversion(TIME, TIMESTAMP, reads_other=False)
_define_conversion(TIMESTAMP, DATE, reads_other=True)
