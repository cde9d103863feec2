"""Queries in Postgres: their clauses, aggregates and windows."""

from __future__ import annotations

from typing import Any

from sqlglot import exp

from relix_dialects.dialect import Declined, Translation, Translations
from relix_dialects.operations import Op
from relix_dialects.portable import (
    FENCE,
    OUTERMOST,
    Expr,
    facts,
    identifier,
    is_literal,
    is_typed,
    operation,
    stored_column,
    type_of,
    walk_scope,
)
from relix_dialects.postgres import invalid_values
from relix_dialects.postgres.casts_and_constants import type_name
from relix_dialects.postgres.indexes import add_index_predicates, indexable_order
from relix_dialects.postgres.text import as_integer, by_code_point, collate_for_order, to_hex
from relix_dialects.sql import (
    add_checks,
    cast,
    conjuncts,
    copy_infix,
    copy_node,
    function,
    infix,
    join_with,
    named,
    number,
    string,
    string_agg,
)
from relix_dialects.stored import Json
from relix_dialects.types import Exact, Plain


def _select(node: Expr, parts: dict[str, Any]) -> Expr:
    joins = parts.get("joins") or []
    if joins:
        pairs = zip(node.args["joins"], joins, strict=True)
        parts["joins"] = [_with_hashable_condition(*pair, parts["from_"].this) for pair in pairs]
    add_checks(parts, invalid_values.build_checks(node))
    if parts.get("order") and not any(join.side for join in joins):
        grouped = bool(parts.get("group"))
        parts["order"] = exp.Order(
            expressions=[indexable_order(key, grouped=grouped) for key in parts["order"].expressions]
        )
    if FENCE.get(node) and not parts.get("offset"):
        parts["offset"] = exp.Offset(expression=number(0))
    select = exp.Select(**parts)
    return _with_json_as_text(node, select) if OUTERMOST.get(node) else select


def _with_json_as_text(portable: Expr, select: exp.Select) -> Expr:
    """A caller's driver would parse JSON, so that the string "1" could not be told from the text of a number."""
    found = [is_typed(value := each.unalias()) and isinstance(type_of(value), Json) for each in portable.expressions]
    if any(found) and select.args.get("distinct"):  # equal values may have different texts
        results = [
            exp.Alias(this=exp.Column(this=each.args["alias"].copy()), alias=each.args["alias"].copy())
            for each in select.expressions
        ]
        rows = exp.Subquery(this=select, alias=exp.TableAlias(this=identifier("result")))
        select = exp.Select(expressions=results, from_=exp.From(this=rows))
    for result, is_json in zip(select.expressions, found, strict=True):
        if is_json:
            result.set("this", cast(result.this, "TEXT"))
    return select


def _cte(node: Expr, parts: dict[str, Any]) -> Expr:
    """Postgres stores a CTE that is read twice, and has no index on it. Mere filters on a table are better repeated."""
    clauses = {name for name, clause in node.this.args.items() if clause}
    inside = list(node.this.find_all(exp.Column, exp.AggFunc, exp.Window, exp.Exists))
    is_cheap = clauses <= {"expressions", "from_", "where"} and bool(inside) and all(map(stored_column, inside))
    return exp.CTE(**parts, materialized=False if is_cheap else None)


def _join(node: Expr, parts: dict[str, Any]) -> Expr:
    return join_with(add_index_predicates, node, parts)


def _with_hashable_condition(portable: Expr, join: Expr, left: Expr) -> Expr:
    """Postgres runs a FULL JOIN only on an equality between its sides. Where there is none, add one that holds."""
    right, condition = join.this.alias_or_name, join.args.get("on")
    if join.args.get("side") != "FULL" or condition is None:
        return join
    predicates = list(conjuncts(condition))
    if len(predicates) > 1:
        # A timestamp with a zone and one without can only be merged, and a merge takes no other predicate.
        columns = (each for each in walk_scope([portable.args["on"]]) if type(each) is exp.Column)
        times = {(each.table, each.name) for each in columns if type_of(each) is Plain.TIMESTAMP}
        predicates = [
            predicate
            for predicate in predicates
            if not any((c.table, c.name) in times for c in predicate.find_all(exp.Column))
        ]
    if any(_equates_sides(predicate, right) for predicate in predicates):
        return join
    always = infix(exp.EQ, _zero_from(left), _zero_from(join.this))
    return exp.Join(**{**join.args, "on": infix(exp.And, condition, always)})


