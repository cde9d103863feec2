"""One execution of a tree."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime

import duckdb
import pyarrow as pa

from relix.algebra.events import Event, Listener
from relix.algebra.heading import Heading
from relix.algebra.node import postorder
from relix.algebra.relations import Rel
from relix.algebra.symbols import ConnectionTable
from relix.analysis.binding.parameters import unbound_parameters
from relix.errors import AnalysisError, QueryExecutionError, RelixError
from relix.execution.catalog.sources import Sources
from relix.execution.engine.duckdb_engine import Engine, closed_error
from relix.execution.local.context import LocalContext
from relix.execution.local.duckdb_errors import as_duckdb_error, translate_duckdb_error
from relix.execution.local.result_kinds import KindNarrowing
from relix.execution.output import cast_for_output, export_value, fits_arrow
from relix.execution.scans.inputs import Inputs, NumberTooWide
from relix.execution.spark.remote_tables import Sink, SparkWork
from relix.lowering.scalars.floats import WOULD_ROUND
from relix.lowering.select_builder import SelectBuilder, build_statement, ensure_inlinable
from relix.planning.expansion import expand
from relix.planning.explain.description import pushdown_event
from relix.planning.plan.executable import ExecutablePlan, RemoteTempTables
from relix.planning.plan.nodes import PlanNode, inputs_of
from relix.planning.plan.unbounded import unbounded_error
from relix.planning.planner import describe
from relix_dialects.portable import Expr, type_of
from relix_dialects.types import Plain, ValueType, is_final
from relix_federation.core.arrow_types import to_arrow_type
from relix_federation.core.duckdb_instances import is_overflow
from relix_federation.core.errors import SourceError
from relix_federation.core.local_tables import Workspace
from relix_federation.core.stopping import current_stop

BATCH_ROWS = 65_536

# Given a result column's name and value: the value to deliver.
OutputConverter = Callable[[str, Expr], Expr]


@dataclass(frozen=True)
class Batch:
    """Some rows of a result. There is always at least one batch, though it may be empty."""

    heading: Heading
    types: Sequence[ValueType]
    columns: Sequence[pa.Array]
    rows: int
    is_written: bool = False  # by Spark, so that only their number is here


@dataclass(frozen=True)
class Request:
    tree: Rel
    target: str  # the query's name in events
    now: datetime
    listener: Listener
    as_arrow: bool  # or as Python values
    lazy: bool  # each batch is delivered as it comes, so none can be taken back
    form: OutputConverter | None = None  # for a writer. A batch's `types` are then those that its columns had before
    sink: Sink | None = None  # for a writer whose work Spark can do


def check(request: Request, engine: Engine) -> PlanNode:
    """Raises what can be known before anything is read."""
    if engine.closed:
        raise closed_error()
    for parameter in unbound_parameters(request.tree):
        raise AnalysisError(f"the parameter ${parameter.name} has no value", parameter.span)
    root = expand(request.tree)
    if root.unbounded and (request.form or not request.lazy):
        raise unbounded_error(root, "all the rows are to be collected", ", or use stream()")
    return root


class Run:
    """Tries the fast way first: with numbers' widths guessed or capped. If that fails, it measures and runs again."""

    def __init__(self, request: Request, engine: Engine, sources: Sources) -> None:
        self._request = request
        self._engine = engine
        self._sources = sources
        plan_nodes = postorder(check(request, engine), inputs_of)
        self._tables = list(dict.fromkeys(each.table for each in plan_nodes if isinstance(each.table, ConnectionTable)))
        self._reported: set[Event] = set()

    def batches(self) -> Generator[Batch, None, None]:
        request, numbers = self._request, itertools.count(1)
        with (
            self._engine.workspace() as workspace,
            closing(Inputs(self._sources, workspace, request.listener, request.target, request.lazy)) as inputs,
        ):
            for table in self._tables:
                self._sources.catalog.load_catalog_entry(table, again=False)
            for measured in (False, True):
                context = LocalContext(
                    self._request.now, self._engine, workspace, measured, self._request.listener, inputs.report_scans
                )
                inputs.profile = measured or self._request.lazy
                work = SparkWork(
                    context, inputs, self._sources, RemoteTempTables(numbers), request.target, self._report_plan
                )
                delivered = False
                try:
                    with closing(self._attempt(context, inputs, workspace, work)) as found:
                        for batch in found if self._request.lazy else list(found):
                            delivered = True
                            yield batch
                    return
                except (duckdb.Error, OSError, pa.ArrowException, SourceError, QueryExecutionError) as error:
                    cause = inputs.stream_failure() or context.python.failure_in(error) or error
                finally:
                    context.python.close()
                    inputs.close_streams()
                    work.close()
                current_stop().check()
                inputs.check_files()
                if measured or delivered or not self._worth_another_try(cause, inputs):
                    raise self._explain_error(cause, context, inputs)

    def _report_plan(self, plan: ExecutablePlan) -> None:
        target = self._request.target
        events = describe(plan, self._sources.catalog, target).events
        # A scan that may get keys is reported once its text is final.
        unsettled = Counter(pushdown_event(plan.pushdown.scans[each], target) for each in plan.dynamic_filters.by_scan)
        for event in events:
            if unsettled[event]:
                unsettled[event] -= 1
            elif event not in self._reported:
                self._request.listener(event)
        self._reported.update(events)

    def _attempt(
        self, context: LocalContext, inputs: Inputs, workspace: Workspace, work: SparkWork
    ) -> Generator[Batch, None, None]:
        plan = work.place(self._request.tree)
        root = plan.root
        scan = None if self._request.form else plan.pushdown.scans.get(root)
        if self._request.sink and (rows := work.write(plan, self._request.sink)) is not None:
            yield Batch(root.heading, (), (), rows, is_written=True)
        elif scan and scan.positions and all(map(self._needs_no_conversion, scan.types)):
            empty = [pa.nulls(0, to_arrow_type(each)) for each in scan.types]
            yield from _at_least_one(inputs.open(scan), root.heading, scan.types, empty)
        else:
            stages, kinds = work.stages(plan), KindNarrowing()
            is_typed = self._request.as_arrow or self._request.form
            for builder in stages.parts(root) if root.unbounded else [stages.block(root)]:
                yield from self._deliver(context, kinds.narrow(context, builder) if is_typed else builder, workspace)
        inputs.check_files()
        inputs.report_scans()

    def _needs_no_conversion(self, type_: ValueType) -> bool:
        return is_final(type_) and type_ is not Plain.NULL and (fits_arrow(type_) or not self._request.as_arrow)

    def _deliver(self, context: LocalContext, builder: SelectBuilder, workspace: Workspace) -> Iterator[Batch]:
        builder = ensure_inlinable(context, builder)
        pairs = zip(builder.values, builder.heading.columns, strict=True)
        values = [cast_for_output(value, column.type, self._request.as_arrow) for value, column in pairs]
        form = self._request.form
        formed = map(form, builder.heading.names, values) if form else values
        query = context.text(build_statement(context, builder.but(values=tuple(map(export_value, formed)))))
        with closing(workspace.connection.sql(query).to_arrow_reader(BATCH_ROWS)) as reader:
            empty = [pa.nulls(0, field.type) for field in reader.schema]
            yield from _at_least_one(reader, builder.heading, [type_of(value) for value in values], empty)

    def _worth_another_try(self, error: BaseException, inputs: Inputs) -> bool:
        if isinstance(error, NumberTooWide):
            return True
        if isinstance(error, QueryExecutionError):
            return self._tables_changed()
        if not isinstance(error, duckdb.Error | OSError | pa.ArrowException):
            return False
        return inputs.guessed or is_overflow(as_duckdb_error(error)) or WOULD_ROUND in str(error)

    def _tables_changed(self) -> bool:
        """Whether a table was altered after the session read its catalog entry."""
        try:
            return any([self._sources.catalog.load_catalog_entry(table, again=True) for table in self._tables])  # noqa: C419
        except RelixError:
            return False

    def _explain_error(self, error: BaseException, context: LocalContext, inputs: Inputs) -> BaseException:
        if not isinstance(error, duckdb.Error | OSError | pa.ArrowException):
            return error
        found = as_duckdb_error(error)
        inputs.diagnose_files(found)
        failure = translate_duckdb_error(found, context)
        failure.__cause__ = error
        return failure


def _at_least_one(
    batches: Iterable[pa.RecordBatch], heading: Heading, types: Sequence[ValueType], empty: Sequence[pa.Array]
) -> Iterator[Batch]:
    delivered = False
    for batch in batches:
        delivered = True
        yield Batch(heading, types, batch.columns[: len(types)], batch.num_rows)
    if not delivered:
        yield Batch(heading, types, empty[: len(types)], 0)
