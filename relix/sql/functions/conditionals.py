"""SQL's functions that pick one of their arguments."""

from __future__ import annotations

from functools import partial

from relix.algebra.scalars import Scalar
from relix.sql.functions.family import Family
from relix.sql.scalars.casts import unify
from relix.sql.scalars.operators import as_predicate, compare
from relix.sql.scalars.typed import NULL, call, is_null, repeatable, switch, type_of

FAMILY = Family()


@FAMILY.define("coalesce", "ifnull")
def _coalesce(first: Scalar, *rest: Scalar) -> Scalar:
    return call("Coalesce", *unify([first, *rest], "COALESCE"))


@FAMILY.define("nullif")
def _null_if(value: Scalar, other: Scalar) -> Scalar:
    if type_of(value) == type_of(other) or is_null(value) or is_null(other):
        return call("NULLIF", value, other)
    return switch(compare(repeatable(value), "=", other), NULL, value)


@FAMILY.define("if")
def _if(test: Scalar, then: Scalar, otherwise: Scalar) -> Scalar:
    return switch(as_predicate(test), *unify([then, otherwise], "IF"))


def _extreme(function: str, first: Scalar, *rest: Scalar) -> Scalar:
    """SQL's skip NULLs, so each argument that is one gives way to another."""
    values = [repeatable(each) for each in unify([first, *rest], function) if not is_null(each)]
    if len(values) < 2:
        return values[0] if values else NULL
    return call(function, *(call("Coalesce", each, *values[:at], *values[at + 1 :]) for at, each in enumerate(values)))


FAMILY.define("greatest")(partial(_extreme, "GREATEST"))
FAMILY.define("least")(partial(_extreme, "LEAST"))
