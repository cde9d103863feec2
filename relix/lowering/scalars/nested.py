"""Building and taking apart arrays, structs, maps and mixed values, as `relix_dialects.types` lays them out."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from relix_dialects import portable as sql
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, type_of
from relix_dialects.types import Converted, Forest, ListOf, MapOf, Mixed, Plain, StructOf, ValueType, kind_of


def record(type_: ValueType, fields: Sequence[tuple[str, Expr]]) -> Expr:
    """A struct with exactly these field names, which must be those of the representation of `type_`."""
    parts = [part for name, value in fields or [("empty", sql.null())] for part in (sql.literal(name), value)]
    return sql.call(Op.STRUCT, type_, *parts)


def struct(fields: Sequence[tuple[str, Expr]]) -> Expr:
    type_ = StructOf(tuple((name, type_of(value)) for name, value in fields))
    return record(type_, [(f"f{index}", value) for index, (_, value) in enumerate(fields)])


def part(value: Expr, name: str, type_: ValueType) -> Expr:
    return sql.call(Op.FIELD, type_, value, sql.literal(name))


def has_parts(value: Expr, kind: str) -> bool:
    """Whether `value` is a source's array or struct that the source can take apart, though not compute on."""
    type_ = type_of(value)
    return isinstance(type_, Converted) and bool(type_.parts) and kind_of(type_) == kind


def fields_of(value: Expr) -> list[tuple[str, Expr]]:
    type_ = type_of(value)
    if isinstance(type_, Converted) and isinstance(type_.declared, StructOf):
        pairs = zip(type_.declared.fields, type_.parts, strict=True)
        return [(name, part(value, name, each)) for (name, _), each in pairs]
    assert isinstance(type_, StructOf)
    return [(name, part(value, f"f{index}", each)) for index, (name, each) in enumerate(type_.fields)]


def member(value: Expr, type_: ValueType) -> Expr:
    """A mixed value if it is of this member type, else NULL."""
    return part(value, kind_of(type_), type_)


def mixed(type_: Mixed, members: dict[str, Expr]) -> Expr:
    """A mixed value from its members by kind. The caller makes it NULL where none is set."""
    return record(type_, [(kind_of(each), members.get(kind_of(each), sql.null(each))) for each in type_.members])


def entry(key: Expr, value: Expr) -> Expr:
    """One element of a map."""
    return record(_entry_type(type_of(value)), [("key", key), ("value", value)])


def _entry_type(value: ValueType) -> StructOf:
    return StructOf((("key", Plain.STRING), ("value", value)))


def element_type(type_: ValueType) -> ValueType:
    if isinstance(type_, MapOf):
        return _entry_type(type_.value)
    if isinstance(type_, Converted):
        return type_.parts[0]
    assert isinstance(type_, ListOf)
    return type_.element


def map_elements(elements: Expr, body: Callable[[Expr], Expr]) -> Expr:
    """The array of `body(element)`."""
    element = sql.variable(element_type(type_of(elements)))
    sql.BOUND_ARRAY.set(element, elements)
    result = body(element)
    return sql.binding(Op.MAP_ELEMENTS, ListOf(type_of(result)), elements, element, result)


def map_entries(entries: Expr, body: Callable[[Expr, Expr], Expr]) -> Expr:
    """The array of `body(key, value)` over a map."""
    type_ = type_of(entries)
    assert isinstance(type_, MapOf)
    return map_elements(entries, lambda one: body(part(one, "key", Plain.STRING), part(one, "value", type_.value)))


def map_values(entries: Expr, change: Callable[[Expr], Expr]) -> Expr:
    changed = map_entries(entries, lambda key, value: entry(key, change(value)))
    element = element_type(type_of(changed))
    assert isinstance(element, StructOf)
    return sql.typed(changed, MapOf(element.fields[1][1]), changed.expressions)


def filter_elements(elements: Expr, predicate: Callable[[Expr], Expr]) -> Expr:
    element = sql.variable(element_type(type_of(elements)))
    return sql.binding(Op.FILTER_ELEMENTS, type_of(elements), elements, element, predicate(element))


def unless_null(value: Expr, body: Callable[[Expr], Expr]) -> Expr:
    """`body(value)`, or NULL for NULL."""

    def apply(bound: Expr) -> Expr:
        result = body(bound)
        return sql.case(type_of(result), [(sql.is_not_null(bound), result)])

    return sql.let(value, apply)


def forest(entries: Expr, name: str) -> Expr:
    """An array of (level, row) as the forest that it holds."""
    element = element_type(type_of(entries))
    assert isinstance(element, StructOf)
    row = element.fields[1][1]
    assert isinstance(row, StructOf)
    return sql.call(Op.PHYSICAL_CAST, Forest(row, name), entries)


def _with_row(one: Expr, change: Callable[[Expr], Expr]) -> Expr:
    level, (name, row) = fields_of(one)
    return struct([level, (name, change(row))])


def map_parts(value: Expr, change: Callable[[Expr], Expr]) -> Expr:
    """A nested or mixed value with `change`, which keeps kinds, applied to each of its direct parts."""
    type_ = type_of(value)
    match type_:
        case ListOf():
            return map_elements(value, change)
        case Forest():
            changed = map_elements(sql.call(Op.PHYSICAL_CAST, type_.held, value), lambda one: _with_row(one, change))
            return forest(changed, type_.name)
        case MapOf():
            return map_values(value, change)
        case StructOf():
            return unless_null(value, lambda v: struct([(name, change(field)) for name, field in fields_of(v)]))
    assert isinstance(type_, Mixed)

    def rebuild(bound: Expr) -> Expr:
        changed = [(kind_of(one), change(member(bound, one))) for one in type_.members]
        return record(Mixed(tuple(type_of(one) for _, one in changed)), changed)

    return unless_null(value, rebuild)
