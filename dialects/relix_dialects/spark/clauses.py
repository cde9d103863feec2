"""Queries in Spark, and their clauses."""

from __future__ import annotations

from typing import Any

from sqlglot import exp

from relix_dialects.dialect import Declined, Translations
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, constant_of
from relix_dialects.spark.casts_and_constants import GREATEST_INT
from relix_dialects.spark.guards import guard_condition, guard_filter, guard_item
from relix_dialects.spark.nested import with_one_generator
from relix_dialects.sql import copy_node, join_with, named
from relix_dialects.types import COUNT

# For the first rows of a sort, each task sets aside room for twice as many.
_MOST_SORTED_ROWS = 10_000_000


def _select(node: Expr, parts: dict[str, Any]) -> Expr:
    count, skipped = (constant_of(node.args[each].expression) if parts.get(each) else 0 for each in ("limit", "offset"))
    if count >= 10**COUNT.whole:
        count, parts["limit"] = 0, None
    if count + skipped > (_MOST_SORTED_ROWS if parts.get("order") else GREATEST_INT):
        raise Declined("Spark cannot count off so many rows")
    sources = [clause.this for clause in (parts.get("from_"), *(parts.get("joins") or ())) if clause]
    tables = {each.alias_or_name for each in sources}
    for name in ("where", "having"):
        if clause := parts.get(name):
            parts[name] = type(clause)(this=guard_filter(clause.this, tables))
    pairs = zip(node.expressions, parts["expressions"], strict=True)
    items = [guard_item(node, *pair, parts.get("having")) for pair in pairs]
    parts["expressions"] = with_one_generator(node.expressions, items)
    return exp.Select(**parts)


def _cte(node: Expr, parts: dict[str, Any]) -> Expr:
    if any(each.name == Op.SAMPLE_RANDOM for each in node.find_all(exp.Anonymous)):
        raise Declined("Spark might draw a sample anew each time that it is read")
    return copy_node(node, parts)


CLAUSES: Translations = {
    Op.SAMPLE_RANDOM: named("RAND"),
    exp.CTE: _cte,
    exp.Select: _select,
    exp.Join: lambda node, parts: join_with(guard_condition, node, parts),
    exp.Ordered: copy_node,
}
