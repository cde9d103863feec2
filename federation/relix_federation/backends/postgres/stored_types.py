"""The stored types of Postgres's columns."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from relix_dialects.postgres.columns import numeric_digits
from relix_dialects.stored import StoredType
from relix_dialects.types import MAX_DIGITS

BACKEND = "postgres"
_INTEGER_BITS = {"int2": 16, "int4": 32, "int8": 64, "oid": 32}
_FLOAT_BITS = {"float4": 32, "float8": 64}
# Their values have more to them than ours: JSON's null and layout, a field's own type, days apart from hours.
_NEED_TEXT = ("json", "jsonb", "record", "interval", "char")

# The definition of the type `{0}`: equal for two types that hold the same values, in whichever databases they are.
DEFINITION = """(
    WITH RECURSIVE parts (type, modifier, path) AS (
        SELECT CAST({0} AS oid), -1, ARRAY[0]
        UNION ALL
        SELECT part.type, part.modifier, parts.path || part.place
        FROM parts JOIN pg_type whole ON whole.oid = parts.type, LATERAL (
            SELECT whole.typbasetype, whole.typtypmod, 0 WHERE whole.typtype = 'd'
            UNION ALL SELECT whole.typelem, -1, 0 WHERE whole.typcategory = 'A' AND whole.typtype <> 'd'
            UNION ALL SELECT rngsubtype, -1, 0 FROM pg_range WHERE rngtypid = whole.oid
            UNION ALL SELECT atttypid, atttypmod, attnum::int FROM pg_attribute
                WHERE attrelid = whole.typrelid AND attnum > 0 AND NOT attisdropped
        ) part (type, modifier, place)
    )
    SELECT string_agg(concat_ws(' ', own.typname, own.typtype, modifier,
        ARRAY(SELECT enumlabel FROM pg_enum WHERE enumtypid = own.oid ORDER BY enumsortorder),
        ARRAY(SELECT attname FROM pg_attribute
            WHERE attrelid = own.typrelid AND attnum > 0 AND NOT attisdropped ORDER BY attnum)
    ), ', ' ORDER BY path)
    FROM parts JOIN pg_type own ON own.oid = parts.type
)"""


@dataclass(frozen=True)
class Details:
    """What the writer needs to find a type in another database."""

    definition: str
    # The type that it is made of, below its domains and arrays: its `typname`, its modifier and its full name.
    base: str
    modifier: int
    base_name: str
    base_definition: str

    @property
    def is_built_in(self) -> bool:
        return self.base not in ("enum", "record", "citext", "user-defined")


def stored_type(row: dict[str, Any]) -> StoredType:
    """The stored type for a row of the catalog's query of columns."""
    base = _describe_base(row["type"], row["modifier"], row["base_name"])
    stored = StoredType(BACKEND, "", element=base, needs_text=True) if row["is_array"] else base
    details = Details(row["definition"], row["type"], row["modifier"], row["base_name"], row["base_definition"])
    return replace(stored, native=row["full_name"], details=details)


def _describe_base(name: str, modifier: int, native: str) -> StoredType:
    stored = StoredType(BACKEND, native, needs_text=name in _NEED_TEXT)
    match name:
        case "numeric" if modifier >= 0:
            whole, scale = numeric_digits(modifier)
            digits = max(whole, 0) + max(scale, 0), max(scale, 0)
            return replace(stored, digits=digits, needs_text=digits[0] > MAX_DIGITS or scale < 0)
        case "numeric":
            return replace(stored, needs_text=True)
        case "varchar" | "bpchar" if modifier >= 0:
            return replace(stored, length=modifier - 4)
        case "time" | "timestamp" | "timestamptz":
            zoned = None if name == "time" else name == "timestamptz"
            return replace(stored, places=modifier if modifier >= 0 else 6, zoned=zoned)
    return replace(
        stored,
        integer_bits=_INTEGER_BITS.get(name),
        unsigned=name == "oid",
        float_bits=_FLOAT_BITS.get(name),
        is_uuid=name == "uuid",
        is_json=name in ("json", "jsonb"),
    )
