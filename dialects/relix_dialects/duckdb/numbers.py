"""Exact arithmetic in DuckDB.

Every exact expression has the scale of its value type, so DuckDB never picks a common type that would round.
Its width may be greater.
"""

from __future__ import annotations

from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from sqlglot import exp

from relix_dialects.dialect import Translation, Translations
from relix_dialects.duckdb.templates import ERROR_PREFIX, bind, cast_to, evaluate_once, repeating_template, template
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, constant_of, is_literal, type_of
from relix_dialects.sql import cast, function, infix, number, operand, string
from relix_dialects.templates import fill
from relix_dialects.types import FLOAT_DIGITS, MAX_DIGITS, Exact, Plain, ValueType

_INT64_DIGITS = 18
_QUOTIENT_PLACES = 10
_NUMERIC_TEXT = r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?"
# The exponent, unless the number is zero.
_SHIFT = "COALESCE(TRY_CAST(regexp_extract($a, '[1-9].*[eE](.*)', 1) AS DOUBLE), 0)"


def constant(value: Decimal, type_: ValueType) -> Expr:
    # As text, since DuckDB reads a long literal as a double.
    return cast_to(string(str(value) if type_ is Plain.FLOAT else format(value, "f")), type_)


def convert_number(portable: Expr, value: Expr, target: ValueType) -> Expr:
    source = type_of(portable)
    if source == target:
        return value
    if is_literal(portable) and constant_of(portable) is not None:
        return constant(constant_of(portable), target)
    if target is Plain.FLOAT and isinstance(source, Exact) and not source.integer and source.precision > FLOAT_DIGITS:
        # DuckDB's own cast divides two rounded doubles.
        value = cast(value, "VARCHAR")
    return cast_to(value, target)


def _rounding_error(node: Expr, parts: dict[str, Any]) -> Expr:
    """The shortest text has no more decimal places than the number. It fails to fit only if it was rounded up."""
    source = node.expressions[0]
    own = _exact(source)
    roomy = Exact(MAX_DIGITS - own.scale, own.scale)
    short = Decimal(1).scaleb(FLOAT_DIGITS - own.scale)

    def sign(value: Expr) -> Expr:
        text = cast(convert_number(source, value.copy(), Plain.FLOAT), "VARCHAR")
        shortest = exp.Try(this=_from_text(text, roomy))
        return fill(
            """CASE WHEN $a > -$short AND $a < $short THEN 0
                ELSE COALESCE(sign($wide - $shortest), -sign($a)) END""",
            a=value,
            short=constant(short, roomy),
            wide=cast_to(value.copy(), roomy),
            shortest=shortest,
        )

    return cast_to(evaluate_once(source, parts["expressions"][0], sign, "exact_number"), type_of(node))


def align_scales(portables: Sequence[Expr], values: Sequence[Expr]) -> list[Expr]:
    """Operands of a comparison, cast to one type if they are exact numbers."""
    types = [type_ for type_ in map(type_of, portables) if isinstance(type_, Exact)]
    if len(types) < len(portables):
        return list(values)
    scale = max(type_.scale for type_ in types)
    whole = min(max(type_.whole for type_ in types), MAX_DIGITS - scale)
    columns = [type_of(each) for each in portables if not is_literal(each)] or types
    integer = scale == 0 and all(t.whole <= _INT64_DIGITS or t.integer for t in types)
    common = Exact(whole, scale, integer and all(isinstance(t, Exact) and t.integer for t in columns))
    return [_rescale(portable, value, common) for portable, value in zip(portables, values, strict=True)]


def _rescale(portable: Expr, value: Expr, target: Exact) -> Expr:
    source = type_of(portable)
    alike = isinstance(source, Exact) and (source.scale, source.integer) == (target.scale, target.integer)
    return value if alike and not is_literal(portable) else convert_number(portable, value, target)


def check_finite(value: Expr) -> Expr:
    message = string(f"{ERROR_PREFIX}a floating-point result is too large")
    return bind("x", value, fill("CASE WHEN isinf(x) THEN error($message) ELSE x END", message=message))


def _add(node: Expr, parts: dict[str, Any]) -> Expr:
    result = type_of(node)
    if not isinstance(result, Exact):
        return check_finite(infix(type(node), parts["this"], parts["expression"]))
    left, right = (_rescale(node.args[side], parts[side], result) for side in ("this", "expression"))
    return infix(type(node), left, right)


def _multiply(node: Expr, parts: dict[str, Any]) -> Expr:
    result = type_of(node)
    if not isinstance(result, Exact):
        return check_finite(infix(exp.Mul, parts["this"], parts["expression"]))
    sides = []
    for side in ("this", "expression"):
        own = _exact(node.args[side])
        # The product of two 64-bit decimals stays in 64 bits, so one of them is widened first.
        widen = side == "this" and result.precision > _INT64_DIGITS and not result.integer
        target = Exact(MAX_DIGITS - own.scale if widen else own.whole, own.scale, result.integer)
        sides.append(convert_number(node.args[side], parts[side], target))
    return infix(exp.Mul, *sides)


