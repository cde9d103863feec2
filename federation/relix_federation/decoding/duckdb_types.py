"""Decoders for DuckDB's types, as read from a Parquet file or a DuckDB file."""

from __future__ import annotations

from functools import partial

import pyarrow as pa
from duckdb.sqltypes import DuckDBPyType

from relix_dialects.duckdb.templates import cast_to, fail, field_at
from relix_dialects.duckdb.text import display_text
from relix_dialects.portable import Expr
from relix_dialects.templates import fill
from relix_dialects.temporal_text import HAS_MONTHS
from relix_dialects.type_records import BY_CLASS, RECORDS
from relix_dialects.types import (
    IN_MICROSECONDS,
    MAX_DIGITS,
    Exact,
    ListOf,
    MapOf,
    Plain,
    StructOf,
    ValueType,
    exact,
    is_number,
    kind_of,
)
from relix_federation.decoding.decoders import Decoder, failing_decoder, list_decoder, map_decoder, struct_decoder
from relix_federation.decoding.json_values import MAX_DEPTH

_INTEGERS = {
    **dict.fromkeys(("tinyint", "utinyint"), exact(3)),
    **dict.fromkeys(("smallint", "usmallint"), exact(5)),
    **dict.fromkeys(("integer", "uinteger"), exact(10)),
    "bigint": Exact(19, integer=True),
    "ubigint": Exact(20),
}
# For about one 32-bit float in a hundred, DuckDB's text is the exact value and not the shortest that reads back.
_ROUNDED = [f"printf('%.{places}e', CAST($v AS DOUBLE))" for places in (5, 6, 7, 8)]
_BY_SHORTEST_TEXT = (
    "CAST(CASE WHEN CAST(CAST($v AS VARCHAR) AS DOUBLE) <> CAST($v AS DOUBLE) THEN CAST($v AS VARCHAR) "
    + "".join(f"WHEN TRY_CAST({text} AS FLOAT) = $v THEN {text} " for text in _ROUNDED)
    + "END AS DOUBLE)"
)
_SCALARS = {
    **{RECORDS[type_].duckdb.lower(): (type_, "$v") for type_ in BY_CLASS.values() if type_ is not Plain.DURATION},
    "null": (Plain.NULL, "CAST($v AS BOOLEAN)"),
    "float": (Plain.FLOAT, _BY_SHORTEST_TEXT),
    "enum": (Plain.STRING, "CAST($v AS VARCHAR)"),
    "geometry": (Plain.BINARY, "st_aswkb($v)"),
    "bit": (Plain.STRING, "CAST($v AS VARCHAR)"),
    "variant": (Plain.ANY, "CAST(CAST($v AS JSON) AS VARCHAR)"),
    "uuid": (Plain.STRING, "CAST($v AS VARCHAR)"),
    "time_ns": (Plain.TIME_NS, "$v"),
    "time with time zone": (Plain.TIME, "CAST($v AS TIME)"),
    "timestamp_s": (Plain.TIMESTAMP, "CAST($v AS TIMESTAMP)"),
    "timestamp_ms": (Plain.TIMESTAMP, "CAST($v AS TIMESTAMP)"),
    "timestamp_ns": (Plain.TIMESTAMP_NS, "$v"),
    "timestamptz_ns": (Plain.TIMESTAMP_NS, "COALESCE(make_timestamp_ns(epoch_ns($v)), CAST($v AS TIMESTAMP_NS))"),
    "timestamp with time zone": (Plain.TIMESTAMP, "COALESCE(make_timestamp(epoch_us($v)), CAST($v AS TIMESTAMP))"),
}
_DURATIONS = {"s": "$v * 1000000", "ms": "$v * 1000", "us": "$v", "ns": "$v // 1000"}
_LONG_INTEGERS = ("hugeint", "uhugeint", "bignum")
_HAVE_CHILDREN = ("list", "array", "map", "struct")
_DATED = (Plain.DATE, Plain.TIMESTAMP)


class UnsupportedType(Exception):
    """A type that Relix has no values for."""


