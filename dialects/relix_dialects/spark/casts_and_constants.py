"""Spark's types, constants, lambdas and errors.

A TIME is a BIGINT of microseconds since midnight, since Spark's own type is new and takes few operations.
Nested values are laid out as `relix_dialects.types` says.
"""

from __future__ import annotations

from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from itertools import count, islice
from typing import Any

from sqlglot import exp

from relix_dialects.dialect import Declined, Translation, Translations
from relix_dialects.operations import Op
from relix_dialects.portable import Constant, Expr, MetaKey, constant_of, type_of, walk_scope
from relix_dialects.sql import cast, function, number, string
from relix_dialects.templates import fill
from relix_dialects.translations.failures import concat_texts, tag_message
from relix_dialects.types import (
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
    kind_of,
)

GREATEST_INT = 2**31 - 1
MICROSECOND = timedelta(microseconds=1)

_LARGEST_REPEATED = 40
_elements = count()
_TYPE_NAMES = {
    Plain.NULL: "VOID",
    Plain.FLOAT: "DOUBLE",
    Plain.STRING: "STRING",
    Plain.BINARY: "BINARY",
    Plain.BOOLEAN: "BOOLEAN",
    Plain.DATE: "DATE",
    Plain.TIME: "BIGINT",
    Plain.TIMESTAMP: "TIMESTAMP",
    Plain.DURATION: "INTERVAL DAY TO SECOND",
    Plain.ANY: "STRING",
}

# On a lambda: how many levels of lambdas it holds, itself included.
_HEIGHT = MetaKey[int]("height")
_FAILS = MetaKey[bool]("fails")


def type_name(type_: ValueType) -> str:
    """No user's text is in it: fields are named by position or by kind."""
    match type_:
        case Exact():
            return "BIGINT" if type_.integer else f"DECIMAL({min(type_.precision, MAX_DIGITS)}, {type_.scale})"
        case ListOf():
            return f"ARRAY<{type_name(type_.element)}>"
        case StructOf():
            fields = ", ".join(f"f{i}: {type_name(each)}" for i, (_, each) in enumerate(type_.fields))
            return f"STRUCT<{fields or 'empty: VOID'}>"
        case MapOf():
            return f"ARRAY<STRUCT<key: STRING, value: {type_name(type_.value)}>>"
        case Forest():
            return type_name(type_.held)
        case Mixed():
            return "STRUCT<" + ", ".join(f"`{kind_of(each)}`: {type_name(each)}" for each in type_.members) + ">"
        case Converted():
            return type_name(type_.stored)
    if type_ is Plain.NUMBER:
        raise Declined("Spark has no number of unknown scale")
    if type_ not in _TYPE_NAMES:
        raise Declined(f"Spark has no type for a {type_.name}")
    return _TYPE_NAMES[type_]


def cast_to(value: Expr, type_: ValueType) -> Expr:
    return cast(value, type_name(type_))


def number_constant(value: Decimal, type_: ValueType) -> Expr:
    """With just the decimal places of `type_`."""
    if not isinstance(type_, Exact):
        return number(f"{value:f}D")
    text = f"{value:.{type_.scale}f}"
    if len(text.lstrip("-0").replace(".", "")) > MAX_DIGITS:
        raise Declined(f"Spark's numbers have {MAX_DIGITS} digits at most")
    return number(text if type_.integer or type_.scale else f"{text}BD")


def constant(value: Constant, type_: ValueType) -> Expr:
    match value:
        case bool():
            return exp.Boolean(this=value)
        case str() if "\0" in value:
            # Its escape would run together with any digits after it.
            return function("CONCAT_WS", function("CHR", number(0)), *map(string, value.split("\0")))
        case str():
            return string(value)
        case bytes():
            return exp.Var(this=f"X'{value.hex()}'")
        case Decimal():
            return number_constant(value, type_)
        case datetime():
            return exp.Var(this=f"TIMESTAMP '{value.replace(tzinfo=None).isoformat(' ')}'")
        case date():
            return exp.Var(this=f"DATE '{value.isoformat()}'")
        case time():
            return number(f"{(datetime.combine(date.min, value) - datetime.min) // MICROSECOND}L")
        case timedelta():
            clock = (datetime.min + abs(value) % timedelta(days=1)).time()
            return exp.Var(this=f"INTERVAL '{'-' * (value.days < 0)}{abs(value).days} {clock}' DAY TO SECOND")
        case None:
            return exp.Null()
    raise Declined("Spark has no constant of this type")


def as_int(translated: Expr) -> Expr:
    """A count or a position, which Spark takes in 32 bits only."""
    if type(translated) is not exp.Literal or not translated.this.lstrip("-").isdigit():
        return cast(translated, "INT")
    if abs(int(translated.this)) > GREATEST_INT:
        raise Declined("Spark counts positions in 32 bits")
    return translated


def variable(name: str) -> Expr:
    """Stands for a lambda's argument until `lambda_of` binds it."""
    return exp.Placeholder(this=name)


def lambda_of(body: Expr, *names: str) -> Expr:
    """Arguments are named by how many lambdas lie inside, so the same query is always the same text."""
    holder = exp.Paren(this=body.copy())
    height = 1 + max((_HEIGHT.get(each) or 0 for each in holder.find_all(exp.Lambda)), default=0)
    arguments = {name: f"{letter}{height}" for name, letter in zip(names, "vw", strict=False)}
    for use in list(holder.find_all(exp.Placeholder)):
        if use.name in arguments:
            use.replace(exp.Var(this=arguments[use.name]))
    result = exp.Lambda(this=holder.this, expressions=[exp.Identifier(this=each) for each in arguments.values()])
    _HEIGHT.set(result, height)
    return result


def transform_array(elements: Expr, body: Callable[[Expr], Expr]) -> Expr:
    """The array of `body(element)`."""
    name = f"element{next(_elements)}"
    return function("TRANSFORM", elements, lambda_of(body(variable(name)), name))


def evaluate_once(value: Expr, body: Callable[[Expr], Expr]) -> Expr:
    """`body(value)` for a body that repeats its argument. Spark compiles no lambda, so a small value is repeated."""
    if next(islice(value.walk(), _LARGEST_REPEATED, None), None) is None:
        return body(value)
    return function("GET", transform_array(function("ARRAY", value), body), number(0))


def apply_template(text: str, value: Expr, **placeholders: Expr) -> Expr:
    """Fills a template with `value` for $x, however often $x occurs."""
    if text.count("$x") == 1:
        return fill(text, x=value, **placeholders)
    return evaluate_once(value, lambda x: fill(text, x=x, **placeholders))


def unary_template(text: str) -> Translation:
    """A named operation of one argument, $x."""
    return lambda node, parts: apply_template(text, parts["expressions"][0])


def failure(*message: Expr) -> Expr:
    """Of the type VOID, which goes with any other."""
    return function("RAISE_ERROR", concat_texts(tag_message(list(message))))


def can_fail(translated: Expr) -> bool:
    """Whether a translated expression contains a `fail`, outside any subquery."""
    return any(_FAILS.get(node) for node in walk_scope([translated]) if type(node) is exp.Cast)


def _fail(node: Expr, parts: dict[str, Any]) -> Expr:
    translated = cast_to(failure(*parts["expressions"]), type_of(node))
    _FAILS.set(translated, True)
    return translated


CASTS_AND_CONSTANTS: Translations = {
    exp.Literal: lambda node, parts: constant(constant_of(node), type_of(node)),
    Op.FAIL: _fail,
}