def _exact(portable: Expr) -> Exact:
    type_ = type_of(portable)
    assert isinstance(type_, Exact)
    return type_


def _power_of_ten(exponent: int, integer: str) -> Expr:
    return cast(string("1" + "0" * exponent), integer)


def _unscale(portable: Expr, value: Expr, integer: str) -> Expr:
    """A decimal's digits as an integer."""
    own = _exact(portable)
    if own.scale == 0:
        return cast(value, integer)
    digits = own.precision + own.scale + 1
    if digits > MAX_DIGITS:
        return cast(fill("replace(CAST($value AS VARCHAR), '.', '')", value=value), integer)
    if digits > _INT64_DIGITS:
        value = cast_to(value, Exact(MAX_DIGITS - own.scale, own.scale))
    return cast(infix(exp.Mul, value, constant(Decimal(10**own.scale), Exact(own.scale + 1))), integer)


def _apply_scale(digits: Expr, type_: Exact) -> Expr:
    """The decimal that has these digits."""
    unit = constant(Decimal(1).scaleb(-type_.scale), Exact(0, type_.scale))
    width = _INT64_DIGITS if type_.precision <= _INT64_DIGITS else MAX_DIGITS
    return infix(exp.Mul, cast_to(digits, Exact(width)), unit)


def _divide(node: Expr, parts: dict[str, Any]) -> Expr:
    """Truncates to 11 places in integers, then rounds to 10. DuckDB's own `/` gives a double."""
    result = type_of(node)
    if not isinstance(result, Exact):
        return check_finite(fill("$a / $b", a=parts["expressions"][0], b=parts["expressions"][1]))
    dividend, divisor = map(_exact, node.expressions)
    if reciprocal := _exact_reciprocal(node.expressions[1], dividend):
        factor = Exact(1, -int(reciprocal.as_tuple().exponent))
        width = _INT64_DIGITS if dividend.precision + factor.precision <= _INT64_DIGITS else MAX_DIGITS
        widened = cast_to(parts["expressions"][0], Exact(width - dividend.scale, dividend.scale))
        return cast_to(infix(exp.Mul, widened, constant(reciprocal, factor)), result)
    shift = _QUOTIENT_PLACES + 1 + divisor.scale - dividend.scale
    digits = dividend.precision + max(shift, 0)
    integer = "BIGINT" if max(digits, divisor.precision) <= _INT64_DIGITS else "HUGEINT"
    a, b = (_unscale(*each, integer) for each in zip(node.expressions, parts["expressions"], strict=True))
    if shift < 0:
        quotient = fill("$a // $unit // $b", a=a, b=b, unit=_power_of_ten(-shift, integer))
    elif digits > MAX_DIGITS and divisor.precision < MAX_DIGITS - 1:
        quotient = _long_division(a, b, shift, MAX_DIGITS - divisor.precision)
    else:
        half = shift // 2
        scaled = "$a * $unit" if shift < MAX_DIGITS else "$a * $high * $low"
        units = {"high": half, "low": shift - half} if shift >= MAX_DIGITS else {"unit": shift}
        quotient = fill(f"{scaled} // $b", a=a, b=b, **{k: _power_of_ten(e, integer) for k, e in units.items()})
    truncated = _apply_scale(quotient, Exact(result.whole, _QUOTIENT_PLACES + 1))
    return cast_to(function("round", truncated, number(_QUOTIENT_PLACES)), result)


def _exact_reciprocal(divisor: Expr, dividend: Exact) -> Decimal | None:
    """1 / a whole constant, if the product with it needs no rounding. That is far faster than dividing."""
    value = constant_of(divisor) if is_literal(divisor) else None
    if value is None or value <= 1 or value != int(value):
        return None
    for places in range(1, _QUOTIENT_PLACES - dividend.scale + 1):
        if 10**places % int(value) == 0 and dividend.precision + places < MAX_DIGITS:
            return Decimal(f"{10**places // int(value)}e-{places}")
    return None


def _long_division(a: Expr, b: Expr, shift: int, step: int) -> Expr:
    """a × 10^shift // b, `step` digits at a time, so that nothing but the quotient itself can overflow."""
    dividend, divisor = fill("list_extract(x, 1)"), fill("list_extract(x, 2)")
    quotient, rest = fill("$a // $b", a=dividend, b=divisor), infix(exp.Mod, dividend, divisor)
    for done in range(0, shift, step):
        unit = _power_of_ten(min(step, shift - done), "HUGEINT")
        quotient = fill("$q * $unit + $rest * $unit // $b", q=quotient, unit=unit, rest=rest, b=divisor)
        rest = fill("$rest * $unit % $b", rest=rest, unit=unit, b=divisor)
    return bind("x", exp.Array(expressions=[a, b]), quotient)


