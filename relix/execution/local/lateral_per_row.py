"""Per-row LATERAL: a body that no single statement can express runs once for each call."""

from __future__ import annotations

from typing import Any

from sqlglot import exp

from relix.algebra.heading import Heading
from relix.algebra.node import Node, postorder
from relix.algebra.operators.analytics import Pivot
from relix.algebra.operators.in_engine import InEngine
from relix.algebra.relations import JoinKind, Lateral, SetKind
from relix.algebra.scalars import Call, constant
from relix.algebra.symbols import Function
from relix.algebra.types import ANY, ScalarType
from relix.analysis.schema.column_names import concat_headings
from relix.analysis.schema.properties import clause_parts
from relix.execution.local.context import LocalContext
from relix.execution.local.operator_host import Staging
from relix.execution.local.temporary_tables import StoredRows
from relix.execution.output import python_values
from relix.lowering.relations import joins, sets, tables
from relix.lowering.relations.aggregation import grouping
from relix.lowering.select_builder import SelectBuilder, number_rows
from relix.operators.host import Host
from relix.operators.loops.states import conform_to_heading
from relix.planning.plan.nodes import PlanNode
from relix_dialects import portable as sql
from relix_dialects.operations import Op
from relix_dialects.portable import Expr
from relix_dialects.types import Plain


def runs_per_row(plan_node: PlanNode) -> bool:
    if not isinstance(plan_node.node, Lateral):
        return False
    below = postorder(plan_node.inputs[1], lambda each: each.inputs if each.correlated else ())
    return any(each.correlated and _needs_constants(each) for each in below)


def _needs_constants(plan_node: PlanNode) -> bool:
    """A request's inputs, an in-engine operator, PIVOT's columns and the end of a generator all take values."""
    if (
        plan_node.table
        or isinstance(plan_node.node, InEngine | Pivot)
        or any(each.unbounded for each in plan_node.inputs)
    ):
        return True
    return any(each.correlated for each in plan_node.inputs) and any(
        map(_is_typed_by_values, clause_parts(plan_node.node))
    )


def _is_typed_by_values(part: Node) -> bool:
    """Whether a call is typed by trying it on stored rows, which those of a LATERAL's body are not."""
    function = part.function if isinstance(part, Call) else None
    if not isinstance(function, Function) or function.category not in ("json", "python"):
        return False
    return function.returns is ANY or not isinstance(function.returns, ScalarType)


def lateral_per_row(
    stages: Staging, host: Host, context: LocalContext, plan_node: PlanNode, left: SelectBuilder
) -> SelectBuilder:
    node, body = plan_node.node, plan_node.inputs[1]
    assert isinstance(node, Lateral) and node.function is not None
    names = [each.key for each in node.function.parameters]
    width = len(left.values)

    def with_arguments(builder: SelectBuilder) -> SelectBuilder:
        builder, number = number_rows(context, builder.unordered(), from_one=True)
        assert number is not None
        extra = (number, *joins.lateral_arguments(context, node, builder))
        return builder.but(
            heading=grouping.unnamed_heading(len(extra), after=builder.heading), values=(*builder.values, *extra)
        )

    calls = context.store(host.apply(with_arguments, left))
    builder = calls.read()
    given = context.arrow_of(
        builder.but(heading=grouping.unnamed_heading(1 + len(names)), values=builder.values[width:])
    )
    stages.keep_unchanging(plan_node)
    results: list[tuple[int, StoredRows]] = []
    around = context.arguments
    for number, *values in zip(*map(python_values, given.arrays, given.types), strict=True):
        host.checkpoint()
        context.arguments = around | {name: _constant(context, each) for name, each in zip(names, values, strict=True)}
        with stages.scope() as scope:
            results.append((number, scope.keep(context.store(stages.lower_call(body).unordered()))))
    context.arguments = around

    right = host.apply(lambda: _union_calls(context, body.heading, results))

    def same_call(mine: SelectBuilder, theirs: SelectBuilder, both: SelectBuilder) -> list[Expr]:
        return [sql.binary_predicate(exp.EQ, mine.values[width], theirs.values[-1])]

    both = joins.build_join(
        context, JoinKind.LEFT_OUTER if node.outer else JoinKind.INNER, calls.read(), right, same_call
    )
    heading = concat_headings(left.heading, right.heading.with_columns(right.heading.columns[:-1]))
    return both.but(heading=heading, values=(*both.values[:width], *both.values[len(calls.types) : -1]))


def _constant(context: LocalContext, value: Any) -> Expr:
    if isinstance(value, list | dict):
        return tables.truth(True).lower(context, constant(value))
    if isinstance(value, float):
        return sql.call(Op.PHYSICAL_CAST, Plain.FLOAT, sql.literal(repr(value)))
    return sql.literal(value)


def _union_calls(context: LocalContext, heading: Heading, results: list[tuple[int, StoredRows]]) -> SelectBuilder:
    """The rows of every call, with its number last."""
    for _, rows in results if heading.open else ():
        heading = conform_to_heading(context, rows.read(), heading).heading
    wider = grouping.unnamed_heading(1, after=heading)
    found = [(number, conform_to_heading(context, rows.read(), heading)) for number, rows in results]
    sides = [
        builder.but(heading=wider, values=(*builder.values, sql.literal(number)))
        for number, builder in found or [(0, tables.empty(heading))]
    ]
    return sets.build_compound(context, SetKind.UNION_ALL, sides, wider) if len(sides) > 1 else sides[0]
