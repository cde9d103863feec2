"""Target columns in Postgres: those of a table that exists, and those to make for carried columns."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from relix_dialects.postgres.columns import numeric_digits, value_type
from relix_dialects.stored import StoredType
from relix_dialects.types import ListOf, Plain, ValueType, kind_of
from relix_federation.backends.postgres.catalog import TYPE_LAYERS
from relix_federation.backends.postgres.stored_types import DEFINITION, Details
from relix_federation.core.writing.target_columns import TargetColumn

# Runs a query of the catalog with its parameters.
Fetch = Callable[[str, dict[str, str]], list[Any]]

LONGEST_NAME = 63
_LONGEST_VARCHAR, _MOST_DIGITS, _MOST_PLACES = 10_485_760, 1000, 6
# The modifier of a length or of a NUMERIC's digits counts this header too.
_HEADER = 4
_COLUMNS = f"""{TYPE_LAYERS.replace("$1", "%(table)s::regclass")}
    SELECT DISTINCT ON (a.attnum) a.attname::text, format_type(a.atttypid, a.atttypmod),
        CASE t.typtype WHEN 'c' THEN 'record' WHEN 'e' THEN 'enum' ELSE t.typname::text END, l.modifier, l.is_array,
        format_type(l.type, l.modifier), {DEFINITION.format("l.type")}
    FROM layers l JOIN pg_type t ON t.oid = l.type
    JOIN pg_attribute a ON a.attrelid = %(table)s::regclass AND a.attnum = l.attnum
    ORDER BY a.attnum, l.depth DESC
"""
_FIND_TYPE = f"SELECT {DEFINITION.format('to_regtype(%(type)s)')}"
# Money is read in the way of the server's locale, where a point may separate thousands.
_MONEY = "SELECT scale(0::money::numeric), '1.00'::money::numeric = 1"
# In an interval's modifier: the fields that it keeps, and its places of a second.
_SECONDS_FIELD, _ALL_PLACES = 1 << 28, 0xFFFF


@dataclass(frozen=True)
class PostgresColumn(TargetColumn):
    """A target column, with the type that it is made of below its domains and arrays."""

    base: str = ""  # its `typname`
    modifier: int = -1
    definition: str | None = None
    element: PostgresColumn | None = None
    fields: tuple[tuple[str, PostgresColumn], ...] = ()
    loses_repeated_keys: bool = False

    def holds_text_of(self, stored: StoredType) -> bool:
        """Whether it stores the source text of any value of a type unchanged, or else the server refuses it."""
        source = stored.details if isinstance(stored.details, Details) else None
        if bool(self.element) != bool(stored.element):
            return False
        if source and (source.base_definition, source.modifier) == (self.definition, self.modifier):
            return True
        if source and source.is_built_in and (source.base, -1) == (self.base, self.modifier):
            return True
        if self.base == "numeric" and stored.digits:
            return self.places is None or self.places >= stored.digits[1]
        return self.kind == "json" and stored.is_json

    def for_source_text(self, stored: StoredType) -> TargetColumn:
        may_repeat = not (isinstance(stored.details, Details) and stored.details.base == "jsonb")
        column = replace(self, loses_repeated_keys=self.kind == "json" and self.base == "jsonb" and may_repeat)
        return TargetColumn.for_source_text(column, stored)


def read_columns(table: str, fetch: Fetch) -> list[PostgresColumn]:
    """The columns of a table, or the fields of a composite type."""
    return [_build_column(fetch, *row) for row in fetch(_COLUMNS, {"table": table})]


def own_column(name: str, stored: StoredType, fetch: Fetch) -> PostgresColumn | None:
    """A new column for one of Postgres's own. Where the database lacks its type, a domain is its base type, an enum or
    an extension's type is text, and a composite type has no such column.
    """
    source = stored.details
    assert isinstance(source, Details)
    is_array = stored.element is not None
    without_domains = source.base_name + "[]" * is_array

    def has_type(type_name: str, definition: str) -> bool:
        return bool(fetch(_FIND_TYPE, {"type": type_name})[0][0] == definition)

    if stored.native != without_domains and has_type(stored.native, source.definition):
        native = stored.native
    elif source.is_built_in or has_type(source.base_name, source.base_definition):
        native = without_domains
    elif source.base == "record":
        return None
    else:
        return _build_column(fetch, name, "text" + "[]" * is_array, "text", -1, is_array, "text", None)
    base = source.base, source.modifier, is_array, source.base_name, source.base_definition
    return _build_column(fetch, name, native, *base)


def nearest_column(name: str, type_: ValueType, stored: StoredType) -> PostgresColumn | None:
    """A new column for one of another backend, if its stored type tells more than its physical type."""
    if isinstance(type_, ListOf):
        # Arrays of arrays may be ragged, and Postgres's cannot.
        is_flat = stored.element and not isinstance(type_.element, ListOf)
        element = nearest_column(name, type_.element, stored.element) if is_flat and stored.element else None
        return _array_of(element, f"{element.native}[]") if element and element.kind != "json" else None
    found = _find_nearest_type(type_, stored)
    return _scalar_column(name, *found) if found else None


def _find_nearest_type(type_: ValueType, stored: StoredType) -> tuple[str, str, int] | None:
    """The type's name, its `typname` and its modifier."""
    digits, places = stored.digits, stored.places
    if stored.integer_bits:
        for most, native in ((16, "int2"), (32, "int4"), (64, "int8")):
            if stored.integer_bits + stored.unsigned <= most:
                return native, native, -1
        digits = len(str(2**stored.integer_bits)), 0
    if digits and digits[0] <= _MOST_DIGITS:
        return f"numeric({digits[0]},{digits[1]})", "numeric", (digits[0] << 16 | digits[1]) + _HEADER
    if stored.float_bits:
        return ("real", "float4", -1) if stored.float_bits == 32 else ("double precision", "float8", -1)
    if stored.is_uuid or stored.is_json:
        return ("uuid", "uuid", -1) if stored.is_uuid else ("jsonb", "jsonb", -1)
    if type_ is Plain.STRING:
        if stored.length and stored.length <= _LONGEST_VARCHAR:
            return f"varchar({stored.length})", "varchar", stored.length + _HEADER
        return "text", "text", -1
    base = {"time": "time", "timestamp": "timestamp" if stored.zoned is False else "timestamptz"}.get(kind_of(type_))
    if base and places is not None and places < _MOST_PLACES:
        return f"{base}({places})", base, places
    base = base or {"boolean": "bool", "date": "date"}.get(kind_of(type_))
    return (base, base, -1) if base else None


