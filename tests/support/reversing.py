"""A pytest plugin that finds the tests which depend on an order that the language leaves undefined.

With `pytest -p tests.support.reversing`, rows that may come in any order come backwards, and no test may notice.
"""

import threading

import pytest

from relix.execution import run
from relix.execution.local.stages import Stages
from relix.execution.scans.arrow_streams import SourceStream
from relix.lowering.select_builder import OrderKey, number_rows


@pytest.fixture(autouse=True)
def _backwards(monkeypatch):
    reverse_undefined_orders(monkeypatch)


def reverse_undefined_orders(monkeypatch):
    lower, place, deliver, running = Stages._lower_node, run.place, run._at_least_one, threading.local()

    def lowered(stages, plan_node, inputs):
        builder = lower(stages, plan_node, inputs)
        ordered, correlated = stages.plan.demands[plan_node].ordered, stages._is_correlated(plan_node)
        if plan_node in stages.plan.pushdown.table_scans and ordered:
            return builder.but(natural=True)  # a program's own rows may never end
        if not ordered or builder.order or builder.natural or correlated or plan_node.unbounded or plan_node.traced:
            return builder
        builder, position = number_rows(stages._context, builder, from_one=True)
        return builder.but(order=(OrderKey(position, descending=True),))

    def placed(*arguments, **options):
        running.plan = place(*arguments, **options)
        return running.plan

    def delivered(batches, *arguments):
        """A query that is pushed whole is not lowered here."""
        if isinstance(batches, SourceStream) and not running.plan.root.has_order:
            batches = (batch[::-1] if batch.num_columns else batch for batch in batches)
        return deliver(batches, *arguments)

    monkeypatch.setattr(Stages, "_lower_node", lowered)
    monkeypatch.setattr(run, "place", placed)
    monkeypatch.setattr(run, "_at_least_one", delivered)
