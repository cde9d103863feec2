"""Typed scalars. Each node caches its type, and a reference gets its own when it is made, so no heading is needed."""

from __future__ import annotations

import re
from decimal import Decimal
from typing import TypeVar

from relix.algebra.desugar import forms
from relix.algebra.heading import Heading
from relix.algebra.node import Node, derive_cached, postorder
from relix.algebra.operators.subqueries import Subquery
from relix.algebra.relations import Rel
from relix.algebra.scalars import (
    Argument,
    Arithmetic,
    Call,
    In,
    Literal,
    Parameter,
    Ref,
    Scalar,
    constant,
    number_of,
)
from relix.algebra.symbols import Function
from relix.algebra.types import DURATION, NUMBER, ScalarType, Type
from relix.analysis.schema.properties import parts_and_bodies
from relix.analysis.schema.scalar_types import type_from_parts
from relix.errors import AnalysisError
from relix.lowering.functions import FUNCTIONS
from relix.sql.parsing import unsupported

S = TypeVar("S", bound=Scalar)

NULL, TRUE, FALSE = Literal(None), Literal(True), Literal(False)
ZERO, ONE = Literal(Decimal(0)), Literal(Decimal(1))
PLAIN_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")
# A comparison with a bare NULL is refused in Relix text, so this stands for one.
UNKNOWN = In(ONE, (NULL,))


def typed(scalar: S, type_: Type, is_double: bool = False) -> S:
    """Notes the type of a reference or a subquery, which its parts do not tell."""
    scalar.__dict__.update(_sql_type=type_, _is_double=is_double)
    return scalar


def reference_to(name: str, value: Scalar) -> Ref:
    """The column `name`, which holds `value`."""
    return typed(Ref((name,)), type_of(value), is_double(value))


def type_of(scalar: Scalar) -> Type:
    """Checks a scalar, and gives its type."""

    def derive(each: Scalar) -> Type:
        return type_from_parts(each, [part.__dict__["_sql_type"] for part in each.children], Heading())

    return derive_cached(scalar, "_sql_type", derive)


def is_double(scalar: Scalar) -> bool:
    """Whether DuckDB computes in floating point a number that is exact here. It then rounds and prints otherwise."""

    def derive(each: Scalar) -> bool:
        if type_of(each) is not NUMBER or (isinstance(each, Call) and each.parts[0].endswith(("CAST", "QUOTIENT"))):
            return False
        if isinstance(each, Literal):
            return "e" in (each.text or "").lower()
        divides = isinstance(each, Arithmetic) and each.operator == "/"
        return divides or any(part.__dict__["_is_double"] for part in each.children)

    return derive_cached(scalar, "_is_double", derive)


def as_double(scalar: S) -> S:
    """Notes that DuckDB's result is a DOUBLE."""
    scalar.__dict__["_is_double"] = True
    return scalar


def call(name: str, *arguments: Scalar | str | int) -> Call:
    """A call of one of Relix's functions, whatever a session has defined under its name."""
    given = tuple(each if isinstance(each, Scalar) else constant(each) for each in arguments)
    function = FUNCTIONS[name.lower()]
    if signature := function.signature(len(given)):
        given = tuple(
            as_number(each) if takes == (NUMBER,) else each for each, takes in zip(given, signature, strict=True)
        )
    return Call((name,), given, function)


def as_number(value: Scalar) -> Scalar:
    """A constant text has no type yet, so it may stand for a number."""
    if (text := text_of(value)) is None:
        return value
    if not PLAIN_NUMBER.fullmatch(text.strip()):
        raise AnalysisError(f"'{text}' is not a number", value.span)
    return constant(Decimal(text))


def bind_calls(form: S) -> S:
    """Binds the calls in a desugared form. What has been typed is bound already."""
    if "_sql_type" in form.__dict__:
        return form
    form = form.map_children(bind_calls)
    if isinstance(form, Call) and form.function is None:
        return form.replace(function=FUNCTIONS[form.parts[0].lower()])
    return form


def switch(*parts: Scalar) -> Scalar:
    """CASE, from tests and their values in turn, and perhaps a last value."""
    return call("Switch", *parts)


def value_of(scalar: Scalar) -> Scalar:
    """A parameter's value, or any other scalar as it is."""
    return scalar.value if isinstance(scalar, Parameter) and scalar.value else scalar


def is_null(scalar: Scalar) -> bool:
    return value_of(scalar) == NULL


def text_of(scalar: Scalar) -> str | None:
    """The text of a constant string."""
    known = value_of(scalar)
    return known.value if isinstance(known, Literal) and isinstance(known.value, str) else None


def whole_number_of(scalar: Scalar) -> int | None:
    number = number_of(scalar)
    return int(number) if number is not None and number == number.to_integral_value() else None


def require_text(scalar: Scalar, what: str) -> str:
    if (text := text_of(scalar)) is None:
        raise unsupported(f"{what} that is not a constant text")
    return text


def null_of(type_: Type) -> Scalar:
    """A NULL that has this type, where Relix can write one."""
    if type_ is DURATION:
        return call("to_duration", NULL)
    if isinstance(type_, ScalarType) and type_ in forms.CAST_SAMPLES:
        return bind_calls(forms.cast(NULL, type_.name, True, None))
    return NULL


def reads_row(scalar: Scalar) -> bool:
    return any(isinstance(each, Ref | Argument | Subquery) for each in postorder(scalar))


def is_random(root: Node) -> bool:
    """Whether two evaluations in one run may differ. The clock is read once in a run."""

    def derive(node: Node) -> bool:
        if isinstance(node, Call) and isinstance(node.function, Function):
            draws = not node.function.repeatable and node.function.category != "datetime"
        else:
            draws = isinstance(node, Rel) and not node.is_repeatable
        return draws or any(map(is_random, parts_and_bodies(node)))

    return derive_cached(root, "_is_random", derive, parts_and_bodies)


def repeatable(scalar: S) -> S:
    """Checks a scalar that its translation writes out more than once."""
    if is_random(scalar):
        raise unsupported("a random value that is read twice", hint="compute it in a subquery in FROM")
    return scalar
