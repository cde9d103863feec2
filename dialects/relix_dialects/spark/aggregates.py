"""Aggregates and windows in Spark."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from sqlglot import exp

from relix_dialects.dialect import Spelling, Spellings
from relix_dialects.portable import Expr, identifier, operation, type_of
from relix_dialects.spark.basics import as_int, held_as, transformed
from relix_dialects.spark.numbers import exact_type, finite
from relix_dialects.sql import function, named, same, string
from relix_dialects.types import Exact, Plain

_NEED_ORDER = ("row_number", "rank", "dense_rank", "ntile", "lag", "lead")


def _finished(aggregate: Expr, finish: Callable[[Expr], Expr]) -> Expr:
    """`finish(aggregate)`. It remembers the two, as an OVER must come between them."""
    result = finish(aggregate)
    result.meta["unfinished"] = aggregate, finish
    return result


def _around_aggregate(node: Expr, parts: dict[str, Any]) -> Expr:
    if "unfinished" not in parts["this"].meta:
        return same(node, parts)
    aggregate, finish = parts["this"].meta["unfinished"]
    return _finished(same(node, {**parts, "this": aggregate}), finish)


def _sum(node: Expr, parts: dict[str, Any]) -> Expr:
    """Integers are added in 64 bits, which is several times faster. If that overflows, `wide_sum` is tried."""
    total = exp.Sum(this=parts["this"])
    if type_of(node) is Plain.FLOAT:
        return _finished(total, finite)
    if exact_type(node.this).integer and not exact_type(node).integer:
        return _finished(total, partial(held_as, type_=type_of(node)))
    return total


def wide_sum(node: Expr, parts: dict[str, Any]) -> Expr:
    type_ = type_of(node)
    if isinstance(type_, Exact) and not type_.integer:
        return exp.Sum(this=held_as(parts["this"], type_))
    return _sum(node, parts)


def _collect(node: Expr, parts: dict[str, Any]) -> Expr:
    """COLLECT_LIST drops NULLs, but not structs that hold one."""
    value, *position = parts["expressions"]
    fields = [*(part for each in position for part in (string("position"), each)), string("value"), value]

    def values(found: Expr) -> Expr:
        ordered = function("SORT_ARRAY", found) if position else found
        return transformed(ordered, lambda one: exp.Dot(this=one, expression=identifier("value")))

    return _finished(function("COLLECT_LIST", function("NAMED_STRUCT", *fields)), values)


def _window(node: Expr, parts: dict[str, Any]) -> Expr:
    if operation(node.this) in _NEED_ORDER and not parts.get("order"):
        parts["order"] = exp.Order(expressions=[exp.Ordered(this=exp.true(), nulls_first=True)])
    return _around_aggregate(node, parts)


def _frame(node: Expr, parts: dict[str, Any]) -> Expr:
    bounds = {end: as_int(parts[end]) for end in ("start", "end") if isinstance(parts.get(end), Expr)}
    return exp.WindowSpec(**{**parts, **bounds})


def _neighbour(name: str) -> Spelling:
    def spelling(node: Expr, parts: dict[str, Any]) -> Expr:
        value, *distance = parts["expressions"]
        return function(name, value, *map(as_int, distance))

    return spelling


AGGREGATES: Spellings = {
    exp.Sum: _sum,
    exp.Min: same,
    exp.Max: same,
    "collect": _collect,
    "any": named("FIRST"),
    "at_greatest": named("MAX_BY"),
    "at_least": named("MIN_BY"),
    exp.Window: _window,
    exp.WindowSpec: _frame,
    **{name: named(name.upper()) for name in ("row_number", "rank", "dense_rank")},
    **{name: _neighbour(name.upper()) for name in ("lag", "lead", "first_value", "last_value")},
    "ntile": lambda node, parts: function("NTILE", *map(as_int, parts["expressions"])),
}
