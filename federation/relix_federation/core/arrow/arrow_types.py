"""The Arrow type of each value type."""

from __future__ import annotations

from collections.abc import Sequence

import pyarrow as pa

from relix_dialects.type_records import RECORDS
from relix_dialects.types import (
    MAX_DIGITS,
    Converted,
    Exact,
    Forest,
    ListOf,
    MapOf,
    Mixed,
    StructOf,
    ValueType,
    kind_of,
)

_PLAIN = {type_: pa.type_for_alias(record.arrow) for type_, record in RECORDS.items()}


def transferred_as(type_: ValueType) -> ValueType:
    """The type in which a source sends a column: before its conversion, if it has one."""
    return type_.stored if isinstance(type_, Converted) else type_


def to_arrow_type(type_: ValueType) -> pa.DataType:
    """The Arrow type in which values of a type are transferred into DuckDB."""
    match type_:
        case Exact():
            return pa.int64() if type_.integer else pa.decimal128(min(type_.precision, MAX_DIGITS), type_.scale)
        case ListOf():
            return pa.list_(to_arrow_type(type_.element))
        case StructOf():
            fields = [(f"f{i}", to_arrow_type(each)) for i, (_, each) in enumerate(type_.fields)]
            return pa.struct(fields or [("empty", pa.bool_())])
        case MapOf():
            return pa.list_(pa.struct([("key", pa.string()), ("value", to_arrow_type(type_.value))]))
        case Forest():
            return to_arrow_type(type_.held)
        case Mixed():
            return pa.struct([(kind_of(member), to_arrow_type(member)) for member in type_.members])
        case Converted():
            return to_arrow_type(type_.stored)
    return _PLAIN[type_]


def to_arrow_schema(types: Sequence[ValueType]) -> pa.Schema:
    """The Arrow schema of a transfer. Columns are named by position: c0, c1, …"""
    return pa.schema([(f"c{i}", to_arrow_type(type_)) for i, type_ in enumerate(types)])
