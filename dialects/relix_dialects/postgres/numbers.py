"""Numbers in Postgres.

A number whose type has decimal places, or is Plain.NUMBER, is always a NUMERIC there. A whole number may be any of the
integer types or a NUMERIC, so it is widened before arithmetic that could overflow the narrowest.
"""

from __future__ import annotations

from typing import Any

from sqlglot import exp

from relix_dialects.dialect import Declined, Translation, Translations, decline
from relix_dialects.operations import FLOATING_FUNCTIONS, Op
from relix_dialects.portable import Expr, constant_of, is_literal, operation, stored_column, type_of
from relix_dialects.sql import arithmetic, cast, function, infix, number, operand, string
from relix_dialects.types import Exact, Plain, ValueType, is_whole

_MOST_PLACES = 1000
# What the server always gives as a BIGINT or wider.
_OF_64_BITS = (exp.Add, exp.Sub, exp.Mul, exp.Neg, exp.Count, exp.Sum, Op.MICROSECONDS, Op.YEAR, Op.MONTH, Op.DAY)


def convert_number(source: Expr, value: Expr, target: ValueType) -> Expr:
    if target is Plain.FLOAT:
        return value if type_of(source) is Plain.FLOAT else cast(value, "DOUBLE PRECISION")
    if type_of(source) is Plain.FLOAT:
        if isinstance(target, Exact) and target.integer:
            return cast(value, "BIGINT")
        raise Declined("Postgres keeps only 15 digits of a floating-point number that it makes exact")
    return value if is_whole(target) else _as_numeric(source, value)


def _native(node: Expr) -> str | None:
    stored = stored_column(node)
    return stored.native if stored else None


def _is_numeric(node: Expr) -> bool:
    return not is_whole(type_of(node)) or _native(node) == "numeric"


def _as_numeric(node: Expr, value: Expr) -> Expr:
    if _is_numeric(node):
        return value
    return number(f"{constant_of(node):.1f}") if is_literal(node) else cast(value, "NUMERIC")


def _widen_operands(node: Expr, operands: list[Expr], values: list[Expr]) -> list[Expr]:
    """The operands, with one of them wide enough to give the result its width."""
    result = type_of(node)
    if result is Plain.FLOAT or any(map(_is_numeric, operands)):
        return values
    if isinstance(result, Exact) and result.integer:
        if any(operation(each) in _OF_64_BITS or _native(each) == "int8" for each in operands):
            return values
        return [cast(values[0], "BIGINT"), *values[1:]]
    return [cast(values[0], "NUMERIC"), *values[1:]]


def _divide(node: Expr, parts: dict[str, Any]) -> Expr:
    dividend, divisor = parts["expressions"]
    if type_of(node) is Plain.FLOAT:
        return exp.Div(this=operand(dividend, exp.Div, left=True), expression=operand(divisor, exp.Div), typed=True)
    # `/` rounds at a scale of its own choosing, and rounding twice can be wrong. DIV cuts, here at 11 places.
    cut = function("DIV", infix(exp.Mul, dividend, number("1e11")), divisor)
    return function("ROUND", infix(exp.Mul, cut, number("1e-11")), number(10))


def _root_of_quotient(node: Expr, parts: dict[str, Any]) -> Expr:
    """The whole root of 4·10²⁰·a / b is twice the answer's digits, cut."""
    dividend, divisor = parts["expressions"]
    square = function("DIV", infix(exp.Mul, dividend, number("4e20")), divisor)
    # SQRT rounds at its argument's scale. With a place for each digit, that never reaches the next whole number.
    root = function("SQRT", function("ROUND", square, function("LENGTH", cast(square, "TEXT"))))
    return infix(exp.Mul, function("DIV", infix(exp.Add, root, number(1)), number(2)), number("1e-10"))


def _remainder(node: Expr, parts: dict[str, Any]) -> Expr:
    if type_of(node) is Plain.FLOAT:
        raise Declined("Postgres has no remainder of floating-point numbers")
    return function("MOD", *parts["expressions"])


def _round(node: Expr, parts: dict[str, Any]) -> Expr:
    value, places = parts["expressions"][0], int(constant_of(node.expressions[1]))
    if abs(places) > _MOST_PLACES:
        raise Declined(f"Postgres rounds to {_MOST_PLACES} places at most")
    name = "ROUND" if operation(node) == Op.ROUND else "TRUNC"
    if type_of(node) is not Plain.FLOAT:
        return function(name, value, number(places))
    # The server rounds a double's halves to even, and its cast to NUMERIC keeps only 15 digits.
    return cast(function(name, cast(cast(value, "TEXT"), "NUMERIC"), number(places)), "DOUBLE PRECISION")


def _significant_ratio(node: Expr, parts: dict[str, Any]) -> Expr:
    """a / b for whole numbers 0 < a ≤ b, to 16 significant digits, halves to even."""
    a, b = (cast(each, "NUMERIC") for each in parts["expressions"])

    def digits(whole: Expr) -> Expr:
        return function("LENGTH", cast(whole, "TEXT"))

    def ten_to(exponent: Expr) -> Expr:
        return cast(infix(exp.DPipe, string("1e"), exp.Paren(this=exponent)), "NUMERIC")

    # The ratio is at least 10⁻¹⁵, so its first digit is among the first 16 places.
    places = infix(exp.Sub, number(32), digits(function("DIV", infix(exp.Mul, a, number("1e16")), b)))
    shifted = infix(exp.Mul, a, ten_to(places))
    cut = function("DIV", shifted, b)
    rest = infix(exp.Add, infix(exp.Mul, number(2), function("MOD", shifted, b)), function("MOD", cut, number(2)))
    rounded = infix(exp.Add, cut, cast(infix(exp.GT, rest, b), "INTEGER"))
    return infix(exp.Mul, rounded, ten_to(exp.Neg(this=exp.Paren(this=places))))


def _of_one_number(name: str) -> Translation:
    """Given an integer, Postgres would pick the floating-point function of that name."""

    def translation(node: Expr, parts: dict[str, Any]) -> Expr:
        return function(name, _as_numeric(node.expressions[0], parts["expressions"][0]))

    return translation


NUMBERS: Translations = {
    **arithmetic(_widen_operands),
    Op.DIVIDE: _divide,
    Op.REMAINDER: _remainder,
    Op.ROOT_OF_QUOTIENT: _root_of_quotient,
    **dict.fromkeys((Op.ROUND, Op.TRUNCATE), _round),
    Op.SIGNIFICANT_RATIO: _significant_ratio,
    **{name: _of_one_number(name.upper()) for name in (Op.SIGN, Op.FLOOR, Op.CEIL, Op.TRUNC)},
    **dict.fromkeys(
        FLOATING_FUNCTIONS,
        decline("the last digit of a floating-point function depends on the machine that computes it"),
    ),
}
