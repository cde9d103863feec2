"""Turns an operator with subqueries into joins, and the operator over what they add to each row."""

from __future__ import annotations

from decimal import Decimal
from functools import partial

from sqlglot import exp

from relix.algebra.node import derive_cached
from relix.algebra.operators.subqueries import Exists, LateralQuery, Quantified, ScalarSubquery, Subquery, subqueries_in
from relix.algebra.relations import AggregateItem, JoinKind, Project, Rel, Select
from relix.algebra.scalars import (
    And,
    Call,
    Compare,
    In,
    IsNull,
    Literal,
    Not,
    Or,
    Scalar,
    conjuncts,
)
from relix.algebra.symbols import Function
from relix.algebra.types import ANY, BOOLEAN, NUMBER, ScalarType
from relix.analysis.schema.column_names import item_name
from relix.analysis.schema.headings import heading_of
from relix.analysis.schema.properties import is_repeatable
from relix.analysis.schema.scalar_types import type_of
from relix.lowering.context import Context
from relix.lowering.scalars.guards import fail_if
from relix.planning.plan.calls import built_in
from relix.planning.subqueries.bodies import Body, body_of
from relix.planning.subqueries.lookups import OuterRows, lateral_join
from relix.planning.subqueries.short_circuit import replace_subqueries
from relix.rewrite.row_facts import is_empty, row_limit_of
from relix_dialects import portable as sql
from relix_dialects.portable import Expr

_ZERO, _ONE = Literal(Decimal(0)), Literal(Decimal(1))
_UNKNOWN = In(_ONE, (Literal(None),))
_OPPOSITES = {"=": "≠", "≠": "=", "<": "≥", "≥": "<", ">": "≤", "≤": ">"}
# With any of these signs, some value passes if one of these does.
_EXTREMES = {"<": ["MAX"], "≤": ["MAX"], ">": ["MIN"], "≥": ["MIN"], "≠": ["MIN", "MAX"]}
_COUNT = AggregateItem("COUNT", ())


def unnest_subqueries(operator: Rel, traced: bool) -> Rel:
    """If `operator` is `traced`, only its own input has a part in its lineage."""
    if is_empty(operator):
        return operator
    return derive_cached(operator, f"_unnested_{traced}", lambda _: _unnest(operator, traced), lambda _: ())


def _unnest(operator: Rel, traced: bool) -> Rel:
    if isinstance(operator, LateralQuery):
        return lateral_join(operator, traced)
    assert isinstance(operator, Select | Project)
    rows = OuterRows(operator.input, traced)
    if isinstance(operator, Project):
        items = [
            item.replace(value=_look_up(rows, item.value), alias=item_name(item, f"_col{index}"))
            if subqueries_in(item)
            else item
            for index, item in enumerate(operator.items)
        ]
        return operator.replace(input=rows.in_order(), items=tuple(items))
    plain: list[Scalar] = []
    for conjunct in conjuncts(operator.where):
        if subqueries_in(conjunct):
            rows.filter(plain)
            plain = [] if _join_as_filter(rows, conjunct) else [_look_up(rows, conjunct)]
        else:
            plain.append(conjunct)
    rows.filter(plain)
    return rows.restore()


def _join_as_filter(rows: OuterRows, conjunct: Scalar) -> bool:
    """EXISTS and ANY as ⋉, and NOT EXISTS as ▷, where only TRUE matters."""
    kind = JoinKind.SEMI
    if isinstance(conjunct, Not) and isinstance(conjunct.operand, Exists):
        kind, conjunct = JoinKind.ANTI, conjunct.operand
    if isinstance(conjunct, Exists):
        return rows.filter_by(kind, body_of(conjunct))
    if isinstance(conjunct, Quantified) and conjunct.every and conjunct.operator == "≠":
        return _filter_not_in(rows, conjunct)
    if isinstance(conjunct, Quantified) and not conjunct.every and conjunct.operator == "=":
        operand = rows.compute(_look_up(rows, conjunct.operand))
        return rows.filter_by(kind, body_of(conjunct).filter_by_comparison(operand, "="))
    return False


