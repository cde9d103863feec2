"""A pytest plugin that finds the tests which depend on an order that the language leaves undefined.

With `pytest -p tests.reversing`, rows that may come in any order come backwards, and no test may notice.
"""

import threading

import pytest

from relix.execution import run
from relix.execution.cluster_work import ClusterWork
from relix.execution.crossing import Crossing
from relix.execution.stages import Stages
from relix.lowering.block import Key, numbered


@pytest.fixture(autouse=True)
def _backwards(monkeypatch):
    reverse_undefined_orders(monkeypatch)


def reverse_undefined_orders(monkeypatch):
    lower, place, deliver, running = Stages._lower, ClusterWork.place, run._at_least_one, threading.local()

    def lowered(stages, step, inputs):
        block = lower(stages, step, inputs)
        ordered, correlated = stages.plan.demands[step].ordered, stages._is_correlated(step)
        if step in stages.plan.pushdown.table_scans and ordered:
            return block.but(natural=True)  # a program's own rows may never end
        if not ordered or block.order or block.natural or correlated or step.endless or step.traced:
            return block
        block, position = numbered(stages._context, block, from_one=True)
        return block.but(order=(Key(position, descending=True),))

    def placed(*arguments):
        running.plan = place(*arguments)
        return running.plan

    def delivered(batches, *arguments):
        """A query that is pushed whole is not lowered here."""
        if isinstance(batches, Crossing) and not running.plan.root.has_order:
            batches = (batch[::-1] if batch.num_columns else batch for batch in batches)
        return deliver(batches, *arguments)

    monkeypatch.setattr(Stages, "_lower", lowered)
    monkeypatch.setattr(ClusterWork, "place", placed)
    monkeypatch.setattr(run, "_at_least_one", delivered)
