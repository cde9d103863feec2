"""Guards: they keep an expression that can fail on the rows that it was written for.

Spark moves a predicate below joins and projections, and copies it to the other side of an equality, even if it can
fail. It leaves alone only what is not deterministic.
"""

from __future__ import annotations

from sqlglot import exp

from relix_dialects.portable import FENCE, OUTERMOST, Expr, facts
from relix_dialects.spark.casts_and_constants import can_fail
from relix_dialects.sql import conjuncts, connect, function, infix, number


def _where(predicate: Expr, value: Expr) -> Expr:
    return exp.Case(ifs=[exp.If(this=predicate, true=value)])


def _pin(value: Expr) -> Expr:
    return _where(infix(exp.GTE, function("SPARK_PARTITION_ID"), number(0)), value)


def guard_item(select: Expr, item: Expr, translated: Expr, having: Expr | None) -> Expr:
    """No predicate passes below a result that can fail. A fence's constant stays a column, to tie one to its rows."""
    known, value = facts(item.this), translated.this
    if known.can_fail and having:
        # Spark computes a group's results before it applies HAVING.
        value = _where(having.this, value)
    if (known.can_fail and not OUTERMOST.get(select)) or (known.constant and FENCE.get(select)):
        value = _pin(value)
    return exp.Alias(this=value, alias=translated.args["alias"])


def pin_results(select: exp.Select) -> None:
    """A fence that keeps the partitions: Spark copies no result that is not deterministic, nor filters below it."""
    for item in select.expressions:
        if type(item) is exp.Alias:
            item.set("this", _pin(item.this))


def guard_filter(predicate: Expr, tables: set[str]) -> Expr:
    """For the WHERE or HAVING of a SELECT from these tables."""
    if not can_fail(predicate):
        return predicate
    terms = conjuncts(predicate)
    if any(column.table not in tables for each in filter(can_fail, terms) for column in each.find_all(exp.Column)):
        return guard_condition(predicate)
    return connect(exp.And, [_pin(each) if can_fail(each) else each for each in terms])


def guard_condition(predicate: Expr) -> Expr:
    """A join's condition must be deterministic. Its equalities are disguised instead, and can still be hashed."""
    if not can_fail(predicate):
        return predicate
    return connect(exp.And, [_disguise(each) if type(each) is exp.EQ else each for each in conjuncts(predicate)])


def _disguise(equality: Expr) -> Expr:
    return infix(exp.EQ, function("GREATEST", equality.this, equality.this), equality.expression)
