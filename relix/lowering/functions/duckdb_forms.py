"""Functions with DuckDB's meaning, where Relix's own of that kind mean something else. SQL is translated to them."""

from __future__ import annotations

from collections.abc import Sequence
from decimal import Decimal

from sqlglot import exp

from relix.algebra.types import (
    ANY,
    DURATION,
    NUMBER,
    STRING,
    TIMESTAMP,
    ArrayType,
    ScalarType,
    SizedNumber,
    Type,
    read_sized_number,
)
from relix.lowering.functions import casts
from relix.lowering.functions.family import Family, Signature
from relix.lowering.functions.sized_numbers import cast_to_size, physical_type_of
from relix.lowering.representation import default_physical_type, language_type
from relix.lowering.scalar_context import ScalarContext
from relix.lowering.scalars import nanoseconds, nested, numbers
from relix.lowering.scalars.display import display, json_text, quote_value
from relix.lowering.scalars.guards import describe_value, fail_if, fail_unless_null
from relix.lowering.scalars.mixed import convert
from relix.lowering.scalars.paths import field_named
from relix.lowering.scalars.times import intervals
from relix_dialects import portable as sql
from relix_dialects.dialect import Declined
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, constant_of, is_literal, type_of
from relix_dialects.types import Exact, ListOf, Plain, ValueType, exact, kind_of

FAMILY = Family("sql")
define = FAMILY.define

_TEXTS = ListOf(Plain.STRING)
_DOUBLE = SizedNumber("DOUBLE")


def _define_native(
    name: str, operations: Sequence[Op], *signatures: Signature, gives: ValueType = Plain.STRING, can_fail: bool = False
) -> None:
    """A function that is one operation for each of its signatures."""
    by_arity = dict(zip(map(len, signatures), operations, strict=True))

    @define(
        name,
        *signatures,
        counts_from=0,
        returns=ArrayType(STRING) if gives == _TEXTS else language_type(gives),
        can_fail=can_fail,
    )
    def lower(context: ScalarContext, *arguments: Expr) -> Expr:
        given = (
            numbers.whole_argument(name, a) if kind_of(type_of(a)) == "number" else nanoseconds.floor(a)
            for a in arguments
        )
        return sql.call(by_arity[len(arguments)], gives, *given, **({"can_fail": True} if can_fail else {}))


_TEXT, _TWO_TEXTS = [STRING], [STRING, STRING]
_define_native("SQL_UPPER", [Op.SIMPLE_UPPER], _TEXT)
_define_native("SQL_LOWER", [Op.SIMPLE_LOWER], _TEXT)
_define_native("SQL_REVERSE", [Op.REVERSE_GRAPHEMES], _TEXT)
_define_native("SQL_TRIM", [Op.TRIM_SPACES, Op.TRIM_CHARACTERS], _TEXT, _TWO_TEXTS)
_define_native("SQL_LTRIM", [Op.LTRIM_SPACES, Op.LTRIM_CHARACTERS], _TEXT, _TWO_TEXTS)
_define_native("SQL_RTRIM", [Op.RTRIM_SPACES, Op.RTRIM_CHARACTERS], _TEXT, _TWO_TEXTS)
_define_native(
    "SQL_SUBSTRING", [Op.SIGNED_REST, Op.SIGNED_SUBSTRING], [STRING, NUMBER], [STRING, NUMBER, NUMBER], can_fail=True
)
_define_native("SQL_REGEXP_EXTRACT", [Op.FIRST_GROUP], [STRING, STRING, NUMBER], can_fail=True)
_define_native("SQL_REGEXP_EXTRACT_ALL", [Op.ALL_GROUPS], [STRING, STRING, NUMBER], gives=_TEXTS, can_fail=True)
_define_native("SQL_JSON", [Op.JSON_EXTRACT], _TWO_TEXTS, can_fail=True)
_define_native("SQL_JSON_TEXT", [Op.JSON_EXTRACT_TEXT], _TWO_TEXTS, can_fail=True)
_define_native("SQL_JSON_LENGTH", [Op.JSON_LENGTH], _TEXT, gives=exact(10), can_fail=True)
_define_native("TRANSLATE", [Op.TRANSLATE], [STRING, STRING, STRING])
_define_native("STRING_SPLIT", [Op.SPLIT_TEXT], _TWO_TEXTS, gives=_TEXTS)
_define_native("STRFTIME", [Op.STRFTIME], [TIMESTAMP, STRING], can_fail=True)
_define_native("STRPTIME", [Op.STRPTIME], _TWO_TEXTS, gives=Plain.TIMESTAMP, can_fail=True)
_define_native("TRY_STRPTIME", [Op.TRY_STRPTIME], _TWO_TEXTS, gives=Plain.TIMESTAMP, can_fail=True)

define("SQL_MONTHS", [DURATION], returns=NUMBER)(
    lambda context, length: nested.unless_null(length, intervals.months_of)
)


@define("SQL_JSON_FIELD", [ANY, STRING], returns=ANY, can_fail=True)
def _json_field(context: ScalarContext, value: Expr, name: Expr) -> Expr:
    if not is_literal(name):
        return fail_unless_null([value], "SQL_JSON_FIELD needs a constant name")
    return field_named(value, constant_of(name), ignore_case=False)


