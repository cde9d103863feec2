"""Numbers in Spark.

An `integer` is any of the integer types, and any other exact number as a DECIMAL with just the scale of its
value type. So Spark never picks a common type, for which it would drop decimal places. With precision loss turned off,
a result too long for 38 digits is an error.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from sqlglot import exp

from relix_dialects.dialect import Declined, Translation, Translations, decline
from relix_dialects.operations import FLOATING_FUNCTIONS, Op
from relix_dialects.portable import (
    Expr,
    constant_of,
    facts,
    is_literal,
    operation,
    stored_column,
    type_of,
)
from relix_dialects.spark.casts_and_constants import apply_template, cast_to, failure, number_constant
from relix_dialects.sql import function, infix, named, number, operand, string
from relix_dialects.templates import fill
from relix_dialects.types import Exact, Plain, ValueType, is_number, kind_of

# Negation and ABS round a decimal to this many digits.
_SIGNED_DIGITS = 34
_MOST_FLOAT_PLACES = 15
_ARITHMETIC = (exp.Add, exp.Sub, exp.Mul)
_OF_64_BITS = (*_ARITHMETIC, exp.Neg, exp.Count, Op.MICROSECONDS)


def exact_type(portable: Expr) -> Exact:
    type_ = type_of(portable)
    assert isinstance(type_, Exact)
    return type_


def convert_number(portable: Expr, value: Expr, target: ValueType) -> Expr:
    """A number in another type of number."""
    source = type_of(portable)
    if is_literal(portable):
        return number_constant(constant_of(portable), target)
    alike = isinstance(source, Exact) and isinstance(target, Exact) and _same_representation(source, target)
    return value if alike or source == target else cast_to(value, target)


def _same_representation(a: Exact, b: Exact) -> bool:
    return (a.scale, a.integer) == (b.scale, b.integer)


def common_type(portables: Sequence[Expr]) -> Exact | None:
    """The type in which exact numbers meet; None where Spark needs no help."""
    types = [type_ for type_ in map(type_of, portables) if isinstance(type_, Exact)]
    if len(types) < len(portables) or len({each.scale for each in types}) == 1:
        return None
    return Exact(max(each.whole for each in types), max(each.scale for each in types))


def align_scales(portables: Sequence[Expr], values: Sequence[Expr]) -> list[Expr]:
    common = common_type(portables)
    return [
        convert_number(each, value, common) if common else value for each, value in zip(portables, values, strict=True)
    ]


def _convert(node: Expr, parts: dict[str, Any]) -> Expr:
    source, target, value = node.expressions[0], type_of(node), parts["expressions"][0]
    if type_of(source) is Plain.NULL:
        return cast_to(value if facts(source).can_fail else exp.Null(), target)
    if type_of(source) is Plain.FLOAT and isinstance(target, Exact) and not target.integer:
        raise Declined("Spark makes a floating-point number exact through a text that may not be its shortest")
    if is_number(type_of(source)) and is_number(target):
        return convert_number(source, value, target)
    if type_of(source) == target or (type_of(source), target) == (Plain.DATE, Plain.TIMESTAMP):
        return cast_to(value, target)
    raise Declined(f"Spark cannot hold {kind_of(type_of(source))} values as {kind_of(target)} values")


def check_finite(value: Expr) -> Expr:
    """Spark's doubles overflow to infinity in silence."""
    too_large = failure(string("a floating-point result is too large"))
    check = "CASE WHEN f_ABS($x) = CAST('inf' AS DOUBLE) THEN $too_large ELSE $x END"
    return apply_template(check, value, too_large=too_large)


def _is_integer(portable: Expr) -> bool:
    return exact_type(portable).integer


def _has_64_bits(portable: Expr) -> bool:
    stored = stored_column(portable)
    is_long = is_literal(portable) and abs(constant_of(portable)) > 2**31
    return is_long or operation(portable) in _OF_64_BITS or bool(stored and stored.native == "long")


def _widen_operands(node: Expr, operands: Sequence[Expr], values: Sequence[Expr]) -> list[Expr]:
    """Integer operands, with one of them wide enough to give the result its width."""
    result = exact_type(node)
    if not all(map(_is_integer, operands)) or (result.integer and any(map(_has_64_bits, operands))):
        return list(values)
    first = result if result.integer else Exact(exact_type(operands[0]).whole)
    return [cast_to(values[0], first), *values[1:]]


def _cast_result(node: Expr, operands: Sequence[Expr], value: Expr) -> Expr:
    """Casts a result, which is a DECIMAL if any operand is, to its own physical type."""
    return value if _is_integer(node) == all(map(_is_integer, operands)) else cast_to(value, type_of(node))


def _cast_widened_result(node: Expr, operands: Sequence[Expr], value: Expr) -> Expr:
    """Casts a result of widened operands to its own physical type."""
    return _cast_result(node, operands, value) if _is_integer(node) else value


