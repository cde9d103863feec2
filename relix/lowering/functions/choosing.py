"""Functions that pick one of their arguments. They evaluate only what they need, and convert nothing."""

from __future__ import annotations

from collections.abc import Sequence

from sqlglot import exp

from relix.algebra.types import ANY, BOOLEAN, STRING, Type, shared_type
from relix.analysis.scalar_types import check_comparable
from relix.errors import AnalysisError, a_or_an
from relix.lowering.context import Context
from relix.lowering.functions.family import Family
from relix.lowering.scalars.comparison import alike, compare, kinds_of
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


def _switch_type(types: Sequence[Type | None]) -> Type:
    if wrong := next((each for each in types[:-1:2] if each not in (None, ANY, BOOLEAN)), None):
        raise AnalysisError(f"a condition of CASE or Switch must be a test, not {a_or_an(wrong)}")
    return _shared([*types[1::2], *types[len(types) // 2 * 2 :]])


@define("Switch", [BOOLEAN, ANY], [BOOLEAN, ANY, ANY], returns=_switch_type, variadic=True, takes_null=True)
def _switch(context: Context, *arguments: Expr) -> Expr:
    tests = [convert(of_type(context, each, BOOLEAN, "a condition"), Plain.BOOLEAN) for each in arguments[:-1:2]]
    branches = list(zip(tests, arguments[1::2], strict=True))
    return choose(context, branches, arguments[-1] if len(arguments) % 2 else None)


def _distinctness(types: Sequence[Type | None]) -> Type:
    check_comparable(types[0] or ANY, "=", types[1] or ANY, None)
    return BOOLEAN


@define("IsDistinct", [ANY, ANY], returns=_distinctness, category="typecheck", takes_null=True)
def _is_distinct(context: Context, left: Expr, right: Expr) -> Expr:
    if len(kinds_of(left)) == 1 and kinds_of(left) == kinds_of(right):
        return sql.negation(sql.test(exp.NullSafeEQ, *alike(context, [left, right])))

    def differ(a: Expr, b: Expr) -> Expr:
        one_is_null = sql.any_of([sql.is_not_null(a), sql.is_not_null(b)])
        return sql.coalesce(Plain.BOOLEAN, compare(context, a, "≠", b), one_is_null)

    return sql.let_all([left, right], differ)
