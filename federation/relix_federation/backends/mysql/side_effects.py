"""The side effects of a write to MySQL or MariaDB on other tables, which are refused."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Protocol

from relix_federation.core.writing.merging import Cursor, changes_column, check_own_cascades
from relix_federation.core.writing.statements import Statements, cascade_error, trigger_error, update_error
from relix_federation.core.writing.writer import Mode

_SCHEMA = "COALESCE(%(schema)s, DATABASE())"
_REFERRERS = f"""
    SELECT r.table_name, k.referenced_column_name, r.delete_rule, r.update_rule
    FROM information_schema.referential_constraints r JOIN information_schema.key_column_usage k
        ON k.constraint_schema = r.constraint_schema AND k.table_name = r.table_name
        AND k.constraint_name = r.constraint_name AND k.referenced_column_name IS NOT NULL
    WHERE r.unique_constraint_schema = {_SCHEMA} AND r.referenced_table_name = %(table)s
        AND NOT (CAST(r.constraint_schema AS BINARY) = CAST(r.unique_constraint_schema AS BINARY)
            AND CAST(r.table_name AS BINARY) = CAST(r.referenced_table_name AS BINARY))"""
_OWN_CASCADES = f"""
    SELECT r.constraint_name, k.column_name, k.referenced_column_name
    FROM information_schema.referential_constraints r JOIN information_schema.key_column_usage k
        ON k.constraint_name = r.constraint_name AND k.referenced_column_name IS NOT NULL
    WHERE r.constraint_schema = {_SCHEMA} AND r.table_name = %(table)s AND r.delete_rule = 'CASCADE'
        AND k.table_schema = {_SCHEMA} AND k.table_name = %(table)s
        AND CAST(k.referenced_table_schema AS BINARY) = CAST(k.table_schema AS BINARY)
        AND CAST(k.referenced_table_name AS BINARY) = CAST(k.table_name AS BINARY)"""
_PASSIVE = ("RESTRICT", "NO ACTION")
# What a trigger does to a table without transactions cannot be tried and rolled back.
_BEYOND_ROLLBACK = f"""
    SELECT t.table_name FROM information_schema.triggers g
    JOIN information_schema.tables t ON t.table_schema = g.trigger_schema
    JOIN information_schema.engines e ON e.engine = t.engine AND e.transactions <> 'YES'
    WHERE g.event_object_schema = {_SCHEMA} AND g.event_object_table = %(table)s AND g.event_manipulation = 'DELETE'
        AND LOCATE(CAST(t.table_name AS BINARY), CAST(g.action_statement AS BINARY))
        AND LOWER(g.action_statement) REGEXP '(^|[^a-z_])(delete|update|replace)[^a-z_(]'"""
# The catalog hides the foreign keys of tables that the user may not change.
_SEES_EVERY_KEY = """SELECT 1 FROM information_schema.user_privileges
    WHERE privilege_type = 'DELETE' AND REPLACE(grantee, '''', '') = CURRENT_USER()"""
_IS_PARTITIONED = f"""SELECT 1 FROM information_schema.tables
    WHERE table_schema = {_SCHEMA} AND table_name = %(table)s AND INSTR(create_options, 'partitioned')"""
_CHANGES = "SHOW SESSION STATUS WHERE variable_name IN ('Handler_delete', 'Handler_update')"


class ParameterCursor(Cursor, Protocol):
    def fetch(self, query: str, parameters: object = None) -> Sequence[Sequence[Any]]: ...


class SideEffects:
    """Guards the deletion or the update of a table that exists, inside the caller's transaction."""

    def __init__(self, cursor: ParameterCursor, statements: Statements) -> None:
        self._cursor, self._statements, self._mode = cursor, statements, statements.load.mode
        self._place = dict(zip(("schema", "table"), (None, *statements.load.path)[-2:], strict=True))
        self._referrers = cursor.fetch(_REFERRERS, self._place) if self._mode is not Mode.APPEND else ()

    def check_merge(self, statements: Statements) -> None:
        if self._mode is Mode.DELETE:
            check_own_cascades(self._cursor, statements, self._cursor.fetch(_OWN_CASCADES, self._place))
        for referrer, column, _, on_update in self._referrers if self._mode is Mode.UPSERT else ():
            if on_update not in _PASSIVE and changes_column(self._cursor, statements, column):
                raise update_error(referrer)

    def delete_all(self, is_mariadb: bool) -> int:
        fetch, deletion = self._cursor.fetch, self._statements.deletion
        for referrer, _, on_delete, _ in self._referrers:
            if on_delete not in _PASSIVE:
                raise cascade_error(referrer)
        for (other,) in fetch(_BEYOND_ROLLBACK, self._place):
            raise trigger_error(other)
        before = self._count_changes()
        fetch("SAVEPOINT trial")
        deleted = self._cursor.change(deletion)
        # The session's counts include what triggers did. MariaDB counts a partitioned table's rows twice.
        own = deleted * (2 if is_mariadb and fetch(_IS_PARTITIONED, self._place) else 1)
        if self._count_changes() - before > own:
            raise trigger_error(None)
        if deleted and not fetch(_SEES_EVERY_KEY):
            # No key restricts the deletion, but a hidden one may have passed it on. Unchecked keys pass nothing on.
            for statement in (
                "ROLLBACK TO trial",
                "SET foreign_key_checks = 0",
                deletion,
                "SET foreign_key_checks = 1",
            ):
                fetch(statement)
        return deleted

    def _count_changes(self) -> int:
        return sum(int(count) for _, count in self._cursor.fetch(_CHANGES))
