"""Variance and standard deviation, exactly, from the count, the sum and the sum of squares.

The squares of long numbers pass the local engine's 38 digits long before the answer does. There each number is cut
into limbs, SQL sums those and their products, and Python's integers finish each group.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence

from sqlglot import exp

from relix.algebra.types import STRING
from relix.lowering.context import Context
from relix.lowering.relations.aggregation.aggregate_input import AggregateInput, AggregateLowering, ValueRef
from relix.lowering.relations.aggregation.grouping import LoweredAggregate, count_of, sum_of
from relix.lowering.relations.aggregation.ordered_set_aggregates import as_number
from relix.lowering.scalar_context import PythonFunction
from relix.lowering.scalars import numbers
from relix.lowering.scalars.numbers import QUOTIENT_PLACES
from relix.lowering.scalars.widths import fit_operands
from relix_dialects import portable as sql
from relix_dialects.dialect import Declined
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, type_of
from relix_dialects.types import COUNT, Exact, Plain, ValueType, exact

# With more decimal places than this, ordinary data would overflow.
_MOST_PLACES_SQUARED = 6
# The product of two limbs fits 64 bits.
_LIMB_DIGITS = 9
# The nodes of an exact root in DuckDB's SQL: too many to be written twice.
_SIZE_OF_A_ROOT = 200


def lower_variance(work: AggregateInput, function: str, value: ValueRef) -> AggregateLowering:
    context, root, sample = work.context, function.startswith("STDDEV"), not function.endswith("_POP")
    number = work.keep(as_number(context, value(), f"a value of {function}"))
    own = type_of(number())
    if own is Plain.FLOAT:
        op = (Op.STDDEV_SAMP if sample else Op.STDDEV_POP) if root else (Op.VAR_SAMP if sample else Op.VAR_POP)
        return lambda: LoweredAggregate([sql.call(op, own, number(), constant=False)])
    if not (context.local and isinstance(own, Exact) and (context.measured or own.scale > _MOST_PLACES_SQUARED)):
        return lambda: _from_squares(context, number(), root, sample)
    if not context.has_rows:
        raise Declined("the squares may not fit 38 digits")
    shifts = range(0, own.precision, _LIMB_DIGITS)
    limbs = [work.keep(sql.call(Op.DIGITS, exact(_LIMB_DIGITS), number(), *_span(shift))) for shift in shifts]
    yield
    return lambda: _from_limbs(context, [each() for each in limbs], own, root, sample)


def _span(shift: int) -> tuple[Expr, Expr]:
    return sql.literal(shift), sql.literal(_LIMB_DIGITS)


def _result_type(context: Context, own: ValueType, root: bool) -> ValueType:
    if not isinstance(own, Exact):
        return own
    return fit_operands(context, [], lambda: (own.whole * (1 if root else 2) + 1, QUOTIENT_PLACES))[1]


def _from_squares(context: Context, value: Expr, root: bool, sample: bool) -> LoweredAggregate:
    """(n·Σx² − (Σx)²) / (n·(n − 1)), or over n²."""

    def times(left: Expr, right: Expr) -> Expr:
        return numbers.arithmetic(context, left, "*", right)

    def finish(count: Expr, summed: Expr, squares: Expr) -> Expr:
        freedom = sql.binary(exp.Sub, COUNT, count, sql.literal(1)) if sample else count
        pairs = times(count, freedom)
        divisor = sql.case(type_of(pairs), [(sql.binary_predicate(exp.GT, count, sql.literal(int(sample))), pairs)])
        dividend = numbers.arithmetic(context, times(count, squares), "-", times(summed, summed))
        result = _result_type(context, type_of(value), root)
        cost = {"size": _SIZE_OF_A_ROOT} if root and context.local else {}
        return sql.call(Op.ROOT_OF_QUOTIENT if root else Op.DIVIDE, result, dividend, divisor, **cost)

    return LoweredAggregate([count_of(value), sum_of(context, value), sum_of(context, times(value, value))], finish)


def _from_limbs(context: Context, limbs: Sequence[Expr], own: Exact, root: bool, sample: bool) -> LoweredAggregate:
    """The limbs come lowest first, and so do the places of a square, as in long multiplication."""
    places: dict[int, Expr] = {}
    for i, left in enumerate(limbs):
        for j, right in enumerate(limbs):
            product = numbers.arithmetic(context, left, "*", right)
            places[i + j] = numbers.arithmetic(context, places[i + j], "+", product) if i + j in places else product

    def finish(*sums: Expr) -> Expr:
        text = context.call_python(_make_finisher(len(limbs), own.scale, root, sample), sums)
        return sql.call(Op.PARSE_NUMBER, _result_type(context, own, root), text)

    return LoweredAggregate(
        [count_of(limbs[0]), *(sum_of(context, each) for each in (*limbs, *places.values()))], finish
    )


@functools.cache
def _make_finisher(limbs: int, scale: int, root: bool, sample: bool) -> PythonFunction:
    def whole(sums: Sequence[int]) -> int:
        return sum(int(each) * 10 ** (_LIMB_DIGITS * place) for place, each in enumerate(sums))

    def finish(count: int, *sums: int) -> str | None:
        dividend = count * whole(sums[limbs:]) - whole(sums[:limbs]) ** 2
        divisor = count * (count - sample) * 100**scale
        if not divisor:
            return None
        # Twice the answer in units of its last place, cut. Halving that rounds a half up.
        twice = 2 * 10**QUOTIENT_PLACES
        doubled = math.isqrt(dividend * twice**2 // divisor) if root else dividend * twice // divisor
        units, fraction = divmod((doubled + 1) // 2, 10**QUOTIENT_PLACES)
        return f"{units}.{fraction:0{QUOTIENT_PLACES}}"

    return PythonFunction("STDDEV" if root else "VARIANCE", finish, STRING)