def _arithmetic(node: Expr, parts: dict[str, Any]) -> Expr:
    operands, values = [node.this, node.expression], [parts["this"], parts["expression"]]
    if type_of(node) is Plain.FLOAT:
        return check_finite(infix(type(node), *values))
    return _cast_widened_result(node, operands, infix(type(node), *_widen_operands(node, operands, values)))


def _opposite(value: Expr, type_: ValueType) -> Expr:
    if isinstance(type_, Exact) and type_.precision > _SIGNED_DIGITS:
        return infix(exp.Sub, number(0), value)
    return exp.Neg(this=operand(value, exp.Neg))


def _negate(node: Expr, parts: dict[str, Any]) -> Expr:
    if type_of(node) is Plain.FLOAT:
        return _opposite(parts["this"], Plain.FLOAT)
    (value,) = _widen_operands(node, [node.this], [parts["this"]])
    return _cast_widened_result(node, [node.this], _opposite(value, type_of(node)))


def _abs(node: Expr, parts: dict[str, Any]) -> Expr:
    type_, (value,) = type_of(node), parts["expressions"]
    if isinstance(type_, Exact) and type_.precision > _SIGNED_DIGITS:
        return apply_template("CASE WHEN $x < 0 THEN 0 - $x ELSE $x END", value)
    return function("ABS", cast_to(value, type_) if isinstance(type_, Exact) and type_.integer else value)


def _remainder(node: Expr, parts: dict[str, Any]) -> Expr:
    rest = infix(exp.Mod, *align_scales(node.expressions, parts["expressions"]))
    return rest if type_of(node) is Plain.FLOAT else _cast_result(node, node.expressions, rest)


def _round(node: Expr, parts: dict[str, Any]) -> Expr:
    (source, places), value = node.expressions, parts["expressions"][0]
    count = int(constant_of(places))
    if type_of(node) is Plain.FLOAT:
        if not 0 <= count <= _MOST_FLOAT_PLACES:
            raise Declined("Spark would round a floating-point number by a text that may not be its shortest")
        return function("ROUND", value, number(count))
    return _as_result(node, function("ROUND", _as_decimal(source, value), number(count)))


def _truncate(node: Expr, parts: dict[str, Any]) -> Expr:
    if type_of(node) is Plain.FLOAT:
        raise Declined("Spark cuts a floating-point number to 15 places first")
    value, places = _as_decimal(node.expressions[0], parts["expressions"][0]), parts["expressions"][1]
    return _as_result(
        node, apply_template("CASE WHEN $x < 0 THEN f_CEIL($x, $n) ELSE f_FLOOR($x, $n) END", value, n=places)
    )


def _as_decimal(portable: Expr, value: Expr) -> Expr:
    return cast_to(value, Exact(exact_type(portable).whole)) if _is_integer(portable) else value


def _as_result(node: Expr, decimal: Expr) -> Expr:
    return cast_to(decimal, type_of(node)) if _is_integer(node) else decimal


def _to_whole(of_decimal: str, of_double: str) -> Translation:
    """FLOOR and CEIL of a double give a BIGINT."""

    def translation(node: Expr, parts: dict[str, Any]) -> Expr:
        (value,) = parts["expressions"]
        if type_of(node) is Plain.FLOAT:
            return apply_template(of_double, value)
        return _as_result(node, apply_template(of_decimal, value))

    return translation


def _sign(node: Expr, parts: dict[str, Any]) -> Expr:
    sign = function("SIGN", *parts["expressions"])
    is_float = type_of(node.expressions[0]) is Plain.FLOAT
    return cast_to(function("NANVL", sign, number("0D")) if is_float else sign, type_of(node))


_FLOOR = "f_RINT($x) - CAST(f_RINT($x) > $x AS INT)"
_CEIL = "f_RINT($x) + CAST(f_RINT($x) < $x AS INT)"

NUMBERS: Translations = {
    **dict.fromkeys(_ARITHMETIC, _arithmetic),
    exp.Neg: _negate,
    Op.CONVERT: _convert,
    Op.ABS: _abs,
    Op.REMAINDER: _remainder,
    Op.ROUND: _round,
    Op.TRUNCATE: _truncate,
    Op.SIGN: _sign,
    Op.FLOOR: _to_whole("f_FLOOR($x)", _FLOOR),
    Op.CEIL: _to_whole("f_CEIL($x)", _CEIL),
    Op.TRUNC: _to_whole(
        "CASE WHEN $x < 0 THEN f_CEIL($x) ELSE f_FLOOR($x) END", f"CASE WHEN $x < 0 THEN {_CEIL} ELSE {_FLOOR} END"
    ),
    Op.IS_FINITE: lambda node, parts: fill("f_ABS($x) < CAST('inf' AS DOUBLE)", x=parts["expressions"][0]),
    **dict.fromkeys(
        FLOATING_FUNCTIONS,
        decline("the last digit of a floating-point function depends on the machine that computes it"),
    ),
    # The one of them whose every digit is prescribed.
    Op.SQRT: named("SQRT"),
}
