"""SQLite's table of spellings."""

from __future__ import annotations

from typing import ClassVar

from sqlglot import exp

from relix_dialects.dialect import Spellings
from relix_dialects.inlining import INLINING
from relix_dialects.sql import STANDARD, SqlDialect
from relix_dialects.sqlite import columns
from relix_dialects.sqlite.clauses import CLAUSES
from relix_dialects.sqlite.scalars import SCALARS
from relix_dialects.stored import StoredColumn
from relix_dialects.types import ValueType


class Sqlite(SqlDialect):
    name = "SQLite"
    sqlglot_name = "sqlite"
    tidy = False  # SQLite takes an unqualified name that is no column for a string
    spellings: ClassVar[Spellings] = {**STANDARD, **INLINING, **SCALARS, **CLAUSES, exp.Column: columns.spell_column}

    def reads_as(self, column: StoredColumn, declared: ValueType | None, label: str) -> ValueType:
        return columns.reads_as(column, declared, label)


SQLITE = Sqlite()
