"""Merging: takes a load's staged rows into its table, and counts what that did."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from typing import Any, Protocol

import pyarrow as pa
from sqlglot import exp

from relix_federation.core.arrow.batch_spool import BatchSpool
from relix_federation.core.duckdb_instances import Instance
from relix_federation.core.errors import SourceError
from relix_federation.core.writing.statements import Statements
from relix_federation.core.writing.writer import Changes, Load, Mode


class Cursor(Protocol):
    def fetch(self, query: str) -> Sequence[Sequence[Any]]: ...

    def change(self, statement: str) -> int:
        """Runs an INSERT, UPDATE or DELETE, and gives the number of rows that it found."""


def merge(
    cursor: Cursor,
    statements: Statements,
    rows: int,
    guard_update: Callable[[], AbstractContextManager[None]] = nullcontext,
) -> Changes:
    """Inserts the `rows` staged rows, after an upsert has updated those that match; or deletes those that match."""
    load, updated, has_new_rows = statements.load, 0, True
    if load.mode is Mode.DELETE:
        # The DELETE's own count leaves out the rows that a cascade reached first.
        ((deleted,),) = cursor.fetch(statements.text(statements.matched_rows(exp.Count(this=exp.Star()))))
        cursor.change(statements.delete_matched())
        if cursor.fetch(statements.text(statements.matched_rows(exp.Literal.number(1)).limit(1))):
            raise SourceError("a trigger, a rule or a policy keeps rows in it when they are deleted")
        return Changes(deleted=deleted)
    if load.mode is Mode.UPSERT and load.exists:
        for column in load.target_columns:
            if column.is_identity and changes_column(cursor, statements, column.name):
                raise SourceError(f"column '{column.name}' is GENERATED ALWAYS, so an upsert cannot change its values")
        if update := statements.update():
            with guard_update():
                updated = cursor.change(update)
        # Even an INSERT of no rows needs the right to insert, and on some servers every NOT NULL column.
        if updated >= rows or not update:
            has_new_rows = bool(cursor.fetch(statements.find_new_row()))
    inserted = cursor.change(statements.insertion()) if has_new_rows else 0
    for position, column in enumerate(load.target_columns):
        for value, *_ in cursor.fetch(statements.find_unlike_generated(position)) if column.is_generated else ():
            raise SourceError(
                f"column '{column.name}' is generated, and the table does not compute the value {value} that a row "
                "gives it; drop the column"
            )
    return Changes(inserted, updated)


def check_own_cascades(cursor: Cursor, statements: Statements, columns: Iterable[Sequence[Any]]) -> None:
    """Refuses a deletion that would take other rows of the same table with it.

    `columns` has a row for each column of its cascading foreign keys to itself: key, column and referenced column.
    """
    foreign_keys: dict[object, list[tuple[str, str]]] = {}
    for key, child, parent in columns:
        foreign_keys.setdefault(key, []).append((child, parent))
    for pairs in foreign_keys.values():
        if cursor.fetch(statements.find_cascaded_row(pairs)):
            raise SourceError(
                f"its foreign key ({', '.join(child for child, _ in pairs)}) is ON DELETE CASCADE, so a row that "
                "should stay would be deleted with the row that it refers to"
            )


def changes_column(cursor: Cursor, statements: Statements, name: str) -> bool:
    """Whether an upsert gives a column of the target another value in some row."""
    query = statements.find_changed_row(name)
    return bool(query and cursor.fetch(query))


def check_staged_keys(cursor: Cursor, statements: Statements) -> None:
    for row in cursor.fetch(statements.find_repeated_key()) if statements.load.keys else ():
        raise repeated_key_error(statements.load.key_names, row)


def with_checked_keys(load: Load) -> Iterator[pa.RecordBatch]:
    """A load's batches, where the user may not stage them. They wait on disk until no key is found to repeat."""
    if not load.keys:
        yield from load.batches
        return
    with closing(BatchSpool()) as spool:
        with checking_keys(load.key_names) as add_keys:
            for batch in load.batches:
                add_keys(batch.select(list(load.keys)))
                spool.append(batch)
        yield from spool


@contextmanager
def checking_keys(names: Sequence[str]) -> Iterator[Callable[[pa.RecordBatch], None]]:
    """Takes batches of keys, and raises at the end if one is repeated. They spill to disk, so memory stays level."""
    with closing(Instance({"memory_limit": "200MB"})) as instance, instance.connection() as connection:
        is_empty = True

        def add_keys(batch: pa.RecordBatch) -> None:
            nonlocal is_empty
            connection.register("batch", batch)
            connection.execute("CREATE TABLE keys AS FROM batch" if is_empty else "INSERT INTO keys FROM batch")
            is_empty = False

        yield add_keys
        repeats = "SELECT CAST(COLUMNS(*) AS VARCHAR) FROM keys GROUP BY ALL HAVING count(*) > 1 LIMIT 1"
        for row in () if is_empty else connection.execute(repeats).fetchall():
            raise repeated_key_error(names, row)


def repeated_key_error(names: Sequence[str], values: Sequence[object]) -> SourceError:
    key = ", ".join(f"{name} = {value}" for name, value in zip(names, values, strict=True))
    return SourceError(f"several rows have the key {key}, so an upsert cannot tell which to keep")