def _root_of_quotient(node: Expr, parts: dict[str, Any]) -> Expr:
    """The whole root of 4·10²⁰·a / b is twice the answer's digits, cut. A double comes within one Newton step of it."""
    dividend, divisor = map(_exact, node.expressions)
    a, b = (_unscale(*each, "HUGEINT") for each in zip(node.expressions, parts["expressions"], strict=True))
    shift = 2 * _QUOTIENT_PLACES - dividend.scale
    square = _long_division(fill("4 * w[1]"), fill("w[2]"), shift, MAX_DIGITS - divisor.precision)
    near = bind("z", fill("CAST(sqrt(CAST(y AS DOUBLE)) AS HUGEINT) + 1"), fill("(z + y // z) // 2"))
    exactly = bind("y", square, bind("x", near, fill("(x - CAST(x * x > y AS BIGINT) + 1) // 2")))
    # The root in doubles is off by under 1e-15 of itself, which decides its rounding unless it is that near a half.
    rough = fill(f"sqrt(CAST(w[1] AS DOUBLE) / CAST(w[2] AS DOUBLE) * 1e{shift})")
    either = "CASE WHEN abs($v - floor($v) - 0.5) > $v * 1e-15 THEN CAST(round($v) AS HUGEINT) ELSE $exactly END"
    digits = bind("w", exp.Array(expressions=[a, b]), fill(either, v=rough, exactly=exactly))
    return cast_to(_apply_scale(digits, _exact(node)), type_of(node))


def _digits(node: Expr, parts: dict[str, Any]) -> Expr:
    skipped, count = (_power_of_ten(int(constant_of(each)), "HUGEINT") for each in node.expressions[1:])
    digits = _unscale(node.expressions[0], parts["expressions"][0], "HUGEINT")
    return cast_to(fill("$digits // $skipped % $count", digits=digits, skipped=skipped, count=count), type_of(node))


def _remainder(node: Expr, parts: dict[str, Any]) -> Expr:
    a, b = align_scales(node.expressions, parts["expressions"])
    result = type_of(node)
    if isinstance(result, Exact) and not result.integer:
        # With unequal widths DuckDB may fall back to doubles.
        widest = Exact(max(_exact(each).whole for each in node.expressions), result.scale)
        a, b = cast_to(a, widest), cast_to(b, widest)
    return cast_to(infix(exp.Mod, a, b), result)


# A double is rounded as its shortest text. Each range of magnitudes has the decimal places that hold that text.
_PLACES_BELOW = {"1": 37, "1e16": 21, "1e37": 0}


def _round(name: str) -> Translation:
    def of_double(value: Expr, places: int) -> Expr:
        rounded = "CAST(CAST({}(CAST(CAST($a AS VARCHAR) AS DECIMAL(38, {})), $places) AS VARCHAR) AS DOUBLE)"
        ranges = {limit: rounded.format(name, scale) for limit, scale in _PLACES_BELOW.items()}
        if places >= _PLACES_BELOW["1"]:
            ranges = {"1e-20": f"{name}($a, $places)"}
        branches = " ".join(f"WHEN abs($a) < {limit} THEN {result}" for limit, result in ranges.items())
        return fill(f"CASE {branches} ELSE $a END", a=value, places=number(max(places, -MAX_DIGITS)))

    def translation(node: Expr, parts: dict[str, Any]) -> Expr:
        source, value = node.expressions[0], parts["expressions"][0]
        places = int(constant_of(node.expressions[1]))
        own = type_of(source)
        if not isinstance(own, Exact):
            return evaluate_once(source, value, lambda a: of_double(a, places))
        if own.integer:
            value = cast_to(value, Exact(own.whole + 1))
        return cast_to(function(name, value, number(max(places, -MAX_DIGITS - 1))), type_of(node))

    return translation


# A quotient of logarithms can miss a whole number. The base is itself rounded, so each power of it may be a little off.
_LOGARITHM = """CASE WHEN abs(pow(x[1], round(y)) / x[2] - 1) <= abs(round(y)) * 2.3e-16
    THEN round(y) + 0 ELSE y END"""


def _logarithm(node: Expr, parts: dict[str, Any]) -> Expr:
    both = exp.Array(expressions=parts["expressions"])
    return bind("x", both, bind("y", fill("ln(x[2]) / ln(x[1])"), fill(_LOGARITHM)))


