"""The runtime that a session and its relations share: it plans queries, and starts and stops their runs."""

from __future__ import annotations

import os
import threading
import time
import weakref
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from relix.algebra.events import TRUNCATED, Event, Listener, sort_by_stage
from relix.algebra.operators.diffs import has_diff
from relix.algebra.relations import Rel
from relix.algebra.symbols import Function
from relix.analysis.declarations.environment import Environment
from relix.analysis.declarations.sandbox import Policy, refusal
from relix.analysis.model import Model
from relix.api.logs import log_event, log_work
from relix.api.sandbox import Sandbox
from relix.api.warning import warn
from relix.errors import QueryExecutionError, RelixError, TruncationWarning
from relix.execution.catalog.sources import Sources
from relix.execution.engine.duckdb_engine import Engine, closed_error
from relix.execution.recorder import Recorder
from relix.execution.run import Batch, OutputConverter, Request, Run, TakesText
from relix.execution.scans.file_pruning import describe_pruning
from relix.execution.sinks import Sink
from relix.planning import planner
from relix.planning.expansion import expand
from relix.planning.explain.plan_tree import Plan
from relix.planning.plan.nodes import PlanNode, top_down
from relix_federation.core.process.forks import abandon, closing_here, renew_after_fork
from relix_federation.core.process.stopping import Stop

RUNTIMES: weakref.WeakValueDictionary[str, Runtime] = weakref.WeakValueDictionary()


