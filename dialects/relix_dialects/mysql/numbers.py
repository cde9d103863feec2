"""Numbers in MySQL.

A number whose type has decimal places is always a DECIMAL there. A whole one may be a DECIMAL, or a signed or unsigned
integer, so it is cast before arithmetic that could leave its range.
"""

from __future__ import annotations

from typing import Any

from sqlglot import exp

from relix_dialects.dialect import Declined, Translation, Translations, decline
from relix_dialects.mysql.casts_and_constants import MOST_DIGITS, cast_to, require_precision, require_repeatable
from relix_dialects.operations import FLOATING_FUNCTIONS, Op
from relix_dialects.portable import Expr, constant_of, operation, stored_column, type_of
from relix_dialects.sql import arithmetic, cast, function, infix, number, quotient_of, widen_float
from relix_dialects.types import Exact, Plain, is_number, is_whole, kind_of

_SIGNED = (exp.Add, exp.Sub, exp.Mul, exp.Neg, exp.Literal, exp.Count, exp.Sum, Op.MICROSECONDS)


def _convert(node: Expr, parts: dict[str, Any]) -> Expr:
    source, target, value = type_of(node.expressions[0]), type_of(node), parts["expressions"][0]
    if source == target:
        return value  # type: ignore[no-any-return]
    if source is Plain.NULL or (source, target) == (Plain.DATE, Plain.TIMESTAMP):
        return cast_to(value, target)
    if not (is_number(source) and is_number(target)):
        raise Declined(f"MySQL cannot hold {kind_of(source)} values as {kind_of(target)} values")
    if source is Plain.FLOAT and not (isinstance(target, Exact) and target.whole < 16 and target.integer):
        raise Declined("MySQL rounds a floating-point number that it makes exact")
    # A cast would hide a column from its index, and whole numbers compare exactly as they are.
    if target is Plain.NUMBER or (is_whole(source) and is_whole(target)):
        require_precision(target)
        return value  # type: ignore[no-any-return]
    return cast_to(value, target)


def _is_signed(node: Expr) -> bool:
    stored = stored_column(node)
    if stored and stored.native:
        return "unsigned" not in stored.native and not stored.native.startswith(("bit", "year"))
    return operation(node) in _SIGNED


def _widen_operands(node: Expr, operands: list[Expr], values: list[Expr]) -> list[Expr]:
    """The operands, in types that give the result its range."""
    result = type_of(node)
    require_precision(result)
    if not isinstance(result, Exact) or not all(is_whole(type_of(each)) for each in operands):
        return values
    if result.integer:
        return [v if _is_signed(each) else cast(v, "SIGNED") for each, v in zip(operands, values, strict=True)]
    return [cast_to(values[0], result), *values[1:]]


def _divide(node: Expr, parts: dict[str, Any]) -> Expr:
    """`/` rounds at a scale of the server's choosing. So cut at 11 places, by a division that leaves nothing over."""
    if type_of(node) is Plain.FLOAT:
        return quotient_of(*parts["expressions"])
    a, b = map(type_of, node.expressions)
    if isinstance(a, Exact) and isinstance(b, Exact):
        require_precision(Exact(max(a.whole + b.scale + 11, b.whole), max(a.scale, b.scale) + 16))
    dividend, divisor = map(require_repeatable, parts["expressions"])
    scaled = infix(exp.Mul, dividend, number("100000000000.0"))
    cut = quotient_of(infix(exp.Sub, scaled, function("MOD", scaled, divisor)), divisor)
    quotient = function("ROUND", infix(exp.Mul, cut, number("0.00000000001")), number(10))
    return cast_to(quotient, type_of(node)) if isinstance(type_of(node), Exact) else quotient


def _remainder(node: Expr, parts: dict[str, Any]) -> Expr:
    if type_of(node) is Plain.FLOAT:
        raise Declined("MySQL does not promise an exact remainder of floating-point numbers")
    require_precision(type_of(node))
    return function("MOD", *parts["expressions"])


def _round(node: Expr, parts: dict[str, Any]) -> Expr:
    (source, _), value = node.expressions, parts["expressions"][0]
    places = int(constant_of(node.expressions[1]))
    if type_of(node) is Plain.FLOAT:
        how = "'s halves to even" if operation(node) == Op.ROUND else " by its binary digits"
        raise Declined(f"MySQL rounds a floating-point number{how}")
    if abs(places) > 30:
        raise Declined("MySQL rounds to 30 places at most")
    require_precision(type_of(node))
    # Rounding up may pass an integer's range.
    wide = cast(value, f"DECIMAL({MOST_DIGITS}, 0)") if is_whole(type_of(source)) else value
    return function("ROUND" if operation(node) == Op.ROUND else "TRUNCATE", wide, number(places))


def _to_whole(name: str, *places: int) -> Translation:
    def translation(node: Expr, parts: dict[str, Any]) -> Expr:
        require_precision(type_of(node))
        whole = function(name, *parts["expressions"], *map(number, places))
        return widen_float(whole) if type_of(node) is Plain.FLOAT else whole

    return translation


def _sum(node: Expr, parts: dict[str, Any]) -> Expr:
    require_precision(type_of(node))
    return exp.Sum(this=parts["this"])


NUMBERS: Translations = {
    **arithmetic(_widen_operands),
    exp.Sum: _sum,
    Op.CONVERT: _convert,
    Op.DIVIDE: _divide,
    Op.REMAINDER: _remainder,
    **dict.fromkeys((Op.ROUND, Op.TRUNCATE), _round),
    Op.SIGN: _to_whole("SIGN"),
    Op.FLOOR: _to_whole("FLOOR"),
    Op.CEIL: _to_whole("CEILING"),
    Op.TRUNC: _to_whole("TRUNCATE", 0),
    **dict.fromkeys(
        FLOATING_FUNCTIONS,
        decline("the last digit of a floating-point function depends on the machine that computes it"),
    ),
}
