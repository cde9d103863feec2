"""Remote temporary tables: before its last plan, a run sends rows to Spark and has it run loops."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, cast

import pyarrow as pa

from relix.algebra.events import Event
from relix.algebra.heading import Heading
from relix.algebra.node import postorder
from relix.algebra.symbols import Connection
from relix.analysis.labels import op_of
from relix.execution.catalog.sources import Sources
from relix.execution.local.context import LocalContext
from relix.execution.local.dynamic_filters import start_stages
from relix.execution.local.narrowing import narrow_numbers
from relix.execution.local.temporary_tables import StoredRows
from relix.execution.output import export_value
from relix.execution.retries import error_class_for
from relix.execution.scans.inputs import Inputs
from relix.execution.sinks import Sink, SparkQuery
from relix.lowering.relations.aggregation.grouping import unnamed_heading
from relix.lowering.select_builder import build_statement
from relix.planning.plan.executable import ExecutablePlan, PushedScan, RemoteTempTable, RemoteTempTables
from relix.planning.plan.nodes import PlanNode
from relix_dialects import portable as sql
from relix_dialects.dialect import Declined
from relix_dialects.portable import type_of
from relix_dialects.types import Plain
from relix_federation.core.arrow.infinities import refuse_infinity
from relix_federation.core.duckdb_statements import read_query
from relix_federation.core.errors import SourceError

if TYPE_CHECKING:
    from relix_federation.backends.spark.connector import SparkConnector
    from relix_federation.backends.spark.remote_tables import RemoteTables

_ROWS_SENT_AT_ONCE = 262_144


class SparkWork:
    """One attempt's work on Spark. `report_plan` reports the events of planning for a plan that is about to run."""

    def __init__(
        self,
        context: LocalContext,
        inputs: Inputs,
        sources: Sources,
        target: str,
        report_plan: Callable[[ExecutablePlan], None],
    ) -> None:
        self._context = context
        self._inputs = inputs
        self._sources = sources
        self._target = target
        self._report_plan = report_plan
        self._stored: dict[str, StoredRows] = {}  # by the name of the table that they are for
        self._sent: set[str] = set()
        self._announced: set[str] = set()
        self._exits = ExitStack()

    def make_tables(self, plan: ExecutablePlan, replan: Callable[[RemoteTempTables], ExecutablePlan]) -> ExecutablePlan:
        """Makes a plan's tables in Spark. Each one's types may change the plan, so this plans to a fixed point."""
        while True:
            plan_node = plan.temporary_tables.next_to_make
            part = replace(plan, root=plan_node or plan.root)
            self._report_plan(part)
            self._send_for(part)
            if plan_node is None:
                return plan
            table = plan.temporary_tables.by_plan_node[plan_node]
            with self._inputs.recorder.filling(table.name, part):
                made = (self._store if table.is_sent else self._run_rounds)(part, table)
            plan = replan(plan.temporary_tables.updated(made))

    def stored_nodes(self, plan: ExecutablePlan) -> dict[PlanNode, StoredRows]:
        """The rows that were stored here to be sent, and so need not be read again."""
        tables = plan.temporary_tables.by_plan_node
        return {
            plan_node: self._stored[table.name] for plan_node, table in tables.items() if table.name in self._stored
        }

    def write(self, scan: PushedScan, heading: Heading, sink: Sink) -> int | None:
        with self._open_remote_tables(scan.connection) as remote_tables:
            return sink(SparkQuery(scan.connection, remote_tables, scan.native, heading, scan.types))

    def _store(self, plan: ExecutablePlan, temp_table: RemoteTempTable) -> RemoteTempTable:
        """Rows are first stored here, which resolves their types. They are only sent if the plan then still asks."""
        stages = start_stages(self._context, self._inputs, plan, self.stored_nodes(plan), self._sources.catalog)
        builder = stages.lower(plan.root)
        self._context.operator = "Send"
        stored = self._stored[temp_table.name] = narrow_numbers(self._context, self._context.store(builder), ())
        self._inputs.check_files()
        return replace(temp_table, types=stored.types, ordered=stored.layout.ordered)

    def _send_for(self, plan: ExecutablePlan) -> None:
        stored = self.stored_nodes(plan)
        for plan_node in postorder(plan.root, lambda each: () if each in stored else plan.local_inputs(each)):
            for each in plan.separate_inputs(plan_node) if plan_node in plan.pushdown.scans else ():
                table = plan.temporary_tables.by_plan_node[each]
                if table.is_sent and table.name not in self._sent:
                    self._send(table, self._stored[table.name])

    def _send(self, temp_table: RemoteTempTable, stored: StoredRows) -> None:
        context, builder = self._context, stored.read()
        everything = (*builder.values, *(key.value for key in builder.order), sql.literal(True))
        # The constant stands in where there is no other column.
        kept = [i for i, value in enumerate(everything[:-1]) if type_of(value) is not Plain.NULL] or [-1]
        rows = builder.unordered().but(
            heading=unnamed_heading(len(kept)), values=tuple(export_value(everything[i]) for i in kept)
        )
        query, workspace = context.text(build_statement(context, rows)), context.workspace
        names = [builder.heading.names[i] if 0 <= i < len(builder.values) else "a sort key" for i in kept]

        def check(batch: pa.RecordBatch) -> pa.RecordBatch:
            for name, values in zip(names, batch.columns, strict=True):
                refuse_infinity(values, name, "Spark")
            return batch

        with (
            read_query(workspace.connection, query, _ROWS_SENT_AT_ONCE, workspace.row_bytes) as (_, batches),
            self._open_remote_tables(temp_table.connection) as remote_tables,
        ):
            types = {i % len(everything): type_of(everything[i]) for i in kept}
            remote_tables.send(temp_table.name, map(check, batches), types)
        self._sent.add(temp_table.name)
        description = f"sent {stored.rows} row{'s' * (stored.rows != 1)} to '{temp_table.connection.name}'"
        context.report(Event("EXECUTE", "SEND", description, temp_table.name, stored.rows))

    def _run_rounds(self, plan: ExecutablePlan, temp_table: RemoteTempTable) -> RemoteTempTable:
        from relix.execution.spark.loop_host import SparkLoopContext, SparkLoopHost

        def announce(query: str) -> None:
            if query not in self._announced:
                self._announced.add(query)
                self._context.report(Event("PLAN", "PUSHDOWN", f"pushed to '{name}': {query}", self._target))

        name = temp_table.connection.name
        with self._open_remote_tables(temp_table.connection) as remote_tables:
            context = SparkLoopContext(self._context.now, temp_table.dialect, remote_tables, announce)
            try:
                types = SparkLoopHost(context, remote_tables, self._context.engine.budgets, plan, temp_table.name).run()
                temp_table = replace(temp_table, types=types)
            except Declined as reason:
                temp_table = replace(temp_table, refusal=str(reason))
        fate = f"start again here: {temp_table.refusal}" if temp_table.refusal else f"ran on '{name}'"
        self._context.report(Event("EXECUTE", "CLUSTER", f"its rounds {fate}", op_of(plan.root.node)))
        return temp_table

    @contextmanager
    def _open_remote_tables(self, connection: Connection) -> Iterator[RemoteTables]:
        """From then on, the attempt's scans of that connection see what is made there."""
        try:
            if connection not in self._inputs.remote_tables:
                connector = cast("SparkConnector", self._sources.connections.connector(connection))
                self._inputs.remote_tables[connection] = self._exits.enter_context(connector.open_remote_tables())
            yield self._inputs.remote_tables[connection]
            return
        except SourceError as error:
            failure = self._sources.errors.translate(connection, error, error_class_for(error))
        raise failure

    def close(self) -> None:
        self._inputs.remote_tables.clear()
        self._exits.close()
