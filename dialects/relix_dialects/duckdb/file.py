"""DuckDB as a source. Its connector shows each table's columns in the local engine's physical types."""

from __future__ import annotations

import re
from typing import Any, ClassVar

from sqlglot import exp

from relix_dialects.dialect import LOCAL_TYPES, Memo, Translations, decline
from relix_dialects.duckdb.dialect import DuckDB
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, identifier, stored_column
from relix_dialects.sql import copy_node, function, number, renumber_tables, string
from relix_dialects.stored import SOURCE_TEXT, StoredColumn, read_as_stored
from relix_dialects.types import Exact, Plain, ValueType

# What a bare DECIMAL is there.
_NATURAL_NUMBER = Exact(15, 3)
_VARIABLE = re.compile(r"v[0-9]+")


def _literal(node: Expr, parts: dict[str, Any]) -> Expr:
    """The query stays on one line."""
    holder = exp.Paren(this=DuckDB.translations[exp.Literal](node, parts))
    for text in [each for each in holder.find_all(exp.Literal) if "\n" in each.this or "\r" in each.this]:
        pieces = filter(None, re.split("([\n\r])", text.this))
        text.replace(
            function("concat", *(function("chr", number(ord(p))) if p in "\n\r" else string(p) for p in pieces))
        )
    translated: Expr = holder.this
    return translated


def source_text_name(column: str) -> str:
    """The column of a table's view that has another's source text."""
    return f"{column} as source text"


def _column(node: Expr, parts: dict[str, Any]) -> Expr:
    if (stored := stored_column(node)) and stored.native == SOURCE_TEXT:
        parts = {**parts, "this": identifier(source_text_name(stored.name))}
    return copy_node(node, parts)


class DuckDbFile(DuckDB):
    is_duckdb = True
    lacks = LOCAL_TYPES
    translations: ClassVar[Translations] = {
        **DuckDB.translations,
        exp.Literal: _literal,
        exp.Column: _column,
        Op.CHECKED_DOUBLE: decline("whether these exact numbers survive as floating point is only known here"),
    }

    def reads_as(self, column: StoredColumn, declared: ValueType | None, label: str) -> ValueType:
        if column.native is None and column.type is Plain.NUMBER:
            return _NATURAL_NUMBER
        return read_as_stored(column, declared, label)

    def text(self, query: Expr, memo: Memo) -> str:
        statement = self.statement(query, memo)
        renumber_tables(statement)
        _renumber_variables(statement)
        return self.print(statement)


def _renumber_variables(statement: Expr) -> None:
    """So that the same query is always the same text."""
    numbers: dict[str, str] = {}
    for name in statement.find_all(exp.Var, exp.Identifier):
        if not name.args.get("quoted") and _VARIABLE.fullmatch(name.this):
            name.set("this", numbers.setdefault(name.this, f"v{len(numbers) + 1}"))


DUCKDB_FILE = DuckDbFile()
