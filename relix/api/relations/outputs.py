"""The terminals that hand a result to another library, a person, a file or a table."""

from __future__ import annotations

import importlib
import itertools
import json
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any, Self

import pyarrow as pa

from relix.algebra.events import Listener
from relix.algebra.heading import Heading
from relix.algebra.relations import Rel
from relix.algebra.values import display
from relix.analysis.model import Model
from relix.analysis.schema.column_resolution import column_type_of
from relix.api.builders import arguments as given
from relix.api.results.graphs import build_graph
from relix.api.results.json_text import json_text
from relix.api.results.notebook import Table
from relix.api.results.rows import RowFactory
from relix.api.results.streams import (
    Result,
    finish_remote_write,
    parquet_schema,
    python_rows,
    to_arrow_batch,
)
from relix.api.results.write_count import WriteCount
from relix.api.runtime import Runtime
from relix.errors import AnalysisError, QueryExecutionError, RelixError, did_you_mean, path_text
from relix.execution.run import Batch, OutputConverter, TakesText
from relix.execution.sinks import Sink
from relix.lowering.representation import contains
from relix_dialects.types import Plain, kind_of
from relix_federation.core.errors import SourceError
from relix_federation.files.stores.locations import Location, is_store_url
from relix_federation.files.writing.formulas import CHOICES, Formulas

PathLike = str | os.PathLike[str]
StorageOptions = Mapping[str, object] | None
Batches = Generator[Batch, None, None]


def _unchanged(name: str, value: Any, stored: object) -> Any:
    return value


