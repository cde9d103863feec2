"""Scalars in SQLite.

An exact number is a 64-bit integer, or as the double whose shortest text it is. So exact numbers can be
compared, but only integers can be computed with.
"""

from __future__ import annotations

from decimal import Decimal
from typing import Any

from sqlglot import exp

from relix_dialects.dialect import Declined, Translation, Translations, decline
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, MetaKey, constant_of, is_literal, type_of
from relix_dialects.sql import cast, copy_infix, function, infix, named, number, operand, string
from relix_dialects.sqlite.columns import (
    attach_index_predicate,
    check_arguments,
    check_comparand,
    check_operand,
    failure,
    may_be_invalid,
)
from relix_dialects.translations.failures import concat_texts
from relix_dialects.translations.like import like_pieces, subject_of
from relix_dialects.types import Exact, Plain, is_number, kind_of

_NO_TIME = "SQLite holds dates and times as text"
_NO_DECIMALS = "SQLite computes with doubles, and with integers of 64 bits at most"
_ENDS_AT_NUL = "SQLite takes the character U+0000 for the end of a text"
_INT64_DIGITS = 18
# Past about 300 digits a double is infinite, and the difference of two such is NULL.
_MOST_DIGITS = 200
_MOST_JOINED = 100
_GLOB = str.maketrans({"*": "[*]", "?": "[?]", "[": "[[]"})

# On checked arithmetic: the same without its check for overflow.
_UNCHECKED = MetaKey[Expr]("unchecked")


def _literal(node: Expr, parts: dict[str, Any]) -> Expr:
    match value := constant_of(node):
        case None:
            return exp.Null()
        case bool():
            return number(int(value))  # TRUE would first be sought among the columns
        case str():
            return _text(value)
        case bytes():
            return exp.Var(this=f"X'{value.hex()}'")
        case Decimal():
            return _number(value)
    raise Declined(_NO_TIME)


def _text(value: str) -> Expr:
    if "\0" in value:
        raise Declined(_ENDS_AT_NUL)
    text = string(value.replace("\n", "\\n")) if "\\" not in value else string(value)
    if text.this == value:
        return text
    return function("REPLACE", text, string("\\n"), function("CHAR", number(10)))  # the query stays on one line


def _number(value: Decimal) -> Expr:
    if value == value.to_integral_value() and abs(value) < 2**63:
        return number(int(value))
    whole, _, fraction = format(value, "f").partition(".")
    fraction = fraction.rstrip("0")
    digits = int(whole + fraction)
    if abs(digits) >= 10**15 or len(fraction) > 22:
        raise Declined(f"SQLite cannot hold the number {value:f}")
    if len(fraction) <= 4:
        return number(f"{whole}.{fraction}")
    # SQLite's parser can miss the nearest double when there are more places. One division cannot.
    return exp.Div(this=number(digits), expression=number(f"1e{len(fraction)}"), typed=True, safe=True)


def _convert(node: Expr, parts: dict[str, Any]) -> Expr:
    source, target, value = node.expressions[0], type_of(node), parts["expressions"][0]
    if type_of(source) is Plain.NULL or type_of(source) == target:
        return check_operand(source, value)
    if not (is_number(type_of(source)) and is_number(target)) or type_of(source) is Plain.FLOAT:
        raise Declined(f"SQLite cannot convert {kind_of(type_of(source))} values exactly")
    value = check_operand(source, value)
    is_double = is_literal(source) and abs(constant_of(source)) < 2**53
    return cast(value, "REAL") if target is Plain.FLOAT and not is_double else value


def _comparison(cls: type[Expr], node: Expr, parts: dict[str, Any]) -> Expr:
    return infix(cls, check_comparand(node.this, parts["this"]), check_comparand(node.expression, parts["expression"]))


def _compare(node: Expr, parts: dict[str, Any]) -> Expr:
    predicate, bare = _comparison(type(node), node, parts), copy_infix(node, parts)
    if predicate == bare or not is_literal(node.expression) or type_of(node.this) is Plain.BINARY:
        return predicate
    if type(node) in (exp.GT, exp.GTE):
        # Text and blobs sort above numbers, so the bare predicate, which an index serves, passes them to the check.
        return attach_index_predicate(predicate, infix(exp.And, bare, predicate.copy()))
    return (
        attach_index_predicate(predicate, bare)
        if type(node) is not exp.NEQ and not may_be_invalid(node.this)
        else predicate
    )


