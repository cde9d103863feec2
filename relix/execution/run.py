"""One execution of a tree."""

from __future__ import annotations

import itertools
import re
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial

import duckdb
import pyarrow as pa

from relix.algebra.events import Event, Listener
from relix.algebra.heading import Heading
from relix.algebra.node import postorder
from relix.algebra.operators.diffs import has_diff
from relix.algebra.relations import Rel
from relix.algebra.symbols import ConnectionTable
from relix.algebra.types import DURATION, NUMBER, STRING
from relix.analysis.binding.parameters import unbound_parameters
from relix.analysis.carried_columns import trace_carried
from relix.analysis.schema.headings import heading_of
from relix.errors import AnalysisError, QueryExecutionError, RelixError
from relix.execution.catalog.sources import Sources
from relix.execution.engine.duckdb_engine import Engine, closed_error
from relix.execution.engine.meter import Meter
from relix.execution.local.context import LocalContext
from relix.execution.local.duckdb_errors import as_duckdb_error, translate_duckdb_error
from relix.execution.local.dynamic_filters import start_stages
from relix.execution.local.result_kinds import KindNarrowing
from relix.execution.output import cast_for_output, export_value, fits_arrow
from relix.execution.recorder import Recorder
from relix.execution.retries import Attempt, LimitExceeded, Reason
from relix.execution.scans.inputs import Inputs
from relix.execution.scans.read_snapshots import ReadSnapshots
from relix.execution.server_limits import LimitedCatalog, QueryRefused
from relix.execution.sinks import Sink
from relix.execution.wide_numbers import to_number_texts
from relix.lowering.select_builder import SelectBuilder, ensure_inlinable
from relix.planning.expansion import expand
from relix.planning.explain.description import pushdown_event
from relix.planning.plan.executable import ExecutablePlan, PushedScan, RemoteTempTables
from relix.planning.plan.nodes import PlanNode, inputs_of
from relix.planning.plan.unbounded import unbounded_error
from relix.planning.planner import describe, place
from relix_dialects.portable import Expr, type_of
from relix_dialects.stored import INFERRED, StoredType
from relix_dialects.temporal_text import HAS_MONTHS
from relix_dialects.types import Plain, ValueType
from relix_federation.core.arrow.arrow_types import to_arrow_type
from relix_federation.core.duckdb_statements import read_query
from relix_federation.core.errors import SourceError
from relix_federation.core.local_tables import Workspace
from relix_federation.core.process.stopping import current_stop
from relix_federation.core.registry import SPARK_KIND

BATCH_ROWS = 65_536

# What DuckDB raises, by itself or through Arrow's stream interface.
_ENGINE_ERRORS = (duckdb.Error, OSError, pa.ArrowException)

# Given a result column's name, its value and, if it is carried, its stored type: the value to deliver.
OutputConverter = Callable[[str, Expr, StoredType | None], Expr]
# Given a carried column's name and its stored type, whose text may say more: whether to deliver it as source text.
TakesText = Callable[[str, StoredType], bool]


