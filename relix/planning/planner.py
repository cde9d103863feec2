"""Plans a tree."""

from __future__ import annotations

from datetime import datetime

from relix.algebra.node import postorder
from relix.algebra.relations import Rel
from relix.algebra.symbols import ConnectionTable
from relix.planning.columns import mark_demands
from relix.planning.describing import Description
from relix.planning.estimation import Estimator
from relix.planning.expansion import expand
from relix.planning.holdings import Holdings
from relix.planning.knowledge import Knowledge
from relix.planning.physical import Plan
from relix.planning.steps import Step, inputs_of


def prepare(tree: Rel) -> Step:
    """The steps of a tree, not yet placed. This asks nothing of any source."""
    root = expand(tree)
    mark_demands(root)
    return root


def place(
    tree: Rel, knowledge: Knowledge, now: datetime, careful: bool = False, holdings: Holdings | None = None
) -> Step:
    """The steps of a tree, with what each source is sent decided. A run gives the `holdings` that it is to make."""
    root = prepare(tree)
    if not any(isinstance(step.table, ConnectionTable) for step in postorder(root, inputs_of)):
        return root
    from relix.planning.pushing import pushed  # a query over files alone starts sooner without it

    return pushed(root, lambda: prepare(tree), knowledge, now, careful, holdings)


def describe(root: Step, knowledge: Knowledge, target: str) -> Plan:
    """The plan of placed steps. `target` is the query's name in events."""
    return Description(Estimator(knowledge), target).of(root)


def placements(tree: Rel, knowledge: Knowledge, now: datetime) -> dict[Rel, str]:
    """The name of the connection for each node that would be pushed."""
    steps = postorder(place(tree, knowledge, now), inputs_of)
    return {step.node: step.connection.name for step in steps if step.connection}
