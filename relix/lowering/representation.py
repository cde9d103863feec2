"""Physical types: mapping them to and from the language's types, and unifying them."""

from __future__ import annotations

from collections.abc import Iterable

from relix.algebra.types import ANY, ArrayType, ScalarType, SizedNumber, StructType, Type
from relix.errors import QueryExecutionError
from relix_dialects.dialect import Declined
from relix_dialects.stored import Json
from relix_dialects.types import (
    IN_MICROSECONDS,
    KINDS,
    MAX_DIGITS,
    Converted,
    Exact,
    Forest,
    ListOf,
    MapOf,
    Mixed,
    Plain,
    StructOf,
    ValueType,
    exact,
    kind_of,
)


def default_physical_type(type_: Type) -> ValueType:
    """The physical type of a declared type, until the data says more."""
    if isinstance(type_, ArrayType):
        return ListOf(default_physical_type(type_.element))
    if isinstance(type_, StructType):
        return StructOf(tuple((name, default_physical_type(each)) for name, each in type_.fields))
    if isinstance(type_, SizedNumber):
        # An exact size is checked once the numbers are read. A double may be past what an exact number holds.
        return Plain.FLOAT if type_.name == "DOUBLE" else Plain.NUMBER
    return Plain[type_.name]


def language_type(type_: ValueType) -> Type:
    match type_:
        case ListOf():
            return ArrayType(language_type(type_.element))
        case StructOf():
            return StructType(tuple((name, language_type(each)) for name, each in type_.fields))
        case Converted():
            return language_type(type_.declared)
    return ScalarType.__members__.get(kind_of(type_).upper(), ANY)


def empty_type(type_: Type) -> ValueType:
    """The physical type of a column that has no values."""
    if isinstance(type_, ArrayType):
        return ListOf(empty_type(type_.element))
    if isinstance(type_, StructType):
        return StructOf(tuple((name, empty_type(each)) for name, each in type_.fields))
    return exact(1) if type_ is ScalarType.NUMBER else Plain.NULL if type_ is ANY else default_physical_type(type_)


def members_of(type_: ValueType) -> tuple[ValueType, ...]:
    return type_.members if isinstance(type_, Mixed) else () if type_ is Plain.NULL else (type_,)


def require_computable(type_: ValueType) -> None:
    """Declines a source's column whose values only get their type once they are here."""
    if type_ is Plain.ANY or isinstance(type_, Json):
        raise Declined("a column of no fixed type is only typed here")
    if isinstance(type_, Converted):
        raise Declined(f"{type_.label} is not stored as its declared type, and is converted here")


def unify(types: Iterable[ValueType], capped: bool) -> ValueType:
    """The type that holds every value of these. If `capped`, whole digits give way to keep a number within 38."""
    result: ValueType = Plain.NULL
    for each in types:
        result = _unify(result, each, capped)
    return result


def _unify(a: ValueType, b: ValueType, capped: bool) -> ValueType:
    if a == b or b is Plain.NULL:
        return a
    if a is Plain.NULL:
        return b
    require_computable(a)
    require_computable(b)
    if kind_of(a) != kind_of(b) or isinstance(a, Mixed):
        members = (*members_of(a), *members_of(b))
        by_kind = (unify((each for each in members if kind_of(each) == kind), capped) for kind in KINDS)
        return Mixed(tuple(each for each in by_kind if each is not Plain.NULL))
    match a, b:
        case Exact(), Exact():
            whole, scale = max(a.whole, b.whole), max(a.scale, b.scale)
            if scale == 0 and all(each.integer or each.whole < whole for each in (a, b)) and whole <= 19:
                return Exact(whole, integer=True)
            return exact(min(whole, MAX_DIGITS - scale) if capped else whole, scale)
        case ListOf(), ListOf():
            return ListOf(_unify(a.element, b.element, capped))
        case Forest(), Forest():
            row = _unify(a.row, b.row, capped)
            if a.name != b.name or not isinstance(row, StructOf):
                raise QueryExecutionError("two TREEs whose columns differ in name cannot be mixed or compared")
            return Forest(row, a.name)
        case Forest(), ListOf():
            return _unify(a.opened, b, capped)
        case ListOf(), Forest():
            return _unify(a, b.opened, capped)
        case StructOf(), StructOf() if [name for name, _ in a.fields] == [name for name, _ in b.fields]:
            pairs = zip(a.fields, b.fields, strict=True)
            return StructOf(tuple((name, _unify(mine, theirs, capped)) for (name, mine), (_, theirs) in pairs))
        case StructOf() | MapOf(), _:
            return MapOf(unify((*_field_types(a), *_field_types(b)), capped))
    if Plain.DURATION_MONTHS in (a, b):
        return Plain.DURATION_MONTHS
    if a in IN_MICROSECONDS or b in IN_MICROSECONDS:
        return a if a in IN_MICROSECONDS else b
    return Plain.FLOAT if Plain.FLOAT in (a, b) else Plain.NUMBER


def _field_types(type_: ValueType) -> list[ValueType]:
    if isinstance(type_, MapOf):
        return [type_.value]
    assert isinstance(type_, StructOf)
    return [each for _, each in type_.fields]


def part_types(type_: ValueType) -> list[ValueType]:
    """The types directly inside one."""
    match type_:
        case ListOf():
            return [type_.element]
        case Forest():
            return [type_.row]
        case StructOf() | MapOf():
            return _field_types(type_)
    return list(type_.members) if isinstance(type_, Mixed) else []


def contains(type_: ValueType, wanted: type | Plain) -> bool:
    """Whether a type, or one inside it, is of that class or is that plain type."""
    return type_ is wanted or type(type_) is wanted or any(contains(each, wanted) for each in part_types(type_))
