"""Functions of numbers."""

from __future__ import annotations

from collections.abc import Callable

from sqlglot import exp

from relix.algebra.types import NUMBER
from relix.lowering.context import Context
from relix.lowering.functions.family import Family
from relix.lowering.scalars import numbers
from relix.lowering.scalars.display import display
from relix.lowering.scalars.guards import checked
from relix.lowering.scalars.mixed import choose, convert
from relix_dialects import portable as sql
from relix_dialects.dialect import Declined
from relix_dialects.portable import Expr, constant_of, is_literal, type_of
from relix_dialects.types import Exact, Plain, exact

FAMILY = Family("math")
define = FAMILY.define

# The places that can change a double, as far as they are told apart.
_FLOAT_PLACES = range(-38, 21)


def _exact(name: str, lower: Callable[[Expr], Expr]) -> None:
    define(name, [NUMBER], returns=NUMBER, idempotent=True)(lambda context, x: lower(x))


_exact("Abs", numbers.absolute)
_exact("Sgn", lambda x: sql.call("sign", exact(1), x))
_exact("Int", lambda x: numbers.to_whole("floor", x))
_exact("Fix", lambda x: numbers.to_whole("trunc", x))
_exact("Ceil", lambda x: numbers.to_whole("ceil", x))

define("Mod", [NUMBER, NUMBER], returns=NUMBER, can_fail=True)(numbers.remainder)


@define("Round", [NUMBER], [NUMBER, NUMBER], returns=NUMBER, can_fail=True)
def _round(context: Context, value: Expr, places: Expr | None = None) -> Expr:
    places = sql.literal(0) if places is None else numbers.whole_argument("Round", places)
    if is_literal(places):
        return numbers.rounded(value, int(constant_of(places)))
    own = type_of(value)
    if own is Plain.NUMBER:
        raise Declined("Round to a number of places that differs by row needs the number's scale")
    choices = range(-own.whole - 1, own.scale) if isinstance(own, Exact) else _FLOAT_PLACES

    def by_row(x: Expr, n: Expr) -> Expr:
        branches = [(sql.test(exp.LTE, n, sql.literal(each)), numbers.rounded(x, each)) for each in choices]
        return choose(context, [*branches, (sql.is_not_null(n), x)])

    return sql.let_all([value, places], by_row)


def _floating(name: str, operation: str, arity: int = 1, positive: bool = False) -> None:
    def lower(context: Context, *arguments: Expr) -> Expr:
        def computed(*operands: Expr) -> Expr:
            doubles = [convert(each, Plain.FLOAT) for each in operands]
            shown = [part for each in operands for part in (", ", display(each))][1:]
            message: list[str | Expr] = [f"{name}(", *shown, ") has no finite value"]

            def finite(result: Expr) -> Expr:
                return checked(result, [], sql.negation(sql.call("is_finite", Plain.BOOLEAN, result)), *message)

            result = sql.let(sql.call(operation, Plain.FLOAT, *doubles), finite)
            if positive:
                zero = convert(sql.literal(0), Plain.FLOAT)
                result = checked(result, [], sql.test(exp.LTE, doubles[0], zero), *message)
            return result

        return sql.let_all(arguments, computed)

    define(name, [NUMBER] * arity, returns=NUMBER, can_fail=True)(lower)


_floating("Sqr", "sqrt")
_floating("Log", "ln", positive=True)
_floating("Exp", "exp")
_floating("Power", "power", arity=2)
_floating("Sin", "sin")
_floating("Cos", "cos")
_floating("Tan", "tan")
_floating("Atn", "atan")


@define("Rand", [], returns=NUMBER, repeatable=False)
def draw(context: Context) -> Expr:
    return sql.call("random", Plain.FLOAT, volatile=True, constant=False)
