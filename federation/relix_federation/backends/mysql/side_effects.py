"""The side effects of a write to MySQL or MariaDB on other tables, which are refused."""

from __future__ import annotations

from typing import Any

from relix_federation.core.writing.statements import Statements, cascade_error, trigger_error, update_error
from relix_federation.core.writing.writer import Load, Mode

_SCHEMA = "COALESCE(%(schema)s, DATABASE())"
_REFERRERS = f"""
    SELECT r.table_name, k.referenced_column_name, r.delete_rule, r.update_rule
    FROM information_schema.referential_constraints r JOIN information_schema.key_column_usage k
        ON k.constraint_schema = r.constraint_schema AND k.table_name = r.table_name
        AND k.constraint_name = r.constraint_name AND k.referenced_column_name IS NOT NULL
    WHERE r.unique_constraint_schema = {_SCHEMA} AND r.referenced_table_name = %(table)s
        AND NOT (CAST(r.constraint_schema AS BINARY) = CAST(r.unique_constraint_schema AS BINARY)
            AND CAST(r.table_name AS BINARY) = CAST(r.referenced_table_name AS BINARY))"""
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
_CHANGES = "SHOW SESSION STATUS WHERE variable_name IN ('Handler_delete', 'Handler_update')"


def move_guarded(cursor: Any, statements: Statements, load: Load) -> None:
    """Takes the staged rows into a table that exists, inside the caller's transaction."""

    def fetch(query: str, parameters: object = None) -> list[Any]:
        cursor.execute(query, parameters)
        return list(cursor.fetchall())

    def count_changes() -> int:
        return sum(int(count) for _, count in fetch(_CHANGES))

    place = dict(zip(("schema", "table"), (None, *load.path)[-2:], strict=True))
    for referrer, column, on_delete, on_update in fetch(_REFERRERS, place) if load.mode is not Mode.APPEND else ():
        if load.mode is Mode.REPLACE and on_delete not in _PASSIVE:
            raise cascade_error(referrer)
        if load.mode is Mode.UPSERT and on_update not in _PASSIVE and statements.changes(column, fetch):
            raise update_error(referrer)
    moves = statements.moves()
    if load.mode is Mode.REPLACE:
        for (other,) in fetch(_BEYOND_ROLLBACK, place):
            raise trigger_error(other)
        deletion, before = moves.pop(0), count_changes()
        cursor.execute("SAVEPOINT trial")
        deleted = cursor.execute(deletion)
        # The session's counts include what triggers did.
        if count_changes() - before > deleted:
            raise trigger_error(None)
        if deleted and not fetch(_SEES_EVERY_KEY):
            # No key restricts the deletion, but a hidden one may have passed it on. Unchecked keys pass nothing on.
            for statement in (
                "ROLLBACK TO trial",
                "SET foreign_key_checks = 0",
                deletion,
                "SET foreign_key_checks = 1",
            ):
                cursor.execute(statement)
    for statement in moves:
        cursor.execute(statement)
