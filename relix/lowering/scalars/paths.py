"""Reading a struct's fields."""

from __future__ import annotations

from sqlglot import exp

from relix.lowering.representation import require_computable
from relix.lowering.scalars import json_values, nested
from relix.lowering.scalars.mixed import narrow_to_kind, null_after
from relix_dialects import portable as sql
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, type_of
from relix_dialects.stored import Json
from relix_dialects.types import Converted, MapOf, Plain, StructOf


def field_named(value: Expr, name: str, ignore_case: bool = True) -> Expr:
    """The field of that name, by default ignoring case unless one is spelled exactly so. NULL where there is none."""
    if isinstance(type_of(value), Json):
        return json_values.follow(value, name)
    if not nested.has_parts(value, "struct"):
        require_computable(type_of(value))
    value = narrow_to_kind(value, "struct")
    type_ = type_of(value)
    if isinstance(type_, StructOf | Converted):
        fields = nested.fields_of(value)
        matches = [f for n, f in fields if n == name] + [
            f for n, f in fields if ignore_case and n.lower() == name.lower()
        ]
        return matches[0] if matches else null_after([value])
    if not isinstance(type_, MapOf):
        return null_after([value])

    def first_entry(entries: Expr, folded: bool) -> Expr:
        def named(entry: Expr) -> Expr:
            key = nested.part(entry, "key", Plain.STRING)
            key = sql.call(Op.LOWER, Plain.STRING, key) if folded else key
            return sql.binary_predicate(exp.EQ, key, sql.literal(name.lower() if folded else name))

        return sql.call(Op.ELEMENT, nested.element_type(type_), nested.filter_elements(entries, named), sql.literal(1))

    def look_up(entries: Expr) -> Expr:
        entry = sql.coalesce(
            nested.element_type(type_), *(first_entry(entries, each) for each in (False, True)[: 1 + ignore_case])
        )
        return nested.part(entry, "value", type_.value)

    return sql.let(value, look_up)