@define("SQL_JSON_SCALAR", [ANY], returns=STRING)
def _json_scalar(context: ScalarContext, value: Expr) -> Expr:
    return json_text(value) if kind_of(type_of(value)) in ("array", "struct") else display(value)


@define("SQL_ARRAY_TO_STRING", [ANY, STRING], returns=STRING, can_fail=True)
def _join_elements(context: ScalarContext, array: Expr, between: Expr) -> Expr:
    if not isinstance(type_of(array), ListOf) or not is_literal(between):
        return fail_unless_null([array], "array_to_string needs a list and a constant separator")

    def join(elements: Expr) -> Expr:
        joined = sql.call(Op.JOIN_TEXTS, Plain.STRING, nested.map_elements(elements, _text), between)
        is_empty = sql.binary_predicate(exp.EQ, sql.call(Op.CARDINALITY, exact(10), elements), sql.literal(0))
        return sql.case(Plain.STRING, [(is_empty, sql.literal(""))], joined)

    return sql.let(array, join)


@define("QUOTIENT", [NUMBER, NUMBER], returns=NUMBER, can_fail=True)
def _quotient(context: ScalarContext, dividend: Expr, divisor: Expr) -> Expr:
    """Of whole numbers, the whole quotient. Of others, SQL's `//` is `/`."""
    types = [type_of(each) for each in (dividend, divisor)]
    if Plain.NUMBER in types:
        raise Declined("// needs to know whether its numbers are whole")
    if not all(isinstance(each, Exact) and not each.scale for each in types):
        return numbers.divide(context, dividend, divisor)

    def of(a: Expr, b: Expr) -> Expr:
        multiple = numbers.arithmetic(context, a, "-", numbers.remainder(context, a, b))
        return numbers.to_whole(Op.TRUNC, numbers.divide(context, multiple, b))

    return sql.let_all([dividend, divisor], of)


def _text(value: Expr) -> Expr:
    own = type_of(value)
    if own is Plain.NUMBER:
        raise Declined("a number's text in SQL depends on its scale")
    if isinstance(own, Exact) and own.scale:
        value = sql.call(Op.PHYSICAL_CAST, Exact(max(own.whole, 1), own.scale), value)
    elif kind_of(own) in ("array", "struct", "duration", "binary", "timestamptz"):
        return convert(fail_unless_null([value], "SQL has no text here for ", *describe_value(value)), Plain.STRING)
    elif own is not Plain.FLOAT and kind_of(own) not in ("time", "timestamp"):
        return display(value)
    return sql.call(Op.NATIVE_TEXT, Plain.STRING, value)


def _parse(text: Expr, type_: ValueType, shown: str, strict: bool) -> Expr:
    def read(bound: Expr) -> Expr:
        found = sql.call(Op.NATIVE_PARSE, type_, bound)
        failure = fail_if(sql.null(type_), [bound], True, "CAST cannot convert ", quote_value(bound), f" to {shown}")
        return sql.coalesce(type_, found, failure) if strict else found

    return sql.let(text, read)


def _to_even(number: Expr) -> Expr:
    """A double to the nearest whole one; from halfway, to the even one."""

    def of(x: Expr) -> Expr:
        half, two = (convert(sql.literal(Decimal(each)), Plain.FLOAT) for each in ("0.5", "2"))
        fraction = numbers.absolute(sql.binary(exp.Sub, Plain.FLOAT, x, numbers.to_whole(Op.TRUNC, x)))
        even = sql.binary(exp.Mul, Plain.FLOAT, numbers.round_number(sql.binary(exp.Mul, Plain.FLOAT, x, half), 0), two)
        return sql.case(Plain.FLOAT, [(sql.binary_predicate(exp.EQ, fraction, half), even)], numbers.round_number(x, 0))

    return sql.let(number, of)


def _to_number(context: ScalarContext, value: Expr, written: str, strict: bool) -> Expr:
    size = read_sized_number(written) or _DOUBLE
    if type_of(value) is Plain.STRING:
        value = _parse(value, physical_type_of(size), written, strict)
    value = casts.cast_value(context, "CAST", value, NUMBER, None, strict)
    if type_of(value) is Plain.FLOAT and size != _DOUBLE and not size.scale:
        value = _to_even(value)
    value = cast_to_size(context, value, size, strict)
    return sql.call(Op.NEAREST_REAL, Plain.FLOAT, value) if written == "REAL" else value


def _define_cast(name: str, strict: bool) -> None:
    @define(name, [ANY, ANY], [ANY, ANY, STRING], returns=casts.result_type, can_fail=True)
    def lower(context: ScalarContext, value: Expr, sample: Expr, size: Expr | None = None) -> Expr:
        target: Type = language_type(type_of(sample))
        assert isinstance(target, ScalarType)
        if target is STRING:
            return _text(value)
        if target is NUMBER:
            return _to_number(context, value, constant_of(size) if size and is_literal(size) else "DOUBLE", strict)
        if type_of(value) is Plain.STRING and target.name in ("DATE", "TIME", "TIMESTAMP", "BOOLEAN"):
            return _parse(value, default_physical_type(target), target.name, strict)
        return casts.cast_value(context, "CAST", value, target, None, strict)


_define_cast("SQL_CAST", strict=True)
_define_cast("SQL_TRY_CAST", strict=False)
