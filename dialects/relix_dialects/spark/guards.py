"""Keeping what can fail on the rows that it was written for.

Spark moves a test below joins and projections, and copies it to the other side of an equality, whether or not it can
fail. It leaves alone only what is not deterministic.
"""

from __future__ import annotations

from sqlglot import exp

from relix_dialects.portable import Expr, facts, is_fence, is_outermost
from relix_dialects.spark.basics import can_fail
from relix_dialects.sql import conjuncts, connect, function, infix, number


def _where(test: Expr, value: Expr) -> Expr:
    return exp.Case(ifs=[exp.If(this=test, true=value)])


def _pinned(value: Expr) -> Expr:
    return _where(infix(exp.GTE, function("SPARK_PARTITION_ID"), number(0)), value)


def guarded_item(select: Expr, item: Expr, spelled: Expr, having: Expr | None) -> Expr:
    """No test passes below a result that can fail. A fence's constant stays a column, to tie a test to its rows."""
    known, value = facts(item.this), spelled.this
    if known.can_fail and having:
        # Spark computes a group's results before it applies HAVING.
        value = _where(having.this, value)
    if (known.can_fail and not is_outermost(select)) or (known.constant and is_fence(select)):
        value = _pinned(value)
    return exp.Alias(this=value, alias=spelled.args["alias"])


def guarded_filter(test: Expr, tables: set[str]) -> Expr:
    """For the WHERE or HAVING of a SELECT from these tables."""
    if not can_fail(test):
        return test
    terms = conjuncts(test)
    if any(column.table not in tables for each in filter(can_fail, terms) for column in each.find_all(exp.Column)):
        return guarded_condition(test)
    return connect(exp.And, [_pinned(each) if can_fail(each) else each for each in terms])


def guarded_condition(test: Expr) -> Expr:
    """A join's condition must be deterministic. Its equalities are disguised instead, and can still be hashed."""
    if not can_fail(test):
        return test
    return connect(exp.And, [_disguised(each) if type(each) is exp.EQ else each for each in conjuncts(test)])


def _disguised(equality: Expr) -> Expr:
    return infix(exp.EQ, function("GREATEST", equality.this, equality.this), equality.expression)
