"""Parquet output written by Spark. Spark's overwrite deletes first, so it only ever writes to a new place."""

from __future__ import annotations

import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from shutil import rmtree

import pyarrow as pa
import pyarrow.parquet
from pyspark.sql.connect import functions
from pyspark.sql.connect.dataframe import DataFrame
from pyspark.sql.connect.readwriter import DataFrameWriter
from pyspark.sql.pandas.types import from_arrow_type

from relix_federation.backends.spark.errors import PathNotFound
from relix_federation.backends.spark.files import Files, escape_glob
from relix_federation.backends.spark.session import Session
from relix_federation.core.errors import SourceError
from relix_federation.files.datasets.table_folders import check_outside_tables
from relix_federation.files.writing.atomic_replace import copy_access, replace_atomically

# All that Spark leaves in a folder.
_OUTPUT = re.compile(r"\.?(?:part-.*\.parquet|_SUCCESS)(?:\.crc)?")


def write_parquet(session: Session, query: str, schema: pa.Schema, target: Files) -> int | None:
    """Gives the number of rows; or None, for a file that is on this machine alone and must be written from here."""
    frame = session.frame(query).toDF(*(f"c{index}" for index in range(len(schema))))
    typed = (functions.col(f"c{i}").cast(from_arrow_type(each.type)).alias(each.name) for i, each in enumerate(schema))
    frame = frame.select(*typed)
    if target.local is None:
        _write(session, frame.write, target.written)
        return session.call(lambda: int(session.spark.read.parquet(escape_glob(target.written)).count()))
    path = Path(os.path.realpath(target.local))
    if target.is_folder:
        _require_replaceable(path)
    with _create_draft_folder(path) as draft:
        try:
            session.call(lambda: session.spark.read.text(f"file:{escape_glob(str(draft))}").schema)
        except PathNotFound:
            if not target.is_folder:
                return None
            raise SourceError(f"the cluster does not see the folder {path.parent}") from None
        writer = frame.write if target.is_folder else _single_file_writer(frame)
        _write(session, writer, f"file:{draft / 'new'}")
        parts = sorted((draft / "new").glob("part-*.parquet"))
        rows = sum(pyarrow.parquet.read_metadata(part).num_rows for part in parts)
        if target.is_folder:
            _swap(draft, path)
        else:
            with replace_atomically(path) as file:
                (part,) = parts
                part.replace(file)
    return int(rows)


def _write(session: Session, writer: DataFrameWriter, url: str) -> None:
    session.call(lambda: writer.parquet(url, mode="error", compression="zstd"))


def _single_file_writer(frame: DataFrame) -> DataFrameWriter:
    """The query still runs in parallel, and its rows keep their order."""
    number = f"relix_{uuid.uuid4().hex}"
    numbered = frame.withColumn(number, functions.monotonically_increasing_id())
    return numbered.repartition(1).sortWithinPartitions(number).drop(number).write.option("maxRecordsPerFile", 0)


def _require_replaceable(folder: Path) -> None:
    check_outside_tables(folder)
    if folder.exists() and not (folder.is_dir() and all(_OUTPUT.fullmatch(e.name) for e in folder.iterdir())):
        raise SourceError("it holds something other than a cluster's Parquet files, so it is not replaced")


@contextmanager
def _create_draft_folder(path: Path) -> Iterator[Path]:
    draft = path.with_name(f".relix-{uuid.uuid4().hex[:12]}.tmp")
    try:
        draft.mkdir()
        yield draft
    except OSError as error:
        raise SourceError(os.strerror(error.errno) if error.errno else str(error)) from error
    finally:
        rmtree(draft, ignore_errors=True)


def _swap(draft: Path, folder: Path) -> None:
    _require_replaceable(folder)
    if folder.exists():
        copy_access(folder, draft / "new")
        folder.rename(draft / "old")
    try:
        (draft / "new").rename(folder)
    finally:
        if not folder.exists() and (draft / "old").exists():
            (draft / "old").rename(folder)
