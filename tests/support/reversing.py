"""A pytest plugin that finds the tests which depend on an order that the language leaves undefined.

With `pytest -p tests.support.reversing`, rows that may come in any order come backwards, and no test may notice.
"""

import threading

import pytest

from relix.execution import run
from relix.execution.local.stages import Stages
from relix.execution.scans.arrow_streams import SourceStream
from relix.execution.spark.remote_tables import SparkWork
from relix.lowering.select_builder import OrderKey, number_rows


@pytest.fixture(autouse=True)
def _backwards(monkeypatch):
    reverse_undefined_orders(monkeypatch)


def reverse_undefined_orders(monkeypatch):
    lower, place, deliver, running = Stages._lower, SparkWork.place, run._at_least_one, threading.local()

    def lowered(stages, step, inputs):
        block = lower(stages, step, inputs)
        ordered, correlated = stages.plan.demands[step].ordered, stages._is_correlated(step)
        if step in stages.plan.pushdown.table_scans and ordered:
            return block.but(natural=True)  # a program's own rows may never end
        if not ordered or block.order or block.natural or correlated or step.unbounded or step.traced:
            return block
        block, position = number_rows(stages._context, block, from_one=True)
        return block.but(order=(OrderKey(position, descending=True),))

    def placed(*arguments):
        running.plan = place(*arguments)
        return running.plan

    def delivered(batches, *arguments):
        """A query that is pushed whole is not lowered here."""
        if isinstance(batches, SourceStream) and not running.plan.root.has_order:
            batches = (batch[::-1] if batch.num_columns else batch for batch in batches)
        return deliver(batches, *arguments)

    monkeypatch.setattr(Stages, "_lower", lowered)
    monkeypatch.setattr(SparkWork, "place", placed)
    monkeypatch.setattr(run, "_at_least_one", delivered)
