"""Quotients in Spark, which picks their decimal places from the types of the operands."""

from __future__ import annotations

from functools import cache
from itertools import product
from typing import Any

from sqlglot import exp

from relix_dialects.dialect import Translations
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, operation, type_of
from relix_dialects.spark.casts_and_constants import apply_template, cast_to, evaluate_once
from relix_dialects.spark.numbers import check_finite, exact_type
from relix_dialects.sql import cast, infix, number, quotient_of
from relix_dialects.templates import fill
from relix_dialects.types import MAX_DIGITS, Exact, Plain

_QUOTIENT_PLACES = 10
# The scale of a quotient of two numbers of 38 digits, where the divisor has at least the dividend's scale.
_WIDE_QUOTIENT_PLACES = 18
_SHIFT = _WIDE_QUOTIENT_PLACES - _QUOTIENT_PLACES
# 4·10²⁰·x / b, cut, by long division. DIV wraps round past 64 bits, so the cast refuses what has too great a root.
_SCALED_SQUARE = """CAST(CAST($x - $x % $b AS DECIMAL(38, 0)) / $b AS DECIMAL(17, 0)) * 400000000000000000000
    + CAST($x % $b * 40000000000 // $b AS DECIMAL(11, 0)) * 10000000000
    + $x % $b * 40000000000 % $b * 10000000000 // $b"""


def _scale_of_quotient(a: Exact, b: Exact) -> int:
    """Spark's rule for the type of a / b. The quotient is the true one, rounded once to this scale."""
    whole, scale = min(MAX_DIGITS, a.whole + b.scale), min(MAX_DIGITS, max(6, a.scale + b.precision + 1))
    excess = whole + scale - MAX_DIGITS
    return scale - excess // 2 - 1 if excess > 0 else scale


@cache
def _types_to_divide(a: Exact, b: Exact) -> tuple[Exact, ...] | None:
    """Types, as wide as these or wider, whose quotient has just our 10 places."""
    wider = ([Exact(whole, each.scale) for whole in range(each.whole, MAX_DIGITS - each.scale + 1)] for each in (a, b))
    return next((pair for pair in product(*wider) if _scale_of_quotient(*pair) == _QUOTIENT_PLACES), None)


def may_overflow(node: Expr) -> bool:
    """Whether it is a division that could overflow on the way to a result that fits."""
    if operation(node) == Op.DIVIDE and type_of(node) is not Plain.FLOAT:
        return not _types_to_divide(*map(exact_type, node.expressions))
    return operation(node) == Op.ROOT_OF_QUOTIENT


def _divide(node: Expr, parts: dict[str, Any]) -> Expr:
    """Rounding Spark's quotient again could be wrong, so it is made to round at the right place itself."""
    dividend, divisor = parts["expressions"]
    if type_of(node) is Plain.FLOAT:
        return check_finite(quotient_of(dividend, divisor))
    a, b = map(exact_type, node.expressions)
    if types := _types_to_divide(a, b):
        return quotient_of(cast_to(dividend, types[0]), cast_to(divisor, types[1]))
    # The 18th place of a quotient that is 10⁸ times too small is the 10th of the true one.
    unit = number(f"{10**_SHIFT}BD")
    wide = [Exact(MAX_DIGITS, scale) for scale in (a.scale, max(a.scale, b.scale))]
    small = quotient_of(cast_to(dividend, wide[0]), cast_to(infix(exp.Mul, divisor, unit), wide[1]))
    return cast_to(infix(exp.Mul, small, unit), type_of(node))


def _significant_ratio(node: Expr, parts: dict[str, Any]) -> Expr:
    """a / b for whole numbers 0 < a ≤ b, to 16 significant digits, halves to even."""
    a, b = (cast(each, "DECIMAL(15, 0)") for each in parts["expressions"])
    # The ratio is at least 10⁻¹⁵, so its first digit is among the first 16 places.
    places = fill("32 - f_LENGTH(CAST($a * 10000000000000000 // $b AS VARCHAR))", a=a, b=b)
    shifted = fill("CAST($a || 'e' || $places AS DECIMAL(38, 0))", a=a, places=places)
    rounded = apply_template("$x // $b + CAST(2 * ($x % $b) + $x // $b % 2 > $b AS INT)", shifted, b=b)
    return cast_to(fill("f_CONCAT($rounded, 'e-', $places)", rounded=rounded, places=places), type_of(node))


def _root_of_quotient(node: Expr, parts: dict[str, Any]) -> Expr:
    """The whole root of 4·10²⁰·a / b is twice the answer's digits, cut. A double comes within one Newton step of it."""

    def digits(square: Expr) -> Expr:
        guess = fill("CAST(f_SQRT($square) AS DECIMAL(19, 0)) + 1", square=square)
        near = apply_template("CAST(($x + $square // $x) // 2 AS DECIMAL(19, 0))", guess, square=square)
        return apply_template("($x - CAST($x * $x > $square AS INT) + 1) // 2", near, square=square)

    dividend, divisor = parts["expressions"]
    found = evaluate_once(apply_template(_SCALED_SQUARE, dividend, b=cast(divisor, "DECIMAL(30, 0)")), digits)
    return cast_to(fill("$digits * 0.0000000001", digits=found), type_of(node))


DIVISION: Translations = {
    Op.DIVIDE: _divide,
    Op.SIGNIFICANT_RATIO: _significant_ratio,
    Op.ROOT_OF_QUOTIENT: _root_of_quotient,
}
