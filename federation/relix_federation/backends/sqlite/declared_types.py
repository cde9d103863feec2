"""Changes a column's declared type, for which SQLite has no statement.

Its manual allows an edit of the table's definition where the stored values mean the same under the new one.
"""

from __future__ import annotations

import sqlite3
from itertools import pairwise, takewhile

from sqlglot import TokenType, tokenize

from relix_federation.core.errors import SourceError
from relix_federation.core.writing.target_columns import TargetColumn

# The type of a rowid, and every type of a STRICT table, decides how values are stored.
_IS_ROWID = """SELECT 1 FROM pragma_table_info(?1) WHERE name = ?2 AND pk
    AND NOT EXISTS (SELECT 1 FROM pragma_index_list(?1) WHERE origin = 'pk')"""
_DEPTHS = {TokenType.L_PAREN: 1, TokenType.R_PAREN: -1}


def change_declared_type(connection: sqlite3.Connection, table: str, old: TargetColumn, new: TargetColumn) -> None:
    where = "WHERE type = 'table' AND name = ?"
    ((definition,),) = connection.execute(f"SELECT sql FROM sqlite_master {where}", [table]).fetchall()
    start = _find_type(definition, old)
    if start is None or connection.execute(_IS_ROWID, [table, old.name]).fetchall():
        raise SourceError(f"column '{old.name}' is {old.native}, which SQLite cannot change in this table")
    changed = definition[:start] + new.native + definition[start + len(old.native) :]
    ((version,),) = connection.execute("PRAGMA schema_version").fetchall()
    connection.execute("PRAGMA writable_schema = ON")
    try:
        connection.execute(f"UPDATE sqlite_master SET sql = ? {where}", [changed, table])
        connection.execute(f"PRAGMA schema_version = {version + 1}")
    finally:
        connection.execute("PRAGMA writable_schema = RESET")


def _find_type(definition: str, column: TargetColumn) -> int | None:
    """Where a column's type starts in a CREATE TABLE. None if the table is STRICT."""
    tokens, depth = tokenize(definition, "sqlite"), 0
    options = takewhile(lambda token: token.token_type is not TokenType.R_PAREN, reversed(tokens))
    if any(each.text.upper() == "STRICT" for each in options):
        return None
    for (before, name), following in zip(pairwise(tokens), tokens[2:], strict=False):
        depth += _DEPTHS.get(before.token_type, 0)
        starts_column = depth == 1 and before.token_type in (TokenType.L_PAREN, TokenType.COMMA)
        has_type = definition[following.start :].upper().startswith(column.native.upper())
        if starts_column and has_type and name.text.lower() == column.name.lower():
            return following.start
    return None
