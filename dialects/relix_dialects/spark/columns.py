"""Spark's stored types: what each reads as, and the SQL that makes a column act as that type."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

from sqlglot import exp

from relix_dialects.portable import Expr, MetaKey, identifier, stored_column, type_of
from relix_dialects.spark.casts_and_constants import cast_to, failure, lambda_of, transform_array, variable
from relix_dialects.sql import cast, function, string
from relix_dialects.stored import StoredColumn
from relix_dialects.templates import fill
from relix_dialects.types import INT32, INT64, Exact, ListOf, MapOf, Plain, StructOf, ValueType

BINARY = "binary"

_DEEPEST = 32
_DECIMAL = re.compile(r"decimal\((\d+), ?(\d+)\)")
# These need nothing done to them.
_NATURAL: dict[str, ValueType] = {
    "void": Plain.NULL,
    "boolean": Plain.BOOLEAN,
    "byte": Exact(3, integer=True),
    "short": Exact(5, integer=True),
    "integer": INT32,
    "long": INT64,
    "double": Plain.FLOAT,
    "string": Plain.STRING,
    BINARY: Plain.BINARY,
    "date": Plain.DATE,
    "timestamp": Plain.TIMESTAMP,
    "interval day to second": Plain.DURATION,
}
# These need a cast, by how their names start. It drops a string's collation.
_CAST = {
    ("string ", "varchar"): Plain.STRING,
    ("timestamp",): Plain.TIMESTAMP,
    ("interval day", "interval hour", "interval minute", "interval second"): Plain.DURATION,
}
# The shortest text of these three powers of two is not the nearest of its length.
_ODD_SINGLES = (
    f"WHEN f_ABS($x) = CAST('{text}' AS FLOAT) THEN f_SIGN($x) * CAST('{text}' AS DOUBLE)"
    for text in ("1.2621775e-29", "1.5474251e26", "1.2379401e27")
)
# Before version 19, Java's text for a float is only the shortest in the middle of its range.
_SINGLE = f"""CASE WHEN $x IS NULL OR f_ABS($x) BETWEEN 1e-8 AND 1e7 OR $x = 0 OR f_ISNAN($x * 0)
    THEN CAST(CAST($x AS VARCHAR) AS DOUBLE) {" ".join(_ODD_SINGLES)}
    ELSE CAST(f_GET(f_FILTER(f_TRANSFORM(f_SEQUENCE(0, 8), $shown), $fits), 0) AS DOUBLE) END"""

# On a decoded struct: the stored struct, its native type and the name of its column.
_STORED_STRUCT = MetaKey[tuple[Expr, Any, str]]("stored_struct")


class _Decoder(NamedTuple):
    type: ValueType
    # None where a cast does it. A cast of a nested value does it for all the parts.
    decode: Callable[[Expr], Expr] | None = None

    def read(self, value: Expr) -> Expr:
        return self.decode(value) if self.decode else cast_to(value, self.type)


def stored_column_of(field: Mapping[str, Any]) -> StoredColumn:
    """From a field of a schema, in Spark's JSON form. Its `native` is the type's name, or a nested type's JSON."""
    native, metadata = field["type"], field.get("metadata") or {}
    if native == "string":
        collated = "string collate" if metadata.get("__COLLATIONS") else native
        native = metadata.get("__CHAR_VARCHAR_TYPE_STRING", collated)
    type_ = _build_decoder(native, field["name"]).type
    return StoredColumn(
        field["name"], type_, native if isinstance(native, str) else json.dumps(native), field.get("nullable", True)
    )


def translate_column(node: Expr, parts: dict[str, Any]) -> Expr:
    bare, stored = exp.Column(**parts), stored_column(node)
    if stored is None or stored.native is None:
        return bare
    if stored.native == BINARY and type_of(node) is Plain.STRING:
        return function("VALIDATE_UTF8", cast(bare, "STRING"))
    return _value(bare, json.loads(stored.native) if stored.native.startswith("{") else stored.native, stored.name)


def stored_field(struct: Expr, position: int) -> Expr | None:
    """A field of a translated struct that is a table's own, such that Spark reads none of the others."""
    if not (stored := _STORED_STRUCT.get(struct)):
        return None
    bare, native, name = stored
    field = native["fields"][position]
    return _value(_field(bare, field["name"]), field["type"], name)