@dataclass(frozen=True)
class Batch:
    """Some rows of a result. There is always at least one batch, though it may be empty."""

    heading: Heading
    types: Sequence[ValueType]
    columns: Sequence[pa.Array]
    rows: int
    is_written: bool = False  # by Spark, so that only their number is here
    stored_types: Mapping[str, StoredType] = field(default_factory=dict)  # of the carried columns, by name
    own_types: Sequence[ValueType] = ()  # where some column was made text for Arrow: the types before that
    is_cut: bool = False  # it is the last, and the result has more rows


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
    written: Rel | None = None  # the tree before it was rewritten, which decides what is carried
    takes_text: TakesText | None = None  # without it, only numbers past 38 digits come as text, of type NUMBER
    most_rows: int | None = None  # the run ends after so many, and its last batch says whether there were more
    recorder: Recorder = field(default_factory=Recorder)  # if it is on, the batches have only their numbers of rows

    @property
    def is_typed(self) -> bool:
        """Whether the terminal gets each column's type, and not only its values."""
        return self.as_arrow or self.form is not None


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
    """Attempts a query until it succeeds, or fails for no reason that another attempt could remove."""

    def __init__(self, request: Request, engine: Engine, sources: Sources) -> None:
        self._request = request
        self._engine = engine
        self._sources = sources
        plan_nodes = list(postorder(check(request, engine), inputs_of))
        self._tables = list(dict.fromkeys(each.table for each in plan_nodes if isinstance(each.table, ConnectionTable)))
        self._all_tables = tables = list(dict.fromkeys(each.table for each in plan_nodes if each.table))
        self.source_names = list(dict.fromkeys(each.name for each in tables))
        self._durations = {
            column.name for table in tables for column in table.heading.columns if column.type is DURATION
        }
        self._reported: set[Event] = set()
        self._table_numbers = itertools.count(1)
        self._stored_types: Mapping[str, StoredType] = {}

    def batches(self) -> Generator[Batch, None, None]:
        request = self._request
        with self._engine.workspace() as workspace, closing(ReadSnapshots(self._sources)) as snapshots:
            progress, meter = self._engine.progress, Meter(self._engine.budgets)
            inputs = Inputs(
                self._sources, workspace, request.listener, request.target, request.lazy, snapshots, progress, meter
            )
            inputs.recorder = request.recorder
            workspace.needs_stable_types = request.is_typed
            inputs.may_find_months = request.lazy and bool(self._durations)
            for table in self._tables:
                self._sources.catalog.load_catalog_entry(table, again=False)
            for each in self._all_tables:
                self._sources.catalog.list_files(each, may_contact=True)
            attempt: Attempt | None = Attempt()
            while attempt:
                context = LocalContext(
                    request.now, self._engine, workspace, attempt.measured, request.listener, inputs.report_scans, meter
                )
                context.laterals_per_row = attempt.laterals_per_row
                inputs.profile = attempt.measured or request.lazy
                tree = self._trace_stored_types(attempt)
                delivered, cleanup = False, ExitStack()
                try:
                    with closing(self._execute(tree, attempt, context, inputs, cleanup)) as executed:
                        most = request.most_rows
                        found = executed if most is None else _first_rows(executed, most, meter, inputs)
                        found = _discarded(found, request.recorder) if request.recorder.is_on else found
                        for batch in found if request.lazy else list(found):
                            delivered = True
                            snapshots.close()  # every scan has started, and a reader may be slow
                            yield self._with_stored_types(batch)
                    return
                except (*_ENGINE_ERRORS, SourceError, QueryExecutionError) as error:
                    cause = inputs.stream_failure() or context.python.failure_in(error) or error
                finally:
                    context.python.close()
                    context.metering.close()
                    inputs.close_streams()
                    cleanup.close()
                current_stop().check()
                inputs.check_files()
                in_engine = as_duckdb_error(cause) if isinstance(cause, _ENGINE_ERRORS) else None
                failure: BaseException = cause
                if in_engine:
                    failure = translate_duckdb_error(in_engine, context)
                    failure.__cause__ = cause
                reason = None if delivered else self._reason_to_retry(failure, in_engine is not None, inputs, context)
                if reason is Reason.TABLE_CHANGED:
                    snapshots.close()
                following = attempt.next_after(reason, failure, self._durations_in(failure)) if reason else None
                if in_engine and not following:
                    try:
                        inputs.diagnose_files(in_engine)
                    except RelixError as diagnosis:
                        following = attempt.next_after(Reason.CALENDAR_MONTHS, diagnosis, self._durations_in(diagnosis))
                        if delivered or not following:
                            raise
                attempt = following
            raise failure

    def _trace_stored_types(self, attempt: Attempt) -> Rel:
        """Finds the carried columns' stored types. Gives the tree to run, which has source text where that is taken."""
        request, tree = self._request, self._request.tree
        self._stored_types = found = trace_carried(request.written or tree, self._sources.catalog.stored_types)
        if request.takes_text:
            typed = {each.name for each in heading_of(tree).columns if each.type is not STRING}
            offered = (name for name, each in found.items() if each.needs_text or (each == INFERRED and name in typed))
            names = [name for name in offered if request.takes_text(name, found[name])]
        else:
            names = self._wide_columns() if attempt.wide_numbers else []
        if names:
            from relix.planning.source_text import with_source_text

            tree, texts = with_source_text(tree, names)
            found |= {name: replace(found[name], is_text=True) for name in texts}
        return tree

    def _add_late_stored_types(self, inputs: Inputs) -> None:
        if late := inputs.late_stored_types():
            request, known = self._request, self._sources.catalog.stored_types
            found = trace_carried(request.written or request.tree, lambda table: late.get(table) or known(table))
            self._stored_types = {**found, **self._stored_types}

    def _wide_columns(self) -> list[str]:
        """The carried numbers that may have more than 38 digits, if the terminal leaves them to the run."""
        if self._request.takes_text:
            return []
        numbers = (each.name for each in heading_of(self._request.tree).columns if each.type is NUMBER)
        return [name for name in numbers if (stored := self._stored_types.get(name)) and stored.needs_text]

    def _with_stored_types(self, batch: Batch) -> Batch:
        """Adds the stored types to a batch, and types its wide numbers as numbers again."""
        batch = replace(batch, stored_types=self._stored_types)
        if self._request.takes_text or not any(each.is_text for each in self._stored_types.values()):
            return batch
        heading, types, columns = heading_of(self._request.tree), list(batch.types), list(batch.columns)
        for position, name in enumerate(heading.names):
            if (stored := self._stored_types.get(name)) and stored.is_text:
                types[position], columns[position] = Plain.NUMBER, to_number_texts(columns[position], name)
        return replace(batch, heading=heading, types=types, columns=columns)

    def _report_plan(self, plan: ExecutablePlan) -> None:
        target = self._request.target
        events = describe(plan, self._sources.catalog, target).events
        # A scan that may get keys is reported once its text is final.
        waiting = (*plan.dynamic_filters.by_scan, *plan.dynamic_filters.frontiers)
        deferred = Counter(pushdown_event(plan.pushdown.scans[each], target) for each in waiting)
        for event in events:
            if deferred[event]:
                deferred[event] -= 1
            elif event not in self._reported:
                self._request.listener(event)
        self._reported.update(events)

    def _report_step(self, event: Event) -> None:
        self._request.listener(replace(event, target=self._request.target))

    def _execute(
        self, tree: Rel, attempt: Attempt, context: LocalContext, inputs: Inputs, cleanup: ExitStack
    ) -> Generator[Batch, None, None]:
        request, workspace = self._request, context.workspace
        catalog = LimitedCatalog(self._sources.catalog, attempt.limits)
        if has_diff(tree):
            from relix.execution.checksums import ChecksumSearch

            search = ChecksumSearch(context, inputs, catalog, attempt.with_months, self._report_plan, self._report_step)
            tree = search.narrow_diffs(tree)
        replan = partial(place, tree, catalog, context.now, context.measured, with_months=attempt.with_months)
        plan, spark = replan(RemoteTempTables(self._table_numbers)), None
        # A plan with tables in Spark is made again as they are filled, and may then have more scans.
        # So does one that fetches by frontier.
        has_more = plan.temporary_tables.by_plan_node or plan.dynamic_filters.frontiers
        inputs.take_snapshots(plan.pushdown.scans.values(), least=1 if has_more else 2)
        if plan.temporary_tables.by_plan_node or (request.sink and _spark_scan(plan)):
            from relix.execution.spark.remote_tables import SparkWork

            spark = SparkWork(context, inputs, self._sources, request.target, self._report_plan)
            cleanup.callback(spark.close)
            plan = spark.make_tables(plan, replan)
        else:
            self._report_plan(plan)
        root, rows = plan.root, None
        cleanup.enter_context(request.recorder.running(plan))
        if request.sink:
            whole = _spark_scan(plan)
            rows = spark.write(whole, root.heading, request.sink) if spark and whole else request.sink(None)
        scan = None if request.form else plan.pushdown.scans.get(root)
        if rows is not None:
            yield Batch(root.heading, (), (), rows, is_written=True)
        elif scan and scan.positions and inputs.can_stream(scan) and all(map(self._needs_no_conversion, scan.types)):
            empty = [pa.nulls(0, to_arrow_type(each)) for each in scan.types]
            request.recorder.reads(root, scan)
            yield from _at_least_one(inputs.open(scan), root.heading, scan.types, empty)
        else:
            stages = start_stages(context, inputs, plan, spark.stored_nodes(plan) if spark else {}, catalog)
            # Text and documents tell a missing key from a NULL, so only Arrow gets one struct for all.
            kinds = KindNarrowing(unites_keys=request.as_arrow)
            for builder in stages.lower_chunks(root) if root.unbounded else [stages.lower(root)]:
                self._add_late_stored_types(inputs)
                narrowed = kinds.narrow(context, builder) if request.is_typed else builder
                yield from self._deliver(context, narrowed, workspace)
        inputs.check_files()
        inputs.report_scans()

    def _needs_no_conversion(self, type_: ValueType) -> bool:
        return type_ is not Plain.NULL and (fits_arrow(type_) or not self._request.as_arrow)

    def _deliver(self, context: LocalContext, builder: SelectBuilder, workspace: Workspace) -> Iterator[Batch]:
        builder = ensure_inlinable(context, builder)
        pairs = zip(builder.values, builder.heading.columns, strict=True)
        values = [cast_for_output(value, column.type, self._request.as_arrow) for value, column in pairs]
        form = self._request.form
        names = builder.heading.names
        formed = map(form, names, values, map(self._stored_types.get, names)) if form else values
        query = context.export_text(builder.but(values=tuple(map(export_value, formed))))
        reading = read_query(workspace.connection, query, BATCH_ROWS, workspace.row_bytes, streams=self._request.lazy)
        with reading as (schema, reader):
            empty = [pa.nulls(0, field.type) for field in schema]
            own_types = list(map(type_of, builder.values))
            for batch in _at_least_one(reader, builder.heading, list(map(type_of, values)), empty):
                try:
                    yield replace(batch, own_types=own_types)
                except GeneratorExit:
                    workspace.connection.interrupt()  # or closing the reader waits until DuckDB has filled its buffer
                    raise

    def _reason_to_retry(
        self, failure: BaseException, in_engine: bool, inputs: Inputs, context: LocalContext
    ) -> Reason | None:
        if self._durations_in(failure):
            return Reason.CALENDAR_MONTHS
        if isinstance(failure, QueryRefused):
            return Reason.QUERY_REFUSED
        if isinstance(failure, LimitExceeded):
            if in_engine and context.measured and context.has_unmeasured_lateral:
                return Reason.UNMEASURED_LATERAL
            return Reason.LIMIT_EXCEEDED
        if self._wide_columns():
            from relix_federation.decoding.scalars import reports_too_wide

            if reports_too_wide(failure):
                return Reason.NUMBERS_TOO_WIDE
        if in_engine:
            return Reason.WRONG_GUESS if inputs.guessed else None
        return Reason.TABLE_CHANGED if isinstance(failure, QueryExecutionError) and self._tables_changed() else None

    def _durations_in(self, failure: BaseException) -> list[str]:
        """The DURATION columns in which an error found months. One that SQL raises has no class of its own."""
        text = str(failure)
        return [
            name
            for name in self._durations
            if HAS_MONTHS in text and re.search(rf"(?i)(column|field) '?{re.escape(name)}[' :]", text)
        ]

    def _tables_changed(self) -> bool:
        """Whether a table was altered after the session read its catalog entry."""
        try:
            return any([self._sources.catalog.load_catalog_entry(table, again=True) for table in self._tables])  # noqa: C419
        except RelixError:
            return False


