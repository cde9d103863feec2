"""Comparisons in Spark. Its text is in code point order, and its NaN equals itself and is the greatest, as ours."""

from __future__ import annotations

from decimal import Decimal
from typing import Any

from sqlglot import exp

from relix_dialects.dialect import Declined, Translations
from relix_dialects.operations import Op
from relix_dialects.portable import INTEGERS, Expr, facts, operation, type_of
from relix_dialects.spark.casts_and_constants import cast_to, number_constant
from relix_dialects.spark.numbers import align_scales, convert_number
from relix_dialects.sql import copy_node, infix, number, operand
from relix_dialects.types import Exact, Plain, kind_of

OPERATORS = (exp.EQ, exp.NEQ, exp.LT, exp.LTE, exp.GT, exp.GTE, exp.NullSafeEQ)


def _prevent_skipping(double: Expr) -> Expr:
    """Parquet's statistics leave NaN out, so a predicate on the bare column would skip row groups that hold one."""
    return infix(exp.Add, double, number("0D"))


def _compare(node: Expr, parts: dict[str, Any]) -> Expr:
    sides = [node.this, node.expression]
    values = align_scales(sides, [parts["this"], parts["expression"]])
    type_, constants = type_of(node.this), [facts(each).constant for each in sides]
    if kind_of(type_) in ("array", "struct", "any"):
        # Spark compares nested values only if their parts are of the same widths.
        values = [cast_to(value, type_) for value in values]
    elif type_ is Plain.FLOAT and any(constants):
        values = [value if fixed else _prevent_skipping(value) for value, fixed in zip(values, constants, strict=True)]
    return infix(type(node), *values)


def _in(node: Expr, parts: dict[str, Any]) -> Expr:
    type_, subject, members = type_of(node.this), parts["this"], parts["expressions"]
    if operation(node.expressions[0]) == Op.INTEGER_LIST:
        if isinstance(type_, Exact) and type_.scale:
            members = [number_constant(Decimal(each), type_) for each in INTEGERS.of(node.expressions[0])]
    elif type_ is Plain.FLOAT:
        subject = _prevent_skipping(subject)
        members = [convert_number(each, value, type_) for each, value in zip(node.expressions, members, strict=True)]
    else:
        subject, *members = align_scales([node.this, *node.expressions], [subject, *members])
    return exp.In(this=operand(subject, exp.In), expressions=members)


def _case(node: Expr, parts: dict[str, Any]) -> Expr:
    results = [each.args["true"] for each in parts["ifs"]] + [parts.get("default") or exp.Null()]
    if facts(node).can_fail and all(type(each) is exp.Null for each in results):
        raise Declined("Spark would leave out a test that can fail, since every outcome is NULL")
    return copy_node(node, parts)


COMPARISONS: Translations = {**dict.fromkeys(OPERATORS, _compare), exp.In: _in, exp.Case: _case}
