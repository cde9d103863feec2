"""One write to a table: matching a result's columns with a table's, and handing the connector rows that fit."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol, cast

import pyarrow as pa

from relix.algebra.events import Listener
from relix.algebra.heading import Heading
from relix.algebra.relations import Rel
from relix.algebra.scalars import Scalar
from relix.algebra.symbols import Connection
from relix.api.results.rows import RowFactory
from relix.api.results.streams import finish_remote_write, python_rows
from relix.api.writing.conversions import convert_column
from relix.api.writing.table_columns import TableColumns
from relix.errors import did_you_mean
from relix.execution.output import arrow_batch, arrow_type
from relix.execution.run import Batch, OutputConverter, TakesText
from relix.execution.sinks import Sink, SparkQuery
from relix.lowering.representation import contains
from relix.planning.source_documents import SourceDocuments
from relix_dialects.portable import Expr, type_of
from relix_dialects.stored import INFERRED, StoredTable, StoredType
from relix_dialects.types import Plain, ValueType, kind_of
from relix_federation.core.arrow.arrow_types import to_arrow_type
from relix_federation.core.arrow.batch_spool import BatchSpool
from relix_federation.core.arrow.infinities import refuse_infinity
from relix_federation.core.errors import SourceError, UnknownTable
from relix_federation.core.registry import SPARK_KIND, takes_rows
from relix_federation.core.writing.target_columns import TargetColumn, convert_for_target
from relix_federation.core.writing.writer import Changes, Load, LoadBatches, Mode, TakesSourceText, Writable, Writer
from relix_federation.files.writing.formats import check_json_numbers

if TYPE_CHECKING:
    from relix_federation.backends.spark.table_writer import SparkWriter


# Builds the predicate of a sync's `where`, given the columns that it may name.
Where = Callable[[Heading], Scalar]


class Start(Protocol):
    """Starts the run, with a conversion applied to each column."""

    def __call__(
        self,
        listener: Listener | None = None,
        *,
        form: OutputConverter,
        sink: Sink | None = None,
        takes_text: TakesText | None = None,
        widen: Callable[[Rel], Rel] | None = None,
    ) -> Generator[Batch, None, None]: ...


class Sender(Protocol):
    """What takes an upsert's rows in the writer's place. `schema` is theirs before they were made to fit."""

    def write_rows(self, load: Load, schema: pa.Schema) -> Changes: ...

    def write_documents(self, name: str, keys: Sequence[str], chunks: Iterable[list[dict[str, Any]]]) -> Changes: ...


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
        stored = self.find_table(connector)
        return self.write_with(connection, connector.writer(), stored)

    def find_table(self, connector: Any) -> StoredTable | None:
        if not isinstance(connector, Writable):
            raise SourceError("its connector only reads")
        stored = None
        with suppress(UnknownTable):
            stored = connector.describe(self.table)  # type: ignore[attr-defined]
        if stored and self.mode is Mode.CREATE:
            raise SourceError("the table exists; use the mode append, replace, upsert or sync")
        return stored

    def write_with(
        self, connection: Connection, writer: Any, stored: StoredTable | None, sender: Sender | None = None
    ) -> Changes:
        write = self._write_rows if takes_rows(connection.kind) else self._write_documents
        return write(connection, writer, stored, sender)

    def _write_rows(
        self, connection: Connection, writer: Writer, stored: StoredTable | None, sender: Sender | None
    ) -> Changes:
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
            keys = [key_position(key, first.heading) for key in self.keys]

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
            load = self._build_load(stored, table, heading, chosen, map(check, measured))
            return sender.write_rows(load, schema) if sender else writer.write(load)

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
        keys, names = [key_position(key, heading) for key in self.keys], [each.name for each in targets]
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

    def _write_documents(
        self, connection: Connection, writer: Any, stored: StoredTable | None, sender: Sender | None
    ) -> Changes:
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
            positions = [key_position(key, first.heading) for key in self.keys]
            factory, names = RowFactory(None, first.heading), first.heading.names
            chunks = (
                [restore(dict(zip(names, row, strict=True))) for row in python_rows(batch, factory)]
                for batch in self._count_rows(itertools.chain([first], batches), positions)
            )
            keys = [names[each] for each in positions]
            if sender:
                return sender.write_documents(name, keys, chunks)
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


def key_position(key: str, heading: Heading) -> int:
    if (position := heading.position(key)) is None:
        hint = did_you_mean(key, heading.names)
        raise SourceError(f"the key '{key}' is not a column of the relation" + (f"; {hint}" if hint else ""))
    return position