def _first_rows(batches: Iterable[Batch], most: int, meter: Meter, inputs: Inputs) -> Iterator[Batch]:
    """A sandbox's result: no more than `most` rows, whose bytes are bounded too."""
    size = 0
    for batch in batches:
        if batch.rows > most:
            batch = replace(batch, columns=[each.slice(0, most) for each in batch.columns], rows=most, is_cut=True)
            inputs.check_files()
        meter.check_bytes(size := size + sum(each.nbytes for each in batch.columns))
        yield batch
        if batch.is_cut:
            return
        most -= batch.rows


def _spark_scan(plan: ExecutablePlan) -> PushedScan | None:
    """The scan of a result that Spark computes whole."""
    scan = plan.pushdown.scans.get(plan.root)
    return scan if scan and scan.positions and scan.connection.kind == SPARK_KIND else None


def _discarded(batches: Iterable[Batch], recorder: Recorder) -> Iterator[Batch]:
    return (replace(batch, columns=recorder.discard(batch.rows, batch.columns)) for batch in batches)


def _at_least_one(
    batches: Iterable[pa.RecordBatch], heading: Heading, types: Sequence[ValueType], empty: Sequence[pa.Array]
) -> Iterator[Batch]:
    delivered = False
    for batch in batches:
        delivered = True
        yield Batch(heading, types, batch.columns[: len(types)], batch.num_rows)
    if not delivered:
        yield Batch(heading, types, empty[: len(types)], 0)
