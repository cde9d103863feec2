"""MySQL's column types: their description for other backends, and the type of a new or an existing target column."""

from __future__ import annotations

import re
from dataclasses import replace

from relix_dialects.mysql.columns import SHAPES, TEXTS, parse_native_type, value_type
from relix_dialects.stored import StoredType
from relix_dialects.types import MAX_DIGITS, Exact, Plain, ValueType, kind_of
from relix_federation.core.writing.target_columns import TargetColumn, new_column_kind, new_native_type
from relix_federation.core.writing.writer import new_scale

_NEW_TYPES = {
    "boolean": "bit(1)",
    "date": "date",
    "time": "time(6)",
    "duration": "time(6)",
    "timestamp": "datetime(6)",
    "json": "json",
}
_TEXT_LENGTHS = {"tinytext": 2**8 - 1, "text": 2**16 - 1, "mediumtext": 2**24 - 1}
_LONGEST_KEY = 255
_CHOICE = re.compile(r"'((?:[^']|'')*)'")
_INTEGER_BITS = {"tinyint": 8, "smallint": 16, "mediumint": 24, "int": 32, "bigint": 64}
_ONLY_IN_MARIADB = ("uuid", "inet4", "inet6")
# A row holds 65,535 bytes, at four for a character, so longer text goes outside it.
_LONGEST_VARCHAR = 1024
_MOST_DIGITS, _MOST_PLACES = 65, 30


def describe_type(native: str, collation: str | None, is_mariadb: bool) -> StoredType:
    base, size, scale = parse_native_type(native)
    stored = StoredType("mysql", native, details=(collation, is_mariadb))
    if base in _INTEGER_BITS:
        return replace(stored, integer_bits=_INTEGER_BITS[base], unsigned="unsigned" in native)
    match base:
        case "year":
            return replace(stored, integer_bits=16)
        case "decimal":
            return replace(stored, digits=(size, scale), needs_text=size > MAX_DIGITS)
        case "float" | "double":
            return replace(stored, float_bits=32 if base == "float" else 64)
        case "char" | "varchar" | "binary" | "varbinary":
            return replace(stored, length=size or None)
        case "time":
            return replace(stored, places=size, needs_text=True)  # it may be negative, or past a day
        case "datetime" | "timestamp":
            return replace(stored, places=size, zoned=base == "timestamp")
    return replace(stored, is_uuid=base == "uuid")


def new_target_column(
    name: str, type_: ValueType, is_key: bool, stored: StoredType | None, is_mariadb: bool
) -> TargetColumn:
    """A carried column keeps its own type, or gets the nearest. Other text compares as Relix's does."""
    kind, collation = new_column_kind(type_), "utf8mb4_nopad_bin" if is_mariadb else "utf8mb4_0900_bin"
    if stored and stored.backend == "mysql" and _can_keep(stored, is_key, is_mariadb):
        assert isinstance(stored.details, tuple)
        own_collation, was_mariadb = stored.details
        # The two servers have different collations, and keys match exactly.
        if own_collation and was_mariadb == is_mariadb and not is_key:
            collation = own_collation
        native = stored.native + f" COLLATE {collation}" * bool(own_collation and stored.native != "json")
        # Left alone, an older MariaDB makes a TIMESTAMP NOT NULL, and sets it on each update.
        return target_column(name, native + " NULL" * (stored.zoned is True))
    native = _nearest_type(kind, type_, stored or StoredType("", ""), is_key) or new_native_type(_NEW_TYPES, kind, name)
    if not is_mariadb and parse_native_type(native)[2] > _MOST_PLACES:
        native = f"decimal({MAX_DIGITS},{_MOST_PLACES})"  # a value that needs more places is then refused
    return replace(target_column(name, native + f" COLLATE {collation}" * (kind == "string")), kind=kind)


def _can_keep(stored: StoredType, is_key: bool, is_mariadb: bool) -> bool:
    base, size, _ = parse_native_type(stored.native)
    is_long = base.endswith(("text", "blob")) or size > _LONGEST_KEY or stored.zoned or SHAPES.fullmatch(base)
    return not (is_key and is_long) and (is_mariadb or base not in _ONLY_IN_MARIADB)


def _nearest_type(kind: str, type_: ValueType, stored: StoredType, is_key: bool) -> str | None:
    if kind in ("string", "binary"):
        bounded, unbounded = ("varchar", "longtext") if kind == "string" else ("varbinary", "longblob")
        length = 36 if stored.is_uuid else stored.length
        if length and length <= (_LONGEST_KEY if is_key else _LONGEST_VARCHAR):
            return f"{bounded}({length})"
        return f"{bounded}({_LONGEST_KEY})" if is_key else unbounded
    if kind in ("time", "timestamp") and stored.places is not None:
        return f"{'time' if kind == 'time' else 'datetime'}({min(stored.places, 6)})"
    if kind != "number":
        return None
    if type_ is Plain.FLOAT:
        return "float" if stored.float_bits == 32 else "double"
    if stored.integer_bits and stored.integer_bits <= 64:
        base = next(each for each, bits in _INTEGER_BITS.items() if bits >= stored.integer_bits)
        return base + " unsigned" * stored.unsigned
    if stored.digits and stored.digits[0] <= _MOST_DIGITS and stored.digits[1] <= _MOST_PLACES:
        return "decimal({},{})".format(*stored.digits)
    assert isinstance(type_, Exact)
    return "bigint" if type_.integer else f"decimal({MAX_DIGITS},{new_scale(type_)})"


def target_column(name: str, native: str) -> TargetColumn:
    """What a column of this type takes, and what it would change."""
    type_ = value_type(native)
    base, size, scale = parse_native_type(native)
    if base in TEXTS:
        padded = (" $", "would lose the spaces at its end") if base == "char" else None
        return TargetColumn(name, "string", native, length=size or _TEXT_LENGTHS.get(base), refused=padded)
    match base:
        case "enum":
            return TargetColumn(name, "string", native, choices=unquote_choices(native))
        case "json":
            return TargetColumn(name, "json", native)
        case "float" | "double":
            return TargetColumn(
                name, "number", native, scale if size else None, float_bits=32 if base == "float" else 64
            )
        case "time":
            return TargetColumn(name, "time", native, places=size, second_kind="duration")
        case "datetime" | "timestamp":
            return TargetColumn(name, kind_of(type_), native, places=size)
        case "set" | "uuid" | "inet4" | "inet6":
            return TargetColumn(name, "string", native)
    if type_ is Plain.STRING:
        return TargetColumn(name, "unwritable", native)
    return TargetColumn(name, kind_of(type_), native, places=scale)


def unquote_choices(native: str) -> tuple[str, ...]:
    """The members of an ENUM or a SET."""
    return tuple(each.replace("''", "'").replace("\\\\", "\\") for each in _CHOICE.findall(native))


def srid_of(native: str) -> int:
    return int(native.partition(" SRID ")[2] or 0)
