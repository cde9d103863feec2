"""Field pruning: the fields of schema-on-read rows that are read above. The others need not be transferred."""

from __future__ import annotations

from relix.algebra.node import postorder
from relix.algebra.relations import (
    Grouped,
    Limit,
    Name,
    Project,
    Rename,
    Select,
    Sort,
    TableCall,
    Unnest,
    clause_children,
)
from relix.algebra.scalars import Ref
from relix.lowering.superset_filters import path_in_document
from relix.planning.plan.nodes import PlanNode, top_down


def fields_needed(root: PlanNode) -> dict[PlanNode, set[str] | None]:
    """For each plan node with an open heading, the names in lower case; None for all."""
    needed: dict[PlanNode, set[str] | None] = {root: None}
    for plan_node in top_down(root):
        for each in plan_node.inputs:
            if each.heading.open:
                before, read = needed.get(each, set()), _read_by(plan_node, needed.get(plan_node))
                needed[each] = None if before is None or read is None else before | read
    return needed


def _read_by(plan_node: PlanNode, passed_on: set[str] | None) -> set[str] | None:
    node = plan_node.node
    if isinstance(node, Project | Grouped) and not plan_node.heading.open:
        passed_on = set()
    elif not isinstance(node, Name | TableCall | Rename | Select | Sort | Limit | Unnest):
        return None
    if passed_on is None or plan_node.traced or (isinstance(node, Rename) and node.pairs):
        return None
    return passed_on | fields_named(plan_node) | ({node.column.lower()} if isinstance(node, Unnest) else set())


def fields_named(plan_node: PlanNode) -> set[str]:
    """The fields that the expressions of a plan node with one input read."""
    parts = (part for child in clause_children(plan_node.node) for part in postorder(child))
    return {path_in_document(part, plan_node.inputs[0].heading)[0].lower() for part in parts if isinstance(part, Ref)}


def names_used(root: PlanNode) -> frozenset[str]:
    """Every name that a plan may read a field by, as it is spelled."""
    names: set[str] = set()
    for plan_node in top_down(root):
        node = plan_node.node
        if any(each.heading.open for each in plan_node.inputs):
            refs = (part for child in clause_children(node) for part in postorder(child) if isinstance(part, Ref))
            names.update(name for ref in refs for name in ref.parts)
            names.update(node.named_columns, [node.column] if isinstance(node, Unnest) else ())
            names.update(*(node.pairs if isinstance(node, Rename) else ()))
            # A set operation matches fields with the other side's columns.
            names.update(*(each.heading.names for each in plan_node.inputs))
    return frozenset(names)
