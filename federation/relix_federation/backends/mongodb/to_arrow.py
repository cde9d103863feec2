"""Converts BSON values to Arrow columns of their declared types, by the same rules as a pipeline."""

from __future__ import annotations

import re
from collections.abc import Callable
from datetime import UTC, date, datetime, time
from decimal import Decimal
from types import NoneType
from typing import Any
from uuid import UUID

import pyarrow as pa
from bson import CodecOptions, DBRef, Decimal128, Int64, ObjectId, json_util
from bson.binary import UuidRepresentation
from bson.codec_options import DatetimeConversion

from relix_dialects.mongodb.fields import TEXT_PATTERNS
from relix_dialects.type_records import TEXT_FORMS
from relix_dialects.types import Converted, Exact, ListOf, Plain, StructOf, ValueType, kind_of
from relix_federation.core.arrow.arrow_types import to_arrow_type, transferred_as
from relix_federation.core.errors import SourceError
from relix_federation.python import json_encoding

# A date outside Python's years then arrives as a value of its own class, so its field can be named.
DECODING: CodecOptions[dict[str, Any]] = CodecOptions(
    uuid_representation=UuidRepresentation.STANDARD, datetime_conversion=DatetimeConversion.DATETIME_AUTO
)

_LONGEST_QUOTED = 80  # of a value in an error
_TEXT_PATTERNS = {type_: re.compile(pattern, re.ASCII) for type_, pattern in TEXT_PATTERNS.items()}
_DOUBLE_TEXTS = {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}
# For a column of only these classes: the Arrow type that takes them undecoded, before the cast to the wire type.
_FAST_PATHS: dict[ValueType, tuple[set[type], pa.DataType]] = {
    Plain.STRING: ({str}, pa.string()),
    Plain.BINARY: ({bytes}, pa.binary()),
    Plain.BOOLEAN: ({bool}, pa.bool_()),
    Plain.NUMBER: ({int, Int64}, pa.int64()),
    Plain.DATE: ({datetime}, pa.timestamp("us")),
    Plain.TIMESTAMP: ({datetime}, pa.timestamp("us")),
}


class _InvalidValue(Exception):
    def __init__(self, value: object, type_: ValueType) -> None:
        self.value, self.type = value, type_
        self.path: list[str] = []


def to_arrow(values: list[Any], type_: ValueType, field: str | None) -> pa.Array:
    """`field` is the name of the stored field that the values are from, if they are from one."""
    wire = to_arrow_type(type_)
    if isinstance(type_, Exact) or type_ is Plain.NULL:  # computed by the pipeline
        python_type = int if pa.types.is_integer(wire) else Decimal
        return pa.array([python_type(each.to_decimal()) if type(each) is Decimal128 else each for each in values], wire)
    if type_ is Plain.TIMESTAMP and field is None:  # computed too, in microseconds
        return pa.array(values, pa.int64()).cast(wire)
    physical = transferred_as(type_)
    if physical in _FAST_PATHS and set(map(type, values)) - {NoneType} <= _FAST_PATHS[physical][0]:
        return pa.array(values, _FAST_PATHS[physical][1]).cast(wire)
    declared = type_.declared if isinstance(type_, Converted) and physical is Plain.ANY else physical
    try:
        values = [_decode(each, declared) for each in values]
    except _InvalidValue as invalid:
        path = ".".join([field, *invalid.path] if field else invalid.path)
        shown = repr(invalid.value) if isinstance(invalid.value, str) else _to_text(invalid.value)
        raise SourceError(
            f"field '{path}' holds {shown[:_LONGEST_QUOTED]}, which does not fit {kind_of(invalid.type).upper()}"
        ) from None
    if physical in (Plain.NUMBER, Plain.ANY):
        values = [None if each is None else json_encoding.encode(each) for each in values]
    return pa.array(values, wire)


def _decode(value: Any, type_: ValueType) -> object:
    """Decodes a value as a type. The server limits a document's depth, and so this recursion."""
    if value is None:
        return None
    if isinstance(value, DBRef):
        value = value.as_doc()
    try:
        match type_, value:
            case ((ListOf() | Plain.ANY), list()):
                return [_decode(each, type_.element if isinstance(type_, ListOf) else type_) for each in value]
            case StructOf(), dict():
                return {name: _decode_member(value, name, member) for name, member in type_.fields}
            case Plain.ANY, dict():
                return {name: _decode_member(value, name, type_) for name in value}
            case Plain(), _:
                return _DECODERS[type_](value)
    except (ValueError, OverflowError):
        pass
    raise _InvalidValue(value, type_)


def _decode_member(document: dict[str, Any], name: str, type_: ValueType) -> object:
    try:
        return _decode(document.get(name), type_)
    except _InvalidValue as invalid:
        invalid.path.insert(0, name)
        raise


def _to_text(value: Any) -> str:
    """A value's text, which agrees with the server's $toString where that is defined."""
    if type(value) in (str, int, Int64, ObjectId, Decimal128, UUID):
        return str(int(value) if type(value) is Int64 else value)
    if type(value) is float:
        return _DOUBLE_TEXTS.get(repr(value)) or repr(value).removesuffix(".0")
    if type(value) is datetime:
        return value.isoformat(timespec="milliseconds") + "Z"
    return json_util.dumps(value, json_options=_AS_JSON, ensure_ascii=False)


def _to_number(value: Any) -> object:
    if type(value) in (int, Int64, float):
        return value
    number = value.to_decimal() if type(value) is Decimal128 else Decimal(_match_text(value, Plain.NUMBER)[1])
    if not number.is_finite():
        raise ValueError
    return number


def _to_binary(value: Any) -> object:
    if isinstance(value, bytes | UUID):
        return value.bytes if isinstance(value, UUID) else bytes(value)
    if type(value) is not str:
        raise ValueError
    return TEXT_FORMS[Plain.BINARY].read(value)


def _to_boolean(value: Any) -> bool:
    return value if type(value) is bool else bool(_match_text(value, Plain.BOOLEAN)[1])


def _to_date(value: Any) -> date:
    return value.date() if type(value) is datetime else date.fromisoformat(_match_text(value, Plain.DATE)[1])


def _to_time(value: Any) -> time:
    return value.time() if type(value) is datetime else time.fromisoformat(_match_text(value, Plain.TIME)[0].strip())


def _to_timestamp(value: Any) -> datetime:
    moment = (
        value if type(value) is datetime else datetime.fromisoformat(_match_text(value, Plain.TIMESTAMP)[0].strip())
    )
    return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment


def read_as_any(value: Any) -> object:
    if type(value) is Decimal128:
        return _to_number(value)
    return value if type(value) in (bool, int, Int64, float, datetime, bytes) else _to_text(value)


def _match_text(value: Any, type_: Plain) -> re.Match[str]:
    found = _TEXT_PATTERNS[type_].match(value) if type(value) is str else None
    if not found:
        raise ValueError
    return found


_AS_JSON = json_util.RELAXED_JSON_OPTIONS.with_options(uuid_representation=UuidRepresentation.STANDARD)
# Each decoder raises ValueError for an invalid value.
_DECODERS: dict[ValueType, Callable[[Any], object]] = {
    Plain.STRING: _to_text,
    Plain.BINARY: _to_binary,
    Plain.NUMBER: _to_number,
    Plain.BOOLEAN: _to_boolean,
    Plain.DATE: _to_date,
    Plain.TIME: _to_time,
    Plain.TIMESTAMP: _to_timestamp,
    Plain.DURATION: _to_text,  # read from its text after the transfer
    Plain.ANY: read_as_any,
}
