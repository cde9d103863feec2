"""Casts: those that are written, and those that SQL makes by itself to bring values to one type."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, time
from decimal import Decimal

from sqlglot import exp

from relix.algebra.desugar import forms
from relix.algebra.intervals import read_interval
from relix.algebra.node import Node, transform
from relix.algebra.scalars import (
    And,
    Arithmetic,
    ArrayValue,
    Call,
    Compare,
    Literal,
    Negate,
    Scalar,
    constant,
    number_of,
)
from relix.algebra.types import (
    ANY,
    BINARY,
    BOOLEAN,
    DATE,
    DURATION,
    NUMBER,
    STRING,
    TIME,
    TIMESTAMP,
    TIMESTAMPTZ,
    ArrayType,
    ScalarType,
    Type,
)
from relix.algebra.values import parse_value
from relix.errors import AnalysisError, a_or_an
from relix.sql.parsing import Syntax, allow_only, unsupported
from relix.sql.scalars.typed import (
    PLAIN_NUMBER,
    as_number,
    bind_calls,
    call,
    is_double,
    is_null,
    null_of,
    repeatable,
    switch,
    text_of,
    type_of,
    value_of,
)
from relix_dialects.types import MAX_DIGITS

_T = exp.DType
# The least and the greatest value of each integer type that 64 bits hold.
_INTEGERS = {
    **{name: (-(2**bits), 2**bits - 1) for name, bits in ((_T.TINYINT, 7), (_T.SMALLINT, 15), (_T.INT, 31))},
    **{name: (0, 2**bits - 1) for name, bits in ((_T.UTINYINT, 8), (_T.USMALLINT, 16), (_T.UINT, 32))},
    _T.BIGINT: None,
}
_PLAIN = {
    **dict.fromkeys((_T.TEXT, _T.VARCHAR, _T.CHAR), STRING),
    **dict.fromkeys((_T.TIMESTAMP, _T.TIMESTAMPNTZ, _T.DATETIME), TIMESTAMP),
    _T.BOOLEAN: BOOLEAN,
    _T.DATE: DATE,
    _T.TIME: TIME,
}
_SIZES = {_T.DOUBLE: "DOUBLE", _T.FLOAT: "REAL", _T.INT128: "DECIMAL(38, 0)"}
_PLAIN_MOMENT = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}([ T][0-9]{2}:[0-9]{2}(:[0-9]{2}(\.[0-9]{1,6})?)?)?")
_PADDED_NUMBER = re.compile(r"([0-9]*)\.([0-9]*0)")
_OFFSET = re.compile(r"(.*:[0-9.]+) ?(Z|UTC|[+-][0-9]{2}(?::[0-9]{2})?)")


def cast(value: Scalar, target: Syntax, strict: bool) -> Scalar:
    """CAST, or TRY_CAST if it is not `strict`."""
    allow_only(target, "this", "expressions", "nested", "nullable", "kind")
    kind = target.this
    if kind in _PLAIN and (not target.expressions or _PLAIN[kind] is STRING):
        return cast_to(value, _PLAIN[kind], strict)
    if kind in _INTEGERS:
        whole, bounds = _cast_to_size(value, "INTEGER", strict), _INTEGERS[kind]
        if strict or not bounds:
            return whole
        fits = And((Compare(repeatable(whole), "≥", constant(bounds[0])), Compare(whole, "≤", constant(bounds[1]))))
        return switch(fits, whole)
    if kind is _T.DECIMAL:
        precision, scale = [*(each.name for each in target.expressions), "0"][:2]
        return _cast_to_size(value, f"DECIMAL({precision}, {scale})", strict)
    if kind in _SIZES and not target.expressions:
        return _cast_to_size(value, _SIZES[kind], strict)
    if kind is _T.TIMESTAMPTZ and not target.expressions and strict:
        return _instant(value)
    if kind is _T.INTERVAL and strict:
        return coerce(value, DURATION) if text_of(value) is not None else call("to_duration", value)
    if kind is _T.JSON and strict and type_of(value) in (STRING, ANY):
        return value
    if kind is _T.UUID and re.fullmatch(r"[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}", text_of(value) or ""):
        return Literal(str(text_of(value)).lower())
    if kind is _T.ARRAY and isinstance(value, ArrayValue):
        return ArrayValue(tuple(cast(each, target.expressions[0], strict) for each in value.elements))
    raise unsupported(f"{'a cast' if strict else 'TRY_CAST'} to {target.sql('duckdb')}", target)


def _cast_to_size(value: Scalar, size: str, strict: bool) -> Scalar:
    if is_null(value):
        return null_of(NUMBER)
    if PLAIN_NUMBER.fullmatch(text_of(value) or ""):
        value = as_number(value)
    if size != "REAL" and type_of(value) in (NUMBER, BOOLEAN):
        plain = bind_calls(forms.cast(value, size, strict, None))
        if size not in ("INTEGER", _SIZES[_T.INT128]) or (number_of(value) is not None and not is_double(value)):
            return plain
    return _duckdb_cast(value, NUMBER, strict, size)


def _duckdb_cast(value: Scalar, target: ScalarType, strict: bool, *size: str) -> Scalar:
    value = bind_calls(forms.cast(value, "DOUBLE", True, None)) if is_double(value) else value
    return call("SQL_CAST" if strict else "SQL_TRY_CAST", value, forms.CAST_SAMPLES[target], *size)


def cast_to(value: Scalar, target: ScalarType, strict: bool = True) -> Scalar:
    """A cast to a type that has no size."""
    value = without_offset(value)
    own = type_of(value)
    if own is target:
        return value
    if is_null(value):
        return null_of(target)
    if (known := _cast_constant(value_of(value), target)) is not None:
        return known
    if target is STRING and (own in (DURATION, BINARY) or not isinstance(own, ScalarType)):
        raise unsupported(f"the text of {a_or_an(own)}")
    if own is NUMBER and target is STRING:
        value = with_written_places(value)
    if own in (STRING, ANY) or (target is STRING and own not in (BOOLEAN, DATE)):
        return _duckdb_cast(value, target, strict)
    return bind_calls(forms.cast(value, target.name, strict, None))


def with_written_places(value: Scalar) -> Scalar:
    """A number with the trailing zeros of its literals. To Relix `1.0` is the integer 1, and to SQL a DECIMAL(2, 1)."""

    def operands(part: Scalar) -> Sequence[Node]:
        computes = isinstance(part, Arithmetic | Negate | Call) and type_of(part) is NUMBER
        return part.children if computes else ()

    def keep_places(part: Node) -> Node:
        if not isinstance(part, Literal) or not (found := _PADDED_NUMBER.fullmatch(part.text or "")):
            return part
        if (digits := len(found[1] + found[2])) > MAX_DIGITS:
            return part
        return bind_calls(forms.cast(part, f"DECIMAL({digits}, {len(found[2])})", True, None))

    return value if is_double(value) else transform(value, keep_places, operands)


def _cast_constant(value: Scalar, target: ScalarType) -> Scalar | None:
    """The usual spellings become literals, which a source can use. DuckDB reads the others when the query runs."""
    if not isinstance(value, Literal):
        return None
    known = value.value
    if isinstance(known, Decimal) and target is STRING and not is_double(value):
        return Literal(format(known, "f"))
    if isinstance(known, str) and target in (DATE, TIMESTAMP) and _PLAIN_MOMENT.fullmatch(known):
        try:
            known = datetime.fromisoformat(known).replace(tzinfo=UTC)
        except ValueError:
            return None
    if isinstance(known, date) and target in (DATE, TIMESTAMP):
        moment = known if isinstance(known, datetime) else datetime.combine(known, time(), UTC)
        return Literal(moment.date() if target is DATE else moment)
    if isinstance(known, str) and target is TIME and re.fullmatch(r"[0-9:]{5,8}", known):
        with suppress(ValueError):
            return Literal(parse_value(TIME, known))
    return Literal(known == "true") if target is BOOLEAN and known in ("true", "false") else None


def _instant(value: Scalar) -> Scalar:
    """A TIMESTAMPTZ. The session's zone is UTC, so it is the TIMESTAMP of the same instant."""
    if found := _OFFSET.fullmatch(text_of(value) or ""):
        with suppress(ValueError):
            return constant(datetime.fromisoformat(found[1] + found[2].replace("UTC", "Z")))
    if type_of(value) in (STRING, ANY) and not _PLAIN_MOMENT.fullmatch(text_of(value) or ""):
        return call("to_timestamp", value)
    return cast_to(value, TIMESTAMP)


