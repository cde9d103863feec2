"""Running DuckDB's statements so that they can be stopped, and reading their rows in bounded batches."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import closing, contextmanager, suppress
from typing import TypeVar

import duckdb
import pyarrow as pa

from relix_federation.core.arrow.batch_sizes import rebatch, rows_in_a_batch
from relix_federation.core.process.stopping import on_stop, run_detached

T = TypeVar("T")

# DuckDB plans a shorter statement in no time.
_LONG_STATEMENT = 10_000
_VECTOR_ROWS = 2048
_LONG_TYPES = ("varchar", "blob", "list", "struct", "map", "array", "union")
# The connections on which a long statement is being started.
_starting: dict[duckdb.DuckDBPyConnection, Future[None]] = {}


def start_statement(connection: duckdb.DuckDBPyConnection, text: str, start: Callable[[], T]) -> T:
    """Calls `start`, which runs `text`. DuckDB hears no interrupt while it plans, so a stop may leave it to do that."""
    if len(text) < _LONG_STATEMENT:
        with readable_errors():
            return start()
    ended: Future[None] = Future()

    def interruptibly() -> T:
        try:
            with on_stop(connection.interrupt), readable_errors():
                return start()
        finally:
            del _starting[connection]
            ended.set_result(None)

    _starting[connection] = ended
    return run_detached(interruptibly)


@contextmanager
def readable_errors() -> Iterator[None]:
    """DuckDB may quote half of a character in an error, and its Python client then fails to decode the message."""
    try:
        yield
    except UnicodeDecodeError as error:
        raise duckdb.Error(error.object.decode(errors="replace")) from None


def when_idle(connection: duckdb.DuckDBPyConnection, tidy: Callable[[], object]) -> None:
    """Calls `tidy` now; or, if a stop has left a statement on the connection, once that ends."""
    if ended := _starting.get(connection):
        ended.add_done_callback(lambda _: tidy())
    else:
        tidy()


@contextmanager
def read_query(
    connection: duckdb.DuckDBPyConnection, text: str, most_rows: int, row_bytes: float = 0, *, streams: bool = True
) -> Iterator[tuple[pa.Schema, Iterator[pa.RecordBatch]]]:
    """A query's schema and batches. `row_bytes` is the size of its sources' rows, as far as that is known.

    DuckDB counts only rows. So where they may be long, and a caller `streams` them, a few are taken at a time.
    """

    def start() -> pa.RecordBatchReader:
        query = connection.sql(text)
        may_be_long = streams and any(each.id in _LONG_TYPES for each in query.types)
        return query.to_arrow_reader(rows_in_a_batch(row_bytes, _VECTOR_ROWS if may_be_long else most_rows))

    with closing(start_statement(connection, text, start)) as reader:
        yield reader.schema, rebatch(reader, most_rows)


def remove_functions(connection: duckdb.DuckDBPyConnection, names: Iterable[str]) -> None:
    """Takes a run's Python functions out of DuckDB, once no statement of that connection is running."""

    def remove() -> None:
        for name in names:
            # The session may have been closed under the run.
            with suppress(duckdb.Error):
                connection.remove_function(name)

    when_idle(connection, remove)
