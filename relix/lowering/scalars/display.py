"""Values as text: the language's display text, and JSON."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from sqlglot import exp

from relix.lowering.scalars import forests, nested
from relix_dialects import portable as sql
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, type_of
from relix_dialects.types import Forest, ListOf, MapOf, Mixed, Plain, StructOf, kind_of


def concat(parts: Sequence[str | Expr]) -> Expr:
    texts = [sql.literal(part) if isinstance(part, str) else part for part in parts]
    result = texts[0]
    for text in texts[1:]:
        result = sql.binary(exp.DPipe, Plain.STRING, result, text)
    return result


def display(value: Expr) -> Expr:
    """The display text; NULL for NULL."""
    return _render(value, _scalar_display, lambda name: name, "NULL", (", ", ": "))


def json_text(value: Expr) -> Expr:
    return _render(value, _scalar_json, _json_string, "null", (",", ":"))


def as_text(value: Expr) -> Expr:
    """A value's display text, or JSON for a nested value."""
    type_ = type_of(value)
    if type_ is Plain.NULL:
        return value
    if isinstance(type_, Mixed):
        members = type_.members
        return sql.let(
            value, lambda bound: sql.coalesce(Plain.STRING, *(as_text(nested.member(bound, each)) for each in members))
        )
    return json_text(value) if kind_of(type_) in ("array", "struct") else display(value)


def quote_value(value: Expr) -> Expr:
    """A value as an error shows it."""
    return concat(["'", value, "'"]) if type_of(value) is Plain.STRING else display(value)


def _scalar_display(value: Expr) -> Expr:
    return value if type_of(value) is Plain.STRING else sql.call(Op.DISPLAY, Plain.STRING, value)


def _json_string(text: Expr) -> Expr:
    return sql.call(Op.JSON_STRING, Plain.STRING, text)


def _scalar_json(value: Expr) -> Expr:
    text = _scalar_display(value)
    return text if kind_of(type_of(value)) in ("number", "boolean", "null") else _json_string(text)


def _render(
    root: Expr, scalar: Callable[[Expr], Expr], key: Callable[[Expr], Expr], null: str, separators: tuple[str, str]
) -> Expr:
    comma, colon = separators

    def part(value: Expr) -> Expr:
        return sql.coalesce(Plain.STRING, text(value), sql.literal(null))

    def enclose(opening: str, texts: Expr, closing: str | Expr, between: str = comma) -> Expr:
        return concat([opening, sql.call(Op.JOIN_TEXTS, Plain.STRING, texts, sql.literal(between)), closing])

    def fields(value: Expr, closing: str | Expr = "}") -> Expr:
        texts = [concat([key(sql.literal(name)), colon, part(field)]) for name, field in nested.fields_of(value)]
        return enclose("{", sql.call(Op.ARRAY, ListOf(Plain.STRING), *texts), closing)

    def up_to_children(row: Expr, name: str) -> Expr:
        return fields(row, concat([comma, key(sql.literal(name)), colon, "["]))

    def text(value: Expr) -> Expr:
        match type_of(value):
            case ListOf():
                return enclose("[", nested.map_elements(value, part), "]")
            case Forest():
                return enclose("[", forests.render_rows(value, up_to_children, comma), "]", between="")
            case MapOf():
                return enclose("{", nested.map_entries(value, lambda k, v: concat([key(k), colon, part(v)])), "}")
            case StructOf():
                return nested.unless_null(value, fields)
            case Mixed(members):
                return sql.let(
                    value, lambda v: sql.coalesce(Plain.STRING, *(text(nested.member(v, m)) for m in members))
                )
        return scalar(value)

    return text(root)
