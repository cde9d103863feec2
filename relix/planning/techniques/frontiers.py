"""Frontiers: finds the scans of edges that a bounded search could fetch a hop at a time, through an index."""

from __future__ import annotations

from collections.abc import Collection

from relix.algebra.operators.in_engine import Path, Search, Trace
from relix.algebra.types import NUMBER
from relix.planning.plan.executable import ExecutablePlan, Frontier
from relix.planning.plan.nodes import PlanNode
from relix.planning.techniques.context import TechniqueContext, is_plain
from relix.planning.techniques.laterals import is_indexed

_LEAST_EDGES = 100_000
# A search that is not local gives up by these, having wasted a small part of what the whole table costs.
_LARGEST_SHARE = 1 / 20
_LEAST_ROUNDS, _EDGES_FOR_A_ROUND = 4, 100_000


def plan_frontier(
    plan: ExecutablePlan, search: PlanNode, joined: Collection[int], choices: TechniqueContext
) -> Frontier | None:
    """`joined` are the ends, 0 for the start and 1 for the goal, that a join may bound."""
    node, (scan,), forced = search.node, search.inputs, choices.catalog.forced("frontier")
    assert isinstance(node, Search)
    if forced is False or scan not in plan.pushdown.scans or plan.demands[scan].readers > 1 or not is_plain(search):
        return None
    a, b, *weight = (scan.heading.position(each) or 0 for each in node.named_columns)
    # An improving cycle is an error wherever it lies, so no edge may have a weight that could make one.
    if isinstance(node, Trace) and (node.maximize or scan.heading.columns[weight[0]].type != NUMBER):
        return None
    indexed = is_indexed(scan, a, choices), is_indexed(scan, b, choices)
    ends = [
        end
        for end, constants in enumerate((search.start, search.goal))
        if (constants or end in joined) and (all(indexed) if node.undirected else indexed[end])
    ]
    edges = choices.sizes.rows(scan) or 0
    if not ends or not (forced or edges >= _LEAST_EDGES):
        return None
    most_rounds = _LEAST_ROUNDS + edges // _EDGES_FOR_A_ROUND
    return Frontier(
        search,
        (a, b),
        ends,
        weight[0] if weight else None,
        node.max_hops if isinstance(node, Path) else None,
        None if forced else (int(edges * _LARGEST_SHARE), most_rounds),
    )
