"""Keeping numbers within the local engine's 38 digits.

A bound that passes 38 digits seldom means that a value does. While enough whole digits remain, the type is capped and
DuckDB checks each value. Otherwise, and always after an overflow, the operands are measured and narrowed first.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from relix.lowering.representation import part_types, unify
from relix.lowering.scalar_context import ScalarContext
from relix.lowering.scalars import nested
from relix_dialects import portable as sql
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, type_of
from relix_dialects.types import MAX_DIGITS, Exact, Forest, ListOf, MapOf, Mixed, Plain, StructOf, ValueType, exact

ENOUGH_WHOLE_DIGITS = 17

TOO_WIDE = f"needs more than {MAX_DIGITS} digits; use Round to drop decimal places"

# From the operands' types to the result's (whole digits, scale).
Bound = Callable[..., tuple[int, int]]


def fit_operands(context: ScalarContext, operands: Sequence[Expr], bound: Bound) -> tuple[list[Expr], Exact]:
    """Narrows exact operands if need be, and gives their result's type too. Only its scale can still be too great."""
    whole, scale = bound(*map(type_of, operands))
    if context.local and whole + scale > MAX_DIGITS:
        if context.measured or MAX_DIGITS - scale < ENOUGH_WHOLE_DIGITS:
            operands = [narrow_width(context, each) for each in operands]
            whole, scale = bound(*map(type_of, operands))
        if whole + scale > MAX_DIGITS:
            whole = max(0, MAX_DIGITS - scale)
            if context.subject:
                context.capped_expressions.append(context.subject)
    return list(operands), exact(whole, scale)


def widest(*types: Exact) -> tuple[int, int]:
    return max(each.whole for each in types), max(each.scale for each in types)


def align_widths(context: ScalarContext, values: Sequence[Expr]) -> list[Expr]:
    """`values`, with the exact ones narrowed if one type could not hold them all."""
    positions = [index for index, value in enumerate(values) if isinstance(type_of(value), Exact)]
    result = list(values)
    if len(positions) > 1:
        for index, value in zip(
            positions, fit_operands(context, [values[i] for i in positions], widest)[0], strict=True
        ):
            result[index] = value
    return result


def narrow_width(context: ScalarContext, value: Expr) -> Expr:
    own = type_of(value)
    assert isinstance(own, Exact)
    digits = None if sql.is_literal(value) else context.digits_in(sql.call(Op.DISPLAY, Plain.STRING, value))
    if digits is None:
        return value
    return sql.call(Op.CONVERT, exact(min(digits[0], own.whole), min(digits[1], own.scale)), value)


def align_nested_widths(context: ScalarContext, values: Sequence[Expr]) -> list[Expr]:
    """After an overflow: `values` with the numbers in their parts narrowed too, if one type could not hold them."""
    if not context.measured or not _too_wide(unify(map(type_of, values), capped=False)):
        return list(values)

    def narrow_all(value: Expr) -> Expr:
        if isinstance(type_of(value), ListOf | StructOf | MapOf | Forest | Mixed):
            return nested.map_parts(value, narrow_all)
        return narrow_width(context, value) if isinstance(type_of(value), Exact) else value

    return [narrow_all(value) for value in values]


def _too_wide(type_: ValueType) -> bool:
    return type_.precision > MAX_DIGITS if isinstance(type_, Exact) else any(map(_too_wide, part_types(type_)))


def overflow(context: ScalarContext, operands: Sequence[Expr]) -> Expr:
    """For a result that no local type can hold: an error on each row that has one."""
    failure = sql.fail(exact(1), f"{context.quote()} {TOO_WIDE}")
    return sql.case(exact(1), [(sql.all_of([sql.is_not_null(each) for each in operands]), failure)])
