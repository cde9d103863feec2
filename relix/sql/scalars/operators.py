"""SQL's arithmetic, comparisons and tests, where their meaning depends on the operands' types."""

from __future__ import annotations

import calendar
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime, time, timedelta

from relix.algebra.desugar import forms, predicates
from relix.algebra.intervals import read_interval
from relix.algebra.scalars import (
    ALWAYS,
    MIRRORED,
    NEVER,
    And,
    Arithmetic,
    Call,
    Compare,
    In,
    IsNull,
    Literal,
    Negate,
    Not,
    Or,
    Predicate,
    Scalar,
)
from relix.algebra.types import (
    ANY,
    BINARY,
    BOOLEAN,
    DATE,
    DURATION,
    NUMBER,
    STRING,
    TIME,
    TIMESTAMP,
    ArrayType,
)
from relix.errors import AnalysisError, a_or_an
from relix.sql.scalars.casts import as_text, cast_to, coerce, common_type, with_written_places, without_offset
from relix.sql.scalars.typed import (
    FALSE,
    NULL,
    TRUE,
    UNKNOWN,
    ZERO,
    bind_calls,
    call,
    is_double,
    is_null,
    null_of,
    repeatable,
    text_of,
    type_of,
    value_of,
    whole_number_of,
)
from relix_dialects.temporal_values import CalendarDuration


def as_predicate(value: Scalar) -> Scalar:
    """SQL takes any value as a test."""
    if isinstance(value, Predicate):
        return value
    if value in (TRUE, FALSE, NULL):
        return ALWAYS if value == TRUE else NEVER if value == FALSE else UNKNOWN
    if type_of(value) is NUMBER:
        return Compare(value, "≠", ZERO)
    return Compare(cast_to(value, BOOLEAN), "=", TRUE)


def negate(value: Scalar) -> Scalar:
    if is_null(value):
        return null_of(NUMBER)
    return Negate(coerce(value, NUMBER) if text_of(value) is not None else value)


def arithmetic(left: Scalar, operator: str, right: Scalar) -> Scalar:
    left, right = _operand(without_offset(left), right, operator), _operand(without_offset(right), left, operator)
    types = type_of(left), type_of(right)
    if types == (DATE, DATE) and operator == "-":
        return call("DATEDIFF", "day", right, left)
    if set(types) == {DATE, TIMESTAMP}:
        return Arithmetic(coerce(left, TIMESTAMP), operator, coerce(right, TIMESTAMP))
    if operator == "+" and types[1] in (DATE, TIMESTAMP) and types[0] in (NUMBER, DURATION):
        return arithmetic(right, operator, left)
    if operator in "+-" and types[0] in (DATE, TIMESTAMP) and (moved := _move(left, operator, right)):
        return moved
    if STRING in types:
        raise AnalysisError(f"cannot compute {types[0]} {operator} {types[1]}", hint="join texts with ||, or cast them")
    return Arithmetic(left, operator, right)


def _operand(value: Scalar, other: Scalar, operator: str) -> Scalar:
    """A NULL or a constant text, in the type that the other operand calls for."""
    beside = NUMBER if is_null(other) or operator in "*/" else type_of(other)
    if is_null(value):
        return null_of(DURATION if beside in (TIMESTAMP, TIME, DURATION) else NUMBER)
    if (text := text_of(value)) is None:
        return value
    is_date = text[:4].isdigit() and text[4:5] == "-"
    if beside in (DATE, TIMESTAMP, TIME, DURATION):
        return coerce(value, DURATION if not is_date else TIMESTAMP if beside is DURATION else beside)
    return coerce(value, NUMBER) if beside is NUMBER else value


def _move(moment: Scalar, operator: str, by: Scalar) -> Scalar | None:
    """A date moved by a number of days, or a constant by a constant. That is a literal, which any source can use."""
    sign, known, by_days = 1 if operator == "+" else -1, value_of(moment), type_of(by) is NUMBER
    if by_days and type_of(moment) is not DATE:
        return None
    with suppress(OverflowError, ValueError):
        if isinstance(known, Literal) and isinstance(known.value, date):
            if by_days and (days := whole_number_of(by)) is not None:
                return Literal(known.value + sign * timedelta(days))
            if length := _length_of(by):
                start = cast_to(known, TIMESTAMP)
                assert isinstance(start, Literal) and isinstance(start.value, datetime)
                return Literal(_add_months(start.value, sign * length[0]) + sign * length[1])
    return call("DATEADD", "day", by if sign > 0 else Negate(by), moment) if by_days else None


def _length_of(value: Scalar) -> tuple[int, timedelta] | None:
    """The months and the rest of a constant DURATION."""
    match value_of(value):
        case Literal(timedelta() as exact):
            return 0, exact
        case Call(("to_duration",), (Literal(str(text)),)):
            length = read_interval(text)
            return (length.months, length.exact) if isinstance(length, CalendarDuration) else (0, length)
    return None


