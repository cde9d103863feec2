"""The rows of DuckDB queries in temporary files. DuckDB's own tables only spill at its memory limit."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from pathlib import Path

import duckdb
import pyarrow as pa
from sqlglot import exp

from relix_dialects.duckdb.dialect import DUCKDB
from relix_dialects.duckdb.templates import reader_call
from relix_dialects.portable import Expr
from relix_dialects.templates import fill
from relix_federation.core.duckdb_statements import read_query
from relix_federation.core.local_tables import T, Workspace
from relix_federation.core.process.stopping import current_stop
from relix_federation.core.process.temporary_folders import discard

_ROW_GROUP_ROWS = 16_384
_ERRORS = {
    "Invalid Input": duckdb.InvalidInputException,
    "Out of Memory": duckdb.OutOfMemoryException,
    "INTERRUPT": duckdb.InterruptException,
}


def spool_query(workspace: Workspace, query: Expr) -> Path:
    """Writes a query's rows, in order, to a file that lasts for the run. They hold text, or lists and structs of it."""
    import pyarrow.parquet as pq

    file = workspace.scratch_file()
    # DuckDB's own writer keeps the rows' order by holding them back in memory.
    with (
        read_query(workspace.connection, DUCKDB.print(query.copy()), _ROW_GROUP_ROWS) as (schema, reader),
        pq.ParquetWriter(file, schema, use_dictionary=False, write_statistics=False) as writer,
    ):
        for batch in _read_batches(reader):
            writer.write_batch(batch)
    return file


def _read_batches(reader: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """The batches, with DuckDB's errors, of which Arrow passes on only the text."""
    try:
        yield from reader
    except (OSError, pa.ArrowException) as error:
        current_stop().check()
        raise _ERRORS.get(str(error).partition(" Error")[0], duckdb.Error)(str(error)) from None


def read_spool(file: Path) -> exp.Table:
    return exp.Table(this=reader_call("read_parquet", [file]))


class SpoolingWorkspace(Workspace):
    """A run's workspace, but for `store`, which keeps rows on disk."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace.connection)
        self._workspace = workspace

    def scratch_file(self) -> Path:
        return self._workspace.scratch_file()

    def once(self, key: Hashable, make: Callable[[], T]) -> T:
        return self._workspace.once(key, make)

    def store(self, query: Expr) -> tuple[exp.Table, int]:
        file = spool_query(self, query)
        scan = reader_call("read_parquet", [file], file_row_number=True)
        rows = fill("SELECT * EXCLUDE (file_row_number), file_row_number AS rowid FROM $scan", scan=scan)
        table = exp.Table(this=exp.Subquery(this=rows))
        table.meta["file"] = file
        return table, self.run(fill("SELECT count(*) FROM $rows", rows=read_spool(file))).fetchall()[0][0]

    def drop(self, table: exp.Table) -> None:
        discard(table.meta["file"])
