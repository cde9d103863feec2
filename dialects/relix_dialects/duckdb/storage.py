"""The DuckDB type that holds each value type."""

from __future__ import annotations

from functools import cache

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


@cache
def type_name(type_: ValueType) -> str:
    """No user's text is in it: fields are named by position or by kind."""
    match type_:
        case Exact():
            return "BIGINT" if type_.integer else f"DECIMAL({min(type_.precision, MAX_DIGITS)}, {type_.scale})"
        case ListOf():
            return f"{type_name(type_.element)}[]"
        case StructOf():
            fields = ", ".join(f"f{i} {type_name(each)}" for i, (_, each) in enumerate(type_.fields))
            return f"STRUCT({fields or 'empty BOOLEAN'})"
        case MapOf():
            return f'STRUCT("key" VARCHAR, "value" {type_name(type_.value)})[]'
        case Forest():
            return type_name(type_.held)
        case Mixed():
            return "STRUCT(" + ", ".join(f'"{kind_of(each)}" {type_name(each)}' for each in type_.members) + ")"
        case Converted():
            return type_name(type_.stored)
    return RECORDS[type_].duckdb
