"""Plans a tree."""

from __future__ import annotations

from datetime import datetime

from relix.algebra.node import postorder
from relix.algebra.relations import Rel
from relix.planning.columns import mark_demands
from relix.planning.describing import Description
from relix.planning.estimation import estimate_rows
from relix.planning.expansion import expand
from relix.planning.knowledge import Knowledge
from relix.planning.physical import Plan
from relix.planning.placement import Placement
from relix.planning.steps import Step, inputs_of


def prepare(tree: Rel) -> Step:
    """The steps of a tree, not yet placed. This asks nothing of any source."""
    root = expand(tree)
    mark_demands(root)
    return root


def place(root: Step, knowledge: Knowledge, now: datetime, careful: bool = False) -> Step:
    Placement(knowledge, now, careful).place(root)
    return root


def describe(root: Step, knowledge: Knowledge, target: str) -> Plan:
    """The plan of placed steps. `target` is the query's name in events."""
    return Description(estimate_rows(root, knowledge), target).of(root)


def placements(tree: Rel, knowledge: Knowledge, now: datetime) -> dict[Rel, str]:
    """The name of the connection for each node that would be pushed."""
    steps = postorder(place(prepare(tree), knowledge, now), inputs_of)
    return {step.node: step.connection.name for step in steps if step.connection}
