"""What a run does in its clusters ahead of its last plan: it sends them rows, and has them run its loops."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, cast

from relix.algebra.events import Event
from relix.algebra.heading import Heading
from relix.algebra.node import postorder
from relix.algebra.relations import Rel
from relix.algebra.symbols import Connection
from relix.analysis.labels import op_of
from relix.errors import QueryExecutionError
from relix.execution.inputs import Inputs, NumberTooWide
from relix.execution.key_sending import KeySender
from relix.execution.local_context import LocalContext
from relix.execution.narrowing import narrowed
from relix.execution.output import leaving
from relix.execution.sources import Sources
from relix.execution.stages import Stages
from relix.execution.stored import StoredRows
from relix.lowering.block import statement
from relix.lowering.relations.grouping import unnamed
from relix.planning.executable import ExecutablePlan, Holding, Holdings
from relix.planning.planner import place
from relix.planning.steps import Step
from relix_dialects import portable as sql
from relix_dialects.dialect import Declined
from relix_dialects.portable import type_of
from relix_dialects.types import Plain, ValueType
from relix_federation.backends import CLUSTER_KIND
from relix_federation.errors import SourceError, TooWide

if TYPE_CHECKING:
    from relix_federation.spark.connector import SparkConnector
    from relix_federation.spark.workplace import Workplace

_ROWS_SENT_AT_ONCE = 262_144


@dataclass(frozen=True)
class ClusterQuery:
    """A whole result that a cluster is yet to compute."""

    connection: Connection
    workplace: Workplace
    native: str
    heading: Heading
    types: tuple[ValueType, ...]


# Has the cluster write a result and gives the number of rows; or None, for the rows to come here after all.
# It is given None if the result is not wholly a cluster's.
Sink = Callable[[ClusterQuery | None], int | None]


class ClusterWork:
    """For one attempt. `tell_plan` gives the events of planning for a plan that is about to run."""

    def __init__(
        self,
        context: LocalContext,
        inputs: Inputs,
        sources: Sources,
        holdings: Holdings,
        target: str,
        tell_plan: Callable[[ExecutablePlan], None],
    ) -> None:
        self._context = context
        self._inputs = inputs
        self._sources = sources
        self._holdings = holdings
        self._target = target
        self._tell_plan = tell_plan
        self._stored: dict[str, StoredRows] = {}  # by the name of the table that they are for
        self._sent: set[str] = set()
        self._announced: set[str] = set()
        self._exits = ExitStack()

    def placed(self, tree: Rel) -> ExecutablePlan:
        """The plan in which every table that it needs in a cluster has been made."""
        context, holdings = self._context, self._holdings
        while True:
            plan = place(tree, self._sources, context.now, context.careful, holdings)
            step = plan.temporary_tables.next_to_make
            part = replace(plan, root=step or plan.root)
            self._tell_plan(part)
            self._send_for(part)
            if step is None:
                return plan
            table = plan.temporary_tables.by_step[step]
            holdings = plan.temporary_tables.updated((self._store if table.is_sent else self._run_rounds)(part, table))

    def _stored_steps(self, plan: ExecutablePlan) -> dict[Step, StoredRows]:
        tables = plan.temporary_tables.by_step
        return {step: self._stored[table.name] for step, table in tables.items() if table.name in self._stored}

    def stages(self, plan: ExecutablePlan) -> Stages:
        """With its scans on their way. What was stored to be sent is not read again."""
        stages = Stages(self._context, self._inputs, plan, self._stored_steps(plan))
        KeySender(stages, self._context, self._inputs, bool(self._sources.forced("keys"))).start(stages.stored_scans())
        return stages

    def written(self, plan: ExecutablePlan, sink: Sink) -> int | None:
        scan = plan.pushdown.scans.get(plan.root)
        if not scan or not scan.positions or scan.connection.kind != CLUSTER_KIND:
            return sink(None)
        with self._at(scan.connection) as workplace:
            return sink(ClusterQuery(scan.connection, workplace, scan.native, plan.root.heading, scan.types))

    def _store(self, plan: ExecutablePlan, holding: Holding) -> Holding:
        """Rows are first stored here, which settles their types. They are only sent if the plan then still asks."""
        block = self.stages(plan).block(plan.root)
        self._context.operator = "Send"
        stored = self._stored[holding.name] = narrowed(self._context, self._context.store(block), ())
        self._inputs.check_files()
        return replace(holding, types=stored.types, ordered=stored.layout.ordered)

    def _send_for(self, plan: ExecutablePlan) -> None:
        stored = self._stored_steps(plan)
        for step in postorder(plan.root, lambda each: () if each in stored else plan.local_inputs(each)):
            for each in plan.separate_inputs(step) if step in plan.pushdown.scans else ():
                table = plan.temporary_tables.by_step[each]
                if table.is_sent and table.name not in self._sent:
                    self._send(table, self._stored[table.name])

    def _send(self, holding: Holding, stored: StoredRows) -> None:
        context, block = self._context, stored.read()
        everything = (*block.values, *(key.value for key in block.order), sql.literal(True))
        # The constant stands in where there is no other column.
        kept = [i for i, value in enumerate(everything[:-1]) if type_of(value) is not Plain.NULL] or [-1]
        rows = block.unordered().but(heading=unnamed(len(kept)), values=tuple(leaving(everything[i]) for i in kept))
        reader = context.workspace.connection.sql(context.text(statement(context, rows)))
        with closing(reader.to_arrow_reader(_ROWS_SENT_AT_ONCE)) as batches, self._at(holding.connection) as workplace:
            workplace.send(holding.name, batches, {i % len(everything): type_of(everything[i]) for i in kept})
        self._sent.add(holding.name)
        description = f"sent {stored.rows} row{'s' * (stored.rows != 1)} to '{holding.connection.name}'"
        context.tell(Event("EXECUTE", "SEND", description, holding.name, stored.rows))

    def _run_rounds(self, plan: ExecutablePlan, holding: Holding) -> Holding:
        from relix.execution.cluster_host import ClusterContext, ClusterHost

        def announce(query: str) -> None:
            if query not in self._announced:
                self._announced.add(query)
                self._context.tell(Event("PLAN", "PUSHDOWN", f"pushed to '{name}': {query}", self._target))

        name = holding.connection.name
        with self._at(holding.connection) as workplace:
            context = ClusterContext(self._context.now, holding.dialect, workplace, announce)
            try:
                types = ClusterHost(context, workplace, self._context.engine.budgets, plan, holding.name).run()
                holding = replace(holding, types=types)
            except Declined as reason:
                holding = replace(holding, refusal=str(reason))
        fate = f"start again here: {holding.refusal}" if holding.refusal else f"ran on '{name}'"
        self._context.tell(Event("EXECUTE", "CLUSTER", f"its rounds {fate}", op_of(plan.root.node)))
        return holding

    @contextmanager
    def _at(self, connection: Connection) -> Iterator[Workplace]:
        """From then on, the attempt's scans of that connection see what is made there."""
        try:
            if connection not in self._inputs.workplaces:
                connector = cast("SparkConnector", self._sources.connector(connection))
                self._inputs.workplaces[connection] = self._exits.enter_context(connector.workplace())
            yield self._inputs.workplaces[connection]
            return
        except SourceError as error:
            kind = NumberTooWide if isinstance(error, TooWide) else QueryExecutionError
            failure = self._sources.failure(connection, error, kind)
        raise failure

    def close(self) -> None:
        self._inputs.workplaces.clear()
        self._exits.close()
