"""The type that holds one column of several files, and the conversion to it."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from sqlglot import exp

from relix_dialects.duckdb.nanoseconds import add_nanoseconds
from relix_dialects.duckdb.templates import cast_to, field
from relix_dialects.portable import Expr
from relix_dialects.types import (
    IN_MICROSECONDS,
    MAX_DIGITS,
    Exact,
    ListOf,
    MapOf,
    Mixed,
    Plain,
    StructOf,
    ValueType,
    exact,
    kind_of,
)
from relix_federation.core.errors import SourceError
from relix_federation.decoding.decoders import Decoder, identity_decoder, list_decoder, map_decoder, struct_decoder
from relix_federation.decoding.scalars import too_wide_message


def common_type(types: Sequence[ValueType], label: str) -> ValueType:
    """Structs unite by the names of their fields."""
    distinct = [each for each in dict.fromkeys(types) if each is not Plain.NULL]
    if len(distinct) <= 1:
        return distinct[0] if distinct else Plain.NULL
    if fine := [each for each in distinct if set(distinct) == {each, IN_MICROSECONDS.get(each)}]:
        return fine[0]
    if len(lists := [each.element for each in distinct if isinstance(each, ListOf)]) == len(distinct):
        return ListOf(common_type(lists, label))
    if len(maps := [each.value for each in distinct if isinstance(each, MapOf)]) == len(distinct):
        return MapOf(common_type(maps, label))
    if len(structs := [each.fields for each in distinct if isinstance(each, StructOf)]) == len(distinct):
        fields: dict[str, tuple[str, list[ValueType]]] = {}
        for name, type_ in (pair for each in structs for pair in each):
            fields.setdefault(name.lower(), (name, []))[1].append(type_)
        return StructOf(tuple((name, common_type(each, f"{label}.{name}")) for name, each in fields.values()))
    if {kind_of(type_) for type_ in distinct} != {"number"} or any(isinstance(each, Mixed) for each in distinct):
        raise SourceError(f"{label} does not have the same type in all the files")
    numbers = [type_ for type_ in distinct if isinstance(type_, Exact)]
    if len(numbers) < len(distinct):
        return Plain.FLOAT
    whole, scale = max(type_.whole for type_ in numbers), max(type_.scale for type_ in numbers)
    if whole + scale > MAX_DIGITS:
        raise SourceError(too_wide_message(label, whole, scale))
    return Exact(whole, integer=True) if all(type_.integer for type_ in numbers) else exact(whole, scale)


def widen(value: Expr, own: ValueType, common: ValueType) -> Expr:
    if own == common:
        return value
    match own, common:
        case ListOf(element), ListOf(wanted):
            return list_decoder(_widener(element, wanted)).read(value)
        case MapOf(element), MapOf(wanted):
            return map_decoder(identity_decoder(Plain.STRING), _widener(element, wanted)).read(value)
        case StructOf(fields), StructOf(wanted_fields):
            places = {name.lower(): (f"f{i}", type_) for i, (name, type_) in enumerate(fields)}
            found = [places.get(name.lower(), ("", Plain.NULL)) for name, _ in wanted_fields]
            parts = [partial(field, name=place) if place else _null for place, _ in found]
            pairs = zip(wanted_fields, found, strict=True)
            return struct_decoder([(name, _widener(a, b)) for (name, b), (_, a) in pairs], parts).read(value)
        case Plain.TIMESTAMP, _:
            return add_nanoseconds(value, 0, common)
    return cast_to(exp.Null() if own is Plain.NULL else value, common)


def _null(value: Expr) -> Expr:
    return cast_to(exp.Null(), Plain.NULL)


def _widener(own: ValueType, common: ValueType) -> Decoder:
    return Decoder(common, partial(widen, own=own, common=common))
