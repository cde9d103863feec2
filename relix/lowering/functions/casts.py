"""CAST, TRY_CAST and CBool. A cast's second argument only brings its type, and a third is a format for dates."""

from __future__ import annotations

from collections.abc import Sequence

from sqlglot import exp

from relix.algebra.desugar.forms import CAST_SAMPLES, check_format
from relix.algebra.types import (
    ANY,
    BINARY,
    BOOLEAN,
    DATE,
    INSTANTS,
    NUMBER,
    STRING,
    TIME,
    TIMESTAMP,
    TIMESTAMPTZ,
    ScalarType,
    SizedNumber,
    Type,
    read_sized_number,
)
from relix.errors import AnalysisError, a_or_an
from relix.lowering.functions.conversions import boolean_as_number, read_number, require_not_null
from relix.lowering.functions.family import Family
from relix.lowering.functions.sized_numbers import cast_to_size
from relix.lowering.functions.temporal.dates import convert_temporal, parse_either
from relix.lowering.functions.temporal.offsets import try_timestamptz
from relix.lowering.representation import empty_type, language_type
from relix.lowering.scalar_context import ScalarContext
from relix.lowering.scalars.comparison import compare
from relix.lowering.scalars.display import display, quote_value
from relix.lowering.scalars.guards import describe_value, fail_if
from relix.lowering.scalars.mixed import dispatch
from relix.lowering.scalars.times import temporal
from relix_dialects import portable as sql
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, constant_of, is_literal, type_of
from relix_dialects.types import MAX_DIGITS, Plain
from relix_federation.files.csv.options import strptime_format

FAMILY = Family("conversion")

_BOOLEAN_WORDS = {
    **dict.fromkeys(("t", "true", "y", "yes", "on", "1"), True),
    **dict.fromkeys(("f", "false", "n", "no", "off", "0"), False),
}
# Every type converts to itself and to STRING. These are the others that convert to each type.
_SOURCES: dict[Type, tuple[Type, ...]] = {
    NUMBER: (STRING, BOOLEAN),
    BOOLEAN: (STRING, NUMBER),
    BINARY: (STRING,),
    DATE: (STRING, *INSTANTS),
    TIME: (STRING, *INSTANTS),
    TIMESTAMP: (STRING, DATE, TIMESTAMPTZ),
    TIMESTAMPTZ: (STRING, DATE, TIMESTAMP),
}


def _converts(own: Type, target: Type) -> bool:
    return target in (own, STRING) or own in _SOURCES[target]


def result_type(types: Sequence[Type | None]) -> Type:
    own, target = types[0] or ANY, types[1]
    if target is None or target not in CAST_SAMPLES:
        raise AnalysisError("write a cast as CAST(value AS TYPE)")
    if own is not ANY and not _converts(own, target):
        raise AnalysisError(f"cannot cast {a_or_an(own)} to a {target}")
    return target


def _try_cast(context: ScalarContext, value: Expr, target: ScalarType, format: str | None) -> Expr:
    """The value as `target`, or NULL where it does not convert."""
    own = language_type(type_of(value))
    if not _converts(own, target):
        return sql.null(empty_type(target))
    if target is STRING:
        return display(value)
    if target is NUMBER:
        return boolean_as_number(value) if own is BOOLEAN else _parse_number(context, value)
    if target is TIMESTAMPTZ:
        return try_timestamptz(context, value)
    if target is BINARY:
        return temporal.try_parse(value, target)
    if target is BOOLEAN and own is NUMBER:
        return compare(context, value, "≠", sql.literal(0))
    if target is BOOLEAN:
        word = sql.call(Op.LOWER, Plain.STRING, sql.call(Op.TRIM, Plain.STRING, value))
        return sql.case(
            Plain.BOOLEAN, [(sql.literal(k), sql.literal(v)) for k, v in _BOOLEAN_WORDS.items()], None, word
        )
    return _parse_temporal(context, value, target, format) if own is STRING else convert_temporal(value, target)


def _parse_number(context: ScalarContext, text: Expr) -> Expr:
    whole, scale = (sql.call(digits, Plain.FLOAT, text) for digits in (Op.WHOLE_DIGITS, Op.SCALE_DIGITS))
    most = sql.call(Op.CONVERT, Plain.FLOAT, sql.literal(MAX_DIGITS))
    # An exponent can make either count negative.
    counts = (whole, scale, sql.binary(exp.Add, Plain.FLOAT, whole, scale))
    fits = sql.all_of([sql.binary_predicate(exp.LTE, each, most) for each in counts])
    is_number = sql.case(Plain.BOOLEAN, [(sql.call(Op.IS_NUMERIC_TEXT, Plain.BOOLEAN, text), fits)])
    return read_number(context, "CAST", sql.case(Plain.STRING, [(is_number, text)]))


def _parse_temporal(context: ScalarContext, text: Expr, target: ScalarType, format: str | None) -> Expr:
    if format is not None:
        codes = format if "%" in format else strptime_format(format)
        # With %Y, `1/2/23` is a mistake and not the year 23.
        earliest = sql.literal(1000 if "%Y" in codes else 1)
        moment = sql.call(Op.PARSE_TIMESTAMP, Plain.TIMESTAMP, text, sql.literal(codes), earliest)
        return moment if target is TIMESTAMP else convert_temporal(moment, target)
    if target is TIME:
        return temporal.try_parse(text, target, context)
    return parse_either(context, text, target, DATE if target is TIMESTAMP else TIMESTAMP)


def cast_value(
    context: ScalarContext, name: str, value: Expr, target: ScalarType, codes: str | None, strict: bool
) -> Expr:
    own = language_type(type_of(value))
    if own is target:
        return value
    can_miss = own is STRING or not _converts(own, target)

    def convert_bound(bound: Expr) -> Expr:
        result = _try_cast(context, bound, target, codes)
        if not (strict and can_miss) or (is_literal(result) and constant_of(result) is not None):
            return result
        what = [quote_value(bound)] if own is STRING else describe_value(bound)
        wanted = f" to a {target}" + (f" with the format '{codes}'" if codes else "")
        if (own, target) == (STRING, BINARY):
            wanted += ", as it is not hexadecimal; TO_UTF8 gives the bytes of a text"
        failure = fail_if(sql.null(type_of(result)), [bound], True, f"{name} cannot convert ", *what, wanted)
        return sql.coalesce(type_of(result), result, failure)

    return sql.let(value, convert_bound)


@FAMILY.define("CBool", [ANY], returns=BOOLEAN, takes_null=True, can_fail=True)
def _to_boolean(context: ScalarContext, value: Expr) -> Expr:
    truth = dispatch(context, [value], lambda one: cast_value(context, "CBool", one, BOOLEAN, None, strict=True))
    return require_not_null("CBool", truth)


def _size_in(text: Expr) -> SizedNumber | None:
    return read_sized_number(str(constant_of(text))) if is_literal(text) else None


def _define(name: str, strict: bool) -> None:
    @FAMILY.define(name, [ANY, ANY], [ANY, ANY, STRING], returns=result_type, can_fail=True)
    def lower(context: ScalarContext, value: Expr, sample: Expr, format: Expr | None = None) -> Expr:
        target, codes = language_type(type_of(sample)), None
        assert isinstance(target, ScalarType)
        if format is not None and target is NUMBER and (size := _size_in(format)):
            return cast_to_size(context, cast_value(context, name, value, target, None, strict), size, strict)
        if format is not None:
            check_format(codes := constant_of(format) if is_literal(format) else None, target)
        return cast_value(context, name, value, target, codes, strict)


_define("CAST", strict=True)
_define("TRY_CAST", strict=False)
