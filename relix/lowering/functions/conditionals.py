"""Functions that pick one of their arguments, unconverted. The conditionals evaluate only what they need."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from sqlglot import exp

from relix.algebra.types import ANY, BOOLEAN, NUMBER, STRING, Type, common_type_or_any
from relix.analysis.schema.scalar_types import check_comparable
from relix.errors import AnalysisError, a_or_an
from relix.lowering.functions.family import Family
from relix.lowering.scalar_context import ScalarContext
from relix.lowering.scalars.comparison import UNORDERED, compare, kinds_of, make_comparable, shares_a_kind
from relix.lowering.scalars.expressions import check_type
from relix.lowering.scalars.guards import describe_value, fail_unless_null
from relix.lowering.scalars.mixed import choose, convert, dispatch, null_after, to_common_type
from relix_dialects import portable as sql
from relix_dialects.portable import Expr, facts, type_of
from relix_dialects.types import Plain, kind_of

FAMILY = Family("conditional")
define = FAMILY.define


def _common_type(types: Sequence[Type | None]) -> Type:
    return common_type_or_any(each for each in types if each)


@define("IIf", [BOOLEAN, ANY, ANY], returns=lambda types: _common_type(types[1:]), takes_null=True)
def _if(context: ScalarContext, condition: Expr, then: Expr, otherwise: Expr) -> Expr:
    predicate = convert(check_type(context, condition, BOOLEAN, "the condition of IIf"), Plain.BOOLEAN)
    if sql.may_repeat(predicate):
        return choose(context, [(predicate, then), (sql.negation(predicate), otherwise)])
    return choose(context, [(sql.literal(True), then), (sql.literal(False), otherwise)], subject=predicate)


@define("Coalesce", [ANY], returns=_common_type, variadic=True, takes_null=True)
def _coalesce(context: ScalarContext, *arguments: Expr) -> Expr:
    values, type_ = to_common_type(context, arguments)
    return sql.coalesce(type_, *values)


@define("Nz", [ANY], [ANY, ANY], returns=lambda types: _common_type([*types, STRING][:2]), takes_null=True)
def _or_blank(context: ScalarContext, value: Expr, otherwise: Expr | None = None) -> Expr:
    return _coalesce(context, value, sql.literal("") if otherwise is None else otherwise)


def _switch_type(types: Sequence[Type | None]) -> Type:
    if wrong := next((each for each in types[:-1:2] if each not in (None, ANY, BOOLEAN)), None):
        raise AnalysisError(f"a condition of CASE or Switch must be a test, not {a_or_an(wrong)}")
    return _common_type([*types[1::2], *types[len(types) // 2 * 2 :]])


@define("Switch", [BOOLEAN, ANY], [BOOLEAN, ANY, ANY], returns=_switch_type, variadic=True, takes_null=True)
def _switch(context: ScalarContext, *arguments: Expr) -> Expr:
    predicates = [
        convert(check_type(context, each, BOOLEAN, "a condition"), Plain.BOOLEAN) for each in arguments[:-1:2]
    ]
    branches = list(zip(predicates, arguments[1::2], strict=True))
    return choose(context, branches, arguments[-1] if len(arguments) % 2 else None)


@define("Choose", [NUMBER, ANY], returns=lambda types: _common_type(types[1:]), variadic=True, takes_null=True)
def _choose(context: ScalarContext, position: Expr, *values: Expr) -> Expr:
    def pick(x: Expr) -> Expr:
        return choose(context, [(compare(context, x, "=", sql.literal(n)), each) for n, each in enumerate(values, 1)])

    return sql.let(check_type(context, position, NUMBER, "the first argument of Choose"), pick)


@define("NULLIF", [ANY, ANY], returns=lambda types: types[0] or ANY, takes_null=True)
def _null_if(context: ScalarContext, value: Expr, other: Expr) -> Expr:
    # Not `compare`, which would read text as a date.
    def unless_equal(bound: Expr) -> Expr:
        comparable = shares_a_kind(bound, other)
        equal = (
            sql.binary_predicate(exp.EQ, *make_comparable(context, [bound, other]))
            if comparable
            else null_after([other])
        )
        return sql.case(type_of(bound), [(convert(equal, Plain.BOOLEAN), sql.null(type_of(bound)))], bound)

    return sql.let(value, unless_equal)


def _define_extreme(name: str, wins: type[Expr], loses: type[Expr]) -> None:
    def of_two(context: ScalarContext, a: Expr, b: Expr) -> Expr:
        if not shares_a_kind(a, b) or kind_of(type_of(a)) in UNORDERED:
            return fail_unless_null([a, b], f"{name} cannot compare ", *describe_value(a), " with ", *describe_value(b))
        sides = make_comparable(context, [a, b])
        # Neither predicate holds if either is NULL.
        return choose(context, [(sql.binary_predicate(wins, *sides), a), (sql.binary_predicate(loses, *sides), b)])

    @define(name, [ANY, ANY], returns=_common_type, category="ordering", variadic=True, takes_null=True, can_fail=True)
    def lower(context: ScalarContext, *values: Expr) -> Expr:
        def winner(*pair: Expr) -> Expr:
            return dispatch(context, pair, partial(of_two, context))

        # In rounds, so that the depth grows slowly.
        left = list(values)
        while len(left) > 1:
            winners = [sql.let_all(pair, winner) for pair in zip(left[::2], left[1::2], strict=False)]
            left = winners + left[2 * len(winners) :]
        kinds = {kind for each in values for kind in kinds_of(each)}
        if len(kinds) == 1 and kinds.isdisjoint(UNORDERED):
            return left[0]
        # A NULL anywhere comes before the error of two that have no order.
        present = [sql.is_not_null(each) for each in values if not facts(each).volatile]
        return sql.case(type_of(left[0]), [(sql.all_of(present), left[0])])


_define_extreme("LEAST", exp.LTE, exp.GT)
_define_extreme("GREATEST", exp.GTE, exp.LT)


def _distinctness(types: Sequence[Type | None]) -> Type:
    check_comparable(types[0] or ANY, "=", types[1] or ANY, None)
    return BOOLEAN


@define("IsDistinct", [ANY, ANY], returns=_distinctness, category="typecheck", takes_null=True)
def _is_distinct(context: ScalarContext, left: Expr, right: Expr) -> Expr:
    if len(kinds_of(left)) == 1 and kinds_of(left) == kinds_of(right):
        return sql.negation(sql.binary_predicate(exp.NullSafeEQ, *make_comparable(context, [left, right])))

    def differ(a: Expr, b: Expr) -> Expr:
        one_is_null = sql.any_of([sql.is_not_null(a), sql.is_not_null(b)])
        return sql.coalesce(Plain.BOOLEAN, compare(context, a, "≠", b), one_is_null)

    return sql.let_all([left, right], differ)
