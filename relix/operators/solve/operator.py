"""The SOLVE operator: finds the unknowns' values, and puts them into the rows."""

from __future__ import annotations

from collections.abc import Mapping

from relix.algebra.heading import Column
from relix.algebra.node import Node, transform
from relix.algebra.operators.in_engine import Equation, Solve
from relix.algebra.scalars import Ref
from relix.algebra.types import ANY
from relix.analysis.schema.column_resolution import resolve
from relix.analysis.schema.equations import inline_defs, operands, terms_of
from relix.lowering.context import Context
from relix.lowering.scalars.mixed import choose
from relix.lowering.select_builder import SelectBuilder, ensure_plain
from relix.operators.host import Host
from relix.operators.solve.closed_form import columns_occurring_once, isolate_unknowns
from relix.planning.plan.nodes import PlanNode
from relix_dialects import portable as sql
from relix_dialects.portable import Expr


def solve(host: Host, plan_node: PlanNode) -> SelectBuilder:
    node = plan_node.node
    assert isinstance(node, Solve)
    builder, equations = _normalize_columns(
        host.lower(plan_node.inputs[0]), [inline_defs(each) for each in node.equations]
    )
    columns = [term for term in terms_of(*equations) if isinstance(term, Ref)]
    simple = columns_occurring_once(equations[0]) if len(equations) == 1 and not node.per else []

    def fill_by_isolating(rows: SelectBuilder) -> SelectBuilder:
        rows = ensure_plain(host.context, rows)
        return _fill_columns(
            host.context, rows, isolate_unknowns(host.context, equations[0], {c: rows.read(c) for c in columns})
        )

    if len(simple) < len(columns):
        from relix.operators.solve.problems import Problems  # it loads NumPy

        problems = Problems(host, node.replace(equations=equations), columns, builder)
        answers = problems.solve(skip=simple)

        def fill_from_answers(found: SelectBuilder) -> SelectBuilder:
            rows, values = problems.left_join(found)
            return _fill_columns(
                host.context, rows, {c: (sql.is_not_null(v), v) for c, v in zip(columns, values, strict=True)}
            )

        builder = host.apply(fill_from_answers, answers)
    return host.apply(fill_by_isolating, builder) if simple else builder


def _normalize_columns(builder: SelectBuilder, equations: list[Equation]) -> tuple[SelectBuilder, tuple[Equation, ...]]:
    """Gives each column one spelling. A field that no schema-on-read row has is NULL in all, and may be filled."""
    normalized: dict[Node, Node] = {}
    for term in terms_of(*equations):
        if not isinstance(term, Ref):
            continue
        if (position := resolve(term, builder.heading).position) is None:
            heading = builder.heading.with_columns([*builder.heading.columns, Column(term.parts[-1], ANY)])
            hidden = {**builder.hidden, ("present", term.parts[-1].lower()): sql.literal(False)}
            builder, position = builder.but(heading=heading, values=(*builder.values, sql.null()), hidden=hidden), -1
        normalized[term] = Ref((builder.heading.names[position],))
    return builder, tuple(transform(each, lambda part: normalized.get(part, part), operands) for each in equations)


def _fill_columns(context: Context, builder: SelectBuilder, found: Mapping[Ref, tuple[Expr, Expr]]) -> SelectBuilder:
    """Fills in columns. `found` has, for some columns, the predicate of the rows to fill and the value."""
    values, hidden = list(builder.values), dict(builder.hidden)
    for column, (where, value) in found.items():
        position = resolve(column, builder.heading).position
        assert position is not None
        values[position] = choose(context, [(where, value)], builder.values[position])
        if (present := ("present", column.parts[0].lower())) in hidden:
            hidden[present] = sql.any_of([hidden[present], where])
    return builder.but(values=tuple(values), hidden=hidden)
