"""Closed-form solution of one equation in which the unknown occurs once: a CASE for each such column."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from decimal import Decimal

from relix.algebra.node import Node, fold, postorder
from relix.algebra.operators.in_engine import Equation
from relix.algebra.scalars import Arithmetic, Compare, Literal, Negate, Ref, Scalar
from relix.algebra.types import NUMBER
from relix.analysis.schema.equations import operands
from relix.lowering.context import Context
from relix.lowering.scalars.expressions import check_type, lower_value
from relix.lowering.scalars.guards import fail_if
from relix_dialects import portable as sql
from relix_dialects.portable import Expr

_OPPOSITE = {"+": "-", "-": "+", "*": "/", "/": "*"}


def columns_occurring_once(equation: Node) -> list[Ref]:
    times: Counter[Ref] = fold(
        equation, lambda each, parts: Counter([each]) if isinstance(each, Ref) else sum(parts, Counter()), operands
    )
    return [column for column, count in times.items() if count == 1]


def isolate_unknowns(context: Context, equation: Equation, columns: Mapping[Ref, Expr]) -> dict[Ref, tuple[Expr, Expr]]:
    """Isolates each column that occurs once. Gives the predicate that it is a row's only unknown, and its value."""

    def number(ref: Ref) -> Expr:
        return check_type(context, columns[ref], NUMBER, f"'{ref.parts[-1]}' in SOLVE")

    found = {}
    for unknown in columns_occurring_once(equation):
        others = [sql.is_not_null(value) for column, value in columns.items() if column != unknown]
        alone = sql.all_of([sql.is_null(columns[unknown]), *others])
        formula, nonzero = _rearrange(unknown, equation)
        value = lower_value(context, formula, number)
        for known, quotient in nonzero:
            is_zero = lower_value(context, Compare(known, "=", Literal(Decimal(0))), number)
            why = f"SOLVE finds no '{unknown.parts[-1]}' that avoids a division by zero in {context.quote(quotient)}"
            value = fail_if(value, [], is_zero, why)
        found[unknown] = alone, value
    return found


def _rearrange(unknown: Ref, equation: Equation) -> tuple[Scalar, list[tuple[Scalar, Scalar]]]:
    """Rearranges the equation for `unknown`: the other side, with the unknown's own side undone from the outside in.

    Also each quotient that is undone, after its known operand. Where that is 0, the answer would divide by zero.
    """
    nonzero: list[tuple[Scalar, Scalar]] = []
    containing: set[Node] = set()
    for each in postorder(equation, operands):
        if each == unknown or any(part in containing for part in operands(each)):
            containing.add(each)
    side, value = (equation.left, equation.right) if equation.left in containing else (equation.right, equation.left)
    while side != unknown:
        if isinstance(side, Negate):
            side, value = side.operand, Negate(value)
            continue
        assert isinstance(side, Arithmetic)
        first, operator, second = side.left, side.operator, side.right
        if operator == "/":
            nonzero.append((second if first in containing else first, side))
        if first in containing:
            side, value = first, Arithmetic(value, _OPPOSITE[operator], second)
        elif operator in "+*":
            side, value = second, Arithmetic(value, _OPPOSITE[operator], first)
        else:
            side, value = second, Arithmetic(first, operator, value)
    return value, nonzero
