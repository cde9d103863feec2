"""Arithmetic on numbers: the type of each result, and its errors."""

from __future__ import annotations

from collections.abc import Sequence
from decimal import Decimal

from sqlglot import exp

from relix.lowering.scalar_context import ScalarContext
from relix.lowering.scalars.floats import nearest_double
from relix.lowering.scalars.guards import fail_if
from relix.lowering.scalars.mixed import convert
from relix.lowering.scalars.widths import TOO_WIDE, Bound, fit_operands, overflow, widest
from relix_dialects import portable as sql
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, constant_of, is_literal, type_of
from relix_dialects.types import MAX_DIGITS, Exact, Plain, ValueType, exact

QUOTIENT_PLACES = 10
_INT32_LIMIT = 2**31
_OPERATORS: dict[str, type[Expr]] = {"+": exp.Add, "-": exp.Sub, "*": exp.Mul}


def number_literal(context: ScalarContext, value: Decimal) -> Expr:
    literal = sql.literal(value)
    type_ = type_of(literal)
    assert isinstance(type_, Exact)
    # The limit holds everywhere, so that a constant means the same wherever it is sent.
    return literal if type_.precision <= MAX_DIGITS else sql.fail(exact(1), f"{context.quote()} {TOO_WIDE}")


def coerce_operands(context: ScalarContext, operands: Sequence[Expr], bound: Bound) -> tuple[list[Expr], ValueType]:
    """Number operands made ready for an operation, and its result's type."""
    types = [type_of(each) for each in operands]
    if Plain.FLOAT in types:
        return [nearest_double(each) for each in operands], Plain.FLOAT
    if Plain.NUMBER in types:
        return list(operands), Plain.NUMBER
    return fit_operands(context, operands, bound)


def arithmetic(context: ScalarContext, left: Expr, operator: str, right: Expr) -> Expr:
    if operator == "/":
        return divide(context, left, right)
    operands, type_ = coerce_operands(context, [left, right], _product_bound if operator == "*" else _sum_bound)
    if operator == "*" and context.measured and (product := _product_by_row(context, operands)):
        return product
    if context.local and isinstance(type_, Exact) and type_.scale > MAX_DIGITS:
        return overflow(context, operands)
    return sql.binary(_OPERATORS[operator], type_, *operands)


def _product_by_row(context: ScalarContext, operands: Sequence[Expr]) -> Expr | None:
    """A product whose type is too wide may still fit, as the longest factors need not meet in one row."""
    types = [type_ for type_ in map(type_of, operands) if isinstance(type_, Exact)]
    if not context.local or len(types) < 2 or sum(_product_bound(*types)) <= MAX_DIGITS:
        return None
    texts = [sql.call(Op.DISPLAY, Plain.STRING, each) for each in operands]
    text = sql.let_all(texts, lambda a, b: sql.call(Op.PRODUCT_TEXT, Plain.STRING, a, b))
    digits = context.digits_in(text)
    return sql.call(Op.PARSE_NUMBER, exact(*digits), text) if digits and sum(digits) <= MAX_DIGITS else None


def _sum_bound(a: Exact, b: Exact) -> tuple[int, int]:
    whole, scale = widest(a, b)
    return whole + 1, scale


def _product_bound(a: Exact, b: Exact) -> tuple[int, int]:
    return a.whole + b.whole, a.scale + b.scale


def _quotient_bound(a: Exact, b: Exact) -> tuple[int, int]:
    # Rounding up may add a digit.
    return a.whole + b.scale + (a.scale > QUOTIENT_PLACES), QUOTIENT_PLACES


def divide(context: ScalarContext, dividend: Expr, divisor: Expr) -> Expr:
    own = type_of(divisor)
    if isinstance(own, Exact) and context.local:
        # Long division needs room beside the divisor's digits.
        (divisor,), _ = fit_operands(context, [divisor], lambda b: (b.whole + QUOTIENT_PLACES, b.scale))
    operands, type_ = coerce_operands(context, [dividend, divisor], _quotient_bound)
    return _unless_by_zero(context, Op.DIVIDE, type_, operands, divisor)


