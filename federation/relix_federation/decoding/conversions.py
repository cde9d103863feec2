"""Decoders for a column that is stored as one type and declared as another, or whose type is not yet resolved."""

from __future__ import annotations

from functools import partial

from relix_dialects.duckdb.templates import Transform, cast_to, fail, field, list_transform
from relix_dialects.duckdb.text import display_text
from relix_dialects.portable import Expr
from relix_dialects.stored import AnyDepth
from relix_dialects.templates import fill
from relix_dialects.types import Converted, ListOf, MapOf, Mixed, Plain, StructOf, ValueType, exact, is_final, kind_of
from relix_federation.core.local_tables import Workspace
from relix_federation.decoding import tagged_json, texts
from relix_federation.decoding.decoders import (
    Decoder,
    failing_decoder,
    identity_decoder,
    list_decoder,
    map_decoder,
    map_values,
    struct_decoder,
    temporary_table,
    unnest_values,
)
from relix_federation.decoding.json_values import JsonTypeResolver
from relix_federation.decoding.scalars import number_decoder, text_decoder, without_double_tag

_NESTED = ("array", "struct")


def build_decoder(workspace: Workspace, values: Expr, stored: ValueType, declared: ValueType, label: str) -> Decoder:
    """Builds the decoder for the values of the query `values`. They are only scanned if their type depends on them."""
    if isinstance(stored, AnyDepth):
        return _json_decoder(workspace, values, _with_measured_depth(workspace, values, stored.declared), stored.label)
    if isinstance(stored, Converted):
        return build_decoder(workspace, values, stored.stored, stored.declared, stored.label)
    if is_final(stored) and (declared is Plain.ANY or _is_scalar_of(stored, declared)):
        return identity_decoder(stored)
    if stored is Plain.NULL:
        empty = default_type(declared)
        return Decoder(empty, lambda value: cast_to(fill("NULL"), empty))
    if stored is Plain.ANY or (stored is Plain.STRING and kind_of(declared) in _NESTED):
        return _json_decoder(workspace, values, declared, label)
    if stored is Plain.NUMBER and declared in (Plain.NUMBER, Plain.ANY):
        return number_decoder(workspace, values, label, doubles=True)
    if isinstance(stored, ListOf | StructOf | MapOf | Mixed) or kind_of(declared) in _NESTED:
        return _nested_decoder(workspace, values, stored, declared, label)
    text = partial(_conversion_text, stored=stored, declared=declared)
    decoder = text_decoder(workspace, map_values(values, text), declared, label).after(text)
    if {kind_of(stored), kind_of(declared)} != {"date", "timestamp"}:
        return decoder
    template = "CASE WHEN isinf($v) THEN $same ELSE $read END"
    return Decoder(decoder.type, lambda v: fill(template, v=v, same=cast_to(v, decoder.type), read=decoder.read(v)))


def default_type(declared: ValueType) -> ValueType:
    """The resolved type for a column that has no value to take one from."""
    match declared:
        case Plain.NUMBER:
            return exact(1)
        case Plain.ANY:
            return Plain.STRING
        case ListOf():
            return ListOf(default_type(declared.element))
        case StructOf():
            return StructOf(tuple((name, default_type(part)) for name, part in declared.fields))
    return declared


def _is_scalar_of(stored: ValueType, declared: ValueType) -> bool:
    return kind_of(stored) == kind_of(declared) and kind_of(stored) not in _NESTED


def _with_measured_depth(workspace: Workspace, values: Expr, declared: ValueType) -> ValueType:
    """An array type with the depth that the values have. Where depths differ, the elements are mixed."""
    element = declared
    while isinstance(element, ListOf):
        element = element.element
    if element is Plain.ANY:
        return ListOf(element)
    query = "SELECT DISTINCT length(v) - length(ltrim(v, '[')) FROM $values WHERE v <> '[]'"
    depths = workspace.run(fill(query, values=values)).fetchall()
    if len(depths) != 1:
        # JSON would not tell a date from a string.
        is_plain_json = element in (Plain.NUMBER, Plain.FLOAT, Plain.STRING, Plain.BOOLEAN)
        return ListOf(Plain.ANY) if depths and is_plain_json else declared
    for _ in range(depths[0][0]):
        element = ListOf(element)
    return element