def _build_column(
    fetch: Fetch,
    name: str,
    native: str,
    base: str,
    modifier: int,
    is_array: bool,
    base_name: str,
    definition: str | None,
) -> PostgresColumn:
    column = replace(_scalar_column(name, native, base, modifier), definition=definition)
    if base == "record":
        fields = tuple((each.name, _renamed(each, f"{name}.{each.name}")) for each in read_columns(base_name, fetch))
        column = replace(column, kind="struct", second_kind="string", fields=fields)
    elif base == "money":
        [(places, reads_points)] = fetch(_MONEY, {})
        column = replace(column, kind="number" if reads_points else "unwritable", places=places)
    return _array_of(column, native) if is_array else column


def _renamed(column: PostgresColumn, name: str) -> PostgresColumn:
    return replace(column, name=name, element=column.element and _renamed(column.element, name))


def _array_of(element: PostgresColumn, native: str) -> PostgresColumn:
    array = PostgresColumn(element.name, "array", native, base=element.base, modifier=element.modifier)
    return replace(array, definition=element.definition, element=replace(element, native=native))


def _scalar_column(name: str, native: str, base: str, modifier: int) -> PostgresColumn:
    return PostgresColumn(**vars(_target_column(name, native, base, modifier)), base=base, modifier=modifier)


def _target_column(name: str, native: str, base: str, modifier: int) -> TargetColumn:
    type_, limit = value_type(base, modifier), modifier if modifier >= 0 else None
    match base:
        case "json" | "jsonb":
            return TargetColumn(name, "json", native)
        case "bytea":
            return TargetColumn(name, "binary", native, second_kind="string")
        case "float4" | "float8":
            return TargetColumn(name, "number", native, float_bits=32 if base == "float4" else 64)
        case "numeric" if limit is not None:
            _, scale = numeric_digits(limit)
            return TargetColumn(name, "number" if scale >= 0 else "unwritable", native, places=scale)
        case "int2" | "int4" | "int8" | "oid":
            return TargetColumn(name, "number", native, places=0)
        case "varchar" | "bpchar":
            padded = (" $", "would lose the spaces at its end") if base == "bpchar" else None
            return TargetColumn(name, "string", native, length=limit and limit - 4, refused=padded)
        case "time" | "timestamp" | "timestamptz":
            return TargetColumn(name, kind_of(type_), native, places=limit)
        case "interval" if limit is not None:
            places = None if limit & _ALL_PLACES == _ALL_PLACES else limit & _ALL_PLACES
            return TargetColumn(name, "duration" if limit & _SECONDS_FIELD else "unwritable", native, places=places)
        case "timetz" if limit is not None:
            return TargetColumn(name, "string", native, refused=(rf"\.\d{{{limit}}}\d*[1-9]", "would be rounded"))
        case "name" | "char":
            most = LONGEST_NAME if base == "name" else 1
            return TargetColumn(name, "string", native, refused=(rf"^\C{{{most + 1}}}", "would be cut"))
        case "bit" if limit == 1:
            return TargetColumn(name, "boolean", native, second_kind="string")
    return TargetColumn(name, kind_of(type_), native)
