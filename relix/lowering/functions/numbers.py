"""Functions of numbers."""

from __future__ import annotations

import math
from collections.abc import Callable
from decimal import Decimal

from sqlglot import exp

from relix.algebra.types import NUMBER
from relix.lowering.functions.family import Family
from relix.lowering.scalar_context import ScalarContext
from relix.lowering.scalars import numbers
from relix.lowering.scalars.display import display
from relix.lowering.scalars.floats import nearest_double
from relix.lowering.scalars.guards import fail_if
from relix.lowering.scalars.mixed import choose, convert
from relix_dialects import portable as sql
from relix_dialects.dialect import Declined
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, constant_of, is_literal, type_of
from relix_dialects.types import Exact, Plain, exact

FAMILY = Family("math")
define = FAMILY.define

# The places that can change a double, as far as they are told apart.
_FLOAT_PLACES = range(-38, 21)


def _define_exact(name: str, lower: Callable[[Expr], Expr]) -> None:
    define(name, [NUMBER], returns=NUMBER, idempotent=True)(lambda context, x: lower(x))


_define_exact("Abs", numbers.absolute)
_define_exact("Sgn", lambda x: sql.call(Op.SIGN, exact(1), x))
_define_exact("Int", lambda x: numbers.to_whole(Op.FLOOR, x))
_define_exact("Fix", lambda x: numbers.to_whole(Op.TRUNC, x))
_define_exact("Ceil", lambda x: numbers.to_whole(Op.CEIL, x))

define("Mod", [NUMBER, NUMBER], returns=NUMBER, can_fail=True)(numbers.remainder)


def round_to_places(context: ScalarContext, how: Op, value: Expr, places: Expr) -> Expr:
    """`how` is ROUND or TRUNCATE. `places` is whole, and may differ by row."""
    if is_literal(places):
        return numbers.round_number(value, int(constant_of(places)), how)
    own = type_of(value)
    if own is Plain.NUMBER:
        raise Declined("rounding to a number of places that differs by row needs the number's scale")
    choices = range(-own.whole - 1, own.scale) if isinstance(own, Exact) else _FLOAT_PLACES

    def by_row(x: Expr, n: Expr) -> Expr:
        branches = [
            (sql.binary_predicate(exp.LTE, n, sql.literal(each)), numbers.round_number(x, each, how))
            for each in choices
        ]
        return choose(context, [*branches, (sql.is_not_null(n), x)])

    return sql.let_all([value, places], by_row)


def _define_rounding(name: str, how: Op) -> None:
    @define(name, [NUMBER], [NUMBER, NUMBER], counts_from=1, returns=NUMBER, can_fail=True)
    def lower(context: ScalarContext, value: Expr, places: Expr | None = None) -> Expr:
        whole = sql.literal(0) if places is None else numbers.whole_argument(name, places)
        return round_to_places(context, how, value, whole)


_define_rounding("Round", Op.ROUND)
_define_rounding("TRUNC", Op.TRUNCATE)


def _define_floating(name: str, operations: Op | dict[int, Op], positive: bool = False) -> None:
    """`operations` are by the number of arguments, where that is not just one."""
    by_arity = {1: operations} if isinstance(operations, Op) else operations

    def lower(context: ScalarContext, *arguments: Expr) -> Expr:
        def compute(*operands: Expr) -> Expr:
            doubles = [nearest_double(each) for each in operands]
            shown = [part for each in operands for part in (", ", display(each))][1:]
            message: list[str | Expr] = [f"{name}(", *shown, ") has no finite value"]

            def finite(result: Expr) -> Expr:
                return fail_if(result, [], sql.negation(sql.call(Op.IS_FINITE, Plain.BOOLEAN, result)), *message)

            result = sql.let(sql.call(by_arity[len(doubles)], Plain.FLOAT, *doubles), finite)
            if not positive:
                return result
            zero = convert(sql.literal(0), Plain.FLOAT)
            outside = sql.any_of([sql.binary_predicate(exp.LTE, each, zero) for each in doubles])
            return fail_if(result, operands if len(operands) > 1 else [], outside, *message)

        return sql.let_all(arguments, compute)

    define(name, *([NUMBER] * arity for arity in by_arity), returns=NUMBER, can_fail=True)(lower)


_define_floating("Sqr", Op.SQRT)
_define_floating("Log", {1: Op.LN, 2: Op.LOG}, positive=True)
_define_floating("LN", Op.LN, positive=True)
_define_floating("Log10", Op.LOG10, positive=True)
_define_floating("Exp", Op.EXP)
_define_floating("Power", {2: Op.POWER})
_define_floating("Sin", Op.SIN)
_define_floating("Cos", Op.COS)
_define_floating("Tan", Op.TAN)
_define_floating("Asin", Op.ASIN)
_define_floating("Acos", Op.ACOS)
_define_floating("Atn", Op.ATAN)
_define_floating("Atan2", {2: Op.ATAN2})
_define_floating("Degrees", Op.DEGREES)
_define_floating("Radians", Op.RADIANS)

define("Pi", [], returns=NUMBER)(lambda context: convert(sql.literal(Decimal(repr(math.pi))), Plain.FLOAT))


@define("Rand", [], returns=NUMBER, repeatable=False)
def draw(context: ScalarContext) -> Expr:
    return sql.call(Op.RANDOM, Plain.FLOAT, volatile=True, constant=False)


FAMILY.alias("Int", "FLOOR")
FAMILY.alias("Ceil", "CEILING")
FAMILY.alias("Sgn", "SIGN")
FAMILY.alias("Sqr", "SQRT")
FAMILY.alias("TRUNC", "TRUNCATE")
FAMILY.alias("Rand", "RANDOM")
