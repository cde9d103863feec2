"""The leaves of a plan as tables that DuckDB can read."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import TYPE_CHECKING

import duckdb
import pyarrow as pa

from relix.algebra.events import Event, Listener
from relix.algebra.heading import Column, Heading
from relix.algebra.http_tables import HttpTable
from relix.algebra.symbols import Connection, FileTable, GeneratorTable, InlineTable, InMemoryTable, SystemTable, Table
from relix.algebra.types import ANY
from relix.errors import RelixError
from relix.execution.catalog.entries import stored_types_in
from relix.execution.catalog.sources import Sources
from relix.execution.engine.meter import Meter
from relix.execution.engine.progress import Progress
from relix.execution.recorder import Figures, Recorder
from relix.execution.retries import LimitExceeded, error_class_for
from relix.execution.scans import generators
from relix.execution.scans.arrow_streams import SourceStream, register_stream, select_all, table_over
from relix.execution.scans.constant_tables import constant_batch
from relix.execution.scans.file_pruning import prune_files
from relix.execution.scans.read_ahead import ReadAhead
from relix.execution.scans.read_snapshots import ReadSnapshots
from relix.execution.scans.scan_profile import finished_scans, names_read_by, start_profiling
from relix.execution.server_limits import QueryRefused
from relix.lowering.context import Context
from relix.lowering.relations.tables import local_table
from relix.lowering.representation import contains, default_physical_type
from relix.lowering.select_builder import SelectBuilder
from relix.planning.explain.description import pushdown_event
from relix.planning.plan.column_demands import Demand
from relix.planning.plan.executable import FileFilter, Keys, PushedScan
from relix.planning.plan.nodes import PlanNode
from relix_dialects.stored import StoredType
from relix_dialects.types import Plain, ValueType, is_final
from relix_federation.core.connector import Batches
from relix_federation.core.errors import SourceError
from relix_federation.core.local_tables import FileSource, LocalTable, Workspace
from relix_federation.core.registry import BUILT_IN_KINDS
from relix_federation.files.datasets.dataset import Dataset
from relix_federation.files.datasets.folders import ParquetDataset
from relix_federation.files.versions import FileVersions

if TYPE_CHECKING:
    from relix_federation.backends.spark.remote_tables import RemoteTables

# In batches, each of a few megabytes.
_WAITING_TO_BE_STORED, _WAITING_IN_A_STREAM = 16, 1


def _may_change_threads(scan: PushedScan) -> bool:
    """A user's connector may not expect another thread."""
    return scan.connection.kind in BUILT_IN_KINDS


def _is_spelled_alike(documents: LocalTable, names: frozenset[str]) -> bool:
    """Whether each field has one spelling, the query's. Else any document with two would decide what a name reads."""
    own = {name.lower(): name for name in documents.names}
    is_one_each = len(own) == len(documents.names) and not documents.merges_spellings
    return is_one_each and all(own.get(name.lower(), name) == name for name in names)


def scan_event(name: str, rows: int, seconds: float) -> Event:
    return Event("EXECUTE", "SCAN", f"scanned {rows} row{'s' * (rows != 1)}", name.lower(), rows, seconds)


def _rejects_event(table: FileTable, rows: int) -> Event:
    # As it is written, with its placeholders.
    path = dict(table.connection.options if table.connection else table.options)["rejects"]
    return Event("EXECUTE", "REJECTS", f"rejected {rows} row{'s' * (rows != 1)} to {path}", table.name.lower(), rows)


