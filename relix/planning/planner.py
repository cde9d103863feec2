"""Plans a tree."""

from __future__ import annotations

from collections.abc import Hashable
from datetime import datetime

from relix.algebra.node import postorder
from relix.algebra.relations import Rel
from relix.algebra.symbols import ConnectionTable
from relix.planning.clusters import ClusterPlacement
from relix.planning.columns import mark_demands
from relix.planning.describing import Description
from relix.planning.estimation import Estimator
from relix.planning.expansion import expand
from relix.planning.holdings import Holdings
from relix.planning.knowledge import Knowledge
from relix.planning.physical import Plan
from relix.planning.steps import Step, inputs_of
from relix.planning.techniques.choices import Choices
from relix.planning.techniques.keys import plan_key_feeds
from relix.planning.techniques.partial_aggregates import aggregate_early
from relix.planning.techniques.regrouping import regroup
from relix.planning.techniques.top_n import limit_early


def prepare(tree: Rel) -> Step:
    """The steps of a tree, not yet placed. This asks nothing of any source."""
    root = expand(tree)
    mark_demands(root)
    return root


def place(
    tree: Rel, knowledge: Knowledge, now: datetime, careful: bool = False, holdings: Holdings | None = None
) -> Step:
    """The steps of a tree, with what each source is sent decided. A run gives the `holdings` that it is to make."""
    declined: set[Hashable] = set()
    while True:
        root = prepare(tree)
        choices = Choices(knowledge, declined)
        if any(isinstance(step.table, ConnectionTable) for step in postorder(root, inputs_of)):
            for technique in (regroup, aggregate_early, limit_early) if not choices.home(root) else ():
                if technique(root, choices):
                    mark_demands(root)
            ClusterPlacement(choices, now, careful, holdings or Holdings()).place(root)
        useless = {decision for decision, step in choices.hoped if step.connection is None}
        if not useless:
            plan_key_feeds((holdings and holdings.next_to_make) or root, choices)
            return root
        declined |= useless


def describe(root: Step, knowledge: Knowledge, target: str) -> Plan:
    """The plan of placed steps. `target` is the query's name in events."""
    return Description(Estimator(knowledge), target).of(root)


def placements(tree: Rel, knowledge: Knowledge, now: datetime) -> dict[Rel, str]:
    """The name of the connection for each node that would be pushed."""
    steps = postorder(place(tree, knowledge, now), inputs_of)
    return {step.node: step.connection.name for step in steps if step.connection}
