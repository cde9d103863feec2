"""Arrow streams that transfer rows from a source into DuckDB."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Iterator, Sequence

import pyarrow as pa
from sqlglot import exp

from relix.execution.engine.meter import Meter
from relix.execution.scans.read_ahead import ReadAhead
from relix_dialects.portable import identifier
from relix_dialects.types import ValueType
from relix_federation.core.arrow.arrow_types import to_arrow_schema
from relix_federation.core.connector import Batches
from relix_federation.core.local_tables import POSITION, LocalTable, Workspace
from relix_federation.core.process.stopping import current_stop


class SourceStream:
    """A source's stream, counted and timed. DuckDB neither closes a stream nor passes its exception on; this does.

    The query is sent at once, as DuckDB might never ask for a row.
    """

    def __init__(self, batches: Batches | ReadAhead, on_rows: Callable[[int], None], meter: Meter) -> None:
        self._batches, self._on_rows, self._meter = batches, on_rows, meter
        self.rows = 0
        self.seconds = 0.0
        self.finished = False
        self.error: BaseException | None = None
        self._stop = current_stop()  # DuckDB asks for batches from threads of its own
        try:
            self._first = self._next()
        except BaseException:
            self.close()
            raise

    @property
    def row_bytes(self) -> float:
        """The average size of the first rows, until they are taken."""
        return self._first.get_total_buffer_size() / self._first.num_rows if self._first else 0

    def _next(self) -> pa.RecordBatch | None:
        started = time.perf_counter()
        try:
            self._stop.check()
            with self._stop.active():
                batch = next(self._batches, None)
            self._meter.add_rows(0 if batch is None else batch.num_rows)
        except BaseException as error:
            self.error = error
            raise
        finally:
            self.seconds += time.perf_counter() - started
        self.finished = batch is None
        self.rows += 0 if batch is None else batch.num_rows
        self._on_rows(self.rows)
        return batch

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        batch, self._first = self._first, None
        while batch is not None:
            yield batch
            batch = self._next()

    def close(self) -> None:
        self._batches.close()


def register_stream(workspace: Workspace, batches: Iterable[pa.RecordBatch], types: Sequence[ValueType]) -> exp.Table:
    """Registers batches as a table that DuckDB can read once."""
    name = workspace.fresh_name()
    reader = pa.RecordBatchReader.from_batches(to_arrow_schema(types), batches)
    # Given a pyarrow object, DuckDB would have pyarrow apply its filters, whose NaN and decimals are not ours.
    workspace.connection.register(name, reader.__arrow_c_stream__())
    return exp.Table(this=identifier(name))


def table_over(table: exp.Table, types: Sequence[ValueType], stored: bool) -> LocalTable:
    """A table with the resolved columns c0, c1, …"""
    columns: list[exp.Expr] = [exp.Column(this=identifier(f"c{index}")) for index in range(len(types))]
    columns += [exp.Alias(this=exp.Column(this=identifier("rowid")), alias=identifier(POSITION))] if stored else []
    query = exp.Select(expressions=columns or [exp.Null()], from_=exp.From(this=table))
    return LocalTable(query, ("",) * len(types), tuple(types), positioned=stored)


def select_all(table: exp.Table) -> exp.Select:
    return exp.Select(expressions=[exp.Star()], from_=exp.From(this=table))