def _is_no_integer(node: Expr) -> bool:
    value = constant_of(node) if is_literal(node) else None
    return isinstance(value, Decimal | float | int) and not (-(2**63) < value < 2**63 and value == int(value))


def _equal(node: Expr, parts: dict[str, Any]) -> Expr:
    """An invalid value equals no valid one, so a filter may be bare. But it may equal another invalid one."""
    cls = exp.EQ if type(node) is exp.EQ else exp.Is
    bare = infix(cls, parts["this"], parts["expression"])
    sides = [(parts[side], check_comparand(node.args[side], parts[side])) for side in ("this", "expression")]
    predicate = infix(cls, sides[0][1], sides[1][1])
    for column, value in (("this", "expression"), ("expression", "this")):
        if _is_no_integer(node.args[value]) and may_be_invalid(node.args[column]):
            # Given `c = 2.5`, SQLite puts 2.5 for c in other conjuncts, whose checks would take it for a stored value.
            ends = {"low": parts[value], "high": parts[value].copy()}
            return attach_index_predicate(predicate, exp.Between(this=operand(parts[column], exp.Between), **ends))
    if any(own is sound for own, sound in sides):
        return attach_index_predicate(predicate, bare)
    return attach_index_predicate(predicate, infix(exp.And, bare, infix(cls, sides[0][1], parts["expression"])))


def _in(node: Expr, parts: dict[str, Any]) -> Expr:
    subjects = check_comparand(node.this, parts["this"]), parts["this"]
    members = parts["expressions"]
    if len(members) == 1 and _is_no_integer(node.expressions[0]):
        members = [*members, members[0].copy()]  # SQLite makes a list of one an equality
    return attach_index_predicate(*(exp.In(this=operand(each, exp.In), expressions=members) for each in subjects))


def _like(node: Expr, parts: dict[str, Any]) -> Expr:
    if (pieces := like_pieces(node)) is None:
        raise Declined("SQLite's LIKE ignores case, and only a constant pattern can be sent as a GLOB")
    subject, text = subject_of(node, parts)
    if len(pieces[0]) > 1 or pieces[1:] != [[""]]:
        # What follows a U+0000 could change the answer, and GLOB would not see it.
        if type(subject) is not exp.Column:
            raise Declined(_ENDS_AT_NUL)
        refusal = failure([string(f"column '{subject.name}' holds U+0000, which SQLite cannot match")])
        has_nul = function("INSTR", text, function("CHAR", number(0)))
        text = exp.Case(ifs=[exp.If(this=has_nul, true=refusal)], default=text)
    glob = "*".join("?".join(plain.translate(_GLOB) for plain in piece) for piece in pieces)
    return infix(exp.Glob, text, _text(glob))


def _concatenate(node: Expr, parts: dict[str, Any]) -> Expr:
    separator, *texts = parts["expressions"]
    if separator != string("") or len(texts) > _MOST_JOINED:
        raise Declined("not every SQLite has CONCAT_WS")
    return concat_texts([exp.Coalesce(this=text, expressions=[string("")]) for text in texts])


def _require_whole(node: Expr) -> Exact:
    type_ = type_of(node)
    if not isinstance(type_, Exact) or type_.scale or type_.whole > _MOST_DIGITS:
        raise Declined(_NO_DECIMALS)
    return type_


def _arithmetic_operand(node: Expr, translated: Expr) -> Expr:
    """An operand of arithmetic, which passes an overflow on: what is computed from a double is a double."""
    return _UNCHECKED.get(translated) or check_operand(node, translated)


def _without_overflow(node: Expr, result: Expr) -> Expr:
    """SQLite makes a double of an integer that passes 64 bits. This fails instead, as SUM does, and is tried again."""
    if _require_whole(node).whole <= _INT64_DIGITS:
        return result
    overflowed = infix(exp.EQ, function("TYPEOF", result), string("real"))
    safe = exp.Case(ifs=[exp.If(this=overflowed, true=function("ABS", number(-(2**63))))], default=result)
    _UNCHECKED.set(safe, result)
    return safe


