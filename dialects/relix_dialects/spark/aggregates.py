"""Aggregates and windows in Spark."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from sqlglot import exp

from relix_dialects.dialect import Declined, Translation, Translations
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, MetaKey, identifier, operation, type_of
from relix_dialects.spark.casts_and_constants import as_int, cast_to, transform_array
from relix_dialects.spark.numbers import check_finite, exact_type
from relix_dialects.sql import copy_node, function, named, string
from relix_dialects.types import Exact, Plain

_NEED_ORDER = (Op.ROW_NUMBER, Op.RANK, Op.DENSE_RANK, Op.NTILE, Op.LAG, Op.LEAD, Op.NTH_VALUE)
# Spark counts a window's rows in 32 bits, and steps to an offset even past the end of a partition.
_FARTHEST = 10_000_000

_UNFINISHED = MetaKey[tuple[Expr, Callable[[Expr], Expr]]]("unfinished")


def _finish(aggregate: Expr, finish: Callable[[Expr], Expr]) -> Expr:
    """`finish(aggregate)`. It remembers the two, as an OVER must come between them."""
    result = finish(aggregate)
    _UNFINISHED.set(result, (aggregate, finish))
    return result


def _around_aggregate(node: Expr, parts: dict[str, Any]) -> Expr:
    if not (unfinished := _UNFINISHED.get(parts["this"])):
        return copy_node(node, parts)
    aggregate, finish = unfinished
    return _finish(copy_node(node, {**parts, "this": aggregate}), finish)


def _sum(node: Expr, parts: dict[str, Any]) -> Expr:
    """Integers are added in 64 bits, which is several times faster. If that overflows, `wide_sum` is tried."""
    total = exp.Sum(this=parts["this"])
    if type_of(node) is Plain.FLOAT:
        return _finish(total, check_finite)
    if exact_type(node.this).integer != exact_type(node).integer:
        return _finish(total, partial(cast_to, type_=type_of(node)))
    return total


def wide_sum(node: Expr, parts: dict[str, Any]) -> Expr:
    type_ = type_of(node)
    if isinstance(type_, Exact) and not type_.integer:
        return exp.Sum(this=cast_to(parts["this"], type_))
    return _sum(node, parts)


def _collect(node: Expr, parts: dict[str, Any]) -> Expr:
    """COLLECT_LIST drops NULLs, but not structs that hold one."""
    value, *position = parts["expressions"]
    fields = [*(part for each in position for part in (string("position"), each)), string("value"), value]

    def values(found: Expr) -> Expr:
        ordered = function("SORT_ARRAY", found) if position else found
        return transform_array(ordered, lambda one: exp.Dot(this=one, expression=identifier("value")))

    return _finish(function("COLLECT_LIST", function("NAMED_STRUCT", *fields)), values)


def _listagg(node: Expr, parts: dict[str, Any]) -> Expr:
    texts, separator = parts["this"], parts["separator"]
    if type(texts) is not exp.Order:
        return function("LISTAGG", texts, separator)
    order = exp.Order(expressions=texts.expressions)
    return exp.WithinGroup(this=function("LISTAGG", texts.this, separator), expression=order)


def _window(node: Expr, parts: dict[str, Any]) -> Expr:
    if operation(node.this) in _NEED_ORDER and not parts.get("order"):
        parts["order"] = exp.Order(expressions=[exp.Ordered(this=exp.true(), nulls_first=True)])
    bounds = node.args["spec"].iter_expressions() if node.args.get("spec") else ()
    if distance := next((each for each in bounds if operation(each) == Op.RANGE_OFFSET), None):
        # Spark adds the distance in the key's own type.
        (key,) = parts["order"].expressions
        widened = exp.Ordered(**{**key.args, "this": cast_to(key.this, type_of(distance))})
        parts["order"] = exp.Order(expressions=[widened])
    return _around_aggregate(node, parts)


def _frame(node: Expr, parts: dict[str, Any]) -> Expr:
    bounds = {end: _rows(parts[end]) for end in ("start", "end") if isinstance(node.args.get(end), exp.Literal)}
    return exp.WindowSpec(**{**parts, **bounds})


def _rows(count: Expr) -> Expr:
    if count.to_py() > _FARTHEST:
        raise Declined("Spark's windows do not reach over so many rows")
    return count


def _distance(node: Expr, parts: dict[str, Any]) -> Expr:
    if type_of(node) is Plain.FLOAT:
        raise Declined("Spark measures a RANGE of floating-point numbers in its own way")
    return parts["expressions"][0]  # type: ignore[no-any-return]


def _value_function(name: str) -> Translation:
    def translation(node: Expr, parts: dict[str, Any]) -> Expr:
        value, *distance = parts["expressions"]
        return function(name, value, *map(_rows, distance))

    return translation


AGGREGATES: Translations = {
    exp.Sum: _sum,
    exp.Min: copy_node,
    exp.Max: copy_node,
    Op.COLLECT: _collect,
    exp.GroupConcat: _listagg,
    exp.Filter: _around_aggregate,
    Op.ANY_VALUE: named("FIRST"),
    Op.ARG_MAX: named("MAX_BY"),
    Op.ARG_MIN: named("MIN_BY"),
    exp.Window: _window,
    exp.WindowSpec: _frame,
    Op.RANGE_OFFSET: _distance,
    **{name: named(name.upper()) for name in (Op.ROW_NUMBER, Op.RANK, Op.DENSE_RANK)},
    **{name: _value_function(name.upper()) for name in (Op.LAG, Op.LEAD, Op.FIRST_VALUE, Op.LAST_VALUE, Op.NTH_VALUE)},
    Op.NTILE: lambda node, parts: function("NTILE", *map(as_int, parts["expressions"])),
}
