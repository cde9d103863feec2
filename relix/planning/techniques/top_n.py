"""Sends a λ, with its sort, through ⊎ and through the preserved side of an outer join. The λ above stays."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from sqlglot import exp

from relix.algebra.operators.analytics import Top
from relix.algebra.relations import EVERY_ROW, Join, JoinKind, Limit, Project, SetKind, SetOperation, Sort, SortKey
from relix.algebra.scalars import Ref
from relix.planning.plan.column_demands import Demands
from relix.planning.plan.executable import Note
from relix.planning.plan.nodes import PlanNode, only_renames, top_down
from relix.planning.techniques.context import (
    Decision,
    Rewrite,
    TechniqueContext,
    is_movable,
    is_plain,
    rewrite_over_input,
)

_PRESERVED = {JoinKind.LEFT_OUTER: 0, JoinKind.RIGHT_OUTER: 1}


def limit_early(root: PlanNode, demands: Demands, choices: TechniqueContext) -> Iterator[Rewrite]:
    for plan_node in top_down(root):
        node = plan_node.node
        cuts = isinstance(node, Limit) or (isinstance(node, Top) and not node.per and not node.with_ties)
        if cuts and is_plain(plan_node) and choices.allows("top_n", node) and not choices.connection_of(plan_node):
            yield from _send(plan_node, demands, choices)


def _send(plan_node: PlanNode, demands: Demands, choices: TechniqueContext) -> Iterator[Rewrite]:
    node = plan_node.node
    assert isinstance(node, Limit | Top)
    count = node.offset + node.count
    if count >= EVERY_ROW:
        return
    cuts: dict[PlanNode, PlanNode] = {}
    readers: list[PlanNode] = []
    # Each entry is an input, by its reader and its place there; the sort keys over it; and whether it is below a fork.
    pending: list[tuple[PlanNode, int, Sequence[SortKey], bool]] = [
        (plan_node, 0, node.order if isinstance(node, Top) else (), False)
    ]
    while pending:
        reader, index, keys, forked = pending.pop()
        source = reader.inputs[index]
        if (
            demands[source].readers > 1
            or not is_plain(source)
            or not all(is_movable(k.value, source.heading) for k in keys)
        ):
            continue
        if not choices.connection_of(source):
            if isinstance(source.node, Sort) and not keys and not forked:
                pending.append((source, 0, source.node.keys, False))
            computed = [key.value for key in keys if not isinstance(key.value, Ref)]
            for side in _sides(source):
                if isinstance(source.node, SetOperation) and choices.may_round(source, side, computed):
                    continue
                if (values := rewrite_over_input(source, side, [key.value for key in keys])) is not None:
                    moved = [key.replace(value=value) for value, key in zip(values, keys, strict=True)]
                    pending.append((source, side, moved, forked or len(source.inputs) > 1))
        elif forked and _is_worthwhile(source, count, keys, choices):
            cut = Top(source.node, count, 0, tuple(keys)) if keys else Limit(source.node, count)
            cuts[source] = PlanNode(cut, (source,), source.heading)
            readers.append(reader)
    if cuts:
        note = Note("TOP-N", f"only the first {count} rows are transferred")
        replacements = {
            reader: reader.with_inputs(cuts.get(each, each) for each in reader.inputs) for reader in readers
        }
        yield Rewrite(replacements, [Decision(each, note, ("top_n", node)) for each in cuts.values()])


def _sides(plan_node: PlanNode) -> Sequence[int]:
    """The inputs each of whose rows gives at least one row."""
    node = plan_node.node
    if isinstance(node, Join):
        return [_PRESERVED[node.kind]] if node.kind in _PRESERVED else []
    stacks = isinstance(node, SetOperation) and node.kind is SetKind.UNION_ALL
    return range(len(plan_node.inputs)) if stacks or isinstance(node, Project) or only_renames(node) else []


def _is_worthwhile(source: PlanNode, count: int, keys: Sequence[SortKey], choices: TechniqueContext) -> bool:
    if keys and not choices.may_compute(source, exp.Order):
        return False
    if isinstance(source.node, Limit) and not keys and source.node.count <= count:
        return False
    rows = choices.sizes.rows(source)
    return bool(choices.catalog.forced("top_n")) or rows is None or rows > count
