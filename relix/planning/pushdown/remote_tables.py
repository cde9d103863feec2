"""Lowering over remote temporary tables: their scans, and one round of a loop."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from relix.algebra.heading import Heading
from relix.algebra.node import postorder
from relix.algebra.operators.in_engine import InEngine, Loop, Recur
from relix.algebra.relations import Lateral
from relix.lowering.context import Context
from relix.lowering.relations import tables
from relix.lowering.relations.aggregation.grouping import unnamed_heading
from relix.lowering.relations.operators import lower_operator
from relix.lowering.select_builder import OrderKey, SelectBuilder, share
from relix.planning.plan.column_demands import Demands
from relix.planning.plan.nodes import PlanNode
from relix.syntax.render.in_engine import keyword_of
from relix_dialects import portable as sql
from relix_dialects.dialect import Declined
from relix_dialects.stored import StoredColumn
from relix_dialects.types import COUNT, Plain, ValueType, is_final


def scan_remote_table(
    context: Context, name: str, heading: Heading, types: Sequence[ValueType], ordered: bool
) -> SelectBuilder:
    """A table with the columns c0, c1, …, none for what is always NULL, and last the rows' numbers if `ordered`."""
    if not all(map(is_final, types)):
        raise Declined("a column has no fixed type; the run sends it if its values turn out to have one")
    columns = [(StoredColumn(f"c{i}", each), each) for i, each in enumerate([*types, *[COUNT] * ordered])]
    builder = tables.source_table(context, [name], columns, unnamed_heading(len(columns)))
    values = (sql.null() if each is Plain.NULL else value for each, value in zip(types, builder.values, strict=False))
    order = (OrderKey(builder.values[-1], position=True),) if ordered else ()
    return builder.but(heading=heading, values=tuple(values), order=order, stored=True)


def loop_varying_nodes(loop: PlanNode) -> list[PlanNode]:
    """The plan nodes in a loop's step that read the loop's rows, inputs first."""
    if not isinstance(loop.node, Loop):
        return []
    return [
        plan_node
        for plan_node in postorder(loop.inputs[1], lambda each: each.inputs if each.loops else ())
        if plan_node.loops
    ]


def loop_invariant_nodes(loop: PlanNode) -> list[PlanNode]:
    """The plan nodes that a loop or a CLOSURE reads from outside its rounds. Its base comes first."""
    read = [each for plan_node in (loop, *loop_varying_nodes(loop)) for each in plan_node.inputs]
    return [plan_node for plan_node in dict.fromkeys(read) if not plan_node.loops]


def lower_round(
    context: Context, loop: PlanNode, demands: Demands, read: Callable[[PlanNode], SelectBuilder]
) -> SelectBuilder:
    """Lowers a loop's step to one query. Each call of `read` gives an invariant input anew, or the loop's state."""
    readers: dict[PlanNode, Callable[[], SelectBuilder]] = {}

    def rows_of(plan_node: PlanNode) -> SelectBuilder:
        return readers[plan_node]() if plan_node in readers else read(plan_node)

    for plan_node in loop_varying_nodes(loop):
        if isinstance(plan_node.node, InEngine):
            raise Declined(f"its step holds {keyword_of(plan_node.node)}, which runs in the engine")
        if plan_node.correlated or plan_node.unbounded or plan_node.heading.open or isinstance(plan_node.node, Lateral):
            raise Declined("a part of its step only runs here")
        if plan_node.is_empty:
            readers[plan_node] = partial(tables.empty, plan_node.heading)
        elif not isinstance(plan_node.node, Recur):
            inputs, demand = [rows_of(each) for each in plan_node.inputs], demands[plan_node]
            builder = lower_operator(context, plan_node.node, inputs, plan_node.heading, demand.needed, demand.ordered)
            readers[plan_node] = share(context, builder) if demand.readers > 1 else builder.but
    return rows_of(loop.inputs[1])