def _filter_not_in(rows: OuterRows, conjunct: Quantified) -> bool:
    """NOT IN: a ▷ drops the rows that equal a value, and then a σ those for which a NULL leaves that open."""
    body = body_of(conjunct)
    if not _may_be_read_twice(body):
        return False
    operand = rows.compute(_look_up(rows, conjunct.operand))
    if not rows.filter_by(JoinKind.ANTI, body.filter_by_comparison(operand, "=")):
        return False
    total, known = rows.aggregate(body, [_COUNT, AggregateItem("COUNT", (body.column,))])
    rows.filter([Or((Compare(total, "=", _ZERO), And((IsNull(operand, True), Compare(known, "=", total)))))])
    return True


def _may_be_read_twice(body: Body) -> bool:
    """Otherwise it could differ, or double the work at each level of nesting."""
    return is_repeatable(body.relation) and body.only_equates()


def _look_up(rows: OuterRows, scalar: Scalar) -> Scalar:
    """`scalar` with each of its subqueries read from columns that `rows` gains."""
    return replace_subqueries(scalar, partial(_value, rows))


def _value(rows: OuterRows, subquery: Subquery, guard: Scalar | None) -> Scalar:
    body = rows.gate(body_of(subquery, guard))
    if isinstance(subquery, Exists):
        return _has_row(rows, body)
    if isinstance(subquery, ScalarSubquery):
        return _only_value(rows, body, subquery)
    assert isinstance(subquery, Quantified)
    operand = rows.compute(subquery.operand, guard)
    if subquery.every:
        return Not(_holds_for_any(rows, body, operand, _OPPOSITES[subquery.operator]))
    return _holds_for_any(rows, body, operand, subquery.operator)


def _has_row(rows: OuterRows, body: Body) -> Scalar:
    return Compare(rows.aggregate(body.limit_if_unbounded(1), [_COUNT])[0], ">", _ZERO)


def _only_value(rows: OuterRows, body: Body, subquery: ScalarSubquery) -> Scalar:
    if summary := body.as_summary():
        source, aggregates, finish = summary
        return finish(rows.aggregate(source, aggregates))
    # Any aggregate that gives the value of a lone row will do; more backends have MIN.
    is_ranked = _has_order(subquery.column_type)
    one = AggregateItem("MIN", (body.column,)) if is_ranked else AggregateItem("ARGMIN", (_ONE, body.column))
    if row_limit_of(body.relation) in (0, 1):
        return rows.aggregate(body, [one])[0]
    place = f" at {subquery.span.place}" if subquery.span else ""
    return Call(("Only",), tuple(rows.aggregate(body.limit_if_unbounded(2), [_COUNT, one])), _only(place))


def _only(place: str) -> Function:
    def lower(context: Context, count: Expr, value: Expr) -> Expr:
        several = sql.binary_predicate(exp.GT, count, sql.literal(1))
        return fail_if(value, [], several, f"the subquery{place} gives more than one row, where one value is needed")

    signature = ((NUMBER,), ())
    return Function("Only", "", (signature,), lambda types: types[1] or ANY, lower, can_fail=True, takes_null=True)


def _holds_for_any(rows: OuterRows, body: Body, operand: Scalar, operator: str) -> Scalar:
    """TRUE if some value passes; else UNKNOWN if there is a value and a NULL takes part; else FALSE."""
    value, type_ = body.column, heading_of(body.relation).columns[0].type
    if not _may_be_read_twice(body):
        tested = body.project_comparison(operand, operator)
        passes = AggregateItem("COUNT", (built_in("Switch", tested.column, _ONE),))
        total, known, passed = rows.aggregate(tested, [_COUNT, AggregateItem("COUNT", (tested.column,)), passes])
        return Or((Compare(passed, ">", _ZERO), And((Compare(known, "<", total), _UNKNOWN))))
    by_extremes = _has_order(type_) and type_ == type_of(operand, heading_of(rows.relation))
    extremes = [AggregateItem(each, (value,)) for each in _EXTREMES.get(operator, ()) if by_extremes]
    total, known, *ends = rows.aggregate(body, [_COUNT, AggregateItem("COUNT", (value,)), *extremes])
    found: list[Scalar] = [And((IsNull(end, True), Compare(operand, operator, end))) for end in ends]
    meets_null = And((Compare(total, ">", _ZERO), Or((IsNull(operand), Compare(known, "<", total))), _UNKNOWN))
    return Or((*(found or [_has_row(rows, body.filter_by_comparison(operand, operator))]), meets_null))


def _has_order(type_: object) -> bool:
    return isinstance(type_, ScalarType) and type_ not in (ANY, BOOLEAN)
