"""From a tree to steps."""

from __future__ import annotations

from dataclasses import dataclass, field

from relix.algebra.relations import Lateral, Rel
from relix.analysis.headings import heading_of
from relix.analysis.properties import is_repeatable
from relix.planning.endless import settle_endlessness
from relix.planning.steps import Step, below, only_renames, reads_arguments


@dataclass
class _Unfinished:
    node: Rel
    per_row: bool  # it is inside the body of a LATERAL
    waiting: list[Rel]
    inputs: list[Step] = field(default_factory=list)


def expand(tree: Rel) -> Step:
    """Equal repeatable subtrees become one step."""
    shared: dict[Rel, Step] = {}
    stack = [_Unfinished(tree, False, list(below(tree))[::-1])]
    while True:
        top = stack[-1]
        if top.waiting:
            node = top.waiting.pop()
            if node in shared:
                top.inputs.append(shared[node])
            else:
                per_row = top.per_row or (isinstance(top.node, Lateral) and not top.waiting)
                stack.append(_Unfinished(node, per_row, list(below(node))[::-1]))
            continue
        node, repeatable = top.node, is_repeatable(top.node)
        step = Step(node, top.inputs, heading_of(node), reads_arguments(node) or (top.per_row and not repeatable))
        settle_endlessness(step)
        # What only renames is made again for each reader: its input is the one to share.
        if repeatable and not step.correlated and not step.endless and not only_renames(node):
            shared[node] = step
        stack.pop()
        if not stack:
            return step
        stack[-1].inputs.append(step)
