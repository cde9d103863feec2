"""Queries in SQLite: their clauses, aggregates and windows."""

from __future__ import annotations

import sqlite3
from typing import Any

from sqlglot import exp

from relix_dialects.dialect import Declined, Translation, Translations
from relix_dialects.operations import Op
from relix_dialects.portable import FENCE, Expr, type_of
from relix_dialects.sql import add_checks, copy_node, function, join_with, named, number
from relix_dialects.sqlite import invalid_values
from relix_dialects.sqlite.columns import as_filter, check_arguments, check_operand
from relix_dialects.types import Exact


def _select(node: Expr, parts: dict[str, Any]) -> Expr:
    add_checks(parts, invalid_values.build_checks(node))
    if FENCE.get(node) and not parts.get("offset"):
        parts["offset"] = exp.Offset(expression=number(0))
    if parts.get("offset") and not parts.get("limit"):
        parts["limit"] = exp.Limit(expression=number(-1))
    return exp.Select(**parts)


def _join(node: Expr, parts: dict[str, Any]) -> Expr:
    if node.args.get("side") in ("RIGHT", "FULL") and sqlite3.sqlite_version_info < (3, 39):
        raise Declined("SQLite has right and full joins from version 3.39")
    return join_with(as_filter, node, parts)


def _alias(node: Expr, parts: dict[str, Any]) -> Expr:
    value: Expr = parts["this"]
    return value if type(value) is exp.Column and value.name == node.alias else exp.Alias(**parts)


def _group(node: Expr, parts: dict[str, Any]) -> Expr:
    return exp.Group(expressions=list(map(check_operand, node.expressions, parts["expressions"])))


def _ordered(node: Expr, parts: dict[str, Any]) -> Expr:
    return exp.Ordered(this=check_operand(node.this, parts["this"]), desc=parts.get("desc") or None, nulls_first=False)


def _extreme(node: Expr, parts: dict[str, Any]) -> Expr:
    return type(node)(this=check_operand(node.this, parts["this"]))


def _sum(node: Expr, parts: dict[str, Any]) -> Expr:
    type_ = type_of(node.this)
    if not isinstance(type_, Exact) or type_.scale:
        raise Declined("SQLite adds all but integers as doubles")
    return exp.Sum(this=check_operand(node.this, parts["this"]))


def _window_function(name: str) -> Translation:
    return lambda node, parts: function(name, *check_arguments(node, parts))


CLAUSES: Translations = {
    exp.Select: _select,
    exp.Join: _join,
    exp.Where: lambda node, parts: exp.Where(this=as_filter(parts["this"])),
    exp.Alias: _alias,
    exp.Group: _group,
    exp.Distinct: lambda node, parts: exp.Distinct(expressions=check_arguments(node, parts) if parts else None),
    exp.Ordered: _ordered,
    exp.Min: _extreme,
    exp.Max: _extreme,
    exp.Sum: _sum,
    exp.Window: copy_node,
    exp.WindowSpec: copy_node,
    **{name: named(name.upper()) for name in (Op.ROW_NUMBER, Op.RANK, Op.DENSE_RANK)},
    **{
        name: _window_function(name.upper())
        for name in (Op.NTILE, Op.LAG, Op.LEAD, Op.FIRST_VALUE, Op.LAST_VALUE, Op.NTH_VALUE)
    },
}
