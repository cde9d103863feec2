"""Arithmetic simplification rules. Each gets an expression whose operands are simplified already."""

from __future__ import annotations

from datetime import UTC, date, datetime, time, timedelta
from decimal import MAX_PREC, Context, Decimal
from fractions import Fraction

from relix.algebra.node import Node, postorder
from relix.algebra.scalars import Argument, Arithmetic, Call, Literal, Negate, Parameter, Scalar, constant
from relix.algebra.symbols import Function
from relix.algebra.types import DURATION
from relix.analysis.schema.scalar_types import type_of
from relix.rewrite.constants import value_of
from relix.rewrite.driver import rule
from relix.rewrite.number_facts import PLACES, NumberAnalysis
from relix_dialects.temporal_text import in_utc

_EXACT = Context(prec=MAX_PREC)
_MAX_DIGITS = 38


def _compute(left: Decimal, operator: str, right: Decimal) -> Decimal | None:
    """The exact result, unless working it out is a run error."""
    if operator != "/":
        result = {"+": _EXACT.add, "-": _EXACT.subtract, "*": _EXACT.multiply}[operator](left, right)
    elif right:
        scaled = Fraction(left) / Fraction(right) * 10**PLACES
        units = int(abs(scaled) + Fraction(1, 2))
        result = Decimal(-units if scaled < 0 else units).scaleb(-PLACES, _EXACT)
    else:
        return None
    plain = format(result.normalize(_EXACT), "f")
    return Decimal(plain) if sum(map(str.isdigit, plain.lstrip("-0"))) <= _MAX_DIGITS else None


def constant_number(root: Scalar) -> Decimal | None:
    """The value of arithmetic on literals, and on parameters and arguments that have been given theirs."""
    known: dict[Node, Decimal | None] = {}
    for scalar in postorder(root):
        parts = [known[each] for each in scalar.children]
        match scalar, parts:
            case Literal(Decimal() as number), _:
                known[scalar] = number
            case Parameter() | Argument(), [given]:
                known[scalar] = given
            case Negate(), [Decimal() as number]:
                known[scalar] = number.copy_negate()
            case Arithmetic(operator=operator), [Decimal() as left, Decimal() as right]:
                known[scalar] = _compute(left, operator, right)
            case _:
                known[scalar] = None
    return known[root]


@rule("EXPR-001", "folded arithmetic on literals", Arithmetic)
def fold_arithmetic(scalar: Arithmetic, numbers: NumberAnalysis) -> Scalar | None:
    """2 * 3 = 6"""
    left, right = value_of(scalar.left), value_of(scalar.right)
    if isinstance(left, Decimal) and isinstance(right, Decimal):
        result = _compute(left, scalar.operator, right)
        return None if result is None else constant(result)
    if isinstance(left, date) and isinstance(right, timedelta):
        start = left if isinstance(left, datetime) else datetime.combine(left, time(), UTC)
        try:
            return Literal(in_utc(start + right if scalar.operator == "+" else start - right))
        except (OverflowError, ValueError):
            return None
    return None


@rule("EXPR-002", "joined literal strings", Arithmetic)
def fold_concatenation(scalar: Arithmetic, numbers: NumberAnalysis) -> Scalar | None:
    """'a' + 'b' = 'ab'"""
    match scalar:
        case Arithmetic(Literal(str() as left), "+", Literal(str() as right)):
            return Literal(left + right)
    return None


def _other_operand(scalar: Arithmetic, number: int, operator: str, also_on_right: str = "") -> Scalar | None:
    """The x of `x op number` or `number op x`."""
    if scalar.operator in (operator, also_on_right) and _equals_number(scalar.right, number):
        return scalar.left
    return scalar.right if scalar.operator == operator and _equals_number(scalar.left, number) else None


def _equals_number(scalar: Scalar, number: int) -> bool:
    return isinstance(value := value_of(scalar), Decimal) and value == number


@rule("EXPR-003", "dropped the adding of 0", Arithmetic)
def add_zero(scalar: Arithmetic, numbers: NumberAnalysis) -> Scalar | None:
    """x ± 0 = 0 + x = x"""
    x = _other_operand(scalar, 0, "+", "-")
    return x if x and numbers(x) else None


@rule("EXPR-004", "dropped a factor of 1", Arithmetic)
def times_one(scalar: Arithmetic, numbers: NumberAnalysis) -> Scalar | None:
    """x * 1 = 1 * x = x; and x / 1 = x where the division would round nothing."""
    x = _other_operand(scalar, 1, "*", "/")
    return x if x and (known := numbers(x)) and (scalar.operator == "*" or known.short) else None


@rule("EXPR-005", "made a product with 0 a 0", Arithmetic)
def times_zero(scalar: Arithmetic, numbers: NumberAnalysis) -> Scalar | None:
    """x * 0 = 0 * x = 0, unless x could be NULL or NaN."""
    x = _other_operand(scalar, 0, "*")
    return constant(0) if x and (known := numbers(x)) and known.exact and known.present else None


@rule("EXPR-006", "dropped a double negation", Negate)
def negate_twice(scalar: Negate, numbers: NumberAnalysis) -> Scalar | None:
    """-(-x) = x. Of text, the first sign makes a DURATION."""
    match scalar:
        case Negate(Negate(x)) if numbers(x) or type_of(x, numbers.heading) is DURATION:
            return x
    return None


@rule("EXPR-007", "gathered the literals of a chain", Arithmetic)
def gather_literals(scalar: Arithmetic, numbers: NumberAnalysis) -> Scalar | None:
    """(x + 4) + 5 = x + 9, and likewise for *. Floating point is not associative."""
    operator, inner = scalar.operator, scalar.left
    if operator not in "+*" or not isinstance(inner, Arithmetic) or inner.operator != operator:
        return None
    x, literal = (inner.right, inner.left) if value_of(inner.right) is None else (inner.left, inner.right)
    first, second = value_of(literal), value_of(scalar.right)
    if isinstance(first, Decimal) and isinstance(second, Decimal) and (known := numbers(x)) and known.exact:
        result = _compute(first, operator, second)
        return None if result is None else Arithmetic(x, operator, constant(result), span=scalar.span)
    return None


@rule("EXPR-008", "dropped a repeated call", Call)
def call_once(call: Call, numbers: NumberAnalysis) -> Scalar | None:
    """f(f(x)) = f(x)"""
    match call:
        case Call(_, (Call(_, (_,), inner) as once,), Function(idempotent=True) as outer) if inner is outer:
            return once
    return None