def _json_decoder(workspace: Workspace, values: Expr, declared: ValueType, label: str) -> Decoder:
    def mark(text: Expr) -> Expr:
        failure = fail(f"{label} holds '", fill("left($text, 80)", text=text), "', which is not JSON")
        return tagged_json.scalar_or(text, tagged_json.to_tagged_json(text, failure))

    with temporary_table(workspace, map_values(values, mark)) as table:
        return JsonTypeResolver(workspace).decoder(table, declared, label).after(mark)


def _conversion_text(value: Expr, stored: ValueType, declared: ValueType) -> Expr:
    """The text through which one scalar becomes another."""
    if stored is Plain.NUMBER:
        bare = without_double_tag(value)
        return fill("COALESCE($shown, $bare)", shown=texts.number_display(texts.plain_number(bare)), bare=bare)
    text = display_text(value, stored)
    if stored is Plain.BINARY:
        # As Postgres writes it. No other type takes such text for one of its values.
        return fill("$prefix || $text", prefix="\\x", text=text)
    if (stored, declared) == (Plain.DATE, Plain.TIMESTAMP):
        return fill("$text || 'T00:00'", text=text)
    if (kind_of(stored), declared) == ("timestamp", Plain.DATE):
        return fill("replace($text, 'T00:00:00Z', '')", text=text)
    return text


def _nested_decoder(workspace: Workspace, values: Expr, stored: ValueType, declared: ValueType, label: str) -> Decoder:
    match stored, declared:
        case ListOf(element), ListOf() | Plain.ANY:
            wanted = declared.element if isinstance(declared, ListOf) else declared
            return list_decoder(build_decoder(workspace, unnest_values(values), element, wanted, label))
        case MapOf(stored_type), Plain.ANY:
            parts = map_values(unnest_values(values), partial(field, name="value"))
            return map_decoder(
                identity_decoder(Plain.STRING), build_decoder(workspace, parts, stored_type, declared, label)
            )
        case StructOf(fields), Plain.ANY:
            return _nested_decoder(
                workspace, values, stored, StructOf(tuple((name, declared) for name, _ in fields)), label
            )
        case ((StructOf() | MapOf()) as whole, StructOf(fields)):
            found = [_find_field(whole, name) for name, _ in fields]
            decoders = [
                (name, build_decoder(workspace, map_values(values, part), stored_type, wanted, f"{label}.{name}"))
                for (name, wanted), (stored_type, part) in zip(fields, found, strict=True)
            ]
            return struct_decoder(decoders, [part for _, part in found])
    message = f"{label} holds {kind_of(stored).upper()} values, but is declared as {kind_of(declared).upper()}"
    return failing_decoder(message, default_type(declared))


def _find_field(stored: StructOf | MapOf, name: str) -> tuple[ValueType, Transform]:
    """The type of a declared field, and the way to it. One that is not there is NULL."""
    if isinstance(stored, MapOf):

        def look_up(entries: Expr) -> Expr:
            position = tagged_json.position_of(list_transform(entries, partial(field, name="key")), name)
            return field(fill("list_extract($entries, $position)", entries=entries, position=position), "value")

        return stored.value, look_up
    alike = [i for i, (other, _) in enumerate(stored.fields) if other.lower() == name.lower()]
    if not alike:
        return Plain.NULL, lambda value: cast_to(fill("NULL"), Plain.NULL)
    index = min(alike, key=lambda i: stored.fields[i][0] != name)
    return stored.fields[index][1], partial(field, name=f"f{index}")
