"""Functions that pick one of their arguments. They evaluate only what they need, and convert nothing."""

from __future__ import annotations

from collections.abc import Sequence

from relix.algebra.types import ANY, BOOLEAN, STRING, Type, shared_type
from relix.lowering.context import Context
from relix.lowering.functions.family import Family
from relix.lowering.scalars.expressions import of_type
from relix.lowering.scalars.mixed import choose, common, convert
from relix_dialects import portable as sql
from relix_dialects.portable import Expr
from relix_dialects.types import Plain

FAMILY = Family("conditional")
define = FAMILY.define


def _shared(types: Sequence[Type | None]) -> Type:
    return shared_type(each for each in types if each)


@define("IIf", [BOOLEAN, ANY, ANY], returns=lambda types: _shared(types[1:]), takes_null=True)
def _if(context: Context, condition: Expr, then: Expr, otherwise: Expr) -> Expr:
    test = convert(of_type(context, condition, BOOLEAN, "the condition of IIf"), Plain.BOOLEAN)
    if sql.may_repeat(test):
        return choose(context, [(test, then), (sql.negation(test), otherwise)])
    return choose(context, [(sql.literal(True), then), (sql.literal(False), otherwise)], subject=test)


@define("Coalesce", [ANY], returns=_shared, variadic=True, takes_null=True)
def _coalesce(context: Context, *arguments: Expr) -> Expr:
    values, type_ = common(context, arguments)
    return sql.coalesce(type_, *values)


@define("Nz", [ANY], [ANY, ANY], returns=lambda types: _shared([*types, STRING][:2]), takes_null=True)
def _or_blank(context: Context, value: Expr, otherwise: Expr | None = None) -> Expr:
    return _coalesce(context, value, sql.literal("") if otherwise is None else otherwise)
