"""Path pruning: the paths into each column that are read above. The rest of a document need not be transferred."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Set

from relix.algebra.node import postorder
from relix.algebra.relations import ColumnUse, Compose, NaturalJoin, Project, SetKind, SetOperation
from relix.algebra.scalars import Ref
from relix.analysis.column_pruning import clause_evaluated
from relix.analysis.schema.column_resolution import resolve
from relix.analysis.schema.join_headings import common_columns
from relix.planning.plan.column_demands import Demands, copied_from, demanded_of, row_heading
from relix.planning.plan.nodes import PlanNode, top_down

Path = tuple[str, ...]
WHOLE: Path = ()
# By a column's position.
Paths = Mapping[int, Set[Path]]


def paths_needed(root: PlanNode, demands: Demands) -> Mapping[PlanNode, Paths]:
    needed: dict[PlanNode, dict[int, set[Path]]] = defaultdict(lambda: defaultdict(set))
    needed[root].update({position: {WHOLE} for position in demands[root].needed})
    for plan_node in top_down(root):
        columns = [(each, position) for each in plan_node.inputs for position in range(len(each.heading.columns))]
        if _shows_what_it_reads(plan_node):
            for column, path in _paths_read(plan_node, needed[plan_node], demands[plan_node].ordered):
                needed[columns[column][0]][columns[column][1]].add(path)
        elif plan_node.inputs:
            for each, positions in zip(plan_node.inputs, demanded_of(plan_node, demands[plan_node]), strict=True):
                for position in positions:
                    needed[each][position] |= needed[plan_node][position] if _only_stacks(plan_node) else {WHOLE}
    return needed


def _has_fixed_columns(plan_node: PlanNode) -> bool:
    return not plan_node.traced and not any(each.heading.open for each in (plan_node, *plan_node.inputs))


def _only_stacks(plan_node: PlanNode) -> bool:
    node = plan_node.node
    return isinstance(node, SetOperation) and node.kind is SetKind.UNION_ALL and _has_fixed_columns(plan_node)


def _shows_what_it_reads(plan_node: PlanNode) -> bool:
    node = plan_node.node
    is_clear = node.column_use is not ColumnUse.OPAQUE or isinstance(node, NaturalJoin | Compose)
    return bool(plan_node.inputs) and is_clear and _has_fixed_columns(plan_node)


def _paths_read(plan_node: PlanNode, wanted: Paths, ordered: bool) -> Iterator[tuple[int, Path]]:
    """Each path with its column, counting those of the inputs side by side."""
    node, heading, copies = plan_node.node, row_heading(plan_node), copied_from(plan_node)
    computed = set()
    for position, paths in wanted.items():
        if isinstance(node, Project) and isinstance(ref := node.items[position].value, Ref):
            found = resolve(ref, heading)
            yield from ((found.position or 0, found.path + path) for path in paths)
        elif not isinstance(node, Project) and (copy := copies[position]) is not None:
            yield from ((copy, path) for path in paths)
        elif paths:
            computed.add(position)
    if isinstance(node, NaturalJoin | Compose):
        left, right = (each.heading for each in plan_node.inputs)
        yield from ((at, WHOLE) for i, j in common_columns(left, right) for at in (i, len(left.columns) + j))
        return
    for part in clause_evaluated(node, plan_node.heading, computed, ordered):
        for each in postorder(part):
            if isinstance(each, Ref) and (found := resolve(each, heading)).position is not None:
                yield found.position, found.path