class Outputs(ABC):
    """Output methods. A write streams, is atomic, and returns the row count. The query may read what it replaces."""

    _runtime: Runtime
    _model: Model

    @abstractmethod
    def _start(
        self,
        listener: Listener | None = None,
        *,
        as_arrow: bool = False,
        lazy: bool = False,
        form: OutputConverter | None = None,
        sink: Sink | None = None,
        takes_text: TakesText | None = None,
        widen: Callable[[Rel], Rel] | None = None,
    ) -> Batches: ...
    @abstractmethod
    def schema(self) -> Heading: ...
    @abstractmethod
    def limit(self, count: int) -> Self: ...
    @abstractmethod
    def run(self) -> Result: ...
    @abstractmethod
    def to_arrow(self) -> pa.Table: ...
    @abstractmethod
    def to_batches(self) -> pa.RecordBatchReader: ...

    def scalar(self) -> Any:
        """The only value of a relation with one row and one column."""
        heading = self.schema()
        if heading.open or len(heading.columns) != 1:
            has = "is schema-on-read" if heading.open else f"has {len(heading.columns)}"
            raise AnalysisError(f"scalar needs one column, but this relation {has}", hint="choose it with project")
        result = self.limit(2).run()
        if len(rows := result.rows) != 1 or result.truncated:
            raise QueryExecutionError(f"scalar needs one row, but this relation has {'more' if rows else 'none'}")
        return rows[0][0]

    def to_pandas(self) -> Any:
        """A pandas frame whose columns stay in Arrow, so decimals are exact and a NULL leaves integers integers."""
        types = _import_library("pandas").ArrowDtype
        return self.to_arrow().to_pandas(types_mapper=types)

    def to_polars(self) -> Any:
        """A polars frame."""
        polars = _import_library("polars")
        return polars.from_arrow(self.to_arrow(), rechunk=False)

    def to_networkx(self, a: str, b: str, create_using: type | None = None) -> Any:
        """A networkx graph with an edge from `a` to `b` for each row, which carries the other columns.

        It is a DiGraph, or a MultiDiGraph if rows repeat a pair, unless `create_using` gives the class.
        """
        networkx, ends = _import_library("networkx"), (given.name(a), given.name(b))
        if ends[0].lower() == ends[1].lower():
            raise AnalysisError(f"to_networkx needs two different columns, but both ends are '{a}'")
        for name in ends:
            column_type_of(name, self.schema(), None)
        result = self.run()
        first, second = map(result.schema.position, ends)
        # Schema-on-read rows may lack a field, and then no row has both ends.
        rows = [] if first is None or second is None else result.rows
        return build_graph(networkx, result.schema.names, rows, (first or 0, second or 0), create_using)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """The rows for any library that reads Arrow streams."""
        return self.to_batches().__arrow_c_stream__(requested_schema)

    def show(self, n: int = 20) -> None:
        """Shows the first `n` rows as a table: in HTML in a notebook, and printed elsewhere."""
        result = self.limit(given.whole_number(n, "n") + 1).run()
        has_more = result.truncated or len(result.rows) > n
        Table(result.schema, result.rows[:n], None if has_more else len(result.rows), result.truncated).show()

    def write_csv(
        self,
        path: PathLike,
        *,
        nulls: str | None = None,
        formulas: Formulas = "refuse",
        storage_options: StorageOptions = None,
    ) -> int:
        """CSV in UTF-8, with `nulls` or an empty field for NULL. A `.gz` path is compressed.

        Text that a spreadsheet would run is refused, unless `formulas` is "escape" (a `'` goes before it) or "keep".
        """
        from relix.lowering.scalars.display import as_text
        from relix_federation.files.writing.csv_file import CsvFile

        if not isinstance(nulls, str | None):
            raise AnalysisError(f"nulls is the text to write for NULL, not {nulls!r}")
        if formulas not in CHOICES:
            raise AnalysisError(f'formulas is "refuse", "escape" or "keep", not {formulas!r}')

        def write(file: Path, first: Batch, batches: Batches) -> None:
            holds_text = [
                kind_of(each) in ("string", "binary", "array", "struct", "any", "null") for each in first.types
            ]
            CsvFile(first.heading.names, holds_text, nulls, formulas).write(file, map(_texts, batches))

        return self._write_file(path, storage_options, write, lambda name, value, stored: as_text(value))

    def write_json(self, path: PathLike, *, storage_options: StorageOptions = None) -> int:
        """An array of objects; JSON Lines if the path ends in `.jsonl` or `.ndjson`. Numbers keep every digit."""
        from relix.api.writing.conversions import as_json
        from relix_federation.files.writing import formats

        def check_batch(batch: Batch) -> pa.RecordBatch:
            for name, texts, type_ in zip(batch.heading.names, batch.columns, batch.types, strict=True):
                if contains(type_, Plain.FLOAT):
                    formats.check_json_numbers(texts, name)
            return _texts(batch)

        def write(file: Path, first: Batch, batches: Batches) -> None:
            keys = [json.dumps(name, ensure_ascii=False) for name in first.heading.names]
            formats.write_json(file, keys, map(check_batch, batches))

        return self._write_file(
            path,
            storage_options,
            write,
            lambda name, value, stored: value if stored and stored.is_text else as_json(value),
        )

    def write_parquet(
        self,
        path: PathLike,
        *,
        partition_by: given.Names | None = None,
        mode: str = "replace",
        storage_options: StorageOptions = None,
    ) -> int:
        """Parquet, with the types of `to_arrow`. If Spark runs the whole query, it writes.

        With `partition_by`, or a path that ends in `/`, a folder is written. `mode` may then also be "append", or
        "replace_partitions" for only those that the rows name.
        """
        from relix.api.writing.spark_parquet import ParquetSink
        from relix_federation.files.lake_writing.folders import FOLDER_MODES, FolderWrite
        from relix_federation.files.writing import formats

        path, keys = path_text(path, "the file to write"), given.names(partition_by)
        if mode not in FOLDER_MODES:
            raise AnalysisError(f"there is no mode {mode!r}; the modes are {', '.join(FOLDER_MODES)}")
        if mode == "replace_partitions" and not keys:
            raise AnalysisError('mode="replace_partitions" needs partition_by')
        _column_names(self.schema(), keys, "partition_by")
        is_plain = mode == "replace" and not keys
        sink = ParquetSink(self._runtime.base_dir, path) if is_plain and storage_options is None else None

        def write(file: Path, first: Batch, batches: Batches) -> None:
            if os.path.isdir(file):
                raise SourceError("it is a folder; to replace what it holds, give partition_by or end the path in /")
            formats.write_parquet(file, *_as_parquet(first, batches))

        def write_folder(folder: Location, first: Batch, batches: Batches) -> None:
            FolderWrite(folder, _column_names(first.heading, keys, "partition_by"), mode).write(
                *_as_parquet(first, batches)
            )

        if is_plain and not path.endswith(("/", os.sep)):
            return self._write_file(path, storage_options, write, as_arrow=True, sink=sink)
        return self._write_to(path, storage_options, write_folder, as_arrow=True, sink=sink)

    def write_delta(
        self,
        path: PathLike,
        mode: str = "create",
        keys: given.Names | None = None,
        partition_by: given.Names | None = None,
        *,
        storage_options: StorageOptions = None,
    ) -> int:
        """Writes a Delta table in one commit: "create" it, "append", "replace" its rows, or "upsert" on `keys`.

        A table that is missing is made. Columns match by name, and a value that would be rounded or cut is an error.
        """
        from relix_federation.files.lake_writing.delta import DELTA_MODES, DeltaWrite

        if mode not in DELTA_MODES:
            raise AnalysisError(f"there is no mode {mode!r}; the modes are {', '.join(DELTA_MODES)}")
        listed = {"keys": given.names(keys), "partition_by": given.names(partition_by)}
        if bool(listed["keys"]) != (mode == "upsert"):
            raise AnalysisError("only an upsert takes keys" if listed["keys"] else "an upsert needs keys")
        for what, names in listed.items():
            _column_names(self.schema(), names, what)

        def write(table: Location, first: Batch, batches: Batches) -> None:
            delta = DeltaWrite(table, mode, *(_column_names(first.heading, n, what) for what, n in listed.items()))
            with self._runtime.engine.workspace() as workspace:
                delta.write(workspace, *_as_parquet(first, batches))

        return self._write_to(path, storage_options, write, as_arrow=True)

    def write_xlsx(self, path: PathLike, *, storage_options: StorageOptions = None) -> int:
        """A workbook for people, with typed cells. Text is never a formula. It needs the extra `excel`."""
        from relix_federation.files.writing.xlsx import write_xlsx

        def write(file: Path, first: Batch, batches: Batches) -> None:
            factory = RowFactory(None, first.heading)
            rows = (row for each in batches for row in python_rows(each, factory))
            write_xlsx(file, first.heading.names, rows, _cell_text)

        return self._write_file(path, storage_options, write)

    def _write_file(
        self,
        path: PathLike,
        storage_options: StorageOptions,
        write: Callable[[Path, Batch, Batches], None],
        form: OutputConverter = _unchanged,
        as_arrow: bool = False,
        sink: Sink | None = None,
    ) -> int:
        from relix_federation.files.lake_writing.publishing import local_draft

        def write_draft(target: Location, first: Batch, batches: Batches) -> None:
            with local_draft(target) as file:
                write(file, first, batches)

        return self._write_to(path, storage_options, write_draft, form, as_arrow, sink)

    def _write_to(
        self,
        path: PathLike,
        storage_options: StorageOptions,
        write: Callable[[Location, Batch, Batches], None],
        form: OutputConverter = _unchanged,
        as_arrow: bool = False,
        sink: Sink | None = None,
    ) -> int:
        path, runtime = path_text(path, "the file to write"), self._runtime
        runtime.refuse_in_sandbox("writing")
        written = given.storage_options(storage_options).items()
        options = {name: runtime.sources.placeholders.fill(text, "storage_options") for name, text in written}
        stores = runtime.sources.readers.datasets.stores
        target: Location | AnalysisError
        try:
            target = stores.locate(path, runtime.base_dir, options)
        except SourceError as error:
            # Spark may have a file system for it.
            target = AnalysisError(f"cannot write: {error}")
            if not sink or (is_store_url(path) and not stores.allowed):
                raise target from None
        rows = 0
        with closing(self._start(as_arrow=as_arrow, lazy=True, form=form, sink=sink)) as batches:
            first = next(batches)
            if first.is_written:
                return finish_remote_write(first, batches)
            if isinstance(target, AnalysisError):
                raise target

            def count_rows() -> Batches:
                nonlocal rows
                for batch in itertools.chain([first], batches):
                    rows += batch.rows
                    if batch.rows:
                        yield batch

            try:
                if not first.columns and first.rows:
                    raise SourceError("its rows have no columns")
                with runtime.engine.supervisor.stoppable():
                    write(target, first, count_rows())
            except SourceError as error:
                raise QueryExecutionError(f"cannot write {path}: {error}") from error.__cause__
        return rows

    def write_table(
        self,
        table: str,
        mode: str = "create",
        keys: given.Names | None = None,
        *,
        evolve: bool = False,
        where: given.Value | None = None,
        allow_delete_all: bool = False,
    ) -> WriteCount:
        """Writes to "connection.table": "create" it, "append", "replace" its rows, or "upsert" or "sync" on `keys`.

        A table that is missing is made. Columns match by name, and a value that would be rounded or cut is an error.
        `evolve` adds the columns that the table lacks, and widens those that are too narrow. A sync inserts, updates
        and deletes the rows that differ, among those for which `where` is true, but not every row unless
        `allow_delete_all`.
        """
        from relix.api.writing.tables import write_table

        start, names = partial(self._start, lazy=True), given.names(keys)
        within = None if where is None else partial(given.scalar, where)
        return write_table(
            self._runtime, self._model, start, given.name(table), mode, names, evolve, within, allow_delete_all
        )


def _as_parquet(first: Batch, batches: Batches) -> tuple[pa.Schema, Iterator[pa.RecordBatch]]:
    schema = parquet_schema(first)
    return schema, (to_arrow_batch(each).cast(schema) for each in batches)


def _column_names(heading: Heading, names: Sequence[str], argument: str) -> list[str]:
    """The columns as the heading spells them. One that is schema-on-read has none until it is run."""
    found = []
    for name in names if heading.columns or not heading.open else ():
        if (position := heading.position(name)) is None:
            hint = did_you_mean(name, heading.names)
            raise AnalysisError(f"{argument} names '{name}', which is no column of the rows", hint=hint)
        if heading.names[position] in found:
            raise AnalysisError(f"{argument} names '{name}' twice")
        found.append(heading.names[position])
    return found


def _cell_text(value: object) -> str:
    return json_text(value) if isinstance(value, list | dict) else display(value)


def _texts(batch: Batch) -> pa.RecordBatch:
    return pa.record_batch(list(batch.columns), names=batch.heading.names)


def _import_library(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError:
        raise RelixError(f"to_{name} needs {name}: pip install {name}") from None
