"""Expansion: builds plan nodes from a tree, with views inlined and common subtrees shared."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from relix.algebra.desugar.shorthands import ParameterLimit
from relix.algebra.loop_scopes import free_loop_refs
from relix.algebra.operators.diffs import Diff, DifferingRows
from relix.algebra.operators.in_engine import Annotated, Loop
from relix.algebra.operators.subqueries import subqueries_in
from relix.algebra.relations import Lateral, Rel, Select
from relix.analysis.schema.headings import heading_of
from relix.analysis.schema.properties import is_repeatable, is_worth_sharing
from relix.analysis.search_endpoints import Endpoints, fixed_endpoints
from relix.errors import AnalysisError
from relix.planning.declared_columns import read_as_declared
from relix.planning.plan.nodes import PlanNode, expanded_inputs, only_renames, reads_arguments
from relix.planning.plan.unbounded import mark_unbounded
from relix_dialects.checkpoints import checkpoint


@dataclass(frozen=True)
class _Use:
    """A node, with all about its place that can make its plan node differ."""

    node: Rel
    traced: bool = False
    ends: tuple[Endpoints, Endpoints] = ((), ())
    loops: frozenset[int] = frozenset()


@dataclass
class _Unfinished:
    use: _Use
    per_row: bool  # it is inside the body of a LATERAL
    scope: Mapping[str, int]  # the numbers of the loops around it, by name in lower case
    waiting: list[Rel] = field(init=False)
    inputs: list[PlanNode] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.waiting = list(expanded_inputs(self.use.node))[::-1]


def expand(tree: Rel, with_months: Collection[str] = ()) -> PlanNode:
    """Equal repeatable subtrees become one plan node. Tables' DURATION columns named in `with_months` may have them."""
    for mention in free_loop_refs(tree):
        raise AnalysisError(f"{mention.name} stands for a loop's rows, so it can only be used in that loop's step")
    shared: dict[_Use, PlanNode] = {}
    numbers = itertools.count()
    stack = [_Unfinished(_Use(_unnest(tree, traced=False)), False, {})]
    while True:
        checkpoint()
        top = stack[-1]
        use, node = top.use, top.use.node
        if top.waiting:
            part, scope = top.waiting.pop(), top.scope
            if isinstance(node, Loop) and not top.waiting:
                scope = {**scope, node.name.lower(): next(numbers)}
            inner = _use_of(part, use, scope)
            if inner in shared:
                top.inputs.append(shared[inner])
            else:
                stack.append(_Unfinished(inner, top.per_row or (isinstance(node, Lateral) and not top.waiting), scope))
            continue
        repeatable = is_repeatable(node)
        correlated = reads_arguments(node) or (top.per_row and not repeatable)
        plan_node = PlanNode(
            node, tuple(top.inputs), heading_of(node), correlated, False, None, use.traced, *use.ends, use.loops
        )
        plan_node = read_as_declared(mark_unbounded(plan_node), with_months)
        # What only renames is made again for each reader: its input is the one to share.
        may_share = repeatable and not plan_node.correlated and not plan_node.unbounded
        if may_share and not only_renames(node) and is_worth_sharing(node):
            shared[use] = plan_node
        stack.pop()
        if not stack:
            return plan_node
        stack[-1].inputs.append(plan_node)


def _use_of(node: Rel, reader: _Use, scope: Mapping[str, int]) -> _Use:
    ends = fixed_endpoints(reader.node) if isinstance(reader.node, Select) and not reader.traced else ((), ())
    loops = frozenset(scope[each.name.lower()] for each in free_loop_refs(node))
    traced = reader.traced or isinstance(reader.node, Annotated)
    return _Use(_unnest(node, traced), traced, ends, loops)


def _unnest(node: Rel, traced: bool) -> Rel:
    if isinstance(node, ParameterLimit):
        raise AnalysisError("a λ cannot be planned until its parameters have values", node.span)
    if isinstance(node, Diff | DifferingRows):
        from relix.planning.diffs import desugar_diff, expand_differing_rows

        return desugar_diff(node) if isinstance(node, Diff) else expand_differing_rows(node)
    if not subqueries_in(node):
        return node
    from relix.planning.subqueries.unnesting import (
        unnest_subqueries,  # most queries have none, and start sooner without it
    )

    return unnest_subqueries(node, traced)
