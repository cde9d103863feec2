"""The plan's line, and its JSON fields, for each in-engine operator."""

from __future__ import annotations

from relix.algebra.operators import in_engine as e
from relix.algebra.scalars import Scalar, number_of
from relix.analysis.labels import label_of, op_of
from relix.planning.explain.lines import Line, listed_field, order_specs, simple_line
from relix.planning.plan.cover_products import factors_of
from relix.planning.plan.nodes import PlanNode
from relix.syntax.render.in_engine import sense_text, stop_text
from relix.syntax.render.renderer import render

_ENDPOINTS_SHOWN = 5
_COMPARISONS = {"≤": "LESS_EQUAL", "≥": "GREATER_EQUAL", "=": "EQUAL"}


def in_engine_line(plan_node: PlanNode) -> Line:
    node = plan_node.node
    if isinstance(node, e.Recur):
        return Line("RecursiveRef", f"REF {node.name}", {"name": node.name})
    if isinstance(node, e.Annotated):
        return simple_line(op_of(node))
    if isinstance(node, e.Search):
        return _search(plan_node, node)
    if isinstance(node, e.Cover) and (product := factors_of(plan_node)):
        count = len(product.conditions)
        conjuncts = f", {count} conjunct{'s' * (count != 1)}" if count else ""
        fields: dict[str, object] = {"strength": node.strength, "conjunctCount": count}
        return Line("ConstructiveCover", f"{label_of(node)} [constructive{conjuncts}]", fields)
    assert isinstance(node, e.InEngine), node
    return Line(op_of(node), label_of(node), _fields(node))


def is_single_pair(plan_node: PlanNode) -> bool:
    """Whether a plan node is a TRACE for the cheapest route between two given nodes."""
    return (
        isinstance(plan_node.node, e.Trace)
        and not plan_node.node.maximize
        and len(plan_node.start) == len(plan_node.goal) == 1
    )


def _search(plan_node: PlanNode, node: e.Search) -> Line:
    fields: dict[str, object] = {"from": node.a, "to": node.b, **({"undirected": True} if node.undirected else {})}
    match node:
        case e.Closure():
            fields["reflexive"] = node.reflexive
        case e.Path():
            fields |= {"minHops": node.min_hops, "maxHops": node.max_hops, "depth": node.depth}
        case e.Trace():
            fields |= {"weight": node.weight, "sense": sense_text(node.maximize).lower(), "path": node.route}
            fields["algorithm"] = "dijkstra" if is_single_pair(plan_node) else "relaxation"
    label = label_of(node)
    for key, column, values in (("boundSource", node.a, plan_node.start), ("boundTarget", node.b, plan_node.goal)):
        if len(values) == 1:
            fields[key] = render(values[0])
            label += f" [{column}={fields[key]}]"
        elif values:
            fields[f"{key}s"] = listed = list(map(render, values))
            more = [f"{len(listed) - _ENDPOINTS_SHOWN:,} more"] * (len(listed) > _ENDPOINTS_SHOWN)
            label += f" [{column}∈{{{', '.join([*listed[:_ENDPOINTS_SHOWN], *more])}}}]"
    return Line(op_of(node), label + " [dijkstra]" * is_single_pair(plan_node), fields)


def _given(**fields: object) -> dict[str, object]:
    return {name: value for name, value in fields.items() if value is not None}


def _bound(bound: Scalar) -> float | str:
    return render(bound) if (number := number_of(bound)) is None else float(number)


def _fields(node: e.InEngine) -> dict[str, object]:
    match node:
        case e.Loop():
            return {"name": node.name, **({"stop": stop_text(node.stop)} if isinstance(node, e.Iterate) else {})}
        case e.Cluster():
            return {"from": node.a, "to": node.b, "label": node.label}
        case e.Tree():
            order = listed_field("orderSpecs", order_specs(node.order))
            return {"keyColumn": node.key, "parentColumn": node.parent, **order, "childrenColumn": node.name}
        case e.Solve():
            return _given(
                equations=[{"left": render(each.left), "right": render(each.right)} for each in node.equations],
                groupingKeys=list(node.per),
                tolerance=None if node.within is None else float(node.within),
                maxRounds=node.rounds,
                starts=[{"column": each.column, "value": render(each.value)} for each in node.starts] or None,
            )
        case e.Roll():
            return _given(weight=node.weight and render(node.weight), seed=node.seed)
        case e.Cover():
            return {"exact": node.exact, "strength": node.strength}
    assert isinstance(node, e.Optimize), node
    fields: dict[str, object] = {
        "sense": sense_text(node.maximize).lower(),
        "objective": render(node.objective),
        "constraints": [
            {"expr": render(each.value), "op": _COMPARISONS[each.operator], "bound": _bound(each.bound)}
            | listed_field("forEach", list(each.keys))
            for each in node.constraints
        ],
        "groupingKeys": list(node.per),
    }
    fields |= _given(gap=None if node.gap is None else float(node.gap))
    if node.skip_infeasible:
        fields["skipInfeasible"] = True
    if share := node.allocation:
        fields["allocation"] = {"lo": _bound(share.low), "hi": _bound(share.high), "column": share.name}
    return fields
