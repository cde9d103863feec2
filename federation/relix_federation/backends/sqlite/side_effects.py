"""SQLite's foreign keys during a write, and the write's side effects on other tables, which are refused."""

from __future__ import annotations

import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager

from relix_federation.core.errors import SourceError
from relix_federation.core.writing.statements import cascade_error, table_at, trigger_error, update_error

_REFERRERS = """SELECT DISTINCT m.name FROM sqlite_master m, pragma_foreign_key_list(m.name) k
    WHERE m.type = 'table' AND k."table" = ?1 COLLATE NOCASE AND m.name <> ?1"""
_ON_DELETE = f"{_REFERRERS} AND k.on_delete NOT IN ('NO ACTION', 'RESTRICT')"
_ON_UPDATE = f"{_REFERRERS} AND k.on_update NOT IN ('NO ACTION', 'RESTRICT')"
# A key that names no columns refers to the primary key.
_OWN_CASCADES = """SELECT id, "from", COALESCE("to", (SELECT name FROM pragma_table_info(?1) WHERE pk = seq + 1))
    FROM pragma_foreign_key_list(?1) WHERE "table" = ?1 COLLATE NOCASE AND on_delete = 'CASCADE'"""
# The tables that the target's triggers could change. A virtual table, such as a full-text index, takes no trigger, and
# keeps its data in tables that are named after it.
_OTHERS = """SELECT name FROM sqlite_master m
    WHERE type = 'table' AND rootpage > 0 AND name <> ?1 AND name NOT GLOB 'sqlite_*'
        AND EXISTS (SELECT 1 FROM sqlite_master WHERE type = 'trigger' AND tbl_name = ?1 COLLATE NOCASE)
        AND NOT EXISTS (SELECT 1 FROM sqlite_master v WHERE v.type = 'table' AND v.rootpage = 0
            AND m.name = v.name || '_' || substr(m.name, length(v.name) + 2)
            AND substr(m.name, length(v.name) + 2) IN ('data', 'idx', 'content', 'docsize', 'config', 'segments',
                'segdir', 'stat', 'node', 'parent', 'rowid'))"""
_GUARD = "relix_guard_"


@contextmanager
def enforce_foreign_keys(connection: sqlite3.Connection) -> Iterator[None]:
    """Turns on foreign keys, which SQLite ignores by default. A caller's connection gets its setting back."""
    (before,) = connection.execute("PRAGMA foreign_keys").fetchone()
    _set_foreign_keys(connection, 1)
    try:
        yield
    finally:
        _set_foreign_keys(connection, before)


def _set_foreign_keys(connection: sqlite3.Connection, setting: int) -> None:
    """The pragma does nothing in a transaction, and a connection with `autocommit=False` is always in one."""
    if was_open := connection.in_transaction:
        connection.execute("COMMIT")
    connection.execute(f"PRAGMA foreign_keys = {setting}")
    if was_open:
        connection.execute("BEGIN")


def commit_checked(connection: sqlite3.Connection, tables: Sequence[str]) -> None:
    """Commits, or names a foreign key that is broken, as SQLite's own error does not."""
    try:
        connection.commit()
    except sqlite3.IntegrityError as error:
        for child in (each for table in tables for each in (table, *_names(connection, _REFERRERS, table))):
            broken = "SELECT parent, fkid FROM pragma_foreign_key_check(?) LIMIT 1"
            for parent, key in connection.execute(broken, [child]).fetchall():
                listed = 'SELECT "from" FROM pragma_foreign_key_list(?) WHERE id = ? ORDER BY seq'
                columns = ", ".join(_names(connection, listed, child, key))
                raise SourceError(
                    f"the foreign key ({columns}) of '{child}' would match no row of '{parent}'"
                ) from error
        raise


def check_cascades(connection: sqlite3.Connection, table: str) -> None:
    for referrer in _names(connection, _ON_DELETE, table):
        raise cascade_error(referrer)


def find_own_cascades(connection: sqlite3.Connection, table: str) -> list[tuple[int, str, str]]:
    return connection.execute(_OWN_CASCADES, [table]).fetchall()


def guard_deletion(connection: sqlite3.Connection, table: str) -> AbstractContextManager[None]:
    """Raises if the block deletes or updates rows of another table."""
    check_cascades(connection, table)  # again, now that the file is locked
    return _guard(connection, _names(connection, _OTHERS, table), trigger_error)


def guard_update(connection: sqlite3.Connection, table: str) -> AbstractContextManager[None]:
    """Raises if the block updates rows of a table whose foreign key passes updates on."""
    return _guard(connection, _names(connection, _ON_UPDATE, table), update_error)


@contextmanager
def _guard(
    connection: sqlite3.Connection, tables: Sequence[str], refusal: Callable[[str], SourceError]
) -> Iterator[None]:
    """Temporary triggers stop the change. After an error they go with the transaction."""
    triggers = {
        f"{_GUARD}{n}_{event}": (each, event) for n, each in enumerate(tables) for event in ("DELETE", "UPDATE")
    }
    for name, (table, event) in triggers.items():
        on = table_at(("main", table)).sql("sqlite")
        connection.execute(
            f"CREATE TEMP TRIGGER {name} BEFORE {event} ON {on} BEGIN SELECT RAISE(ABORT, '{name}'); END"
        )
    try:
        yield
    except sqlite3.IntegrityError as error:
        if str(error) in triggers:
            raise refusal(triggers[str(error)][0]) from None
        raise
    for name in triggers:
        connection.execute(f"DROP TRIGGER temp.{name}")


def _names(connection: sqlite3.Connection, query: str, *parameters: object) -> list[str]:
    return [name for (name,) in connection.execute(query, parameters).fetchall()]
