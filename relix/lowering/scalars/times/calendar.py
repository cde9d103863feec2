"""Days and months of a DATE or TIMESTAMP.

Constants give constants, so that a bound such as `DATEADD(month, -1, CURRENT_DATE())` reaches any source as a date.
"""

from __future__ import annotations

import operator
from calendar import monthrange
from collections.abc import Callable
from datetime import date, timedelta
from typing import Any

from sqlglot import exp

from relix.lowering.scalar_context import ScalarContext
from relix.lowering.scalars import nanoseconds, numbers
from relix.lowering.scalars.guards import fail_if
from relix_dialects import portable as sql
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, constant_of, is_literal, type_of
from relix_dialects.types import Plain, exact

# Each operation that reads a field: its digits, and its value for a constant.
_FIELDS: dict[Op, tuple[int, Callable[[Any], int]]] = {
    Op.YEAR: (6, operator.attrgetter("year")),
    **{name: (2, operator.attrgetter(name)) for name in (Op.MONTH, Op.DAY, Op.HOUR, Op.MINUTE, Op.SECOND)},
    Op.QUARTER: (1, lambda day: (day.month + 2) // 3),
    Op.WEEKDAY: (1, lambda day: day.isoweekday() % 7),
    Op.ISO_WEEKDAY: (1, date.isoweekday),
    Op.DAY_OF_YEAR: (3, lambda day: day.timetuple().tm_yday),
    Op.ISO_WEEK: (2, lambda day: day.isocalendar().week),
    Op.ISO_YEAR: (6, lambda day: day.isocalendar().year),
}
_OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul}
# The first and last of the months, counted as 12 × year + month, and of the days, counted from the first.
_MONTHS = 13, 120_000
_DAYS = 0, (date.max - date.min).days


def field(name: Op, value: Expr) -> Expr:
    """A field of a temporal value. A DATE's time is midnight."""
    digits, of_constant = _FIELDS[name]
    if type_of(value) is Plain.DATE and name in (Op.HOUR, Op.MINUTE, Op.SECOND):
        zero = sql.literal(0)
        return zero if is_literal(value) else sql.case(exact(1), [(sql.is_not_null(value), zero)])
    return sql.literal(of_constant(constant_of(value))) if is_literal(value) else sql.call(name, exact(digits), value)


def integer_arithmetic(context: ScalarContext, first: Expr | int, *rest: str | Expr | int) -> Expr:
    """Arithmetic on whole numbers, strictly from left to right: `whole(context, a, "*", 12, "+", b)`."""
    result = sql.literal(first) if isinstance(first, int) else first
    for sign, given in zip(map(str, rest[::2]), rest[1::2], strict=True):
        operand = given if isinstance(given, Expr) else sql.literal(given)
        if is_literal(result) and is_literal(operand):
            result = sql.literal(_OPERATORS[sign](int(constant_of(result)), int(constant_of(operand))))
        elif not is_literal(operand) or constant_of(operand) != int(sign == "*"):
            result = numbers.arithmetic(context, result, sign, operand)
    return result


def quotient(context: ScalarContext, count: Expr, divisor: int) -> Expr:
    """Integer division of a count by `divisor`, toward zero."""
    if is_literal(count):
        return sql.literal(int(constant_of(count) // divisor))
    return numbers.to_whole(Op.TRUNC, numbers.divide(context, count, sql.literal(divisor)))


def days_between(start: Expr, end: Expr) -> Expr:
    """The number of days from the date of `start` to that of `end`."""
    if is_literal(start) and is_literal(end):
        return sql.literal(constant_of(end).toordinal() - constant_of(start).toordinal())
    return sql.call(Op.DAYS_BETWEEN, exact(9), start, end)


def month_number(context: ScalarContext, value: Expr) -> Expr:
    return integer_arithmetic(context, field(Op.YEAR, value), "*", 12, "+", field(Op.MONTH, value))


def last_day(value: Expr) -> Expr:
    value = nanoseconds.floor(value)
    if not is_literal(value):
        return sql.call(Op.LAST_DAY, Plain.DATE, value)
    year, month = constant_of(value).year, constant_of(value).month
    return sql.literal(date(year, month, monthrange(year, month)[1]))


def add_days(value: Expr, count: Expr) -> Expr:
    """Adds days, unchecked: the caller knows that the result is in the years 1 to 9999."""
    if is_literal(value) and is_literal(count):
        return sql.literal(constant_of(value) + timedelta(days=int(constant_of(count))))
    return sql.call(Op.ADD_DAYS, type_of(value), value, count)


def add_months(value: Expr, count: Expr) -> Expr:
    """Adds months, unchecked: the result is in the years 1 to 9999. A day that the month lacks becomes its last."""
    if not (is_literal(value) and is_literal(count)):
        return sql.call(Op.ADD_MONTHS, type_of(value), value, count)
    start = constant_of(value)
    year, before = divmod(start.year * 12 + start.month - 1 + int(constant_of(count)), 12)
    return sql.literal(start.replace(year, before + 1, min(start.day, monthrange(year, before + 1)[1])))


def shift_date(context: ScalarContext, function: str, value: Expr, count: Expr, by_months: bool) -> Expr:
    """Shifts `value` by days or months; an error if that leaves the years 1 to 9999."""
    first, last = _MONTHS if by_months else _DAYS
    problem = f"{function} gives a date outside the years 1 to 9999"

    def within_calendar(start: Expr, amount: Expr) -> Expr:
        position = month_number(context, start) if by_months else days_between(sql.literal(date.min), start)
        wrong: Expr | bool
        if not is_literal(amount):
            wrong = out_of_range(integer_arithmetic(context, position, "+", amount), first, last)
        elif abs(ahead := int(constant_of(amount))) > last:
            wrong = True
        else:
            wrong = numbers.compare_to_constant(
                position, *((exp.LT, first - ahead) if ahead < 0 else (exp.GT, last - ahead))
            )
        result = sql.null(type_of(start)) if wrong is True else (add_months if by_months else add_days)(start, amount)
        return fail_if(result, [start] if wrong is True else [], wrong, problem)

    return sql.let_all([value, count], within_calendar)


def out_of_range(number: Expr, least: int, greatest: int) -> Expr | bool:
    """Whether a whole number is outside these bounds; at once if it is a constant."""
    if is_literal(number):
        return not least <= constant_of(number) <= greatest
    return sql.any_of(
        [
            sql.binary_predicate(exp.LT, number, sql.literal(least)),
            sql.binary_predicate(exp.GT, number, sql.literal(greatest)),
        ]
    )
