"""The recorder: measures a run's sources and stages, for `explain(analyze=True)`."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import cast

import pyarrow as pa

from relix.algebra.events import Event
from relix.algebra.node import postorder
from relix.planning.explain.actuals import Actual, Measured, SentQuery, Totals, shorten_keys, sum_of
from relix.planning.plan.executable import ExecutablePlan, PushedScan
from relix.planning.plan.nodes import PlanNode, inputs_of
from relix_federation.core.connector import Batches

# The events whose figures the plan has in another form.
_MEASURED = ("SCAN", "MATERIALIZE", "ROWS")


@dataclass(eq=False)
class Figures:
    """An `Actual` while it is measured."""

    rows: int | None = None
    bytes: int | None = None
    seconds: float = 0
    is_partial: bool = False  # a source was not read to its end
    is_stage: bool = False

    @property
    def actual(self) -> Actual:
        return Actual(self.rows, self.bytes, self.seconds)


class _CountedBatches:
    """A source's batches, timed in the thread that reads them, as the run may be doing something else meanwhile."""

    def __init__(self, batches: Batches, figures: Figures) -> None:
        self._batches, self._figures, self.close = batches, figures, batches.close

    def __iter__(self) -> _CountedBatches:
        return self

    def __next__(self) -> pa.RecordBatch:
        figures, started = self._figures, time.perf_counter()
        try:
            batch = next(self._batches, None)
        finally:
            figures.seconds += time.perf_counter() - started
        if batch is None:
            figures.is_partial = False
            raise StopIteration
        figures.rows, figures.bytes = (figures.rows or 0) + batch.num_rows, (figures.bytes or 0) + batch.nbytes
        return batch