def _whole(name: str) -> Translation:
    def translation(node: Expr, parts: dict[str, Any]) -> Expr:
        return cast_to(function(name, *parts["expressions"]), type_of(node))

    return translation


def _sum(node: Expr, parts: dict[str, Any]) -> Expr:
    return cast_to(function("sum", parts["this"]), type_of(node))


def _significant_ratio(node: Expr, parts: dict[str, Any]) -> Expr:
    """a / b for whole numbers 0 < a ≤ b, to 16 significant digits, halves to even."""
    result = _exact(node)
    a, b = (cast(each, "HUGEINT") for each in parts["expressions"])
    powers = exp.Array(expressions=[_power_of_ten(exponent, "HUGEINT") for exponent in range(result.scale + 1)])
    gap = fill("length(CAST($b AS VARCHAR)) - length(CAST($a AS VARCHAR))", a=a, b=b)
    places = fill(
        "16 + $gap - CAST($a * list_extract($powers, $gap + 1) >= $b AS BIGINT)", a=a, b=b, gap=gap, powers=powers
    )
    rounded = fill("y // $b + CAST(2 * (y % $b) + y // $b % 2 > $b AS BIGINT)", b=b)
    shifted = bind("y", fill("$a * list_extract($powers, x + 1)", a=a, powers=powers), rounded)
    digits = fill("$q * list_extract($powers, $scale - x + 1)", q=shifted, powers=powers, scale=number(result.scale))
    return _apply_scale(bind("x", places, digits), result)


def _from_text(text: Expr, type_: ValueType) -> Expr:
    """DuckDB's cast fails where the digits before an exponent do not fit by themselves, so the point is moved first."""
    digits = fill("regexp_replace(x, '[eE].*|[-+.]', '', 'g')")
    whole = "length(regexp_extract(x, '^[+-]?([0-9]*)', 1))"
    point = fill(f"{whole} + CAST(regexp_extract(x, '[eE](.*)', 1) AS BIGINT)")
    plain = """regexp_extract(x, '^-?') || CASE
        WHEN z <= 0 THEN '0.' || repeat('0', -z) || y
        ELSE rpad(y, CAST(z AS INTEGER), '0') || '.' || substring(y, z + 1) END"""
    moved = bind("y", digits, bind("z", point, fill(plain)))
    without_exponent = fill("CASE WHEN regexp_matches(x, '[eE]') THEN $moved ELSE x END", moved=moved)
    return cast_to(bind("x", text, without_exponent), type_)


def _draw(node: Expr, parts: dict[str, Any]) -> Expr:
    position, seed = parts["expressions"]
    return fill("(hash(xor(hash($n), hash($seed))) >> 11) / 9007199254740992", n=position, seed=seed)


NUMBERS: Translations = {
    exp.Add: _add,
    exp.Sub: _add,
    exp.Mul: _multiply,
    exp.Neg: lambda node, parts: exp.Neg(
        this=operand(convert_number(node.this, parts["this"], type_of(node)), exp.Neg)
    ),
    exp.Sum: _sum,
    Op.ROUNDING_ERROR: _rounding_error,
    Op.CHECKED_DOUBLE: lambda node, parts: parts["expressions"][1],
    Op.DIVIDE: _divide,
    Op.REMAINDER: _remainder,
    Op.ROOT_OF_QUOTIENT: _root_of_quotient,
    Op.DIGITS: _digits,
    Op.ROUND: _round("round"),
    Op.TRUNCATE: _round("trunc"),
    **{name: _whole(name) for name in (Op.SIGN, Op.FLOOR, Op.CEIL, Op.TRUNC)},
    Op.LOG: _logarithm,
    # Adding 0 makes −0 into 0.
    Op.ATAN2: template("atan2($a + 0, $b + 0)"),
    Op.SEEDED_RANDOM: _draw,
    Op.SIGNIFICANT_RATIO: _significant_ratio,
    Op.IS_NUMERIC_TEXT: template(f"regexp_full_match($a, '{_NUMERIC_TEXT}')"),
    Op.WHOLE_DIGITS: repeating_template(f"length(regexp_extract($a, '^[+-]?0*([0-9]*)', 1)) + {_SHIFT}"),
    Op.SCALE_DIGITS: repeating_template(rf"length(rtrim(regexp_extract($a, '\.([0-9]*)', 1), '0')) - {_SHIFT}"),
    Op.PRODUCT_TEXT: template(
        """concat(CAST(replace($a, '.', '') AS HUGEINT) * CAST(replace($b, '.', '') AS HUGEINT)) || 'e-'
        || (length(split_part($a, '.', 2)) + length(split_part($b, '.', 2)))"""
    ),
    Op.PARSE_NUMBER: lambda node, parts: _from_text(parts["expressions"][0], type_of(node)),
}
