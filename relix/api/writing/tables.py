"""`write_table`: matching a result's columns with a table's, and handing the connector rows that fit."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol, cast

import pyarrow as pa

from relix.algebra.heading import Column, Heading
from relix.algebra.relations import Rel
from relix.algebra.symbols import Connection
from relix.algebra.types import ANY
from relix.api.results.rows import RowFactory
from relix.api.results.streams import finish_remote_write, python_rows
from relix.api.writing.conversions import convert_column
from relix.errors import did_you_mean
from relix.execution.output import arrow_batch, arrow_type
from relix.execution.run import Batch, OutputConverter, TakesText
from relix.execution.sinks import Sink, SparkQuery
from relix.lowering.representation import contains
from relix.planning.source_documents import SourceDocuments
from relix_dialects.portable import Expr, type_of
from relix_dialects.stored import StoredTable, StoredType
from relix_dialects.types import Plain, ValueType, kind_of
from relix_federation.core.arrow_types import to_arrow_type
from relix_federation.core.errors import SourceError, UnknownTable
from relix_federation.core.infinities import refuse_infinity
from relix_federation.core.registry import SPARK_KIND, takes_rows
from relix_federation.core.writing.target_columns import TargetColumn, convert_for_target
from relix_federation.core.writing.writer import Load, Mode, TakesSourceText, Writable, Writer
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


@dataclass
class TableWrite:
    """One write to a table. Every error, its own or the target's, is a SourceError."""

    table: str
    mode: Mode
    keys: Sequence[str]
    start: Start
    rows: int = 0

    def write_to(self, connection: Connection, connector: Any) -> int:
        if not isinstance(connector, Writable):
            raise SourceError("its connector only reads")
        writer, stored = connector.writer(), None
        with suppress(UnknownTable):
            stored = connector.describe(self.table)  # type: ignore[attr-defined]
        if stored and self.mode is Mode.CREATE:
            raise SourceError("the table exists; use the mode append, replace or upsert")
        if takes_rows(connection.kind):
            self._write_rows(connection, writer, stored)
        else:
            self._write_documents(connection, writer, stored)
        return self.rows

    def _write_rows(self, connection: Connection, writer: Writer, stored: StoredTable | None) -> None:
        existing = writer.target_columns(stored, self.mode) if stored else None
        keys = {key.lower() for key in self.keys}
        targets: dict[str, TargetColumn] = {}
        types: dict[str, ValueType] = {}

        def target_for(name: str, own: ValueType, carried: StoredType | None = None) -> TargetColumn:
            target = (
                writer.new_column(name, own, name.lower() in keys, carried)
                if existing is None
                else _find_target_column(name, existing)
            )
            return target.for_source_text(carried) if carried and carried.is_text else target.for_type(own)

        def write_on_spark(query: SparkQuery | None) -> int | None:
            if query is None or query.connection != connection:
                return None
            try:
                load = self._build_load(stored, query.heading, list(map(target_for, query.heading.names, query.types)))
                return cast("SparkWriter", writer).write_query(query.remote_tables, query.native, query.types, load)
            except SourceError as error:
                error.args = (f"cannot write '{self.table}': {error}",)
                raise

        def convert(name: str, value: Expr, carried: StoredType | None) -> Expr:
            target, converted = convert_column(
                value, partial(target_for, name, carried=carried), writer, existing is None
            )
            targets[name], types[name] = target, type_of(converted)
            return converted

        def takes_text(name: str, carried: StoredType) -> bool:
            target = None if existing is None else _find_target_column(name, existing)
            return isinstance(writer, TakesSourceText) and writer.takes_source_text(carried, target)

        sink = write_on_spark if connection.kind == SPARK_KIND else None
        with closing(self.start(form=convert, sink=sink, takes_text=takes_text)) as batches:
            first = next(batches)
            if first.is_written:
                self.rows = finish_remote_write(first, batches)
                return
            names = first.heading.names
            chosen = [targets[name] for name in names]
            load = self._build_load(stored, first.heading, chosen)
            schema = pa.schema([(f"c{i}", _arrow_type(types[name])) for i, name in enumerate(names)])

            def check_batches() -> Iterator[pa.RecordBatch]:
                for batch in self._count_rows(itertools.chain([first], batches), load.keys):
                    columns = arrow_batch(batch.columns, schema).columns
                    for values, target, type_ in zip(columns, chosen, batch.types, strict=True):
                        if target.kind == "json" and contains(type_, Plain.FLOAT):
                            check_json_numbers(values, target.name)
                        if not writer.supports_infinity:
                            refuse_infinity(values, target.name, "this database")
                    yield pa.record_batch(list(map(convert_for_target, columns, chosen)), names=schema.names)

            writer.write(replace(load, batches=check_batches()))

    def _build_load(self, stored: StoredTable | None, heading: Heading, targets: Sequence[TargetColumn]) -> Load:
        """Builds the Load, as yet without rows."""
        if len({target.name for target in targets}) < len(targets) or not targets:
            raise SourceError("each column needs a column of the table to itself" if targets else "it has no columns")
        path = stored.path if stored else tuple(self.table.split(".", 1))
        return Load(
            path, stored is not None, self.mode, targets, [_key_position(key, heading) for key in self.keys], ()
        )

    def _write_documents(self, connection: Connection, writer: Any, stored: StoredTable | None) -> None:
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
            writer.write(name, stored is not None, self.mode, [names[each] for each in positions], chunks)

    def _count_rows(self, batches: Iterable[Batch], keys: Sequence[int]) -> Iterator[Batch]:
        for batch in batches:
            for key in keys:
                if batch.columns[key].null_count:
                    raise SourceError(f"the key '{batch.heading.names[key]}' is NULL in a row, and so matches none")
            self.rows += batch.rows
            if batch.rows:
                yield batch


def _arrow_type(type_: ValueType) -> pa.DataType:
    return to_arrow_type(type_) if kind_of(type_) == "timestamp" else arrow_type(type_)


def _find_target_column(name: str, targets: Sequence[TargetColumn]) -> TargetColumn:
    heading = Heading(tuple(Column(each.name, ANY) for each in targets))
    if (position := heading.position(name)) is None:
        hint = did_you_mean(name, heading.names) or "drop it, or rename it"
        raise SourceError(f"the table has no column '{name}'; {hint}")
    return targets[position]


def _key_position(key: str, heading: Heading) -> int:
    if (position := heading.position(key)) is None:
        hint = did_you_mean(key, heading.names)
        raise SourceError(f"the key '{key}' is not a column of the relation" + (f"; {hint}" if hint else ""))
    return position
