"""Which fields of schema-on-read rows the steps above read. The others need not cross from a source."""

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
    in_clause,
)
from relix.algebra.scalars import Ref
from relix.lowering.scalars.supersets import path_in_document
from relix.planning.steps import Step, top_down


def fields_needed(root: Step) -> dict[Step, set[str] | None]:
    """For each step with an open heading, the names in lower case; None for all."""
    needed: dict[Step, set[str] | None] = {root: None}
    for step in top_down(root):
        for each in step.inputs:
            if each.heading.open:
                before, read = needed.get(each, set()), _read_by(step, needed.get(step))
                needed[each] = None if before is None or read is None else before | read
    return needed


def _read_by(step: Step, passed_on: set[str] | None) -> set[str] | None:
    node = step.node
    if isinstance(node, Project | Grouped) and not step.heading.open:
        passed_on = set()
    elif not isinstance(node, Name | TableCall | Rename | Select | Sort | Limit | Unnest):
        return None
    if passed_on is None or step.traced or (isinstance(node, Rename) and node.pairs):
        return None
    return passed_on | fields_named(step) | ({node.column.lower()} if isinstance(node, Unnest) else set())


def fields_named(step: Step) -> set[str]:
    """Those that the expressions of a step with one input read."""
    parts = (part for child in in_clause(step.node) for part in postorder(child))
    return {path_in_document(part, step.inputs[0].heading)[0].lower() for part in parts if isinstance(part, Ref)}
