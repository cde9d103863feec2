"""Query results: turns a run's batches into Python rows, streams and Arrow batches."""

from __future__ import annotations

import itertools
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import Any, Generic, NoReturn, Self, TypeVar

import pyarrow as pa

from relix.algebra.events import TRUNCATED, Event
from relix.algebra.heading import Heading
from relix.api.results.notebook import Table
from relix.api.results.rows import Row, RowFactory
from relix.errors import CannotPickle, QueryExecutionError
from relix.execution.output import arrow_batch, arrow_type, python_values, with_json_marked
from relix.execution.run import Batch
from relix.lowering.representation import contains, language_type
from relix_dialects.types import Plain
from relix_federation.core.arrow.infinities import refuse_infinity
from relix_federation.core.arrow.stored_types import cast_carried, nearest_arrow_type
from relix_federation.core.process.stopping import Stop

T = TypeVar("T")

# Python objects are made this many rows at a time, however large a source's batch is.
_ROWS_PER_SLICE = 8192
_ROWS_DISPLAYED = 20


@dataclass(frozen=True)
class Result:
    """A finished run: its `rows`, the `schema` that they turned out to have, and its `events`."""

    rows: list[Row]
    schema: Heading
    events: tuple[Event, ...]

    def _table(self) -> Table:
        return Table(
            self.schema, self.rows[:_ROWS_DISPLAYED], None if self.truncated else len(self.rows), self.truncated
        )

    def _repr_html_(self) -> str:
        return self._table()._repr_html_()

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self._table()))

    @property
    def truncated(self) -> bool:
        """Whether a sandbox cut the rows at its limit, so that the query has more."""
        return any(each.code == TRUNCATED for each in self.events)


class Stream(Generic[T]):
    """A lazy iterator and a context manager. Closing it stops the work."""

    def __init__(self, rows: Generator[T, None, None], stop: Stop, events: Sequence[Event] = ()) -> None:
        self._rows = rows
        self._stop = stop
        self._events = events  # filled as it runs

    @property
    def truncated(self) -> bool:
        """Whether a sandbox cut the rows at its limit. It is known once the stream has ended."""
        return any(each.code == TRUNCATED for each in self._events)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> T:
        if self._stop.reason is not None:
            self._rows.close()
            self._stop.check()
        return next(self._rows)

    def close(self) -> None:
        """Stops the run and frees what it holds, on the servers too. A thread that waits for a row gets an error."""
        try:
            self._rows.close()
        except ValueError:  # another thread is inside it
            self._stop.request(QueryExecutionError("the stream was closed"))

    def __reduce__(self) -> NoReturn:
        raise CannotPickle("a stream cannot be pickled; send its relation, or a list of its rows")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def python_rows(batch: Batch, factory: RowFactory) -> Iterator[Any]:
    make = factory.maker(batch.heading)
    if not batch.columns:
        yield from map(make, itertools.repeat((), batch.rows))
        return
    for start in range(0, batch.rows, _ROWS_PER_SLICE):
        columns = []
        for name, column, type_ in zip(batch.heading.names, batch.columns, batch.types, strict=True):
            try:
                columns.append(python_values(column.slice(start, _ROWS_PER_SLICE), type_))
            except (OverflowError, ValueError) as error:
                raise QueryExecutionError(
                    f"column '{name}' holds a time that is outside the years 1 to 9999"
                ) from error
        yield from map(make, zip(*columns, strict=True))


def arrow_schema(batch: Batch) -> pa.Schema:
    """The schema of a result in Arrow and Parquet. A carried column has the nearest type to its stored one."""
    pairs = zip(batch.heading.names, map(arrow_type, batch.types), strict=True)
    return pa.schema([(name, nearest_arrow_type(own, batch.stored_types.get(name))) for name, own in pairs])


def parquet_schema(batch: Batch) -> pa.Schema:
    """`arrow_schema`, where JSON text has Parquet's JSON type, so that it reads back as its values."""
    schema = arrow_schema(batch)
    for position, type_ in enumerate(batch.own_types):
        field = schema.field(position)
        schema = schema.set(position, field.with_type(with_json_marked(field.type, type_)))
    return schema


def to_arrow_batch(batch: Batch) -> pa.RecordBatch:
    schema, columns = arrow_schema(batch), []
    physical = arrow_batch(batch.columns, pa.schema([("", arrow_type(each)) for each in batch.types]))
    for values, field in zip(physical.columns, schema, strict=True):
        refuse_infinity(values, field.name, "Arrow or Parquet", QueryExecutionError)
        try:
            columns.append(cast_carried(values, field.type))
        except pa.ArrowInvalid as error:
            raise QueryExecutionError(f"column '{field.name}' holds a value outside its stored type: {error}") from None
    return pa.record_batch(columns, schema=schema)


def arrow_batches(first: Batch, rest: Generator[Batch, None, None]) -> Iterator[pa.RecordBatch]:
    schema = arrow_schema(first)
    with closing(rest):
        for batch in itertools.chain([first], rest):
            if not batch.rows:
                continue
            if not batch.columns:
                yield pa.record_batch([pa.nulls(batch.rows)], names=["row"]).select([])
            elif batch.types == first.types:
                yield to_arrow_batch(batch)
            else:
                # Only the chunks of an unbounded relation are typed one by one.
                _check_kinds(first, batch)
                yield _cast_batch(schema, to_arrow_batch(batch))


def _check_kinds(first: Batch, later: Batch) -> None:
    """Refuses a later batch whose types differ in kind, as Arrow would cast a number to text, or to true."""
    for name, before, now, column in zip(first.heading.names, first.types, later.types, later.columns, strict=True):
        has_values = column.null_count < len(column) and not contains(now, Plain.NULL)
        if has_values and language_type(before) != language_type(now):
            raise QueryExecutionError(f"later rows of column '{name}' differ from the first in kind; use stream()")


def _cast_batch(schema: pa.Schema, batch: pa.RecordBatch) -> pa.RecordBatch:
    try:
        return batch.cast(schema)
    except pa.ArrowException as error:
        raise QueryExecutionError(
            f"later rows no longer fit the Arrow types of the first; use stream() ({error})"
        ) from error


def finish_remote_write(first: Batch, rest: Generator[Batch, None, None]) -> int:
    """Ends a run whose rows Spark wrote, and returns their count. They stay written, so a stop now is no failure."""
    with suppress(QueryExecutionError):
        next(rest, None)
    return first.rows