def _arithmetic(node: Expr, parts: dict[str, Any]) -> Expr:
    operands = (_arithmetic_operand(node.args[side], parts[side]) for side in ("this", "expression"))
    return _without_overflow(node, infix(type(node), *operands))


def _negate(node: Expr, parts: dict[str, Any]) -> Expr:
    return _without_overflow(node, exp.Neg(this=operand(_arithmetic_operand(node.this, parts["this"]), exp.Neg)))


def _abs(node: Expr, parts: dict[str, Any]) -> Expr:
    _require_whole(node)
    return function("ABS", *check_arguments(node, parts))


def _remainder(node: Expr, parts: dict[str, Any]) -> Expr:
    _require_whole(node)
    return infix(exp.Mod, *check_arguments(node, parts))


def only_narrow(translation: Translation) -> Translation:
    """For a retry: the same arithmetic, where it cannot overflow."""

    def narrow(node: Expr, parts: dict[str, Any]) -> Any:
        if _require_whole(node).whole > _INT64_DIGITS:
            raise Declined("the result may pass SQLite's 64 bits")
        return translation(node, parts)

    return narrow


def _coalesce(node: Expr, parts: dict[str, Any]) -> Expr:
    return exp.Coalesce(this=check_operand(node.this, parts["this"]), expressions=check_arguments(node, parts))


def _branch(node: Expr, parts: dict[str, Any]) -> Expr:
    return exp.If(this=check_operand(node.this, parts["this"]), true=check_operand(node.args["true"], parts["true"]))


def _case(node: Expr, parts: dict[str, Any]) -> Expr:
    for key in ("this", "default"):
        if parts.get(key):
            parts[key] = check_operand(node.args[key], parts[key])
    return exp.Case(**parts)


SCALARS: Translations = {
    exp.Literal: _literal,
    Op.CONVERT: _convert,
    Op.FAIL: lambda node, parts: failure(parts["expressions"]),
    **dict.fromkeys((exp.EQ, exp.NullSafeEQ), _equal),
    **dict.fromkeys((exp.NEQ, exp.LT, exp.LTE, exp.GT, exp.GTE), _compare),
    exp.In: _in,
    **dict.fromkeys((exp.Like, Op.LIKE_ESCAPED), _like),
    Op.CONCAT_WITH: _concatenate,
    exp.Case: _case,
    exp.If: _branch,
    exp.Coalesce: _coalesce,
    **dict.fromkeys((exp.Add, exp.Sub, exp.Mul), _arithmetic),
    exp.Neg: _negate,
    Op.BYTE_LENGTH: lambda node, parts: function("LENGTH", *check_arguments(node, parts)),
    Op.POSITION: named("INSTR"),
    Op.REPLACE: named("REPLACE"),
    **dict.fromkeys((Op.LENGTH, Op.LEFT, Op.RIGHT, Op.SUBSTRING), decline(_ENDS_AT_NUL)),
    Op.ABS: _abs,
    Op.REMAINDER: _remainder,
    **dict.fromkeys((Op.DIVIDE, Op.ROUND, Op.TRUNCATE, Op.FLOOR, Op.CEIL, Op.TRUNC), decline(_NO_DECIMALS)),
    **dict.fromkeys((Op.UPPER, Op.LOWER), decline("SQLite changes the case of ASCII letters only")),
    **dict.fromkeys((Op.YEAR, Op.MONTH, Op.DAY, Op.HOUR, Op.MINUTE, Op.SECOND, Op.DATE_TRUNC), decline(_NO_TIME)),
    **dict.fromkeys(
        (Op.QUARTER, Op.WEEKDAY, Op.ISO_WEEKDAY, Op.DAY_OF_YEAR, Op.ISO_WEEK, Op.ISO_YEAR), decline(_NO_TIME)
    ),
    **dict.fromkeys((Op.LAST_DAY, Op.DAYS_BETWEEN, Op.ADD_DAYS, Op.ADD_MONTHS, Op.IN_ZONE), decline(_NO_TIME)),
    **dict.fromkeys((Op.MICROSECONDS, Op.FROM_MICROSECONDS), decline(_NO_TIME)),
}