def column_decoder(
    native: DuckDBPyType, arrow: pa.DataType, label: str, *, in_range: bool, collated: bool = False, depth: int = 0
) -> Decoder:
    """The decoder for a column of the DuckDB type `native`. DuckDB takes durations for integers and wide decimals for
    doubles, which `arrow` distinguishes. Finite dates are checked to be in range, unless known to be `in_range`. Text
    that may be `collated` is made to compare by code point.
    """
    if depth > MAX_DEPTH:
        raise UnsupportedType(f"values nested more than {MAX_DEPTH} levels deep")
    inner = partial(_child_decoder, label=label, collated=collated, depth=depth + 1)
    arrow = getattr(arrow, "storage_type", arrow)
    children = [child for _, child in native.children] if native.id in _HAVE_CHILDREN else []
    if native.id in _LONG_INTEGERS:
        return Decoder(Exact(MAX_DIGITS), partial(_check_digits, label=label))
    if native.id == "varchar" and collated and str(native) != "JSON":
        # An element of a list keeps its collation in spite of COLLATE.
        return Decoder(Plain.STRING, lambda value: fill("decode(encode($v))" if depth else "$v COLLATE C", v=value))
    if pa.types.is_duration(arrow):
        template = f"to_microseconds({_DURATIONS[arrow.unit]})"
        return Decoder(Plain.DURATION, lambda value: fill(template, v=value))
    if pa.types.is_decimal(arrow):
        if arrow.precision > MAX_DIGITS:
            raise UnsupportedType(f"decimals of {arrow.precision} digits, and the most is {MAX_DIGITS}")
        return number_cast(exact(arrow.precision - arrow.scale, arrow.scale))
    if native.id in _INTEGERS:
        return number_cast(_INTEGERS[native.id])
    if str(native) == "JSON":
        return Decoder(Plain.ANY, lambda value: fill("CAST($v AS VARCHAR)", v=value))
    if native.id in _SCALARS:
        type_, template = _SCALARS[native.id]
        decoder = Decoder(type_, lambda value: fill(template, v=value))
        if native.id == "time with time zone":
            decoder = Decoder(type_, partial(_without_offset, label=label))
        if kind_of(type_) == "time":
            return _check_time_of_day(decoder, label)
        return decoder if in_range or type_ not in _DATED else _check_date_range(decoder, label)
    match native.id:
        case "interval":
            return Decoder(Plain.DURATION, partial(_interval_to_duration, label=label))
        case "list" | "array":
            return list_decoder(inner(children[0], arrow.value_type))
        case "map":
            key = inner(children[0], arrow.key_type)
            if isinstance(key.type, ListOf | StructOf | MapOf):
                raise UnsupportedType("maps with nested keys")
            name = Decoder(Plain.STRING, lambda value: display_text(key.read(value), key.type))
            entries = map_decoder(name, inner(children[1], arrow.item_type))
            return Decoder(entries.type, lambda value: entries.read(fill("map_entries($v)", v=value)))
        case "struct":
            fields = [(part.name, inner(child, part.type)) for child, part in zip(children, arrow, strict=True)]
            return struct_decoder(fields, [partial(field_at, position=i + 1) for i in range(len(fields))])
    raise UnsupportedType(f"values of the type {native}")


def _child_decoder(native: object, arrow: pa.DataType, label: str, collated: bool, depth: int) -> Decoder:
    assert isinstance(native, DuckDBPyType)
    try:
        return column_decoder(native, arrow, label, in_range=False, collated=collated, depth=depth)
    except UnsupportedType as reason:
        return failing_decoder(f"{label} holds {reason}, which Relix cannot read")


def number_cast(type_: ValueType) -> Decoder:
    return Decoder(type_, lambda value: cast_to(value, type_))


def _check_digits(value: Expr, label: str) -> Expr:
    failure = fail(f"{label} holds ", value, f", which has more than {MAX_DIGITS} digits")
    template = "CASE WHEN $v IS NOT NULL THEN COALESCE(TRY_CAST(CAST($v AS VARCHAR) AS DECIMAL(38, 0)), $failure) END"
    return fill(template, v=value, failure=failure)


def _check_date_range(decoder: Decoder, label: str) -> Decoder:
    def read(value: Expr) -> Expr:
        template = "CASE WHEN year($read) NOT BETWEEN 1 AND 9999 THEN $fail ELSE $read END"
        failure = fail(f"{label} holds '", value, "', which is outside the years 1 to 9999")
        return fill(template, v=value, read=decoder.read(value), fail=failure)

    return Decoder(decoder.type, read)


def _without_offset(value: Expr, label: str) -> Expr:
    template = "CASE WHEN date_part('timezone', $v) <> 0 THEN $failure ELSE CAST($v AS TIME) END"
    return fill(template, v=value, failure=fail(f"{label} holds '", value, "', and a TIME has no offset"))


def _check_time_of_day(decoder: Decoder, label: str) -> Decoder:
    def read(value: Expr) -> Expr:
        template = "CASE WHEN $read = '24:00:00' THEN $fail ELSE $read END"
        return fill(template, read=decoder.read(value), fail=fail(f"{label} holds 24:00, which is no time of day"))

    return Decoder(decoder.type, read)


def _interval_to_duration(value: Expr, label: str) -> Expr:
    template = "CASE WHEN year($v) <> 0 OR month($v) <> 0 THEN $failure ELSE to_microseconds(epoch_us($v)) END"
    return fill(template, v=value, failure=fail(f"{label} holds '", value, f"', which {HAS_MONTHS}"))


def as_declared(type_: ValueType) -> ValueType:
    """The type that a heading shows for a column of this physical type."""
    match type_:
        case ListOf():
            return ListOf(as_declared(type_.element))
        case StructOf():
            return StructOf(tuple((name, as_declared(part)) for name, part in type_.fields))
        case MapOf() | Plain.NULL:
            return Plain.ANY
    return Plain.NUMBER if is_number(type_) else IN_MICROSECONDS.get(type_, type_)
