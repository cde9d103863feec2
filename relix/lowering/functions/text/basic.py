"""Functions of text. Lengths and positions count code points."""

from __future__ import annotations

from functools import partial

from sqlglot import exp

from relix.algebra.types import BINARY, NUMBER, STRING
from relix.lowering.functions.family import Family
from relix.lowering.scalar_context import ScalarContext
from relix.lowering.scalars.display import display
from relix.lowering.scalars.guards import fail_if
from relix.lowering.scalars.numbers import compare_to_constant, whole_argument
from relix_dialects import portable as sql
from relix_dialects.operations import Op
from relix_dialects.portable import Expr
from relix_dialects.types import Plain, exact

FAMILY = Family("string")
define = FAMILY.define

LENGTH = exact(10)
_LAST_CODE_POINT = 0x10FFFF
_SURROGATES = 0xD800, 0xDFFF


def _define_idempotent(name: str, operation: Op) -> None:
    define(name, [STRING], returns=STRING, idempotent=True)(lambda context, s: sql.call(operation, Plain.STRING, s))


_define_idempotent("UCase", Op.UPPER)
_define_idempotent("LCase", Op.LOWER)
_define_idempotent("Trim", Op.TRIM)
_define_idempotent("LTrim", Op.LTRIM)
_define_idempotent("RTrim", Op.RTRIM)


@define("Len", [(STRING, BINARY)], returns=NUMBER)
def _length(context: ScalarContext, value: Expr) -> Expr:
    return sql.call(Op.BYTE_LENGTH if sql.type_of(value) is Plain.BINARY else Op.LENGTH, LENGTH, value)


def _slice(name: str, operation: Op, text: Expr, *limits: tuple[str, Expr, int]) -> Expr:
    """`operation(text, numbers…)`, where each number has a role and a least value."""

    def slice_text(bound: Expr, *numbers: Expr) -> Expr:
        result = sql.call(operation, Plain.STRING, bound, *numbers)
        for (role, _, least), number in zip(limits, numbers, strict=True):
            others = [each for each in (bound, *numbers) if each is not number]
            result = fail_if(
                result, others, compare_to_constant(number, exp.LT, least), f"{name} needs a {role} of {least} or more"
            )
        return result

    numbers = [whole_argument(name, number) for _, number, _ in limits]
    return (
        slice_text(text, *numbers) if all(map(sql.is_literal, numbers)) else sql.let_all([text, *numbers], slice_text)
    )


@define("Left", [STRING, NUMBER], counts_from=1, returns=STRING, safe_by_constants=True)
def _left(context: ScalarContext, text: Expr, count: Expr) -> Expr:
    return _slice("Left", Op.LEFT, text, ("length", count, 0))


@define("Right", [STRING, NUMBER], counts_from=1, returns=STRING, safe_by_constants=True)
def _right(context: ScalarContext, text: Expr, count: Expr) -> Expr:
    return _slice("Right", Op.RIGHT, text, ("length", count, 0))


@define("Mid", [STRING, NUMBER], [STRING, NUMBER, NUMBER], counts_from=1, returns=STRING, safe_by_constants=True)
def _middle(context: ScalarContext, text: Expr, start: Expr, *count: Expr) -> Expr:
    return _slice("Mid", Op.SUBSTRING, text, ("position", start, 1), *(("length", each, 0) for each in count))


@define("InStr", [STRING, STRING], [NUMBER, STRING, STRING], counts_from=0, returns=NUMBER, can_fail=True)
def _position(context: ScalarContext, *arguments: Expr) -> Expr:
    if len(arguments) == 2:
        return sql.call(Op.POSITION, LENGTH, *arguments)
    zero, one = sql.literal(0), sql.literal(1)

    def after(skipped: Expr, text: Expr, sought: Expr) -> Expr:
        rest = sql.call(Op.SUBSTRING, Plain.STRING, text, sql.binary(exp.Add, exact(11), skipped, one))
        found = sql.call(Op.POSITION, LENGTH, rest, sought)
        moved = sql.binary(exp.Add, LENGTH, found, skipped)
        return sql.case(LENGTH, [(sql.binary_predicate(exp.EQ, found, zero), found)], moved)

    def clamp_start(start: Expr, text: Expr, sought: Expr) -> Expr:
        length = _length(context, text)
        before = sql.binary(exp.Sub, LENGTH, start, one)
        limits = [
            (sql.binary_predicate(exp.LT, start, one), sql.call(Op.CONVERT, LENGTH, zero)),
            (sql.binary_predicate(exp.GT, start, length), length),
        ]
        return sql.let(sql.case(LENGTH, limits, before), lambda skipped: after(skipped, text, sought))

    return sql.let_all([whole_argument("InStr", arguments[0]), *arguments[1:]], clamp_start)


def _character(name: str, context: ScalarContext, code: Expr) -> Expr:
    def of(point: Expr) -> Expr:
        def outside(low: int, high: int) -> Expr:
            return sql.any_of(
                [
                    sql.binary_predicate(exp.LT, point, sql.literal(low)),
                    sql.binary_predicate(exp.GT, point, sql.literal(high)),
                ]
            )

        wrong = sql.any_of([outside(0, _LAST_CODE_POINT), sql.negation(outside(*_SURROGATES))])
        return fail_if(
            sql.call(Op.CHARACTER, Plain.STRING, point), [], wrong, f"{name} has no character for ", display(point)
        )

    return sql.let(whole_argument(name, code), of)


define("Chr", [NUMBER], returns=STRING, can_fail=True)(partial(_character, "Chr"))
define("CHAR", [NUMBER], returns=STRING, can_fail=True)(partial(_character, "CHAR"))


@define("Asc", [STRING], returns=NUMBER, can_fail=True)
def _code_point(context: ScalarContext, text: Expr) -> Expr:
    def of(bound: Expr) -> Expr:
        empty = sql.binary_predicate(exp.EQ, bound, sql.literal(""))
        return fail_if(sql.call(Op.CODE_POINT, exact(7), bound), [], empty, "Asc needs a character, not empty text")

    return sql.let(text, of)


@define("Replace", [STRING, STRING, STRING], returns=STRING)
def _replace(context: ScalarContext, text: Expr, old: Expr, new: Expr) -> Expr:
    return sql.call(Op.REPLACE, Plain.STRING, text, old, new)


FAMILY.alias("UCase", "UPPER")
FAMILY.alias("LCase", "LOWER")
FAMILY.alias("Len", "LENGTH", "CHAR_LENGTH")