def average(context: ScalarContext, total: Expr, count: Expr, averaged: ValueType) -> Expr:
    """`total / count` over values of the type `averaged`. The total is NULL if the count is 0."""
    most = averaged.whole if isinstance(averaged, Exact) else 0
    operands, type_ = coerce_operands(context, [total, count], lambda a, b: (min(most, a.whole) + 1, QUOTIENT_PLACES))
    return sql.call(Op.DIVIDE, type_, *operands)


def remainder(context: ScalarContext, dividend: Expr, divisor: Expr) -> Expr:
    operands, type_ = coerce_operands(context, [dividend, divisor], widest)
    return _unless_by_zero(context, Op.REMAINDER, type_, operands, divisor)


def _unless_by_zero(context: ScalarContext, op: Op, type_: ValueType, operands: list[Expr], divisor: Expr) -> Expr:
    if is_literal(divisor) and constant_of(divisor) != 0:
        return sql.call(op, type_, *operands)

    def check_divisor(a: Expr, b: Expr) -> Expr:
        by_zero = is_literal(divisor) or compare_to_constant(b, exp.EQ, 0)
        return fail_if(sql.call(op, type_, a, b), [a], by_zero, f"division by zero in {context.quote()}")

    return sql.let_all(operands, check_divisor)


def compare_to_constant(value: Expr, comparison: type[Expr], limit: int) -> Expr | bool:
    """Compares a number with a constant; at once if it is one too."""
    if is_literal(value):
        number = constant_of(value)
        return comparison is (exp.EQ if number == limit else exp.LT if number < limit else exp.GT)
    bound = sql.literal(limit)
    return sql.binary_predicate(
        comparison, value, convert(bound, Plain.FLOAT) if type_of(value) is Plain.FLOAT else bound
    )


def negate(value: Expr) -> Expr:
    if is_literal(value):
        return sql.literal(constant_of(value).copy_negate() if constant_of(value) else Decimal(0))
    return sql.unary(exp.Neg, _signed(type_of(value)), value)


def absolute(value: Expr) -> Expr:
    type_ = _signed(type_of(value))
    return sql.call(Op.ABS, type_, convert(value, type_))


def _signed(type_: ValueType) -> ValueType:
    """The least integer of a width has no opposite in it."""
    if isinstance(type_, Exact) and type_.integer:
        return exact(type_.whole + (type_.whole < 18))
    return type_


def to_whole(op: Op, value: Expr) -> Expr:
    """`op` is FLOOR, CEIL or TRUNC."""
    own = type_of(value)
    if isinstance(own, Exact):
        return sql.call(op, exact(own.whole + 1), value) if own.scale else value
    return sql.call(op, own, value)


def round_number(value: Expr, places: int, how: Op = Op.ROUND) -> Expr:
    """`how` is ROUND or TRUNCATE."""
    own = type_of(value)
    if not isinstance(own, Exact):
        return sql.call(how, own, value, sql.literal(places))
    if places >= own.scale:
        return value
    return sql.call(how, exact(own.whole + 1, max(places, 0)), value, sql.literal(max(places, -own.whole - 1)))


def is_within_32_bits(number: Expr) -> bool:
    """Whether a number's value or type shows that it is."""
    if is_literal(number):
        return -_INT32_LIMIT <= int(constant_of(number)) < _INT32_LIMIT
    return isinstance(own := type_of(number), Exact) and own.whole < 10


def whole_argument(function: str, value: Expr) -> Expr:
    """A count or a position: cut toward zero, and within 32 bits."""
    if is_within_32_bits(value):
        if is_literal(value):
            return sql.literal(int(constant_of(value)))
        own = type_of(value)
        assert isinstance(own, Exact)
        return convert(to_whole(Op.TRUNC, value), exact(own.whole + bool(own.scale)))

    def within(whole: Expr) -> Expr:
        outside = [
            compare_to_constant(whole, exp.LT, -_INT32_LIMIT),
            compare_to_constant(whole, exp.GT, _INT32_LIMIT - 1),
        ]
        wrong = (
            True
            if is_literal(whole)
            else sql.any_of([predicate for predicate in outside if not isinstance(predicate, bool)])
        )
        return fail_if(sql.call(Op.CONVERT, exact(10), whole), [], wrong, f"{function} needs a number of 32 bits")

    return sql.let(to_whole(Op.TRUNC, value), within)