def _value(bare: Expr, native: Any, name: str) -> Expr:
    if isinstance(native, str) and (native in _NATURAL or _DECIMAL.fullmatch(native)):
        # A field's collation is not in its type.
        return cast(bare, "STRING") if native == "string" and type(bare) is exp.Dot else bare
    decoder = _build_decoder(native, name)
    value = decoder.read(bare)
    if isinstance(decoder.type, StructOf):
        _STORED_STRUCT.set(value, (bare, native, name))
    return value


def _field(struct: Expr, name: str) -> Expr:
    return exp.Dot(this=struct, expression=identifier(name))


def _build_decoder(native: Any, name: str, depth: int = 0) -> _Decoder:
    if isinstance(native, str):
        return _scalar(native, name)
    if depth == _DEEPEST:
        return _refusal(name, f"values nested more than {_DEEPEST} levels deep")
    inner = partial(_build_decoder, name=name, depth=depth + 1)
    match native:
        case {"type": "array", "elementType": element}:
            each = inner(element)
            return _Decoder(ListOf(each.type), each.decode and partial(transform_array, body=each.decode))
        case {"type": "struct", "fields": [_, *_] as fields}:
            return _struct([(field["name"], inner(field["type"])) for field in fields])
        case {"type": "map", "keyType": "string" | "byte" | "short" | "integer" | "long", "valueType": held}:
            return _map(inner(held))
    return _refusal(name, f"a kind of {native['type']}")


def _scalar(native: str, name: str) -> _Decoder:
    if native in _NATURAL:
        return _Decoder(_NATURAL[native])
    if digits := _DECIMAL.fullmatch(native):
        return _Decoder(Exact(int(digits[1]) - int(digits[2]), int(digits[2])))
    if type_ := next((type_ for starts, type_ in _CAST.items() if native.startswith(starts)), None):
        return _Decoder(type_)
    match native.partition("(")[0]:
        case "float":
            return _Decoder(Plain.FLOAT, _single)
        case "char":
            return _Decoder(Plain.STRING, lambda value: function("RTRIM", cast(value, "STRING")))
        case "time":
            return _Decoder(Plain.TIME, partial(function, "TIME_TO_MICROS"))
        case "variant":
            return _Decoder(Plain.ANY, partial(function, "TO_JSON"))
    return _refusal(name, "calendar months" if native.startswith("interval") else f"{native} values")


def _single(value: Expr) -> Expr:
    """The double of its shortest text: a direct cast makes 6.1 into 6.099999904632568."""
    text = fill("f_FORMAT_STRING('%.' || $n || 'e', CAST($x AS DOUBLE))", n=variable("places"), x=value)
    fits = fill("CAST($shown AS FLOAT) = $x", shown=variable("text"), x=value)
    return fill(_SINGLE, x=value, shown=lambda_of(text, "places"), fits=lambda_of(fits, "text"))


def _struct(fields: list[tuple[str, _Decoder]]) -> _Decoder:
    def rebuilt(value: Expr) -> Expr:
        parts = [(string(f"f{i}"), each.read(_field(value, name))) for i, (name, each) in enumerate(fields)]
        return _unless_null(value, function("NAMED_STRUCT", *(part for pair in parts for part in pair)))

    type_ = StructOf(tuple((name, each.type) for name, each in fields))
    return _Decoder(type_, rebuilt if any(each.decode for _, each in fields) else None)


def _map(held: _Decoder) -> _Decoder:
    def entry(one: Expr) -> Expr:
        key, value = cast(_field(one, "key"), "STRING"), held.read(_field(one, "value"))
        return function("NAMED_STRUCT", string("key"), key, string("value"), value)

    return _Decoder(MapOf(held.type), lambda value: transform_array(function("MAP_ENTRIES", value), entry))


def _refusal(name: str, what: str) -> _Decoder:
    refused = cast(failure(string(f"column '{name}' holds {what}, which Relix cannot read")), "STRING")
    return _Decoder(Plain.ANY, lambda value: _unless_null(value, refused.copy()))


def _unless_null(value: Expr, result: Expr) -> Expr:
    return fill("CASE WHEN $value IS NOT NULL THEN $result END", value=value, result=result)
