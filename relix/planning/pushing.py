"""Decides what each source is sent: the steps are rearranged to move less, and then placed."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from datetime import datetime

from relix.planning.clusters import ClusterPlacement
from relix.planning.columns import mark_demands
from relix.planning.holdings import Holdings
from relix.planning.knowledge import Knowledge
from relix.planning.steps import Step
from relix.planning.techniques.choices import Choices
from relix.planning.techniques.keys import plan_key_feeds
from relix.planning.techniques.partial_aggregates import aggregate_early
from relix.planning.techniques.regrouping import regroup
from relix.planning.techniques.top_n import limit_early


def pushed(
    root: Step,
    afresh: Callable[[], Step],
    knowledge: Knowledge,
    now: datetime,
    careful: bool,
    holdings: Holdings | None,
) -> Step:
    """If a source declines what a rearrangement was made for, this starts `afresh` without that one."""
    declined: set[Hashable] = set()
    while True:
        choices = Choices(knowledge, declined)
        for technique in (regroup, aggregate_early, limit_early) if not choices.home(root) else ():
            if technique(root, choices):
                mark_demands(root)
        ClusterPlacement(choices, now, careful, holdings or Holdings()).place(root)
        useless = {decision for decision, step in choices.hoped if step.connection is None}
        if not useless:
            plan_key_feeds((holdings and holdings.next_to_make) or root, choices)
            return root
        declined |= useless
        root = afresh()
