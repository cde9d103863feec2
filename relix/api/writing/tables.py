"""`write_table`: matching a result's columns with a table's, and handing the connector rows that fit."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol, cast

import pyarrow as pa

from relix.algebra.heading import Heading
from relix.algebra.relations import Rel
from relix.algebra.symbols import Connection
from relix.analysis.model import Model
from relix.api.logs import log_work
from relix.api.results.rows import RowFactory
from relix.api.results.streams import finish_remote_write, python_rows
from relix.api.results.write_count import WriteCount
from relix.api.runtime import Runtime
from relix.api.warning import warn
from relix.api.writing.conversions import convert_column
from relix.api.writing.table_columns import TableColumns
from relix.errors import AnalysisError, did_you_mean, expect
from relix.execution.output import arrow_batch, arrow_type
from relix.execution.run import Batch, OutputConverter, TakesText
from relix.execution.sinks import Sink, SparkQuery
from relix.lowering.representation import contains
from relix.planning.source_documents import SourceDocuments
from relix_dialects.portable import Expr, type_of
from relix_dialects.stored import INFERRED, StoredTable, StoredType
from relix_dialects.types import Plain, ValueType, kind_of
from relix_federation.core.arrow_types import to_arrow_type
from relix_federation.core.batch_spool import BatchSpool
from relix_federation.core.errors import SourceError, UnknownTable
from relix_federation.core.infinities import refuse_infinity
from relix_federation.core.registry import SPARK_KIND, takes_rows
from relix_federation.core.writing.target_columns import TargetColumn, convert_for_target
from relix_federation.core.writing.writer import Changes, Load, LoadBatches, Mode, TakesSourceText, Writable, Writer
from relix_federation.files.writing.formats import check_json_numbers

if TYPE_CHECKING:
    from relix_federation.backends.spark.table_writer import SparkWriter


class Start(Protocol):
    """Starts the run, with a conversion applied to each column."""

    def __call__(
        self,
        *,
        form: OutputConverter,
        sink: Sink | None = None,
        takes_text: TakesText | None = None,
        widen: Callable[[Rel], Rel] | None = None,
    ) -> Generator[Batch, None, None]: ...


def write_table(
    runtime: Runtime, model: Model, start: Start, table: str, mode: str, keys: Sequence[str], evolve: bool
) -> WriteCount:
    modes = {each.value: each for each in Mode}
    if not isinstance(mode, str) or mode not in modes:
        raise AnalysisError(f"there is no mode {mode!r}; the modes are {', '.join(modes)}")
    if bool(keys) != (modes[mode] is Mode.UPSERT):
        raise AnalysisError("only an upsert takes keys" if keys else "an upsert needs keys")
    expect(isinstance(evolve, bool), "evolve must be True or False", evolve)
    name, _, rest = table.partition(".")
    if not rest:
        raise AnalysisError(f"name the table with its connection, as in 'connection.{table}'")
    sources, fixtures = runtime.sources, runtime.sources.catalog.fixtures
    try:
        connection, target = fixtures.route_write(model.connection(name), rest)
    except AnalysisError as error:
        hint = "a relation knows only the connections that were declared before it was made"
        raise AnalysisError(error.message, hint=error.hint or hint) from None
    write = TableWrite(
        target, modes[mode], keys, evolve, start, partial(runtime.engine.progress.report_rows, f"writing {table}")
    )
    with log_work(f"{mode} of {table}", "started") as outcome:
        with runtime.engine.supervisor.stoppable(), sources.errors.attribute(connection):
            transaction = sources.connections.transaction_of(connection)
            try:
                with transaction.dooming() if transaction else nullcontext():
                    changes = write.write_to(connection, sources.connections.connector(connection))
            except SourceError as error:
                error.args = (f"cannot write '{rest}': {error}",)
                raise
            finally:
                sources.catalog.expire()
        fixtures.note_written(name, rest)
        count = WriteCount(write.rows, changes.inserted, changes.updated, changes.deleted, write.altered)
        outcome.text = count.summary()
    for text in changes.warnings:
        warn(f"{table}: {text}")
    return count


@dataclass
class TableWrite:
    """One write to a table. Every error, its own or the target's, is a SourceError."""

    table: str
    mode: Mode
    keys: Sequence[str]
    evolve: bool
    start: Start
    on_rows: Callable[[int], None]
    rows: int = 0
    altered: Sequence[str] = ()

    def write_to(self, connection: Connection, connector: Any) -> Changes:
        if not isinstance(connector, Writable):
            raise SourceError("its connector only reads")
        writer, stored = connector.writer(), None
        with suppress(UnknownTable):
            stored = connector.describe(self.table)  # type: ignore[attr-defined]
        if stored and self.mode is Mode.CREATE:
            raise SourceError("the table exists; use the mode append, replace or upsert")
        write = self._write_rows if takes_rows(connection.kind) else self._write_documents
        return write(connection, writer, stored)

    def _write_rows(self, connection: Connection, writer: Writer, stored: StoredTable | None) -> Changes:
        table = TableColumns(writer, stored, self.mode, self.keys)
        targets: dict[str, TargetColumn] = {}
        types: dict[str, ValueType] = {}
        written_by_spark: list[Changes] = []

        def write_on_spark(query: SparkQuery | None) -> int | None:
            if query is None or query.connection != connection:
                return None
            try:
                chosen = list(map(table.target_for, query.heading.names, query.types))
                table.choose(chosen, [None] * len(chosen))
                load = self._build_load(stored, table, query.heading, chosen, ())
                done = cast("SparkWriter", writer).write_query(query.remote_tables, query.native, query.types, load)
            except SourceError as error:
                error.args = (f"cannot write '{self.table}': {error}",)
                raise
            written_by_spark.extend([done] if done else [])
            return done.inserted if done else None

        def convert(name: str, value: Expr, carried: StoredType | None) -> Expr:
            target_for = partial(table.target_for, name, carried=carried)
            targets[name], converted = convert_column(value, target_for, writer, is_new=not table.find(name))
            types[name] = type_of(converted)
            return converted

        def takes_text(name: str, carried: StoredType) -> bool:
            if carried == INFERRED:
                return (existing := table.find(name)) is not None and existing.kind == "string"
            return isinstance(writer, TakesSourceText) and writer.takes_source_text(carried, table.find(name))

        sink = write_on_spark if connection.kind == SPARK_KIND else None
        with (
            closing(self.start(form=convert, sink=sink, takes_text=takes_text)) as batches,
            closing(BatchSpool()) as spool,
        ):
            first = next(batches)
            if first.is_written:
                self.rows = finish_remote_write(first, batches)
                return written_by_spark[0]
            heading, names, own_types = first.heading, first.heading.names, first.types
            chosen = [targets[name] for name in names]
            table.choose(chosen, list(map(first.stored_types.get, names)))
            schema = pa.schema([(f"c{i}", _arrow_type(types[name])) for i, name in enumerate(names)])
            keys = [_key_position(key, first.heading) for key in self.keys]

            def measure_batches() -> Iterator[pa.RecordBatch]:
                for batch in self._count_rows(itertools.chain([first], batches), keys):
                    table.measure((found := arrow_batch(batch.columns, schema)).columns)
                    yield found

            def check(batch: pa.RecordBatch) -> pa.RecordBatch:
                for values, target, type_ in zip(batch.columns, chosen, own_types, strict=True):
                    if target.kind == "json" and contains(type_, Plain.FLOAT):
                        check_json_numbers(values, target.name)
                    if not writer.supports_infinity:
                        refuse_infinity(values, target.name, "this database")
                try:
                    converted = list(map(convert_for_target, batch.columns, chosen))
                except SourceError as misfit:
                    self._refuse_changes(table, misfit)
                    raise
                self._refuse_changes(table)
                return pa.record_batch(converted, names=[f"c{i}" for i in range(len(converted))])

            measured: Iterable[pa.RecordBatch] = measure_batches()
            if stored and self.evolve:
                # The types follow from all the values, and an ALTER would wait for a query that reads the same table.
                for batch in measured:
                    spool.append(batch)
                for position, (_, wider) in table.widened().items():
                    chosen[position] = wider
                kept = table.put_off_empty_columns()
                measured = (batch.select(kept) for batch in spool)
                chosen, own_types = [chosen[each] for each in kept], [own_types[each] for each in kept]
                heading = Heading(tuple(heading.columns[each] for each in kept))
            elif table.added:
                for batch in itertools.islice(measured, 1):  # so that the refusal lists the narrow columns too
                    check(batch)
            return writer.write(self._build_load(stored, table, heading, chosen, map(check, measured)))

    def _refuse_changes(self, table: TableColumns, misfit: SourceError | None = None) -> None:
        if not self.evolve:
            table.refuse_changes(misfit)

    def _build_load(
        self,
        stored: StoredTable | None,
        table: TableColumns,
        heading: Heading,
        targets: Sequence[TargetColumn],
        batches: Iterable[pa.RecordBatch],
    ) -> Load:
        self._refuse_changes(table)
        keys, names = [_key_position(key, heading) for key in self.keys], [each.name for each in targets]
        for position in keys:
            if targets[position] in table.added:
                raise SourceError(f"the table has no column '{names[position]}', so no row would match that key")
        primary_key = stored.keys[0] if stored and stored.keys and set(stored.keys[0]) <= set(names) else ()
        self.altered = table.describe_changes("added", "widened")
        return Load(
            stored.path if stored else tuple(self.table.split(".", 1)),
            stored is not None,
            self.mode,
            targets,
            keys,
            LoadBatches(batches, targets),
            list(map(names.index, primary_key)),
            table.added,
            list(table.widened().values()),
        )

    def _write_documents(self, connection: Connection, writer: Any, stored: StoredTable | None) -> Changes:
        name = stored.path[0] if stored else self.table
        writer.check(name, stored is not None, self.mode)
        sources = SourceDocuments(connection.kind)
        # An upsert's NULL replaces a value, which leaving the field out would not.
        keeps_nulls = self.mode is Mode.UPSERT
        restore = partial(
            writer.restore_row, sources=sources.columns, origin_of=sources.origin_of, keeps_nulls=keeps_nulls
        )
        with closing(self.start(form=lambda name, value, carried: value, widen=sources.add_to)) as batches:
            first = next(batches)
            positions = [_key_position(key, first.heading) for key in self.keys]
            factory, names = RowFactory(None, first.heading), first.heading.names
            chunks = (
                [restore(dict(zip(names, row, strict=True))) for row in python_rows(batch, factory)]
                for batch in self._count_rows(itertools.chain([first], batches), positions)
            )
            keys = [names[each] for each in positions]
            return cast("Changes", writer.write(name, stored is not None, self.mode, keys, chunks))

    def _count_rows(self, batches: Iterable[Batch], keys: Sequence[int]) -> Iterator[Batch]:
        for batch in batches:
            for key in keys:
                if batch.columns[key].null_count:
                    raise SourceError(f"the key '{batch.heading.names[key]}' is NULL in a row, and so matches none")
            self.rows += batch.rows
            self.on_rows(self.rows)
            if batch.rows:
                yield batch


def _arrow_type(type_: ValueType) -> pa.DataType:
    return to_arrow_type(type_) if kind_of(type_) == "timestamp" else arrow_type(type_)


def _key_position(key: str, heading: Heading) -> int:
    if (position := heading.position(key)) is None:
        hint = did_you_mean(key, heading.names)
        raise SourceError(f"the key '{key}' is not a column of the relation" + (f"; {hint}" if hint else ""))
    return position
