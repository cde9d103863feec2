"""CLOSURE and RCLOSURE as the rounds of a FIX, for edges that are to stay where they are."""

from __future__ import annotations

from relix.algebra.operators.in_engine import Closure
from relix.algebra.relations import SetKind
from relix.lowering.context import Context
from relix.lowering.relations.aggregation.grouping import distinct, unnamed_heading
from relix.lowering.relations.rows import add_filter
from relix.lowering.relations.sets import build_compound
from relix.lowering.scalars.mixed import to_common_type
from relix.lowering.select_builder import SelectBuilder, ensure_plain
from relix.operators.graphs.endpoints import keep_listed
from relix.operators.host import LoopHost, Stored
from relix.operators.loops.fix import run_semi_naive
from relix.operators.numbered_rows import equi_join, project_values
from relix.planning.plan.nodes import PlanNode
from relix_dialects import portable as sql


def closure_by_rounds(host: LoopHost, plan_node: PlanNode) -> SelectBuilder:
    """Walks grow from the end that the σ above has fixed, if it has. That σ stays, so more pairs do no harm."""
    node, context = plan_node.node, host.context
    assert isinstance(node, Closure)
    backwards = bool(plan_node.goal and not plan_node.start)
    edges = _store_edges(host, plan_node, (node.b, node.a) if backwards else (node.a, node.b), node.undirected)
    first = edges.read()
    if constants := plan_node.start or plan_node.goal:
        first = keep_listed(context, first, constants)

    def longer(walks: Stored) -> SelectBuilder:
        both = equi_join(context, walks.read(), 1, edges.read(), 0)
        return project_values(both, [both.values[0], both.values[3]])

    pairs = run_semi_naive(host, host.store(first), longer).read()
    if node.reflexive:
        pairs = _union(context, [pairs, _columns(edges.read(), 0, 0), _columns(edges.read(), 1, 1)])
    return (_columns(pairs, 1, 0) if backwards else pairs).but(heading=plan_node.heading)


def _store_edges(host: LoopHost, plan_node: PlanNode, ends: tuple[str, str], undirected: bool) -> Stored:
    context = host.context
    builder = ensure_plain(context, host.lower(plan_node.inputs[0]))
    builder = project_values(builder, to_common_type(context, [builder.named(each) for each in ends])[0])
    whole = add_filter(context, builder, lambda source: [sql.is_not_null(each) for each in source.values])
    edges = host.store(distinct(context, whole))
    return host.store(_union(context, [edges.read(), _columns(edges.read(), 1, 0)])) if undirected else edges


def _columns(builder: SelectBuilder, first: int, second: int) -> SelectBuilder:
    return project_values(builder, [builder.values[first], builder.values[second]])


def _union(context: Context, sides: list[SelectBuilder]) -> SelectBuilder:
    return ensure_plain(context, build_compound(context, SetKind.UNION, sides, unnamed_heading(2)))
