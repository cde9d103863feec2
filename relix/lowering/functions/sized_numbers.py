"""Sized numbers: INTEGER, DECIMAL(p, s) and DOUBLE. A CAST rounds to the size, and a declared column must have it."""

from __future__ import annotations

from collections.abc import Callable
from decimal import Decimal

from relix.algebra.types import SizedNumber
from relix.lowering.scalar_context import ScalarContext
from relix.lowering.scalars.comparison import compare
from relix.lowering.scalars.display import display
from relix.lowering.scalars.floats import is_rounded, may_round, nearest_double
from relix.lowering.scalars.guards import fail_if
from relix.lowering.scalars.numbers import round_number
from relix_dialects import portable as sql
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, type_of
from relix_dialects.types import INT64, MAX_DIGITS, Exact, Plain, ValueType

# Given the result, and the predicate that the number does not fit: what to give.
Refusal = Callable[[Expr, Expr], Expr]


def physical_type_of(size: SizedNumber) -> ValueType:
    exact = INT64 if size.name == "INTEGER" else Exact(size.precision - size.scale, size.scale)
    return Plain.FLOAT if size.name == "DOUBLE" else exact


def cast_to_size(context: ScalarContext, number: Expr, size: SizedNumber, strict: bool) -> Expr:
    """Rounds half away from zero. A number that is too large is an error if `strict`, and else NULL."""

    def cast_number(bound: Expr) -> Expr:
        def refuse(result: Expr, wrong: Expr) -> Expr:
            if not strict:
                return sql.case(type_of(result), [(sql.negation(wrong), result)])
            return fail_if(result, [], wrong, "CAST cannot convert ", display(bound), f" to {str(size).upper()}")

        return _to_size(context, bound, size, refuse, may_change=True)

    return sql.let(number, cast_number)


def read_sized(context: ScalarContext, number: Expr, size: SizedNumber, label: str) -> Expr:
    """A column's number in its declared size, which must hold it as it is."""

    def refuse(result: Expr, wrong: Expr) -> Expr:
        return fail_if(
            result, [], wrong, f"{label} holds ", display(number), f", which {str(size).upper()} cannot hold"
        )

    return _to_size(context, number, size, refuse, may_change=False)


def _to_size(context: ScalarContext, number: Expr, size: SizedNumber, refuse: Refusal, may_change: bool) -> Expr:
    own, target = type_of(number), physical_type_of(size)
    if own is Plain.NULL:
        return sql.null(target)
    # Left bare, a column keeps its index.
    if own == target or (target == INT64 and isinstance(own, Exact) and own.integer):
        return number
    if not isinstance(target, Exact):
        double = nearest_double(number)
        return double if may_change or not may_round(number) else refuse(double, is_rounded(number))
    rounded = round_number(number, target.scale)
    wrong = [] if may_change or rounded is number else [compare(context, rounded, "≠", number)]
    whole = type_of(rounded)
    digits = min(whole.whole, MAX_DIGITS - whole.scale) if isinstance(whole, Exact) else MAX_DIGITS + 1
    if digits > target.whole - target.integer:
        low, high = (-(2**63), 2**63 - 1) if target.integer else (-(10**target.whole), 10**target.whole)
        below, above = "<>" if target.integer else "≤≥"
        wrong += [compare(context, rounded, below, sql.literal(Decimal(low)))]
        wrong += [compare(context, rounded, above, sql.literal(Decimal(high)))]
    # A double is worth its shortest text.
    result = (
        sql.call(Op.PARSE_NUMBER, target, display(rounded))
        if own is Plain.FLOAT
        else sql.call(Op.CONVERT, target, rounded)
    )
    return refuse(result, sql.any_of(wrong)) if wrong else result