def _equates_sides(predicate: Expr, right: str) -> bool:
    """Only bare columns count: the planner may reduce anything else to a constant."""
    if type(predicate) is not exp.EQ:
        return False
    sides = [predicate.this, predicate.expression]
    for _ in range(2):
        sides = [side.this if type(side) in (exp.Cast, exp.Collate) else side for side in sides]
    return all(type(side) is exp.Column for side in sides) and sum(side.table == right for side in sides) == 1


def _zero_from(source: Expr) -> Expr:
    name = source.args["alias"].this if source.args.get("alias") else source.this
    return infix(exp.Mul, number(0), function("NUM_NULLS", exp.Column(this=exp.Star(), table=name.copy())))


def _cast_literal(node: Expr, translated: Expr) -> Expr:
    """A function that takes any type cannot tell which one a bare constant has."""
    return cast(translated, type_name(type_of(node))) if is_literal(node) and not translated.is_number else translated


def _same_value(node: Expr, parts: dict[str, Any]) -> Expr:
    """Postgres cannot hash IS NOT DISTINCT FROM, but it can an equality of arrays, in which NULLs are equal."""
    types = type_of(node.this), type_of(node.expression)
    if Plain.NULL in types or facts(node.this).constant or facts(node.expression).constant:
        return copy_infix(node, parts)
    common = type_name(types[0]) if type_name(types[0]) == type_name(types[1]) else "NUMERIC"
    left, right = (exp.Array(expressions=[cast(parts[side], common)]) for side in ("this", "expression"))
    return infix(exp.EQ, left, right)


def _ordered(node: Expr, parts: dict[str, Any]) -> Expr:
    key = collate_for_order(node.this, parts["this"])
    return exp.Ordered(this=key, desc=parts.get("desc") or None, nulls_first=False)


def _extreme(of_booleans: str) -> Translation:
    def translation(node: Expr, parts: dict[str, Any]) -> Expr:
        if type_of(node.this) in (Plain.BOOLEAN, Plain.NULL):
            return function(of_booleans, parts["this"])
        if type_of(node.this) is Plain.BINARY:
            # Before version 18 neither takes a bytea, and its hexadecimal digits are in the same order.
            return _from_hex(type(node)(this=by_code_point(to_hex(parts["this"]))))
        return type(node)(this=collate_for_order(node.this, parts["this"]))

    return translation


def _from_hex(text: Expr) -> Expr:
    return function("DECODE", text, string("hex"))


def _window(node: Expr, parts: dict[str, Any]) -> Expr:
    if isinstance(node.this, exp.Min | exp.Max) and type_of(node.this) is Plain.BINARY:
        return _from_hex(copy_node(node, parts | {"this": parts["this"].expressions[0]}))
    return copy_node(node, parts)


def _value_function(name: str) -> Translation:
    def translation(node: Expr, parts: dict[str, Any]) -> Expr:
        value, *distance = parts["expressions"]
        return function(name, _cast_literal(node.expressions[0], value), *map(as_integer, distance))

    return translation


def _distance(node: Expr, parts: dict[str, Any]) -> Expr:
    length = node.expressions[0]
    own = type_of(length.expressions[0] if operation(length) == Op.CONVERT else length)
    if not isinstance(own, Exact) or own.whole > 18:
        raise Declined("Postgres measures an integer key in 64 bits")
    return parts["expressions"][0]  # type: ignore[no-any-return]


CLAUSES: Translations = {
    exp.Select: _select,
    exp.Where: lambda node, parts: exp.Where(this=add_index_predicates(parts["this"])),
    exp.Join: _join,
    exp.CTE: _cte,
    exp.Lateral: copy_node,
    exp.NullSafeEQ: _same_value,
    exp.Ordered: _ordered,
    exp.Sum: copy_node,
    exp.Min: _extreme("BOOL_AND"),
    exp.Max: _extreme("BOOL_OR"),
    exp.Window: _window,
    exp.WindowSpec: copy_node,
    **{name: named(name.upper()) for name in (Op.ROW_NUMBER, Op.RANK, Op.DENSE_RANK)},
    **{name: _value_function(name.upper()) for name in (Op.LAG, Op.LEAD, Op.FIRST_VALUE, Op.LAST_VALUE, Op.NTH_VALUE)},
    Op.RANGE_OFFSET: _distance,
    exp.GroupConcat: string_agg,
    Op.NTILE: lambda node, parts: function("NTILE", *map(as_integer, parts["expressions"])),
}
