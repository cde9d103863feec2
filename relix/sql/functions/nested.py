"""SQL's functions of lists, structs and JSON."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import partial

from relix.algebra.heading import Column, Heading
from relix.algebra.operators.subqueries import OuterColumn
from relix.algebra.scalars import And, ArrayValue, InArray, IsNull, Literal, Ref, Scalar, StructValue
from relix.algebra.types import ANY, DATE, DURATION, NUMBER, STRING, TIMESTAMP, ArrayType, StructType
from relix.analysis.schema.column_resolution import resolve
from relix.sql.functions.family import Family
from relix.sql.parsing import unsupported
from relix.sql.scalars.casts import as_text, coerce, unify
from relix.sql.scalars.operators import is_in
from relix.sql.scalars.typed import (
    FALSE,
    ONE,
    TRUE,
    ZERO,
    call,
    is_null,
    repeatable,
    require_text,
    switch,
    text_of,
    type_of,
    typed,
    value_of,
    whole_number_of,
)

FAMILY = Family()
_JSON_STEP = re.compile(r'\.([^."\[\]*]+)|\."([^"\\]*)"|\[([0-9]{1,18})\]')

FAMILY.same_as("CARDINALITY", "array_length")
FAMILY.same_as("SQL_JSON_LENGTH", "json_array_length")


@FAMILY.define("list_value", "list_pack")
def array(*elements: Scalar) -> Scalar:
    return ArrayValue(tuple(unify(elements, "this list")))


@FAMILY.define("list_extract", "list_element", "array_extract")
def element(value: Scalar, index: Scalar) -> Scalar:
    """`value[index]`"""
    if (name := text_of(index)) is not None:
        return field(value, [name])
    if type_of(value) is not STRING:
        return call("ELEMENT", value, index)
    if not whole_number_of(index):
        raise unsupported("a text's character at a position that is 0 or not a constant", hint="use substring")
    return call("SQL_SUBSTRING", value, index, 1)


@FAMILY.define("struct_extract")
def _struct_extract(value: Scalar, name: Scalar) -> Scalar:
    return field(value, [require_text(name, "the name of a field")])


def field(value: Scalar, path: Sequence[str]) -> Scalar:
    """`value.name.name`"""
    if not path:
        return value
    type_ = resolve(Ref(("", "", *path)), Heading((Column("", type_of(value), ("", "")),))).type
    if isinstance(value, OuterColumn):
        parts = (*value.parts, *path)
        return typed(OuterColumn(parts[-1], type_, ".".join(parts[:-1]).lower(), parts=parts), type_)
    if isinstance(value, Ref):
        return typed(Ref((*value.parts, *path)), type_)
    if isinstance(value, StructValue):
        return field(value.values[[name.lower() for name in value.names].index(path[0].lower())], path[1:])
    raise unsupported("a field of a computed struct", hint="name the struct in a subquery in FROM")


@FAMILY.define("list_contains", "array_contains", "list_has", "array_has")
def contains_element(elements: Scalar, sought: Scalar) -> Scalar:
    """Unlike ∈, this is false where only a NULL element leaves it open."""
    if isinstance(known := value_of(elements), ArrayValue) and all(map(_is_constant, known.elements)):
        if members := [each for each in known.elements if not is_null(each)]:
            return is_in(sought, members)
        return switch(IsNull(sought, negated=True), FALSE)
    own = type_of(elements)
    sought = coerce(repeatable(sought), own.element if isinstance(own, ArrayType) else ANY)
    are_known = And((IsNull(repeatable(elements), negated=True), IsNull(sought, negated=True)))
    return switch(are_known, switch(InArray(sought, elements), TRUE, FALSE))


def _is_constant(value: Scalar) -> bool:
    return isinstance(value, Literal) or whole_number_of(value) is not None


@FAMILY.define("list_append", "array_append")
def _append(elements: Scalar, last: Scalar) -> Scalar:
    """A NULL list counts as empty."""
    own = type_of(repeatable(elements))
    added = array(coerce(repeatable(last), own.element if isinstance(own, ArrayType) else ANY))
    return added if is_null(elements) else switch(IsNull(elements), added, call("ARRAY_CAT", elements, added))


@FAMILY.define("array_to_string")
def _join_elements(elements: Scalar, between: Scalar) -> Scalar:
    return call("SQL_ARRAY_TO_STRING", elements, between)


def series(function: str, first: Scalar, last: Scalar | None = None, step: Scalar | None = None) -> Scalar:
    if last is None:
        first, last = ZERO, first
    if step is not None and type_of(step := coerce(step, DURATION) if text_of(step) else step) is DURATION:
        return call(function, coerce(first, TIMESTAMP), coerce(last, TIMESTAMP), step)
    if DATE in (type_of(first), type_of(last)):
        raise unsupported("a series of dates without an INTERVAL as its step")
    return call(function, coerce(first, NUMBER), coerce(last, NUMBER), step or ONE)


FAMILY.define("generate_series")(partial(series, "GENERATE_SERIES"))
FAMILY.define("range")(partial(series, "SQL_RANGE"))


def _json_steps(path: Scalar) -> list[str | int]:
    if (position := whole_number_of(path)) is not None and position >= 0:
        return [position]
    text = require_text(path, "a JSON path")
    if not text.startswith(("$", "/")):
        return [text]
    if not re.fullmatch(rf"\$(?:{_JSON_STEP.pattern})*", text):
        raise unsupported(f"the JSON path '{text}'", hint='write $, then steps like .name, ."any key" and [0]')
    return [int(index) if index else name or quoted for name, quoted, index in _JSON_STEP.findall(text)]


@FAMILY.define("json_extract", "json_extract_path")
def json_at(value: Scalar, path: Scalar) -> Scalar:
    """`value -> path`. JSON in a text gives text. Nested values, such as a database's json column, give theirs."""
    if type_of(value) is STRING:
        return call("SQL_JSON", value, _json_path(path))
    if type_of(value) is not ANY and not isinstance(type_of(value), StructType | ArrayType):
        raise unsupported(f"a JSON path into a {type_of(value)}")
    for step in _json_steps(path):
        if isinstance(step, int):
            value = call("ELEMENT", value, step + 1)
        else:
            value = call("SQL_JSON_FIELD", value, step) if type_of(value) is ANY else field(value, [step])
    return value


@FAMILY.define("json_extract_string", "json_extract_path_text")
def json_text_at(value: Scalar, path: Scalar) -> Scalar:
    """`value ->> path`"""
    if type_of(value) is STRING:
        return call("SQL_JSON_TEXT", value, _json_path(path))
    found = json_at(value, path)
    return as_text(found) if type_of(found) is STRING else call("SQL_JSON_SCALAR", found)


def _json_path(path: Scalar) -> str:
    steps = _json_steps(path)
    if any(isinstance(step, str) and re.search(r'["\\]|^\*$', step) for step in steps):
        raise unsupported("a JSON key that is * or holds a quote or a backslash")
    return "$" + "".join(f"[{step}]" if isinstance(step, int) else f'."{step}"' for step in steps)
