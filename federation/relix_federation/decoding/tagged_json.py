"""Tagged JSON: takes JSON apart in DuckDB without losing a digit.

This package reads the tagged JSON of the DuckDB dialect, where each tag that `encode` writes is represented as a number
is. It has no whitespace between tokens, so its first characters show a value's kind.
"""

from __future__ import annotations

from relix_dialects.duckdb.json_text import tag_json, untag_json
from relix_dialects.duckdb.templates import field, list_transform, struct
from relix_dialects.portable import Expr
from relix_dialects.templates import fill


def to_tagged_json(text: Expr, otherwise: Expr) -> Expr:
    """Converts JSON text to tagged JSON; `otherwise` is evaluated for text that is not JSON."""
    template = "CASE WHEN $text IS NOT NULL THEN COALESCE(CAST(try(json($marked)) AS VARCHAR), $otherwise) END"
    return fill(template, text=text, marked=tag_json(text), otherwise=otherwise)


def scalar_or(text: Expr, tagged: Expr) -> Expr:
    """`tagged`, which is the text as tagged JSON; a plain string or number gets there without being parsed."""
    template = """CASE WHEN regexp_full_match($text, $string) THEN '" ' || substr($text, 2)
        WHEN regexp_full_match($text, $number) THEN '"' || $text || ' "' ELSE $tagged END"""
    return fill(template, text=text, string=r'"[^"\\\x00-\x1f]*"', number=r"-?[0-9]+(?:\.[0-9]+)?d?", tagged=tagged)


def kind(value: Expr) -> Expr:
    """The kind of a tagged value: one of KINDS, or NULL."""
    template = """
        CASE WHEN starts_with($v, '" ') THEN 'string' WHEN starts_with($v, '"@') THEN split_part(substr($v, 3), ':', 1)
             WHEN starts_with($v, '"') THEN 'number' WHEN starts_with($v, '{') THEN 'struct'
             WHEN starts_with($v, '[') THEN 'array' WHEN $v <> 'null' THEN 'boolean' END"""
    return fill(template, v=value)


def string_text(value: Expr) -> Expr:
    return fill("substr(json_extract_string($v, '$'), 2)", v=value)


def number_text(value: Expr) -> Expr:
    return fill("left(substr($v, 2), -2)", v=value)


def temporal_text(value: Expr) -> Expr:
    return fill("""rtrim(substr($v, strpos($v, ':') + 1), '" ')""", v=value)


def json_text(value: Expr) -> Expr:
    """The JSON text as it was before tagging, but for its whitespace."""
    return untag_json(value)


def array_elements(value: Expr) -> Expr:
    return fill("CAST(json_extract($v, '$[*]') AS VARCHAR[])", v=value)


def key(name: str) -> str:
    return f" {name}"


def name_of(key: Expr) -> Expr:
    return fill("substr($key, 2)", key=key)


def _parts(value: Expr) -> Expr:
    return fill("CAST(json_extract($v, '$.*') AS VARCHAR[])", v=value)


def entries(value: Expr) -> Expr:
    """An object as a list of pairs: a key, and its value."""
    return fill("list_zip(json_keys($v), $parts)", v=value, parts=_parts(value))


def unpack_object(value: Expr) -> Expr:
    """An object as a struct of two lists: its fields' `names`, and their values, the `parts`."""
    return struct(names=list_transform(fill("json_keys($v)", v=value), name_of), parts=_parts(value))


def part_at(opened_object: Expr, position: Expr | int) -> Expr:
    return fill("list_extract($parts, $position)", parts=field(opened_object, "parts"), position=position)


def position_of(names: Expr, name: str) -> Expr:
    """The position of a name in a list: as it is spelled, or else in another case. NULL if it is absent."""
    template = "COALESCE(list_position($names, $name), list_position($folded, lower($name)))"
    return fill(
        template, names=names, name=name, folded=list_transform(names, lambda other: fill("lower($other)", other=other))
    )


def part_named(opened_object: Expr, name: str) -> Expr:
    return part_at(opened_object, position_of(field(opened_object, "names"), name))