class Inputs:
    """The scans of one run. Stored rows outlive a failed attempt, so a second one does not fetch them again."""

    def __init__(
        self,
        sources: Sources,
        workspace: Workspace,
        listener: Listener,
        target: str,
        lazy: bool,
        snapshots: ReadSnapshots,
        progress: Progress,
        meter: Meter,
    ) -> None:
        self._meter = meter
        self._progress = progress
        self._snapshots = snapshots
        self._sources = sources
        self._workspace = workspace
        self._listener = listener
        self._target = target
        self._started: dict[PushedScan, ReadAhead] = {}
        self._fetched: dict[PushedScan, LocalTable] = {}
        self._refused: dict[tuple[Connection, str], QueryRefused] = {}  # by native query, which is not sent again
        self._streams: list[tuple[PushedScan, SourceStream]] = []
        self.files: list[tuple[FileTable, FileSource]] = []
        # The file sources that a statement has yet to read: what their scans go by, and the time spent opening them.
        self._unread: list[tuple[FileTable, set[str], float, Figures]] = []
        self._versions: dict[FileTable, FileVersions] = {}
        self._lazy = lazy
        self.remote_tables: dict[Connection, RemoteTables] = {}  # where the attempt has made tables in Spark
        self._stores_all = False
        self.recorder = Recorder()
        self.profile = False
        self.guessed = False
        # Whether calendar months in a duration must be found before a row is delivered, so that the run can be retried.
        self.may_find_months = False

    def can_stream(self, scan: PushedScan) -> bool:
        """Whether a scan's types are certain before its last row has come."""
        has_durations = any(contains(each, Plain.DURATION) for each in scan.types)
        may_retry = scan.may_give_up or (self.may_find_months and has_durations)
        return all(map(is_final, scan.types)) and not may_retry

    def lower_leaf(
        self,
        context: Context,
        plan_node: PlanNode,
        demand: Demand,
        scan: PushedScan | None,
        may_stream: bool,
        pruning: tuple[FileFilter, Keys] | None = None,
    ) -> SelectBuilder:
        """A leaf that `may_stream` is read only once and needs no known size. `pruning` is for a scan of files."""
        positions: Sequence[int] = sorted(demand.needed)
        streamed = False
        if scan:
            streamed = may_stream and not self._stores_all and scan not in self._fetched and self.can_stream(scan)
            on_disk = may_stream and (self._lazy or self.recorder.is_on)
            self.recorder.reads(plan_node, scan)
            rows = self._stream(scan) if streamed else self._fetch(plan_node, scan, on_disk)
        else:
            assert plan_node.table is not None
            table = plan_node.table
            if isinstance(table, HttpTable):
                from relix.execution.catalog.http_requests import bind_arguments

                table = bind_arguments(table, context.arguments)
            prune = pruning and partial(prune_files, context, self._workspace, plan_node.heading, *pruning)
            rows = self._open_local_table(plan_node, table, positions, prune)
        heading = plan_node.heading
        if heading.open:
            (origin,) = heading.open_origins
            heading = Heading(tuple(Column(name, ANY) for name in rows.names), open=True).qualified(origin)
            positions = range(len(rows.names))
        return local_table(
            context, rows, heading, positions, ordered=demand.ordered and plan_node.has_order, stored=not streamed
        )

    @contextmanager
    def storing_scans(self) -> Iterator[None]:
        """Stores the rows of each scan that is lowered within, as a later plan of the run may read them again."""
        self._stores_all = True
        try:
            yield
        finally:
            self._stores_all = False

    def announce(self, scan: PushedScan) -> None:
        """Reports a scan's pushdown event, once its text is final."""
        if scan not in self._fetched:
            self._listener(pushdown_event(scan, self._target))

    def start(self, scan: PushedScan) -> None:
        """Sends a query now, whose rows will be stored later."""
        is_new = scan not in self._fetched and scan not in self._started
        is_new &= (scan.connection, scan.native) not in self._refused
        if is_new and _may_change_threads(scan) and self._sources.catalog.forced("concurrency") is not False:
            with self._sources.errors.attribute(scan.connection):
                self._started[scan] = ReadAhead(self._send(scan), _WAITING_TO_BE_STORED)

    def open(self, scan: PushedScan) -> SourceStream:
        if refusal := self._refused.get((scan.connection, scan.native)):
            raise refusal
        try:
            stream = SourceStream(
                self._started.pop(scan) if scan in self._started else self._batches(scan),
                partial(self._progress.report_rows, f"reading {', '.join(each.name for each in scan.tables)}"),
                self._meter,
            )
        except SourceError as error:
            failure = self._failure(scan, error)
        else:
            self._streams.append((scan, stream))
            self.recorder.waits(lambda: stream.seconds)
            self._workspace.note_row_bytes(stream.row_bytes)
            return stream
        raise failure

    def _batches(self, scan: PushedScan) -> Batches | ReadAhead:
        batches = self._send(scan)
        return ReadAhead(batches, _WAITING_IN_A_STREAM) if _may_change_threads(scan) else batches

    def _send(self, scan: PushedScan) -> Batches:
        reader = self.remote_tables.get(scan.connection) or self._snapshots.of(scan.connection)
        return self.recorder.send(
            scan,
            lambda: reader.open_query(scan.native, scan.types) if reader else self._sources.readers.open_scan(scan),
        )

    def take_snapshots(self, scans: Iterable[PushedScan], least: int) -> None:
        """Rows that an earlier attempt fetched outside a snapshot are fetched again."""
        pinned = self._snapshots.take(scans, least)
        self._fetched = {scan: rows for scan, rows in self._fetched.items() if scan.connection not in pinned}

    def _stream(self, scan: PushedScan) -> LocalTable:
        return table_over(register_stream(self._workspace, self.open(scan), scan.types), scan.types, stored=False)

    def _fetch(self, plan_node: PlanNode, scan: PushedScan, on_disk: bool) -> LocalTable:
        if scan not in self._fetched:
            labels = [f"column '{plan_node.heading.columns[each].name}'" for each in scan.positions or ()]
            spooled = self._spool_to_disk(scan, labels) if on_disk and labels else None
            self._fetched[scan] = spooled or self._store_and_resolve(scan, labels or [""])
        return self._fetched[scan]

    def _store_and_resolve(self, scan: PushedScan, labels: Sequence[str]) -> LocalTable:
        from relix_federation.decoding.type_resolution import resolve_documents, resolve_types

        table, _ = self._workspace.store(select_all(register_stream(self._workspace, self.open(scan), scan.types)))
        self.report_scans()
        with self._sources.errors.attribute(scan.connection):
            if scan.positions is not None:
                return resolve_types(self._workspace, table, scan.types, labels)
            documents = resolve_documents(self._workspace, table)
        if scan.spellings is not None and not _is_spelled_alike(documents, scan.spellings):
            raise LimitExceeded("the documents spell a field in another case, so all of them must be looked at")
        return documents

    def _spool_to_disk(self, scan: PushedScan, labels: Sequence[str]) -> LocalTable | None:
        from relix_federation.decoding.spooling import can_spool, resolve_spooled, spool

        if not can_spool(scan.types):
            return None
        file = self._workspace.scratch_file()
        spool(file, self.open(scan), scan.types)
        self.report_scans()
        with self._sources.errors.attribute(scan.connection):
            return resolve_spooled(self._workspace, file, scan.types, labels)

    def stored(self, batches: Iterable[pa.RecordBatch], types: Sequence[ValueType]) -> LocalTable:
        table, _ = self._workspace.store(select_all(register_stream(self._workspace, batches, types)))
        return table_over(table, types, stored=True)

    def _open_local_table(
        self, plan_node: PlanNode, table: Table, positions: Sequence[int], prune: Callable[[Dataset], str] | None
    ) -> LocalTable:
        if isinstance(table, FileTable):
            own_names = dict(table.text_columns)
            columns = [
                (own_names.get(each.name, each.name), default_physical_type(each.sized or each.type))
                for each in (table.heading.columns[i] for i in positions)
            ]
            started = time.perf_counter()
            versions = self._versions.setdefault(table, FileVersions(may_grow=table.format in ("log", "clf")))
            with self._sources.errors.attribute(table), versions.noting():
                self._progress.report(f"reading {table.name}")
                source = self._sources.readers.open_file(table)
                self.files.append((table, source))
                if prune and isinstance(source, Dataset):
                    self._listener(Event("EXECUTE", "PRUNE", prune(source), table.name.lower()))
                rows = source.open(self._workspace, None if table.heading.open else columns, profile=self.profile)
            while self._workspace.rejected:
                self._listener(_rejects_event(table, self._workspace.rejected.pop()))
            self.guessed |= rows.guessed
            seconds = time.perf_counter() - started
            figures = self.recorder.scans(plan_node, Figures(seconds=seconds))
            self._unread.append((table, names_read_by(rows.query), seconds, figures))
            start_profiling(self._workspace)
            return rows
        if isinstance(table, InMemoryTable):
            started = time.perf_counter()
            with self._sources.errors.attribute(table):
                held: LocalTable = table.rows.open(self._workspace, positions)
            self._report_held(plan_node, table, table.rows.count, None, started)
            return held
        if isinstance(table, GeneratorTable):
            if plan_node.stop is None:
                return generators.range_of(table, self._sources.placeholders)
            last = generators.last_number(plan_node.stop)
            if table.generator == "Naturals":
                return generators.series(0, last)
            self._meter.check_rows(generators.fewest_primes(last))
            batches = (generators.primes_between(*chunk) for chunk in generators.chunk_ranges(last))
            return self.stored(batches, [generators.UNBOUNDED_NUMBER])
        assert isinstance(table, InlineTable | SystemTable)
        started = time.perf_counter()
        batch, types = constant_batch(table, table.rows() if isinstance(table, SystemTable) else table.rows, positions)
        rows = self.stored([batch], types)
        self._report_held(plan_node, table, batch.num_rows, batch.nbytes, started)
        return rows

    def _report_held(self, plan_node: PlanNode, table: Table, rows: int, size: int | None, started: float) -> None:
        """Reports the scan of a table that is in memory."""
        figures = self.recorder.scans(plan_node, Figures(rows, size, time.perf_counter() - started))
        self._listener(scan_event(table.name, rows, figures.seconds))

    def report_scans(self, within_cap: bool = False) -> float:
        """Reports the streams that have ended and the files that the last statement read through. Gives their time."""
        spent = 0.0
        # A source may take several scans, as files that differ do. Each has a name of its own.
        scans = list(finished_scans(self._workspace, within_cap)) if self._unread else []
        for entry in list(self._unread):
            table, names, seconds, figures = entry
            found = [each for each in reversed(scans) if any(map(each.is_of, names))]
            whole = [each for each in found if each.is_whole]
            if not (own := list({each.read: each for each in whole or found}.values())):
                continue
            reading = sum(each.seconds for each in own)
            figures.rows, figures.seconds = sum(each.rows for each in own), seconds + reading
            # A format that DuckDB cannot read was stored whole when it was opened.
            figures.bytes = sum(each.bytes or 0 for each in own) or self._versions[table].size
            figures.is_partial = not whole
            if whole:
                self._unread.remove(entry)
                for each in own:
                    scans.remove(each)
                self._listener(scan_event(table.name, figures.rows, figures.seconds))
                spent += reading
        for scan, stream in self._streams:
            if stream.finished:
                name = ", ".join(each.name for each in scan.tables)
                self._listener(scan_event(name, stream.rows, stream.seconds))
                spent += stream.seconds
        self._streams = [(scan, stream) for scan, stream in self._streams if not stream.finished]
        return spent

    def stream_failure(self) -> BaseException | None:
        """The error of a source's stream, which DuckDB would only report as its own."""
        for scan, stream in self._streams:
            if stream.error:
                return self._failure(scan, stream.error) if isinstance(stream.error, SourceError) else stream.error
        return None

    def _failure(self, scan: PushedScan, error: SourceError) -> RelixError:
        failure = self._sources.errors.translate(scan.connection, error, error_class_for(error), scan.tables)
        if isinstance(failure, QueryRefused):
            self._refused[scan.connection, scan.native] = failure
        return failure

    def late_stored_types(self) -> dict[Table, Sequence[StoredType | None]]:
        """The stored types of the sources whose files could not be looked at before they were pruned."""
        scans: dict[Table, list[ParquetDataset]] = {}
        for table, source in self.files:
            if isinstance(source, ParquetDataset):
                scans.setdefault(table, []).append(source)
        found = {table: ParquetDataset.describe_opened(each) for table, each in scans.items()}
        return {table: stored_types_in(stored, table.heading) for table, stored in found.items() if stored}

    def check_files(self) -> None:
        """Raises if a file has changed since it was opened."""
        for table, versions in self._versions.items():
            with self._sources.errors.attribute(table):
                versions.check()

    def diagnose_files(self, error: duckdb.Error) -> None:
        """Raises the error of the file whose data failed a query, if one did."""
        for table, source in self.files:
            with self._sources.errors.attribute(table):
                source.diagnose(self._workspace, error)

    def close_streams(self) -> None:
        streams, self._streams, self._unread = self._streams, [], []
        with ExitStack() as stack:
            for _, stream in streams:
                stack.callback(stream.close)
            while self._started:
                stack.callback(self._started.popitem()[1].close)