class Runtime:
    def __init__(
        self,
        engine: Engine,
        sources: Sources,
        base_dir: Path,
        clock: Callable[[], datetime] | None,
        open: Callable[..., Any],
        options: Mapping[str, Any],
    ) -> None:
        """`open(**options)` would start a session like this one."""
        self.open, self.options = open, options
        self.adopt_id(os.urandom(16).hex())
        self.engine = engine
        self.sources = sources
        self.base_dir = base_dir
        self.last_events: Sequence[Event] = ()
        self.cleanup = ExitStack()  # what goes when the session closes
        # Both are set once a sandbox's own declarations have been added.
        self.sandbox: Sandbox | None = None
        self.policy: Policy | None = None
        # Weak, since relations outlive their session and would keep all that it has declared.
        self.session_model: weakref.WeakMethod[Callable[[], Model]] | None = None
        self._clock = clock
        self._running: weakref.WeakSet[Generator[Batch, None, None]] = weakref.WeakSet()
        self.after_fork()
        renew_after_fork(self)

    def after_fork(self) -> None:
        if self._running:
            abandon(list(self._running))
        self._lock = threading.Lock()
        self._running = weakref.WeakSet()

    def adopt_id(self, id: str) -> None:
        """Makes this the runtime on which the pickled relations of that session arrive."""
        self.id = id
        RUNTIMES[id] = self

    def model(self, functions: Mapping[str, Function], environment: Environment | None = None) -> Model:
        return Model(functions, self.sources.catalog, lambda: self.last_events, self.placements, environment)

    def now(self) -> datetime:
        moment = self._clock() if self._clock else datetime.now(UTC)
        if not isinstance(moment, datetime) or moment.tzinfo is None:
            raise RelixError(f"the clock must give a datetime with a time zone, not {moment!r}")
        return moment.astimezone(UTC)

    def refuse_in_sandbox(self, what: str) -> None:
        if self.sandbox:
            raise refusal(what)

    def refuse_hidden_rows(self, tree: Rel, what: str) -> None:
        """Refuses to go behind a sandbox's views, where the rows and columns are that they leave out."""
        _refuse_reads(self._hidden_reads(tree), what)

    def _hidden_reads(self, tree: Rel) -> list[PlanNode]:
        """The tree's reads of the tables that only a sandbox's views can name."""
        if not (policy := self.policy) or not policy.hides_tables:
            return []
        with self.preparing():
            return [each for each in top_down(expand(tree)) if each.table and policy.hides(each.table)]

    def preparing(self, *texts: object) -> AbstractContextManager[None]:
        """Work on a query before it runs, which can be stopped. A sandbox also bounds the length of its `texts`."""
        if not self.sandbox:
            return self.engine.supervisor.preparing()
        self.sandbox.check_length(*texts)
        return self.engine.supervisor.stoppable()

    def plan(self, tree: Rel, target: str) -> Plan:
        with self.preparing():
            return self._plan(tree, target)

    def _plan(self, tree: Rel, target: str) -> Plan:
        catalog, now = self.sources.catalog, self.now()
        for table in {each.table for each in top_down(expand(tree)) if each.table}:
            catalog.list_files(table, may_contact=False)
        placed = planner.place(tree, catalog, now)
        notes = {} if self.engine.closed else describe_pruning(placed, self.sources, self.engine, now)
        if has_diff(tree):
            from relix.planning.techniques.checksums import note_checksums

            notes |= note_checksums(tree, placed, lambda part: planner.place(part, catalog, now), catalog)
        return planner.describe(placed, catalog, target, notes)

    def describe_run(self, recorder: Recorder, target: str, events: Sequence[Event]) -> Plan:
        """The plan that a finished run followed, with what was measured. Its last event has its whole time."""
        assert recorder.plan is not None
        measured, totals = recorder.measurements(events[-1].seconds or 0)
        plan = planner.describe_run(recorder.plan, self.sources.catalog, target, measured)
        return replace(plan, events=sort_by_stage(events), totals=totals)

    def placements(self, tree: Rel) -> Mapping[Rel, str]:
        # A view that cannot be planned by itself is still described.
        with suppress(RelixError):
            return planner.placements(tree, self.sources.catalog, self.now())
        return {}

    def start(
        self,
        tree: Rel,
        target: str,
        earlier: Sequence[Event],
        listener: Listener | None,
        *,
        as_arrow: bool,
        lazy: bool,
        stop: Stop | None = None,
        form: OutputConverter | None = None,
        sink: Sink | None = None,
        written: Rel | None = None,
        takes_text: TakesText | None = None,
        whole: str | None = None,
        recorder: Recorder | None = None,
    ) -> Generator[Batch, None, None]:
        """Checks a run at once; it starts when its first batch is asked for. `earlier` are the rewriter's events.

        A sandbox cuts the result at its maxOutputRows. For one that is only of use whole, `whole` names the limit
        past which it is an error.
        """
        events: list[Event] = []
        most = self.sandbox.limits[whole or "maxOutputRows"] if self.sandbox else None
        hidden = self._hidden_reads(tree)
        _refuse_reads([each for each in hidden if each.traced], "tracing rows")

        def report(event: Event) -> None:
            log_event(event)
            if hidden and _tells_of_source_rows(event):
                return
            events.append(event)
            if listener:
                listener(event)

        request = Request(tree, target, self.now(), report, as_arrow, lazy, form, sink, written, takes_text, most)
        with self.preparing():
            run = Run(replace(request, recorder=recorder) if recorder else request, self.engine, self.sources)

        def batches() -> Generator[Batch, None, None]:
            started, rows, process = time.perf_counter(), 0, os.getpid()
            for event in earlier:
                report(event)
            with (
                log_work(target, f"reading {', '.join(run.source_names) or 'no source'}") as outcome,
                closing_here(self._supervise(run, stop or Stop())) as found,
            ):
                with self._lock:
                    self._running.add(found)
                for batch in found:
                    rows += batch.rows
                    if batch.is_cut:
                        if whole:
                            raise QueryExecutionError(
                                f"all the rows are needed, and are over {most:,}: the {whole} limit"
                            )
                        cut = f"the result was cut at {most:,} row{'s' * (most != 1)}: the maxOutputRows limit"
                        report(Event("EXECUTE", TRUNCATED, cut, target))
                        warn(f"{target}: {cut}", TruncationWarning)
                    if lazy and not form:
                        self.engine.progress.yield_to_output()
                    yield batch
                    if os.getpid() != process:
                        raise QueryExecutionError("this stream belongs to the process that this one was forked from")
                outcome.text = f"gave {rows:,} row{'s' * (rows != 1)}"
            # Closing the session ends its runs, and that must not look like the end of the rows.
            if self.engine.closed:
                raise closed_error()
            delivered = f"query delivered {rows} row{'s' * (rows != 1)}"
            (events.append if lazy else report)(
                Event("EXECUTE", "ROWS", delivered, target, rows, time.perf_counter() - started)
            )
            self.last_events = sort_by_stage(events)

        return batches()

    def _supervise(self, run: Run, stop: Stop) -> Generator[Batch, None, None]:
        supervisor = self.engine.supervisor
        with supervisor.watching(stop), closing(run.batches()) as found:
            while True:
                with supervisor.working(stop):
                    batch = next(found, None)
                if batch is None:
                    return
                yield batch

    def close_when_collected(self) -> None:
        """For a runtime that no session closes. An open stream keeps it."""
        for each in (self.engine, self.sources.connections, self.engine.supervisor):
            weakref.finalize(self, each.close)

    def close(self) -> None:
        self.engine.closed = True
        self.engine.supervisor.stop_all(closed_error)
        with self._lock:
            running = list(self._running)
        for each in running:
            # One that another thread is inside of fails there.
            with suppress(ValueError):
                each.close()
        self.engine.supervisor.close()
        with self.cleanup, closing(self.engine):
            self.sources.connections.close()


def _refuse_reads(hidden: Sequence[PlanNode], what: str) -> None:
    if table := next((each.table for each in hidden), None):
        raise refusal(f"{what} through a view of '{table.name}', which cannot be read by itself")


def _tells_of_source_rows(event: Event) -> bool:
    """Whether an event may count or quote rows that are not in the result. A sent query may hold keys."""
    return event.code == "PUSHDOWN" or (event.stage == "EXECUTE" and event.code not in ("ROWS", TRUNCATED))
