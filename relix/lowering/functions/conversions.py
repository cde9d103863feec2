"""Functions that check a value's kind, convert it, or open it up."""

from __future__ import annotations

from collections.abc import Callable

from sqlglot import exp

from relix.algebra.types import ANY, BOOLEAN, NUMBER, STRING
from relix.errors import QueryExecutionError
from relix.lowering.functions.family import Family
from relix.lowering.representation import require_computable, unify
from relix.lowering.scalar_context import ScalarContext
from relix.lowering.scalars import nested, numbers
from relix.lowering.scalars.display import display, quote_value
from relix.lowering.scalars.guards import describe_value, fail_if, fail_unless_null
from relix.lowering.scalars.mixed import convert, dispatch, narrow_to_kind, null_after
from relix.lowering.scalars.widths import TOO_WIDE
from relix_dialects import portable as sql
from relix_dialects.dialect import Declined
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, type_of
from relix_dialects.stored import Json
from relix_dialects.types import KINDS, MAX_DIGITS, MapOf, Plain, StructOf, exact, is_number

FAMILY = Family("conversion")
define = FAMILY.define

# For numeric text that cannot be measured first, as in the body of a LATERAL.
_UNMEASURED_DIGITS = 20, 18


@define("IsNull", [ANY], returns=BOOLEAN, category="typecheck", takes_null=True)
def _is_null(context: ScalarContext, value: Expr) -> Expr:
    return sql.is_null(value)


@define("IsNumeric", [ANY], returns=BOOLEAN, category="typecheck", takes_null=True)
def _is_numeric(context: ScalarContext, value: Expr) -> Expr:
    def of_known_kind(one: Expr) -> Expr:
        if type_of(one) is Plain.STRING:
            return sql.call(Op.IS_NUMERIC_TEXT, Plain.BOOLEAN, one)
        return sql.is_not_null(one) if is_number(type_of(one)) else null_after([one])

    outcome = convert(dispatch(context, [value], of_known_kind), Plain.BOOLEAN)
    return sql.coalesce(Plain.BOOLEAN, outcome, sql.literal(False))


@define("OfType", [ANY, STRING], returns=ANY, category="typecheck", takes_null=True)
def _of_type(context: ScalarContext, value: Expr, name: Expr) -> Expr:
    kind = str(sql.constant_of(name)).lower() if sql.is_literal(name) else None
    if kind not in KINDS:
        raise QueryExecutionError(f"OfType takes a type's name as a constant string, one of {', '.join(KINDS)}")
    require_computable(type_of(value))
    if isinstance(type_of(value), Json):
        raise Declined("the types in JSON are only known here")
    return narrow_to_kind(value, kind)


def require_not_null(name: str, result: Expr) -> Expr:
    if sql.is_literal(result) and sql.constant_of(result) is not None:
        return result
    return sql.coalesce(type_of(result), result, sql.fail(type_of(result), f"{name} cannot convert NULL"))


@define("CStr", [ANY], returns=STRING, takes_null=True, can_fail=True)
def _to_text(context: ScalarContext, value: Expr) -> Expr:
    return require_not_null("CStr", display(value))


def read_number(context: ScalarContext, name: str, text: Expr) -> Expr:
    whole, scale = context.digits_in(text) or _UNMEASURED_DIGITS
    scale = min(scale, MAX_DIGITS)
    type_ = exact(min(whole, MAX_DIGITS - scale), scale)

    def read(bound: Expr) -> Expr:
        too_long = [
            sql.binary_predicate(exp.GT, sql.call(digits, Plain.FLOAT, bound), convert(sql.literal(limit), Plain.FLOAT))
            for digits, limit in ((Op.WHOLE_DIGITS, type_.whole), (Op.SCALE_DIGITS, type_.scale))
        ]
        number = sql.call(Op.PARSE_NUMBER, type_, bound)
        number = fail_if(number, [], sql.any_of(too_long), f"{name}(", quote_value(bound), f") {TOO_WIDE}")
        unreadable = sql.negation(sql.call(Op.IS_NUMERIC_TEXT, Plain.BOOLEAN, bound))
        return fail_if(number, [], unreadable, f"{name} cannot read ", quote_value(bound), " as a number")

    return sql.let(text, read)


def boolean_as_number(truth: Expr) -> Expr:
    return sql.case(exact(1), [(sql.literal(each), sql.literal(int(each))) for each in (True, False)], None, truth)


def _define_to_number(name: str, of_number: Callable[[Expr], Expr]) -> None:
    @define(name, [ANY], returns=NUMBER, takes_null=True, can_fail=True)
    def lower(context: ScalarContext, value: Expr) -> Expr:
        def of_known_kind(one: Expr) -> Expr:
            if is_number(type_of(one)):
                return of_number(one)
            if type_of(one) is Plain.STRING:
                return read_number(context, name, one)
            if type_of(one) is Plain.BOOLEAN:
                return boolean_as_number(one)
            return fail_unless_null([one], f"{name} cannot convert ", *describe_value(one))

        return require_not_null(name, dispatch(context, [value], of_known_kind))


_define_to_number("CDbl", lambda number: number)
_define_to_number("CInt", lambda number: numbers.round_number(number, 0))


@define("Entries", [ANY], returns=ANY, category="nested", takes_null=True)
def _entries(context: ScalarContext, value: Expr) -> Expr:
    fields = narrow_to_kind(value, "struct")
    type_ = type_of(fields)
    if isinstance(type_, StructOf):
        fields = convert(fields, MapOf(unify((each for _, each in type_.fields), context.local)))
    elif not isinstance(type_, MapOf):
        return fields
    return nested.map_entries(fields, lambda key, field: nested.struct([("key", key), ("value", field)]))