def _add_months(moment: datetime, months: int) -> datetime:
    year, month = divmod(moment.year * 12 + moment.month - 1 + months, 12)
    return (
        moment.replace(year, month + 1, min(moment.day, calendar.monthrange(year, month + 1)[1])) if months else moment
    )


def quotient(left: Scalar, right: Scalar) -> Scalar:
    """`//`, which only truncates for integers."""
    if is_double(left) or is_double(right):
        return arithmetic(left, "/", right)
    return call("QUOTIENT", *(with_written_places(coerce(each, NUMBER)) for each in (left, right)))


def concatenate(left: Scalar, right: Scalar) -> Scalar:
    if any(isinstance(type_of(each), ArrayType) for each in (left, right)):
        return call("ARRAY_CAT", left, right)
    if type_of(left) is type_of(right) is BINARY:
        return Arithmetic(left, "+", right)
    return Arithmetic(as_text(left), "+", as_text(right))


def compare(left: Scalar, operator: str, right: Scalar) -> Scalar:
    if NULL in (left, right):
        return UNKNOWN
    if (type_of(left), type_of(right)) == (TIMESTAMP, DATE):
        left, operator, right = right, MIRRORED[operator], left
    if (type_of(left), type_of(right)) == (DATE, TIMESTAMP) and (day := _as_date(right)):
        # The date stays bare, so that its index serves.
        return Compare(left, operator, day)
    left, right = comparable([left, right])
    return Compare(left, operator, right)


def _as_date(moment: Scalar) -> Scalar | None:
    """A TIMESTAMP that is known to be a midnight, as its DATE."""
    match value_of(moment):
        case Literal(datetime() as known) if known.time() == time():
            return Literal(known.date())
        case Arithmetic(day, "+" | "-" as operator, by) if type_of(day) is DATE:
            if (length := _length_of(by)) and not length[1] % timedelta(1):
                return call("DATE_ADD" if operator == "+" else "DATE_SUB", day, by)
        case Call(("DATE_TRUNC",), (Literal("year" | "quarter" | "month" | "week" | "day"), _)):
            return call("to_date", moment)
    return None


def comparable(values: Sequence[Scalar]) -> list[Scalar]:
    """Values that are compared with one another, in one type."""
    target = common_type(values)
    result = [each if is_null(each) else coerce(each, target) for each in values]
    if {NUMBER, STRING} <= set(map(type_of, result)):
        raise AnalysisError("cannot compare a number with a string", hint="cast one of them to the other's type")
    return result


def is_in(operand: Scalar, members: Sequence[Scalar]) -> Scalar:
    if type_of(operand) is DATE:
        members = [_as_date(each) or each for each in members]
    operand, *members = comparable([operand, *members])
    return In(null_of(common_type(members)) if operand == NULL else operand, tuple(members))


def between(operand: Scalar, low: Scalar, high: Scalar) -> Scalar:
    predicates.check_expansion_size([repeatable(operand)], 2, None)
    return And((compare(operand, "≥", low), compare(operand, "≤", high)))


def is_distinct(left: Scalar, right: Scalar, negated: bool = False) -> Scalar:
    left, right = comparable([left, right])
    return bind_calls(forms.distinct_from(left, right, negated))


def pair_rows(left: Sequence[Scalar], right: Sequence[Scalar]) -> list[tuple[Scalar, Scalar]]:
    if len(left) != len(right):
        raise AnalysisError(f"a row of {len(left)} values cannot be compared with one of {len(right)}")
    return list(zip(map(repeatable, left), map(repeatable, right), strict=True))


def compare_rows(left: Sequence[Scalar], operator: str, right: Sequence[Scalar]) -> Scalar:
    """Two rows, from the left. DuckDB compares them as structs, in which NULL equals NULL and is the greatest value."""
    pairs = pair_rows(left, right) if operator not in ">≥" else pair_rows(right, left)
    equal = [_is_same(a, b) for a, b in pairs]
    if operator in "=≠":
        same = predicates.any_or_all(equal, every=True)
        return same if operator == "=" else Not(same)
    result = _is_before(*pairs[-1]) if operator in "<>" else Not(_is_before(*pairs[-1][::-1]))
    for (a, b), tie in reversed(list(zip(pairs, equal, strict=True))[:-1]):
        result = Or((_is_before(a, b), And((tie, result))))
    return result


def _is_same(a: Scalar, b: Scalar) -> Scalar:
    """Beside a constant this stays a plain equality, which an index serves."""
    if isinstance(value_of(b), Literal) and not is_null(b):
        return And((compare(a, "=", b), IsNull(a, negated=True)))
    return is_distinct(a, b, negated=True)


def _is_before(a: Scalar, b: Scalar) -> Scalar:
    return And((IsNull(a, negated=True), Or((IsNull(b), compare(a, "<", b)))))


def require_string(value: Scalar, what: str) -> Scalar:
    if type_of(value) not in (STRING, ANY):
        raise AnalysisError(f"{what} needs a string, not {a_or_an(type_of(value))}", hint="cast it to VARCHAR")
    return value
