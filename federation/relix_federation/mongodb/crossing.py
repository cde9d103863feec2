"""BSON values as Arrow columns of their declared types, by the rules that a pipeline reads them with."""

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

from relix_dialects.mongodb.fields import TEXT_FORMS
from relix_dialects.types import Converted, Exact, ListOf, Plain, StructOf, ValueType, kind_of
from relix_federation import documents
from relix_federation.arrow import wire_type
from relix_federation.errors import SourceError

# A date outside Python's years then arrives as a value of its own class, so its field can be named.
DECODING: CodecOptions[dict[str, Any]] = CodecOptions(
    uuid_representation=UuidRepresentation.STANDARD, datetime_conversion=DatetimeConversion.DATETIME_AUTO
)

_LONGEST_QUOTED = 80  # of a value in an error
_FORMS = {type_: re.compile(form, re.ASCII) for type_, form in TEXT_FORMS.items()}
_DOUBLE_TEXTS = {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}
# For a column that holds only these classes: the Arrow type that takes them as they are, on the way to the wire's.
_USUAL: dict[ValueType, tuple[set[type], pa.DataType]] = {
    Plain.STRING: ({str}, pa.string()),
    Plain.BOOLEAN: ({bool}, pa.bool_()),
    Plain.NUMBER: ({int, Int64}, pa.int64()),
    Plain.DATE: ({datetime}, pa.timestamp("us")),
    Plain.TIMESTAMP: ({datetime}, pa.timestamp("us")),
}


class _Misfit(Exception):
    def __init__(self, value: object, type_: ValueType) -> None:
        self.value, self.type = value, type_
        self.path: list[str] = []


def column(values: list[Any], type_: ValueType, field: str | None) -> pa.Array:
    """`field` is the name of the stored field that the values are from, if they are from one."""
    wire = wire_type(type_)
    if isinstance(type_, Exact) or type_ is Plain.NULL:  # computed by the pipeline
        held_as = int if pa.types.is_integer(wire) else Decimal
        return pa.array([held_as(each.to_decimal()) if type(each) is Decimal128 else each for each in values], wire)
    if type_ is Plain.TIMESTAMP and field is None:  # computed too, in microseconds
        return pa.array(values, pa.int64()).cast(wire)
    held = type_.stored if isinstance(type_, Converted) else type_
    if held in _USUAL and set(map(type, values)) - {NoneType} <= _USUAL[held][0]:
        return pa.array(values, _USUAL[held][1]).cast(wire)
    declared = type_.declared if isinstance(type_, Converted) and held is Plain.ANY else held
    try:
        values = [_read(each, declared) for each in values]
    except _Misfit as misfit:
        path = ".".join([field, *misfit.path] if field else misfit.path)
        shown = repr(misfit.value) if isinstance(misfit.value, str) else _text(misfit.value)
        raise SourceError(
            f"field '{path}' holds {shown[:_LONGEST_QUOTED]}, which does not fit {kind_of(misfit.type).upper()}"
        ) from None
    if held in (Plain.NUMBER, Plain.ANY):
        values = [None if each is None else documents.encode(each) for each in values]
    return pa.array(values, wire)


def _read(value: Any, type_: ValueType) -> object:
    """The server limits how deep a document is, and so this recursion."""
    if value is None:
        return None
    if isinstance(value, DBRef):
        value = value.as_doc()
    try:
        match type_, value:
            case ((ListOf() | Plain.ANY), list()):
                return [_read(each, type_.element if isinstance(type_, ListOf) else type_) for each in value]
            case StructOf(), dict():
                return {name: _read_member(value, name, member) for name, member in type_.fields}
            case Plain.ANY, dict():
                return {name: _read_member(value, name, type_) for name in value}
            case Plain(), _:
                return _SCALARS[type_](value)
    except (ValueError, OverflowError):
        pass
    raise _Misfit(value, type_)


def _read_member(document: dict[str, Any], name: str, type_: ValueType) -> object:
    try:
        return _read(document.get(name), type_)
    except _Misfit as misfit:
        misfit.path.insert(0, name)
        raise


def _text(value: Any) -> str:
    """What the server's $toString gives, where it gives anything."""
    if type(value) in (str, int, Int64, ObjectId, Decimal128, UUID):
        return str(int(value) if type(value) is Int64 else value)
    if type(value) is float:
        return _DOUBLE_TEXTS.get(repr(value)) or repr(value).removesuffix(".0")
    if type(value) is datetime:
        return value.isoformat(timespec="milliseconds") + "Z"
    return json_util.dumps(value, json_options=_AS_JSON, ensure_ascii=False)


def _number(value: Any) -> object:
    if type(value) in (int, Int64, float):
        return value
    number = value.to_decimal() if type(value) is Decimal128 else Decimal(_parsed(value, Plain.NUMBER)[1])
    if not number.is_finite():
        raise ValueError
    return number


def _boolean(value: Any) -> bool:
    return value if type(value) is bool else bool(_parsed(value, Plain.BOOLEAN)[1])


def _date(value: Any) -> date:
    return value.date() if type(value) is datetime else date.fromisoformat(_parsed(value, Plain.DATE)[1])


def _time(value: Any) -> time:
    return value.time() if type(value) is datetime else time.fromisoformat(_parsed(value, Plain.TIME)[0].strip())


def _timestamp(value: Any) -> datetime:
    moment = value if type(value) is datetime else datetime.fromisoformat(_parsed(value, Plain.TIMESTAMP)[0].strip())
    return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment


def _any(value: Any) -> object:
    if type(value) is Decimal128:
        return _number(value)
    return value if type(value) in (bool, int, Int64, float, datetime) else _text(value)


def _parsed(value: Any, type_: Plain) -> re.Match[str]:
    found = _FORMS[type_].match(value) if type(value) is str else None
    if not found:
        raise ValueError
    return found


_AS_JSON = json_util.RELAXED_JSON_OPTIONS.with_options(uuid_representation=UuidRepresentation.STANDARD)
# Each raises ValueError for what does not fit.
_SCALARS: dict[ValueType, Callable[[Any], object]] = {
    Plain.STRING: _text,
    Plain.NUMBER: _number,
    Plain.BOOLEAN: _boolean,
    Plain.DATE: _date,
    Plain.TIME: _time,
    Plain.TIMESTAMP: _timestamp,
    Plain.DURATION: _text,  # read from its text once it has crossed
    Plain.ANY: _any,
}
