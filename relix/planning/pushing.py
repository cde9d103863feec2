"""The pushdown driver: rearranges the plan to move less data, and then places it."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import replace
from datetime import datetime

from relix.planning.clusters import ClusterPlacement
from relix.planning.columns import Demands
from relix.planning.executable import ExecutablePlan, Holdings
from relix.planning.knowledge import Knowledge
from relix.planning.steps import Step
from relix.planning.techniques.choices import Choices, Rearranged
from relix.planning.techniques.keys import plan_key_feeds
from relix.planning.techniques.partial_aggregates import aggregate_early
from relix.planning.techniques.regrouping import regroup
from relix.planning.techniques.top_n import limit_early


def pushed(
    root: Step,
    demands: Demands,
    catalog: Knowledge,
    now: datetime,
    measured: bool,
    temp_tables: Holdings | None,
) -> ExecutablePlan:
    """If a source declines what a rearrangement was made for, this starts again without that one."""
    declined: frozenset[Hashable] = frozenset()
    while True:
        choices, logical = Choices(catalog, declined), Rearranged(root, demands)
        for technique in (regroup, aggregate_early, limit_early) if not choices.home(root) else ():
            logical = logical.apply(list(technique(logical.root, logical.demands, choices)))
        plan, useless = ClusterPlacement(logical, choices, now, measured, temp_tables or Holdings()).place()
        if not useless:
            first = (temp_tables and plan.temporary_tables.next_to_make) or plan.root
            return replace(plan, dynamic_filters=plan_key_feeds(replace(plan, root=first), choices))
        declined |= useless
        temp_tables = temp_tables and plan.temporary_tables
