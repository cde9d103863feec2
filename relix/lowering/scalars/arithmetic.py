"""`+ - * /` and negation, for operands of any kind."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import timedelta

from sqlglot import exp

from relix.algebra.types import ARITHMETIC, BINARY, DURATION, NUMBER, STRING, ScalarType, Type, operand_coercions
from relix.lowering.representation import language_type
from relix.lowering.scalar_context import ScalarContext
from relix.lowering.scalars import numbers
from relix.lowering.scalars.guards import describe_value, fail_unless_null
from relix.lowering.scalars.mixed import choose, dispatch
from relix.lowering.scalars.times import temporal
from relix_dialects import portable as sql
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, type_of
from relix_dialects.types import Exact, Plain


def arithmetic(context: ScalarContext, left: Expr, operator: str, right: Expr) -> Expr:
    return dispatch(context, [left, right], lambda a, b: _lower_known_kinds(context, a, operator, b))


def long_sum(context: ScalarContext, terms: Sequence[Expr], signs: Sequence[str]) -> Expr:
    """`terms[0] signs[0] terms[1] …`, for + and -. Where the order cannot matter, the terms are added in pairs.

    Backends take time cubic in an expression's depth, or limit it.
    """
    types = [type_of(term) for term in terms]
    joins_text = set(types) == {Plain.STRING} and set(signs) == {"+"}
    if not joins_text and not all(isinstance(each, Exact) or each is Plain.NUMBER for each in types):
        result = terms[0]
        for sign, term in zip(signs, terms[1:], strict=True):
            result = arithmetic(context, result, sign, term)
        return result
    signed = list(zip(["+", *signs], terms, strict=True))
    while len(signed) > 1:
        pairs = zip(signed[::2], signed[1::2], strict=False)
        merged = [(mine, arithmetic(context, a, "+" if mine == theirs else "-", b)) for (mine, a), (theirs, b) in pairs]
        signed = merged + signed[2 * len(merged) :]
    return signed[0][1]


def _lower_known_kinds(context: ScalarContext, left: Expr, operator: str, right: Expr) -> Expr:
    own = language_type(type_of(left)), language_type(type_of(right))
    if own == (NUMBER, NUMBER):
        return numbers.arithmetic(context, left, operator, right)
    if result := ARITHMETIC.get((own[0], operator, own[1])):
        if result is STRING:
            return sql.binary(exp.DPipe, Plain.STRING, left, right)
        if result is BINARY:
            return sql.call(Op.JOIN_BYTES, Plain.BINARY, left, right)
        return temporal.arithmetic(context, left, operator, right, result)

    def coerce_text(a: Expr, b: Expr) -> Expr:
        branches = []
        for types in operand_coercions(own[0], operator, own[1]):
            x, y = _parse_text(a, types[0]), _parse_text(b, types[1])
            result = _lower_known_kinds(context, x, operator, y)
            if all(sql.is_literal(read) or read is given for read, given in ((x, a), (y, b))):
                return result
            branches.append((sql.all_of([sql.is_not_null(x), sql.is_not_null(y)]), result))
        message = [f"cannot compute {context.quote()} for ", *describe_value(a), " and ", *describe_value(b)]
        return (
            choose(context, branches, fail_unless_null([a, b], *message))
            if branches
            else fail_unless_null([a, b], *message)
        )

    return sql.let_all([left, right], coerce_text)


def _parse_text(value: Expr, type_: Type) -> Expr:
    assert isinstance(type_, ScalarType)
    return temporal.try_parse(value, type_) if type_of(value) is Plain.STRING else value


def negation(context: ScalarContext, operand: Expr) -> Expr:
    def negate(value: Expr) -> Expr:
        type_ = language_type(type_of(value))
        if type_ is NUMBER:
            return numbers.negate(value)
        if type_ is STRING:
            value = temporal.parse_as(value, DURATION, f"{context.quote()} needs a number or a duration")
        elif type_ is not DURATION:
            return fail_unless_null([value], f"cannot compute {context.quote()} for ", *describe_value(value))
        return temporal.arithmetic(context, sql.literal(timedelta(0)), "-", value, DURATION)

    return dispatch(context, [operand], negate)
