"""Small results: the pushed scans that a source may read in a way that only suits a few rows."""

from __future__ import annotations

from relix.algebra.node import postorder
from relix.algebra.relations import Aggregate, Join, Limit, NaturalJoin, Project, Select
from relix.algebra.scalars import Compare, conjuncts
from relix.analysis.column_pruning import positions_read
from relix.planning.plan.cardinality import Estimator
from relix.planning.plan.nodes import PlanNode, inputs_of, only_renames

_FEW_ROWS = 100


def has_few_rows(root: PlanNode, sizes: Estimator) -> bool:
    """Whether it has few rows for certain; or probably, and gives them as it goes, so a wrong guess is cheap."""
    top = root
    while top.inputs and (only_renames(top.node) or isinstance(top.node, Project | Select)):
        top = top.inputs[0]
    if isinstance(top.node, Limit | Aggregate):
        return top.node.count <= _FEW_ROWS if isinstance(top.node, Limit) else not top.node.keys
    plan_nodes = list(postorder(root, inputs_of))
    operators = (each.node for each in plan_nodes if each.inputs and not only_renames(each.node))
    if not all(isinstance(each, Select | Project | Join | NaturalJoin) for each in operators):
        return False
    rows = sizes.rows(root)
    return rows <= _FEW_ROWS if rows is not None else bool(top.table) and any(map(_equates_a_key, plan_nodes))


def _equates_a_key(plan_node: PlanNode) -> bool:
    """A table that was never analysed has no estimate, but it has its keys."""
    table = plan_node.inputs[0].table if plan_node.inputs else None
    if not table or not isinstance(plan_node.node, Select):
        return False
    equalities = (
        each for each in conjuncts(plan_node.node.where) if isinstance(each, Compare) and each.operator == "="
    )
    equated = {plan_node.heading.names[at].lower() for at in positions_read(equalities, plan_node.heading)}
    return any(equated.issuperset(map(str.lower, key)) for key in table.statistics.keys)
