"""What a run does in its clusters ahead of its last plan: it sends them rows, and has them run its loops."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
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
from relix.planning.holdings import Holdings
from relix.planning.planner import place
from relix.planning.steps import Holding, Step, local_inputs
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
    """For one attempt. `tell_plan` gives the events of planning for a step that is about to run."""

    def __init__(
        self,
        context: LocalContext,
        inputs: Inputs,
        sources: Sources,
        holdings: Holdings,
        target: str,
        tell_plan: Callable[[Step], None],
    ) -> None:
        self._context = context
        self._inputs = inputs
        self._sources = sources
        self._holdings = holdings
        self._target = target
        self._tell_plan = tell_plan
        self._stored: dict[Holding, StoredRows] = {}
        self._sent: set[Holding] = set()
        self._announced: set[str] = set()
        self._exits = ExitStack()

    def placed(self, tree: Rel) -> Step:
        """The plan in which every table that it needs in a cluster has been made."""
        context, holdings = self._context, self._holdings
        while True:
            root = place(tree, self._sources, context.now, context.careful, holdings)
            step = holdings.next_to_make
            self._tell_plan(step or root)
            self._send_for(step or root)
            if step is None:
                return root
            (self._store if holdings.met[step].is_sent else self._run_rounds)(step, holdings.met[step])

    def stages(self, root: Step) -> Stages:
        """With its scans on their way. What was stored to be sent is not read again."""
        met = self._holdings.met
        ready = {step: self._stored[holding] for step, holding in met.items() if holding in self._stored}
        stages = Stages(self._context, self._inputs, root, ready)
        KeySender(stages, self._context, self._inputs, bool(self._sources.forced("keys"))).start(stages.stored_scans())
        return stages

    def written(self, root: Step, sink: Sink) -> int | None:
        scan = root.pushed
        if not scan or not scan.positions or scan.connection.kind != CLUSTER_KIND:
            return sink(None)
        with self._at(scan.connection) as workplace:
            return sink(ClusterQuery(scan.connection, workplace, scan.native, root.heading, scan.types))

    def _store(self, step: Step, holding: Holding) -> None:
        """Rows are first stored here, which settles their types. They are only sent if the plan then still asks."""
        block = self.stages(step).block(step)
        self._context.operator = "Send"
        stored = self._stored[holding] = narrowed(self._context, self._context.store(block), ())
        self._inputs.check_files()
        holding.types, holding.ordered = stored.types, stored.layout.ordered

    def _send_for(self, root: Step) -> None:
        def to_run(step: Step) -> list[Step]:
            return [] if self._holdings.met.get(step) in self._stored else local_inputs(step)

        for step in postorder(root, to_run):
            for holding in (each.holding for each in step.holds):
                if holding and holding.is_sent and holding not in self._sent:
                    self._send(holding, self._stored[holding])

    def _send(self, holding: Holding, stored: StoredRows) -> None:
        context, block = self._context, stored.read()
        everything = (*block.values, *(key.value for key in block.order), sql.literal(True))
        # The constant stands in where there is no other column.
        kept = [i for i, value in enumerate(everything[:-1]) if type_of(value) is not Plain.NULL] or [-1]
        rows = block.unordered().but(heading=unnamed(len(kept)), values=tuple(leaving(everything[i]) for i in kept))
        reader = context.workspace.connection.sql(context.text(statement(context, rows)))
        with closing(reader.to_arrow_reader(_ROWS_SENT_AT_ONCE)) as batches, self._at(holding.connection) as workplace:
            workplace.send(holding.name, batches, {i % len(everything): type_of(everything[i]) for i in kept})
        self._sent.add(holding)
        description = f"sent {stored.rows} row{'s' * (stored.rows != 1)} to '{holding.connection.name}'"
        context.tell(Event("EXECUTE", "SEND", description, holding.name, stored.rows))

    def _run_rounds(self, loop: Step, holding: Holding) -> None:
        from relix.execution.cluster_host import ClusterContext, ClusterHost

        def announce(query: str) -> None:
            if query not in self._announced:
                self._announced.add(query)
                self._context.tell(Event("PLAN", "PUSHDOWN", f"pushed to '{name}': {query}", self._target))

        name = holding.connection.name
        with self._at(holding.connection) as workplace:
            context = ClusterContext(self._context.now, holding.dialect, workplace, announce)
            try:
                holding.types = ClusterHost(context, workplace, self._context.engine.budgets, loop, holding.name).run()
            except Declined as reason:
                holding.refusal = str(reason)
        fate = f"start again here: {holding.refusal}" if holding.refusal else f"ran on '{name}'"
        self._context.tell(Event("EXECUTE", "CLUSTER", f"its rounds {fate}", op_of(loop.node)))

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
