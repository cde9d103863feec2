"""Metadata of tables and Parquet files, from Spark."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from sqlglot import exp

from relix_dialects.portable import identifier
from relix_dialects.spark.columns import stored_column_of
from relix_dialects.spark.dialect import SPARK
from relix_dialects.stored import StoredColumn, StoredTable
from relix_federation.backends.spark.files import Files
from relix_federation.core.catalogs import unknown_table
from relix_federation.core.errors import SourceError, UnknownTable
from relix_federation.core.raw_sql import build_stored_table

if TYPE_CHECKING:
    from relix_federation.backends.spark.session import Session

_PART = r"`(?:[^`]|``)+`|[^.]+"
_MAX_PARTS = 3


def path_of(written: str) -> tuple[str, ...]:
    """`table`, `db.table` or `catalog.db.table`. A part that holds a dot is in backquotes."""
    parts = re.findall(_PART, written)
    if ".".join(parts) != written or not 0 < len(parts) <= _MAX_PARTS:
        raise UnknownTable(f"'{written}' is not a table's name, which is table, db.table or catalog.db.table")
    return tuple(each[1:-1].replace("``", "`") if re.fullmatch("`.+`", each) else each for each in parts)


def quote_path(*path: str) -> str:
    return ".".join(SPARK.print(identifier(each)) for each in path)


def columns_of(frame: Any) -> tuple[StoredColumn, ...]:
    return tuple(stored_column_of(field.jsonValue()) for field in frame.schema.fields)


def describe(session: Session, written: str) -> StoredTable:
    path = path_of(written)
    with suppress(UnknownTable):
        return StoredTable(path, session.call(lambda: columns_of(session.spark.table(quote_path(*path)))))
    neighbours: list[str] = []
    with suppress(SourceError):
        neighbours = _tables_in(session, path[:-1])
    raise unknown_table(written, neighbours)


def describe_query(session: Session, query: str) -> StoredTable:
    """In brackets, nothing but a query parses."""
    wrapped = exp.Select(expressions=[exp.Star()], from_=exp.From(this=exp.Subquery(this=exp.Var(this=query))))
    return build_stored_table(session.call(lambda: columns_of(session.frame(SPARK.print(wrapped)))))


def describe_files(session: Session, files: Files) -> StoredTable:
    """Spark takes the columns of one file for those of all, so that is checked."""

    def columns(merged: bool) -> tuple[StoredColumn, ...]:
        return session.call(lambda: columns_of(session.spark.read.parquet(files.path[1], mergeSchema=merged)))

    if name := files.duration_column():
        raise SourceError(f"Spark would read the durations in '{name}' as numbers; name the files with a glob")
    first = columns(merged=False)
    if extra := next((each.name for each in columns(merged=True) if each not in first), None):
        raise SourceError(f"only some of the files at {files.written} have the column '{extra}'")
    if files.local is None or files.is_folder:
        _require_every_file(session, files)
    return StoredTable(files.path, first)


def _require_every_file(session: Session, files: Files) -> None:
    """Spark skips a subfolder that is not `name=value`. It lists the files beside one that is, but skips those too."""

    def read(recursively: bool) -> set[str]:
        frame = session.spark.read.parquet(files.path[1], recursiveFileLookup=recursively)
        return set(session.call(frame.inputFiles))

    listed = read(recursively=False)
    depth = max((each.count("/") for each in listed), default=0)
    if skipped := read(recursively=True) - {each for each in listed if each.count("/") == depth}:
        name = unquote("/".join(min(skipped).split("/")[-2:]))
        raise SourceError(
            f"Spark would skip {name} in {files.written}, as a folder must hold either files or name=value folders; "
            "name the files with a glob"
        )


def tables(session: Session) -> list[str]:
    """Lists the tables: the current database's and the temporary views by bare name, and the others as `db.table`."""
    current = session.call(session.spark.catalog.currentDatabase)
    others = [row[0] for row in session.call(session.frame("SHOW DATABASES").collect) if row[0] != current]
    return sorted(name for database in [(), *map(path_of, others)] for name in _tables_in(session, database))


def _tables_in(session: Session, database: Sequence[str]) -> list[str]:
    rows = session.call(session.frame(f"SHOW TABLES IN {quote_path(*database)}" if database else "SHOW TABLES").collect)
    return [".".join((*database, name)) for home, name, _ in rows if home or not database]