def without_offset(value: Scalar) -> Scalar:
    """A value that keeps its own offset is read in UTC, as SQL reads any instant in the session's zone."""
    return call("to_timestamp", value) if type_of(value) is TIMESTAMPTZ else value


def coerce(value: Scalar, target: Type) -> Scalar:
    """Makes the cast to `target` that SQL would make unasked, if there is one. A constant text has no type yet."""
    own, text = type_of(value), text_of(value)
    if own == target or target is ANY:
        return value
    if isinstance(target, ArrayType) and isinstance(value, ArrayValue):
        return ArrayValue(tuple(each if is_null(each) else coerce(each, target.element) for each in value.elements))
    if text is not None and target is NUMBER:
        return as_number(value)
    if text is not None and target is DURATION:
        return interval_of(text)
    if text is not None and target in (TIMESTAMP, TIMESTAMPTZ):
        if (found := _OFFSET.fullmatch(text)) and re.search("[1-9]", found[2]):
            # SQL drops it beside a TIMESTAMP and applies it beside a TIMESTAMPTZ, and those read alike here.
            raise unsupported("an offset in a text that has no type", hint=f"write TIMESTAMPTZ '{text}'")
        return _instant(value)
    widens = (own, target) in ((DATE, TIMESTAMP), (TIMESTAMPTZ, TIMESTAMP), (BOOLEAN, NUMBER))
    if isinstance(target, ScalarType) and (widens or (text is not None and target in (DATE, TIME, BOOLEAN))):
        return cast_to(value, target)
    return value


def interval_of(text: str) -> Scalar:
    try:
        return bind_calls(forms.duration(read_interval(text)))
    except ValueError as reason:
        raise AnalysisError(f"'{text}' is not a valid INTERVAL: {reason}") from None


def common_type(values: Sequence[Scalar]) -> Type:
    """The type that SQL brings these to. It is ANY if the values decide, or if there is none."""
    known = [each for each in values if not is_null(each)]
    types = {type_of(each) for each in known if text_of(each) is None} or set(map(type_of, known))
    if len(types) == 1:
        return types.pop()
    if types and types <= {DATE, TIMESTAMP, TIMESTAMPTZ}:
        return TIMESTAMP
    return NUMBER if types == {BOOLEAN, NUMBER} else ANY


def unify(values: Sequence[Scalar], what: str) -> list[Scalar]:
    """Values that share a column, such as the branches of a CASE, in one type."""
    target = common_type(values)
    result = [each if is_null(each) else coerce(each, target) for each in values]
    types = dict.fromkeys(own for own in map(type_of, result) if isinstance(own, ScalarType) and own is not ANY)
    if len(types) > 1:
        raise AnalysisError(f"{what} mixes {' and '.join(map(a_or_an, types))}", hint="cast them to one type")
    return result


def as_text(value: Scalar) -> Scalar:
    return cast_to(value, STRING)
