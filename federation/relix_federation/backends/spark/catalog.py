"""Metadata of tables and Parquet files, from Spark."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from sqlglot import exp

from relix_dialects.portable import identifier
from relix_dialects.spark.columns import stored_column_of
from relix_dialects.spark.dialect import SPARK
from relix_dialects.stored import StoredColumn, StoredTable
from relix_federation.backends.spark.files import Files
from relix_federation.backends.spark.path_columns import filename, find_partitions, select_list
from relix_federation.backends.spark.table_folders import check_plain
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
    """Spark's own reading of the path, where that gives what Relix does; or else a query that does."""

    def describe_frame(**options: bool) -> tuple[tuple[StoredColumn, ...], dict[str, str], list[str]]:
        frame = session.call(lambda: session.spark.read.parquet(files.path[1], **options))
        return session.call(lambda: (columns_of(frame), dict(frame.dtypes), sorted(frame.inputFiles())))

    stored, _, urls = describe_frame(recursiveFileLookup=True, mergeSchema=True)
    if files.local is None:
        check_plain(session, files, urls)
    names = {each.name.lower() for each in stored}
    found = find_partitions(urls, files.url, files.partition_types())
    partitions = [each for each in found if each.name.lower() not in names]
    added = {each.name: each.value() for each in partitions}
    if files.filename:
        if files.filename.lower() in (*names, *map(str.lower, added)):
            raise SourceError(f"{files.written} has a column '{files.filename}' already; give filename another name")
        added[files.filename] = filename()
    with suppress(SourceError):
        plain, types, listed = describe_frame()
        is_same = (
            plain[: len(stored)] == stored
            and [each.name for each in plain[len(stored) :]] == list(added)
            and all(each.agrees_with(types[each.name]) for each in partitions)
            # It lists the files beside a name=value folder, but reads none of them.
            and listed == urls
            and (not found or len({each.count("/") for each in urls}) == 1)
        )
        if is_same:
            return StoredTable(files.path, plain)
    queries = files.queries(select_list(added))
    return StoredTable(files.path, session.call(lambda: columns_of(session.frame(queries[0]))), queries=queries)


def tables(session: Session) -> list[str]:
    """Lists the tables: the current database's and the temporary views by bare name, and the others as `db.table`."""
    current = session.call(session.spark.catalog.currentDatabase)
    others = [row[0] for row in session.call(session.frame("SHOW DATABASES").collect) if row[0] != current]
    return sorted(name for database in [(), *map(path_of, others)] for name in _tables_in(session, database))


def _tables_in(session: Session, database: Sequence[str]) -> list[str]:
    rows = session.call(session.frame(f"SHOW TABLES IN {quote_path(*database)}" if database else "SHOW TABLES").collect)
    return [".".join((*database, name)) for home, name, _ in rows if home or not database]