class Recorder:
    """Every run reports to one. Unless it `is_on`, it keeps nothing."""

    def __init__(self, is_on: bool = False) -> None:
        self.is_on = is_on
        self.plan: ExecutablePlan | None = None  # of the last attempt
        self._attempts = 0
        self._result = Figures(0, 0)
        self._subjects: list[PlanNode] = []
        self._stages: dict[PlanNode, list[Figures]] = defaultdict(list)
        self._local_scans: dict[PlanNode, list[Figures]] = defaultdict(list)
        self._pushed_scans: dict[PlanNode, list[PushedScan]] = defaultdict(list)
        self._notes: dict[PlanNode | None, list[str]] = defaultdict(list)
        self._rounds: dict[PlanNode, int] = {}
        self._sent: list[tuple[PushedScan, Figures]] = []
        self._remote_parts: dict[str, PlanNode] = {}
        self._waits: list[Callable[[], float]] = []
        self._in_stages = self._overhead = 0.0

    def _accounted(self) -> float:
        """The time so far that belongs to a finished stage, to a source or to measuring."""
        return self._in_stages + self._overhead + sum(wait() for wait in self._waits)

    @contextmanager
    def at(self, plan_node: PlanNode) -> Iterator[Figures]:
        """Work on a plan node, which gets the events within. It also gets the time, if it is marked as a stage."""
        figures = Figures()
        if not self.is_on:
            yield figures
            return
        started = time.perf_counter() - self._accounted()
        self._subjects.append(plan_node)
        try:
            yield figures
        finally:
            self._subjects.pop()
            if figures.is_stage:
                figures.seconds = max(0, time.perf_counter() - self._accounted() - started)
                self._in_stages += figures.seconds
                self._stages[plan_node].append(figures)

    @contextmanager
    def running(self, plan: ExecutablePlan) -> Iterator[None]:
        """An attempt's last stage, which gives the result."""
        self.plan, self._attempts = plan, self._attempts + 1
        with self.at(plan.root) as self._result:
            self._result.rows, self._result.bytes, self._result.is_stage = 0, 0, True
            yield

    @contextmanager
    def filling(self, name: str, plan: ExecutablePlan) -> Iterator[None]:
        """The work on a remote temporary table, after which the run plans again."""
        self._remote_parts[name] = plan.root
        with self.at(plan.root) as figures:
            figures.is_stage = True
            yield

    def stored(self, stage: Figures, rows: int, read: Callable[[], pa.RecordBatchReader]) -> None:
        """Marks a stage whose rows are in a table. They are read once more, for their size."""
        if self.is_on:
            started = time.perf_counter()
            stage.rows, stage.bytes, stage.is_stage = rows, sum(batch.nbytes for batch in read()), True
            self._overhead += time.perf_counter() - started

    def discard(self, rows: int, columns: Sequence[pa.Array]) -> list[pa.Array]:
        """Counts some rows of the result. Gives their columns, emptied."""
        result = self._result
        result.rows, result.bytes = (result.rows or 0) + rows, (result.bytes or 0) + sum(c.nbytes for c in columns)
        return [pa.nulls(0, each.type) for each in columns]

    def send(self, scan: PushedScan, open_: Callable[[], Batches]) -> Batches:
        if not self.is_on:
            return open_()
        started, batches = time.perf_counter(), open_()
        self._sent.append((scan, Figures(0, 0, time.perf_counter() - started, is_partial=True)))
        return cast(Batches, _CountedBatches(batches, self._sent[-1][1]))

    def waits(self, seconds: Callable[[], float]) -> None:
        """Keeps the time that the run spends waiting for a source out of its stages' times."""
        if self.is_on:
            self._waits.append(seconds)

    def reads(self, plan_node: PlanNode, scan: PushedScan) -> None:
        if self.is_on and scan not in self._pushed_scans[plan_node]:
            self._pushed_scans[plan_node].append(scan)

    def scans(self, plan_node: PlanNode, figures: Figures) -> Figures:
        """Notes a scan of files or of memory. Its figures may be filled in later."""
        if self.is_on:
            self._local_scans[plan_node].append(figures)
            self.waits(lambda: figures.seconds)
        return figures

    def rounds(self, count: int) -> None:
        if self._subjects:
            self._rounds[self._subjects[-1]] = count

    def hear(self, event: Event) -> None:
        if event.stage == "EXECUTE" and event.code not in _MEASURED:
            subject = self._subjects[-1] if self._subjects else None
            self._notes[subject].append(event.description if subject else f"{event.code.title()}: {event.description}")

    def measurements(self, seconds: float) -> tuple[dict[PlanNode, Measured], Totals]:
        """What a finished run, which took so long, did at each plan node and in all."""
        assert self.plan is not None
        plan, latest, earlier = self.plan, dict(self._sent), self._earlier_nodes(self.plan)
        found, shown = {}, set[Figures]()
        for plan_node in postorder(plan.root, plan.separate_inputs):
            twins = [plan_node, *filter(None, [earlier.get(plan_node)])]
            sent = {scan: latest[scan] for each in twins for scan in self._pushed_scans[each] if scan in latest}
            shown.update(sent.values())
            found[plan_node] = self._measured(plan, twins, sent)
        others = [
            SentQuery(scan.connection.name, scan.shown, figures.actual)
            for scan, figures in self._sent
            if scan.shown and figures not in shown
        ]
        read = [*(figures for _, figures in self._sent), *(each for own in self._local_scans.values() for each in own)]
        retried = [f"It took {self._attempts} attempts. The total is of them all"] * (self._attempts > 1)
        result = replace(self._result.actual, seconds=seconds - self._overhead)
        return found, Totals(result, sum_of([e.actual for e in read]), (*self._notes[None], *retried), tuple(others))

    def _earlier_nodes(self, plan: ExecutablePlan) -> dict[PlanNode, PlanNode]:
        """For the plan nodes that fill remote temporary tables, those of an earlier plan that did the work."""
        found: dict[PlanNode, PlanNode] = {}
        for root, table in plan.temporary_tables.by_plan_node.items():
            if (part := self._remote_parts.get(table.name)) is not None:
                before = {each.node: each for each in postorder(part, inputs_of)}
                for each in postorder(root, inputs_of):
                    if each.node in before:
                        found.setdefault(each, before[each.node])
        return found

    def _measured(self, plan: ExecutablePlan, twins: Sequence[PlanNode], sent: dict[PushedScan, Figures]) -> Measured:
        plan_node = twins[0]
        notes = list(dict.fromkeys(note for each in twins for note in self._notes[each]))
        if count := self._rounds.get(plan_node):
            notes.append(f"{count:,} round{'s' * (count != 1)}")
        scans = [*sent.values(), *(figures for each in twins for figures in self._local_scans[each])]
        if not scans:
            stages = [figures.actual for each in twins for figures in self._stages[each]]
            if plan_node is plan.root and len(stages) > 1:  # the last one only delivered the rows of another
                stages[-1] = Actual(seconds=stages[-1].seconds)
            is_unsent = plan_node in plan.pushdown.scans and not plan.temporary_tables.by_plan_node
            return Measured(sum_of(stages) if stages else None, (*notes, *["not sent"] * is_unsent))
        if len(scans) > 1:
            notes.append(f"the first of {len(scans):,} queries" if sent else f"scanned {len(scans):,} times")
        if all(each.is_partial for each in scans):
            notes.append("may have stopped early")
        queries, planned = tuple(scan.shown for scan in sent if scan.shown), plan.pushdown.scans.get(plan_node)
        query = shorten_keys(queries[0], planned.shown) if queries and planned else None
        return Measured(sum_of([each.actual for each in scans]), tuple(notes), query, queries)
